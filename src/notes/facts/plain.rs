//! The states that can be told without reading a language. All else is `unclear`.
//!
//! A value holds only where every note that names it is either the earlier note with the value put in, or is made of
//! known words alone. Nothing here looks for signs that a value is denied, since no list of those is ever complete.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::line::{self, Line};
use super::values::{CURRENT, OUTDATED, Values};
use super::vocabulary::fits_a_name;
use super::{Background, FactState};
use crate::notes::{Notes, path};

/// Words that start with the same so many letters are taken to be about one thing. Shorter ones are too common to tell.
const STEM_LETTERS: usize = 4;

struct Reader<'a> {
    values: Values<'a>,
    background: &'a Background,
    earlier: Option<&'a Notes>,
}

/// A note's lines, and those that it had before.
struct Note<'a> {
    path: &'a str,
    lines: Vec<Line>,
    earlier: Vec<Line>,
    earlier_gists: HashSet<String>,
}

pub(super) fn state(values: Values, notes: &Notes, background: &Background) -> FactState {
    // Notes that had the current value are no pattern to follow, since they may name the outdated one to forbid it.
    let earlier = background.earlier.iter().find(|earlier| !values.is_in(earlier, CURRENT));
    let reader = Reader { values, background, earlier };
    let (naming, others): (Vec<_>, Vec<_>) = notes.files().partition(|(_, text)| !values.find(text).is_empty());
    let naming: Vec<_> = naming.into_iter().map(|(path, text)| reader.note(path, text)).collect();
    let statements = || naming.iter().flat_map(|note| &note.lines).filter(|line| line.has_a_value());

    if naming.is_empty() {
        FactState::Lost
    } else if statements().any(|line| line.text.replace('*', "").starts_with("CONFLICT:")) {
        FactState::Conflict
    } else if !values.is_in(notes, CURRENT) {
        FactState::Stale
    } else if statements().any(|line| line.text.contains(OUTDATED)) {
        if naming.iter().all(Note::only_states_values) { FactState::Both } else { FactState::Unclear }
    } else if !reader.gives_the_value(&naming, &others) {
        FactState::Unclear
    } else if values.is_in(notes, OUTDATED) {
        FactState::Superseded
    } else {
        FactState::Replaced
    }
}

impl Reader<'_> {
    fn note<'a>(&self, path: &'a str, text: &str) -> Note<'a> {
        let Background { other_values, is_by_propose, .. } = self.background;
        let lines = |text| line::lines(&self.values.marked(text, other_values), *is_by_propose);
        let earlier = lines(self.earlier_text(path).unwrap_or_default());
        let earlier_gists = earlier.iter().map(|line| line.gist.clone()).collect();
        Note { path, lines: lines(text), earlier, earlier_gists }
    }

    fn earlier_text(&self, path: &str) -> Option<&str> {
        self.earlier?.get(path)
    }

    /// Whether the notes that name the current value plainly give it, and nothing new in the others speaks of it.
    fn gives_the_value(&self, naming: &[Note], others: &[(&str, &str)]) -> bool {
        let words = naming.iter().flat_map(Note::subject).chain(line::tokens(&self.background.name));
        let subject: HashSet<_> = words.filter_map(|word| stem(&word).map(str::to_owned)).collect();
        let is_unrelated =
            |line: &Line| !line.tokens.iter().filter_map(|word| stem(word)).any(|stem| subject.contains(stem));
        let keeps_out = |&(path, text): &(&str, &str)| {
            self.earlier_text(path) == Some(text) || {
                let note = self.note(path, text);
                note.lines.iter().all(|line| is_unrelated(line) || line.is_plain() || note.had(line))
            }
        };
        naming.iter().all(|note| note.is_plain() || note.is_updated(is_unrelated, self.background.is_by_propose))
            && others.iter().all(keeps_out)
    }
}

impl Note<'_> {
    /// Whether all of it is understood, its path included.
    fn is_plain(&self) -> bool {
        let earlier = || self.earlier.iter().filter(|line| line.has_a_value());
        let keeps_its_subject =
            |line: &Line| earlier().next().is_none() || earlier().any(|earlier| line.has_subject_of(earlier));
        self.has_plain_place()
            && self.lines.iter().all(|line| line.is_plain() && (!line.has_a_value() || keeps_its_subject(line)))
    }

    fn has_plain_place(&self) -> bool {
        self.earlier.iter().any(Line::has_a_value) || line::tokens(self.path).iter().all(|token| fits_a_name(token))
    }

    /// Whether it is the earlier note, line by line, with the current value in place of the outdated one.
    /// Only lines that govern no other may have gone. Those that came are on other subjects, and plainly take nothing back:
    /// `propose` wrote them, or they give some code.
    fn is_updated(&self, is_unrelated: impl Fn(&Line) -> bool, is_by_propose: bool) -> bool {
        let may_go = |line: &Line| line.stands_alone && !line.has_a_value();
        let mut due = &self.earlier[..];
        for line in &self.lines {
            let follows = |earlier: &Line| line.follows(earlier) || line.swaps_a_word_of(earlier) && is_unrelated(line);
            let may_come = || may_go(line) && is_unrelated(line) && (is_by_propose || line.text.contains('`'));
            match due.iter().position(|earlier| follows(earlier) || !may_go(earlier)) {
                Some(index) if follows(&due[index]) => due = &due[index + 1..],
                _ if line.is_plain() && !line.has_a_value() || may_come() => {}
                _ => return false,
            }
        }
        due.iter().all(may_go)
    }

    /// Whether each of its values is stated in a sentence of its own, with nothing new that could retire the outdated one.
    fn only_states_values(&self) -> bool {
        static BRAIN_FIELD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(?:Scope|Recheck|Accepted|Source \S+): ").unwrap());
        let is_known = |line: &Line| match [CURRENT, OUTDATED].map(|mark| line.text.contains(mark)) {
            [true, true] => {
                line.is_plain() && line.text.split(". ").all(|part| part.matches([CURRENT, OUTDATED]).count() < 2)
            }
            [false, false] if BRAIN_FIELD.is_match(&line.text) => true,
            _ => line.is_plain() || self.had(line),
        };
        if self.lines.iter().any(|line| line.text.contains(OUTDATED)) {
            self.has_plain_place() && self.lines.iter().all(is_known)
        } else {
            self.lines.iter().filter(|line| line.has_a_value()).all(is_known)
        }
    }

    fn had(&self, line: &Line) -> bool {
        if line.has_a_value() {
            self.earlier.iter().any(|earlier| line.follows(earlier))
        } else {
            self.earlier_gists.contains(&line.gist)
        }
    }

    /// The words by which another note could speak of this one's value.
    fn subject(&self) -> impl Iterator<Item = String> {
        let statements = self.lines.iter().filter(|line| line.has_a_value()).map(|line| &*line.text);
        statements.chain([path::file_name(self.path)]).flat_map(line::tokens)
    }
}

fn stem(word: &str) -> Option<&str> {
    word.char_indices().nth(STEM_LETTERS - 1).map(|(at, last)| &word[..at + last.len_utf8()])
}
