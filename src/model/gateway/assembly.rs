//! Rebuilds from a stream's events the reply that an unstreamed request would have had.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::model::wire::{Wire, arguments, items, string};

pub struct Assembly {
    wire: Wire,
    /// The reply's top-level fields: its model, its usage, why it stopped.
    head: Map<String, Value>,
    /// The text of a Chat Completions message.
    text: String,
    /// Tool calls, content blocks or output items by their index, each with the text streamed into it.
    parts: BTreeMap<u64, (Value, String)>,
}

impl Assembly {
    pub fn new(wire: Wire) -> Self {
        Self { wire, head: Map::new(), text: String::new(), parts: BTreeMap::new() }
    }

    pub fn add(&mut self, event: &Value) {
        match self.wire {
            Wire::Messages => self.add_messages(event),
            Wire::Responses => self.add_responses(event),
            _ => self.add_chat(event),
        }
    }

    /// Whether a `finish_reason` has come, which makes the reply whole even if the stream has no last event.
    pub fn has_stopped(&self) -> bool {
        self.head.contains_key("finish_reason")
    }

    fn add_chat(&mut self, event: &Value) {
        let choice = items(&event["choices"]).iter().find(|choice| choice["index"].as_u64().unwrap_or(0) == 0);
        let choice = choice.unwrap_or(&Value::Null);
        for (field, source) in [
            ("model", event),
            ("usage", event),
            ("service_tier", event),
            ("provider", event),
            ("finish_reason", choice),
        ] {
            if !source[field].is_null() && source[field] != "" {
                self.head.insert(field.into(), source[field].clone());
            }
        }
        self.text.extend(choice["delta"]["content"].as_str());
        for call in items(&choice["delta"]["tool_calls"]) {
            let place = self.place_of(call);
            let (kept, arguments) =
                self.parts.entry(place).or_insert_with(|| (json!({ "function": {} }), String::new()));
            for (field, piece) in [("id", &call["id"]), ("index", &call["index"])] {
                if !piece.is_null() && piece != "" {
                    kept[field] = piece.clone();
                }
            }
            if let Some(name) = call["function"]["name"].as_str().filter(|name| !name.is_empty()) {
                kept["function"]["name"] = name.into();
            }
            match &call["function"]["arguments"] {
                whole @ Value::Object(_) => *arguments = whole.to_string(),
                piece => arguments.extend(piece.as_str()),
            }
        }
    }

    /// The call that a piece belongs to. Some servers give every call the index 0, some give none, and some no id.
    fn place_of(&self, piece: &Value) -> u64 {
        let (id, names_a_tool) = (string(&piece["id"]), !string(&piece["function"]["name"]).is_empty());
        let is_whole = |arguments: &str| serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok();
        let continues = |(call, arguments): &(Value, String)| {
            let is_at_its_index = piece["index"].is_null() || call["index"] == piece["index"];
            let has_its_id = id.is_empty() || call["id"].is_null() || call["id"] == id;
            let starts_again =
                names_a_tool && (id.is_empty() || piece["function"]["arguments"] != "") && is_whole(arguments);
            is_at_its_index && has_its_id && !starts_again
        };
        let by_id = self.parts.iter().rev().find(|(_, call)| continues(call));
        // A server may also give each piece of one call an id of its own.
        let by_index =
            || self.parts.iter().rev().find(|(_, (call, _))| !names_a_tool && call["index"] == piece["index"]);
        by_id.or_else(by_index).map_or(self.parts.len() as u64, |(&place, _)| place)
    }

    fn add_messages(&mut self, event: &Value) {
        let (index, delta) = (event["index"].as_u64().unwrap_or(0), &event["delta"]);
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => merge(&mut self.head, &event["message"]),
            "content_block_start" if event["content_block"].is_object() => {
                self.parts.insert(index, (event["content_block"].clone(), string(&event["content_block"]["text"])));
            }
            "content_block_delta" => {
                if let Some((_, text)) = self.parts.get_mut(&index) {
                    text.extend(delta["text"].as_str().or(delta["partial_json"].as_str()));
                }
            }
            "message_delta" => {
                merge(&mut self.head, delta);
                // These counts are running totals, so each replaces the earlier one, and one that is left out is kept.
                if let Value::Object(usage) = self.head.entry("usage").or_insert(json!({})) {
                    merge(usage, &event["usage"]);
                }
            }
            _ => {}
        }
    }

    fn add_responses(&mut self, event: &Value) {
        merge(&mut self.head, &event["response"]);
        match event["type"].as_str().unwrap_or_default() {
            "response.output_item.done" => {
                self.parts.insert(self.parts.len() as u64, (event["item"].clone(), String::new()));
            }
            "response.completed" => drop(self.head.insert("status".into(), "completed".into())),
            _ => {}
        }
    }

    pub fn finish(self) -> Value {
        let mut reply = Value::from(self.head);
        let parts = self.parts.into_values();
        match self.wire {
            Wire::Messages => reply["content"] = parts.map(block).collect(),
            // The last event usually repeats every item.
            Wire::Responses if !items(&reply["output"]).is_empty() => {}
            Wire::Responses => reply["output"] = parts.map(|(item, _)| item).collect(),
            _ => {
                let message = json!({ "content": self.text, "tool_calls": parts.map(call).collect::<Value>() });
                reply["choices"] = json!([{ "message": message, "finish_reason": reply["finish_reason"] }]);
            }
        }
        reply
    }
}

fn merge(fields: &mut Map<String, Value>, update: &Value) {
    let given = update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields.extend(given.map(|(field, value)| (field.clone(), value.clone())));
}

fn block((mut block, streamed): (Value, String)) -> Value {
    if block["type"] == "text" {
        block["text"] = streamed.into();
    } else if !streamed.is_empty() {
        block["input"] = arguments(&streamed.into());
    }
    block
}

fn call((mut call, arguments): (Value, String)) -> Value {
    call["function"]["arguments"] = arguments.into();
    call
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::Usage;

    fn assemble(wire: Wire, events: &[Value]) -> Value {
        let mut assembly = Assembly::new(wire);
        for event in events {
            assembly.add(event);
        }
        assembly.finish()
    }

    #[test]
    fn later_counts_replace_earlier_ones_and_nulls_do_not() {
        let early = json!({ "usage": { "input_tokens": 9, "cache_read_input_tokens": 5, "output_tokens": 1 } });
        let late = json!({ "input_tokens": null, "output_tokens": 30 });
        let start = json!({ "type": "message_start", "message": early });
        let delta = json!({ "type": "message_delta", "delta": {}, "usage": late });
        let bill = Wire::Messages.bill(&assemble(Wire::Messages, &[start, delta])).unwrap();
        assert_eq!(bill.usage, Usage { input: 9, cache_read: 5, cache_write: 0, output: 30 });
    }

    #[test]
    fn calls_with_one_index_or_none_are_kept_apart() {
        for index in [json!(0), Value::Null] {
            let piece = |id: Option<&str>, name: Option<&str>, arguments| json!({ "choices": [{ "delta": { "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }] } }] });
            let (a, b, f) = (Some("a"), Some("b"), Some("f"));
            for pieces in [
                vec![piece(a, f, "[1]"), piece(b, f, "[2]")],
                vec![piece(None, f, "[1]"), piece(None, f, "[2]")],
                vec![piece(a, f, "[1"), piece(None, None, "]"), piece(b, f, ""), piece(None, None, "[2]")],
                vec![piece(a, f, "[1"), piece(b, f, "[2"), piece(a, None, "]"), piece(b, None, "]")],
            ] {
                let calls = Wire::Chat.reply(&assemble(Wire::Chat, &pieces)).unwrap().calls;
                assert_eq!(
                    calls.into_iter().map(|call| call.arguments).collect::<Value>(),
                    json!([[1], [2]]),
                    "{pieces:?}"
                );
            }
        }
    }

    #[test]
    fn interleaved_calls_keep_their_own_arguments() {
        let piece = |index, arguments| json!({ "choices": [{ "delta": { "tool_calls": [{ "index": index, "function": { "name": "f", "arguments": arguments } }] } }] });
        let reply = assemble(Wire::Chat, &[piece(0, "[1"), piece(1, "[2"), piece(0, "]"), piece(1, "]")]);
        let calls = Wire::Chat.reply(&reply).unwrap().calls;
        assert_eq!(calls.into_iter().map(|call| call.arguments).collect::<Value>(), json!([[1], [2]]));
    }
}
