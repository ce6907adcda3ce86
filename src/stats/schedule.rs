//! Group-sequential looks and alpha spending: when a run tests its results, and at what share of the 5% error rate.

use std::iter::successors;

use serde::{Deserialize, Serialize};

/// The nominal alpha of a run that looks once. It is under 5% because, with discrete outcomes, the real rate is higher.
pub(super) const SINGLE_LOOK_ALPHA: f64 = 0.034;
/// The alpha that the interim looks spend together, and the most that one of them spends.
const EARLY_ALPHA: f64 = 0.034;
const EARLY_ALPHA_EACH: f64 = 0.009;
/// The final look gives up only this share of the interim looks' alpha, because tests on shared data are correlated.
const EARLY_COST: f64 = 0.345;
/// The rounds of the first looks. Fresh reviews start later, because fewer than five say little about the next one.
const OPENING_FIXED: &[f64] = &[3.0, 4.0, 6.0];
const OPENING_REDRAWN: &[f64] = &[5.0, 7.0];
/// From this round on, each look comes this many times later than the one before.
const SPACED_FROM: f64 = 9.0;
const SPACING: f64 = 1.43;
/// No interim look comes after this share of the limit, because it would save too little to be worth its alpha.
const LAST_EARLY_SHARE: f64 = 0.8;

/// The looks of a run. It is frozen in the log, so that a resume cannot look more often.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// Without `early_stop`, as for merged shards, there is one look, at the limit.
    pub fn new(limit: u32, early_stop: bool, redrawn: bool) -> Self {
        let opening = if redrawn { OPENING_REDRAWN } else { OPENING_FIXED };
        let spaced = successors(Some(SPACED_FROM), |round| Some(f64::round(round * SPACING)));
        let early: Vec<f64> = opening
            .iter()
            .copied()
            .chain(spaced)
            .take_while(|&round| early_stop && round <= LAST_EARLY_SHARE * f64::from(limit))
            .collect();
        let count = early.len() as f64;
        let alpha = EARLY_ALPHA_EACH.min(EARLY_ALPHA / count);
        let last = Look { round: limit.max(1), alpha: SINGLE_LOOK_ALPHA - EARLY_COST * alpha * count };
        Self { looks: early.iter().map(|&round| Look { round: round as u32, alpha }).chain([last]).collect() }
    }

    /// The rounds after which the run looks, in order. The last is the limit.
    pub fn looks(&self) -> Vec<u32> {
        self.looks.iter().map(|look| look.round).collect()
    }

    /// Just the look after this round, with the alpha that it has among the others.
    pub fn only(&self, round: u32) -> Self {
        Self { looks: vec![Look { round, alpha: self.alpha(round) }] }
    }

    /// The same looks, for a measure that gets this share of their alpha.
    pub(super) fn share(&self, share: f64) -> Self {
        Self { looks: self.looks.iter().map(|look| Look { alpha: look.alpha * share, ..*look }).collect() }
    }

    /// Whether the run's length was settled before it began.
    pub fn is_fixed(&self) -> bool {
        self.looks.iter().all(|look| look.alpha >= SINGLE_LOOK_ALPHA)
    }

    pub fn is_look(&self, rounds_done: u32) -> bool {
        self.looks.iter().any(|look| look.round == rounds_done)
    }

    pub fn limit(&self) -> u32 {
        self.looks.last().map_or(0, |look| look.round)
    }

    /// The two-sided alpha of an interval after this many rounds. Between looks it is the strictest of them.
    pub(super) fn alpha(&self, rounds_done: u32) -> f64 {
        match self.looks.iter().find(|look| look.round == rounds_done) {
            Some(look) => look.alpha,
            None => self.looks.iter().map(|look| look.alpha).fold(EARLY_ALPHA_EACH, f64::min),
        }
    }
}
