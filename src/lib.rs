//! Measures whether reviewing an agent's memory improves its next decisions, and what that costs.
//!
//! Most people want the `dreamcheck` command. The library does its two main jobs from Rust: [`run`] a suite, and
//! [`report`](report()) on a saved run.
//!
//! ```no_run
#![doc = include_str!("../examples/verdict.rs")]
//! ```

mod agent;
mod either;
mod halt;
mod markdown;
mod pattern;
mod review;
mod run;
mod secrets;
mod study;
mod suite;
mod text;

// Reachable for the binary, the tests and the benchmarks. They are no part of the API, and change freely.
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod notes;
#[doc(hidden)]
pub mod predicate;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod stats;
#[doc(hidden)]
pub mod transcript;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use dreamcheck_sandbox::blocking;
#[doc(inline)]
pub use dreamcheck_sandbox::init;
use record::RunState;
pub use report::{ArmTotals, Comparison, Report};
pub use run::Options;
use run::{Prepared, Roles, rounds};
pub use stats::{Conclusion, Verdict};
use suite::{Overrides, Suite};

/// Runs a suite until the verdict is in, with its log in `out`. If `out` holds a run of that suite, it is resumed.
///
/// An error means that nothing was spent. A run that stops at its budget, or on an outage, gives a report that is
/// not [`complete`](Report::complete).
pub async fn run(suite: impl AsRef<Path>, out: impl AsRef<Path>, options: &Options) -> Result<Report> {
    let (suite, hidden) = (suite.as_ref().to_owned(), record::result_folders(Some(out.as_ref()))?);
    let suite = blocking(move || Suite::load(&suite, &Overrides::default(), &hidden)).await?;
    let prepared = Prepared::new(suite, options, Roles::All, Arc::new(|_| ())).await?;
    let runner = prepared.open(&std::path::absolute(out)?, Box::new(|_, _| ()))?;
    let state = runner.journal.supervise(rounds::run(&runner), std::future::pending()).await;
    Report::of(&state, &record::Gates::default())
}

/// The report on a saved run, or on all the shards of one. It serialises as `report.json`.
pub fn report(runs: &[PathBuf]) -> Result<Report> {
    Report::of(&RunState::read_all(runs)?.into(), &record::Gates::default())
}
