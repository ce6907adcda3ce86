//! Lists of API messages, with the variations that agents' own logs add.

use serde_json::{Value, json};

use super::fields::{self, first, items, text};
use super::{Reader, messages};
use crate::transcript::Event;
use crate::transcript::builder::{Builder, CallResult};

/// The keys under which a list is found.
pub const LISTS: &[&str] = &["messages", "history", "conversation"];

/// How command output opens when it is sent back in the user's role.
const OUTPUT_OPENINGS: &[&str] = &["<returncode>", "<tool_response>", "<tool_result>", "OBSERVATION:", "Observation:"];

#[derive(Default)]
pub struct Chat {
    /// Whether the agent wrote a command into its reply, so that the next "user" turn is the output.
    awaits_output: bool,
    /// Whether the list states its total usage, to which the messages' own must not be added.
    has_total: bool,
}

pub fn recognises(row: &Value) -> bool {
    let is_message = |row: &Value| {
        row["role"].is_string() && ["content", "tool_calls", "parts", "text"].iter().any(|name| row.get(name).is_some())
    };
    is_message(row) || row["call_id"].is_string() || is_message(&first(row, LISTS)[0])
}

impl Reader for Chat {
    fn header(&mut self, out: &mut Builder, header: &Value) {
        let session = if header["session"].is_object() { &header["session"] } else { header };
        out.set_id(first(session, &["session_id", "id"]).as_str());
        out.set_model(session["model"].as_str());
        out.set_time(fields::time(first(session, &["started_at", "session_start", "created_at", "timestamp", "date"])));
        out.context(&text(first(session, &["system", "system_prompt", "instructions"])));
        let total = fields::usage(&header["usage"]);
        self.has_total = total.is_some();
        out.add_usage(total);
    }

    fn row(&mut self, out: &mut Builder, row: &Value) -> bool {
        if let Some(list) = first(row, LISTS).as_array() {
            self.header(out, row);
            return list.iter().filter(|message| !self.row(out, message)).count() == 0;
        }
        out.set_time(fields::time(first(row, &["timestamp", "created_at"])));
        // Codex's first logs were bare items, among rows that describe the session.
        if first(row, &["role", "type"]).is_null() {
            return row["record_type"].is_string() || row["id"].is_string() && row["timestamp"].is_string();
        }
        out.set_id(row["session_id"].as_str());
        out.set_model(row["model"].as_str());
        if !self.has_total {
            out.add_usage(fields::usage(&row["usage"]).or_else(|| fields::usage(&row["extra"]["response"]["usage"])));
        }
        if row["role"] == "user" && self.command_output(out, row) {
            return true;
        }
        let start = out.events().len();
        let understood = messages::item(out, row);
        if row["active"] == 0 {
            out.rewind(start..out.events().len());
        }
        self.awaits_output =
            row["role"] == "assistant" && items(&row["tool_calls"]).is_empty() && inline_command(out, row);
        understood
    }
}

impl Chat {
    /// Records a "user" turn that is really a command's output, as mini-swe-agent and SWE-agent send it.
    fn command_output(&mut self, out: &mut Builder, message: &Value) -> bool {
        let output = text(&message["content"]);
        let follows_reply = matches!(out.events().last(), Some(Event::Assistant(_) | Event::Tool(_)));
        let marked = message["message_type"] == "observation"
            || OUTPUT_OPENINGS.iter().any(|opening| output.starts_with(opening));
        let awaited = std::mem::take(&mut self.awaits_output);
        if !(awaited || marked && follows_reply) {
            return false;
        }
        if let Some(command) = fenced_command(out, &["```bash\n", "```sh\n"]) {
            out.call(None, "bash", json!({ "command": command }));
        }
        out.result(CallResult { output, ..CallResult::default() });
        true
    }
}

fn inline_command(out: &mut Builder, message: &Value) -> bool {
    let action = message["action"].as_str().filter(|action| !action.is_empty()).map(str::to_owned);
    let Some(command) = action.or_else(|| fenced_command(out, &["```mswea_bash_command\n"])) else { return false };
    out.call(None, "bash", json!({ "command": command }));
    true
}

/// The code block in the reply that was just recorded.
fn fenced_command(out: &Builder, fences: &[&str]) -> Option<String> {
    let Some(Event::Assistant(reply)) = out.events().last() else { return None };
    let (_, block) = fences.iter().find_map(|fence| reply.split_once(fence))?;
    Some(block.split_once("\n```")?.0.to_owned())
}
