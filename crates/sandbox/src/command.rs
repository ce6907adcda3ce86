//! What to run in a cell, and how it ended.

use std::ffi::{OsStr, OsString};

use derive_more::Display;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Program;

/// A program to run in a cell. It starts in the workspace, with no variables but the sandbox's and its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    /// With a script, `argv` holds only the script's arguments.
    pub(super) script: Option<String>,
    pub(super) argv: Vec<OsString>,
    pub(super) env: Vec<(OsString, OsString)>,
    #[serde(skip)]
    pub(super) stdin: Vec<u8>,
    pub(super) with_suite: bool,
    pub(super) merged: bool,
}

impl Command {
    /// A script for `bash -c`.
    pub fn shell(script: &str) -> Self {
        Self { script: Some(script.to_owned()), ..Self::default() }
    }

    /// A program that is among the policy's, or that the cell was opened for.
    pub fn program(program: &Program) -> Self {
        Self::default().args(program.argv())
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.argv.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Lets it read the suite's files, under `$DREAMCHECK_SUITE`. For checks, setup and teardown.
    pub fn with_suite(mut self) -> Self {
        self.with_suite = true;
        self
    }

    /// Sends its stderr to its stdout, in the order written.
    pub fn merged(mut self) -> Self {
        self.merged = true;
        self
    }
}

/// How a command ended.
#[derive(Clone, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    #[display("exited with status {_0}")]
    Code(i32),
    #[display("was killed by signal {_0}")]
    Signal(i32),
    /// It was stopped, with everything else in the cell, because its time was up.
    #[display("ran out of time")]
    TimedOut,
    /// It was stopped, with everything else in the cell, for passing the limit that the text names.
    OverLimit(String),
}

impl Exit {
    pub fn success(&self) -> bool {
        *self == Self::Code(0)
    }

    /// Whether the signal killed the command or its child. A shell reports the latter as 128 plus the signal's number.
    pub(super) fn is_by_signal(&self, signal: i32) -> bool {
        [Self::Signal(signal), Self::Code(128 + signal)].contains(self)
    }
}

/// How a command ended and what it printed. Only the start and the end of very long output are kept.
#[derive(Clone, Debug)]
pub struct Output {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// What happened to a program, followed by the end of its output on one line, where the cause usually is.
pub fn with_last_words(what_happened: &str, output: &[u8]) -> String {
    const BYTES: usize = 300;
    let end = String::from_utf8_lossy(&output[output.len().saturating_sub(BYTES)..]);
    let words = end.split_whitespace().join(" ");
    if words.is_empty() { what_happened.to_owned() } else { format!("{what_happened}: {words}") }
}
