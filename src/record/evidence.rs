//! What a trial left, and the rulings on it. It is read from the log on demand.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Content, Ruling, SavedChange, Starts};
use crate::secrets::Keys;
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
    /// The rulings on each script and judge's question, where a predicate combines several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Graded>,
    /// The answers to every user turn but the last, where the transcript need not hold them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_answers: Vec<String>,
    /// Absent where the sandbox could not see programs start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub starts: Option<Starts>,
    /// Whether each file that a `read` names was opened, where that could be seen.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub opened: BTreeMap<String, bool>,
    #[serde(default, skip_serializing_if = "Leftovers::is_empty")]
    pub leftovers: Leftovers,
    /// What this kind of sandbox put in the trial's way. A failure is then not the agent's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
}

impl Evidence {
    /// Leaves out what the log must not hold or has no room for. A file that is not text cannot be masked.
    pub fn prepare_for_log(&mut self, keys: &Keys) {
        self.starts.iter_mut().for_each(Starts::prepare_for_log);
        let holds_a_key = |content: &mut Content| {
            matches!(content, Content::Base64(_)) && content.bytes().is_ok_and(|bytes| keys.are_in(&bytes))
        };
        self.changes.iter_mut().for_each(|saved| _ = saved.content.take_if(holds_a_key));
    }
}

/// What a script could find of a trial, beside its changed files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Leftovers {
    pub empty_folders: Vec<String>,
    pub removed_folders: Vec<String>,
    /// The names of the files that it wrote in its home and its temporary folder. Their content is not kept.
    pub home: Vec<String>,
    pub temporary: Vec<String>,
    /// The setup left a process running, whose state is lost.
    pub has_server: bool,
}

impl Leftovers {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Graded {
    pub predicate: String,
    pub ruling: Ruling,
}
