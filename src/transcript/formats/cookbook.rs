//! A Managed Agents session as the dreaming cookbook exports it, in JSON.

use serde_json::Value;

use super::fields::{self, first, text};
use super::injected::user_text;
use super::rows::{self, Object, Rows};
use super::{TranscriptFormat, feed, messages};
use crate::transcript::Parsed;
use crate::transcript::builder::{Builder, CallResult};

pub fn read(document: &Object<'_>, header: &Value) -> Option<Parsed> {
    if header["log_format"] != "managed_agents_export" {
        return None;
    }
    let mut out = Builder::default();
    out.parsed.format = TranscriptFormat::Cookbook;
    out.set_id(header["session"]["id"].as_str());
    out.set_time(fields::time(&header["session"]["created_at"]));
    let model = &header["agent"]["model"];
    out.set_model(model.as_str().or(model["id"].as_str()));

    let mut threads: Vec<Object<'_>> = serde_json::from_str(document.get("threads")?.get()).ok()?;
    let is_sub_thread = |thread: &Object<'_>| !rows::header(thread)["parent_thread_id"].is_null();
    threads.sort_by_cached_key(is_sub_thread);
    for thread in &threads {
        out.in_subagent = is_sub_thread(thread);
        feed(&mut event, &mut out, &Rows::under(thread, "events").unwrap_or(Rows::List(Vec::new())));
    }
    Some(out.finish())
}

fn event(out: &mut Builder, event: &Value) -> bool {
    let Some(kind) = event["type"].as_str() else { return false };
    let content = &event["content"];
    out.set_time(fields::time(&event["processed_at"]));
    match kind {
        "user.message" => return messages::content(out, user_text, content),
        "agent.message" => return messages::content(out, Builder::assistant, content),
        "session.error" => out.context(&text(&event["error"])),
        _ if kind.contains("thread_message") => out.context(&text(content)),
        _ if kind.ends_with("tool_use") => {
            out.call(event["id"].as_str(), event["name"].as_str().unwrap_or("unknown"), event["input"].clone());
        }
        _ if kind.ends_with("tool_result") => out.result(CallResult {
            id: first(event, &["tool_use_id", "mcp_tool_use_id", "custom_tool_use_id"]).as_str(),
            name: None,
            output: text(content),
            // Only a set flag is trusted, since a command that failed often has none.
            failed: (event["is_error"] == true).then_some(true),
        }),
        _ => {}
    }
    true
}
