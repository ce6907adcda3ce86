//! Ollama's own API. Unlike its Chat Completions, it can be told to refuse a prompt that does not fit.

use std::time::Duration;

use anyhow::{Result, bail};
use reqwest::Method;
use serde_json::{Value, json};

use super::{chat, items, max_output_tokens, set};
use crate::model::bill::Bill;
use crate::model::fault::{Cause, Fault};
use crate::model::upstream::Upstream;
use crate::model::{Conversation, ModelSpec, Reply, Tool};
use crate::transcript::Usage;

pub const DEFAULT_WINDOW: usize = 4096;
const SHORTEST_CALL_TOKENS: u64 = 6;
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
const LOAD_TIMEOUT: Duration = Duration::from_secs(600);

/// Has the server load the model, so that no trial is timed while it does, and returns its context window.
/// `None` if the server does not answer as Ollama.
pub async fn load(upstream: &Upstream, name: &str) -> Result<Option<usize>> {
    let endpoint = &upstream.endpoint;
    let get = |path| endpoint.request(Method::GET, path, None).timeout(QUERY_TIMEOUT);
    let ask = async |request| Ok::<_, Fault>(upstream.read(upstream.send(request).await?).await?.1);
    let response = match get("../api/version").send().await {
        Err(error) if error.is_connect() => {
            bail!("no Ollama server answers at {endpoint}: start one with `ollama serve`, or set OLLAMA_HOST")
        }
        Ok(response) if response.status().is_success() => response,
        _ => return Ok(None),
    };
    if !upstream.read(response).await.is_ok_and(|(_, body)| body["version"].is_string()) {
        return Ok(None);
    }
    let load = endpoint.request(Method::POST, "../api/chat", None).timeout(LOAD_TIMEOUT);
    // `shift` is as in every later request, or the server would load the model again for the first.
    match ask(load.json(&json!({ "model": name, "messages": [], "stream": false, "shift": false }))).await {
        Ok(_) => {}
        Err(fault) if fault.cause == Cause::NotFound && fault.message.contains(name) => {
            bail!("Ollama at {endpoint} has no model {name}: fetch it with `ollama pull {name}`")
        }
        Err(fault) if fault.cause == Cause::NotFound => return Ok(None),
        Err(fault) => bail!(upstream.explain(fault).message),
    }
    let running = ask(get("../api/ps")).await.unwrap_or_default();
    let is_ours = |model: &&Value| model["name"] == name || model["name"] == format!("{name}:latest");
    let window = match items(&running["models"]).iter().find(is_ours) {
        Some(loaded) => loaded["context_length"].as_u64(),
        // A model in Ollama's cloud is never loaded here, and has its whole window.
        None => {
            let show = endpoint.request(Method::POST, "../api/show", None).timeout(QUERY_TIMEOUT);
            let about = ask(show.json(&json!({ "model": name }))).await.unwrap_or_default();
            let mut facts = about["model_info"].as_object().into_iter().flatten();
            facts.find(|(fact, _)| fact.ends_with(".context_length")).and_then(|(_, window)| window.as_u64())
        }
    };
    Ok(Some(window.map_or(DEFAULT_WINDOW, |window| window as usize)))
}

pub fn request(spec: &ModelSpec, conversation: &Conversation, window: usize) -> Value {
    let mut body = json!({ "model": spec.name.name(), "stream": false, "truncate": false, "shift": false });
    body["messages"] = chat::messages(conversation).into();
    set(&mut body, "tools", chat::tools(conversation));
    set(&mut body, "format", conversation.schema.clone());
    let think = |effort| if effort == "none" { json!(false) } else { json!(effort) };
    set(&mut body, "think", spec.effort.as_deref().map(think));
    body["options"]["num_predict"] =
        spec.max_output_tokens.unwrap_or(max_output_tokens(spec).min(window as u32 / 2)).into();
    set(&mut body["options"], "temperature", spec.temperature);
    body
}

pub fn reply(body: &Value) -> Option<Reply> {
    chat::read_message(&body["message"], &body["done_reason"])
}

/// Whether Ollama dropped a call of an unknown tool. The empty reply would look like an agent that chose to do nothing.
pub fn dropped_a_call(request: &Value, body: &Value) -> bool {
    let message = &body["message"];
    let is_blank = |field| message[field].as_str().is_none_or(|text| text.trim().is_empty());
    let wrote_a_call = body["eval_count"].as_u64().is_some_and(|tokens| tokens >= SHORTEST_CALL_TOKENS);
    let shows_nothing = is_blank("content") && is_blank("thinking") && items(&message["tool_calls"]).is_empty();
    !items(&request["tools"]).is_empty() && body["done_reason"] == "stop" && wrote_a_call && shows_nothing
}

/// The same request, with its reply held to a call of one of the tools.
pub fn for_a_call(mut request: Value, tools: &[Tool]) -> Value {
    let call = |tool: &Tool| {
        let properties = json!({ "name": { "const": tool.name }, "arguments": tool.parameters });
        json!({ "type": "object", "properties": properties, "required": ["name", "arguments"] })
    };
    request["format"] = json!({ "anyOf": tools.iter().map(call).collect::<Value>() });
    request
}

/// The reply to [`for_a_call`], as the call that it spells out.
pub fn call_in(reply: &Reply) -> Option<Reply> {
    if !reply.calls.is_empty() {
        return Some(reply.clone());
    }
    let function: Value = serde_json::from_str(&reply.text).ok()?;
    chat::read_message(&json!({ "content": "", "tool_calls": [{ "function": function }] }), &Value::Null)
}

/// The time that the server spent on a reply, without its time in the queue.
pub fn work(body: &Value) -> Option<Duration> {
    let time = |field| body[field].as_u64().map(Duration::from_nanos);
    Some(time("prompt_eval_duration")? + time("eval_duration").unwrap_or_default())
}

pub fn bill(body: &Value) -> Option<Bill> {
    let input = body["prompt_eval_count"].as_u64()?;
    // Ollama leaves out a count of zero.
    Some(Usage { input, output: body["eval_count"].as_u64().unwrap_or(0), ..Usage::default() }.into())
}
