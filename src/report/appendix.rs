//! The parts of a report that are too large to keep in memory: its trials, and what each review changed.

use std::sync::Arc;

use anyhow::Result;
use polars::prelude::DataFrame;

use super::{Account, table};
use crate::record::{Header, RunState, Snapshot, Trial};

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

    /// The notes after each night of each review.
    pub fn reviewed(&self) -> impl Iterator<Item = &Snapshot> {
        self.state.snapshots.values().filter(|snapshot| snapshot.key.night > 0 && snapshot.key.round <= self.last_round)
    }

    pub fn account(&self, snapshot: &Snapshot) -> Result<Option<Account>> {
        Account::of(&self.state, snapshot)
    }
}
