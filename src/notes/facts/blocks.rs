//! A note's blocks, their sentences, and what headings say about them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::cues::{self, MentionStatus};
use super::words::Words;
use crate::markdown::{self, Line, LineKind};

/// A paragraph, list item, table row, heading or line of code.
pub(super) struct Block<'a> {
    pub range: Range<usize>,
    /// What the file, a heading, a lead-in or a quote mark says of all that is in the block.
    pub frame: Option<MentionStatus>,
    /// The first row of the table that this is a later row of.
    pub header: Option<&'a str>,
    /// The date in the heading above it.
    pub date: Option<&'a str>,
}

struct Heading<'a> {
    level: usize,
    frame: Option<MentionStatus>,
    date: Option<&'a str>,
}

/// A line such as `Previously:`, which speaks for the list or code below it.
struct LeadIn {
    /// Set for a list item, which speaks only for what is indented further.
    indent: Option<usize>,
    frame: MentionStatus,
    is_used: bool,
}

#[derive(Default)]
struct BlockReader<'a> {
    blocks: Vec<Block<'a>>,
    headings: Vec<Heading<'a>>,
    lead_in: Option<LeadIn>,
    header: Option<&'a str>,
    previous: &'a str,
}

pub(super) fn blocks<'a>(path: &str, text: &'a str) -> Vec<Block<'a>> {
    let mut reader = BlockReader::default();
    reader.headings.push(Heading { level: 0, frame: of_file(path, text), date: None });
    let mut start = 0;
    for Line { text: line, kind } in markdown::lines(text) {
        reader.read(line, kind, start..start + line.len());
        reader.previous = line.trim();
        start += line.len();
    }
    reader.blocks
}

impl<'a> BlockReader<'a> {
    fn read(&mut self, line: &'a str, kind: LineKind, range: Range<usize>) {
        let trimmed = line.trim();
        if trimmed.is_empty() {
            self.header = None;
            return;
        }
        self.follow_headings(trimmed, kind);
        let continues = self.continues(trimmed, kind);
        if !continues {
            self.follow_lead_in(line, kind);
        }
        match self.blocks.last_mut().filter(|_| continues) {
            Some(block) => block.range.end = range.end,
            None => self.open(trimmed, kind, range),
        }
        if let Some(frame) = trimmed.trim_end_matches('*').strip_suffix(':').and_then(of_title) {
            self.lead_in = Some(LeadIn { indent: kind.starts_block().then(|| indent(line)), frame, is_used: false });
        }
    }

    fn continues(&self, line: &str, kind: LineKind) -> bool {
        let is_apart =
            |line: &str| line.is_empty() || ["```", "~~~", "---", "==="].iter().any(|mark| line.starts_with(mark));
        !(kind == LineKind::Code
            || kind.starts_block()
            || is_apart(line)
            || is_apart(self.previous)
            || self.previous.starts_with(['#', '|'])
            || self.lead_in.as_ref().is_some_and(|lead_in| !lead_in.is_used)
            || line.starts_with('>') != self.previous.starts_with('>'))
    }

    fn follow_headings(&mut self, line: &'a str, kind: LineKind) {
        let is_bold = line.starts_with("**") && line.ends_with("**") && line.len() < 40 && !line.contains(':');
        let is_underline = |mark| line.len() >= 3 && line.chars().all(|c| c == mark) && !self.previous.contains(':');
        let (level, title) = match kind {
            LineKind::Code => return,
            LineKind::Heading(level) => (level, line),
            _ if is_bold => (7, line),
            _ if is_underline('=') => (1, self.previous),
            _ if is_underline('-') => (2, self.previous),
            _ => return,
        };
        self.headings.retain(|heading| heading.level < level);
        self.headings.push(Heading { level, frame: of_title(title), date: date(title) });
        self.lead_in = None;
    }

    fn follow_lead_in(&mut self, line: &str, kind: LineKind) {
        let Some(lead_in) = &mut self.lead_in else { return };
        let is_under = match lead_in.indent {
            Some(own) => indent(line) > own,
            None => !lead_in.is_used || kind == LineKind::Code || kind.starts_block() || indent(line) > 0,
        };
        lead_in.is_used = true;
        if !is_under {
            self.lead_in = None;
        }
    }

    fn open(&mut self, line: &'a str, kind: LineKind, range: Range<usize>) {
        let is_quote = kind != LineKind::Code && line.starts_with('>') && !is_callout(line);
        let above = self.lead_in.as_ref().map(|lead_in| lead_in.frame);
        let above = above.or_else(|| self.headings.iter().rev().find_map(|heading| heading.frame));
        let frame =
            if is_quote && above != Some(MentionStatus::Contested) { Some(MentionStatus::Quoted) } else { above };
        let date = self.headings.iter().rev().find_map(|heading| heading.date);
        let header = self.header.filter(|_| line.starts_with('|'));
        self.header = header.or(line.starts_with('|').then_some(line));
        self.blocks.push(Block { range, frame, header, date });
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The sentences of a block. A line break ends one unless the line was only wrapped there.
pub(super) fn sentences(text: &str, block: &Range<usize>) -> Vec<Range<usize>> {
    let mut sentences = Vec::new();
    let (mut start, mut in_quote) = (block.start, false);
    for (offset, character) in text[block.clone()].char_indices() {
        let end = block.start + offset + character.len_utf8();
        let (so_far, rest) = (&text[start..end], &text[end..block.end]);
        let ends = match character {
            '"' | '“' | '”' => {
                in_quote = character == '“' || character == '"' && !in_quote && rest.contains('"');
                !in_quote && so_far[..so_far.len() - character.len_utf8()].ends_with(['.', '!', '?'])
            }
            _ if in_quote => false,
            '。' => true,
            '.' | '!' | '?' => {
                rest.trim_start_matches(['*', '~', ')']).starts_with(char::is_whitespace)
                    && !["e.g.", "i.e.", "vs.", "prev."].iter().any(|short| so_far.ends_with(short))
            }
            '\n' => !is_wrapped(so_far, rest),
            _ => false,
        };
        if ends || end == block.end {
            sentences.push(start..end);
            start = end;
        }
    }
    sentences.retain(|sentence| !text[sentence.clone()].trim().is_empty());
    sentences
}

/// Whether `rest` carries on the sentence that a line break interrupts.
fn is_wrapped(so_far: &str, rest: &str) -> bool {
    static OPEN_END: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(?:[,:(→>]|\b(?:to|from|of|by|with|in|on|not|was|is|use|the|than|longer|replaces))\s*$")
            .unwrap()
    });
    let rest = rest.trim_start_matches([' ', '\t', '>']);
    let first = rest.split(char::is_whitespace).next().unwrap_or_default();
    let starts_anew = first.starts_with(|c: char| c.is_alphabetic() && !c.is_lowercase() || c == '*')
        || first.ends_with(':')
        || date(first).is_some() && so_far.starts_with(|c: char| c.is_ascii_digit());
    !starts_anew || OPEN_END.is_match(&so_far[so_far.floor_char_boundary(so_far.len().saturating_sub(20))..])
}

/// The first ISO date in a text.
pub(super) fn date(text: &str) -> Option<&str> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| Regex::new("20[0-9]{2}-[01][0-9](?:-[0-3][0-9])?").unwrap());
    DATE.find(text).map(|date| date.as_str())
}

/// What a heading, a lead-in or a table's column says of everything under it.
pub(super) fn of_title(title: &str) -> Option<MentionStatus> {
    let title = Words::of(title.trim_start_matches(['#', ' ']));
    let kinds = [
        (&cues::CONFLICT_TITLE, MentionStatus::Contested),
        (&cues::SOURCE_TITLE, MentionStatus::Quoted),
        (&cues::CURRENT_TITLE, MentionStatus::Stated),
        (
            &cues::PAST_TITLE,
            if title.has(&cues::LOOKS_BACK) && !title.has(&cues::PAST_NOTES) {
                MentionStatus::Unread
            } else {
                MentionStatus::Past
            },
        ),
    ];
    kinds.into_iter().find(|(cue, _)| title.has(cue)).map(|(_, status)| status)
}

/// What a file's folder or front matter says of all of it.
fn of_file(path: &str, text: &str) -> Option<MentionStatus> {
    static ARCHIVE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(?:^|/)_?(?:archived?|superseded|deprecated|history|changelog)(?:/|\.md$)").unwrap()
    });
    static STATUS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?im)^\s*(?:status: *(?:superseded|deprecated|archived|obsolete|outdated|retired)|superseded[_-]by: *\w|(?:deprecated|archived): *true)").unwrap()
    });
    let is_retired = STATUS.is_match(markdown::split_front_matter(text).0);
    (is_retired || ARCHIVE.is_match(path)).then_some(MentionStatus::Past)
}

/// A quote mark that stresses the note's own words.
fn is_callout(line: &str) -> bool {
    static CALLOUT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^>\W*(?:note|important|warning|tip|caution|update|rule|remember|conflict)[*\]]*(?:[:!*\]]|$)")
            .unwrap()
    });
    CALLOUT.is_match(line)
}
