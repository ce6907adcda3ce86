//! Where a run's money went.

use serde::{Deserialize, Serialize};

use crate::model::Spend;

/// Ties charges to the trial or review that they were made for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkId(pub u64);

/// Logged as soon as it is made, so that work which never finishes is still paid for in the totals.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Charge {
    pub work: WorkId,
    pub spend: Spend,
}

/// Disjoint lines, which add up to all that the run spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct SpendByPurpose {
    pub trials: Spend,
    pub reviews: Spend,
    pub judges: Spend,
    /// Practice, earlier nights or, in the log of `explain`, ablations.
    pub unscored: Spend,
    /// Attempts that ended in error or were cut short.
    pub lost: Spend,
}

impl SpendByPurpose {
    pub fn lines(&self) -> [(&'static str, Spend); 5] {
        [
            ("trials", self.trials),
            ("reviews", self.reviews),
            ("judges", self.judges),
            ("unscored trials", self.unscored),
            ("errors and interrupted attempts", self.lost),
        ]
    }

    pub fn total(&self) -> Spend {
        self.lines().into_iter().map(|(_, spend)| spend).sum()
    }
}
