//! The in-process model behind `local/...`, asked and timed like any other.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use dreamcheck_local_model::{ChatRequest, CompletionError, FinishReason, Function, FunctionCall, LocalModel, Message};
use serde_json::Value;

use super::{
    Call, Conversation, Finish, ModelError, ModelSpec, Notice, OnNotice, Reply, Tool, Turn, without_reasoning,
};
use crate::transcript::Usage;

const DEFAULT_TEMPERATURE: f64 = 0.3;

pub struct Local {
    pub model: Arc<LocalModel>,
    temperature: f32,
}

impl Local {
    pub async fn load(spec: &ModelSpec, on_notice: OnNotice) -> Result<Self> {
        let name = spec.local_name();
        let on_progress = Arc::new(move |what: &str, done, total| on_notice(Notice::Loading { what, done, total }));
        let model = LocalModel::load(&name, on_progress).await.with_context(|| format!("cannot load local/{name}"))?;
        Ok(Self { model, temperature: spec.temperature.unwrap_or(DEFAULT_TEMPERATURE) as f32 })
    }

    /// The reply, its tokens, and the computing time to put on the caller's clock.
    pub async fn reply(&self, conversation: &Conversation) -> Result<(Reply, Usage, Duration), ModelError> {
        let function = |Tool { name, description, parameters }| Function { name, description, parameters };
        let request = ChatRequest {
            system: conversation.system.clone(),
            tools: conversation.tools.iter().cloned().map(function).collect(),
            messages: conversation.turns.iter().cloned().map(message).collect(),
            schema: conversation.schema.clone(),
            temperature: self.temperature,
            seed: conversation.seed,
        };
        let completion = self.model.complete(request).await.map_err(|error| match error {
            CompletionError::PromptTooLong(_) => ModelError::Overflow(error.to_string()),
            CompletionError::Failed(_) => ModelError::Fatal(error.to_string()),
        })?;
        let id = format!("call_{}", conversation.turns.len());
        let call = completion.call.map(|FunctionCall { name, arguments }| Call { id, name, arguments });
        let finish = if completion.finish == FinishReason::Length { Finish::CutOff } else { Finish::Complete };
        let reply =
            Reply { text: without_reasoning(&completion.text), calls: Vec::from_iter(call), finish, raw: Value::Null };
        let usage = Usage { input: completion.prompt_tokens, output: completion.completion_tokens, ..Usage::default() };
        // A first request is timed as if the prefix cache were empty, or notes that never change would look quicker.
        let cached = if is_first_request(conversation) { completion.cached_prefill } else { Duration::ZERO };
        Ok((reply, usage, completion.work + cached))
    }
}

fn message(turn: Turn) -> Message {
    let call = |Call { name, arguments, .. }| FunctionCall { name, arguments };
    match turn {
        Turn::User(text) => Message::User(text),
        Turn::Assistant(Reply { text, calls, .. }) => {
            Message::Assistant { text, calls: calls.into_iter().map(call).collect() }
        }
        Turn::Results(results) => Message::Results(results.into_iter().map(|result| result.output).collect()),
    }
}

/// A question with a schema is always a first request: the turns before it are worked examples.
fn is_first_request(conversation: &Conversation) -> bool {
    conversation.turns.len() == 1 || conversation.schema.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_after_worked_examples_is_timed_as_a_first_request() {
        let mut conversation = Conversation { turns: vec![Turn::User("An example.".into())], ..Default::default() };
        assert!(is_first_request(&conversation));
        conversation.turns.extend([Turn::Assistant(Reply::example("{}".into())), Turn::User("The question.".into())]);
        assert!(!is_first_request(&conversation));
        assert!(is_first_request(&Conversation { schema: Some(Value::Null), ..conversation }));
    }
}
