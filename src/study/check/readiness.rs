//! Whether this machine could run the suite: its sandbox, its keys and weights, and its programs.

use anyhow::{Result, ensure};
use dreamcheck_sandbox::{Command, Program, SandboxKind, Shebang};

use super::{Diagnostic, Level};
use crate::agent;
use crate::model::{Model, ModelSpec, Readiness};
use crate::predicate::{Input, Predicate};
use crate::run::Lab;
use crate::suite::Suite;

/// A missing key or model is only a note, because the suite may be run on another machine.
pub fn models(suite: &Suite) -> Vec<Diagnostic> {
    let diagnostic = |spec: &ModelSpec| {
        let name = &spec.name;
        let (level, message) = match Model::readiness(spec) {
            Ok(Readiness::HasKey) => (Level::Ok, format!("{name} has a key, which was not tried")),
            Ok(Readiness::NeedsNoKey) => (Level::Ok, format!("{name} is given no key; its server was not tried")),
            Ok(Readiness::Downloaded) => (Level::Ok, format!("{name} is on this machine, and needs no key")),
            Ok(Readiness::NotDownloaded) => (Level::Note, format!("{name} will be downloaded by the first run")),
            Err(error) => (Level::Note, format!("{error:#}")),
        };
        level.about("model", message)
    };
    let stale =
        suite.models().into_iter().filter_map(|spec| suite.prices.staleness(&spec.name, jiff::Timestamp::now()));
    let stale = stale.map(|warning| Level::Note.about("prices", warning));
    suite.models().into_iter().map(diagnostic).chain(stale).chain(unseen_steps(suite)).collect()
}

pub fn workspace_keys(suite: &Suite) -> Vec<Diagnostic> {
    let keys = &suite.workspace_keys;
    let unmatched = keys.real.iter().filter(|name| !keys.spared.contains(*name));
    let unmatched = unmatched.map(|name| format!("`real_keys` names {name}, which holds no key in any workspace"));
    keys.notice().into_iter().chain(unmatched).map(|message| Level::Note.about("keys", message)).collect()
}

fn unseen_steps(suite: &Suite) -> Option<Diagnostic> {
    let tasks = suite.scenarios.iter().flat_map(|scenario| scenario.scored_tasks());
    let mut inputs = tasks.flat_map(|task| task.predicates()).flat_map(Predicate::inputs);
    let looks_at_steps = inputs.any(|input| matches!(input, Input::ToolCalls(_)));
    let is_unseen = suite.model.is_none() && matches!(suite.agent.kind, agent::AgentKind::Command(_));
    let message = "it has no `model`, so `ran`, `read` and `tool` need it to write $DREAMCHECK_TRANSCRIPT";
    (looks_at_steps && is_unseen).then(|| Level::Note.about("agent", message))
}

pub fn sandbox(lab: &Lab) -> Diagnostic {
    match lab.sandbox.kind() {
        SandboxKind::None => Level::Note.about("sandbox", "there is none, so a trial can read the answers"),
        kind => Level::Ok.about("sandbox", format!("{kind}; the probe could not get out")),
    }
}

/// Looks for a program and its interpreter in the sandbox, without starting it.
pub async fn program(lab: &Lab, subject: &str, program: &Program) -> Option<Diagnostic> {
    let error = find_inside(lab, program).await.err()?;
    let name = program.executable().file_name().unwrap_or_default().to_string_lossy();
    Some(Level::Problem.about(subject, format!("`{name}` could not start: {error:#}")))
}

async fn find_inside(lab: &Lab, program: &Program) -> Result<()> {
    let executable = program.executable();
    let cell = lab.sandbox.open_for(program).await?;
    let (path, shebang) = (executable.to_string_lossy(), Shebang::of(executable));
    for needed in [&*path].into_iter().chain(shebang.as_ref().and_then(Shebang::interpreter)) {
        let look = Command::shell(r#"test -x "$(type -P -- "$NEEDED")""#).env("NEEDED", needed);
        let output = cell.run(look, tokio::time::sleep(lab.suite.script_timeout)).await?;
        let is_there = output.exit.success();
        ensure!(is_there, "the sandbox has no `{needed}`; install it, or list its folder in [sandbox] read");
    }
    cell.close().await;
    Ok(())
}
