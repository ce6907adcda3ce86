//! Chat Completions, as OpenRouter and compatible servers speak it.

use serde_json::{Value, json};

use super::{MAX_OUTPUT_TOKENS, arguments, items, list, non_empty, openai_bill, schema, set, string};
use crate::model::prices::Bill;
use crate::model::{Call, Conversation, Finish, ModelSpec, Provider, Reply, ToolResult, Turn};

pub fn request(spec: &ModelSpec, conversation: &Conversation) -> Value {
    let mut body = json!({ "model": spec.name.name() });
    body["messages"] = messages(conversation).into();
    set(&mut body, "tools", tools(conversation));
    set(&mut body, "temperature", spec.temperature);
    if let Some(schema) = &conversation.schema {
        body["response_format"] = json!({ "type": "json_schema", "json_schema": schema::for_openai(schema) });
    }
    if spec.name.provider() != Provider::OpenRouter {
        // No output limit is sent, because vLLM reports a limit that does not fit its window as a prompt overflow.
        set(&mut body, "reasoning_effort", spec.effort.as_deref());
        return body;
    }
    body["max_tokens"] = MAX_OUTPUT_TOKENS.into();
    // Compression is turned off, because it drops the middle of a long prompt.
    body["plugins"] = json!([{ "id": "context-compression", "enabled": false }]);
    set(&mut body, "reasoning", spec.effort.as_ref().map(|effort| json!({ "effort": effort })));
    if spec.name.name().starts_with("anthropic/") {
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
            Turn::Assistant(reply) => messages.push(reply.raw.clone()),
            Turn::Results(results) => {
                for ToolResult { call_id, output, .. } in results {
                    messages.push(json!({ "role": "tool", "tool_call_id": call_id, "content": output }));
                }
            }
        }
    }
    messages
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
    let text = refusal.unwrap_or(without_thinking(&texts(&raw).collect::<String>())).to_owned();
    Some(Reply { text, calls: items(&raw["tool_calls"]).iter().map(call).collect(), finish, raw })
}

/// A message's text, which comes either whole or in parts.
pub fn texts(message: &Value) -> impl Iterator<Item = &str> {
    let parts = items(&message["content"]).iter().filter_map(|part| part["text"].as_str());
    message["content"].as_str().into_iter().chain(parts)
}

/// Drops the `<think>` block that a server with no reasoning parser leaves in, or a check would take it for the answer.
fn without_thinking(text: &str) -> &str {
    match text.trim_start().strip_prefix("<think>") {
        Some(rest) => rest.split_once("</think>").map_or("", |(_, answer)| answer.trim_start()),
        None => text,
    }
}

pub fn bill(body: &Value) -> Option<Bill> {
    let usage = &body["usage"];
    let prompt = usage["prompt_tokens"].as_u64()?;
    // Gemini counts its reasoning only in the total, and embeddings have nothing but the total.
    let beyond_prompt = usage["total_tokens"].as_u64().map(|total| total.saturating_sub(prompt));
    let output = usage["completion_tokens"].as_u64().max(beyond_prompt)?;
    Some(openai_bill(body, prompt, &usage["prompt_tokens_details"], output))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::Usage;

    #[test]
    fn the_quirks_of_compatible_servers_are_read() {
        let message = json!({ "content": "<think>us-east-1?</think>\nDone.", "tool_calls": [
            { "function": { "name": "bash", "arguments": { "command": "ls" } } },
            { "id": "b", "function": { "name": "bash", "arguments": "{\"comm" } },
        ] });
        let reply = read_message(&message, &json!("stop")).unwrap();
        assert_eq!(reply.text, "Done.");
        assert_eq!(reply.calls[0].arguments, json!({ "command": "ls" }));
        assert_eq!(reply.calls[1].arguments, json!("{\"comm"));
        assert_eq!(reply.raw["tool_calls"][0]["id"], reply.calls[0].id);
    }

    #[test]
    fn usage_becomes_four_disjoint_counts() {
        let usage = json!({ "prompt_tokens": 1300, "completion_tokens": 50, "total_tokens": 1400,
            "prompt_tokens_details": { "cached_tokens": 1000, "cache_write_tokens": 200 } });
        assert_eq!(
            bill(&json!({ "usage": usage })).unwrap().usage,
            Usage { input: 100, cache_read: 1000, cache_write: 200, output: 100 }
        );
        assert_eq!(bill(&json!({ "usage": { "prompt_tokens": 5 } })), None);
        assert_eq!(bill(&Value::Null), None);
    }
}
