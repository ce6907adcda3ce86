//! The events of `codex exec --json`. Rollouts hold the same items, under names in another letter case.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::Reader;
use super::fields::{self, arguments, first, text};
use crate::transcript::builder::{Builder, CallResult};
use crate::transcript::tools;

#[derive(Default)]
pub struct CodexEvents {
    /// Commands that started and have not ended.
    running: IndexMap<String, String>,
}

pub fn recognises(row: &Value) -> bool {
    let kinds = ["thread.started", "turn.started", "turn.completed", "turn.failed", "item.started", "item.completed"];
    kinds.iter().any(|kind| row["type"] == *kind)
}

impl Reader for CodexEvents {
    fn row(&mut self, out: &mut Builder, row: &Value) -> bool {
        let item = &row["item"];
        match row["type"].as_str() {
            Some("thread.started") => out.set_id(row["thread_id"].as_str()),
            Some("turn.completed") => out.add_usage(fields::usage(&row["usage"])),
            Some("turn.failed") => out.context(&text(&row["error"]["message"])),
            Some("item.started") => self.running.extend(command(item).map(|command| (text(&item["id"]), command))),
            Some("item.completed") => {
                self.running.swap_remove(&text(&item["id"]));
                match item["type"].as_str() {
                    Some("agent_message") => out.assistant(&text(&item["text"])),
                    Some("error") => out.context(&text(&item["message"])),
                    Some(_) => tool(out, item),
                    None => return false,
                }
            }
            Some(_) => {}
            None => return false,
        }
        true
    }

    fn finish(&mut self, out: &mut Builder) {
        for (id, command) in self.running.drain(..) {
            out.call(Some(&id), "exec_command", json!({ "cmd": command }));
        }
    }
}

/// Records an item that is a finished tool call.
pub fn tool(out: &mut Builder, item: &Value) {
    let (name, input, output) = match item["type"].as_str() {
        Some("command_execution" | "CommandExecution") => {
            ("exec_command".to_owned(), json!({ "cmd": command(item) }), &item["aggregated_output"])
        }
        Some("file_change" | "FileChange") => ("apply_patch".to_owned(), item["changes"].clone(), &item["stdout"]),
        Some("mcp_tool_call" | "McpToolCall") => {
            let name = format!("mcp__{}__{}", text(&item["server"]), text(&item["tool"]));
            (name, arguments(&item["arguments"]), first(first(item, &["result", "error"]), &["content", "message"]))
        }
        Some("web_search") => ("web_search".to_owned(), json!({ "query": item["query"] }), &Value::Null),
        _ => return,
    };
    let result = CallResult { id: None, name: Some(&name), output: text(output), failed: Some(failed(item)) };
    out.finished_call(input, result);
}

/// The command as the model wrote it, without the shell that Codex ran it in.
pub fn command(item: &Value) -> Option<String> {
    item["command"].as_str().map(tools::unwrapped).or_else(|| tools::script(&item["command"]))
}

pub fn failed(item: &Value) -> bool {
    matches!(item["status"].as_str(), Some("failed" | "declined"))
        || item["exit_code"].as_i64().is_some_and(|code| code != 0)
        || item["result"]["isError"] == true
}
