//! A transcript as readable turns.
//!
//! Only a label starts a line. Speech is indented after its first line, and all other text is quoted with `|`, so that
//! no tool output can pass for a turn, even when a session is split in the middle of it.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use serde_json::Value;

use super::{Aside, Event, Parsed, ToolUse, Transcript, TranscriptFormat};

const SPOKEN: &str = "  ";
const QUOTED: &str = "| ";

/// The transcript under its date. Plain text stays as it is, so that its line numbers hold.
impl Display for Parsed {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.format != TranscriptFormat::PlainText
            && let Some(started) = self.started
        {
            writeln!(f, "Date: {}\n", started.strftime("%A %Y-%m-%d %H:%M UTC"))?;
        }
        self.transcript.fmt(f)
    }
}

impl Display for Transcript {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.events.iter().format("\n").fmt(f)
    }
}

impl Display for Event {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_event(f, self, "")
    }
}

fn write_event(f: &mut Formatter<'_>, event: &Event, prefix: &str) -> fmt::Result {
    match event {
        Event::Text(text) => f.write_str(text),
        Event::Context(text) => quoted(f, format_args!("{prefix}Context"), text),
        Event::User(text) => spoken(f, format_args!("{prefix}User"), text),
        Event::Assistant(text) => spoken(f, format_args!("{prefix}Assistant"), text),
        Event::Tool(tool) => write_tool(f, tool, prefix),
        Event::Aside(Aside::Rewound, event) => write_event(f, event, "(rewound) "),
        Event::Aside(Aside::Subagent, event) => match &**event {
            Event::User(text) => spoken(f, format_args!("{prefix}(subagent) Task from another agent"), text),
            event => write_event(f, event, &format!("{prefix}(subagent) ")),
        },
    }
}

fn write_tool(f: &mut Formatter<'_>, tool: &ToolUse, prefix: &str) -> fmt::Result {
    let name = tool.name.escape_debug();
    spoken(f, format_args!("{prefix}Tool call {name}"), &describe_input(tool))?;
    match (&tool.output, tool.failed) {
        (None, _) => writeln!(f, "{prefix}Tool result: none recorded"),
        (Some(output), false) => quoted(f, format_args!("{prefix}Tool result"), output),
        (Some(output), true) => quoted(f, format_args!("{prefix}Tool result (failed)"), output),
    }
}

fn describe_input(tool: &ToolUse) -> String {
    match (&tool.input, tool.shell_commands()) {
        (Value::String(text), _) => text.clone(),
        (_, commands) if !commands.is_empty() => commands.join("\n"),
        (Value::Null, _) => "(input not recorded)".to_owned(),
        (Value::Object(fields), _) => {
            let describe = |(name, value): (&String, &Value)| match value {
                Value::String(text) => format!("{name}: {text}"),
                other => format!("{name}: {other}"),
            };
            fields.iter().map(describe).join("\n")
        }
        (other, _) => other.to_string(),
    }
}

fn spoken(f: &mut Formatter<'_>, label: impl Display, text: &str) -> fmt::Result {
    let mut lines = lines(text.trim());
    write!(f, "{label}:")?;
    write_line(f, " ", lines.next().unwrap_or_default())?;
    lines.try_for_each(|line| write_line(f, SPOKEN, line))
}

fn quoted(f: &mut Formatter<'_>, label: impl Display, text: &str) -> fmt::Result {
    writeln!(f, "{label}:")?;
    lines(text.trim_end()).try_for_each(|line| write_line(f, QUOTED, line))
}

fn write_line(f: &mut Formatter<'_>, margin: &str, line: &str) -> fmt::Result {
    f.write_str(if line.is_empty() { margin.trim_end() } else { margin })?;
    f.write_str(line)?;
    f.write_str("\n")
}

/// Splits at everything that a terminal, a page or a model might take for a line break.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split(['\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}']))
}
