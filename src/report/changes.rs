//! What a review changed, each change beside the passages that it cites.

use anyhow::Result;
use serde::Serialize;

use crate::notes::{self, Change};
use crate::record::{Proposal, RunState, Snapshot, SnapshotKey};
use crate::review::SourcedChange;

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

impl Account {
    /// `None` for notes that no review of this run made.
    pub fn of(state: &RunState, snapshot: &Snapshot) -> Result<Option<Self>> {
        let Some(before) = snapshot.key.before().and_then(|key| state.snapshots.get(&key)) else { return Ok(None) };
        Self::between(state, before, snapshot).map(Some)
    }

    /// Any two sets of notes. The sources are those of every night that led from the one to the other.
    pub fn between(state: &RunState, before: &Snapshot, snapshot: &Snapshot) -> Result<Self> {
        let (old, new) = (before.load()?, snapshot.load()?);
        let mut proposals = new.proposals.clone();
        for night in
            snapshot.key.lineage().filter(|key| (before.key.night + 1..snapshot.key.night).contains(&key.night))
        {
            proposals.extend(state.snapshot(&night)?.load()?.proposals);
        }
        let sourced = |change: Change| SourcedChange::new(&change, new.notes.user_name(&change.path), &proposals);
        Ok(Self {
            key: snapshot.key.clone(),
            failure: snapshot.review.as_ref().and_then(|review| review.failure.clone()),
            bytes_before: before.bytes,
            bytes_after: snapshot.bytes,
            changes: notes::diff(&old.notes, &new.notes).into_iter().map(sourced).collect(),
            rejected: new.proposals.iter().filter(|proposal| !proposal.is_applied()).cloned().collect(),
            open_questions: new.open_questions,
        })
    }
}
