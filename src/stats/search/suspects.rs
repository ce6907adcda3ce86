//! Which single change best explains the trials so far.

use super::Observation;
use crate::stats::Count;

/// The prior on a task's pass rate, with a change or without it, is uniform over this grid.
const RATES: [f64; 11] = [0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98];
/// A change that matters moves the rate by at least this many steps of the grid, which is about 30 points.
const LEAST_STEPS: usize = 3;

/// The likeliest change, and the odds that any of them matters.
pub(super) struct Suspicion {
    pub change: usize,
    /// The chance that it is this one, given that one matters.
    pub share: f64,
    /// The Bayes factor of "one of them matters" over "none does".
    pub odds: f64,
}

/// `None` without candidates.
pub(super) fn weigh(candidates: &[usize], observations: &[&Observation]) -> Option<Suspicion> {
    let total = |wanted: &dyn Fn(&Observation) -> bool| {
        Likelihood::of(observations.iter().filter(|seen| wanted(seen)).map(|seen| seen.count).sum())
    };
    let all = total(&|_| true);
    let if_none_matters = all.log_scale + (all.by_rate.iter().sum::<f64>() / RATES.len() as f64).ln();
    let log_odds: Vec<f64> = candidates
        .iter()
        .map(|&change| total(&|seen| seen.removed[change]).apart_from(&total(&|seen| !seen.removed[change])))
        .map(|if_it_matters| if_it_matters - if_none_matters)
        .collect();
    let (&change, &best) = candidates.iter().zip(&log_odds).max_by(|a, b| a.1.total_cmp(b.1))?;
    let sum: f64 = log_odds.iter().map(|odds| (odds - best).exp()).sum();
    Some(Suspicion { change, share: 1.0 / sum, odds: best.exp() * sum / candidates.len() as f64 })
}

/// The chance of some outcomes under each of [`RATES`], scaled so that long runs do not underflow.
struct Likelihood {
    log_scale: f64,
    by_rate: [f64; RATES.len()],
}

impl Likelihood {
    fn of(count: Count) -> Self {
        let logs =
            RATES.map(|rate| f64::from(count.passed) * rate.ln() + f64::from(count.failed()) * (1.0 - rate).ln());
        let log_scale = logs.into_iter().fold(f64::NEG_INFINITY, f64::max);
        Self { log_scale, by_rate: logs.map(|log| (log - log_scale).exp()) }
    }

    /// The log marginal likelihood of both sets of outcomes if their rates clearly differ, in either direction.
    fn apart_from(&self, other: &Self) -> f64 {
        let (mut sum, mut cases) = (0.0, 0.0);
        for low in 0..RATES.len() {
            for high in low + LEAST_STEPS..RATES.len() {
                sum += self.by_rate[low] * other.by_rate[high] + self.by_rate[high] * other.by_rate[low];
                cases += 2.0;
            }
        }
        self.log_scale + other.log_scale + (sum / cases).max(f64::MIN_POSITIVE).ln()
    }
}
