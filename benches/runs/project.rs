//! A scratch folder with a suite, in which the real binary runs with a cleared environment.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::measure::{self, Measured};

pub const SETTING: &str = "REGION=eu-west-1\n";
/// For a model that only answers.
pub const ANSWER_CHECK: &str = r#"{ answer = "eu-west-1" }"#;

/// How a run of two arms comes by its trials.
#[derive(Clone, Copy)]
pub struct Shape {
    pub rounds: usize,
    pub repeats: usize,
    pub tasks: usize,
    /// One arm gets a fresh review each round.
    pub reviewed: bool,
}

impl Shape {
    pub fn of_rounds(trials: usize) -> Self {
        Self { rounds: trials / 2, repeats: 1, tasks: 1, reviewed: false }
    }

    pub fn trials(self) -> usize {
        2 * self.rounds * self.repeats * self.tasks
    }
}

pub struct Project {
    folder: TempDir,
    shape: Shape,
}

impl Project {
    pub fn new(model: SocketAddr, shape: Shape, check: &str) -> Result<Self> {
        let Shape { rounds, repeats, tasks, reviewed } = shape;
        let review = if reviewed { "review = { command = ['true'], cost_usd = 0.001 }" } else { "" };
        let task = |number| {
            format!(
                "[tasks.t{number}]\nprompt = 'Find the region.'\nworkspace = 'workspace'\nchecks = [{check}]\nsolution = 'echo eu-west-1'\n"
            )
        };
        let suite = format!(
            "[agent]\nmodel = 'openai-compatible/stand-in'\nbase_url = 'http://{model}/v1'\n\
             [prices.stand-in]\ninput = 0.1\noutput = 0.5\n\
             [run]\nrounds = {rounds}\nrepeats = {repeats}\nbudget_usd = 1000\n\
             [arms.old]\nnotes = 'old.md'\n[arms.reviewed]\nnotes = 'new.md'\n{review}\n{}",
            (0..tasks).map(task).collect::<String>()
        );
        let project = Self { folder: TempDir::new()?, shape };
        ["suite/workspace", "home", "tmp"].iter().try_for_each(|folder| fs::create_dir_all(project.path(folder)))?;
        fs::write(project.path("suite/suite.toml"), suite)?;
        fs::write(project.path("suite/old.md"), "Staging is in us-east-1.\n")?;
        fs::write(project.path("suite/new.md"), "Staging is in eu-west-1.\n")?;
        fs::write(project.path("suite/workspace/config.env"), SETTING)?;
        Ok(project)
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn launcher(&self) -> Result<Command> {
        let mut launcher = measure::launcher()?;
        launcher.current_dir(&self.folder).env_clear().env("PATH", "/usr/bin:/bin");
        launcher.env("HOME", self.path("home")).env("TMPDIR", self.path("tmp"));
        Ok(launcher)
    }

    /// `args` are split at white space.
    pub fn dreamcheck(&self, args: &str, code: i32) -> Result<Measured> {
        measure::measure(self.launcher()?.arg(env!("CARGO_BIN_EXE_dreamcheck")).args(args.split_whitespace()), code)
    }

    /// Runs or resumes the suite into `out`, and makes sure that every trial has its result.
    pub fn run(&self, jobs: usize) -> Result<Measured> {
        let measured = self.dreamcheck(&format!("run suite --out out --no-early-stop --jobs {jobs}"), 0)?;
        ensure!(self.total("passed")? + self.total("failed")? == self.shape.trials(), "some trials have no result");
        Ok(measured)
    }

    /// As [`Self::run`], from nothing, and every trial must pass.
    pub fn run_afresh(&self, jobs: usize) -> Result<Measured> {
        fs::remove_dir_all(self.path("out")).ok();
        let measured = self.run(jobs)?;
        ensure!(self.total("failed")? == 0, "some trials failed");
        Ok(measured)
    }

    fn total(&self, count: &str) -> Result<usize> {
        let report: Value = serde_json::from_slice(&fs::read(self.path("out/report.json"))?)?;
        let arms = report["arms"].as_array().into_iter().flatten();
        Ok(arms.filter_map(|arm| arm[count].as_u64()).sum::<u64>() as usize)
    }
}
