//! A change that a review asked for, with its evidence and what became of it.

use serde::{Deserialize, Serialize};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    /// The text to be written. It is empty when the change only removes something.
    pub what: String,
    /// The note that was changed, or was to be.
    pub path: String,
    /// The text of the notes that gives way.
    pub replaces: Option<String>,
    pub scope: Option<String>,
    pub recheck: Option<String>,
    /// Only passages that were found in a session. Tidying has none.
    pub sources: Vec<Citation>,
    /// Why it was not applied.
    pub rejected: Option<String>,
}

impl Proposal {
    pub fn is_applied(&self) -> bool {
        self.rejected.is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Citation {
    pub session: String,
    /// Counted from 1, in the session's readable text.
    pub line: usize,
    /// The session's own words, not the model's copy of them.
    pub passage: String,
}
