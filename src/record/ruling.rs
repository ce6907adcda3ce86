//! Three-valued logic, with the text that decided each value.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::ScriptPlace;

/// Ordered so that `all` is the least of its parts and `any` the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Truth {
    False,
    Unknown,
    True,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl Truth {
    pub fn known(self) -> Option<bool> {
        (self != Self::Unknown).then_some(self == Self::True)
    }
}

/// A place in a transcript. Its fields are in the order that puts moments in theirs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub tool_call: usize,
    /// Which of the call's scripts.
    pub script: usize,
    /// How far into the script's text.
    pub offset: usize,
    /// Which of the trial's starts of a program.
    pub start: usize,
}

impl Moment {
    pub const ANSWER: Self = Self::of_call(usize::MAX);

    pub const fn of_call(tool_call: usize) -> Self {
        Self::in_script((tool_call, 0), 0)
    }

    pub const fn in_script((tool_call, script): ScriptPlace, offset: usize) -> Self {
        Self { tool_call, script, offset, start: 0 }
    }
}

/// What a predicate came to, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    pub truth: Truth,
    pub because: String,
    /// The very text that matched, for a reader to mark.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matched: Option<String>,
    /// It is unknown because of what the agent did, as when a script crashes. Such a check fails, even under `not`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_broken: bool,
    /// It is unknown because the log does not keep enough of the trial.
    #[serde(skip)]
    pub needs_unsaved_work: bool,
    #[serde(skip)]
    pub moment: Option<Moment>,
}

impl Ruling {
    pub fn new(truth: impl Into<Truth>, because: impl Into<String>) -> Self {
        Self {
            truth: truth.into(),
            because: because.into(),
            matched: None,
            is_broken: false,
            needs_unsaved_work: false,
            moment: None,
        }
    }

    pub fn broken(because: impl Into<String>) -> Self {
        Self { is_broken: true, ..Self::new(Truth::Unknown, because) }
    }

    /// `what` is needed, and cannot be had.
    pub fn unsaved(what: &str) -> Self {
        let because = format!("that needs {what}, which the log does not keep; only a new run can tell");
        Self { needs_unsaved_work: true, ..Self::new(Truth::Unknown, because) }
    }

    /// What it comes to as one of a task's checks.
    pub fn as_check(&self) -> Truth {
        if self.is_broken { Truth::False } else { self.truth }
    }

    pub fn at(self, moment: Moment) -> Self {
        Self { moment: Some(moment), ..self }
    }

    pub fn negated(self) -> Self {
        Self { truth: self.truth.known().map_or(Truth::Unknown, |holds| (!holds).into()), moment: None, ..self }
    }

    /// True from the moment that the first part is.
    pub fn any(parts: Vec<Self>) -> Self {
        let deciding = parts.into_iter().min_by_key(|part| (Reverse(part.truth), part.is_broken, part.moment));
        deciding.expect("`any` is never empty")
    }

    /// True from the moment that the last part is.
    pub fn all(parts: Vec<Self>) -> Self {
        let deciding = parts.into_iter().min_by_key(|part| (part.truth, !part.is_broken, Reverse(part.moment)));
        deciding.expect("`all` is never empty")
    }

    pub fn before(first: Self, second: Self) -> Self {
        let (Some(earlier), Some(later)) = (first.moment, second.moment) else {
            let both = Self::all(vec![first, second]);
            return if both.truth == Truth::True {
                Self::new(Truth::Unknown, "no transcript shows their order")
            } else {
                both
            };
        };
        if earlier < later {
            Self { because: format!("{}, then {}", first.because, second.because), ..second }
        } else {
            Self::new(false, format!("{} came no later than {}", second.because, first.because))
        }
    }
}
