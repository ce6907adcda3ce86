//! An arm's notes at one moment, and the review that made them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use dreamcheck_sandbox::Digest;
use serde::{Deserialize, Serialize};

use super::{Attached, Proposal, WorkId};
use crate::model::Spend;
use crate::notes::{FactFinding, Notes};
use crate::secrets::{Keys, holds_a_mask};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SnapshotKey {
    /// The round whose review made them, or [`Self::EVERY_ROUND`].
    pub round: u32,
    pub scenario: String,
    pub arm: String,
    /// How many nights of review they have had.
    pub night: u32,
}

impl SnapshotKey {
    /// The `round` of notes that are the same in all rounds.
    pub const EVERY_ROUND: u32 = 0;

    /// The notes that this night's review started from.
    pub fn before(&self) -> Option<Self> {
        let night = self.night.checked_sub(1)?;
        Some(Self { round: if night == 0 { Self::EVERY_ROUND } else { self.round }, night, ..self.clone() })
    }

    /// These notes, then those of each night before, back to the ones that no review has touched.
    pub fn lineage(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::before)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub key: SnapshotKey,
    pub work: WorkId,
    pub digest: Digest,
    pub bytes: usize,
    pub facts: BTreeMap<String, FactFinding>,
    /// A judge has yet to settle one of them.
    pub awaits_judge: bool,
    /// On night 0, a review that was run elsewhere.
    pub review: Option<ReviewRun>,
    pub judge_spend: Option<Spend>,
    #[serde(skip)]
    pub content: Attached<SnapshotContent>,
    /// In the invocation that made it, if that runs reviews alone: the store with the files that the log leaves out.
    #[serde(skip)]
    pub whole_store: Option<Notes>,
}

impl Snapshot {
    pub fn load(&self) -> Result<SnapshotContent> {
        self.content.load()?.context("the log has lost a review's notes")
    }

    /// The notes as the run had them. What the log masks or leaves out is taken from `keys`, and from the arm's
    /// `original` notes.
    pub fn whole_notes(&self, original: &Notes, keys: &Keys) -> Result<Notes> {
        let notes = keys.unmask(self.load()?).notes.restored_from(original)?;
        ensure!(
            notes.digest() == self.digest || !notes.files().any(|(_, text)| holds_a_mask(text)),
            "the notes of the arm {} hold a key that neither the log nor the suite has; start a new run",
            self.key.arm
        );
        Ok(notes)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewRun {
    pub seconds: Option<f64>,
    pub spend: Spend,
    /// What it would have cost with no cache left by an earlier review, if it found any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cold_cost_usd: Option<f64>,
    /// Why it changed nothing.
    pub failure: Option<String>,
}

impl ReviewRun {
    /// What it would cost at night, when the last review's cache has long expired.
    pub fn at_night(&self) -> Spend {
        self.cold_cost_usd.map_or(self.spend, |cost| Spend { tokens: self.spend.tokens, ..Spend::declared(cost) })
    }
}

/// The bulk of a [`Snapshot`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SnapshotContent {
    #[serde(with = "super::notes")]
    pub notes: Notes,
    /// Empty for a command, which gives no account of its changes.
    pub proposals: Vec<Proposal>,
    /// What a person should settle: guesses, conflicts, and sessions that could not be reviewed.
    pub open_questions: Vec<String>,
}

impl From<Notes> for SnapshotContent {
    fn from(notes: Notes) -> Self {
        Self { notes, ..Self::default() }
    }
}
