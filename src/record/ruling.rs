//! Three-valued logic, with the text that decided each value.

use serde::{Deserialize, Serialize};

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

/// A place in a transcript: which tool call, which of its commands, and how far into that.
pub type Moment = (usize, usize, usize);

/// What a predicate came to, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    pub truth: Truth,
    pub because: String,
    /// The very text that matched, for a reader to mark.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matched: Option<String>,
    #[serde(skip)]
    pub moment: Option<Moment>,
}

impl Ruling {
    pub fn new(truth: impl Into<Truth>, because: impl Into<String>) -> Self {
        Self { truth: truth.into(), because: because.into(), matched: None, moment: None }
    }

    pub fn at(self, moment: Moment) -> Self {
        Self { moment: Some(moment), ..self }
    }

    pub fn negated(self) -> Self {
        Self { truth: self.truth.known().map_or(Truth::Unknown, |holds| (!holds).into()), moment: None, ..self }
    }

    /// True from the moment that the first part is.
    pub fn any(parts: Vec<Self>) -> Self {
        let deciding = parts.into_iter().min_by_key(|part| (std::cmp::Reverse(part.truth), part.moment));
        deciding.expect("`any` is never empty")
    }

    /// True from the moment that the last part is.
    pub fn all(parts: Vec<Self>) -> Self {
        let deciding = parts.into_iter().min_by_key(|part| (part.truth, std::cmp::Reverse(part.moment)));
        deciding.expect("`all` is never empty")
    }

    pub fn before(first: Self, second: Self) -> Self {
        let (Some(earlier), Some(later)) = (first.moment, second.moment) else {
            return Self::all(vec![first, second]);
        };
        if earlier < later {
            Self { because: format!("{}, then {}", first.because, second.because), ..second }
        } else {
            Self::new(false, format!("{} came no later than {}", second.because, first.because))
        }
    }
}
