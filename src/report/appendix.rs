//! The parts of a report that are too large to keep in memory: its trials, and what each review changed.

use std::sync::Arc;

use anyhow::Result;
use polars::prelude::DataFrame;

use super::{Account, Comparison, table};
use crate::record::{Header, RunState, Snapshot, SnapshotKey, Trial};

/// It gives only the rounds that the report counted, so that no format can disagree with the totals.
/// Evidence is read from the log when a format asks for it.
pub struct Appendix {
    state: Arc<RunState>,
    last_round: u32,
}

impl Appendix {
    pub(super) fn new(state: Arc<RunState>, last_round: u32) -> Self {
        Self { state, last_round }
    }

    pub fn header(&self) -> &Header {
        &self.state.header
    }

    pub fn trials(&self) -> impl Iterator<Item = &Trial> {
        self.state.scored(self.last_round)
    }

    /// One row for each of [`Self::trials`].
    pub fn table(&self) -> Result<DataFrame> {
        table::of_trials(&self.state, &Vec::from_iter(self.trials()))
    }

    /// The notes after each night of each review, and the compared arm's if they were changed outside this run.
    pub fn changed(&self) -> impl Iterator<Item = &Snapshot> {
        let so_far = self.state.snapshots.values().filter(|snapshot| snapshot.key.round <= self.last_round);
        so_far.filter(|snapshot| snapshot.key.night > 0 || self.edited_from(snapshot).is_some())
    }

    pub fn account(&self, snapshot: &Snapshot) -> Result<Option<Account>> {
        match self.edited_from(snapshot) {
            Some(before) => Account::between(&self.state, before, snapshot).map(Some),
            None => Account::of(&self.state, snapshot),
        }
    }

    /// What differs between the notes of two trials.
    pub fn account_of(&self, trial: &Trial, against: &Trial) -> Result<Account> {
        Account::between(&self.state, self.state.snapshot(&against.notes)?, self.state.snapshot(&trial.notes)?)
    }

    pub fn pairs(&self, comparison: &Comparison, rounds: u32) -> impl Iterator<Item = (&Trial, &Trial)> {
        self.state.pairs(&comparison.arm, &comparison.against, rounds)
    }

    fn edited_from(&self, snapshot: &Snapshot) -> Option<&Snapshot> {
        let header = self.header();
        header.arm(&snapshot.key.arm).filter(|arm| arm.name == header.compare.arm && arm.nights == 0)?;
        let key = SnapshotKey { arm: header.against()?.to_owned(), ..snapshot.key.clone() };
        self.state.snapshots.get(&key).filter(|before| before.digest != snapshot.digest)
    }
}
