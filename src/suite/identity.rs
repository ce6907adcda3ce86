//! A suite's [`Identity`]. Saved runs are compared with it, so how a part is made never changes.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::PathBuf;

use dreamcheck_sandbox::{Digest, LeaveOut, Workspace};

use super::used_files::files_named_in;
use super::{Arm, Night, Review, Scenario, Suite, Task};
use crate::agent::AgentKind;
use crate::model::ModelSpec;
use crate::record::{Identity, Key, Part, fingerprint, qualified};
use crate::review::Method;
use crate::transcript::Session;

impl Suite {
    pub fn identity(&self) -> Identity {
        let mut identity = Identity::default();
        set_agent(&mut identity, self);
        set_model(&mut identity, Part::Judge, self.judge.as_ref().or(self.fact_judge.named.as_ref()));

        let policy = &self.sandbox;
        let granted: Vec<_> = policy.read.iter().chain(&policy.write).map(|path| path.file_name()).collect();
        identity.set(Part::Sandbox(Key::Grants), fingerprint(&(&policy.env, &policy.wrapper, granted)));
        identity.set(Part::Sandbox(Key::Read), digest_by_name(&self.granted_files(), self));
        let real_keys = &self.workspace_keys.real;
        identity.set_optional(Part::Sandbox(Key::RealKeys), (!real_keys.is_empty()).then(|| real_keys.join(" ")));
        identity.set(Part::Sandbox(Key::Network), as_written(policy.network));
        identity.set(Part::Sandbox(Key::Confined), !policy.unconfined);

        for scenario in &self.scenarios {
            for arm in &scenario.arms {
                set_arm(&mut identity, scenario, arm);
            }
            for task in &scenario.tasks {
                set_task(&mut identity, &qualified(&scenario.name, &task.name), task, self);
            }
            for (name, fact) in &scenario.facts {
                identity.set(Part::Fact(qualified(&scenario.name, name)), fingerprint(fact));
            }
        }
        identity
    }
}

fn set_agent(identity: &mut Identity, suite: &Suite) {
    let agent = &suite.agent;
    set_model(identity, Part::Agent, suite.model.as_ref());
    identity.set_optional(Part::Agent(Key::Command), agent.program().map(|program| program.digest()));
    if let AgentKind::Cli(cli) = &agent.kind {
        identity.set(Part::Agent(Key::Cli), format!("{} {}", cli.title(), cli.version()));
        identity.set_optional(Part::Agent(Key::Effort), cli.effort());
    }
    identity.set(Part::Agent(Key::MaxTurns), agent.max_turns);
    identity.set(Part::Agent(Key::Timeout), format!("{:?}", suite.timeout));
    let script_timeout = (suite.script_timeout != suite.timeout).then(|| format!("{:?}", suite.script_timeout));
    identity.set(Part::Agent(Key::ScriptTimeout), script_timeout.as_deref().unwrap_or("as timeout"));
    identity.set(Part::Agent(Key::Delivery), as_written(agent.delivery));
}

fn set_model(identity: &mut Identity, part: impl Fn(Key) -> Part, model: Option<&ModelSpec>) {
    let Some(model) = model else { return };
    identity.set(part(Key::Model), &model.name);
    identity.set_optional(part(Key::Temperature), model.temperature);
    identity.set_optional(part(Key::Effort), model.effort.as_ref());
    identity.set_optional(part(Key::MaxOutputTokens), model.max_output_tokens);
}

fn set_arm(identity: &mut Identity, scenario: &Scenario, arm: &Arm) {
    let name = qualified(&scenario.name, &arm.name);
    let part = |key| Part::Arm(name.clone(), key);
    identity.set(part(Key::System), Digest::of([&arm.system]));
    identity.set(part(Key::Notes), arm.notes.digest());
    if !arm.transcripts.is_empty() {
        identity.set(part(Key::Transcripts), digest_of(&arm.transcripts));
    }
    identity.set_optional(part(Key::Placebo), arm.placebo.map(|matched| &scenario.arms[matched].name));
    identity.set_optional(part(Key::Review), arm.declared.map(|cost| fingerprint(&[cost.cost_usd, cost.seconds])));
    if let Some(review) = &arm.review {
        set_review(identity, |key| Part::Review(name.clone(), key), review);
    }
}

fn set_review(identity: &mut Identity, part: impl Fn(Key) -> Part, review: &Review) {
    let (method, prompt) = match &review.method {
        Method::Propose { prompt } => ("propose".into(), prompt),
        Method::Wiki { prompt, analyzers: None } => ("wiki".into(), prompt),
        Method::Wiki { prompt, analyzers: Some(analyzers) } => (format!("wiki with {analyzers} at once"), prompt),
        Method::Command(program) => (format!("command {}", program.digest()), &None),
    };
    let nights = review.nights.iter().map(|night| match night {
        Night::Sessions(sessions) => digest_of(sessions).to_string(),
        Night::Practice => "@practice".into(),
    });
    let options = (review.once, review.tasks_each_night, review.cost_usd, review.timeout);
    identity.set(part(Key::Method), method);
    identity.set_optional(part(Key::Prompt), prompt.as_ref().map(|prompt| Digest::of([prompt])));
    identity.set(part(Key::Sessions), nights.collect::<Vec<_>>().join(" "));
    identity.set(part(Key::Options), fingerprint(&options));
    set_model(identity, part, review.model.as_ref());
}

fn set_task(identity: &mut Identity, name: &str, task: &Task, suite: &Suite) {
    let part = |key| Part::Task(name.to_owned(), key);
    let checks = (&task.checks, &task.mistakes, &task.source_checks);
    let hooks = (&task.setup, &task.teardown, digest_of_files(task.hooks(), suite));
    identity.set(part(Key::CheckFiles), digest_of_files(task.check_scripts(), suite));
    identity.set(part(Key::Prompt), Digest::of(&task.prompts));
    identity.set(part(Key::Workspace), fingerprint(&(task.workspace.digest(), hooks)));
    identity.set(part(Key::Checks), fingerprint(&(checks, task.practice)));
}

/// A setting's value as `suite.toml` spells it.
fn as_written(setting: impl serde::Serialize) -> String {
    serde_json::json!(setting).as_str().expect("the setting is one word").to_owned()
}

/// Fingerprints the suite's files that the scripts name and, if there are any, their helpers.
fn digest_of_files<'a>(scripts: impl Iterator<Item = &'a str>, suite: &Suite) -> Digest {
    let digest = |path: PathBuf| match fs::read(&path) {
        Ok(bytes) => Some(Digest::of([bytes])),
        Err(_) => Workspace::folder(&path, &LeaveOut::default()).ok().map(|folder| folder.digest()),
    };
    let (mut parts, mut helpers) = (Vec::new(), BTreeSet::new());
    for script in scripts {
        parts.extend(files_named_in(script, &suite.folder).map(digest));
        helpers.extend(suite.helpers_of(script));
    }
    if !helpers.is_empty() {
        parts.push(Some(digest_by_name(&helpers, suite)));
    }
    fingerprint(&parts)
}

/// Fingerprints the content of files, and their paths in the suite. They are read in pieces, since data may be large.
fn digest_by_name(files: &BTreeSet<PathBuf>, suite: &Suite) -> Digest {
    let part = |path: &PathBuf| {
        let mut file = fs::File::open(path).ok()?;
        let pieces = std::iter::from_fn(|| {
            let mut piece = Vec::new();
            (file.by_ref().take(1 << 20).read_to_end(&mut piece).ok()? > 0).then_some(piece)
        });
        Some((path.strip_prefix(&suite.folder).ok()?.to_string_lossy().into_owned(), Digest::of(pieces)))
    };
    Digest::of_value(&Vec::from_iter(files.iter().map(part)))
}

fn digest_of(sessions: &[Session]) -> Digest {
    Digest::of(sessions.iter().map(|session| session.text.as_bytes()))
}
