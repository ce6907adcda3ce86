//! A suite made ready: its sandbox probed and its models connected.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use dreamcheck_sandbox::{Cell, Command, Exit, Sandbox};

use super::journal::Redactors;
use crate::halt::Halt;
use crate::model::{Model, ModelSpec};
use crate::secrets::Redactor;
use crate::suite::{LiveFiles, Suite, Task};

pub struct Lab {
    pub suite: Suite,
    pub sandbox: Sandbox,
    live_files: LiveFiles,
    models: Vec<(ModelSpec, Arc<Model>)>,
}

impl Lab {
    /// Spends nothing. Only `models` are connected, so work that calls none needs no key.
    pub async fn open(suite: Suite, models: Vec<ModelSpec>, on_notice: crate::model::OnNotice) -> Result<Self> {
        let live_files = LiveFiles::of(&suite);
        let sandbox = Sandbox::start(suite.sandbox.clone()).await?;
        let mut connected = Vec::new();
        for spec in models {
            let model = Model::connect(&spec, &suite.prices, on_notice.clone()).await?;
            connected.push((spec, model));
        }
        Ok(Self { suite, sandbox, live_files, models: connected })
    }

    pub fn model(&self, spec: Option<&ModelSpec>) -> Option<&Arc<Model>> {
        self.models.iter().find(|(connected, _)| Some(connected) == spec).map(|(_, model)| model)
    }

    pub fn models(&self) -> impl Iterator<Item = (String, &Arc<Model>)> {
        self.models.iter().map(|(spec, model)| (spec.name.to_string(), model))
    }

    /// Holds each model to the version that a run began with.
    pub(super) fn pin_versions(&self, versions: &BTreeMap<String, String>) {
        for (name, model) in self.models() {
            versions.get(&name).inspect(|version| model.pin_version(version));
        }
    }

    /// Asked before a result is kept.
    pub(super) fn ensure_unedited(&self) -> Result<(), Halt> {
        let Some(file) = self.live_files.edited() else { return Ok(()) };
        let name = file.strip_prefix(&self.suite.folder).unwrap_or(file).display();
        Err(Halt::Fatal(format!("the suite's {name} changed during the run; undo that, or start a new run")))
    }

    /// A fresh cell with the task's workspace, set up.
    pub async fn cell_for(&self, task: &Task) -> Result<Cell, Halt> {
        let cell = self.sandbox.open(&task.workspace).await?;
        self.run_hook("setup", task.setup.as_deref(), &cell).await?;
        Ok(cell)
    }

    /// Tears the task down and closes its cell.
    pub async fn finish(&self, task: &Task, cell: Cell) -> Result<(), Halt> {
        let torn_down = self.run_hook("teardown", task.teardown.as_deref(), &cell).await;
        cell.close().await;
        torn_down
    }

    async fn run_hook(&self, name: &str, script: Option<&str>, cell: &Cell) -> Result<(), Halt> {
        let Some(script) = script else { return Ok(()) };
        let command = Command::shell(script).with_suite().merged();
        let output = cell.run(command, tokio::time::sleep(self.suite.script_timeout)).await?;
        match output.exit {
            Exit::Code(0) => Ok(()),
            exit => Err(Halt::Error(dreamcheck_sandbox::with_last_words(&format!("{name} {exit}"), &output.stdout))),
        }
    }

    pub(super) fn redactors(&self, run: &Path) -> Redactors {
        let passed_in = self
            .suite
            .sandbox
            .env
            .iter()
            .filter(|name| crate::secrets::is_secret_variable(name))
            .filter_map(|name| std::env::var(name).ok());
        let keys = self.models.iter().filter_map(|(_, model)| model.secret().map(str::to_owned));
        let secrets = keys.chain(passed_in).fold(Redactor::default(), |redactor, secret| redactor.secret(&secret));
        let everything = secrets
            .clone()
            .folder(self.sandbox.scratch(), "/scratch")
            .folder(&self.suite.folder, "$DREAMCHECK_SUITE")
            .folder(&std::path::absolute(run).unwrap_or_default(), "$RUN")
            .folder(&std::env::home_dir().unwrap_or_default(), "~");
        Redactors { secrets, everything }
    }
}
