//! The formats in which providers are spoken to, a file for each.

pub mod chat;
pub mod messages;
pub mod ollama;
pub mod responses;
mod schema;

use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::Value;

use super::prices::Bill;
use super::{Conversation, ModelSpec, Reply};
use crate::text::without_lone_surrogates;
use crate::transcript::Usage;

/// Leaves room for reasoning, and is within what providers will send without streaming.
const MAX_OUTPUT_TOKENS: usize = 16_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Chat,
    Messages,
    Responses,
    Ollama { window: usize },
}

impl Wire {
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Messages => "messages",
            Self::Responses => "responses",
            Self::Ollama { .. } => "../api/chat",
        }
    }

    pub fn headers(self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if self == Self::Messages {
            headers.insert("anthropic-version", HeaderValue::from_static(messages::VERSION));
        }
        headers
    }

    pub fn request(self, spec: &ModelSpec, conversation: &Conversation) -> Value {
        match self {
            Self::Chat => chat::request(spec, conversation),
            Self::Messages => messages::request(spec, conversation),
            Self::Responses => responses::request(spec, conversation),
            Self::Ollama { window } => ollama::request(spec, conversation, window),
        }
    }

    /// `None` if the body is no reply in this format.
    pub fn reply(self, body: &Value) -> Option<Reply> {
        match self {
            Self::Chat => chat::reply(body),
            Self::Messages => messages::reply(body),
            Self::Responses => responses::reply(body),
            Self::Ollama { .. } => ollama::reply(body),
        }
    }

    /// `None` if the body states no usage.
    pub fn bill(self, body: &Value) -> Option<Bill> {
        match self {
            Self::Chat => chat::bill(body),
            Self::Messages => messages::bill(&body["usage"]),
            Self::Responses => responses::bill(body),
            Self::Ollama { .. } => ollama::bill(body),
        }
    }
}

/// The elements of an array, or none for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Sets a field only if it has a value, because hosted models refuse even a null for what they do not support.
fn set(object: &mut Value, field: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        object[field] = value.into();
    }
}

fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.trim().is_empty())
}

fn list(values: impl Iterator<Item = Value>) -> Option<Vec<Value>> {
    Some(values.collect::<Vec<_>>()).filter(|values| !values.is_empty())
}

/// A call's arguments, which come as JSON in a string or, from some servers, as they are.
pub fn arguments(value: &Value) -> Value {
    match value.as_str() {
        Some("") => Value::Object(Default::default()),
        Some(text) => serde_json::from_str(&without_lone_surrogates(text)).unwrap_or_else(|_| value.clone()),
        None => value.clone(),
    }
}

/// What OpenAI's two formats have in common. Both count cached tokens inside the prompt's.
fn openai_bill(body: &Value, prompt: u64, details: &Value, output: u64) -> Bill {
    let cache_read = details["cached_tokens"].as_u64().unwrap_or(0).min(prompt);
    let cache_write = details["cache_write_tokens"].as_u64().unwrap_or(0).min(prompt - cache_read);
    let usage = &body["usage"];
    // With the user's own key at OpenRouter, the provider's charge is added, because `cost` is then only the fee.
    let upstream_cost = usage["cost_details"]["upstream_inference_cost"].as_f64().unwrap_or(0.0);
    let own_key_cost = if usage["is_byok"] == true { upstream_cost } else { 0.0 };
    Bill {
        usage: Usage { input: prompt - cache_read - cache_write, cache_read, cache_write, output },
        lasting_writes: (details["cache_write_tokens_details"]["ttl_12h_tokens"].as_u64().unwrap_or(0), 2.5),
        markup: is_standard(&body["service_tier"]).then_some(1.0),
        web_searches: items(&body["output"]).iter().filter(|item| item["type"] == "web_search_call").count() as u64,
        cost_usd: usage["cost"].as_f64().map(|cost| cost + own_key_cost).filter(|cost| *cost >= 0.0),
    }
}

/// Whether a service tier is the one that list prices are for.
fn is_standard(tier: &Value) -> bool {
    matches!(tier.as_str(), None | Some("standard" | "default" | "auto"))
}
