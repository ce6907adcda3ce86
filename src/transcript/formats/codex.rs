//! Codex's saved sessions, which it calls rollouts.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;

use super::fields::{self, first, items, text};
use super::injected::user_text;
use super::mirror::{Mirror, RowOrigin};
use super::{Reader, codex_events, messages};
use crate::text::count;
use crate::transcript::builder::Builder;
use crate::transcript::{Event, LoadedNotes, Usage};

#[derive(Default)]
pub struct Codex {
    has_header: bool,
    fork: Option<Fork>,
    /// The running total.
    total: Option<Usage>,
    mirror: Mirror,
    call_ids: HashSet<String>,
    /// The commands that can be read in the latest call's input.
    commands: HashSet<String>,
    /// The event index at which each turn begins, but for those that were rolled back.
    turns: Vec<usize>,
}

pub fn recognises(row: &Value) -> bool {
    let kinds = ["session_meta", "response_item", "event_msg", "turn_context"];
    row["payload"].is_object() && kinds.iter().any(|kind| row["type"] == *kind)
}

impl Reader for Codex {
    fn row(&mut self, out: &mut Builder, row: &Value) -> bool {
        let (Some(kind), payload @ Value::Object(_)) = (row["type"].as_str(), &row["payload"]) else { return false };
        let time = fields::time(&row["timestamp"]);
        if kind == "session_meta" {
            self.session(out, payload, time);
            return true;
        }
        if self.fork.as_mut().is_some_and(|fork| fork.replays(payload, time)) {
            return true;
        }
        out.set_time(time);
        self.count_usage(payload);
        match kind {
            "response_item" => return self.item(out, payload),
            "event_msg" => self.event(out, payload),
            "turn_context" => out.set_model(payload["model"].as_str()),
            "compacted" => out.context(&text(&payload["message"])),
            "world_state" => loaded_notes(out, &payload["state"]["agents_md"]),
            _ => {}
        }
        true
    }

    fn finish(&mut self, out: &mut Builder) {
        let inherited = self.fork.as_ref().and_then(|fork| fork.inherited).unwrap_or_default();
        out.add_usage(self.total.map(|total| total.since(inherited)));
        if let Some(fork) = self.fork.as_ref().filter(|fork| fork.replayed > 0) {
            let rows = count(fork.replayed, "row");
            let warning = format!("left out {rows} replayed from the session that this one was forked from");
            out.parsed.warnings.push(warning);
        }
    }
}

impl Codex {
    /// Only the first header is this session's: a fork replays its parent's too.
    fn session(&mut self, out: &mut Builder, header: &Value, time: Option<Timestamp>) {
        if std::mem::replace(&mut self.has_header, true) {
            return;
        }
        out.set_id(header["id"].as_str());
        out.set_time(fields::time(&header["timestamp"]).or(time));
        out.delegated = !header["source"]["subagent"].is_null();
        if out.delegated || header["forked_from_id"].is_string() {
            self.fork = Some(Fork { id: text(&header["id"]), started: out.parsed.started, ..Fork::default() });
        }
    }

    fn count_usage(&mut self, payload: &Value) {
        let Some(total) = running_total(payload) else { return };
        if let Some(fork) = self.fork.as_mut().filter(|fork| fork.inherited.is_none()) {
            let request =
                fields::usage(&payload["info"]["last_token_usage"]).or_else(|| fields::usage(&payload["usage"]));
            fork.inherited = Some(total.since(request.unwrap_or(total)));
        }
        // The largest total is kept, since a smaller one can only be a placeholder.
        self.total = self.total.into_iter().chain([total]).max_by_key(|usage| usage.total());
    }

    fn item(&mut self, out: &mut Builder, item: &Value) -> bool {
        let start = out.events().len();
        let kinds = items(&item["internal_chat_message_metadata_passthrough"]["content_item_kinds"]);
        let injected = |kind: &Value| kind.as_str().is_some_and(|kind| kind.contains('.') && !kind.starts_with("user"));
        if item["type"] == "agent_message" || item["role"] == "user" && !kinds.is_empty() && kinds.iter().all(injected)
        {
            return messages::content(out, Builder::context, &item["content"]);
        }
        let understood = messages::item(out, item);
        if let Some(id) = first(item, &["call_id", "id"]).as_str() {
            self.call_ids.insert(id.to_owned());
        }
        if let Some(call) = out.events()[start..].last().and_then(Event::tool_use) {
            self.commands = call.shell_commands().into_iter().collect();
        }
        self.end_row(out, start, RowOrigin::Message);
        understood || item["role"].is_null() && item["type"].is_string()
    }

    fn event(&mut self, out: &mut Builder, event: &Value) {
        let start = out.events().len();
        match event["type"].as_str() {
            Some("user_message") => user_text(out, &text(&event["message"])),
            Some("agent_message") => out.assistant(&text(&event["message"])),
            Some("error") => out.context(&text(&event["message"])),
            Some("task_complete") => out.context(&text(&event["error"]["message"])),
            Some("item_completed") => self.completed(out, &event["item"]),
            Some("thread_rolled_back") => {
                let kept = self.turns.len().saturating_sub(event["num_turns"].as_u64().unwrap_or(0) as usize);
                if let Some(first_undone) = self.turns.drain(kept..).next() {
                    out.rewind(first_undone..start);
                }
            }
            _ => {}
        }
        self.end_row(out, start, RowOrigin::Event);
    }

    /// Adds what a script did that its source does not show, such as a command that it put together as it ran.
    fn completed(&mut self, out: &mut Builder, item: &Value) {
        if item["id"].as_str().is_some_and(|id| self.call_ids.contains(id)) {
            return;
        }
        if !codex_events::command(item).is_some_and(|command| self.commands.contains(&command)) {
            codex_events::tool(out, item);
        } else if let Some(call) = out.last_call() {
            call.failed |= codex_events::failed(item);
        }
    }

    fn end_row(&mut self, out: &mut Builder, start: usize, origin: RowOrigin) {
        self.mirror.drop_second_copy(out, start, origin);
        if out.has_prompt_since(start) {
            self.turns.push(start);
        }
    }
}

fn running_total(payload: &Value) -> Option<Usage> {
    fields::usage(&payload["info"]["total_token_usage"]).or_else(|| fields::usage(&payload["thread_token_usage"]))
}

fn loaded_notes(out: &mut Builder, notes: &Value) {
    if notes["text"].is_string() {
        out.parsed.loaded.push(LoadedNotes { path: text(&notes["directory"]), text: text(&notes["text"]) });
    }
}

/// A session that opens by replaying another's history and token counts.
#[derive(Default)]
struct Fork {
    id: String,
    started: Option<Timestamp>,
    in_parents_turn: bool,
    replayed: u64,
    inherited: Option<Usage>,
}

impl Fork {
    /// Whether a row is the parent's. Its timestamp may be new, so turn ids are compared too: UUIDv7s sort by time.
    fn replays(&mut self, payload: &Value, time: Option<Timestamp>) -> bool {
        let is_uuid_v7 = |id: &str| id.len() == 36 && id.as_bytes()[14] == b'7';
        if let Some(turn) = payload["turn_id"].as_str().filter(|turn| is_uuid_v7(turn) && is_uuid_v7(&self.id)) {
            self.in_parents_turn = turn.as_bytes()[..13] < self.id.as_bytes()[..13];
        }
        let replays = self.in_parents_turn || time.is_some() && time < self.started;
        if replays {
            self.replayed += 1;
            self.inherited = running_total(payload).or(self.inherited);
        }
        replays
    }
}
