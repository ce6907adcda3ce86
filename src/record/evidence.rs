//! What a trial left, and the rulings on it. It is read from the log on demand.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Ruling, SavedChange};
use crate::transcript::Transcript;

/// How the agent's work ended. Anything but `Finished` fails the trial, since notes can cause it.
#[derive(Clone, Debug, Default, PartialEq, Eq, derive_more::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    #[display("finished")]
    Finished,
    #[display("ran out of turns")]
    OutOfTurns,
    #[display("ran out of time")]
    OutOfTime,
    /// A crash, a refusal, a full context window or a broken limit.
    Failed(String),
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
