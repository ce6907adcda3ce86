//! What a gateway remembers: the conversation, and what went wrong.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Traffic;
use crate::model::ModelError;
use crate::model::wire::{Wire, items};
use crate::transcript::{Transcript, Usage, from_messages};

#[derive(Default)]
pub struct Record {
    /// Each message once, in the order of the replies, although every request repeats its whole history.
    messages: Vec<Value>,
    model: Option<String>,
    /// The models that replied, as the program named them.
    pub asked: BTreeSet<String>,
    error: Option<ModelError>,
    pub halted: CancellationToken,
}

impl Record {
    /// Notes a request that was answered.
    pub fn request(&mut self, wire: Wire, request: &Value) {
        let (system, history) = match wire {
            Wire::Responses => (&request["instructions"], &request["input"]),
            _ => (&request["system"], &request["messages"]),
        };
        let system = (!system.is_null()).then(|| json!({ "role": "system", "content": system }));
        let bare_input = history.as_str().map(|text| json!({ "role": "user", "content": text }));
        // The history up to the model's last turn is recorded already, unless this is the first request.
        let last_turn = if self.has_turns() { items(history).iter().rposition(is_from_model) } else { None };
        let unseen = &items(history)[last_turn.map_or(0, |turn| turn + 1)..];
        for message in system.iter().chain(&bare_input).chain(unseen) {
            let is_prompt = message["role"] == "system" || message["role"] == "developer";
            if !(is_prompt && self.messages.contains(message)) {
                self.messages.push(message.clone());
            }
        }
        if !self.halted.is_cancelled() {
            self.error = None;
        }
    }

    pub fn reply(&mut self, wire: Wire, reply: &Value) {
        self.model = self.model.take().or_else(|| reply["model"].as_str().map(Into::into));
        match wire.reply(reply).map(|reply| reply.raw) {
            Some(Value::Array(output)) => self.messages.extend(output),
            message => self.messages.extend(message),
        }
    }

    /// Notes an error after which the trial cannot be scored, whatever its program does next.
    pub fn stop(&mut self, error: ModelError) {
        if !self.halted.is_cancelled() || matches!(error, ModelError::Fatal(_)) {
            self.error = Some(error);
        }
        self.halted.cancel();
    }

    /// Notes an error that the program may recover from, say by shortening its conversation.
    pub fn setback(&mut self, error: ModelError) {
        if !self.halted.is_cancelled() {
            self.error = Some(error);
        }
    }

    pub fn halt_cause(&self) -> Option<&ModelError> {
        if self.halted.is_cancelled() { self.error.as_ref() } else { None }
    }

    pub fn has_turns(&self) -> bool {
        !self.messages.is_empty()
    }

    pub fn into_traffic(self, usage: Option<Usage>) -> Traffic {
        let transcript =
            self.has_turns().then(|| Transcript { model: self.model, usage, ..from_messages(&self.messages) });
        Traffic { transcript, error: self.error }
    }
}

fn is_from_model(item: &Value) -> bool {
    item["role"] == "assistant"
        || item["type"].as_str().is_some_and(|kind| kind == "reasoning" || kind.ends_with("_call"))
}
