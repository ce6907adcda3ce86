//! The JSON Schema that a reply is held to.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::model::{Model, Provider};
use crate::notes::Notes;
use crate::review::quote;

/// Longer text is not offered as choices, because each is spelt out in the grammar, which must compile quickly.
const MAX_CHOICE_BYTES: usize = 6000;
/// A small model's changes are limited, because one that has nothing more to say repeats itself until it is stopped.
const LEAST_CHANGE_LIMIT: usize = 3;
const SESSION_BYTES_FOR_A_CHANGE: usize = 500;

/// Hosted models get one schema for every request, since a provider compiles each new one and drops its prompt cache.
///
/// Models that run on the user's machine tend to be small, and misquote. They choose among the real sentences instead.
pub fn of_reply(model: &Model, notes: &Notes, session: &str) -> Value {
    let mut schema = general();
    if !matches!(model.name().provider(), Provider::Local | Provider::Ollama) {
        return schema;
    }
    let changes = &mut schema["properties"]["changes"];
    changes["maxItems"] = (LEAST_CHANGE_LIMIT + session.len() / SESSION_BYTES_FOR_A_CHANGE).into();
    let fields = &mut changes["items"]["properties"];
    if notes.size() <= MAX_CHOICE_BYTES {
        offer(&mut fields["old_note"], notes.files().flat_map(|(_, text)| quote::each_sentence(text)).chain([""]));
    }
    if session.len() <= MAX_CHOICE_BYTES {
        offer(&mut fields["session_quote"], session.lines().map(str::trim).filter(|line| quote::holds(line, line)));
    }
    schema
}

/// The keys' order matters: `scope` first helps a model find its note, and `status` rates a change already written.
fn general() -> Value {
    let text = json!({ "type": "string" });
    let change = object(json!({
        "scope": text,
        "old_note": text,
        "new_note": text,
        "session_quote": text,
        "status": { "type": "string", "enum": ["confirmed", "guess", "one-off", "conflict"] },
        "file": text,
        "recheck": text,
    }));
    object(json!({ "changes": { "type": "array", "items": change } }))
}

/// Providers enforce a schema only if it requires every key and allows no other.
fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|keys| keys.keys()).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn offer<'a>(field: &mut Value, choices: impl Iterator<Item = &'a str>) {
    let choices: Vec<_> = choices.unique().collect();
    if !choices.is_empty() {
        field["enum"] = choices.into();
    }
}
