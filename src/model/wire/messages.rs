//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{items, list, max_output_tokens, non_empty, schema, set, some, string, unlisted_tier};
use crate::model::bill::Bill;
use crate::model::{Call, Conversation, Finish, ModelSpec, Reply, Reuse, ToolResult, Turn};
use crate::transcript::Usage;

/// This old version is kept, because later ones refuse `temperature` on every model and proxies may not know them.
pub const VERSION: &str = "2023-06-01";

pub fn request(spec: &ModelSpec, conversation: &Conversation) -> Value {
    let cached = json!({ "type": "ephemeral" });
    let mut body = json!({ "model": spec.name.name(), "max_tokens": max_output_tokens(spec) });
    set(&mut body, "system", non_empty(&conversation.system).map(|text| json!([{ "type": "text", "text": text }])));
    let tools = conversation
        .tools
        .iter()
        .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }));
    set(&mut body, "tools", list(tools));
    body["messages"] = conversation.turns.iter().filter_map(message).collect();
    match conversation.reuse {
        Reuse::Nothing => {}
        Reuse::Opening => {
            let last_example = conversation.turns.len().checked_sub(2).and_then(|turn| body["messages"].get_mut(turn));
            match last_example.map(|turn| &mut turn["content"]) {
                Some(text) => *text = json!([{ "type": "text", "text": text, "cache_control": cached }]),
                None => mark(body.pointer_mut("/system/0"), &cached),
            }
        }
        // The top-level mark follows the growing conversation. The system prompt's lets tasks share the notes.
        Reuse::Everything => {
            mark(body.pointer_mut("/system/0"), &cached);
            mark(Some(&mut body), &cached);
        }
    }
    set(&mut body, "temperature", spec.temperature);
    if let Some(effort) = &spec.effort {
        body["output_config"]["effort"] = effort.as_str().into();
    }
    if let Some(schema) = &conversation.schema {
        body["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema::for_anthropic(schema) });
    }
    body
}

fn mark(place: Option<&mut Value>, cached: &Value) {
    place.into_iter().for_each(|place| place["cache_control"] = cached.clone());
}

fn message(turn: &Turn) -> Option<Value> {
    let result = |result: &ToolResult| json!({ "type": "tool_result", "tool_use_id": result.call_id, "content": result.output, "is_error": result.failed });
    Some(match turn {
        Turn::User(text) => json!({ "role": "user", "content": text }),
        // The API can send an empty turn, but refuses to be sent one.
        Turn::Assistant(reply) if reply.raw["content"] == json!([]) => return None,
        Turn::Assistant(reply) => reply.raw.clone(),
        Turn::Results(results) => json!({ "role": "user", "content": results.iter().map(result).collect::<Value>() }),
    })
}

pub fn reply(body: &Value) -> Option<Reply> {
    let (blocks, finish) = match (body["content"].as_array()?.as_slice(), body["stop_reason"].as_str()) {
        // This is no reply, so the request is sent again, as Anthropic advises.
        (_, Some("schema_enforcement_failed")) => return None,
        (blocks, Some("max_tokens" | "model_context_window_exceeded")) => (blocks, Finish::CutOff),
        (blocks, Some("refusal")) => (blocks, Finish::Refused),
        (blocks, _) => (blocks, Finish::Complete),
    };
    let of_type = |kind| blocks.iter().filter(move |block| block["type"] == kind);
    let call = |block: &Value| Call {
        id: string(&block["id"]),
        name: string(&block["name"]),
        arguments: block["input"].clone(),
    };
    Some(Reply {
        text: of_type("text").filter_map(|block| block["text"].as_str()).collect(),
        calls: of_type("tool_use").map(call).collect(),
        finish,
        raw: json!({ "role": "assistant", "content": blocks }),
    })
}

/// The model that answered because the one asked for refused.
pub fn fallback(usage: &Value) -> Option<&str> {
    items(&usage["iterations"]).iter().find(|step| step["type"] == "fallback_message")?["model"]
        .as_str()
        .or(Some("model"))
}

pub fn bill(usage: &Value) -> Option<Bill> {
    let speed = (usage["speed"] == "fast").then_some(2.0);
    let region = (usage["inference_geo"] == "us").then_some(1.1);
    let of = |counts: &Value| {
        Some(Bill {
            other_model: counts["model"].as_str().map(str::to_owned),
            lasting_writes: some(&counts["cache_creation"]["ephemeral_1h_input_tokens"]).map(|tokens| (tokens, 2.0)),
            markup: [speed, region].into_iter().flatten().reduce(|one, other| one * other),
            tier: unlisted_tier(&usage["service_tier"]),
            ..tokens(counts)?.into()
        })
    };
    // The totals leave out compaction and advisors. After a refusal each step is priced by its own model, in their place.
    let (steps, has_fallback) = (items(&usage["iterations"]).iter(), fallback(usage).is_some());
    let mut steps: Vec<_> = steps.filter(|step| has_fallback || step["type"] != "message").filter_map(of).collect();
    let totals = if has_fallback { steps.pop() } else { None }.or_else(|| of(usage))?;
    let web_searches = some(&usage["server_tool_use"]["web_search_requests"]);
    Some(Bill { web_searches, cost_usd: usage["cost"].as_f64(), steps, ..totals })
}

fn tokens(usage: &Value) -> Option<Usage> {
    Some(Usage {
        input: usage["input_tokens"].as_u64()?,
        cache_read: usage["cache_read_input_tokens"].as_u64().unwrap_or(0),
        cache_write: usage["cache_creation_input_tokens"].as_u64().unwrap_or(0),
        output: usage["output_tokens"].as_u64()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_stopping_is_told_apart() {
        let content = json!([{ "type": "tool_use", "id": "t", "name": "bash", "input": {} }]);
        for (reason, finish, calls) in [
            ("tool_use", Finish::Complete, 1),
            ("a_new_reason", Finish::Complete, 1),
            ("max_tokens", Finish::CutOff, 1),
            ("refusal", Finish::Refused, 1),
        ] {
            let reply = reply(&json!({ "content": content, "stop_reason": reason })).unwrap();
            assert_eq!((reply.finish, reply.calls.len()), (finish, calls), "{reason}");
        }
        assert!(reply(&json!({ "content": content, "stop_reason": "schema_enforcement_failed" })).is_none());
    }

    #[test]
    fn an_empty_turn_is_not_sent_back() {
        assert_eq!(message(&Turn::Assistant(reply(&json!({ "content": [] })).unwrap())), None);
    }
}
