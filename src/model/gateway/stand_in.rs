//! Serves from the stand-in what a provider would, beyond the Chat Completions of any model in this process.

use hyper::StatusCode;
use serde_json::{Value, json};

use super::Shared;
use super::http::{self, Responder};
use super::route::{Ask, Route};
use crate::model::wire::{Wire, items};
use crate::model::{Provider, StandIn};

const USUAL_DIMENSIONS: u64 = 1536;
const MOST_DIMENSIONS: u64 = 8192;

/// A `local/` model's stand-in serves no more than that model does, so that a program meets the same refusal.
pub fn serves(shared: &Shared, ask: &Ask) -> bool {
    shared.model.name().provider() != Provider::Local && ask.route != Route::Turn(Wire::Chat) && ask.path != "models"
}

pub fn answer(shared: &Shared, stand_in: &StandIn, ask: &Ask, responder: Responder) {
    let (request, mut record) = (&ask.json, shared.record.lock().unwrap());
    let text = match stand_in.reply(schema(request).as_ref()) {
        Ok(text) => text,
        Err(error) => {
            responder.send(http::model_error(&error));
            return record.stop(error);
        }
    };
    let (reply, events) = match ask.route {
        Route::Turn(Wire::Messages) => message(&request["model"], &text),
        Route::Turn(_) | Route::Paid(Wire::Responses) => response(&request["model"], &text),
        Route::Paid(_) => (embeddings(request), Vec::new()),
        Route::Free => (json!({ "id": shared.model.name().name(), "input_tokens": 1 }), Vec::new()),
    };
    if let Route::Turn(wire) = ask.route {
        record.request(wire, request);
        record.reply(wire, &reply);
    }
    if !ask.is_streamed() {
        return responder.send(http::json(StatusCode::OK, reply.to_string()));
    }
    let send = responder.stream();
    for event in events {
        send(format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default()));
    }
}

/// The shape that a Messages or Responses request wants its reply in.
fn schema(request: &Value) -> Option<Value> {
    let formats = [&request["output_config"]["format"], &request["output_format"], &request["text"]["format"]];
    let format = formats.into_iter().find(|format| format["type"] == "json_schema" || format["type"] == "json_object");
    format.map(|format| format["schema"].clone())
}

/// A Messages reply, whole and as events.
fn message(model: &Value, text: &str) -> (Value, Vec<Value>) {
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = |content: Value, stop_reason: Option<&str>| {
        json!({
            "id": format!("msg_{:x}", rand::random::<u64>()), "type": "message", "role": "assistant", "model": model,
            "content": content, "stop_reason": stop_reason, "stop_sequence": null, "usage": usage,
        })
    };
    let events = vec![
        json!({ "type": "message_start", "message": message(json!([]), None) }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
        json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": text } }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ];
    (message(json!([{ "type": "text", "text": text }]), Some("end_turn")), events)
}

/// A Responses reply, whole and as events.
fn response(model: &Value, text: &str) -> (Value, Vec<Value>) {
    let part = |text: &str| json!({ "type": "output_text", "text": text, "annotations": [] });
    let item = |content: Value| {
        json!({
            "id": "msg_0", "type": "message", "role": "assistant", "status": "completed",
            "content": content,
        })
    };
    let response = |status: &str, output: Value| {
        json!({
            "id": "resp_0", "object": "response", "created_at": 0, "model": model, "status": status, "output": output,
            "usage": { "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 },
        })
    };
    let done = item(json!([part(text)]));
    let whole = response("completed", json!([done]));
    let event = |(number, (kind, field, value)): (usize, (&str, &str, Value))| {
        json!({
            "type": format!("response.{kind}"), "sequence_number": number, field: value,
            "item_id": "msg_0", "output_index": 0, "content_index": 0, "logprobs": [],
        })
    };
    let steps = [
        ("created", "response", response("in_progress", json!([]))),
        ("output_item.added", "item", item(json!([]))),
        ("content_part.added", "part", part("")),
        ("output_text.delta", "delta", text.into()),
        ("output_text.done", "text", text.into()),
        ("output_item.done", "item", done),
        ("completed", "response", whole.clone()),
    ];
    (whole, steps.into_iter().enumerate().map(event).collect())
}

/// The same unit vector for each input. The SDKs read numbers even where they asked for base64.
fn embeddings(request: &Value) -> Value {
    let dimensions = request["dimensions"].as_u64().unwrap_or(USUAL_DIMENSIONS).min(MOST_DIMENSIONS);
    let vector: Value = (0..dimensions).map(|index| f64::from(index == 0)).collect();
    // A list of numbers is one input, given as tokens.
    let inputs = items(&request["input"]).iter().filter(|input| !input.is_number()).count().max(1);
    let data = (0..inputs).map(|index| json!({ "object": "embedding", "index": index, "embedding": vector }));
    let usage = json!({ "prompt_tokens": 1, "total_tokens": 1 });
    json!({ "object": "list", "model": request["model"], "data": data.collect::<Value>(), "usage": usage })
}
