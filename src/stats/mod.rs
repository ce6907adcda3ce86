//! The mathematics of a run, as pure functions. `docs/method.md` explains it for users.
//!
//! | Question | Ask |
//! | --- | --- |
//! | Did the arm help, and should the run go on? | [`decide`], at the looks of a [`Schedule`] |
//! | Does it break a task? | [`harms`] |
//! | How do mistakes, source checks, time, tokens and cost differ? | [`difference`] |
//! | Which tasks are flaky, and which got worse? | [`by_task`] |
//! | How much does one review differ from the next? | [`review_variation`] |
//! | When does a review pay for itself? | [`worth`] |
//! | Is the arm worse than its baseline? | [`gate`] |
//! | Which change made the difference? | [`Search`] |
//! | What could a run detect? | [`detectable_effect`] |

mod amounts;
mod decision;
mod difference;
mod gate;
mod harms;
mod measure;
mod planning;
mod reviews;
mod sample;
mod schedule;
mod search;
mod solve;
mod spread;
mod strata;
mod tasks;
#[cfg(test)]
mod tests;
mod verdict;
mod worth;

pub use amounts::{RoundAmount, rises};
pub use decision::{Finding, Rule, decide};
pub use difference::{Estimate, Scale, difference};
pub use gate::{GATE_ROUNDS, Gate, GateTask, History, RoundCount, gate, mistakes_gate};
pub use harms::{Harm, harms};
pub use measure::{Basis, Measure, Outcomes};
pub use planning::{Design, detectable_effect};
pub use reviews::{ReviewVariation, review_variation};
pub use sample::{Count, Pair, Sample};
pub use schedule::Schedule;
pub use search::{Attribution, Background, Probe, Search};
pub use tasks::{Steadiness, TaskComparison, Trend, by_task, trend_alpha};
pub use verdict::{Conclusion, DrawnNotes, Reason, Verdict, conclude};
pub use worth::{BreakEven, Costs, NetGain, NoBreakEven, Pays, Volume, Worth, worth};

/// Absent when there are no values.
pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}
