//! What a run holds fixed, part by part, so that a resume or a baseline can name what has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use dreamcheck_sandbox::{Digest, LeaveOut, Workspace};
use serde::{Deserialize, Serialize};

use super::workspaces::files_named_in;
use super::{Arm, Night, Suite, Task, qualified};
use crate::agent::Kind;
use crate::model::ModelSpec;
use crate::review::Method;
use crate::transcript::Session;

/// Parts such as `tasks.deploy.prompt`, each with its value or a fingerprint of it.
///
/// Addresses, keys, budgets and jobs are left out, since they change no result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Identity(pub BTreeMap<String, String>);

impl Identity {
    /// The parts that were added, removed or edited.
    pub fn changes<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let parts: BTreeSet<_> = self.0.keys().chain(other.0.keys()).collect();
        parts.into_iter().filter(|part| self.0.get(*part) != other.0.get(*part)).map(String::as_str).collect()
    }

    pub fn set(&mut self, part: impl Into<String>, value: impl ToString) {
        self.0.insert(part.into(), value.to_string());
    }

    fn set_model(&mut self, table: &str, model: Option<&ModelSpec>) {
        let Some(model) = model else { return };
        self.set(format!("{table}.model"), &model.name);
        model.temperature.inspect(|temperature| self.set(format!("{table}.temperature"), temperature));
        model.effort.as_ref().inspect(|effort| self.set(format!("{table}.effort"), effort));
    }

    fn set_arm(&mut self, table: &str, arm: &Arm, arms: &[Arm]) {
        self.set(format!("{table}.system"), Digest::of([&arm.system]));
        self.set(format!("{table}.notes"), arm.notes.digest());
        if !arm.transcripts.is_empty() {
            self.set(format!("{table}.transcripts"), digest_of(&arm.transcripts));
        }
        arm.placebo.inspect(|&model| self.set(format!("{table}.placebo"), &arms[model].name));
        arm.declared.inspect(|review| {
            self.set(format!("{table}.review"), Digest::of_value(&[review.cost_usd, review.seconds]))
        });

        let Some(review) = &arm.review else { return };
        let table = format!("{table}.review");
        let (method, prompt) = match &review.method {
            Method::Propose { prompt } => ("propose".into(), prompt),
            Method::Wiki { prompt, analyzers: None } => ("wiki".into(), prompt),
            Method::Wiki { prompt, analyzers: Some(analyzers) } => (format!("wiki with {analyzers} at once"), prompt),
            Method::Command(program) => (format!("command {}", program.digest()), &None),
        };
        self.set(format!("{table}.method"), method);
        prompt.as_ref().inspect(|prompt| self.set(format!("{table}.prompt"), Digest::of([prompt])));
        self.set_model(&table, review.model.as_ref());
        let nights = review.nights.iter().map(|night| match night {
            Night::Sessions(sessions) => digest_of(sessions).to_string(),
            Night::Practice => "@practice".into(),
        });
        self.set(format!("{table}.sessions"), nights.collect::<Vec<_>>().join(" "));
        let options = (review.once, review.tasks_each_night, review.cost_usd, review.timeout);
        self.set(format!("{table}.options"), Digest::of_value(&options));
    }

    fn set_task(&mut self, table: &str, task: &Task, suite: &Suite) {
        let checks = (&task.checks, &task.mistakes, &task.source_checks);
        let hooks = (&task.setup, &task.teardown, digest_of_files(task.setup.iter().chain(&task.teardown), suite));
        self.set(format!("{table}.check_files"), digest_of_files(task.check_scripts(), suite));
        self.set(format!("{table}.prompt"), Digest::of(&task.prompts));
        self.set(format!("{table}.workspace"), Digest::of_value(&(task.workspace.digest(), hooks)));
        self.set(format!("{table}.checks"), Digest::of_value(&(checks, task.practice)));
    }
}

impl Suite {
    pub fn identity(&self) -> Identity {
        let mut identity = Identity::default();
        identity.set_model("agent", self.model.as_ref());
        identity.set_model("judge", self.judge.as_ref());
        self.agent.program().inspect(|program| identity.set("agent.command", program.digest()));
        if let Kind::Cli(cli) = &self.agent.kind {
            identity.set("agent.cli", format!("{} {}", cli.title(), cli.version()));
            cli.effort().inspect(|effort| identity.set("agent.effort", effort));
        }
        identity.set("agent.max_turns", self.agent.max_turns);
        identity.set("agent.timeout", format!("{:?}", self.timeout));
        identity.set("agent.delivery", format!("{:?}", self.agent.preload).to_lowercase());
        identity.set("prices", Digest::of_value(&self.prices));
        identity.set("sandbox.network", format!("{:?}", self.sandbox.network).to_lowercase());
        identity.set("sandbox.confined", self.sandbox.confine);
        let granted = self.sandbox.read.iter().chain(&self.sandbox.write).map(|path| path.file_name());
        identity.set(
            "sandbox.grants",
            Digest::of_value(&(&self.sandbox.env, &self.sandbox.wrapper, granted.collect::<Vec<_>>())),
        );
        for scenario in &self.scenarios {
            let table = |kind: &str, name: &str| format!("{kind}.{}", qualified(&scenario.name, name));
            for arm in &scenario.arms {
                identity.set_arm(&table("arms", &arm.name), arm, &scenario.arms);
            }
            for task in &scenario.tasks {
                identity.set_task(&table("tasks", &task.name), task, self);
            }
            for (name, fact) in &scenario.facts {
                identity.set(table("facts", name), Digest::of_value(fact));
            }
        }
        identity
    }
}

/// A script's own files are part of it.
fn digest_of_files<'a>(scripts: impl Iterator<Item = &'a String>, suite: &Suite) -> Digest {
    let digest = |path: PathBuf| match std::fs::read(&path) {
        Ok(bytes) => Some(Digest::of([bytes])),
        Err(_) => Workspace::folder(&path, &LeaveOut::default()).ok().map(|folder| folder.digest()),
    };
    Digest::of_value(&scripts.flat_map(|script| files_named_in(script, &suite.folder)).map(digest).collect::<Vec<_>>())
}

fn digest_of(sessions: &[Session]) -> Digest {
    Digest::of(sessions.iter().map(|session| session.text.as_bytes()))
}
