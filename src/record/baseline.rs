//! A baseline: one arm's results in a saved run, small enough to keep in git.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::{CostUnit, FORMAT, Header, Identity, MAX_REPEATS, RunState, Trial};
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
    /// How many made each of its mistakes. 0.1.0 saved neither this nor `cost`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub mistakes: BTreeMap<String, BTreeMap<String, ByRound<u32>>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Costs>,
    pub identity: Identity,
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

/// The compared arm's results, by task and in order of round.
pub struct Results<'a> {
    header: &'a Header,
    tasks: HashMap<String, Vec<&'a Trial>>,
}

impl<'a> Results<'a> {
    pub fn of(state: &'a RunState) -> Self {
        let header = &state.header;
        let results =
            state.scored(u32::MAX).filter(|trial| trial.key.arm == header.compare.arm && trial.score().is_some());
        Self { header, tasks: results.into_group_map_by(|trial| trial.key.task_name()) }
    }

    /// Absent if the cost of some result is unknown.
    pub fn costs(&self, unit: CostUnit) -> Option<Costs> {
        let share = |trial: &Trial| Some(trial.measured(Measure::Cost, unit)? / f64::from(self.header.repeats));
        let tasks = self.tasks.keys().map(|task| Some((task.clone(), ByRound(self.sums(task, share)?))));
        Some(Costs { unit, tasks: tasks.collect::<Option<_>>()? })
    }

    /// Absent if that could not be told of some result.
    pub fn made(&self, task: &str, mistake: &str) -> Option<ByRound<u32>> {
        self.counts(task, |trial| trial.made(mistake))
    }

    fn counts(&self, task: &str, value: impl Fn(&Trial) -> Option<f64>) -> Option<ByRound<u32>> {
        Some(ByRound(self.sums(task, value)?.into_iter().map(|sum| sum as u32).collect()))
    }

    fn sums(&self, task: &str, value: impl Fn(&Trial) -> Option<f64>) -> Option<Vec<f64>> {
        let rounds = self.tasks.get(task)?.chunk_by(|one, next| one.key.round == next.key.round);
        rounds.map(|round| round.iter().map(|trial| value(trial)).sum()).collect()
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
        let results = Results::of(state);
        let passes = results.tasks.keys().filter_map(|task| Some((task.clone(), results.counts(task, Trial::score)?)));
        let mistakes = header.tasks.iter().filter(|task| !task.mistakes.is_empty()).map(|task| {
            let made = |name: &String| Some((name.clone(), results.made(&task.full_name(), name)?));
            (task.full_name(), task.mistakes.iter().filter_map(made).collect())
        });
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
            mistakes: mistakes.collect(),
            cost: results.costs(CostUnit::Tokens).or_else(|| results.costs(CostUnit::Usd)),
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
        let mut costs = baseline.cost.iter().flat_map(|cost| cost.tasks.values());
        let are_sound = |costs: &ByRound<f64>| {
            costs.0.len() == baseline.rounds as usize && costs.0.iter().all(|cost| (0.0..f64::MAX).contains(cost))
        };
        ensure!(
            baseline.mistakes.values().flat_map(BTreeMap::values).all(is_sound) && costs.all(are_sound),
            "{}: its mistakes or costs are damaged",
            not_one()
        );
        Ok(baseline)
    }
}
