//! What a cell's processes were seen to do.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tracing {
    /// Only in ways that no program can notice.
    Unnoticeable,
    /// Also the files that are opened, which takes time, and the names that bash does not find, for which it gets a
    /// handler. This works without a built-in sandbox too.
    Thorough,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Trace {
    /// In the order that they were made. Empty where this kind of sandbox cannot see them.
    pub execs: Vec<Exec>,
    /// The workspace files that were opened for reading. Absent unless the tracing was thorough.
    pub opens: Option<BTreeSet<Open>>,
    /// There were more than could be kept.
    pub is_cut_short: bool,
    /// A path that this kind of sandbox refused, and that others allow.
    pub refused: Option<PathBuf>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Open {
    /// The index of the exec whose process, or a child of it, made the call.
    pub exec: usize,
    /// The real path, relative to the workspace.
    pub path: String,
}

/// One try at starting a program.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exec {
    /// The index of the exec that led to this one. Absent for a command that the cell was given.
    pub parent: Option<usize>,
    /// The path that was tried, which need not exist. A bare name is one that the shell did not find.
    pub file: PathBuf,
    /// Where that path leads, if anywhere.
    pub real: Option<PathBuf>,
    pub argv: Vec<String>,
    /// The working folder.
    pub folder: PathBuf,
    /// The `NAME=value` variables that it had, and the cell's command did not.
    pub settings: Vec<String>,
}
