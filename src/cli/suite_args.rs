//! The arguments of every command that takes a suite.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::model::ModelName;
use crate::record::{Mode, result_folders};
use crate::suite::{Overrides, Suite};

#[derive(clap::Args)]
pub struct SuiteArgs {
    /// A folder with a suite.toml, or that file
    pub suite: PathBuf,
    /// Use this model in place of the suite's, such as anthropic/claude-haiku-4-5
    #[arg(long)]
    model: Option<ModelName>,
    /// Reach the model at this address
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Only these tasks or scenarios
    #[arg(long = "task", value_name = "NAME", value_delimiter = ',')]
    tasks: Vec<String>,
    /// Let trials read and change whatever you can
    #[arg(long)]
    no_sandbox: bool,
}

impl SuiteArgs {
    /// `out` is a folder of results that trials must not see.
    pub fn load(&self, out: Option<&Path>, mode: Mode) -> Result<Suite> {
        self.load_with(out, Overrides { mode, ..Overrides::default() })
    }

    pub fn load_with(&self, out: Option<&Path>, overrides: Overrides) -> Result<Suite> {
        let overrides = Overrides {
            model: self.model.clone(),
            base_url: self.base_url.clone(),
            tasks: self.tasks.clone(),
            unconfined: self.no_sandbox,
            ..overrides
        };
        let suite = Suite::load(&self.suite, &overrides, &result_folders(out)?)?;
        let has_a_model = !suite.models().is_empty() || suite.fact_judge.spec().is_ok();
        ensure!(self.base_url.is_none() || has_a_model, "--base-url needs a model; add --model");
        Ok(suite)
    }
}
