//! What a cell's processes were seen to do.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tracing {
    /// Only in ways that no program can notice.
    Unnoticeable,
    /// Also the names that bash does not find, for which it gets a handler, and also where there is no built-in sandbox.
    Thorough,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Trace {
    /// In the order that they were made. Empty where this kind of sandbox cannot see them.
    pub execs: Vec<Exec>,
    /// There were more than could be kept.
    pub is_cut_short: bool,
    /// A path that this kind of sandbox refused, and that others allow.
    pub refused: Option<PathBuf>,
}

/// One try at starting a program.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exec {
    /// The index of the exec that led to this one. Absent for a command that the cell was given.
    pub parent: Option<usize>,
    /// The path that was tried, which need not exist. A bare name is one that the shell did not find.
    pub file: PathBuf,
    pub exists: bool,
    pub argv: Vec<String>,
    /// The working folder.
    pub folder: PathBuf,
    /// The `NAME=value` variables that it had, and the cell's command did not.
    pub settings: Vec<String>,
}
