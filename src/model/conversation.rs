//! What is said to a model and what it says back, the same for every provider.

use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Debug, Default)]
pub struct Conversation {
    pub system: String,
    pub tools: Vec<Tool>,
    /// Only ever appended to: providers tie reasoning and caches to the exact history.
    pub turns: Vec<Turn>,
    /// A JSON Schema that the reply's text must follow.
    pub schema: Option<Value>,
    /// Drives the in-process model's sampling. It is never sent to a provider.
    pub seed: u64,
    pub reuse: Reuse,
}

/// How much of a request a later one will begin with. Nothing else is cached, since a cache write costs extra.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reuse {
    #[default]
    Nothing,
    /// All but the last turn, which is one of several questions.
    Opening,
    /// The conversation goes on.
    Everything,
}

#[derive(Clone, Debug, Serialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
}

#[derive(Clone, Debug)]
pub enum Turn {
    User(String),
    Assistant(Reply),
    /// One result for each call of the reply before, in order.
    Results(Vec<ToolResult>),
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub finish: Finish,
    /// The turn as the provider sent it, to be replayed untouched.
    pub raw: Value,
}

impl Reply {
    /// A worked example's turn, which shows a model how to answer.
    pub fn example(text: String) -> Self {
        Self { raw: json!({ "role": "assistant", "content": text }), text, calls: Vec::new(), finish: Finish::Complete }
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// Arguments that were not valid JSON are kept as a string.
    pub arguments: Value,
}

#[derive(Clone, Debug)]
pub struct ToolResult {
    pub call_id: String,
    pub output: String,
    pub failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    Complete,
    /// The output limit was reached, so any tool call may be partial.
    CutOff,
    Refused,
}
