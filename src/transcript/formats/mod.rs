//! A reader for each format, and the choice between them.

mod atif;
mod chat;
mod claude_code;
mod codex;
mod codex_events;
mod cookbook;
mod cookbook_text;
pub mod exit_status;
mod fields;
mod injected;
mod letta_code;
mod messages;
mod mirror;
mod openclaw;
mod plain;
mod rows;

use derive_more::Display;
use itertools::Itertools;
pub use plain::date_in;
use rows::{Object, Rows};
use serde_json::Value;

use super::builder::Builder;
use super::{Parsed, Transcript};
use crate::text::count;

/// How many recognised rows settle a file's format.
const VOTES: usize = 25;
/// How many skipped rows a warning names.
const NAMED_ROWS: usize = 5;

#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq)]
pub enum TranscriptFormat {
    #[display("Claude Code")]
    ClaudeCode,
    #[display("Codex rollout")]
    Codex,
    #[display("Codex events")]
    CodexEvents,
    #[display("ATIF")]
    Atif,
    #[display("message list")]
    Messages,
    OpenClaw,
    #[display("Letta Code")]
    LettaCode,
    #[display("Managed Agents export")]
    Cookbook,
    #[default]
    #[display("plain text")]
    PlainText,
}

impl TranscriptFormat {
    /// Whether a transcript with no tool calls shows that none were made.
    pub fn records_tools(self) -> bool {
        self != Self::PlainText
    }
}

/// Reads a JSON format, row by row.
trait Reader {
    /// Takes the fields of the document that holds the rows, if there is one.
    fn header(&mut self, _out: &mut Builder, _header: &Value) {}

    /// Records a row, and says whether it could be read.
    fn row(&mut self, out: &mut Builder, row: &Value) -> bool;

    fn finish(&mut self, _out: &mut Builder) {}
}

/// A format that keeps no state between rows needs only a function.
impl<F: Fn(&mut Builder, &Value) -> bool> Reader for F {
    fn row(&mut self, out: &mut Builder, row: &Value) -> bool {
        self(out, row)
    }
}

/// A format that can be told from one of its rows, the test for such a row, and a new reader.
type RowFormat = (TranscriptFormat, fn(&Value) -> bool, fn() -> Box<dyn Reader>);

const ROW_FORMATS: &[RowFormat] = &[
    (TranscriptFormat::ClaudeCode, claude_code::recognises, || Box::new(claude_code::ClaudeCode::default())),
    (TranscriptFormat::Codex, codex::recognises, || Box::new(codex::Codex::default())),
    (TranscriptFormat::CodexEvents, codex_events::recognises, || Box::new(codex_events::CodexEvents::default())),
    (TranscriptFormat::OpenClaw, openclaw::recognises, || Box::new(openclaw::row)),
    (TranscriptFormat::LettaCode, letta_code::recognises, || Box::new(letta_code::row)),
    (TranscriptFormat::Messages, chat::recognises, || Box::new(chat::Chat::default())),
];

/// Reads Chat Completions messages, Anthropic messages and Responses items alike.
pub fn from_messages(messages: &[Value]) -> Transcript {
    let (mut reader, mut out) = (chat::Chat::default(), Builder::default());
    for message in messages {
        reader.row(&mut out, message);
    }
    out.finish().transcript
}

/// Reads text that is in one of the JSON formats: as one document, or else as a row on each line.
pub fn read_json(text: &str) -> Option<Parsed> {
    let text = &*rows::without_non_finite(text);
    if let Ok(document) = serde_json::from_str::<Object<'_>>(text) {
        return read_document(&document).or_else(|| read_rows(&Rows::List(vec![text.trim()]), &Value::Null));
    }
    read_rows(&Rows::list(text).or_else(|| Rows::indented(text)).unwrap_or(Rows::Lines(text)), &Value::Null)
}

pub fn read_text(text: &str) -> Parsed {
    let mut out = Builder::default();
    if !cookbook_text::read(&mut out, text) {
        plain::read(&mut out, text);
    }
    out.finish()
}

fn read_document(document: &Object<'_>) -> Option<Parsed> {
    let header = rows::header(document);
    if let Some(parsed) = atif::read(document, &header).or_else(|| cookbook::read(document, &header)) {
        return Some(parsed);
    }
    let mut lists = chat::LISTS.iter().chain(&["loglines", "input"]).filter_map(|name| Rows::under(document, name));
    lists.find_map(|rows| read_rows(&rows, &header))
}

fn read_rows(rows: &Rows<'_>, header: &Value) -> Option<Parsed> {
    let &(format, _, new_reader) = detect(rows)?;
    let (mut reader, mut out) = (new_reader(), Builder::default());
    out.parsed.format = format;
    reader.header(&mut out, header);
    feed(&mut *reader, &mut out, rows);
    reader.finish(&mut out);
    Some(out.finish())
}

/// The format that most rows are in. Prose that quotes a few rows is in none.
fn detect(rows: &Rows<'_>) -> Option<&'static RowFormat> {
    let mut votes = [0; ROW_FORMATS.len()];
    let (mut objects, mut others) = (0_usize, 0);
    for (_, row) in rows.iter() {
        *(if row.starts_with('{') { &mut objects } else { &mut others }) += 1;
        let Some(row) = rows::parse(row) else { continue };
        let Some(place) = ROW_FORMATS.iter().position(|(_, recognises, _)| recognises(&row)) else { continue };
        votes[place] += 1;
        if votes[place] >= VOTES && objects > others {
            break;
        }
    }
    let (format, votes) = ROW_FORMATS.iter().zip(votes).rev().max_by_key(|&(_, votes)| votes)?;
    (votes > 0 && (objects > others || matches!(rows, Rows::List(_)))).then_some(format)
}

/// Gives the reader each row, and reports those that could not be read.
fn feed(reader: &mut dyn Reader, out: &mut Builder, rows: &Rows<'_>) {
    let mut skipped = Vec::new();
    let mut cut_off = false;
    for (number, text) in rows.iter() {
        let before = out.progress();
        let row = rows::parse(text);
        cut_off = row.is_none() && text.starts_with('{') && matches!(rows, Rows::Lines(_));
        if !row.is_some_and(|row| reader.row(out, &row)) {
            skipped.push(number);
        } else if out.progress() == before {
            out.parsed.bookkeeping += 1;
        }
    }
    out.parsed.skipped += skipped.len();
    if !skipped.is_empty() {
        out.parsed.warnings.push(describe_skipped(&skipped, rows.noun()));
    }
    if cut_off {
        out.parsed.warnings.push("the last line is cut off: the session crashed or is still being written".to_owned());
    }
}

fn describe_skipped(numbers: &[usize], noun: &str) -> String {
    let named = numbers.iter().take(NAMED_ROWS).join(", ");
    let plural = if numbers.len() > 1 { "s" } else { "" };
    let more = if numbers.len() > NAMED_ROWS { ", …" } else { "" };
    format!("skipped {} ({noun}{plural} {named}{more})", count(numbers.len() as u64, "unreadable row"))
}
