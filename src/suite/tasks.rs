//! `[tasks]`.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use dreamcheck_sandbox::Workspace;

use super::schema::{ScenarioFile, TaskTable};
use super::toml_file::{TomlFile, TomlKey};
use super::workspaces::Workspaces;
use super::{Night, Scenario, Task};

pub fn load(source: &TomlFile, file: &ScenarioFile, workspaces: &mut Workspaces) -> Result<Vec<Arc<Task>>> {
    let mut facts_of = HashMap::<&str, Vec<_>>::new();
    for (name, fact) in &file.facts {
        let place = source.top().key("facts").key(name);
        check_name(name, &place)?;
        if let Some(task) = fact.task() {
            let is_scored = file.tasks.get(task).is_some_and(|task| !task.practice);
            place.key("task").ensure(is_scored, format_args!("there is no scored task `{task}` in this file"))?;
            facts_of.entry(task).or_default().extend(fact.current().map(|value| (name.clone(), value.clone())));
        }
    }
    let load = |(name, table): (&String, _)| {
        let facts = facts_of.remove(name.as_str()).unwrap_or_default();
        Ok(Arc::new(Task { facts, ..task(name, table, source, workspaces)? }))
    };
    file.tasks.iter().map(load).collect()
}

fn task(name: &str, table: &TaskTable, source: &TomlFile, workspaces: &mut Workspaces) -> Result<Task> {
    let place = source.top().key("tasks").key(name);
    check_name(name, &place)?;
    table.mistakes.keys().try_for_each(|name| check_name(name, &place.key("mistakes").key(name)))?;
    let prompts = table.prompt.as_slice();
    let has_prompts = !prompts.is_empty() && prompts.iter().all(|prompt| !prompt.trim().is_empty());
    place.key("prompt").ensure(has_prompts, format_args!("task `{name}` has an empty prompt"))?;
    place.key("checks").ensure(
        table.practice || !table.checks.is_empty(),
        format_args!("task `{name}` has no checks, so it could never fail; add checks = [{{ answer = \"...\" }}]"),
    )?;
    let workspace =
        table.workspace.as_ref().map(|written| workspaces.open(written, &source.folder, &place.key("workspace")));
    Ok(Task {
        name: name.to_owned(),
        prompts: prompts.to_vec(),
        workspace: workspace.transpose()?.unwrap_or_else(Workspace::empty),
        setup: table.setup.clone(),
        teardown: table.teardown.clone(),
        checks: table.checks.clone(),
        mistakes: table.mistakes.clone(),
        source_checks: table.source_checks.clone(),
        solution: table.solution.clone(),
        facts: Vec::new(),
        practice: table.practice,
    })
}

pub fn check_name(name: &str, place: &TomlKey) -> Result<()> {
    let is_usable = !name.trim().is_empty() && name.chars().count() <= 200 && !name.contains('/');
    place.ensure(is_usable, "a name has 1 to 200 characters and no `/`")
}

pub fn check_practice(top: &TomlKey, scenario: &Scenario) -> Result<()> {
    let has_practice = scenario.tasks.iter().any(|task| task.practice);
    for arm in &scenario.arms {
        let practises =
            arm.review.iter().flat_map(|review| &review.nights).any(|night| matches!(night, Night::Practice));
        let place = top.key("arms").key(&arm.name).key("review").key("sessions");
        place.ensure(has_practice || !practises, "\"@practice\" needs a task with practice = true")?;
    }
    Ok(())
}
