//! The programs that a trial was seen to start.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// How much of the command lines is kept in the log.
const MAX_SAVED_BYTES: usize = 256 << 10;

/// One script of a transcript: which tool call, and which of its commands.
pub type ScriptPlace = (usize, usize);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Starts {
    /// The scripts that were seen to run. Of any other, only the text is known.
    pub seen: BTreeSet<ScriptPlace>,
    /// In the order that they happened.
    pub starts: Vec<Start>,
    /// The workspace files that each script opened, other than to run them. They are too many to log.
    #[serde(skip)]
    pub opens: Option<BTreeMap<ScriptPlace, BTreeSet<String>>>,
    /// The later ones were too many to keep.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_cut_short: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// Absent when the agent's own program made it, outside any tool call.
    pub script: Option<ScriptPlace>,
    /// The file that was tried, then any script or module that it was given to run.
    pub programs: Vec<String>,
    /// The command line, after any variables that the script set for it.
    pub line: String,
    /// The script's own shell made it, and no program in between.
    pub is_direct: bool,
}

impl Starts {
    /// Cuts the list to what the log keeps.
    pub fn prepare_for_log(&mut self) {
        self.opens = None;
        let sizes = self.starts.iter().scan(0, |total, start| {
            *total += start.line.len();
            Some(*total)
        });
        let kept = sizes.take_while(|&total| total <= MAX_SAVED_BYTES).count();
        self.is_cut_short |= kept < self.starts.len();
        self.starts.truncate(kept);
    }
}
