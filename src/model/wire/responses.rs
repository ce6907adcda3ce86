//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::{arguments, items, list, max_output_tokens, non_empty, openai_bill, schema, set, string};
use crate::model::bill::Bill;
use crate::model::price_table::listing;
use crate::model::{Call, Conversation, Finish, ModelSpec, Reply, Reuse, Turn};

pub fn request(spec: &ModelSpec, conversation: &Conversation) -> Value {
    // Nothing is stored, so reasoning must travel with the conversation.
    let mut body = json!({
        "model": spec.name.name(),
        "max_output_tokens": max_output_tokens(spec),
        "store": false,
        "include": ["reasoning.encrypted_content"],
    });
    // These models cache the whole prompt, at a price, unless they are told not to.
    let pays_for_writes =
        listing(spec.name.provider(), spec.name.name()).is_some_and(|it| it.charges_for_cache_writes());
    if pays_for_writes && conversation.reuse != Reuse::Everything {
        body["prompt_cache_options"] = json!({ "mode": "explicit" });
    }
    set(&mut body, "instructions", non_empty(&conversation.system));
    let tools = conversation.tools.iter().map(|tool| {
        json!({ "type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false })
    });
    set(&mut body, "tools", list(tools));
    body["input"] = conversation.turns.iter().flat_map(input).collect();
    set(&mut body, "temperature", spec.temperature);
    set(&mut body, "reasoning", spec.effort.as_ref().map(|effort| json!({ "effort": effort })));
    if let Some(schema) = &conversation.schema {
        body["text"]["format"] = schema::for_openai(schema);
        body["text"]["format"]["type"] = "json_schema".into();
    }
    body
}

fn input(turn: &Turn) -> Vec<Value> {
    match turn {
        Turn::User(text) => vec![json!({ "role": "user", "content": text })],
        Turn::Assistant(example) if example.raw.is_object() => vec![example.raw.clone()],
        Turn::Assistant(reply) => items(&reply.raw).to_vec(),
        Turn::Results(results) => results
            .iter()
            .map(|result| json!({ "type": "function_call_output", "call_id": result.call_id, "output": result.output }))
            .collect(),
    }
}

pub fn reply(body: &Value) -> Option<Reply> {
    let output = body["output"].as_array()?;
    let of_type = |kind| output.iter().filter(move |item| item["type"] == kind);
    // Commentary is left out once there is an answer, because it is only what the model said on the way.
    let answered = of_type("message").any(|message| message["phase"] != "commentary");
    let messages = of_type("message").filter(|message| !answered || message["phase"] != "commentary");
    let parts: Vec<_> = messages.flat_map(|message| items(&message["content"])).collect();
    let refused = parts.iter().any(|part| part["type"] == "refusal");
    let finish = match body["status"].as_str() {
        _ if refused || body["incomplete_details"]["reason"] == "content_filter" => Finish::Refused,
        Some("incomplete") => Finish::CutOff,
        Some("cancelled" | "queued" | "in_progress") => return None,
        _ => Finish::Complete,
    };
    let call = |item: &Value| Call {
        id: string(&item["call_id"]),
        name: string(&item["name"]),
        arguments: arguments(&item["arguments"]),
    };
    Some(Reply {
        text: parts.iter().filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect(),
        calls: of_type("function_call").map(call).collect(),
        finish,
        raw: body["output"].clone(),
    })
}

pub fn bill(body: &Value) -> Option<Bill> {
    let usage = &body["usage"];
    let (prompt, output) = (usage["input_tokens"].as_u64()?, usage["output_tokens"].as_u64()?);
    Some(openai_bill(body, prompt, output))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(phase: &str, text: &str) -> Value {
        json!({ "type": "message", "phase": phase, "content": [{ "type": "output_text", "text": text }] })
    }

    #[test]
    fn commentary_is_left_out_of_an_answer() {
        let output = [message("commentary", "Was it us-east-1?"), message("final_answer", "eu-west-1")];
        assert_eq!(reply(&json!({ "output": output })).unwrap().text, "eu-west-1");
        assert_eq!(reply(&json!({ "output": output[..1] })).unwrap().text, "Was it us-east-1?");
    }

    #[test]
    fn an_incomplete_response_says_why() {
        for (reason, finish) in [("max_output_tokens", Finish::CutOff), ("content_filter", Finish::Refused)] {
            let body = json!({ "output": [], "status": "incomplete", "incomplete_details": { "reason": reason } });
            assert_eq!(reply(&body).unwrap().finish, finish);
        }
    }
}
