//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{MAX_OUTPUT_TOKENS, is_standard, items, list, non_empty, schema, set, string};
use crate::model::prices::Bill;
use crate::model::{Call, Conversation, Finish, ModelSpec, Reply, ToolResult, Turn};
use crate::transcript::Usage;

/// This old version is kept, because later ones refuse `temperature` on every model and proxies may not know them.
pub const VERSION: &str = "2023-06-01";

pub fn request(spec: &ModelSpec, conversation: &Conversation) -> Value {
    let cached = json!({ "type": "ephemeral" });
    // The top-level cache breakpoint follows the growing conversation. The system prompt's lets tasks share the notes.
    let mut body = json!({ "model": spec.name.name(), "max_tokens": MAX_OUTPUT_TOKENS, "cache_control": cached });
    let system = non_empty(&conversation.system);
    set(&mut body, "system", system.map(|text| json!([{ "type": "text", "text": text, "cache_control": cached }])));
    let tools = conversation
        .tools
        .iter()
        .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }));
    set(&mut body, "tools", list(tools));
    body["messages"] = conversation.turns.iter().filter_map(message).collect();
    set(&mut body, "temperature", spec.temperature);
    if let Some(effort) = &spec.effort {
        body["output_config"]["effort"] = effort.as_str().into();
    }
    if let Some(schema) = &conversation.schema {
        body["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema::for_anthropic(schema) });
    }
    body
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
        (_, Some("schema_enforcement_failed")) => (&[][..], Finish::CutOff),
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

pub fn bill(usage: &Value) -> Option<Bill> {
    let steps = |kind| items(&usage["iterations"]).iter().filter(move |step| step["type"] == kind);
    let speed = if usage["speed"] == "fast" { 2.0 } else { 1.0 };
    let region = if usage["inference_geo"] == "us" { 1.1 } else { 1.0 };
    // A request that used an advisor has no list price, because the advisor is another model.
    let is_listed = is_standard(&usage["service_tier"]) && steps("advisor_message").next().is_none();
    Some(Bill {
        // Compaction's tokens are added, because the totals leave them out.
        usage: tokens(usage)? + steps("compaction").filter_map(tokens).sum(),
        lasting_writes: (usage["cache_creation"]["ephemeral_1h_input_tokens"].as_u64().unwrap_or(0), 2.0),
        markup: is_listed.then_some(speed * region),
        web_searches: usage["server_tool_use"]["web_search_requests"].as_u64().unwrap_or(0),
        cost_usd: usage["cost"].as_f64(),
    })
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
            ("schema_enforcement_failed", Finish::CutOff, 0),
        ] {
            let reply = reply(&json!({ "content": content, "stop_reason": reason })).unwrap();
            assert_eq!((reply.finish, reply.calls.len()), (finish, calls), "{reason}");
        }
    }

    #[test]
    fn an_empty_turn_is_not_sent_back() {
        assert_eq!(message(&Turn::Assistant(reply(&json!({ "content": [] })).unwrap())), None);
    }
}
