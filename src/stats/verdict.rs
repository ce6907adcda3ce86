//! From paired outcomes to a verdict, and whether to go on.

use serde::{Deserialize, Serialize};

use super::interval::estimate;
use super::{Sample, Schedule};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Helps,
    Hurts,
    /// The whole interval lies inside the margin.
    NoEffect,
    Inconclusive,
}

/// Why a comparison is inconclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// No task finished under both arms.
    NoPairs,
    /// The run ended, or still is, between two looks.
    Unfinished,
    /// The interval holds both no effect and one that matters.
    TooFewRounds,
    /// The remaining rounds were unlikely to bring a verdict.
    GaveUp,
    /// The errored trials could have overturned the result.
    Errors,
    /// Both arms passed every trial, so the suite cannot show a gain.
    AlwaysPass,
    /// Both arms failed every trial.
    AlwaysFail,
}

/// What a comparison shows. Effects are differences in pass rate, from -1 to 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conclusion {
    pub effect: Option<f64>,
    /// Holds the true effect in 95% of runs, early stopping included. Its upper end is the largest plausible gain.
    pub interval: Option<[f64; 2]>,
    pub verdict: Verdict,
    /// Present exactly when the verdict is inconclusive.
    pub reason: Option<Reason>,
    /// The run should end here, if this is the deciding comparison.
    pub stop: bool,
    /// Pairs left out because a trial of theirs ended in error.
    pub errored_pairs: usize,
}

/// Judges a comparison after `rounds_done` whole rounds. Between looks it describes, and declares nothing.
///
/// A secondary comparison takes the deciding one's schedule and rounds.
pub fn conclude(sample: &Sample, schedule: &Schedule, rounds_done: u32, margin: f64) -> Conclusion {
    let estimate = estimate(sample, schedule.alpha(rounds_done));
    let interval = estimate.map(|(effect, half)| [(effect - half).max(-1.0), (effect + half).min(1.0)]);
    let all = |value| sample.pairs.iter().filter_map(|pair| pair.both()).all(|both| both == (value, value));
    let outcome = match interval {
        None => Err(Reason::NoPairs),
        Some(_) if !schedule.is_look(rounds_done) => Err(Reason::Unfinished),
        Some(_) if all(1.0) => Err(Reason::AlwaysPass),
        Some(_) if all(0.0) => Err(Reason::AlwaysFail),
        Some([low, _]) if low > 0.0 => Ok(Verdict::Helps),
        Some([_, high]) if high < 0.0 => Ok(Verdict::Hurts),
        Some([low, high]) if -margin < low && high < margin => Ok(Verdict::NoEffect),
        Some(_) => Err(Reason::TooFewRounds),
    };
    Conclusion {
        effect: estimate.map(|(effect, _)| effect),
        interval,
        verdict: outcome.unwrap_or(Verdict::Inconclusive),
        reason: outcome.err(),
        stop: rounds_done >= schedule.limit()
            || matches!(outcome, Ok(_) | Err(Reason::AlwaysPass | Reason::AlwaysFail)),
        errored_pairs: sample.pairs.iter().filter(|pair| pair.both().is_none()).count(),
    }
}
