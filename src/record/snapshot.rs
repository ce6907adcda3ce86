//! An arm's notes at one moment, and the review that made them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use dreamcheck_sandbox::Digest;
use serde::{Deserialize, Serialize};

use super::{Attached, WorkId};
use crate::model::Spend;
use crate::notes::{Finding, Notes};
use crate::review::Proposal;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SnapshotKey {
    /// 0 for notes that serve every round.
    pub round: u32,
    pub scenario: String,
    pub arm: String,
    /// How many nights of review they have had.
    pub night: u32,
}

impl SnapshotKey {
    /// The notes that this night's review started from.
    pub fn before(&self) -> Option<Self> {
        let night = self.night.checked_sub(1)?;
        Some(Self { round: if night == 0 { 0 } else { self.round }, night, ..self.clone() })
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
    pub facts: BTreeMap<String, Finding>,
    /// A judge has yet to settle one of them.
    pub awaits_judge: bool,
    /// On night 0, a review that was run elsewhere.
    pub review: Option<ReviewRun>,
    pub judge_spend: Option<Spend>,
    #[serde(skip)]
    pub memory: Attached<Memory>,
}

impl Snapshot {
    pub fn load(&self) -> Result<Memory> {
        self.memory.load()?.context("the log has lost a review's notes")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewRun {
    pub seconds: Option<f64>,
    pub spend: Spend,
    /// Why it changed nothing.
    pub failure: Option<String>,
}

/// The bulk of a [`Snapshot`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    pub notes: Notes,
    pub proposals: Vec<Proposal>,
    pub open_questions: Vec<String>,
}
