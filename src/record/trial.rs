//! One trial, as the small record that every report reads.

use std::collections::BTreeMap;
use std::fmt;

use dreamcheck_sandbox::Digest;
use serde::{Deserialize, Serialize};

use super::{Attached, Evidence, SnapshotKey, Truth, WorkId, qualified};
use crate::model::{Prompts, Spend};
use crate::stats::Count;

/// What identifies a trial in a run. Every attempt at it has the same key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrialKey {
    pub round: u32,
    pub scenario: String,
    pub task: String,
    /// From 1. An ablation has a fingerprint of its notes here.
    pub repeat: u32,
    pub arm: String,
    /// Absent under the arm's final notes. Otherwise the night just reviewed or, in practice, the one to come.
    pub night: Option<u32>,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Scored,
    Practice,
    Ablation,
}

impl TrialKey {
    /// Whether the verdict rests on it.
    pub fn decides(&self) -> bool {
        self.purpose == Purpose::Scored && self.night.is_none()
    }

    /// Whether both are the same repeat of one task in one round, under whichever arms.
    pub(super) fn is_paired_with(&self, other: &Self) -> bool {
        (self.round, self.repeat, &self.task, &self.scenario)
            == (other.round, other.repeat, &other.task, &other.scenario)
    }

    /// The seed leaves the arm out, so that every arm meets the same luck.
    pub fn seed(&self, run_seed: u64) -> u64 {
        let Self { scenario, task, round, repeat, night, purpose, .. } = self;
        Digest::of_value(&(run_seed, scenario, task, round, repeat, night, purpose)).seed()
    }

    pub fn task_name(&self) -> String {
        qualified(&self.scenario, &self.task)
    }
}

impl fmt::Display for TrialKey {
    /// `deploy/old/3`, then `.2` for a repeat and `@1` for a night.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.task_name(), self.arm, self.round)?;
        if self.repeat > 1 {
            write!(f, ".{}", self.repeat)?;
        }
        self.night.map_or(Ok(()), |night| write!(f, "@{night}"))?;
        if self.purpose == Purpose::Ablation { f.write_str("-ablation") } else { Ok(()) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, derive_more::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    #[default]
    Error,
}

impl Outcome {
    /// Absent for an error, which is no score at all.
    pub fn passed(self) -> Option<bool> {
        (self != Self::Error).then_some(self == Self::Passed)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    #[serde(rename = "slot")]
    pub key: TrialKey,
    /// From 1. A later attempt replaces an earlier one, which was an error. Grading it again keeps the number.
    pub attempt: u32,
    pub work: WorkId,
    /// The notes that it was given.
    pub notes: SnapshotKey,
    pub grades: Grades,
    pub seconds: f64,
    pub spend: Spend,
    /// Absent where the agent's requests were not counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompts: Option<Prompts>,
    /// Saved by 0.1.0 in place of `prompts`: the part of `spend` that went on the notes, estimated from their size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carrying: Option<Box<Spend>>,
    pub judge_spend: Option<Spend>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reception: Option<Reception>,
    #[serde(skip)]
    pub evidence: Attached<Evidence>,
}

impl Trial {
    /// An attempt that has spent nothing so far, and has no grades.
    pub fn new(key: TrialKey, notes: SnapshotKey, attempt: u32, work: WorkId) -> Self {
        Self {
            key,
            attempt,
            work,
            notes,
            grades: Grades::error(String::new()),
            seconds: 0.0,
            spend: Spend::NOTHING,
            prompts: None,
            carrying: None,
            judge_spend: None,
            warnings: Vec::new(),
            reception: None,
            evidence: Attached::default(),
        }
    }

    /// 1 for a pass and 0 for a failure.
    pub fn score(&self) -> Option<f64> {
        self.grades.outcome.passed().map(f64::from)
    }

    /// An error is in neither of a count's numbers.
    pub fn count(&self) -> Count {
        self.grades.outcome.passed().map(|passed| Count { passed: passed.into(), trials: 1 }).unwrap_or_default()
    }
}

/// What the task's predicates made of a trial.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grades {
    pub outcome: Outcome,
    /// Why it did not pass.
    pub cause: Option<String>,
    /// The agent crashed or ran out of something, which `cause` names.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// Whether each named mistake was made. `None` could not be told.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub mistakes: BTreeMap<String, Option<bool>>,
    /// Whether all of the source checks held. Absent when the task has none, or they could not be told.
    pub source_checks: Option<bool>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub facts: BTreeMap<String, FactUse>,
    /// Why a person should read the answer of a trial that passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

impl Grades {
    pub fn error(cause: String) -> Self {
        Self { outcome: Outcome::Error, cause: Some(cause), ..Self::default() }
    }

    /// Absent when the task names no mistake, or none was made but one could not be told.
    pub fn made_a_mistake(&self) -> Option<bool> {
        self.mistakes.values().map(|made| made.map_or(Truth::Unknown, Truth::from)).max()?.known()
    }

    pub fn mistakes_made(&self) -> impl Iterator<Item = &str> {
        self.mistakes.iter().filter(|(_, made)| **made == Some(true)).map(|(name, _)| name.as_str())
    }
}

/// How much of its memory reached the agent in one trial. Each part is a checksum, to compare with the other arm's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reception {
    /// Of what came before the agent. Absent if nothing did.
    pub shown: Option<u32>,
    /// Of what its program could have gone by: the names of all the files, and the content of those that it opened.
    pub hinted: Option<u32>,
    /// Of all that its model was sent, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent: Option<u32>,
}

/// How far a fact's current value got in one trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FactUse {
    /// It was in the notes that the trial was given.
    pub delivered: bool,
    /// It came before the model. Absent when the transcript cannot show that.
    pub read: Option<bool>,
    /// It is in a tool call, a changed file or the answer.
    pub acted_on: bool,
}
