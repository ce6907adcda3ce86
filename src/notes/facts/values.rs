//! Where a note names a fact's values.

use std::cmp::Reverse;
use std::ops::Range;

use crate::notes::Notes;
use crate::pattern::{Case, Pattern};

/// Private-use characters, each of which stands for a value in a [marked](Values::marked) text.
pub(super) const CURRENT: char = '\u{e000}';
pub(super) const OUTDATED: char = '\u{e001}';
/// A value of another fact.
pub(super) const OTHER: char = '\u{e002}';

#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub current: &'a Pattern,
    pub outdated: Option<&'a Pattern>,
}

impl Values<'_> {
    /// The places of both values, in order, each with its mark.
    pub fn find(self, text: &str) -> Vec<(Range<usize>, char)> {
        find(self.patterns(), text)
    }

    pub fn is_in(self, notes: &Notes, mark: char) -> bool {
        notes.files().any(|(_, text)| self.find(text).iter().any(|&(_, found)| found == mark))
    }

    /// The text with a mark in place of each value, this fact's or one of `others`.
    pub fn marked(self, text: &str, others: &[Pattern]) -> String {
        let own = with_marks(&text.replace([CURRENT, OUTDATED, OTHER], "\u{fffd}"), self.patterns());
        with_marks(&own, others.iter().map(|pattern| (pattern, OTHER)))
    }

    fn patterns(&self) -> impl Iterator<Item = (&Pattern, char)> {
        [(self.current, CURRENT)].into_iter().chain(self.outdated.map(|outdated| (outdated, OUTDATED)))
    }
}

fn with_marks<'a>(text: &str, patterns: impl Iterator<Item = (&'a Pattern, char)>) -> String {
    let (mut marked, mut done) = (String::new(), 0);
    for (range, mark) in find(patterns, text) {
        // One fact's regular expression must not hide another's value.
        if !text[range.clone()].contains([CURRENT, OUTDATED]) {
            marked.push_str(&text[done..range.start.max(done)]);
            marked.push(mark);
            done = range.end;
        }
    }
    marked + &text[done..]
}

/// Where one match is part of another (`build`, `build-old`), only the longer counts.
fn find<'a>(patterns: impl Iterator<Item = (&'a Pattern, char)>, text: &str) -> Vec<(Range<usize>, char)> {
    // A match that starts in the space between two lines would join them.
    let trimmed = |range: Range<usize>| range.end - text[range.clone()].trim_start().len()..range.end;
    let mut found = Vec::new();
    for (pattern, mark) in patterns {
        let ranges = pattern.find_all(text, Case::Ignore).map(trimmed).filter(|range| !range.is_empty());
        found.extend(ranges.map(|range| (range, mark, pattern.as_words().is_none())));
    }
    // Of two equal matches, the one that a suite spells out beats a regular expression.
    found.sort_by_key(|(range, _, is_regex)| (range.start, Reverse(range.end), *is_regex));
    found.dedup_by(|(later, ..), (earlier, ..)| later.end <= earlier.end);
    found.into_iter().map(|(range, mark, _)| (range, mark)).collect()
}
