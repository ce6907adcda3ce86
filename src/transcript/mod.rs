//! The one record of what an agent did, whichever program wrote it down.

mod builder;
mod folder;
mod formats;
mod javascript;
mod parse;
mod render;
mod session;
#[cfg(test)]
mod tests;
mod tools;
mod usage;

pub use folder::load_sessions;
pub use formats::{TranscriptFormat, from_messages};
pub use parse::{LoadedNotes, Parsed, mask_file, parse, read};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use session::{Original, Session};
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
    /// Text whose speakers are unknown: a plain-text session, whole.
    Text(String),
    /// An event that happened, but is not part of the main conversation.
    Aside(Aside, Box<Event>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aside {
    /// A subagent's thread, whose "user" is the agent that started it.
    Subagent,
    /// A turn that the person took back.
    Rewound,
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

impl Transcript {
    /// The last thing that the agent itself said.
    pub fn answer(&self) -> Option<&str> {
        self.events.iter().rev().find_map(|event| match event {
            Event::Assistant(text) => Some(text.as_str()),
            _ => None,
        })
    }

    /// Every call in order. Asides are included, since those calls ran too.
    pub fn tool_uses(&self) -> impl Iterator<Item = &ToolUse> {
        self.events.iter().filter_map(Event::tool_use)
    }
}

impl Event {
    pub fn tool_use(&self) -> Option<&ToolUse> {
        match self {
            Self::Tool(tool) => Some(tool),
            Self::Aside(_, event) => event.tool_use(),
            _ => None,
        }
    }

    fn tool_use_mut(&mut self) -> Option<&mut ToolUse> {
        match self {
            Self::Tool(tool) => Some(tool),
            Self::Aside(_, event) => event.tool_use_mut(),
            _ => None,
        }
    }
}
