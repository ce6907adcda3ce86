//! A change to the notes, traced to the passages that the review cited for it.

use itertools::Itertools;
use serde::Serialize;

use crate::notes::Change;
use crate::record::{Citation, Proposal};

#[derive(Clone, Serialize)]
pub struct SourcedChange {
    /// The note's path as the user knows it.
    pub path: String,
    pub line: usize,
    pub removed: String,
    pub added: String,
    /// Empty for tidying, and for a review that gives no account of itself.
    pub sources: Vec<Citation>,
}

impl SourcedChange {
    /// Finds the proposals behind a change by their text, since a review may move what it wrote.
    pub fn new(change: &Change, path: &str, proposals: &[Proposal]) -> Self {
        let is_behind = |proposal: &&Proposal| {
            let removes = proposal.path == change.path
                && proposal.replaces.as_deref().is_some_and(|old| share_a_line(old, &change.removed));
            proposal.is_applied() && (removes || share_a_line(&proposal.what, &change.added))
        };
        let sources =
            proposals.iter().filter(is_behind).flat_map(|proposal| &proposal.sources).unique().cloned().collect();
        let (removed, added) = (change.removed.clone(), change.added.clone());
        Self { path: path.to_owned(), line: change.line, removed, added, sources }
    }
}

/// Whether either text contains a line of the other. A horizontal rule or a stray short word does not count.
fn share_a_line(a: &str, b: &str) -> bool {
    let within = |part: &str, whole: &str| {
        let mut lines = part.lines().map(|line| line.trim_matches(|c: char| c.is_whitespace() || "-*".contains(c)));
        lines.any(|line| !line.is_empty() && (line.len() >= 8 || line == part.trim()) && whole.contains(line))
    };
    within(a, b) || within(b, a)
}
