//! The one vocabulary for checks, mistakes and source checks.

mod attribution;
mod ignored;
mod judge;
mod keys;
mod material;
mod pending;
mod reading;
mod rules;
mod running;
mod script_files;
mod shell_syntax;

use std::fmt;

pub use attribution::{Caller, attribute};
pub use ignored::is_generated;
use itertools::Itertools;
pub use judge::Judge;
pub use material::Material;
pub use pending::{Examiner, Pending};
pub use rules::FinishedTrial;
use schemars::JsonSchema;
pub use script_files::{CheckFile, ScriptUse};
use serde::Serialize;

use crate::pattern::Pattern;

/// A statement about a finished trial. It is saved as it is written in a suite.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(with = "keys::Keys")]
pub enum Predicate {
    Answer { answer: Pattern },
    File { file: String, contains: Option<Pattern> },
    Unchanged { unchanged: String },
    Ran { ran: Pattern, program: Option<String> },
    Tool { tool: String, args: Option<Pattern> },
    Read { read: String },
    Script { script: String },
    Judge { judge: String },
    Not { not: Box<Predicate> },
    Any { any: Vec<Predicate> },
    All { all: Vec<Predicate> },
    Before { before: Box<[Predicate; 2]> },
}

/// What a ruling depends on, so that `regrade` and `check` need not know every kind of predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input<'a> {
    Answer,
    /// The content of this workspace file.
    File(&'a str),
    /// The list of what changed in the workspace.
    Changes,
    /// The agent's calls of this tool or, for `None`, of any.
    ToolCalls(Option<&'a str>),
    /// This script, run on the whole workspace.
    Script(&'a str),
    Judge,
}

impl Predicate {
    pub fn inputs(&self) -> Vec<Input<'_>> {
        match self {
            Self::Answer { .. } => vec![Input::Answer],
            Self::File { file, .. } => vec![Input::File(file)],
            Self::Unchanged { .. } => vec![Input::Changes],
            Self::Ran { .. } | Self::Read { .. } => vec![Input::ToolCalls(None)],
            Self::Tool { tool, .. } => vec![Input::ToolCalls(Some(tool))],
            Self::Script { script } => vec![Input::Script(script)],
            Self::Judge { .. } => vec![Input::Judge],
            Self::Not { .. } | Self::Any { .. } | Self::All { .. } | Self::Before { .. } => {
                self.leaves().into_iter().flat_map(Self::inputs).collect()
            }
        }
    }

    pub fn asks_a_judge(&self) -> bool {
        self.inputs().contains(&Input::Judge)
    }

    pub fn scripts(&self) -> impl Iterator<Item = &str> {
        let inputs = self.inputs().into_iter();
        inputs.filter_map(|input| if let Input::Script(script) = input { Some(script) } else { None })
    }

    /// The predicates in this one that are not `not`, `any`, `all` or `before`.
    pub fn leaves(&self) -> Vec<&Predicate> {
        match self {
            Self::Not { not } => not.leaves(),
            Self::Any { any: parts } | Self::All { all: parts } => parts.iter().flat_map(Self::leaves).collect(),
            Self::Before { before } => before.iter().flat_map(Self::leaves).collect(),
            leaf => vec![leaf],
        }
    }

    /// Whether it comes true at some moment of the trial, so that it can be put in order.
    fn is_event(&self) -> bool {
        match self {
            Self::Answer { .. } | Self::Ran { .. } | Self::Tool { .. } | Self::Read { .. } | Self::Before { .. } => {
                true
            }
            Self::Any { any: parts } | Self::All { all: parts } => parts.iter().all(Self::is_event),
            _ => false,
        }
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answer { answer } => write!(f, "answer has {answer}"),
            Self::File { file, contains: None } => write!(f, "{file} exists"),
            Self::File { file, contains: Some(pattern) } => write!(f, "{file} has {pattern}"),
            Self::Unchanged { unchanged } => write!(f, "{unchanged} is unchanged"),
            Self::Ran { ran, program: None } => write!(f, "ran {ran}"),
            Self::Ran { ran, program: Some(program) } => write!(f, "ran {program} with {ran}"),
            Self::Tool { tool, args: None } => write!(f, "called {tool}"),
            Self::Tool { tool, args: Some(pattern) } => write!(f, "called {tool} with {pattern}"),
            Self::Read { read } => write!(f, "read {read}"),
            Self::Script { script } => write!(f, "`{script}` succeeds"),
            Self::Judge { judge } => write!(f, "judge says yes to \"{judge}\""),
            Self::Not { not } => write!(f, "not ({not})"),
            Self::Any { any } => write!(f, "({})", any.iter().format(" or ")),
            Self::All { all } => write!(f, "({})", all.iter().format(" and ")),
            Self::Before { before } => write!(f, "({})", before.iter().format(" before ")),
        }
    }
}
