//! How much one review differs from the next.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, FisherSnedecor};

use super::{Count, Sample};

/// The chance that equally good reviews are said to differ.
const FALSE_DIFFERENCES: f64 = 0.025;
/// A sum of squares under this is rounding error, and counts as zero.
const NEGLIGIBLE: f64 = 1e-9;

/// The pass rates that an arm's fresh reviews led to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewVariation {
    /// The arm's trials in its worst round, and in its best. These differ even between equal reviews, by chance.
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
    let (deviation, established) = analysis_of_variance(sample, &tasks).unzip();
    Some(ReviewVariation {
        worst_round: rounds.values().copied().min_by(by_rate)?,
        best_round: rounds.values().copied().max_by(by_rate)?,
        deviation,
        established: established == Some(true),
    })
}

/// The standard deviation between reviews, and whether an F test establishes it.
///
/// Each outcome is first centred on its task's pass rate, so that hard and easy tasks do not count as noise.
fn analysis_of_variance(sample: &Sample, tasks: &BTreeMap<(u32, u32), Count>) -> Option<(f64, bool)> {
    let mut scenarios: BTreeMap<u32, BTreeMap<u32, (f64, f64)>> = BTreeMap::new();
    let (mut total_squares, mut trials) = (0.0, 0.0);
    for pair in &sample.pairs {
        let task_rate = tasks.get(&(pair.scenario, pair.task)).and_then(|count| count.rate());
        let Some((outcome, task_rate)) = pair.arm.zip(task_rate) else { continue };
        let (sum, size) = scenarios.entry(pair.scenario).or_default().entry(pair.round).or_default();
        *sum += outcome - task_rate;
        *size += 1.0;
        total_squares += (outcome - task_rate).powi(2);
        trials += 1.0;
    }
    let reviews = scenarios.values().flat_map(BTreeMap::values);
    let between_squares: f64 = reviews.clone().map(|(sum, size)| sum.powi(2) / size).sum();
    let review_count = reviews.count() as f64;
    let between_freedom = review_count - scenarios.len() as f64;
    let within_freedom = trials - tasks.len() as f64 - between_freedom;

    let by_chance = FisherSnedecor::new(between_freedom, within_freedom).ok()?;
    if between_squares < NEGLIGIBLE {
        return Some((0.0, false));
    }
    let between = between_squares / between_freedom;
    let within = (total_squares - between_squares).max(NEGLIGIBLE) / within_freedom;
    let deviation = ((between - within).max(0.0) / (trials / review_count)).sqrt();
    // Very few trials establish nothing, because the F distribution then understates the chance of a perfect split.
    let has_enough = between_freedom + within_freedom >= 8.0;
    Some((deviation, has_enough && by_chance.sf(between / within) < FALSE_DIFFERENCES))
}
