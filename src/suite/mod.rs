//! From `suite.toml` to a [`Suite`] in which everything named exists and makes sense.

mod against;
mod arms;
mod claims;
mod fact_judge;
mod identity;
mod keys;
mod live_files;
mod load;
mod models;
mod schema;
mod settings;
mod tasks;
#[cfg(test)]
mod tests;
mod toml_file;
mod used_files;
mod workspaces;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dreamcheck_sandbox::{Policy, Workspace};
pub use fact_judge::FactJudge;
use indexmap::IndexMap;
use itertools::Itertools;
pub use live_files::LiveFiles;
pub use schema::json_schema;
pub use settings::{Jobs, Rounds, RunSettings, Usd};
pub use toml_file::SuiteError;

use crate::agent::Agent;
use crate::model::{ModelName, ModelSpec, Prices};
use crate::notes::{Background, Fact, Notes};
use crate::pattern::Pattern;
use crate::predicate::Predicate;
use crate::record::{Compare, Mode, SnapshotKey};
use crate::review::Method;
use crate::transcript::Session;

pub struct Suite {
    pub name: String,
    /// Absolute, as is `folder`.
    pub file: PathBuf,
    pub folder: PathBuf,
    pub agent: Agent,
    /// The agent's model. A `command` agent may have none.
    pub model: Option<ModelSpec>,
    /// The judge's model, if anything asks a judge.
    pub judge: Option<ModelSpec>,
    pub fact_judge: FactJudge,
    pub timeout: Duration,
    /// For each `setup`, `teardown`, `script` and `judge`.
    pub script_timeout: Duration,
    /// Every scenario has the same arms, in the same order.
    pub scenarios: Vec<Scenario>,
    /// The scored tasks that `--task` did not choose, by their full names.
    pub left_out: Vec<String>,
    pub compare: Compare,
    /// The commit that `--against` named.
    pub revision: Option<String>,
    pub run: RunSettings,
    pub prices: Prices,
    pub sandbox: Policy,
    pub workspace_keys: keys::WorkspaceKeys,
    /// The suite's file, its notes and sessions, and the run's folders.
    inputs_and_runs: Vec<PathBuf>,
}

/// What the command line changes in a suite.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub model: Option<ModelName>,
    pub base_url: Option<String>,
    /// Keep only these tasks or scenarios.
    pub tasks: Vec<String>,
    pub mode: Mode,
    /// For `--no-sandbox`.
    pub unconfined: bool,
    /// Compare the notes on disk with those at this git revision.
    pub against: Option<String>,
}

pub struct Scenario {
    /// Empty for the tasks and facts of `suite.toml` itself.
    pub name: String,
    pub arms: Vec<Arc<Arm>>,
    pub tasks: Vec<Arc<Task>>,
    pub facts: IndexMap<String, Fact>,
}

pub struct Arm {
    pub name: String,
    pub system: String,
    /// The notes before any review.
    pub notes: Notes,
    pub transcripts: Arc<[Session]>,
    /// The arm whose notes this one's match in size.
    pub placebo: Option<usize>,
    pub review: Option<Review>,
    /// What it cost to review `notes` elsewhere.
    pub declared: Option<DeclaredReview>,
}

#[derive(Clone, Copy)]
pub struct DeclaredReview {
    pub cost_usd: Option<f64>,
    pub seconds: Option<f64>,
}

pub struct Review {
    pub method: Method,
    pub model: Option<ModelSpec>,
    pub nights: Vec<Night>,
    /// One review serves every round.
    pub once: bool,
    /// The tasks also run after each earlier night, unscored.
    pub tasks_each_night: bool,
    /// The cost of a night, where it cannot be metered.
    pub cost_usd: Option<f64>,
    pub timeout: Duration,
}

pub enum Night {
    Sessions(Arc<[Session]>),
    /// The agent's own attempts at the practice tasks.
    Practice,
}

pub struct Task {
    pub name: String,
    pub prompts: Vec<String>,
    pub workspace: Workspace,
    pub setup: Option<String>,
    pub teardown: Option<String>,
    pub checks: Vec<Predicate>,
    pub mistakes: IndexMap<String, Predicate>,
    pub source_checks: Vec<Predicate>,
    pub solution: Option<String>,
    /// The name and current value of each fact that it depends on.
    pub facts: Vec<(String, Pattern)>,
    /// Never scored.
    pub practice: bool,
}

impl Suite {
    /// What could not be read in the sessions, once each.
    pub fn session_warnings(&self) -> Vec<String> {
        let sessions = self.scenarios.iter().flat_map(Scenario::sessions);
        sessions.flat_map(|session| &session.warnings).unique().cloned().collect()
    }

    pub fn repeats(&self) -> u32 {
        self.run.repeats.map_or(1, |repeats| repeats.0)
    }

    /// What a scenario's fact is read against in one set of notes: the arm's own notes before its review, and
    /// those of the arm that it is compared against.
    pub fn background(&self, scenario: &Scenario, name: &str, key: &SnapshotKey) -> Background {
        let arm = |name: &String| scenario.arms.iter().find(|arm| arm.name == *name);
        let reviewed = arm(&key.arm).filter(|_| key.night > 0);
        let against = self.compare.against.as_ref().filter(|against| **against != key.arm).and_then(arm);
        let method = reviewed.and_then(|arm| arm.review.as_ref()).map(|review| &review.method);
        let values = scenario.facts.values().flat_map(|fact| fact.current().into_iter().chain(fact.outdated()));
        Background {
            name: name.to_owned(),
            earlier: reviewed.into_iter().chain(against).map(|arm| arm.notes.clone()).collect(),
            other_values: values.cloned().collect(),
            is_by_propose: matches!(method, Some(Method::Propose { .. })),
        }
    }

    /// Every model that a run would call, once each.
    pub fn models(&self) -> Vec<&ModelSpec> {
        let has_tasks = self.scenarios.iter().any(|scenario| !scenario.tasks.is_empty());
        let agent = if has_tasks { self.model.as_ref() } else { None };
        let reviewers = self.scenarios[0].arms.iter().filter_map(|arm| arm.review.as_ref()?.model.as_ref());
        let mut models = Vec::new();
        for model in agent.into_iter().chain(reviewers).chain(&self.judge) {
            if !models.contains(&model) {
                models.push(model);
            }
        }
        models
    }
}

impl Scenario {
    pub fn nights(&self) -> impl Iterator<Item = &Night> {
        self.arms.iter().filter_map(|arm| arm.review.as_ref()).flat_map(|review| &review.nights)
    }

    /// The sessions that any arm reviews or is given.
    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        let reviewed = self.nights().flat_map(|night| match night {
            Night::Sessions(sessions) => &sessions[..],
            Night::Practice => &[],
        });
        reviewed.chain(self.arms.iter().flat_map(|arm| &*arm.transcripts))
    }

    pub fn scored_tasks(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.tasks.iter().filter(|task| !task.practice)
    }

    /// The text that its facts plant to test a review, and that masking must therefore spare.
    pub fn planted(&self) -> Vec<Pattern> {
        self.facts.values().filter_map(Fact::planted).cloned().collect()
    }

    /// Whether the arm's notes are drawn afresh in each round.
    pub fn is_redrawn(&self, arm: &Arm) -> bool {
        let reviewed = arm.placebo.map_or(arm, |matched| &self.arms[matched]);
        reviewed.review.as_ref().is_some_and(|review| !review.once)
    }
}

impl Task {
    pub fn predicates(&self) -> impl Iterator<Item = &Predicate> {
        self.checks.iter().chain(self.mistakes.values()).chain(&self.source_checks)
    }

    fn check_scripts(&self) -> impl Iterator<Item = &str> {
        self.predicates().flat_map(Predicate::scripts)
    }

    fn hooks(&self) -> impl Iterator<Item = &str> {
        self.setup.iter().chain(&self.teardown).map(String::as_str)
    }
}
