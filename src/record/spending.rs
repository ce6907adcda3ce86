//! Where a run's money went.

use serde::{Deserialize, Serialize};

use crate::model::{Charge, RequestId, Spend};

/// Ties charges to the trial or review that they were made for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkId(pub u64);

/// Whose charge it is: a trial's work has two meters, the agent's and the judge's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Payer {
    pub work: WorkId,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_judge: bool,
}

impl Payer {
    pub fn worker(work: WorkId) -> Self {
        Self { work, is_judge: false }
    }

    pub fn judge(work: WorkId) -> Self {
        Self { work, is_judge: true }
    }
}

/// A charge is logged as soon as it is made, so that work which never finishes is still paid for in the totals.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Posting {
    #[serde(flatten)]
    pub payer: Payer,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<RequestId>,
    #[serde(flatten)]
    pub charge: Charge,
}

/// The requests that may have been billed, and to which no reply was read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Unanswered {
    pub requests: usize,
    /// Absent if they have no price.
    pub at_most_usd: Option<f64>,
}

/// Disjoint lines, which add up to all that the run was charged.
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
