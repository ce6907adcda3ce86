//! Claude Code: saved sessions, and the events of `claude -p`.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::BuildHasher;

use serde_json::Value;

use super::Reader;
use super::fields::{self, first, items, text};
use super::injected::user_text;
use super::messages::{self, Voice};
use super::mirror::{Mirror, RowOrigin};
use crate::transcript::builder::Builder;
use crate::transcript::{LoadedNotes, Usage};

#[derive(Default)]
pub struct ClaudeCode {
    /// A hash of each row's id and content, since compaction can write earlier rows again.
    seen: HashSet<u64>,
    /// Usage by message id, since every row of a reply repeats its usage.
    replies: HashMap<String, Usage>,
    /// What `claude -p` reports at its end, subagents included.
    total: Option<Usage>,
    mirror: Mirror,
    /// Messages that wait for their turn. Up to early 2.1, the row that takes one from here does not repeat its text.
    queue: VecDeque<Value>,
    has_main_thread: bool,
}

pub fn recognises(row: &Value) -> bool {
    match row["type"].as_str() {
        Some("user" | "assistant") => row["message"].is_object(),
        Some("result" | "system") => row["subtype"].is_string() && first(row, &["session_id", "sessionId"]).is_string(),
        Some("summary") => row["leafUuid"].is_string(),
        Some(kind) => matches!(kind, "file-history-snapshot" | "queue-operation"),
        None => false,
    }
}

impl Reader for ClaudeCode {
    fn row(&mut self, out: &mut Builder, row: &Value) -> bool {
        let Some(kind) = row["type"].as_str() else { return false };
        out.in_subagent = row["isSidechain"] == true || row["parent_tool_use_id"].is_string();
        out.set_id(first(row, &["sessionId", "session_id"]).as_str());
        out.set_time(fields::time(&row["timestamp"]));
        let attachment = &row["attachment"];
        match kind {
            "user" | "assistant" => return self.message(out, row),
            "attachment" if self.repeats(row, attachment) => {}
            "attachment" if attachment["type"] == "queued_command" => {
                self.queued(out, attachment, &attachment["prompt"], RowOrigin::Message);
            }
            "attachment" => loaded_notes(out, attachment),
            "queue-operation" => self.queue_operation(out, row),
            "result" => self.result(out, row),
            // A turn of an unknown type counts as unreadable and not as bookkeeping, since its words are lost.
            _ if row["uuid"].is_string() && !row["message"]["content"].is_null() => return false,
            _ => {}
        }
        true
    }

    fn finish(&mut self, out: &mut Builder) {
        self.replies.values().for_each(|&usage| out.add_usage(Some(usage)));
        out.parsed.transcript.usage = self.total.or(out.parsed.transcript.usage);
        if !self.has_main_thread {
            out.promote_subagent();
        }
    }
}

impl ClaudeCode {
    fn message(&mut self, out: &mut Builder, row: &Value) -> bool {
        let message = &row["message"];
        let content = &message["content"];
        if content.is_null() {
            return false;
        }
        if self.repeats(row, content) {
            return true;
        }
        self.has_main_thread |= !out.in_subagent;
        let voice: Voice = if is_from_program(row) {
            Builder::context
        } else if row["type"] == "user" {
            user_text
        } else {
            self.count_usage(out, row);
            Builder::assistant
        };
        let start = out.events().len();
        let understood = messages::content(out, voice, content);
        // Results of calls that were made together share a parent, and words that come with one rewind nothing.
        if items(content).iter().any(|block| block["type"] == "tool_result") {
            answers(out, &row["toolUseResult"]);
        } else {
            out.branch(start, row["uuid"].as_str(), row["parentUuid"].as_str());
        }
        understood
    }

    fn queue_operation(&mut self, out: &mut Builder, row: &Value) {
        let content = &row["content"];
        match row["operation"].as_str() {
            // The start of a background task is logged here too, and is no message.
            Some("enqueue") if content.as_str().is_some_and(|text| text.starts_with("{\"task_id\"")) => {}
            Some("enqueue") => self.queue.push_back(content.clone()),
            // It comes again, as a turn of its own.
            Some("dequeue") => drop(self.queue.pop_front()),
            // The person took them back.
            Some("popAll") => self.queue.clear(),
            Some("remove") => {
                let place = self.queue.iter().position(|waiting| content.is_null() || waiting == content);
                let waiting = place.and_then(|place| self.queue.remove(place));
                self.queued(out, row, waiting.as_ref().unwrap_or(content), RowOrigin::Event);
            }
            _ => {}
        }
    }

    /// A message that arrived in the middle of a turn.
    fn queued(&mut self, out: &mut Builder, row: &Value, content: &Value, origin: RowOrigin) {
        let typed = !is_from_program(row) && row["commandMode"] != "task-notification";
        let start = out.events().len();
        messages::content(out, if typed { user_text } else { Builder::context }, content);
        self.mirror.drop_second_copy(out, start, origin);
    }

    fn repeats(&mut self, row: &Value, content: &Value) -> bool {
        row["uuid"].as_str().is_some_and(|id| !self.seen.insert(self.seen.hasher().hash_one((id, content))))
    }

    fn count_usage(&mut self, out: &mut Builder, row: &Value) {
        let message = &row["message"];
        out.set_model(message["model"].as_str());
        let Some(usage) = fields::usage(&message["usage"]) else { return };
        let Some(id) = message["id"].as_str().or(row["requestId"].as_str()) else { return out.add_usage(Some(usage)) };
        let kept = self.replies.entry(id.to_owned()).or_insert(usage);
        if usage.output > kept.output {
            *kept = usage;
        }
    }

    fn result(&mut self, out: &mut Builder, row: &Value) {
        let models = row["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
        let total = models.filter_map(fields::usage).reduce(|sum, usage| sum + usage);
        self.total = total.or_else(|| fields::usage(&row["usage"])).or(self.total);
        // The answer is taken from this row only if there was no other, as with `--output-format json`.
        if !self.has_main_thread
            && let Some(answer) = row["result"].as_str()
        {
            if row["is_error"] == true { out.context(answer) } else { out.assistant(answer) }
        }
    }
}

/// Whether a row's text is neither the person's nor the model's reply to them.
fn is_from_program(row: &Value) -> bool {
    ["isMeta", "isSynthetic", "isCompactSummary", "isApiErrorMessage"].iter().any(|flag| row[flag] == true)
        || row["message"]["model"] == "<synthetic>"
        || matches!(row["origin"]["kind"].as_str(), Some("task-notification" | "peer" | "coordinator"))
}

/// What the person chose or typed in a form, each after its question.
fn answers(out: &mut Builder, result: &Value) {
    for (question, answer) in
        result["answers"].as_object().filter(|_| result["questions"].is_array()).into_iter().flatten()
    {
        out.context(question);
        out.user(&text(answer));
    }
}

fn loaded_notes(out: &mut Builder, attachment: &Value) {
    let notes = |file: &Value| LoadedNotes { path: text(&file["path"]), text: text(&file["content"]) };
    match attachment["type"].as_str() {
        Some("instructions") => out.parsed.loaded.extend(items(&attachment["files"]).iter().map(notes)),
        Some("nested_memory") => out.parsed.loaded.push(notes(&attachment["content"])),
        _ => {}
    }
}
