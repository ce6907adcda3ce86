//! The formats in which providers are spoken to, a file for each.

pub mod chat;
pub mod messages;
pub mod ollama;
pub mod optional;
pub mod responses;
mod schema;

use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::Value;

use super::bill::Bill;
use super::{Conversation, ModelSpec, Reply, without_reasoning};
use crate::text::without_lone_surrogates;
use crate::transcript::Usage;

/// Leaves room for reasoning, and is within what providers will send without streaming.
const USUAL_OUTPUT_TOKENS: u32 = 16_000;
/// What Anthropic advises for its highest efforts.
const DEEP_OUTPUT_TOKENS: u32 = 64_000;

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
        let reply = match self {
            Self::Chat => chat::reply(body),
            Self::Messages => messages::reply(body),
            Self::Responses => responses::reply(body),
            Self::Ollama { .. } => ollama::reply(body),
        }?;
        Some(Reply { text: without_reasoning(&reply.text), ..reply })
    }

    /// `None` if the body states no usage.
    pub fn bill(self, body: &Value) -> Option<Bill> {
        let bill = match self {
            Self::Chat => chat::bill(body),
            Self::Messages => messages::bill(&body["usage"]),
            Self::Responses => responses::bill(body),
            Self::Ollama { .. } => ollama::bill(body),
        };
        // No prompt is empty, so counts of zero are those of a server that does not count.
        bill.filter(|bill| bill.usage.total() > 0 || bill.cost_usd.is_some() || !bill.steps.is_empty())
    }
}

/// The output limit to ask for.
fn max_output_tokens(spec: &ModelSpec) -> u32 {
    let is_deep = matches!(spec.effort.as_deref(), Some("xhigh" | "max"));
    spec.max_output_tokens.unwrap_or(if is_deep { DEEP_OUTPUT_TOKENS } else { USUAL_OUTPUT_TOKENS })
}

/// The most output that a request in any format allows.
pub fn output_limit(request: &Value) -> Option<u64> {
    let places = ["/max_tokens", "/max_completion_tokens", "/max_output_tokens", "/options/num_predict"];
    let limit = places.into_iter().find_map(|place| request.pointer(place)?.as_u64())?;
    Some(limit.saturating_mul(request["n"].as_u64().unwrap_or(1)))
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
fn openai_bill(body: &Value, prompt: u64, output: u64) -> Bill {
    const READS: [&str; 5] = [
        "cached_tokens",
        "prompt_cache_hit_tokens",
        "cache_read_input_tokens",
        "cache_read_tokens",
        "num_cached_tokens",
    ];
    const WRITES: [&str; 3] = ["cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens"];
    let usage = &body["usage"];
    let details = usage.get("input_tokens_details").unwrap_or(&usage["prompt_tokens_details"]);
    // The largest is taken, since a proxy often sends one name as zero beside another.
    let count =
        |names: &[&str]| names.iter().flat_map(|name| [&details[name], &usage[name]]).filter_map(Value::as_u64).max();
    let (cache_read, cache_write) = (count(&READS).unwrap_or(0), count(&WRITES).unwrap_or(0));
    // Counts that do not fit in the prompt's were given beside it, as Anthropic gives them.
    let input = prompt.checked_sub(cache_read.saturating_add(cache_write)).unwrap_or(prompt);
    // With the user's own key at OpenRouter, the provider's charge is added, because `cost` is then only the fee.
    let upstream_cost = usage["cost_details"]["upstream_inference_cost"].as_f64().unwrap_or(0.0);
    let own_key_cost = if usage["is_byok"] == true { upstream_cost } else { 0.0 };
    let web_searches = items(&body["output"]).iter().filter(|item| item["type"] == "web_search_call").count();
    Bill {
        lasting_writes: some(&details["cache_write_tokens_details"]["ttl_12h_tokens"]).map(|tokens| (tokens, 2.5)),
        tier: unlisted_tier(&body["service_tier"]),
        web_searches: some(&web_searches.into()),
        cost_usd: usage["cost"].as_f64().map(|cost| cost + own_key_cost).filter(|cost| *cost >= 0.0),
        ..Usage { input, cache_read, cache_write, output }.into()
    }
}

/// A count, unless it is zero.
fn some(count: &Value) -> Option<u64> {
    count.as_u64().filter(|&count| count > 0)
}

/// A service tier, unless it is the one that list prices are for.
fn unlisted_tier(tier: &Value) -> Option<String> {
    tier.as_str().filter(|tier| !matches!(*tier, "standard" | "default" | "auto" | "on_demand")).map(str::to_owned)
}
