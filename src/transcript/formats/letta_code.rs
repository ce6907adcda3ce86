//! Letta Code's transcript files.

use serde_json::Value;

use super::fields::{self, arguments, text};
use super::injected::user_text;
use crate::transcript::builder::{Builder, CallResult};

pub fn recognises(row: &Value) -> bool {
    row["kind"].is_string() && row.get("captured_at").is_some()
}

pub fn row(out: &mut Builder, row: &Value) -> bool {
    out.set_time(fields::time(&row["captured_at"]));
    match (row["kind"].as_str(), row["text"].as_str()) {
        (Some("user"), Some(said)) => user_text(out, said),
        (Some("assistant"), Some(said)) => out.assistant(said),
        (Some("error"), Some(said)) => out.context(said),
        (Some("tool_call"), _) => call(out, row),
        (Some("user" | "assistant") | None, _) => return false,
        (Some(_), _) => {}
    }
    true
}

fn call(out: &mut Builder, row: &Value) {
    let (name, input) = (row["name"].as_str(), arguments(&row["argsText"]));
    let failed = row["resultOk"].as_bool().map(|ok| !ok);
    if row["resultText"].is_null() && failed.is_none() {
        out.call(None, name.unwrap_or("unknown"), input);
    } else {
        out.finished_call(input, CallResult { id: None, name, output: text(&row["resultText"]), failed });
    }
}
