//! The interval around a difference in pass rates.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::Sample;

/// The mean difference and its half-width.
pub(super) fn estimate(sample: &Sample, alpha: f64) -> Option<(f64, f64)> {
    let redrawn = sample.is_redrawn();
    let mut strata: BTreeMap<(u32, u32), BTreeMap<usize, (f64, f64)>> = BTreeMap::new();
    for (index, pair) in sample.pairs.iter().enumerate() {
        let Some((arm, against)) = pair.both() else { continue };
        let (task, unit) = if redrawn { (0, pair.round as usize) } else { (pair.task, index) };
        let (sum, count) = strata.entry((pair.scenario, task)).or_default().entry(unit).or_default();
        *sum += arm - against;
        *count += 1.0;
    }
    let (mut total, mut inverse, mut freedom, mut squares) = (0.0, 0.0, 1.0, if redrawn { 1.0 } else { 0.5 });
    for units in strata.values() {
        let count = units.len() as f64;
        let means = units.values().map(|(sum, count)| sum / count);
        let mean = means.clone().sum::<f64>() / count;
        squares += means.map(|unit| (unit - mean).powi(2)).sum::<f64>();
        total += mean;
        inverse += 1.0 / count;
        freedom += count - 1.0;
    }
    let quantile = StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(1.0 - alpha / 2.0);
    let count = strata.len() as f64;
    (count > 0.0).then(|| (total / count, quantile * (squares / freedom * inverse).sqrt() / count))
}
