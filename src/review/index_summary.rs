//! An index entry's summary: the words after its link, which an agent sees without opening the note.

use indexmap::IndexSet;
use itertools::Itertools;

use super::quote;
use crate::markdown::{self, Line, LineKind, split_front_matter};
use crate::text;

const MAX_SUMMARY_CHARS: usize = 150;
/// Longer than a summary, since the new value may stand at the end.
const MAX_RENEWED_CHARS: usize = 500;

/// A note's own description or, without one, its first sentence.
pub fn summary(note: &str) -> String {
    let first = statements(note).next().unwrap_or_default();
    text::excerpt(first.trim_start_matches("- "), MAX_SUMMARY_CHARS)
}

/// What the note now says in place of the sentences that `entry_text` drew on. `None` if the entry is still true.
///
/// A plain summary would be unfair: the old index would show the agent its value, and the reviewed index none.
pub fn renewed(entry_text: &str, old: &str, new: &str) -> Option<String> {
    let is_gone = |words: &str| {
        let is_lost = |old, new| has(old, words) && !has(new, words);
        is_lost(old, new) || is_lost(split_front_matter(old).1, split_front_matter(new).1)
    };
    if !is_gone(entry_text) && !entry_text.split_whitespace().any(is_gone) {
        return None;
    }
    let (before, after) = (sentences(old), sentences(new));
    let is_drawn_on = |sentence: &&str| {
        let is_its_own = |word| before.iter().filter(|other| has(other, word)).count() == 1;
        let mut shared = entry_text.split_whitespace().filter(|word| has(sentence, word));
        has(sentence, entry_text) || has(entry_text, sentence) || shared.any(|word| is_gone(word) || is_its_own(word))
    };
    let news_of = |line| quote::each_sentence(line).filter(|sentence| !before.contains(sentence)).join(" ");
    let news: Vec<_> = statements(new).map(news_of).filter(|news| !news.is_empty()).collect();
    let successor = |sentence: &str| {
        let likeness = |news: &&String| quote::words(news).intersection(&quote::words(sentence)).count();
        if after.contains(sentence) {
            Some(sentence.to_owned())
        } else {
            news.iter().rev().max_by_key(likeness).cloned()
        }
    };
    let said = before.iter().copied().filter(is_drawn_on).filter_map(successor).unique().join(" ");
    Some(if said.is_empty() { summary(new) } else { text::excerpt(&said, MAX_RENEWED_CHARS) })
}

/// As [`quote::holds`], except that a number counts however short it is.
fn has(text: &str, words: &str) -> bool {
    let bare = words.trim_matches(|c: char| !c.is_alphanumeric());
    quote::holds(text, words) || bare.contains(char::is_numeric) && quote::words(text).contains(&bare.to_lowercase())
}

fn sentences(note: &str) -> IndexSet<&str> {
    statements(note).flat_map(quote::each_sentence).collect()
}

/// The note's description, and then its lines of prose.
fn statements(note: &str) -> impl Iterator<Item = &str> {
    let is_prose = |line: &Line<'_>| !matches!(line.kind, LineKind::FrontMatter | LineKind::Heading(_));
    let prose = markdown::lines(note).into_iter().filter(is_prose).map(|line| line.text.trim_end_matches('\n'));
    let described = split_front_matter(note).0.lines().find_map(|line| line.strip_prefix("description:"));
    described.into_iter().chain(prose.filter(|line| line.contains(char::is_alphanumeric)))
}
