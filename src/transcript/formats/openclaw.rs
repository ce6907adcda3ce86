//! OpenClaw's session files.

use serde_json::Value;

use super::fields::{self, first, text};
use super::messages;
use crate::transcript::builder::Builder;

pub fn recognises(row: &Value) -> bool {
    row["type"] == "session" && row["id"].is_string() || row["type"] == "message" && row["message"]["role"].is_string()
}

pub fn row(out: &mut Builder, row: &Value) -> bool {
    out.set_time(fields::time(&row["timestamp"]));
    match row["type"].as_str() {
        Some("message") => return message(out, row),
        Some("session") => out.set_id(row["id"].as_str()),
        Some("compaction" | "branch_summary" | "custom_message") => {
            out.context(&text(first(row, &["summary", "content"])))
        }
        Some(_) => {}
        None => return false,
    }
    true
}

fn message(out: &mut Builder, row: &Value) -> bool {
    let message = &row["message"];
    let Some(role) = message["role"].as_str() else { return false };
    // Messages that OpenClaw sent by itself name no real model.
    if message["provider"] != "openclaw" {
        out.set_model(message["model"].as_str());
    }
    out.add_usage(fields::usage(&message["usage"]));
    let start = out.events().len();
    let understood = messages::message(out, role, message);
    out.branch(start, row["id"].as_str(), row["parentId"].as_str());
    understood
}
