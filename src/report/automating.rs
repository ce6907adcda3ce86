//! Whether a review is worth automating. Yes needs an established gain, a payback within reach, and no broken task.

use serde::Serialize;

use super::NoPayback;
use super::worth::Payback;
use crate::stats::{Conclusion, Measure, NoBreakEven, Pays, Verdict};

/// With no volume given, one review is taken to serve no more tasks than this.
pub const MOST_TASKS: f64 = 1000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Yes,
    /// It pays, but breaks a task.
    Guarded,
    No,
    NotShown,
    Unknown,
}

/// What an answer rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    Pays,
    PaysButBreaks,
    Hurts,
    NoEffect,
    CannotPay,
    NoGain,
    NothingSolved,
    MayNotPay,
    Unfinished,
    UnknownCost,
    /// The old notes solved nothing, so only the price of a failure can say what the gain is worth.
    UnpricedFailures,
    /// The gain is in mistakes, and is not shown to save money.
    UnpricedMistakes,
}

impl Ground {
    pub(super) fn of(conclusion: &Conclusion, payback: &Payback, breaks: bool, is_final: bool) -> Option<Self> {
        let solves_nothing = conclusion.measures.iter().any(|it| it.measure == Measure::Passed && it.arm == 0.0);
        let worth = payback.deciding(conclusion.decided_by).map(|(_, worth)| worth);
        let pays = worth.map(|worth| match (worth.net_gain, worth.break_even) {
            (Some(gain), _) => gain.pays,
            (None, even) if even.reason == Some(NoBreakEven::NeedsFailureCost) => Pays::Unclear,
            (None, even) if even.at_worst.is_some_and(|tasks| tasks <= MOST_TASKS) => Pays::Yes,
            (None, even) if even.at_best.is_some_and(|tasks| tasks <= MOST_TASKS) => Pays::Unclear,
            (None, _) => Pays::No,
        });
        let needs_failure_cost = worth.is_some_and(|it| it.break_even.reason == Some(NoBreakEven::NeedsFailureCost));
        Some(match (conclusion.verdict, pays) {
            _ if matches!(
                payback.obstacle,
                NoPayback::NoReview | NoPayback::BothReviewed | NoPayback::NoExperiment
            ) =>
            {
                return None;
            }
            _ if !is_final => Self::Unfinished,
            (Verdict::Hurts, _) => Self::Hurts,
            (Verdict::NoEffect, _) => Self::NoEffect,
            _ if solves_nothing => Self::NothingSolved,
            (Verdict::Inconclusive, _) => Self::NoGain,
            (Verdict::Helps, None) => Self::UnknownCost,
            (_, Some(Pays::Yes)) if breaks => Self::PaysButBreaks,
            (_, Some(Pays::Yes)) => Self::Pays,
            _ if needs_failure_cost => Self::UnpricedFailures,
            _ if conclusion.decided_by == Some(Measure::Mistakes) => Self::UnpricedMistakes,
            (_, Some(Pays::No)) => Self::CannotPay,
            (_, Some(Pays::Unclear)) => Self::MayNotPay,
        })
    }

    pub fn answer(self) -> Answer {
        match self {
            Self::Pays => Answer::Yes,
            Self::PaysButBreaks => Answer::Guarded,
            Self::Hurts | Self::NoEffect | Self::CannotPay => Answer::No,
            Self::NoGain | Self::NothingSolved | Self::MayNotPay => Answer::NotShown,
            Self::Unfinished | Self::UnknownCost | Self::UnpricedFailures | Self::UnpricedMistakes => Answer::Unknown,
        }
    }
}
