//! Each review's changes beside their sources, for as many reviews as fit.

use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Value, context};
use similar::{Algorithm, ChangeTag};

use super::address;
use super::fit::{inert_json, keep, share_out};
use crate::record::{Outcome, Snapshot};
use crate::report::figures::{self, number, seconds};
use crate::report::{Account, Appendix};
use crate::review::SourcedChange;
use crate::text::excerpt;

const MOST_REVIEWS: usize = 120;
/// No further review is shown once this much has been, or once this many bytes of notes have been compared.
const BUDGET_BYTES: usize = 400_000;
const MOST_BYTES_COMPARED: usize = 16_000_000;
const BYTES_PER_REVIEW: usize = 20_000;
/// The limit on each of a review's lists: its changes, its rejected proposals and its open questions.
const MOST_ITEMS: usize = 40;
const MOST_SOURCES: usize = 4;
/// A review links to a trial of so many of the tasks that did not pass under its notes.
const MOST_FAILURES: usize = 6;
const QUOTE_CHARS: usize = 400;
/// Only a change up to this size is compared word by word. A longer one is a rewrite, in which no word stands out.
const MOST_BYTES_BY_WORD: usize = 2_000;

/// Reviews are shown in order of round, so that every scenario and arm has one before any has two.
pub fn section(appendix: &Appendix) -> Value {
    let (mut shown, mut embedded, mut compared) = (Vec::new(), 0, 0);
    for snapshot in appendix.changed().take(MOST_REVIEWS) {
        if embedded > BUDGET_BYTES || compared > MOST_BYTES_COMPARED {
            break;
        }
        let review = review(appendix, snapshot);
        embedded += inert_json(&review).len();
        compared += snapshot.bytes;
        shown.push(review);
    }
    context! { shown, total => appendix.changed().count() }
}

/// `work` is absent when the log no longer holds the notes, and `error` says what went wrong in reading them.
fn review(appendix: &Appendix, snapshot: &Snapshot) -> Value {
    let (mut account, error) = match appendix.account(snapshot) {
        Ok(account) => (account, None),
        Err(error) => (None, Some(quote(&format!("{error:#}")))),
    };
    let size = account.iter().map(|account| {
        let [before, after] = [account.bytes_before, account.bytes_after].map(|bytes| number(bytes as f64));
        format!("{before} → {after} bytes")
    });
    let cost = snapshot.review.iter().flat_map(|review| [seconds(review.seconds), figures::spend(review.at_night())]);
    let figures = Value::from_iter(size.chain(cost.filter(|figure| figure != figures::UNKNOWN)));
    // The changes that bear on a fact come first, so that they are not the ones to be left out.
    let lines: Vec<_> =
        snapshot.facts.values().flat_map(|finding| &finding.lines).map(|line| line.text.trim_matches('…')).collect();
    if let Some(account) = account.as_mut().filter(|account| account.changes.len() > MOST_ITEMS) {
        account.changes.sort_by_cached_key(|change| !lines.iter().any(|line| change.added.contains(line)));
    }
    let tried =
        appendix.trials().filter(|trial| trial.notes == snapshot.key && trial.grades.outcome != Outcome::Passed);
    let failures = tried.unique_by(|trial| &trial.key.task).take(MOST_FAILURES);
    let failures = Value::from_iter(failures.map(|trial| [trial.key.task.clone(), address::trial(&trial.key)]));
    context! { key => Serde(&snapshot.key), id => address::review(&snapshot.key), failures, figures, work => account.map(work), error }
}

fn work(Account { failure, mut changes, mut rejected, mut open_questions, .. }: Account) -> Value {
    let change_count = changes.len();
    let mut left_out = keep(&mut changes, MOST_ITEMS) + keep(&mut rejected, MOST_ITEMS);
    // A question that only repeats a rejected proposal is dropped, so that it is said once.
    for proposal in rejected.iter().filter(|proposal| !proposal.what.is_empty()) {
        open_questions.retain(|question| !question.ends_with(&proposal.what));
    }
    left_out += keep(&mut open_questions, MOST_ITEMS);
    let rejected = rejected.iter().map(|proposal| {
        let what = match &proposal.replaces {
            Some(old) if proposal.what.is_empty() => &format!("Remove: {old}"),
            _ => &proposal.what,
        };
        [quote(what), quote(proposal.rejected.as_deref().unwrap_or_default())]
    });
    context! {
        failure => failure.as_deref().map(quote),
        change_count,
        changes => self::changes(&mut changes, BYTES_PER_REVIEW),
        rejected => Value::from_iter(rejected),
        open_questions => Value::from_iter(open_questions.iter().map(|question| quote(question))),
        left_out,
    }
}

/// Clips the changes to an allowance of bytes, and lays them out.
pub fn changes(changes: &mut [SourcedChange], allowance: usize) -> Value {
    let texts = changes.iter_mut().flat_map(|SourcedChange { removed, added, sources, .. }| {
        [removed, added].into_iter().chain(sources.iter_mut().take(MOST_SOURCES).map(|source| &mut source.passage))
    });
    share_out(allowance, texts);
    Value::from_iter(changes.iter().map(change))
}

/// Each side is a list of spans: a stretch of text, and whether it is marked as what differs.
fn change(change: &SourcedChange) -> Value {
    let (old, new) = (change.removed.trim_end(), change.added.trim_end());
    let sides = if old.is_empty() || new.is_empty() || old.len() + new.len() > MOST_BYTES_BY_WORD {
        [old, new].map(|text| if text.is_empty() { Vec::new() } else { vec![(text, false)] })
    } else {
        let words = similar::utils::diff_words(Algorithm::Myers, old, new);
        [ChangeTag::Delete, ChangeTag::Insert].map(|side| {
            let on_side = words.iter().filter(|(tag, _)| [side, ChangeTag::Equal].contains(tag));
            on_side.map(|&(tag, text)| (text, tag == side)).collect()
        })
    };
    let [removed, added] = sides.map(Serde);
    let (sources, more) = change.sources.split_at(change.sources.len().min(MOST_SOURCES));
    context! { path => &change.path, line => change.line, removed, added, sources => Serde(sources), more_sources => more.len() }
}

fn quote(text: &str) -> String {
    excerpt(text, QUOTE_CHARS)
}
