//! When a run looks at its results, and how much of the 5% of false verdicts each look may use.

use serde::{Deserialize, Serialize};

const FIXED: [(u32, f64); 6] = [(3, 0.005), (4, 0.005), (6, 0.008), (9, 0.008), (13, 0.01), (20, 0.022)];
const REDRAWN: [(u32, f64); 5] = [(5, 0.015), (7, 0.015), (10, 0.015), (14, 0.015), (20, 0.02)];

/// The looks of a run. It is frozen in the log, so that a resume cannot look more often.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    looks: Vec<Look>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Look {
    round: u32,
    alpha: f64,
}

impl Schedule {
    /// `redrawn`: either arm of the deciding comparison gets a fresh review each round.
    pub fn new(limit: u32, early_stop: bool, redrawn: bool) -> Self {
        let table: &[_] = if redrawn { &REDRAWN } else { &FIXED };
        let early = table.iter().filter(|(round, _)| early_stop && *round < limit.min(20));
        let mut looks: Vec<_> = early.map(|&(round, alpha)| Look { round, alpha }).collect();
        looks.push(Look { round: limit.max(1), alpha: if looks.is_empty() { 0.03 } else { 0.02 } });
        Self { looks }
    }

    /// The rounds after which the run looks, in order. The last is the limit.
    pub fn looks(&self) -> Vec<u32> {
        self.looks.iter().map(|look| look.round).collect()
    }

    pub fn is_look(&self, rounds_done: u32) -> bool {
        self.looks.iter().any(|look| look.round == rounds_done)
    }

    pub fn limit(&self) -> u32 {
        self.looks.last().map_or(0, |look| look.round)
    }

    /// The two-sided error rate of an interval after this many rounds. Between looks it is the next one's.
    pub(super) fn alpha(&self, rounds_done: u32) -> f64 {
        let next = self.looks.iter().find(|look| look.round >= rounds_done);
        next.or(self.looks.last()).map_or(0.0, |look| look.alpha)
    }
}
