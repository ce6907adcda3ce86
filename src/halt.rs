//! Why work has no result. Unlike an [`Ending`](crate::record::Ending), a halt is no arm's fault and is never scored.

use std::io;

use crate::model::ModelError;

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
