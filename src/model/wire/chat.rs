//! Chat Completions, as OpenRouter and compatible servers speak it.

use serde_json::{Value, json};

use super::{arguments, items, list, max_output_tokens, non_empty, openai_bill, schema, set, string};
use crate::model::bill::Bill;
use crate::model::{Call, Conversation, Finish, ModelSpec, Provider, Reply, Reuse, ToolResult, Turn};

pub fn request(spec: &ModelSpec, conversation: &Conversation) -> Value {
    let mut body = json!({ "model": spec.name.name() });
    body["messages"] = messages(conversation).into();
    set(&mut body, "tools", tools(conversation));
    set(&mut body, "temperature", spec.temperature);
    if let Some(schema) = &conversation.schema {
        body["response_format"] = json!({ "type": "json_schema", "json_schema": schema::for_openai(schema) });
    }
    if spec.name.provider() != Provider::OpenRouter {
        // Such a server has an output limit of its own, which suits its window.
        set(&mut body, "max_tokens", spec.max_output_tokens);
        set(&mut body, "reasoning_effort", spec.effort.as_deref());
        return body;
    }
    body["max_tokens"] = max_output_tokens(spec).into();
    // A host that would ignore the schema is passed over.
    set(&mut body, "provider", conversation.schema.as_ref().map(|_| json!({ "require_parameters": true })));
    // Compression is turned off, because it drops the middle of a long prompt.
    body["plugins"] = json!([{ "id": "context-compression", "enabled": false }]);
    set(&mut body, "reasoning", spec.effort.as_ref().map(|effort| json!({ "effort": effort })));
    if spec.name.name().starts_with("anthropic/") && conversation.reuse == Reuse::Everything {
        body["cache_control"] = json!({ "type": "ephemeral" });
    }
    body
}

pub fn messages(conversation: &Conversation) -> Vec<Value> {
    let system = non_empty(&conversation.system).map(|system| json!({ "role": "system", "content": system }));
    let mut messages = Vec::from_iter(system);
    for turn in &conversation.turns {
        match turn {
            Turn::User(text) => messages.push(json!({ "role": "user", "content": text })),
            Turn::Assistant(reply) => messages.push(replayed(reply)),
            Turn::Results(results) => {
                for ToolResult { call_id, output, .. } in results {
                    messages.push(json!({ "role": "tool", "tool_call_id": call_id, "content": output }));
                }
            }
        }
    }
    messages
}

/// A turn as it came, but for arguments that are no JSON object, which servers refuse to be sent.
fn replayed(reply: &Reply) -> Value {
    let mut message = reply.raw.clone();
    for call in message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten() {
        let written = call.pointer_mut("/function/arguments");
        if let Some(written) = written.filter(|written| **written == "" || !arguments(written).is_object()) {
            *written = if written.is_string() { "{}".into() } else { json!({}) };
        }
    }
    message
}

pub fn tools(conversation: &Conversation) -> Option<Vec<Value>> {
    list(conversation.tools.iter().map(|tool| json!({ "type": "function", "function": tool })))
}

pub fn reply(body: &Value) -> Option<Reply> {
    let choice = &body["choices"][0];
    read_message(&choice["message"], &choice["finish_reason"])
}

pub fn read_message(message: &Value, finish_reason: &Value) -> Option<Reply> {
    let mut raw = Value::Object(message.as_object()?.clone());
    raw["role"] = "assistant".into();
    // A result must name its call, so a call that came without an id is given one.
    for (index, call) in raw.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten().enumerate() {
        if call.is_object() && string(&call["id"]).is_empty() {
            call["id"] = format!("call_{index}").into();
        }
    }
    let call = |call: &Value| Call {
        id: string(&call["id"]),
        name: string(&call["function"]["name"]),
        arguments: arguments(&call["function"]["arguments"]),
    };
    let refusal = raw["refusal"].as_str().and_then(non_empty);
    let finish = match finish_reason.as_str() {
        Some("length") => Finish::CutOff,
        Some("content_filter") => Finish::Refused,
        _ if refusal.is_some() => Finish::Refused,
        _ => Finish::Complete,
    };
    let text = refusal.map_or_else(|| texts(&raw).collect(), str::to_owned);
    Some(Reply { text, calls: items(&raw["tool_calls"]).iter().map(call).collect(), finish, raw })
}

/// Stands for a call that the server could not parse, so that the model is told and can try again.
pub fn garbled_call() -> Reply {
    let message = json!({ "content": "", "tool_calls": [{ "function": { "name": "unreadable", "arguments": {} } }] });
    read_message(&message, &Value::Null).expect("it is a message")
}

/// A message's text, which comes either whole or in parts.
pub fn texts(message: &Value) -> impl Iterator<Item = &str> {
    let is_reasoning = |part: &Value| ["think", "reason"].iter().any(|kind| string(&part["type"]).contains(kind));
    let parts = items(&message["content"]).iter().filter(move |part| !is_reasoning(part));
    let parts = parts.filter_map(|part| part["text"].as_str());
    message["content"].as_str().into_iter().chain(parts)
}

pub fn bill(body: &Value) -> Option<Bill> {
    let usage = &body["usage"];
    let prompt = usage["prompt_tokens"].as_u64()?;
    // Gemini counts its reasoning only in the total, and embeddings have nothing but the total.
    let beyond_prompt = usage["total_tokens"].as_u64().map(|total| total.saturating_sub(prompt));
    let output = usage["completion_tokens"].as_u64().max(beyond_prompt)?;
    Some(openai_bill(body, prompt, output))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::Usage;

    #[test]
    fn the_quirks_of_compatible_servers_are_read() {
        let message = json!({ "content": [{ "type": "reasoning", "text": "Or?" }, { "type": "text", "text": "Done." }], "tool_calls": [
            { "function": { "name": "bash", "arguments": { "command": "ls" } } },
            { "id": "b", "function": { "name": "bash", "arguments": "{\"comm" } },
        ] });
        let reply = read_message(&message, &json!("stop")).unwrap();
        assert_eq!(reply.text, "Done.");
        assert_eq!(reply.calls[0].arguments, json!({ "command": "ls" }));
        assert_eq!(reply.calls[1].arguments, json!("{\"comm"));
        assert_eq!(reply.raw["tool_calls"][0]["id"], reply.calls[0].id);
        assert_eq!(replayed(&reply)["tool_calls"][1]["function"]["arguments"], "{}");
    }

    #[test]
    fn usage_becomes_four_disjoint_counts() {
        let usage = json!({ "prompt_tokens": 1300, "completion_tokens": 50, "total_tokens": 1400,
            "prompt_tokens_details": { "cached_tokens": 1000, "cache_write_tokens": 200 } });
        assert_eq!(
            bill(&json!({ "usage": usage })).unwrap().usage,
            Usage { input: 100, cache_read: 1000, cache_write: 200, output: 100 }
        );
        for name in ["prompt_cache_hit_tokens", "cached_tokens", "cache_read_input_tokens"] {
            let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 5, name: 900, "prompt_tokens_details": { "cached_tokens": 0 } });
            let expected = Usage { input: 100, cache_read: 900, cache_write: 0, output: 5 };
            assert_eq!(bill(&json!({ "usage": usage })).unwrap().usage, expected, "{name}");
        }
        assert_eq!(bill(&json!({ "usage": { "prompt_tokens": 5 } })), None);
        assert_eq!(bill(&Value::Null), None);
    }
}
