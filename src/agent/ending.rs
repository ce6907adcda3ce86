//! The two ways that work ends: by the agent's doing, which is scored, or by something else's, which is not.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::model::ModelError;

/// Anything but `Finished` fails the trial, since notes can cause it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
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

/// Why work has no result. No arm is to blame.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// Worth trying again.
    #[error("{0}")]
    Error(String),
    /// The whole run must stop.
    #[error("{0}")]
    Fatal(String),
    #[error("the budget is spent")]
    Budget,
}

impl From<ModelError> for Halt {
    /// An overflow is a failure wherever notes could have caused it, so those callers take it out first.
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Fatal(cause) => Self::Fatal(cause),
            ModelError::Outage(cause) | ModelError::Overflow(cause) => Self::Error(cause),
            ModelError::Budget => Self::Budget,
        }
    }
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Error(error.to_string())
    }
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(format!("{error:#}"))
    }
}
