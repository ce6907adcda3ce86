//! The arguments of every command that goes back to a saved run's suite.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::record::{Header, Key, Part, RunState, result_folders};
use crate::run::Options;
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
    /// The run, today's suite with the run's model and tasks, and options for more work on it.
    /// `out` is a folder that trials must not see.
    pub fn load(&self, out: &Path) -> Result<(RunState, Suite, Options)> {
        let saved = RunState::read(&self.run)?;
        let hidden = [result_folders(Some(out))?, vec![std::path::absolute(&self.run)?]].concat();
        let path = self.suite_path(&saved.header)?;
        let overrides = Overrides {
            model: saved.header.identity.get(&Part::Agent(Key::Model)).map(|name| name.parse()).transpose()?,
            base_url: self.base_url.clone(),
            tasks: saved.header.tasks.iter().map(|task| task.full_name()).collect(),
            mode: saved.header.mode(),
            unconfined: self.no_sandbox,
            against: saved.header.revision.clone(),
        };
        let suite = Suite::load(&path, &overrides, &hidden)?;
        let saved = match saved.header.is_priced_otherwise(&suite.prices) {
            true => RunState::read_priced(&self.run, Some(&suite.prices))?,
            false => saved,
        };
        let options = Options {
            jobs: self.jobs.map(|jobs| jobs.0),
            budget_usd: self.budget.map(|usd| usd.0),
            ..Options::default()
        };
        Ok((saved, suite, options))
    }

    fn suite_path(&self, header: &Header) -> Result<PathBuf> {
        let remembered = [header.suite_path.as_ref().map(|path| self.run.join(path)), header.suite_typed.clone()];
        let path = self.suite.clone().or_else(|| remembered.into_iter().flatten().find(|path| path.is_file()));
        path.with_context(|| {
            format!("cannot find the suite {} from {}; name it with --suite", header.suite, self.run.display())
        })
    }
}
