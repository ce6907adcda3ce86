//! Serves Chat Completions from a model that runs in this process.

use std::sync::atomic::Ordering;

use hyper::StatusCode;
use serde_json::{Value, json};

use super::Shared;
use super::http::{self, Responder};
use super::route::{Ask, Route};
use crate::model::wire::{Wire, chat, items, string};
use crate::model::{Conversation, Finish, ModelError, Reply, Tool, ToolResult, Turn};
use crate::transcript::Usage;

pub async fn answer(shared: &Shared, ask: Ask, responder: Responder) {
    let name = shared.model.name();
    if ask.path == "models" {
        let list = json!({ "object": "list", "data": [{ "id": name.name(), "object": "model", "created": 0, "owned_by": "local" }] });
        return responder.send(http::json(StatusCode::OK, list.to_string()));
    }
    if ask.route != Route::Turn(Wire::Chat) {
        let message = format!("{name} speaks only Chat Completions, and the program asked for /v1/{}", ask.path);
        responder.send(http::error(StatusCode::NOT_FOUND, &message));
        if ask.route != Route::Free {
            shared.record.lock().unwrap().setback(ModelError::Fatal(message));
        }
        return;
    }
    // Each request gets its own seed, because a program that asks the same thing twice expects two samples.
    let serial = shared.samples.fetch_add(1, Ordering::Relaxed);
    let conversation = conversation(&ask.json, shared.seed.wrapping_add(serial));
    let exchange = shared.model.exchange(&conversation, &shared.meter);
    match shared.closing.run_until_cancelled(exchange).await {
        Some(Ok((reply, spend))) => {
            let completion = completion(name.name(), serial, &reply, spend.tokens.unwrap_or_default());
            let mut record = shared.record.lock().unwrap();
            record.request(Wire::Chat, &ask.json);
            record.reply(Wire::Chat, &completion);
            if ask.is_streamed() {
                stream(completion, ask.wants_usage(), responder);
            } else {
                responder.send(http::json(StatusCode::OK, completion.to_string()));
            }
        }
        Some(Err(error)) => {
            let (response, mut record) = (http::model_error(&error), shared.record.lock().unwrap());
            match error {
                ModelError::Overflow(_) => record.setback(error),
                _ => record.stop(error),
            }
            responder.send(response);
        }
        None => {}
    }
}

fn conversation(request: &Value, seed: u64) -> Conversation {
    let (mut prompts, mut turns) = (Vec::new(), Vec::new());
    for message in items(&request["messages"]) {
        let content: String = chat::texts(message).collect();
        match message["role"].as_str().unwrap_or_default() {
            "system" | "developer" => prompts.push(content),
            "assistant" => turns.extend(chat::read_message(message, &Value::Null).map(Turn::Assistant)),
            "tool" => {
                let result = ToolResult { call_id: string(&message["tool_call_id"]), output: content, failed: false };
                match turns.last_mut() {
                    Some(Turn::Results(results)) => results.push(result),
                    _ => turns.push(Turn::Results(vec![result])),
                }
            }
            _ => turns.push(Turn::User(content)),
        }
    }
    let offered = if request["tool_choice"] == "none" { &[] } else { items(&request["tools"]) };
    let format = &request["response_format"];
    let any_object = (format["type"] == "json_object").then(|| json!({ "type": "object" }));
    let schema = format["json_schema"].get("schema").cloned().or(any_object);
    Conversation {
        system: prompts.join("\n\n"),
        tools: offered.iter().map(tool).collect(),
        turns,
        schema,
        seed,
        ..Conversation::default()
    }
}

fn tool(offer: &Value) -> Tool {
    let function = &offer["function"];
    let parameters = function.get("parameters").cloned().unwrap_or(json!({ "type": "object", "properties": {} }));
    Tool { name: string(&function["name"]), description: string(&function["description"]), parameters }
}

fn completion(model: &str, serial: u64, reply: &Reply, usage: Usage) -> Value {
    let mut message = json!({ "role": "assistant", "content": reply.text });
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().enumerate().map(|(index, call)| {
            let function = json!({ "name": call.name, "arguments": call.arguments.to_string() });
            json!({ "index": index, "id": format!("call_{serial}_{index}"), "type": "function", "function": function })
        });
        message["tool_calls"] = calls.collect();
    }
    let finish_reason = match reply.finish {
        Finish::CutOff => "length",
        Finish::Refused => "content_filter",
        Finish::Complete if reply.calls.is_empty() => "stop",
        Finish::Complete => "tool_calls",
    };
    json!({
        "id": format!("chatcmpl-{serial}"),
        "object": "chat.completion",
        "created": jiff::Timestamp::now().as_second(),
        "model": model,
        "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
        "usage": {
            "prompt_tokens": usage.prompt(),
            "prompt_tokens_details": { "cached_tokens": usage.cache_read },
            "completion_tokens": usage.output,
            "total_tokens": usage.total(),
        },
    })
}

/// Sends the whole reply as a stream of one chunk.
fn stream(mut completion: Value, with_usage: bool, responder: Responder) {
    let send = responder.stream();
    let (choice, usage) = (completion["choices"][0].take(), completion["usage"].take());
    completion["object"] = "chat.completion.chunk".into();
    completion["choices"] =
        json!([{ "index": 0, "delta": choice["message"], "finish_reason": choice["finish_reason"] }]);
    send(format!("data: {completion}\n\n"));
    if with_usage {
        (completion["choices"], completion["usage"]) = (json!([]), usage);
        send(format!("data: {completion}\n\n"));
    }
    send("data: [DONE]\n\n".into());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Call;

    #[test]
    fn a_reply_that_a_program_sends_back_is_the_turn_that_the_model_made() {
        let call = Call { id: String::new(), name: "bash".into(), arguments: json!({ "command": "ls" }) };
        let reply =
            Reply { text: String::new(), calls: vec![call.clone(), call], finish: Finish::Complete, raw: Value::Null };
        let message = completion("m", 0, &reply, Usage::default())["choices"][0]["message"].take();
        let result = |index: usize| json!({ "role": "tool", "tool_call_id": message["tool_calls"][index]["id"], "content": "a.md" });
        let request = json!({
            "tools": [{ "type": "function", "function": { "name": "bash" } }],
            "messages": [
                { "role": "developer", "content": [{ "type": "text", "text": "Notes" }] },
                { "role": "user", "content": "Look." },
                message, result(0), result(1),
            ],
        });

        let conversation = conversation(&request, 0);
        assert_eq!((conversation.system.as_str(), conversation.tools[0].name.as_str()), ("Notes", "bash"));
        let [Turn::User(_), Turn::Assistant(turn), Turn::Results(results)] = &conversation.turns[..] else {
            panic!("{:?}", conversation.turns)
        };
        assert_eq!((&turn.calls[1].arguments, &turn.calls[1].id), (&reply.calls[1].arguments, &results[1].call_id));
        assert_ne!(results[0].call_id, results[1].call_id);
    }
}
