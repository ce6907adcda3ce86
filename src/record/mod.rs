//! What a run saves, and the one way from that to its outcomes.
//!
//! Everything serialised here is format 1, which every later version must still read.

mod baseline;
mod changes;
mod header;
mod log;
mod outcomes;
mod redact;
mod shards;
mod snapshot;
mod spending;
mod standing;
mod trial;

use std::collections::BTreeMap;

pub use baseline::Baseline;
pub use changes::{Content, SavedChange, SavedChangeKind};
pub use header::{ArmInfo, Control, FORMAT, FactInfo, Header, Shard, TaskInfo};
pub use log::{Attached, LOG_FILE, Line, Log};
pub use outcomes::Outcomes;
pub use redact::Redactor;
use serde::{Deserialize, Serialize};
pub use snapshot::{Memory, ReviewRun, Snapshot, SnapshotKey};
pub use spending::{Charge, Spending, WorkId};
pub use standing::Standing;
pub use trial::{Evidence, FactUse, Graded, Grades, Outcome, Purpose, Slot, Trial};

use crate::model::Spend;
use crate::notes::Finding;
use crate::suite::Compare;

/// One line of the log.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// Always the first line.
    Run(Box<Header>),
    Charge(Charge),
    Snapshot(Box<Snapshot>),
    Trial(Box<Trial>),
    /// A judge's answers on the facts of a snapshot that is already logged.
    Judged {
        key: SnapshotKey,
        work: WorkId,
        facts: BTreeMap<String, Finding>,
        spend: Spend,
    },
    /// `[compare]` as a later sitting found it.
    Compare(Compare),
    /// Trouble after a trial was logged, such as a teardown that failed.
    Warning(String),
    /// What a model's name turned out to mean.
    Version {
        model: String,
        version: String,
    },
    /// The end of one sitting, which took `seconds`.
    Stop {
        stop: Stop,
        seconds: f64,
    },
}

/// Why a sitting ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Finished,
    Budget,
    Interrupted,
    Fatal(String),
}
