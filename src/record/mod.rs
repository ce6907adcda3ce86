//! What a run saves, and the one fold from that to its state.
//!
//! Everything serialised here is format 1, which every later version must still read, so a new field needs a default.
//! A few plain values from lower modules are saved as they are: `Spend`, `Charge`, `Budget`, `Prices`, `Transcript`,
//! `Schedule`, `Fact`, `FactFinding` and `SandboxKind`. The tests hold those to format 1 as well.

mod baseline;
mod changes;
mod evidence;
mod experiment;
mod gates;
mod header;
mod identity;
mod log;
mod measures;
mod notes;
mod progress;
mod projection;
mod proposal;
mod repricing;
mod ruling;
mod shards;
mod snapshot;
mod spending;
mod starts;
mod state;
#[cfg(test)]
mod tests;
mod trial;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub use baseline::{Baseline, ByRound, Costs, Results};
pub use changes::{Content, SavedChange, SavedChangeKind};
pub use evidence::{Ending, Evidence, Graded, Leftovers};
pub use experiment::Experiment;
pub use gates::{Gates, Requirement};
pub use header::{ArmInfo, Compare, Control, FORMAT, FactInfo, Header, MAX_REPEATS, MAX_ROUNDS, Mode, Shard, TaskInfo};
pub use identity::{Identity, Key, Part, fingerprint};
pub use log::{Attached, LOG_FILE, LOG_START, Log, LogLine};
pub use measures::CostUnit;
pub use progress::Progress;
pub use projection::Projection;
pub use proposal::{Citation, Proposal};
pub use ruling::{Moment, Ruling, Truth};
use serde::{Deserialize, Serialize};
pub use snapshot::{ReviewRun, Snapshot, SnapshotContent, SnapshotKey};
pub use spending::{Payer, Posting, SpendByPurpose, Unanswered, WorkId};
pub use starts::{ScriptPlace, Start, Starts};
pub use state::RunState;
pub use trial::{FactUse, Grades, Outcome, Purpose, Reception, Trial, TrialKey};

use crate::model::{Budget, Prices, Spend};
use crate::notes::FactFinding;

/// Where runs and baselines go, under the current folder.
pub const REPORTS: &str = "reports";
pub const BASELINES: &str = "baselines";

/// The folders that hold results, which no trial may see.
pub fn result_folders(out: Option<&Path>) -> io::Result<Vec<PathBuf>> {
    [Path::new(REPORTS), Path::new(BASELINES)].into_iter().chain(out).map(std::path::absolute).collect()
}

/// One line of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// Always the first line.
    Run(Box<Header>),
    /// The start of an invocation, and the most that the run may have spent by its end.
    Budget(Budget),
    /// A request that is about to be sent, at the worst that it could cost. That stands unless a charge for it follows.
    Sending(Box<Posting>),
    Charge(Box<Posting>),
    /// `[prices]` as a later invocation found it. They apply to the whole run.
    Prices(Prices),
    Snapshot(Box<Snapshot>),
    Trial(Box<Trial>),
    /// An attempt whose agent has finished, and whose checks have not. It is logged so that no stop can lose it.
    Ungraded(Box<Trial>),
    /// A judge's answers on the facts of a snapshot that is already logged.
    Judged {
        key: SnapshotKey,
        work: WorkId,
        facts: BTreeMap<String, FactFinding>,
        spend: Spend,
    },
    /// `[compare]` as a later invocation found it.
    Compare(Compare),
    /// Those that an invocation was given.
    Gates(Box<Gates>),
    /// Trouble after a trial was logged, such as a teardown that failed.
    Warning(String),
    /// What a model's name turned out to mean.
    Version {
        model: String,
        version: String,
    },
    /// The end of one invocation, which took `seconds`.
    Stop {
        stop: StopReason,
        seconds: f64,
    },
}

/// Why an invocation ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Finished,
    Budget,
    Interrupted,
    Fatal(String),
}

/// A task's or fact's name among all of a suite's.
pub fn qualified(scenario: &str, name: &str) -> String {
    if scenario.is_empty() { name.to_owned() } else { format!("{scenario}/{name}") }
}
