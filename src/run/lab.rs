//! A suite made ready: its sandbox probed and its models connected.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use dreamcheck_sandbox::Sandbox;

use super::control::Controls;
use super::redaction::Redaction;
use crate::halt::Halt;
use crate::model::{Meter, Model, ModelName, ModelSpec, OnNotice};
use crate::predicate::Judge;
use crate::secrets::{Folders, Keys, is_distinctive};
use crate::suite::{LiveFiles, Suite};

/// Whose models a command will call. Only those are connected, so it needs no key for the others.
#[derive(Clone, Copy)]
pub enum Roles {
    All,
    AgentAndJudge,
    Judge,
    None,
}

pub struct Lab {
    pub suite: Suite,
    pub sandbox: Sandbox,
    pub keys: Keys,
    pub(super) controls: Controls,
    live_files: LiveFiles,
    models: Vec<(ModelSpec, Arc<Model>)>,
}

impl Lab {
    /// Spends nothing.
    pub async fn open(suite: Suite, roles: Roles, on_notice: OnNotice) -> Result<Self> {
        let live_files = LiveFiles::of(&suite);
        let sandbox = Sandbox::start(suite.sandbox.clone()).await?;
        let specs = match roles {
            Roles::All => suite.models(),
            Roles::AgentAndJudge => suite.model.iter().chain(&suite.judge).collect(),
            Roles::Judge => suite.judge.iter().collect(),
            Roles::None => Vec::new(),
        };
        let mut models = Vec::new();
        for spec in specs {
            models.push((spec.clone(), Model::connect(spec, &suite.prices, on_notice.clone()).await?));
        }
        let mut keys = suite.keys();
        let own_keys = models.iter().filter_map(|(_, model)| model.secret());
        own_keys.filter(|key| is_distinctive(key)).for_each(|key| keys.add(key));
        Ok(Self { suite, sandbox, keys, controls: Controls::default(), live_files, models })
    }

    pub fn model(&self, spec: Option<&ModelSpec>) -> Option<&Arc<Model>> {
        self.models.iter().find(|(connected, _)| Some(connected) == spec).map(|(_, model)| model)
    }

    pub fn judge<'a>(&'a self, meter: &'a Meter, seed: u64) -> Option<Judge<'a>> {
        self.model(self.suite.judge.as_ref()).map(|model| Judge { model, meter, seed })
    }

    /// A model that is billed, at a price that is not known.
    pub(super) fn unpriced_model(&self) -> Option<&ModelName> {
        self.models.iter().find(|(spec, model)| !spec.is_in_process() && !model.is_priced()).map(|(spec, _)| &spec.name)
    }

    /// What each model has answered as so far.
    pub(super) fn versions(&self) -> impl Iterator<Item = (String, String)> {
        self.models.iter().filter_map(|(spec, model)| Some((spec.name.to_string(), model.version()?)))
    }

    /// Holds each model to the version that a run began with.
    pub fn pin_versions(&self, versions: &BTreeMap<String, String>) {
        for (spec, model) in &self.models {
            if let Some(version) = versions.get(&spec.name.to_string()) {
                model.pin_version(version);
            }
        }
    }

    /// No result is kept once one of the suite's programs has been edited, since it could belong to either version.
    pub(super) fn ensure_unedited(&self) -> Result<(), Halt> {
        let Some(file) = self.live_files.edited() else { return Ok(()) };
        let name = file.strip_prefix(&self.suite.folder).unwrap_or(file).display();
        Err(Halt::Fatal(format!("the suite's {name} changed during the run; undo that, or start a new run")))
    }

    pub(super) fn redaction(&self, run: &Path) -> Redaction {
        let folders = Folders::default()
            .with(self.sandbox.scratch(), "/scratch")
            .with(&self.suite.folder, "$DREAMCHECK_SUITE")
            .with(&std::path::absolute(run).unwrap_or_default(), "$RUN")
            .with(&env::home_dir().unwrap_or_default(), "~");
        Redaction { keys: self.keys.clone(), folders }
    }
}
