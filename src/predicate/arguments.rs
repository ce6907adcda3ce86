//! A tool call's arguments as text to search.

use itertools::Itertools;
use serde_json::Value;

use crate::transcript::ToolUse;

/// The JSON, then each string in it free of JSON's escapes, so that a pattern may be written for either.
pub fn arguments(tool_use: &ToolUse) -> String {
    format!("{}\n{}", tool_use.input, strings_in(&tool_use.input))
}

fn strings_in(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(strings_in).join("\n"),
        Value::Object(fields) => fields.values().map(strings_in).join("\n"),
        _ => String::new(),
    }
}
