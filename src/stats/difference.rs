//! The difference between two arms in any measure.

use serde::{Deserialize, Serialize};

use super::sample::Position;
use super::spread::{Risk, Spread};
use super::strata::Strata;
use super::{Pair, Sample, Schedule};

/// What the values of a [`Sample`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// 1.0 or 0.0 for each trial: it passed, made a mistake, checked its source.
    Rate,
    /// Seconds, tokens or dollars.
    Amount,
}

/// A value with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub value: f64,
    /// `None` for an amount that was seen only once, or under only one fresh review.
    pub interval: Option<[f64; 2]>,
}

/// The mean per trial of `arm` less that of `against`, with every task weighing the same.
///
/// A pair with a missing value is left out, and the result is `None` when that leaves nothing. The schedule and the
/// rounds are the run's own, so that the interval allows for its early stop.
pub fn difference(sample: &Sample, scale: Scale, schedule: &Schedule, rounds_done: u32) -> Option<Estimate> {
    let risk = Risk::two_sided(schedule.alpha(rounds_done));
    let paired = Paired::of(sample)?;
    Some(match scale {
        Scale::Rate => {
            let rate = paired.rate_difference();
            Estimate { value: rate.value, interval: Some(rate.interval(risk)) }
        }
        Scale::Amount => {
            let differences = paired.differences();
            let value = paired.strata.mean(&differences);
            let interval = paired.strata.spread(&differences).interval(value, risk);
            Estimate { value, interval: interval[0].is_finite().then_some(interval) }
        }
    })
}

/// A pass rate, or a difference between two.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rate {
    pub value: f64,
    pub spread: Spread,
}

impl Rate {
    /// The pass rate of one arm on its own.
    pub fn of(outcomes: impl Iterator<Item = (Position, f64)>, redrawn: bool) -> Option<Self> {
        let (positions, passes): (Vec<_>, Vec<_>) = outcomes.unzip();
        let strata = Strata::new(positions.into_iter(), redrawn)?;
        let spread = strata.spread(&passes).allowing(surprise(&strata, &passes, redrawn));
        Some(Self { value: strata.mean(&passes), spread })
    }

    /// This rate less another, which must come from independent trials.
    pub fn minus(&self, other: &Self) -> Self {
        Self { value: self.value - other.value, spread: self.spread.minus(&other.spread) }
    }

    pub fn interval(&self, risk: Risk) -> [f64; 2] {
        self.spread.interval(self.value, risk).map(|end| end.clamp(-1.0, 1.0))
    }
}

/// The pairs in which both trials have a value.
pub(super) struct Paired {
    pub strata: Strata,
    pub arm: Vec<f64>,
    pub against: Vec<f64>,
    pub redrawn: [bool; 2],
}

impl Paired {
    pub fn of(sample: &Sample) -> Option<Self> {
        Self::new(sample.pairs.iter().copied(), sample.redrawn())
    }

    pub fn new(pairs: impl Iterator<Item = Pair>, redrawn: [bool; 2]) -> Option<Self> {
        let (positions, (arm, against)): (Vec<_>, _) =
            pairs.filter_map(|pair| Some((pair.position(), pair.both()?))).unzip();
        Some(Self { strata: Strata::new(positions.into_iter(), redrawn.contains(&true))?, arm, against, redrawn })
    }

    pub fn rate_difference(&self) -> Rate {
        let differences = self.differences();
        let spread = self.strata.spread(&differences).allowing(self.surprise(1.0, 1.0));
        Rate { value: self.strata.mean(&differences), spread }
    }

    /// How far one unseen event could move the difference down, and up, when each arm's passes have these weights.
    pub fn surprise(&self, arm_weight: f64, against_weight: f64) -> [f64; 2] {
        let [arm_down, arm_up] = surprise(&self.strata, &self.arm, self.redrawn[0]).map(|size| size * arm_weight);
        let [down, up] = surprise(&self.strata, &self.against, self.redrawn[1]).map(|size| size * against_weight);
        [arm_down.max(up), arm_up.max(down)]
    }

    fn differences(&self) -> Vec<f64> {
        self.arm.iter().zip(&self.against).map(|(arm, against)| arm - against).collect()
    }
}

/// How far one unseen event could move an arm's pass rate down, and up.
fn surprise(strata: &Strata, passes: &[f64], redrawn: bool) -> [f64; 2] {
    let review = if redrawn { strata.review_swing(passes) } else { [0.0; 2] };
    let trial = strata.trial_swing();
    review.map(|swing| swing.max(trial))
}
