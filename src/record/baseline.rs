//! A baseline: one arm's results in a saved run, small enough to keep in git.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::{CostUnit, FORMAT, Header, Identity, MAX_REPEATS, RunState, TaskInfo, Trial};
use crate::stats::Measure;
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    pub passes: BTreeMap<String, ByRound<u32>>,
    /// For the tasks that name any. One that 0.1.0 saved has none, and no cost.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub mistakes: BTreeMap<String, Mistakes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Costs>,
    pub identity: Identity,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mistakes {
    pub names: Vec<String>,
    /// How many of the task's repeats made any of them.
    pub made: ByRound<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    /// Tokens where they are known, so that a change of prices is not taken for a change in the agent.
    pub unit: CostUnit,
    /// The mean for one trial.
    pub tasks: BTreeMap<String, ByRound<f64>>,
}

/// Written on one line, as "1 1 0 1", so that a diff has a line for each task.
#[derive(Clone, Debug, PartialEq, SerializeDisplay, DeserializeFromStr)]
pub struct ByRound<T: Display + FromStr<Err: Display>>(pub Vec<T>);

impl<T: Display + FromStr<Err: Display>> Display for ByRound<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format(" ").fmt(f)
    }
}

impl<T: Display + FromStr<Err: Display>> FromStr for ByRound<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.split_whitespace().map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl RunState {
    /// The compared arm's sum in each round, by task. A task is absent if one of its results lacks the measure.
    pub fn sums(&self, measure: Measure, unit: CostUnit) -> BTreeMap<String, Vec<f64>> {
        let results =
            self.scored(u32::MAX).filter(|trial| trial.key.arm == self.header.compare.arm && trial.score().is_some());
        let of_task = |(task, trials): (String, Vec<&Trial>)| {
            let rounds = trials.chunk_by(|one, next| one.key.round == next.key.round);
            let sums = rounds.map(|round| round.iter().map(|trial| trial.measured(measure, unit)).sum::<Option<f64>>());
            Some((task, sums.collect::<Option<_>>()?))
        };
        results.into_group_map_by(|trial| trial.key.task_name()).into_iter().filter_map(of_task).collect()
    }

    /// Absent if the cost of some result is unknown.
    pub fn costs(&self, unit: CostUnit) -> Option<Costs> {
        let mean = |sums: Vec<f64>| ByRound(sums.iter().map(|sum| sum / f64::from(self.header.repeats)).collect());
        let tasks: BTreeMap<_, _> =
            self.sums(Measure::Cost, unit).into_iter().map(|(task, sums)| (task, mean(sums))).collect();
        (tasks.len() == self.header.tasks.len()).then_some(Costs { unit, tasks })
    }

    /// For the tasks in which every result could be told.
    pub fn mistakes(&self) -> BTreeMap<String, Mistakes> {
        let mut sums = self.sums(Measure::Mistakes, CostUnit::Tokens);
        let of_task = |task: &TaskInfo| {
            let (name, made) = sums.remove_entry(&task.full_name())?;
            Some((name, Mistakes { names: task.mistakes.clone(), made: counts(made) }))
        };
        self.header.tasks.iter().filter_map(of_task).collect()
    }
}

fn counts(sums: Vec<f64>) -> ByRound<u32> {
    ByRound(sums.into_iter().map(|sum| sum as u32).collect())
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
        let passes = state.sums(Measure::Passed, CostUnit::Tokens).into_iter().map(|(task, sums)| (task, counts(sums)));
        Ok(Self {
            format: FORMAT,
            suite: header.suite.clone(),
            agent: header.agent.clone(),
            arm: header.compare.arm.clone(),
            redrawn: header.is_redrawn(&header.compare.arm),
            repeats: header.repeats,
            identity: header.identity.clone(),
            rounds,
            passes: passes.collect(),
            mistakes: state.mistakes(),
            cost: state.costs(CostUnit::Tokens).or_else(|| state.costs(CostUnit::Usd)),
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
        let is_sound = |passes: &ByRound<u32>| {
            passes.0.len() == baseline.rounds as usize && passes.0.iter().all(|&passed| passed <= baseline.repeats)
        };
        ensure!(baseline.passes.values().all(is_sound), "{}: its passes do not fit its rounds and repeats", not_one());
        let mut costs = baseline.cost.iter().flat_map(|cost| cost.tasks.values()).flat_map(|costs| &costs.0);
        ensure!(
            baseline.mistakes.values().all(|mistakes| is_sound(&mistakes.made))
                && costs.all(|cost| (0.0..f64::MAX).contains(cost)),
            "{}: its mistakes or costs are damaged",
            not_one()
        );
        Ok(baseline)
    }
}
