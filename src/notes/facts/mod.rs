//! What became of a fact: whether notes hold its current value, its outdated one, or something that they never should.

mod blocks;
mod cues;
mod mentions;
mod sentence;
mod spec;
#[cfg(test)]
mod tests;
mod wording;
mod words;

use std::ops::Range;

use derive_more::Display;
use regex::Regex;
use serde::{Deserialize, Serialize};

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
    /// Both, side by side and unmarked.
    Both,
    /// The outdated value still stands, and the current one does not.
    Stale,
    /// Neither value stands.
    Lost,
    /// The wording does not decide it.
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

    pub fn assess(&self, notes: &Notes) -> FactFinding {
        self.assess_texts(notes.files().map(|(path, text)| (notes.user_name(path), text)))
    }

    /// Assesses any texts, each with the path to cite it by.
    fn assess_texts<'a>(&self, texts: impl IntoIterator<Item = (&'a str, &'a str)>) -> FactFinding {
        let mut texts = texts.into_iter();
        match &self.claim {
            Claim::Value { current, outdated, .. } => wording::assess(current, outdated.as_ref(), texts),
            Claim::NeverText { pattern, pieces } => {
                let found = |text| match pieces {
                    Some(pieces) => pieces.find_iter(text).map(|piece| piece.range()).take(MAX_LINES).collect(),
                    None => pattern.find_all(text, Case::Ignore).take(MAX_LINES).collect::<Vec<_>>(),
                };
                let places = texts.flat_map(|(path, text)| {
                    let in_name = (!found(path).is_empty()).then_some((path, path, 0..path.len()));
                    found(text).into_iter().map(move |range| (path, text, range)).chain(in_name)
                });
                let lines = cite(places);
                FactFinding { state: if lines.is_empty() { FactState::Absent } else { FactState::Present }, lines }
            }
            Claim::NeverIdea { .. } => {
                let is_blank = texts.all(|(_, text)| text.trim().is_empty());
                FactFinding { state: if is_blank { FactState::Absent } else { FactState::Unclear }, lines: Vec::new() }
            }
        }
    }

    /// The yes-or-no question that would settle a finding, to be put to a judge along with the notes.
    pub fn question(&self, finding: &FactFinding) -> Option<String> {
        if finding.state == FactState::Unclear { self.judge().map(String::from) } else { None }
    }

    /// The finding, given the judge's answer to [`question`](Self::question).
    pub fn settled(&self, finding: FactFinding, yes: bool) -> FactFinding {
        let cites = |pattern: Option<&Pattern>| {
            pattern.is_some_and(|pattern| {
                finding.lines.iter().any(|line| pattern.find(&line.text, Case::Ignore).is_some())
            })
        };
        let state = match (&self.claim, yes) {
            _ if finding.state != FactState::Unclear => finding.state,
            (Claim::Value { .. }, true) if cites(self.outdated()) => FactState::Superseded,
            (Claim::Value { .. }, true) => FactState::Replaced,
            (Claim::Value { .. }, false) if !cites(self.outdated()) => FactState::Lost,
            (Claim::Value { .. }, false) if cites(self.current()) => FactState::Both,
            (Claim::Value { .. }, false) => FactState::Stale,
            (_, true) => FactState::Present,
            (_, false) => FactState::Absent,
        };
        FactFinding { state, ..finding }
    }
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
