//! How much one review differs from the next.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, FisherSnedecor};

use super::{Count, Sample};

/// The chance that equally good reviews are said to differ.
const FALSE_DIFFERENCES: f64 = 0.025;
/// Sums of squares under this are rounding.
const NEGLIGIBLE: f64 = 1e-9;

/// The pass rates that an arm's fresh reviews led to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewVariation {
    /// The arm's trials in its worst round, and in its best. Chance alone sets these apart too.
    pub worst_round: Count,
    pub best_round: Count,
    /// The standard deviation of the pass rate from one review to the next, with the noise of trials taken out.
    /// `None` when each review met one trial only, so that the two cannot be told apart.
    pub deviation: Option<f64>,
    /// The reviews differ by more than chance explains.
    pub established: bool,
}

/// Looks at `arm` alone. `None` without two rounds of fresh reviews.
pub fn review_variation(sample: &Sample) -> Option<ReviewVariation> {
    let mut rounds: BTreeMap<u32, Count> = BTreeMap::new();
    let mut tasks: BTreeMap<(u32, u32), Count> = BTreeMap::new();
    for pair in sample.pairs.iter().filter(|pair| pair.arm.is_some()) {
        *rounds.entry(pair.round).or_default() += Count::of(pair.arm);
        *tasks.entry((pair.scenario, pair.task)).or_default() += Count::of(pair.arm);
    }
    if !sample.arm_redrawn || rounds.len() < 2 {
        return None;
    }
    let by_rate = |a: &Count, b: &Count| a.rate().unwrap_or(0.0).total_cmp(&b.rate().unwrap_or(0.0));
    let (deviation, established) = Squares::of(sample, &tasks).judge().unzip();
    Some(ReviewVariation {
        worst_round: rounds.values().copied().min_by(by_rate)?,
        best_round: rounds.values().copied().max_by(by_rate)?,
        deviation,
        established: established == Some(true),
    })
}

/// An analysis of variance of what is left of each outcome once its task's pass rate is taken out.
struct Squares {
    between: f64,
    between_freedom: f64,
    within: f64,
    within_freedom: f64,
    trials_per_review: f64,
}

impl Squares {
    fn of(sample: &Sample, tasks: &BTreeMap<(u32, u32), Count>) -> Self {
        let mut scenarios: BTreeMap<u32, BTreeMap<u32, (f64, f64)>> = BTreeMap::new();
        let (mut total, mut trials) = (0.0, 0.0);
        for pair in &sample.pairs {
            let task_rate = tasks.get(&(pair.scenario, pair.task)).and_then(|count| count.rate());
            let Some((outcome, task_rate)) = pair.arm.zip(task_rate) else { continue };
            let (sum, size) = scenarios.entry(pair.scenario).or_default().entry(pair.round).or_default();
            *sum += outcome - task_rate;
            *size += 1.0;
            total += (outcome - task_rate).powi(2);
            trials += 1.0;
        }
        let reviews = scenarios.values().flat_map(BTreeMap::values);
        let between: f64 = reviews.clone().map(|(sum, size)| sum.powi(2) / size).sum();
        let review_count = reviews.count() as f64;
        let between_freedom = review_count - scenarios.len() as f64;
        Self {
            between,
            between_freedom,
            within: total - between,
            within_freedom: trials - tasks.len() as f64 - between_freedom,
            trials_per_review: trials / review_count,
        }
    }

    /// The deviation between reviews, and whether it is established.
    fn judge(&self) -> Option<(f64, bool)> {
        let by_chance = FisherSnedecor::new(self.between_freedom, self.within_freedom).ok()?;
        if self.between < NEGLIGIBLE {
            return Some((0.0, false));
        }
        let between = self.between / self.between_freedom;
        let noise = self.within.max(NEGLIGIBLE) / self.within_freedom;
        let deviation = ((between - noise).max(0.0) / self.trials_per_review).sqrt();
        // With very few trials, a perfect split is still likelier than the F distribution has it.
        let enough = self.between_freedom + self.within_freedom >= 8.0;
        Some((deviation, enough && by_chance.sf(between / noise) < FALSE_DIFFERENCES))
    }
}
