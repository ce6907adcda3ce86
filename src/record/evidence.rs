//! What a trial left, and the rulings on it. It is read from the log on demand.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Ruling, SavedChange};
use crate::transcript::Transcript;

/// How the agent's work ended. Anything but `Finished` fails the trial, since notes can cause it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Finished,
    OutOfTurns,
    OutOfTime,
    /// A crash, a refusal, a full context window or a broken limit.
    Failed(String),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Finished => "finished",
            Self::OutOfTurns => "ran out of turns",
            Self::OutOfTime => "ran out of time",
            Self::Failed(cause) => cause,
        })
    }
}

/// Enough to show a trial, and to grade it again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub ending: Ending,
    pub answer: Option<String>,
    pub transcript: Option<Transcript>,
    /// The workspace's path as the agent saw it.
    pub root: String,
    pub changes: Vec<SavedChange>,
    pub checks: Vec<Graded>,
    pub mistakes: BTreeMap<String, Graded>,
    pub source_checks: Vec<Graded>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Graded {
    pub predicate: String,
    pub ruling: Ruling,
}
