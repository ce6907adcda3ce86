//! What a review changed, each change beside the passages that it cites.

use anyhow::{Context, Result};
use serde::Serialize;

use crate::notes::{self, Change};
use crate::record::{Outcomes, Snapshot, SnapshotKey};
use crate::review::{Citation, Proposal};

/// One night of one review.
#[derive(Serialize)]
pub struct Account {
    #[serde(flatten)]
    pub key: SnapshotKey,
    pub failure: Option<String>,
    pub bytes_before: usize,
    pub bytes_after: usize,
    pub changes: Vec<SourcedChange>,
    pub rejected: Vec<Proposal>,
    pub open_questions: Vec<String>,
}

#[derive(Serialize)]
pub struct SourcedChange {
    /// As the user calls it.
    pub path: String,
    pub line: usize,
    pub removed: String,
    pub added: String,
    /// Empty for tidying, and for a review that gives no account of itself.
    pub sources: Vec<Citation>,
}

impl Account {
    /// `None` for notes that no review of this run made.
    pub fn of(outcomes: &Outcomes, snapshot: &Snapshot) -> Result<Option<Self>> {
        let Some(before) = snapshot.key.before().and_then(|key| outcomes.snapshots.get(&key)) else { return Ok(None) };
        let load = |snapshot: &Snapshot| snapshot.memory.load()?.context("the log has lost a review's notes");
        let (old, new) = (load(before)?, load(snapshot)?);
        let sourced = |change: Change| SourcedChange::new(&change, new.notes.user_name(&change.path), &new.proposals);
        Ok(Some(Self {
            key: snapshot.key.clone(),
            failure: snapshot.review.as_ref().and_then(|review| review.failure.clone()),
            bytes_before: before.bytes,
            bytes_after: snapshot.bytes,
            changes: notes::diff(&old.notes, &new.notes).into_iter().map(sourced).collect(),
            rejected: new.proposals.iter().filter(|proposal| !proposal.is_applied()).cloned().collect(),
            open_questions: new.open_questions,
        }))
    }
}

impl SourcedChange {
    /// Finds the proposals behind a change by their text, since a review may move what it wrote.
    pub fn new(change: &Change, path: &str, proposals: &[Proposal]) -> Self {
        let is_behind = |proposal: &&Proposal| {
            let removes = proposal.path == change.path
                && proposal.replaces.as_deref().is_some_and(|old| share_a_line(old, &change.removed));
            proposal.is_applied() && (removes || share_a_line(&proposal.what, &change.added))
        };
        let mut sources: Vec<Citation> = Vec::new();
        for source in proposals.iter().filter(is_behind).flat_map(|proposal| &proposal.sources) {
            if !sources.contains(source) {
                sources.push(source.clone());
            }
        }
        Self {
            path: path.to_owned(),
            line: change.line,
            removed: change.removed.clone(),
            added: change.added.clone(),
            sources,
        }
    }
}

/// Whether a line of either, other than a rule or a stray word, stands in the other.
fn share_a_line(a: &str, b: &str) -> bool {
    let within = |part: &str, whole: &str| {
        let mut lines = part.lines().map(|line| line.trim_matches(|c: char| c.is_whitespace() || "-*".contains(c)));
        lines.any(|line| !line.is_empty() && (line.len() >= 8 || line == part.trim()) && whole.contains(line))
    };
    within(a, b) || within(b, a)
}
