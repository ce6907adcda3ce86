//! The one record of what an agent did, whichever program wrote it down.

mod usage;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use usage::Usage;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Transcript {
    pub events: Vec<Event>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Absent when the source does not say, which is not the same as zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A system prompt, or other text that the agent's own program put before the model.
    Context(String),
    /// What the person said.
    User(String),
    Assistant(String),
    Tool(ToolUse),
}

/// A tool call together with its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    pub name: String,
    pub input: Value,
    /// Absent when the call never returned.
    pub output: Option<String>,
    pub failed: bool,
}
