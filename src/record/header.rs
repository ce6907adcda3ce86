//! The log's first record: what the run is, frozen before anything is spent.

use std::collections::HashSet;
use std::path::PathBuf;
use std::str::FromStr;

use derive_more::Display;
use dreamcheck_sandbox::SandboxKind;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::{Entry, Identity, Part, TrialKey, fingerprint, qualified};
use crate::model::Prices;
use crate::notes::Fact;
use crate::stats::{Basis, Rule, Schedule};

pub const FORMAT: u32 = 1;
pub const MAX_ROUNDS: u32 = 1_000_000;
pub const MAX_REPEATS: u32 = 10_000;
/// Far more than any review could get through.
const MAX_NIGHTS: u32 = 100_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    /// The version of dreamcheck that began the run.
    pub version: String,
    pub started: jiff::Timestamp,
    pub suite: String,
    /// The suite's path from the run's folder, unless that would spell out a path of this machine.
    pub suite_path: Option<PathBuf>,
    /// The suite's path from the folder that the run was started in, if it lies under that.
    pub suite_typed: Option<PathBuf>,
    /// The agent and its model, for people.
    pub agent: String,
    pub sandbox: SandboxKind,
    pub seed: u64,
    /// The suite names the seed. Otherwise it was drawn, and a resumed run keeps its own.
    #[serde(skip)]
    pub is_seed_fixed: bool,
    pub schedule: Schedule,
    pub repeats: u32,
    pub shard: Option<Shard>,
    pub compare: Compare,
    /// For `--against`, the commit that the arm `base` has its notes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    pub arms: Vec<ArmInfo>,
    pub scenarios: Vec<String>,
    /// The scored tasks.
    pub tasks: Vec<TaskInfo>,
    /// The suite's other scored tasks, which `--task` did not choose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    pub facts: Vec<FactInfo>,
    pub identity: Identity,
    /// Absent in a run that 0.1.0 began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
    /// What could not be read in the sessions.
    pub warnings: Vec<String>,
    /// Its trials were made in another run, and graded again.
    pub regraded: bool,
    /// It ends as soon as it is known to have no experiment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stops_without_experiment: bool,
}

/// `[compare]` with its defaults filled in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Compare {
    pub arm: String,
    /// Absent when there is no other arm to compare with.
    pub against: Option<String>,
    /// Absent in a run that 0.1.0 began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measure: Option<Basis>,
    pub margin: f64,
    pub failure_cost_usd: Option<f64>,
    pub tasks_per_review: Option<f64>,
    pub relevant_share: Option<f64>,
}

impl Compare {
    pub fn rule(&self) -> Rule {
        Rule { basis: self.measure, margin: self.margin }
    }

    /// The same for a saved run. One that 0.1.0 began keeps its rule, since its looks were made under it.
    pub fn continuing(self, saved: &Self) -> Self {
        Self { measure: saved.measure.and(self.measure), ..self }
    }
}

/// What a run does in each round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Reviews, then trials.
    #[default]
    Trials,
    /// Reviews alone, as for `dreamcheck review`. No task is scored.
    ReviewsOnly,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArmInfo {
    pub name: String,
    /// Its notes are drawn afresh in each round.
    pub redrawn: bool,
    /// How many nights its review has; 0 when dreamcheck runs none.
    pub nights: u32,
    pub control: Option<Control>,
    /// Its system prompt is not that of the arm that it is compared against.
    pub own_system: bool,
    /// Its agent is given raw sessions to search.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_sessions: bool,
}

/// A way of doing without a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    NoNotes,
    Transcripts,
    Placebo,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskInfo {
    pub scenario: String,
    pub name: String,
    pub prompts: Vec<String>,
    pub mistakes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FactInfo {
    pub scenario: String,
    pub name: String,
    pub fact: Fact,
}

impl TaskInfo {
    pub fn full_name(&self) -> String {
        qualified(&self.scenario, &self.name)
    }
}

impl Header {
    /// For a log of one round, with no arms and no tasks, that is begun now.
    pub fn new(name: &str, seed: Option<u64>) -> Self {
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            started: jiff::Timestamp::now(),
            suite: name.into(),
            seed: seed.unwrap_or_else(|| rand::random::<u32>().into()),
            is_seed_fixed: seed.is_some(),
            schedule: Schedule::new(1, false, false),
            repeats: 1,
            ..Self::default()
        }
    }

    /// Format 1 saves a run of reviews alone as one with no tasks.
    pub fn mode(&self) -> Mode {
        if self.tasks.is_empty() { Mode::ReviewsOnly } else { Mode::Trials }
    }

    /// The arm that the verdict compares with, if the run can have a verdict.
    pub fn against(&self) -> Option<&str> {
        match self.mode() {
            Mode::Trials => self.compare.against.as_deref(),
            Mode::ReviewsOnly => None,
        }
    }

    pub fn is_redrawn(&self, arm: &str) -> bool {
        self.arm(arm).is_some_and(|arm| arm.redrawn)
    }

    /// Whether a header read from a file is one that a run could have written. Reports rely on it.
    pub(super) fn is_sound(&self) -> bool {
        let scenarios: HashSet<_> = self.scenarios.iter().collect();
        let looks = self.schedule.looks();
        !looks.is_empty()
            && looks.iter().all(|round| (1..=MAX_ROUNDS).contains(round))
            && (1..=MAX_REPEATS).contains(&self.repeats)
            && self.arms.iter().all(|arm| arm.nights <= MAX_NIGHTS)
            && (self.has_arms_of(&self.compare) || self.arms.is_empty() && self.tasks.is_empty())
            && self.tasks.iter().all(|task| scenarios.contains(&task.scenario))
    }

    /// Whether an entry read from a file can be one of this run's, whose tasks are called `tasks`.
    pub(super) fn has_place_for(&self, entry: &Entry, tasks: &HashSet<String>) -> bool {
        match entry {
            Entry::Trial(trial) if trial.key.decides() => {
                let TrialKey { round, repeat, arm, .. } = &trial.key;
                let has_its_notes = self.arm(arm).is_some_and(|arm| trial.notes.night <= arm.nights);
                *round >= 1
                    && (1..=self.repeats).contains(repeat)
                    && has_its_notes
                    && tasks.contains(&trial.key.task_name())
            }
            Entry::Compare(compare) => self.has_arms_of(compare),
            _ => true,
        }
    }

    pub fn has_arms_of(&self, compare: &Compare) -> bool {
        compare.against.iter().chain([&compare.arm]).all(|name| self.arm(name).is_some())
    }

    /// The rounds that this log is to hold.
    pub fn rounds(&self) -> impl Iterator<Item = u32> + use<> {
        let Shard { index, of } = self.shard.unwrap_or(Shard { index: 1, of: 1 });
        (index..=self.schedule.limit()).step_by(of as usize)
    }

    /// The number of the last of this log's first so many rounds.
    pub fn last_of(&self, rounds: u32) -> u32 {
        self.rounds().take(rounds as usize).last().unwrap_or_default()
    }

    /// A baseline needs a run of fixed length, because one that may stop early is biased towards its lucky rounds.
    pub fn ensure_fixed_length(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.schedule.is_fixed(),
            "a baseline needs a run of fixed length; make one with --no-early-stop"
        );
        Ok(())
    }

    /// Scored trials of one arm in one round.
    pub fn trials_per_arm(&self) -> usize {
        self.tasks.len() * self.repeats as usize
    }

    pub fn trials_per_round(&self) -> usize {
        self.trials_per_arm() * self.arms.len()
    }

    pub fn arm(&self, name: &str) -> Option<&ArmInfo> {
        self.arms.iter().find(|arm| arm.name == name)
    }

    /// Whether the run's charges were made at other prices than these.
    pub fn is_priced_otherwise(&self, prices: &Prices) -> bool {
        match &self.prices {
            Some(own) => own != prices,
            None => self.identity.get(&Part::Prices).is_some_and(|own| own != fingerprint(prices).to_string()),
        }
    }

    /// Why the run cannot go on as `today`: [`Self::changes`], with the shard and the seed.
    pub fn changes_on_resume(&self, today: &Self) -> Vec<String> {
        let mut changes = self.changes(today);
        if self.shard != today.shard {
            changes.push("the shard".into());
        }
        if today.is_seed_fixed && self.seed != today.seed {
            changes.push("the seed".into());
        }
        changes
    }

    /// The parts of the experiment that differ, by name. Shards of one run differ in none.
    pub fn changes(&self, other: &Self) -> Vec<String> {
        let pairing =
            |header: &Self| (header.compare.arm.clone(), header.compare.against.clone(), header.compare.margin);
        let (limit, other_limit) = (self.schedule.limit(), other.schedule.limit());
        let mut changes = Vec::new();
        if limit != other_limit {
            changes.push(format!("rounds ({limit}, not {other_limit})"));
        } else if self.schedule.looks() != other.schedule.looks() {
            changes.push("early stopping".into());
        }
        if self.repeats != other.repeats {
            changes.push("repeats".into());
        }
        if pairing(self) != pairing(other) || self.compare.measure.is_some_and(|own| Some(own) != other.compare.measure)
        {
            changes.push("compare".into());
        }
        changes.extend(self.identity.changes(&other.identity).iter().map(Part::to_string));
        changes
    }
}

/// Shard `index` of `of`, counted from 1, takes every `of`th round from round `index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, SerializeDisplay, DeserializeFromStr)]
#[display("{index}/{of}")]
pub struct Shard {
    pub index: u32,
    pub of: u32,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard = text
            .split_once('/')
            .and_then(|(index, of)| Some(Self { index: index.parse().ok()?, of: of.parse().ok()? }));
        shard
            .filter(|shard| (1..=shard.of).contains(&shard.index))
            .ok_or("expected K/N with K from 1 to N, such as 2/8")
    }
}
