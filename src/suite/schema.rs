//! `suite.toml` and `scenario.toml` as they are written. The doc comments here are the JSON Schema's help text.

use std::path::PathBuf;

use dreamcheck_sandbox::Network;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::settings::{Amount, Bounded, Fraction, RunSettings, Timeout, Usd};
use crate::agent::{Cli, Delivery};
use crate::either::{OneOrMany, TextOr};
use crate::model::{ModelName, Prices};
use crate::notes::Fact;
use crate::predicate::Predicate;
use crate::stats::Basis;

pub fn json_schema() -> schemars::Schema {
    schemars::schema_for!(SuiteFile)
}

/// A dreamcheck suite. Paths are relative to this file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Suite")]
pub struct SuiteFile {
    /// Folders that each hold a `scenario.toml` of tasks and facts. The arms' paths resolve inside each.
    pub scenarios: Option<Vec<String>>,
    pub agent: Option<AgentTable>,
    /// The ways of giving the agent notes. An empty table has none.
    #[serde(default)]
    pub arms: IndexMap<String, ArmTable>,
    #[serde(default)]
    pub tasks: IndexMap<String, TaskTable>,
    /// What a review should write down, replace or leave out.
    #[serde(default)]
    pub facts: IndexMap<String, Fact>,
    pub compare: Option<CompareTable>,
    pub run: Option<RunSettings>,
    pub judge: Option<JudgeTable>,
    /// Dollars per million tokens, by model.
    pub prices: Option<Prices>,
    pub sandbox: Option<SandboxTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScenarioFile {
    #[serde(default)]
    pub tasks: IndexMap<String, TaskTable>,
    #[serde(default)]
    pub facts: IndexMap<String, Fact>,
}

/// The agent under test: the built-in one, unless `cli` or `command` names another.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Agent")]
pub struct AgentTable {
    pub model: Option<ModelName>,
    /// A coding agent on PATH. With no `model`, it signs in by itself.
    pub cli: Option<Cli>,
    /// Your own program. It gets the prompt on stdin and answers on stdout.
    pub command: Option<Vec<String>>,
    /// More arguments for the agent's program.
    #[serde(default)]
    pub args: Vec<String>,
    pub system: Option<TextOr<FromFile>>,
    /// Model replies to one user turn. The default is 20.
    pub max_turns: Option<Bounded<10_000>>,
    /// For one trial. The default is "5m".
    pub timeout: Option<Timeout>,
    /// For each `setup`, `teardown`, `script` and `judge`. The default is the same as `timeout`.
    pub script_timeout: Option<Timeout>,
    pub base_url: Option<String>,
    /// The variable that holds the key.
    pub api_key_env: Option<String>,
    pub temperature: Option<Amount>,
    pub effort: Option<String>,
    /// For one reply, reasoning included. The default is 16000, or 64000 at the efforts "xhigh" and "max".
    pub max_output_tokens: Option<Bounded<10_000_000>>,
    pub delivery: Option<Delivery>,
}

/// The model that answers `judge` questions and reads unclear facts, if not the agent's.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Judge")]
pub struct JudgeTable {
    pub model: ModelName,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FromFile {
    pub file: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Arm")]
pub struct ArmTable {
    /// A file, a folder or a store, or a list of them.
    pub notes: Option<OneOrMany<TextOr<NotesTable>>>,
    pub review: Option<ReviewTable>,
    /// Raw sessions for the agent to search.
    pub transcripts: Option<OneOrMany<String>>,
    /// Gives irrelevant notes of this other arm's size.
    pub placebo: Option<String>,
    /// Replaces the agent's system prompt in this arm alone.
    pub system: Option<TextOr<FromFile>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Notes")]
pub struct NotesTable {
    pub path: String,
    /// A git revision, or "previous".
    pub at: Option<String>,
    /// Where in the workspace to put the file, such as "CLAUDE.md".
    pub place: Option<String>,
    /// For `--against`, whose sides may each lack a file that the other has.
    #[serde(skip)]
    pub may_be_absent: bool,
}

/// A review to run, by `method` or `command`, or with neither the cost of one that was run elsewhere.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Review")]
pub struct ReviewTable {
    pub method: Option<MethodName>,
    /// Your own program. It edits $DREAMCHECK_NOTES and reads $DREAMCHECK_SESSIONS.
    pub command: Option<Vec<String>>,
    /// A file or folder, or "@practice". A list is successive nights.
    pub sessions: Option<OneOrMany<String>>,
    /// The default is the agent's.
    pub model: Option<ModelName>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    /// For one reply of `method`. The default is the agent's, if the model is.
    pub max_output_tokens: Option<Bounded<10_000_000>>,
    /// A file of instructions to use in place of the built-in ones.
    pub prompt: Option<String>,
    /// With "wiki": how many analyzers work at once.
    pub analyzers: Option<Bounded<1024>>,
    /// What a review costs, where that cannot be metered.
    pub cost_usd: Option<Usd>,
    /// How long a review that was run elsewhere took.
    pub seconds: Option<Amount>,
    /// One review for all rounds. The verdict then speaks only of those notes.
    pub once: Option<bool>,
    /// Also run the tasks after each earlier night, unscored.
    pub tasks_each_night: Option<bool>,
    /// For one night. The default is "30m".
    pub timeout: Option<Timeout>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", rename = "Method")]
pub enum MethodName {
    Propose,
    Wiki,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Task")]
pub struct TaskTable {
    /// A list is several user turns.
    pub prompt: OneOrMany<String>,
    /// A folder, copied for each trial.
    pub workspace: Option<TextOr<GitTable>>,
    /// A script that runs before each trial, untimed.
    pub setup: Option<String>,
    /// A script that runs after each trial, untimed.
    pub teardown: Option<String>,
    /// The trial passes when all of these hold.
    #[serde(default)]
    pub checks: Vec<Predicate>,
    /// Counted by name. A mistake does not fail the trial.
    #[serde(default)]
    pub mistakes: IndexMap<String, Predicate>,
    /// Did the agent verify its note before acting?
    #[serde(default)]
    pub source_checks: Vec<Predicate>,
    /// A script that passes the checks, for `dreamcheck check`.
    pub solution: Option<String>,
    /// Never scored. Attempts at it are the sessions of "@practice".
    #[serde(default)]
    pub practice: bool,
}

/// A repository's tracked files, with a fresh history.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Git")]
pub struct GitTable {
    pub git: String,
    /// The default is "HEAD".
    pub rev: Option<String>,
}

/// The comparison that decides the verdict, and what a gain is worth.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Compare")]
pub struct CompareTable {
    /// The default is "reviewed".
    pub arm: Option<String>,
    /// The default is "old".
    pub against: Option<String>,
    pub measure: Option<Basis>,
    /// A difference too small to matter: in a rate, or as a share of the old cost or time. The default is 0.10.
    pub margin: Option<Fraction>,
    /// What one failed task costs you.
    pub failure_cost_usd: Option<Usd>,
    /// How many tasks the agent does between two reviews.
    pub tasks_per_review: Option<Amount>,
    /// The share of those that resemble this suite's.
    pub relevant_share: Option<Fraction>,
}

/// What a trial may reach beyond its own folders.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename = "Sandbox")]
pub struct SandboxTable {
    pub network: Option<NetworkSetting>,
    /// More folders to read.
    pub read: Vec<PathBuf>,
    /// More folders to write. Trials share them.
    pub write: Vec<PathBuf>,
    /// Files and folders to keep out of every workspace, and out of every trial's sight.
    pub hide: Vec<PathBuf>,
    /// Variables to pass in.
    pub env: Vec<String>,
    /// Keys in a workspace that trials need as they are, in place of placeholders: a variable of a `.env` file, or a
    /// whole file such as ".git/config".
    pub real_keys: Vec<String>,
    /// A container command, in place of the built-in sandbox.
    pub wrapper: Vec<String>,
}

/// "none", "gateway" (the default) or "all"; `true` is "all" and `false` is the default.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged, rename = "NetworkSetting", expecting = "`network` is \"none\", \"gateway\" or \"all\"")]
pub enum NetworkSetting {
    Open(bool),
    Named(Network),
}

impl SandboxTable {
    pub fn network(&self) -> Network {
        match self.network {
            Some(NetworkSetting::Named(network)) => network,
            Some(NetworkSetting::Open(true)) => Network::All,
            Some(NetworkSetting::Open(false)) | None => Network::default(),
        }
    }
}
