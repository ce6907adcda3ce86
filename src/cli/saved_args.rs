//! The arguments of every command that goes back to a saved run's suite.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::record::{RunState, result_folders};
use crate::run::Options;
use crate::study;
use crate::suite::{Jobs, Overrides, Suite, Usd};

#[derive(clap::Args)]
pub struct SavedArgs {
    /// A run's folder
    pub run: PathBuf,
    /// Where the run's suite is, if it has moved
    #[arg(long, value_name = "SUITE")]
    suite: Option<PathBuf>,
    /// Reach the model at this address
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Trials at once
    #[arg(long, short, value_name = "N")]
    jobs: Option<Jobs>,
    /// Spend at most this much on it [default: 10]
    #[arg(long, value_name = "USD")]
    budget: Option<Usd>,
    /// Let trials and checks read and change whatever you can
    #[arg(long)]
    no_sandbox: bool,
    /// Print JSON, and nothing else, on stdout
    #[arg(long)]
    pub json: bool,
}

impl SavedArgs {
    /// The run, its suite as it is today, and options for more work on it. `out` is a folder that trials must not see.
    pub fn load(&self, out: &Path) -> Result<(RunState, Suite, Options)> {
        let saved = RunState::read(&self.run)?;
        let hidden = [result_folders(Some(out))?, vec![std::path::absolute(&self.run)?]].concat();
        let overrides =
            Overrides { base_url: self.base_url.clone(), unconfined: self.no_sandbox, ..Overrides::default() };
        let suite = study::suite_of(&saved.header, &self.run, self.suite.as_deref(), overrides, &hidden)?;
        let options = Options {
            jobs: self.jobs.map(|jobs| jobs.0),
            budget_usd: self.budget.map(|usd| usd.0),
            ..Options::default()
        };
        Ok((saved, suite, options))
    }
}
