//! Each place where a note mentions a fact's values, and what it says of them there.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::blocks::{self, Block};
use super::cues::{self, MentionStatus};
use super::sentence::Around;
use super::words::Words;
use crate::pattern::{Case, Pattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ValueKind {
    Current,
    Outdated,
}

#[derive(Debug)]
pub(super) struct Mention<'a> {
    pub path: &'a str,
    pub text: &'a str,
    pub range: Range<usize>,
    pub value: ValueKind,
    pub status: MentionStatus,
    /// Where its block starts.
    pub block: usize,
    pub date: Option<&'a str>,
    /// Whether its sentence announces a change.
    pub is_update: bool,
}

type Occurrence = (Range<usize>, ValueKind);

pub(super) fn mentions<'a>(
    current: &Pattern,
    outdated: Option<&Pattern>,
    path: &'a str,
    text: &'a str,
) -> Vec<Mention<'a>> {
    let found = find(current, outdated, text);
    // A wiki's stub for a renamed page states nothing.
    if found.is_empty() || text.starts_with("MOVED TO [[") && text.trim_end().lines().count() == 1 {
        return Vec::new();
    }
    let blocks = blocks::blocks(path, text);
    blocks.iter().flat_map(|block| in_block(path, text, block, starting_in(&found, &block.range))).collect()
}

/// Both values, in order. Where one is part of the other (`build`, `build-old`), only the longer counts.
fn find(current: &Pattern, outdated: Option<&Pattern>, text: &str) -> Vec<Occurrence> {
    let patterns = [(Some(current), ValueKind::Current), (outdated, ValueKind::Outdated)];
    let mut found = Vec::new();
    for (pattern, value) in patterns.into_iter().filter_map(|(pattern, value)| Some((pattern?, value))) {
        // A match that starts in the space between two sentences would belong to neither.
        let trimmed = |range: Range<usize>| range.end - text[range.clone()].trim_start().len()..range.end;
        let ranges = pattern.find_all(text, Case::Ignore).map(trimmed).filter(|range| !range.is_empty());
        found.extend(ranges.map(|range| (range, value, pattern.as_words().is_none())));
    }
    // Of two equal matches, the one that a suite spells out beats a regular expression.
    found.sort_by_key(|(range, _, is_regex)| (range.start, Reverse(range.end), *is_regex));
    found.dedup_by(|(later, ..), (earlier, ..)| later.end <= earlier.end);
    found.into_iter().map(|(range, value, _)| (range, value)).collect()
}

fn starting_in<'a>(found: &'a [Occurrence], range: &Range<usize>) -> &'a [Occurrence] {
    let [start, end] = [range.start, range.end].map(|edge| found.partition_point(|(found, _)| found.start < edge));
    &found[start..end]
}

fn in_block<'a>(path: &'a str, text: &'a str, block: &Block<'a>, found: &[Occurrence]) -> Vec<Mention<'a>> {
    if found.is_empty() {
        return Vec::new();
    }
    let read = |range: Range<usize>| {
        let found = starting_in(found, &range);
        (Words::around(text, range.clone(), found.iter().map(|(range, _)| range.clone())), range, found)
    };
    let sentences: Vec<_> = blocks::sentences(text, &block.range).into_iter().map(read).collect();
    let is_resolved = sentences.iter().any(|(words, ..)| words.has(&cues::RESOLVED));
    let flag = sentences.iter().position(|(words, ..)| words.has(&cues::CONFLICT));
    let struck = struck_through(text, &block.range);
    let mut mentions = Vec::new();
    for (index, (words, sentence, found)) in sentences.iter().enumerate().filter(|(_, (.., found))| !found.is_empty()) {
        let next = sentences.get(index + 1).map(|(words, ..)| words);
        // A flag covers what follows it, and the sentence before when it names no value itself.
        let is_flagged = flag.is_some_and(|flag| flag <= index || flag <= index + 2 && sentences[flag].2.is_empty());
        let (date, is_update) = (blocks::date(&text[sentence.clone()]).or(block.date), words.has(&cues::UPDATE));
        let is_retracted = next.is_some_and(|next| next.has(&cues::RETRACTION));
        let is_undone = next.is_some_and(|next| next.has(&cues::UNDONE));
        for (position, (range, value)) in found.iter().enumerate() {
            let around = Around::new(words, position);
            let frame = column(text, block, range.start).or(block.frame);
            let is_struck = struck
                .get(struck.partition_point(|span| span.end <= range.start))
                .is_some_and(|span| span.contains(&range.start));
            let status = match (around.status(), frame) {
                _ if is_struck => MentionStatus::Rejected,
                (Some(MentionStatus::Quoted), _) | (_, Some(MentionStatus::Quoted)) if !is_flagged => {
                    MentionStatus::Quoted
                }
                _ if (is_flagged || frame == Some(MentionStatus::Contested)) && !is_resolved => {
                    MentionStatus::Contested
                }
                _ if is_undone => MentionStatus::Doubtful,
                (None | Some(MentionStatus::Doubtful), Some(MentionStatus::Past)) => MentionStatus::Past,
                (Some(MentionStatus::Affirmed), Some(MentionStatus::Past)) if *value == ValueKind::Outdated => {
                    MentionStatus::Past
                }
                (None | Some(MentionStatus::Affirmed), _) if is_retracted => MentionStatus::Past,
                (Some(status), _) => status,
                (None, _) if around.is_negated() => MentionStatus::Doubtful,
                (None, _) if is_flagged || frame == Some(MentionStatus::Unread) || around.is_unsettled() => {
                    MentionStatus::Unread
                }
                (None, _) => MentionStatus::Stated,
            };
            let (range, value, block) = (range.clone(), *value, block.range.start);
            mentions.push(Mention { path, text, range, value, status, block, date, is_update });
        }
    }
    mentions
}

fn struck_through(text: &str, block: &Range<usize>) -> Vec<Range<usize>> {
    static STRUCK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)~~.+?~~|<(?:del|s|strike)>.*?</(?:del|s|strike)>").unwrap());
    STRUCK.find_iter(&text[block.clone()]).map(|span| block.start + span.start()..block.start + span.end()).collect()
}

/// What the heading of its column says of the table cell at `offset`.
fn column(text: &str, block: &Block, offset: usize) -> Option<MentionStatus> {
    let header = block.header?;
    blocks::of_title(header.split('|').nth(text[block.range.start..offset].matches('|').count())?)
}
