//! The outcomes that everything else is computed from.

use derive_more::{Add, AddAssign, Display, Sum};
use serde::{Deserialize, Serialize};

/// One task in one round and repeat, under both arms. `None` is an errored trial; a pass is 1.0 and a failure 0.0.
///
/// The numbers are only labels: they need not start anywhere or follow each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub scenario: u32,
    pub task: u32,
    pub round: u32,
    pub arm: Option<f64>,
    pub against: Option<f64>,
}

impl Pair {
    pub(super) fn both(&self) -> Option<(f64, f64)> {
        self.arm.zip(self.against)
    }

    pub(super) fn position(&self) -> Position {
        Position { scenario: self.scenario, task: self.task, round: self.round }
    }
}

/// The scored pairs of one comparison, in any order. Trials begun past the last finished round stay out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    pub pairs: Vec<Pair>,
    /// The arm gets a fresh review each round, so the trials of a scenario's round are correlated: one cluster.
    pub arm_redrawn: bool,
    pub against_redrawn: bool,
}

impl Sample {
    pub(super) fn redrawn(&self) -> [bool; 2] {
        [self.arm_redrawn, self.against_redrawn]
    }
}

/// Where in a run an outcome belongs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Position {
    pub scenario: u32,
    pub task: u32,
    pub round: u32,
}

impl Position {
    /// The position of every value in a simple random sample, which has one stratum.
    pub const ALONE: Self = Self { scenario: 0, task: 0, round: 0 };
}

/// Passes among the trials that passed or failed. Errors are in neither number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Add, AddAssign, Sum, Display, Serialize, Deserialize)]
#[display("{passed}/{trials}")]
pub struct Count {
    pub passed: u32,
    pub trials: u32,
}

impl Count {
    pub fn rate(self) -> Option<f64> {
        (self.trials > 0).then(|| f64::from(self.passed) / f64::from(self.trials))
    }

    pub(super) fn of(outcome: Option<f64>) -> Self {
        Self { passed: outcome.is_some_and(|value| value > 0.5).into(), trials: outcome.is_some().into() }
    }

    pub(super) fn failed(self) -> u32 {
        self.trials.saturating_sub(self.passed)
    }

    /// A 1.0 for each pass, then a 0.0 for each failure.
    pub(super) fn outcomes(self) -> impl Iterator<Item = f64> {
        (0..self.trials).map(move |trial| f64::from(trial < self.passed))
    }
}
