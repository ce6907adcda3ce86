//! Tests that go through the module's public functions.

mod claude_code;
mod codex;
mod fixtures;
mod other_formats;
mod properties;
mod samples;
mod sessions;

use serde_json::Value;

use super::{Event, Parsed, Transcript, Usage, parse};

fn jsonl(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn parse_rows(rows: &[Value]) -> Parsed {
    parse(jsonl(rows).as_bytes()).unwrap()
}

/// One short line for each event.
fn outline(transcript: &Transcript) -> Vec<String> {
    transcript.events.iter().map(describe).collect()
}

fn describe(event: &Event) -> String {
    match event {
        Event::Context(text) => format!("context: {text}"),
        Event::User(text) => format!("user: {text}"),
        Event::Assistant(text) => format!("assistant: {text}"),
        Event::Text(text) => format!("text: {text}"),
        Event::Aside(aside, event) => format!("{aside:?} {}", describe(event)),
        Event::Tool(tool) => {
            let (commands, arrow) = (tool.shell_commands().join("; "), if tool.failed { "!>" } else { "->" });
            format!("{}({commands}) {arrow} {}", tool.name, tool.output.as_deref().unwrap_or("nothing"))
        }
    }
}

fn tokens(input: u64, cache_read: u64, cache_write: u64, output: u64) -> Option<Usage> {
    Some(Usage { input, cache_read, cache_write, output })
}
