//! Each review's changes beside their sources, for as many reviews as fit.

use serde::Serialize;
use similar::{Algorithm, ChangeTag};

use super::fit::{inert_json, keep, share_out};
use crate::record::{Citation, Snapshot, SnapshotKey};
use crate::report::figures::{self, number, seconds};
use crate::report::{Account, Appendix};
use crate::review::SourcedChange;
use crate::text::excerpt;

const MOST_REVIEWS: usize = 120;
/// No further review is shown once this much has been, or once this many bytes of notes have been compared.
const BUDGET_BYTES: usize = 400_000;
const MOST_BYTES_COMPARED: usize = 16_000_000;
const BYTES_PER_REVIEW: usize = 20_000;
/// Of a review's changes, of its rejected proposals, and of its open questions.
const MOST_ITEMS: usize = 40;
const MOST_SOURCES: usize = 4;
const QUOTE_CHARS: usize = 400;
/// Longer changes are rewrites, in which no single word stands out.
const MOST_BYTES_BY_WORD: usize = 2_000;

#[derive(Serialize)]
pub struct Reviews {
    /// In order of round, so that every scenario and arm has one before any has two.
    shown: Vec<ReviewView>,
    total: usize,
}

#[derive(Serialize)]
struct ReviewView {
    key: SnapshotKey,
    /// Its time and cost, and the size of the notes.
    figures: Vec<String>,
    /// Absent when the log no longer holds the notes.
    work: Option<Work>,
    /// What went wrong in reading them.
    error: Option<String>,
}

#[derive(Serialize)]
struct Work {
    failure: Option<String>,
    change_count: usize,
    changes: Vec<ChangeView>,
    /// What was proposed, and why it was not applied.
    rejected: Vec<[String; 2]>,
    open_questions: Vec<String>,
    left_out: usize,
}

#[derive(Serialize)]
struct ChangeView {
    path: String,
    line: usize,
    removed: Vec<Span>,
    added: Vec<Span>,
    sources: Vec<Citation>,
}

/// A stretch of text, and whether it stands out as what differs.
type Span = (String, bool);

impl Reviews {
    pub fn of(appendix: &Appendix) -> Self {
        let reviewed: Vec<_> = appendix.reviewed().collect();
        let (mut shown, mut embedded, mut compared) = (Vec::new(), 0, 0);
        for snapshot in reviewed.iter().take(MOST_REVIEWS) {
            if embedded > BUDGET_BYTES || compared > MOST_BYTES_COMPARED {
                break;
            }
            let review = ReviewView::of(appendix, snapshot);
            embedded += inert_json(&review).len();
            compared += snapshot.bytes;
            shown.push(review);
        }
        Self { shown, total: reviewed.len() }
    }
}

impl ReviewView {
    fn of(appendix: &Appendix, snapshot: &Snapshot) -> Self {
        let (account, error) = match appendix.account(snapshot) {
            Ok(account) => (account, None),
            Err(error) => (None, Some(excerpt(&format!("{error:#}"), QUOTE_CHARS))),
        };
        let size = account.iter().map(|account| {
            let [before, after] = [account.bytes_before, account.bytes_after].map(|bytes| number(Some(bytes as f64)));
            format!("{before} → {after} bytes")
        });
        let cost = snapshot.review.iter().flat_map(|review| [seconds(review.seconds), figures::spend(review.spend)]);
        let figures = size.chain(cost.filter(|figure| figure != figures::UNKNOWN)).collect();
        Self { key: snapshot.key.clone(), figures, work: account.map(Work::of), error }
    }
}

impl Work {
    fn of(account: Account) -> Self {
        let Account { failure, mut changes, mut rejected, mut open_questions, .. } = account;
        let change_count = changes.len();
        // A review may leave a proposal open by rejecting it, and that is said once.
        open_questions.retain(|question| {
            rejected
                .iter()
                .take(MOST_ITEMS)
                .all(|proposal| proposal.what.is_empty() || !question.ends_with(&proposal.what))
        });
        let mut left_out =
            keep(&mut changes, MOST_ITEMS) + keep(&mut rejected, MOST_ITEMS) + keep(&mut open_questions, MOST_ITEMS);
        left_out += changes.iter_mut().map(|change| keep(&mut change.sources, MOST_SOURCES)).sum::<usize>();
        let texts = changes.iter_mut().flat_map(|SourcedChange { removed, added, sources, .. }| {
            [removed, added].into_iter().chain(sources.iter_mut().map(|source| &mut source.passage))
        });
        share_out(BYTES_PER_REVIEW, texts);
        let quote = |text: &str| excerpt(text, QUOTE_CHARS);
        let rejected = rejected.iter().map(|proposal| {
            let what = proposal.replaces.as_ref().filter(|_| proposal.what.is_empty());
            let what = what.map_or_else(|| proposal.what.clone(), |old| format!("Remove: {old}"));
            [quote(&what), quote(proposal.rejected.as_deref().unwrap_or_default())]
        });
        Self {
            failure: failure.as_deref().map(quote),
            change_count,
            changes: changes.into_iter().map(ChangeView::of).collect(),
            rejected: rejected.collect(),
            open_questions: open_questions.iter().map(|question| quote(question)).collect(),
            left_out,
        }
    }
}

impl ChangeView {
    fn of(change: SourcedChange) -> Self {
        let (old, new) = (change.removed.trim_end(), change.added.trim_end());
        let [removed, added] = if old.is_empty() || new.is_empty() || old.len() + new.len() > MOST_BYTES_BY_WORD {
            [old, new].map(|text| (!text.is_empty()).then(|| (text.to_owned(), false)).into_iter().collect())
        } else {
            let words = similar::utils::diff_words(Algorithm::Myers, old, new);
            [ChangeTag::Delete, ChangeTag::Insert].map(|side| {
                let on_side = words.iter().filter(|(tag, _)| [side, ChangeTag::Equal].contains(tag));
                on_side.map(|&(tag, text)| (text.to_owned(), tag == side)).collect()
            })
        };
        Self { path: change.path, line: change.line, removed, added, sources: change.sources }
    }
}
