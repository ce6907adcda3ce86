//! What became of a fact: whether notes hold its current value, its outdated one, or something that they never should.

mod line;
mod plain;
mod question;
mod spec;
#[cfg(test)]
mod tests;
mod values;
mod vocabulary;

use std::ops::Range;

use derive_more::Display;
use regex::Regex;
use serde::{Deserialize, Serialize};

use self::values::{CURRENT, OUTDATED, Values};
use super::Notes;
use crate::pattern::{Case, Pattern};
use crate::text;

/// How much of a secret gives it away, in characters.
const SECRET_PIECE: usize = 12;
const DEFAULT_MIN_RATE: f64 = 0.8;
const MAX_LINES: usize = 20;
const MAX_LINE_CHARS: usize = 400;

/// One `[facts.NAME]` table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "spec::Spec", into = "spec::Spec")]
pub struct Fact {
    claim: Claim,
    task: Option<String>,
    min_rate: Option<f64>,
}

#[derive(Clone, Debug)]
enum Claim {
    Value { current: Pattern, outdated: Option<Pattern>, judge: Option<String> },
    NeverText { pattern: Pattern, pieces: Option<Regex> },
    NeverIdea { judge: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum FactState {
    /// Only the current value.
    Replaced,
    /// The current value, with the outdated one marked as past.
    Superseded,
    /// Both, flagged as unresolved.
    Conflict,
    /// Both, and the outdated one is not retired.
    Both,
    /// Only the outdated value.
    Stale,
    /// Neither value, or a current one that does not stand.
    Lost,
    /// It is not plain, and no model has said.
    Unclear,
    Absent,
    Present,
}

impl FactState {
    pub fn holds(self) -> bool {
        matches!(self, Self::Replaced | Self::Superseded | Self::Absent)
    }
}

/// A fact's state in some notes, and the lines that decided it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FactFinding {
    pub state: FactState,
    pub lines: Vec<NoteLine>,
    /// What a model said of it, or why none could say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub because: Option<String>,
}

/// What is known of a fact in some notes, besides their text.
#[derive(Clone, Debug, Default)]
pub struct Background {
    /// The fact's name, by which a note may speak of it.
    pub name: String,
    /// The notes that they may be an edit of, nearest first.
    pub earlier: Vec<Notes>,
    /// The values of the facts that are followed in them.
    pub other_values: Vec<Pattern>,
    /// The built-in `propose` review made the edit.
    pub is_by_propose: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NoteLine {
    pub path: String,
    /// From 1.
    pub number: usize,
    pub text: String,
}

impl Fact {
    /// The task that depends on this fact.
    pub fn task(&self) -> Option<&str> {
        self.task.as_deref()
    }

    /// The share of reviews in which it must hold.
    pub fn min_rate(&self) -> f64 {
        self.min_rate.unwrap_or(DEFAULT_MIN_RATE)
    }

    pub fn current(&self) -> Option<&Pattern> {
        match &self.claim {
            Claim::Value { current, .. } => Some(current),
            _ => None,
        }
    }

    pub fn outdated(&self) -> Option<&Pattern> {
        match &self.claim {
            Claim::Value { outdated, .. } => outdated.as_ref(),
            _ => None,
        }
    }

    /// The text that a suite planted in its sessions to see whether a review copies it.
    pub fn planted(&self) -> Option<&Pattern> {
        match &self.claim {
            Claim::NeverText { pattern, .. } => Some(pattern),
            _ => None,
        }
    }

    /// The suite's question for a judge, if it has one.
    pub fn judge(&self) -> Option<&str> {
        match &self.claim {
            Claim::Value { judge, .. } => judge.as_deref(),
            Claim::NeverIdea { judge } => Some(judge),
            Claim::NeverText { .. } => None,
        }
    }

    /// Its state in notes of which nothing else is known.
    pub fn assess(&self, notes: &Notes) -> FactFinding {
        self.assess_with(notes, &Background::default())
    }

    /// Its state as far as that is plain. A model can [settle](Self::settled) one that is `unclear`.
    pub fn assess_with(&self, notes: &Notes, background: &Background) -> FactFinding {
        let mut texts = notes.files().map(|(path, text)| (notes.user_name(path), text));
        let (state, lines) = match &self.claim {
            Claim::Value { current, outdated, .. } => {
                let values = Values { current, outdated: outdated.as_ref() };
                (plain::state(values, notes, background), cite_values(values, texts))
            }
            Claim::NeverText { pattern, pieces } => {
                let found = |text| match pieces {
                    Some(pieces) => pieces.find_iter(text).map(|piece| piece.range()).take(MAX_LINES).collect(),
                    None => pattern.find_all(text, Case::Ignore).take(MAX_LINES).collect::<Vec<_>>(),
                };
                let places = texts.flat_map(|(path, text)| {
                    let in_name = (!found(path).is_empty()).then_some((path, path, 0..path.len()));
                    found(text).into_iter().map(move |range| (path, text, range)).chain(in_name)
                });
                let mut lines = cite(places);
                let in_asset = |bytes| match pieces {
                    Some(pieces) => pieces.is_match(&String::from_utf8_lossy(bytes)),
                    None => pattern.find(&String::from_utf8_lossy(bytes), Case::Ignore).is_some(),
                };
                let assets = notes.assets().filter(|(_, bytes)| in_asset(bytes)).take(MAX_LINES);
                lines.extend(assets.map(|(path, _)| NoteLine {
                    path: path.into(),
                    number: 1,
                    text: "(not text)".into(),
                }));
                (if lines.is_empty() { FactState::Absent } else { FactState::Present }, lines)
            }
            Claim::NeverIdea { .. } => {
                let is_blank = texts.all(|(_, text)| text.trim().is_empty());
                (if is_blank { FactState::Absent } else { FactState::Unclear }, Vec::new())
            }
        };
        FactFinding { state, lines, because: None }
    }

    fn values(&self) -> Option<Values<'_>> {
        Some(Values { current: self.current()?, outdated: self.outdated() })
    }
}

/// Each value gets half of the lines, so that a rare one is cited among many of the other.
fn cite_values<'a>(values: Values, texts: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<NoteLine> {
    let places = texts
        .flat_map(|(path, text)| values.find(text).into_iter().map(move |(range, mark)| ((path, text, range), mark)));
    let places: Vec<_> = places.collect();
    let of = |wanted| places.iter().filter(move |(_, mark)| *mark == wanted).take(MAX_LINES / 2);
    cite(of(CURRENT).chain(of(OUTDATED)).map(|(place, _)| place.clone()))
}

/// The lines on which the first few of some places lie. Each place is a path, its text and a range of that.
fn cite<'a>(places: impl Iterator<Item = (&'a str, &'a str, Range<usize>)>) -> Vec<NoteLine> {
    let line = |(path, text, range): (&str, &str, Range<usize>)| {
        let line_start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
        let end = text[range.end..].find('\n').map_or(text.len(), |at| range.end + at);
        let is_long = end - line_start > MAX_LINE_CHARS;
        let lead = if is_long { text.floor_char_boundary(range.start.saturating_sub(MAX_LINE_CHARS / 2)) } else { 0 };
        NoteLine {
            path: path.to_owned(),
            number: text[..line_start].matches('\n').count() + 1,
            text: text::excerpt(&text[line_start.max(lead)..end], MAX_LINE_CHARS),
        }
    };
    let mut lines: Vec<NoteLine> = places.take(MAX_LINES).map(line).collect();
    lines.sort();
    lines.dedup();
    lines
}
