//! A baseline: one arm's passes in a saved run, small enough to keep in git.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::{FORMAT, Header, Identity, MAX_REPEATS, Outcome, RunState};
use crate::text;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub format: u32,
    pub suite: String,
    pub agent: String,
    pub arm: String,
    /// The arm got a fresh review each round.
    pub redrawn: bool,
    pub rounds: u32,
    pub repeats: u32,
    /// How many of each task's repeats passed, round by round.
    pub passes: BTreeMap<String, Passes>,
    pub identity: Identity,
}

/// Written on one line, as "1 1 0 1", so that a diff has a line for each task.
#[derive(Clone, Debug, derive_more::Display, SerializeDisplay, DeserializeFromStr)]
#[display("{}", _0.iter().format(" "))]
pub struct Passes(pub Vec<u32>);

impl FromStr for Passes {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.split_whitespace().map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Baseline {
    /// Refuses a run that makes no baseline, however it ends.
    pub fn ensure_possible(header: &Header) -> Result<()> {
        ensure!(
            header.shard.is_none(),
            "one shard makes no baseline; give every shard to `dreamcheck report --save-baseline`"
        );
        ensure!(!header.tasks.is_empty(), "reviews alone make no baseline; save one from `dreamcheck run`");
        header.ensure_fixed_length()
    }

    pub fn of(state: &RunState) -> Result<Self> {
        let header = &state.header;
        Self::ensure_possible(header)?;
        ensure!(state.is_complete(state.progress()), "an incomplete run makes no baseline");
        let rounds = header.schedule.limit();
        let none_yet = Passes(vec![0; rounds as usize]);
        let mut passes: BTreeMap<_, _> = header.tasks.iter().map(|task| (task.full_name(), none_yet.clone())).collect();
        for trial in state
            .scored(rounds)
            .filter(|trial| trial.key.arm == header.compare.arm && trial.grades.outcome == Outcome::Passed)
        {
            passes.entry(trial.key.task_name()).and_modify(|passes| passes.0[trial.key.round as usize - 1] += 1);
        }
        Ok(Self {
            format: FORMAT,
            suite: header.suite.clone(),
            agent: header.agent.clone(),
            arm: header.compare.arm.clone(),
            redrawn: header.is_redrawn(&header.compare.arm),
            repeats: header.repeats,
            identity: header.identity.clone(),
            rounds,
            passes,
        })
    }

    pub fn tasks_missing_from(&self, header: &Header) -> Vec<String> {
        let tasks: HashSet<_> = header.tasks.iter().map(|task| task.full_name()).collect();
        self.passes.keys().filter(|task| !tasks.contains(*task)).cloned().collect()
    }

    pub fn read(path: &Path) -> Result<Self> {
        let not_one = || format!("{} is not a baseline; save it again with --save-baseline", path.display());
        let baseline: Self = serde_json::from_str(&text::read(path)?).with_context(not_one)?;
        ensure!(baseline.format <= FORMAT, "{} is from a later dreamcheck; upgrade to read it", path.display());
        ensure!(
            (1..=MAX_REPEATS).contains(&baseline.repeats),
            "{}: its repeats are not from 1 to {MAX_REPEATS}",
            not_one()
        );
        let is_sound = |passes: &Passes| {
            passes.0.len() == baseline.rounds as usize && passes.0.iter().all(|&passed| passed <= baseline.repeats)
        };
        ensure!(baseline.passes.values().all(is_sound), "{}: its passes do not fit its rounds and repeats", not_one());
        Ok(baseline)
    }
}
