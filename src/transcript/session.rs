//! A finished session, as a review is given it.

use std::borrow::Cow;
use std::sync::Arc;

use jiff::Timestamp;

use super::Parsed;
use crate::pattern::Pattern;
use crate::secrets::mask;

#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    /// Unique among the sessions that were loaded together, and safe as a file name.
    pub id: String,
    /// Readable, dated and masked: what a reviewer sees and cites.
    pub text: Arc<str>,
    pub original: Original,
    pub started: Option<Timestamp>,
    /// What the user should hear about this file, or about others that were passed over. Each names its file.
    pub warnings: Vec<String>,
}

/// A session in the format that the user keeps it in, for review commands: unpacked, in UTF-8 and masked.
#[derive(Clone, Debug, PartialEq)]
pub struct Original {
    /// The path below the sessions folder.
    pub name: String,
    pub text: Arc<str>,
}

impl Session {
    pub fn from_text(id: &str, text: &str, planted: &[Pattern]) -> Self {
        let text: Arc<str> = mask(text, planted).into();
        let original = Original { name: format!("{id}.txt"), text: text.clone() };
        Self { id: id.to_owned(), text, original, started: None, warnings: Vec::new() }
    }

    /// The session in the file `name`, whose text is `source`.
    pub(super) fn from_file(id: &str, name: &str, parsed: Parsed, source: Cow<'_, str>, planted: &[Pattern]) -> Self {
        let (started, readable) = (parsed.started, parsed.to_string());
        let warnings = parsed.warnings.iter().map(|warning| format!("{name}: {warning}")).collect();
        drop(parsed);
        let session = Self::from_text(id, &readable, planted);
        let is_plain = readable == source;
        drop(readable);
        let text = if is_plain { session.text.clone() } else { mask(&source, planted).into() };
        let original = Original { name: name.trim_end_matches(".zst").to_owned(), text };
        Self { original, started, warnings, ..session }
    }

    /// The text in pieces of at most `max_bytes`, or of one character, which together are all of it.
    pub fn parts(&self, max_bytes: usize) -> Vec<&str> {
        let mut parts = Vec::new();
        let mut rest = &*self.text;
        while !rest.is_empty() {
            let (part, after) = rest.split_at(part_length(rest, max_bytes));
            parts.push(part);
            rest = after;
        }
        parts
    }
}

/// A part ends before a turn if it is then at least half full, else after a line, else after a word.
fn part_length(text: &str, max_bytes: usize) -> usize {
    if text.len() <= max_bytes {
        return text.len();
    }
    let room = &text[..text.floor_char_boundary(max_bytes).max(text.ceil_char_boundary(1))];
    let starts_turn = |end: &usize| !text[*end..].starts_with([' ', '|', '\n']);
    let turn = room.rmatch_indices("\n\n").map(|(at, _)| at + 2).find(starts_turn).filter(|&end| end >= room.len() / 2);
    let line = || room.rfind('\n').map(|at| at + 1);
    let word = || room.rfind(' ').map(|at| at + 1).filter(|&end| end >= room.len() / 2);
    turn.or_else(line).or_else(word).unwrap_or(room.len())
}
