//! What the model is asked, and what it answers.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct ChatRequest {
    pub system: String,
    pub tools: Vec<Function>,
    pub messages: Vec<Message>,
    /// A JSON Schema that the reply's text must follow.
    pub schema: Option<Value>,
    pub temperature: f32,
    pub seed: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Function {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
}

#[derive(Clone, Debug)]
pub enum Message {
    User(String),
    Assistant {
        text: String,
        calls: Vec<FunctionCall>,
    },
    /// The output of each call of the message before, in order.
    Results(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunctionCall {
    pub name: String,
    pub arguments: Value,
}

/// Either text or one call.
#[derive(Debug)]
pub struct Completion {
    pub text: String,
    pub call: Option<FunctionCall>,
    pub finish: FinishReason,
    /// The whole prompt, however much of it the prefix cache served.
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    /// This request's share of the computing time, without its time in the queue.
    pub work: Duration,
    /// The prefill time that the prefix cache saved it.
    pub cached_prefill: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FinishReason {
    Stop,
    Length,
}

#[derive(Debug, thiserror::Error)]
pub enum CompletionError {
    #[error("the prompt is longer than the {0} tokens that this model can read")]
    PromptTooLong(usize),
    #[error("the local model failed: {0:#}")]
    Failed(#[from] anyhow::Error),
}
