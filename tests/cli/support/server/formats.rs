//! A scripted reply in each API's format, whole and as server-sent events.

use dreamcheck::transcript::Usage;
use serde_json::{Value, json};

use super::{Api, Request, Response};

pub fn whole(request: &Request, response: &Response) -> Value {
    let mut body = match request.api() {
        Api::Messages => messages(request, response),
        Api::Responses => responses(request, response),
        Api::Chat | Api::Other => chat(request, response),
    };
    body["id"] = format!("reply_{}", request.serial).into();
    body["model"] = response.model.as_deref().unwrap_or(request.model()).into();
    body
}

pub fn events(request: &Request, response: &Response) -> Vec<String> {
    let body = whole(request, response);
    let named = |event: Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    match request.api() {
        Api::Messages => messages_events(body).into_iter().map(named).collect(),
        Api::Responses => responses_events(body).into_iter().map(named).collect(),
        Api::Chat | Api::Other => {
            let chunks = chat_chunks(&body, request.body["stream_options"]["include_usage"] == true);
            chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).chain(["data: [DONE]\n\n".into()]).collect()
        }
    }
}

/// Text in two pieces, so that a reader has to join them.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn cache_details(usage: Usage) -> Value {
    json!({ "cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write })
}

fn chat(request: &Request, response: &Response) -> Value {
    let mut message = json!({ "role": "assistant", "content": response.text });
    let mut finish_reason = "stop";
    for (id, name, arguments) in response.calls(request) {
        let call =
            json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments.to_string() } });
        message.as_object_mut().unwrap().entry("tool_calls").or_insert(json!([])).as_array_mut().unwrap().push(call);
        finish_reason = "tool_calls";
    }
    if let Some(signature) = &response.reasoning {
        message["reasoning_details"] = json!([{ "type": "reasoning.encrypted", "data": signature }]);
    }
    let usage = response.usage.map(|usage| {
        json!({ "prompt_tokens": usage.prompt(), "prompt_tokens_details": cache_details(usage),
                "completion_tokens": usage.output, "total_tokens": usage.total() })
    });
    let choice = json!({ "index": 0, "message": message, "finish_reason": if response.cut_off { "length" } else { finish_reason } });
    json!({ "object": "chat.completion", "created": 0, "choices": [choice], "usage": usage })
}

fn chat_chunks(body: &Value, with_usage: bool) -> Vec<Value> {
    let choice = &body["choices"][0];
    let mut deltas = vec![json!({ "role": "assistant" })];
    deltas.extend(halves(choice["message"]["content"].as_str().unwrap()).map(|text| json!({ "content": text })));
    for (index, call) in choice["message"]["tool_calls"].as_array().into_iter().flatten().enumerate() {
        let [first, second] = halves(call["function"]["arguments"].as_str().unwrap());
        let function = json!({ "name": call["function"]["name"], "arguments": first });
        deltas.push(
            json!({ "tool_calls": [{ "index": index, "id": call["id"], "type": "function", "function": function }] }),
        );
        deltas.push(json!({ "tool_calls": [{ "index": index, "function": { "arguments": second } }] }));
    }
    let chunk = |choices: Value, usage: &Value| json!({ "id": body["id"], "object": "chat.completion.chunk", "created": 0, "model": body["model"], "choices": choices, "usage": usage });
    let choices = deltas.into_iter().map(|delta| json!([{ "index": 0, "delta": delta, "finish_reason": null }]));
    let last = json!([{ "index": 0, "delta": {}, "finish_reason": choice["finish_reason"] }]);
    let chunks = choices.chain([last]).map(|choices| chunk(choices, &Value::Null));
    chunks.chain(with_usage.then(|| chunk(json!([]), &body["usage"]))).collect()
}

fn messages(request: &Request, response: &Response) -> Value {
    let calls = response.calls(request);
    let stop_reason = match (response.cut_off, calls.is_empty()) {
        (true, _) => "max_tokens",
        (false, true) => "end_turn",
        (false, false) => "tool_use",
    };
    let thinking = response
        .reasoning
        .iter()
        .map(|signature| json!({ "type": "thinking", "thinking": "", "signature": signature }));
    let text = (!response.text.is_empty()).then(|| json!({ "type": "text", "text": response.text }));
    let calls = calls
        .into_iter()
        .map(|(id, name, input)| json!({ "type": "tool_use", "id": id, "name": name, "input": input }));
    let usage = response.usage.map(|usage| {
        json!({ "input_tokens": usage.input, "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write, "output_tokens": usage.output })
    });
    let content: Value = thinking.chain(text).chain(calls).collect();
    json!({ "type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason, "stop_sequence": null, "usage": usage })
}

fn messages_events(mut message: Value) -> Vec<Value> {
    let blocks = std::mem::take(message["content"].as_array_mut().unwrap());
    let ending = json!({
        "type": "message_delta",
        "delta": { "stop_reason": message["stop_reason"].take(), "stop_sequence": null },
        "usage": { "output_tokens": message["usage"]["output_tokens"] },
    });
    message["usage"]["output_tokens"] = 1.into();
    let mut events = vec![json!({ "type": "message_start", "message": message }), json!({ "type": "ping" })];
    for (index, mut block) in blocks.into_iter().enumerate() {
        let (field, empty, kind, piece) = match block["type"].as_str().unwrap() {
            "text" => ("text", json!(""), "text_delta", "text"),
            "thinking" => ("thinking", json!(""), "thinking_delta", "thinking"),
            _ => ("input", json!({}), "input_json_delta", "partial_json"),
        };
        let streamed = std::mem::replace(&mut block[field], empty);
        let streamed = streamed.as_str().map_or_else(|| streamed.to_string(), Into::into);
        let signature = block.get("signature").map(|value| json!({ "type": "signature_delta", "signature": value }));
        let deltas = halves(&streamed).map(|half| json!({ "type": kind, piece: half })).into_iter().chain(signature);
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(deltas.map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    events.extend([ending, json!({ "type": "message_stop" })]);
    events
}

fn responses(request: &Request, response: &Response) -> Value {
    let turn = request.messages().len();
    let reasoning = response.reasoning.iter().map(|signature| {
        json!({ "type": "reasoning", "id": format!("rs_{turn}"), "summary": [], "encrypted_content": signature })
    });
    let text = (!response.text.is_empty()).then(|| {
        let content = json!([{ "type": "output_text", "text": response.text, "annotations": [] }]);
        json!({ "type": "message", "id": format!("msg_{turn}"), "role": "assistant", "status": "completed", "content": content })
    });
    let calls = response.calls(request).into_iter().map(|(id, name, arguments)| {
        json!({ "type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments.to_string() })
    });
    let usage = response.usage.map(|usage| {
        json!({ "input_tokens": usage.prompt(), "input_tokens_details": cache_details(usage), "output_tokens": usage.output,
                "output_tokens_details": { "reasoning_tokens": 0 }, "total_tokens": usage.total() })
    });
    json!({
        "object": "response",
        "created_at": 0,
        "status": if response.cut_off { "incomplete" } else { "completed" },
        "error": null,
        "incomplete_details": response.cut_off.then(|| json!({ "reason": "max_output_tokens" })),
        "output": reasoning.chain(text).chain(calls).collect::<Value>(),
        "usage": usage,
    })
}

fn responses_events(response: Value) -> Vec<Value> {
    let begun = json!({ "id": response["id"], "object": "response", "model": response["model"], "status": "in_progress", "output": [] });
    let mut events = vec![json!({ "type": "response.created", "response": begun })];
    for (index, item) in response["output"].as_array().unwrap().iter().enumerate() {
        for kind in ["response.output_item.added", "response.output_item.done"] {
            events.push(json!({ "type": kind, "output_index": index, "item": item }));
        }
    }
    events.push(json!({ "type": format!("response.{}", response["status"].as_str().unwrap()), "response": response }));
    events
}
