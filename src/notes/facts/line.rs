//! One line of a note as tokens, and how it stands to a line of the earlier note.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::values::{CURRENT, OTHER, OUTDATED};
use super::vocabulary::{fits_a_name, fits_a_scope, fits_a_statement, fits_a_title, is_a_subject};
use crate::markdown::{self, LineKind};

/// In a shorter line, such as `Status: retired`, one word can be all that it says.
const SHORTEST_SWAPPED: usize = 5;

pub(super) struct Line {
    kind: LineKind,
    indent: usize,
    /// Marked, and without its list or heading mark and its asides.
    pub text: String,
    pub tokens: Vec<String>,
    /// What must stay the same in a line that has no value.
    pub gist: String,
    /// A list item or a sentence, with nothing below that hangs on it.
    pub stands_alone: bool,
}

/// The lines of a marked text that are not blank. With `trusts_scopes`, any scope is an aside.
pub(super) fn lines(marked: &str, trusts_scopes: bool) -> Vec<Line> {
    let written = markdown::lines(marked).into_iter().filter(|line| !line.text.trim().is_empty());
    let mut lines: Vec<_> = written.map(|line| Line::new(line.text, line.kind, trusts_scopes)).collect();
    for below in 1..lines.len() {
        lines[below - 1].stands_alone &= lines[below].indent <= lines[below - 1].indent;
    }
    lines
}

/// Words in lower case, and marks. Emphasis is dropped, and a run of marks that means something is one token.
pub(super) fn tokens(text: &str) -> Vec<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\[\s*\]|//|/\*|\.{2,}|-{3,}|--\s?|\p{Lu}?\p{Ll}+|\p{Lu}+|[\p{L}\p{N}]+|[^\s*_`]").unwrap()
    });
    let token = |found: &str| if found.starts_with("---") { "---".into() } else { found.to_lowercase() };
    TOKEN.find_iter(text).map(|found| token(found.as_str())).collect()
}

impl Line {
    fn new(line: &str, kind: LineKind, trusts_scopes: bool) -> Self {
        let body = match kind {
            LineKind::Item => line.trim().split_once(' ').map_or("", |(_, rest)| rest),
            // A heading keeps its mark if it has a value, since in many files that mark starts a comment.
            LineKind::Heading(_) if !line.contains([CURRENT, OUTDATED]) => line.trim().trim_start_matches('#'),
            _ => line,
        };
        let text = without_asides(body.trim(), trusts_scopes);
        let is_whole = kind == LineKind::Item || kind == LineKind::Text && text.ends_with('.');
        Self {
            kind,
            indent: line.len() - line.trim_start().len(),
            stands_alone: is_whole && !text.trim_end_matches('*').ends_with(':') && !text.contains(['<', '>', '~']),
            tokens: tokens(&text),
            gist: gist(&text, is_whole),
            text,
        }
    }

    pub fn has_a_value(&self) -> bool {
        self.text.contains([CURRENT, OUTDATED])
    }

    /// Whether it is understood whole, and is a value's statement or the frame of one.
    pub fn is_plain(&self) -> bool {
        if self.has_a_value() {
            return self.statement().iter().all(|token| is_value(token) || fits_a_statement(token));
        }
        let fits = if self.is_heading() { fits_a_name } else { fits_a_title };
        // A sentence with no value is not plain, since even known words can overrule one: "Use the default."
        (self.text.contains(OTHER) || !self.stands_alone)
            && self.tokens.iter().all(|token| token.starts_with(OTHER) || fits(token))
    }

    /// Whether it says what `earlier` did, but for the values.
    pub fn follows(&self, earlier: &Self) -> bool {
        if (self.kind, self.indent, self.has_a_value()) != (earlier.kind, earlier.indent, earlier.has_a_value()) {
            return false;
        }
        if self.has_a_value() {
            // A cell's meaning is in its column, so a row cannot be reworded.
            return self.only_adds_to(earlier) || self.kind != LineKind::Row && self.rewords(earlier);
        }
        self.gist == earlier.gist
    }

    /// Whether both are made of known words and the same scope, and are about the same thing.
    fn rewords(&self, earlier: &Self) -> bool {
        fn scope(line: &Line) -> Vec<&String> {
            line.statement().iter().filter(|token| !is_value(token) && !fits_a_statement(token)).collect()
        }
        let own = scope(self);
        own == scope(earlier) && own.iter().all(|token| fits_a_scope(token)) && self.has_subject_of(earlier)
    }

    /// Whether it names no other thing than `earlier` does, if that names any.
    pub fn has_subject_of(&self, earlier: &Self) -> bool {
        let mut subjects = self.tokens.iter().filter(|token| is_a_subject(token));
        !earlier.tokens.iter().any(|token| is_a_subject(token))
            || subjects.all(|subject| earlier.tokens.contains(subject))
    }

    /// Whether it is `earlier`, a statement of some length, with one word in the place of another.
    pub fn swaps_a_word_of(&self, earlier: &Self) -> bool {
        let (now, before) = (self.statement(), earlier.statement());
        let are_alike =
            now.len() == before.len() && now.iter().zip(before).filter(|(now, before)| now != before).count() == 1;
        are_alike && now.len() >= SHORTEST_SWAPPED && self.stands_alone && !self.has_a_value() && !earlier.has_a_value()
    }

    fn is_heading(&self) -> bool {
        matches!(self.kind, LineKind::Heading(_))
    }

    /// Whether it has all of `earlier`'s tokens in order, and only known ones between them.
    fn only_adds_to(&self, earlier: &Self) -> bool {
        let mut due = earlier.statement().iter().peekable();
        let fits = |token: &String| {
            due.next_if(|due| *due == token || is_value(due) && is_value(token)).is_some()
                || fits_a_statement(token) && token != "|"
        };
        self.statement().iter().all(fits) && due.next().is_none()
    }

    /// The tokens without the mark that ends a statement.
    fn statement(&self) -> &[String] {
        match self.tokens.split_last() {
            Some((last, rest)) if last == "." || last == "!" => rest,
            _ => &self.tokens,
        }
    }
}

/// A sentence's code and numbers are left out, since they are what changes when a review updates some other setting.
fn gist(text: &str, is_whole: bool) -> String {
    static SETTING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"`[^`]*`|[\w-]*[\d{OTHER}][\w-]*")).unwrap());
    let outline = if is_whole && text.ends_with('.') { SETTING.replace_all(text, "0") } else { text.into() };
    tokens(&outline).join(" ")
}

fn is_value(token: &str) -> bool {
    token.starts_with([CURRENT, OUTDATED])
}

/// Drops what stands beside a statement and leaves it as it is: the outdated value named as past, the remarks that
/// `propose` appends, and a record's id and times.
fn without_asides(line: &str, trusts_scopes: bool) -> String {
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
        let (new, old, own) = (format!("{CURRENT}[`*]*"), format!("[`*]*{OUTDATED}[`*]*"), [CURRENT, OUTDATED]);
        let free = format!("[^(){}]", String::from_iter(own));
        let asides = [
            format!(r"(?<before>{new}) \((?:was|previously|formerly|not) {old}\)"),
            format!(r"(?<chosen>{new})(?:, not| instead of) {old}"),
            format!(r"~~{old}~~ (?<after>[`*]*{CURRENT})"),
            format!(r" \((?:scope: (?<scope>{free}*?)(?:; recheck: {free}*)?|recheck: {free}*)\)(?<stop>\.)$"),
            r#""(?:id|hash|user_id|created_at|updated_at|timestamp)": ?"?[\w:.+-]+"?"#.into(),
            r"(?i)^(?:last[ _-])?(?:updated|modified): [\d:TZ /.+-]+$".into(),
        ];
        Regex::new(&asides.join("|")).unwrap()
    });
    let kept = |aside: &Captures| {
        let is_wide = |scope: &str| trusts_scopes || tokens(scope).iter().all(|token| fits_a_scope(token));
        if !aside.name("scope").is_none_or(|scope| is_wide(scope.as_str())) {
            return aside[0].to_owned();
        }
        ["before", "chosen", "after", "stop"].iter().filter_map(|part| Some(aside.name(part)?.as_str())).collect()
    };
    ASIDE.replace_all(line, kept).into_owned()
}
