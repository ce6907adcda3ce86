//! The top level of a suite: the agent, the scenarios, the comparison and the sandbox.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use dreamcheck_sandbox::{Network, Policy};

use super::keys::WorkspaceKeys;
use super::models::Models;
use super::schema::{AgentTable, CompareTable, SandboxTable, ScenarioFile, SuiteFile};
use super::toml_file::{TomlFile, TomlKey, did_you_mean};
use super::workspaces::Workspaces;
use super::{FactJudge, Overrides, Scenario, Suite, against, arms, claims, tasks};
use crate::agent::{Agent, AgentKind, Cli, CliOptions, Installed};
use crate::model::{ModelName, ModelSpec};
use crate::predicate::Predicate;
use crate::record::{Compare, Mode, qualified};
use crate::stats::Basis;

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);
const DEFAULT_MAX_TURNS: u32 = 20;
const DEFAULT_MARGIN: f64 = 0.10;

impl Suite {
    /// Loads the suite in a folder, or from a TOML file of any name. `runs` are folders that no trial may see.
    pub fn load(path: &Path, overrides: &Overrides, runs: &[PathBuf]) -> Result<Self> {
        let file = if path.is_dir() { path.join("suite.toml") } else { path.to_owned() };
        ensure!(file.is_file(), "there is no {}; start a suite with `dreamcheck init DIR`", file.display());
        let source = TomlFile::read(&file)?;
        let top = source.top();
        let mut written: SuiteFile = source.parse()?;
        let agent_table = written.agent.take().unwrap_or_default();
        let sandbox_table = written.sandbox.take().unwrap_or_default();
        let models = Models::new(&agent_table, overrides, sandbox_table.network(), &source.folder);
        top.key("arms")
            .ensure(!written.arms.is_empty(), "the suite has no arms; add [arms.old] and [arms.reviewed]")?;

        let own = ScenarioFile { tasks: std::mem::take(&mut written.tasks), facts: std::mem::take(&mut written.facts) };
        let others = read_scenarios(&source, written.scenarios.as_deref().unwrap_or_default())?;
        let stands_alone = others.is_empty() || !own.tasks.is_empty() || !own.facts.is_empty();
        let mut parts = Vec::from_iter(others.iter().map(|(name, source, file)| (&**name, source, file)));
        if stands_alone {
            parts.insert(0, ("", &source, &own));
        }

        let mut private = [runs, &[file.canonicalize()?]].concat();
        let revision =
            overrides.against.as_deref().map(|revision| against::commit(&source.folder, revision)).transpose()?;
        if let Some(commit) = &revision {
            let folders: Vec<_> = parts.iter().map(|(_, source, _)| source.folder.as_path()).collect();
            private.extend(against::rewrite(&mut written, commit, &folders, &source)?);
        }
        let context = arms::ArmLoader::new(&source, &written.arms, &agent_table, &models)?;
        let hidden =
            sandbox_table.hide.iter().map(|path| top.key("sandbox").key("hide").existing(&source.folder, path));
        let hidden = hidden.collect::<Result<Vec<_>>>()?;
        let mut scenarios = Vec::new();
        for &(name, source, file) in &parts {
            let arms = context.arms_in(&source.folder, &file.facts, &mut private)?;
            scenarios.push(Scenario { name: name.to_owned(), arms, tasks: Vec::new(), facts: file.facts.clone() });
        }
        let inputs = &private[runs.len()..];
        if let Some(taken) =
            runs.iter().find(|run| run.canonicalize().is_ok_and(|run| inputs.contains(&run) && !hidden.contains(&run)))
        {
            bail!("{} holds notes or sessions, which are never written to; choose another --out", taken.display());
        }
        let inputs_and_runs = private.clone();
        private.extend(hidden);
        let keys = WorkspaceKeys::new(sandbox_table.real_keys.clone());
        let mut workspaces =
            Workspaces::new(&source.folder, &private, context.own_files(), context.placed(&scenarios), keys);
        parts.iter().for_each(|(_, source, file)| workspaces.keep_out(&source.folder, file));
        for (scenario, &(_, source, file)) in scenarios.iter_mut().zip(&parts) {
            scenario.tasks = tasks::load(source, file, &mut workspaces)?;
            tasks::check_practice(&top, scenario)?;
        }
        let left_out = select(&mut scenarios, overrides, &top)?;

        let has_tasks = scenarios.iter().any(|scenario| !scenario.tasks.is_empty());
        let agent =
            agent(&agent_table, models.agent.as_ref().map(|spec| &spec.name), &sandbox_table, has_tasks, &source)?;
        let named =
            written.judge.and_then(|judge| models.other(Some(&judge.model), &judge.base_url, &judge.api_key_env));
        let (judge, fact_judge) = judges(named, models.agent.as_ref(), &scenarios, &top)?;
        let sandbox = Policy { unconfined: overrides.unconfined, ..policy(sandbox_table, &source, &agent, private)? };
        let model = if agent.program().is_some() { models.through_gateway(models.agent.clone()) } else { models.agent };
        let compare = compare(written.compare.unwrap_or_default(), &scenarios[0], overrides, &top.key("compare"))?;
        let names_a_mistake = scenarios.iter().flat_map(Scenario::scored_tasks).any(|task| !task.mistakes.is_empty());
        top.key("compare").key("measure").ensure(
            compare.measure != Some(Basis::Mistakes) || names_a_mistake || overrides.mode == Mode::ReviewsOnly,
            "no task names a mistake; add mistakes.NAME to one, or choose another measure",
        )?;
        let timeout = agent_table.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0);
        Ok(Self {
            name: name_of(&file, &source.folder),
            compare,
            revision,
            script_timeout: agent_table.script_timeout.map_or(timeout, |timeout| timeout.0),
            file: source.file(),
            run: written.run.unwrap_or_default(),
            prices: written.prices.unwrap_or_default(),
            folder: source.folder.clone(),
            model,
            timeout,
            agent,
            judge,
            fact_judge,
            scenarios,
            left_out,
            sandbox,
            workspace_keys: workspaces.keys,
            inputs_and_runs,
        })
    }
}

fn name_of(file: &Path, folder: &Path) -> String {
    let name = file.file_stem().filter(|stem| *stem != "suite").or(folder.file_name());
    name.map_or("suite".into(), |name| name.to_string_lossy().into_owned())
}

fn read_scenarios(suite: &TomlFile, folders: &[String]) -> Result<Vec<(String, TomlFile, ScenarioFile)>> {
    let place = suite.top().key("scenarios");
    let mut scenarios: Vec<(String, _, _)> = Vec::new();
    for folder in folders {
        let source = place.blame(TomlFile::read(&suite.sibling(folder).join("scenario.toml")))?;
        let name = source.folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_new = scenarios.iter().all(|(other, ..)| *other != name);
        place.ensure(is_new, format_args!("two scenarios are called `{name}`; list each once, under its own name"))?;
        let file = source.parse()?;
        scenarios.push((name, source, file));
    }
    Ok(scenarios)
}

fn agent(
    table: &AgentTable,
    model: Option<&ModelName>,
    sandbox: &SandboxTable,
    has_tasks: bool,
    source: &TomlFile,
) -> Result<Agent> {
    let place = source.top().key("agent");
    let kind = match (table.cli, &table.command) {
        // With no task to run, the agent need not be installed.
        (Some(_), None) if !has_tasks => AgentKind::BuiltIn,
        (Some(cli), _) => AgentKind::Cli(installed(cli, table, model, sandbox, source)?),
        (None, Some(command)) => {
            let argv = [&command[..], &table.args].concat();
            AgentKind::Command(place.key("command").blame(claims::program(&argv, &source.folder))?)
        }
        (None, None) => {
            place.forbid(&[("args", !table.args.is_empty())], "is for an agent given by `cli` or `command`")?;
            place.ensure(model.is_some() || !has_tasks, "[agent] needs a `model`, or a `command` of your own")?;
            AgentKind::BuiltIn
        }
    };
    let max_turns = table.max_turns.map_or(DEFAULT_MAX_TURNS, |turns| turns.0);
    Ok(Agent { kind, max_turns, delivery: table.delivery.unwrap_or_default() })
}

fn installed(
    cli: Cli,
    table: &AgentTable,
    model: Option<&ModelName>,
    sandbox: &SandboxTable,
    source: &TomlFile,
) -> Result<Installed> {
    let place = source.top().key("agent");
    let unusable = [("command", table.command.is_some()), ("temperature", table.temperature.is_some())];
    place.forbid(&unusable, "does not go with `cli`")?;
    let network_key = source.top().key("sandbox").key("network");
    match (model, sandbox.network()) {
        (Some(_), Network::None) => return Err(network_key.error("a `cli` needs the gateway; remove `network`")),
        (Some(model), _) => place.key("model").blame(cli.check_model(model))?,
        (None, network) => place.key("cli").ensure(
            network == Network::All,
            "a `cli` needs a `model` or, to sign in with a subscription, [sandbox] network = \"all\"",
        )?,
    }
    let (args, effort) = (&table.args, table.effort.as_deref());
    let claimed = &claims::claimed_in(&source.folder, args);
    let options = CliOptions { claimed, args, effort, model, passed_in: &sandbox.env, suite: &source.folder };
    place.key("cli").blame(cli.find(&options))
}

/// Keeps what will be run: the chosen tasks, and the practice tasks that their reviews need.
fn select(scenarios: &mut Vec<Scenario>, overrides: &Overrides, top: &TomlKey) -> Result<Vec<String>> {
    let names = |scenario: &str, task: &str| [scenario.to_owned(), task.to_owned(), qualified(scenario, task)];
    let chosen: HashSet<_> = overrides.tasks.iter().collect();
    let known: HashSet<String> = scenarios
        .iter()
        .flat_map(|scenario| scenario.scored_tasks().flat_map(|task| names(&scenario.name, &task.name)))
        .filter(|name| !name.is_empty())
        .collect();
    if let Some(unknown) = overrides.tasks.iter().find(|name| !known.contains(*name)) {
        let advice = did_you_mean(unknown, known.iter().map(String::as_str));
        bail!("--task {unknown} matches no scored task; {}", advice.as_deref().unwrap_or("name a task or a scenario"));
    }
    let has_facts = scenarios.iter().any(|scenario| !scenario.facts.is_empty());
    let or_else = if has_facts { ", or check its facts alone with `dreamcheck review`" } else { "" };
    top.key("tasks").ensure(
        overrides.mode == Mode::ReviewsOnly || !known.is_empty(),
        format_args!("the suite has no task to score; add [tasks.NAME] with a prompt and checks{or_else}"),
    )?;
    let mut left_out = Vec::new();
    if !overrides.tasks.is_empty() {
        for Scenario { name: scenario, tasks, .. } in scenarios.iter_mut() {
            let is_chosen = |task: &str| names(scenario, task).iter().any(|name| chosen.contains(name));
            let others = tasks.extract_if(.., |task| !task.practice && !is_chosen(&task.name));
            left_out.extend(others.map(|task| qualified(scenario, &task.name)));
        }
        scenarios.retain(|scenario| scenario.scored_tasks().next().is_some());
    }
    if overrides.mode == Mode::ReviewsOnly {
        scenarios.iter_mut().for_each(|scenario| scenario.tasks.retain(|task| task.practice));
    }
    Ok(left_out)
}

/// The model for the suite's own questions, if it has any, and the one for facts that are not plain.
fn judges(
    named: Option<ModelSpec>,
    agent: Option<&ModelSpec>,
    scenarios: &[Scenario],
    top: &TomlKey,
) -> Result<(Option<ModelSpec>, FactJudge)> {
    let reviewers = scenarios[0].arms.iter().filter_map(|arm| arm.review.as_ref()?.model.as_ref());
    let borrowed: Vec<_> = agent.into_iter().chain(reviewers).cloned().collect();
    let judge = if scenarios.iter().any(asks_a_judge) {
        let model = named.as_ref().or(borrowed.first()).cloned();
        Some(model.ok_or_else(|| top.error("a `judge` needs a model; add [judge] model"))?)
    } else {
        None
    };
    let may_ask = scenarios.iter().flat_map(|scenario| scenario.facts.values()).any(|fact| fact.planted().is_none());
    Ok((judge, FactJudge::new(named.filter(|_| may_ask), borrowed)))
}

fn asks_a_judge(scenario: &Scenario) -> bool {
    scenario.scored_tasks().flat_map(|task| task.predicates()).any(Predicate::asks_a_judge)
        || scenario.facts.values().any(|fact| fact.judge().is_some())
}

fn compare(table: CompareTable, scenario: &Scenario, overrides: &Overrides, place: &TomlKey) -> Result<Compare> {
    let arms: Vec<&str> = scenario.arms.iter().map(|arm| arm.name.as_str()).collect();
    // With no review, only the names can tell which notes are the edited ones.
    let needs_both = overrides.mode == Mode::Trials || scenario.arms.iter().all(|arm| arm.review.is_none());
    let find = |key, written: &Option<String>, default: &str| {
        let name = written.as_deref().unwrap_or(default);
        if arms.contains(&name) {
            return Ok(Some(name.to_owned()));
        }
        let is_needed = written.is_some() || arms.len() > 1 && needs_both;
        let message = format!("there is no arm `{name}`; set [compare] {key} to one of: {}", arms.join(", "));
        place.key(key).ensure(!is_needed, message).map(|()| None)
    };
    let first_reviewed = scenario.arms.iter().find(|arm| arm.review.is_some()).unwrap_or(&scenario.arms[0]);
    let old = table.against.as_deref().unwrap_or("old");
    let usual = match arms[..] {
        [one, other] | [other, one] if other == old && overrides.mode == Mode::ReviewsOnly && needs_both => one,
        _ => "reviewed",
    };
    let arm = find("arm", &table.arm, usual)?.unwrap_or_else(|| first_reviewed.name.clone());
    let against = find("against", &table.against, "old")?;
    let against = if arms.len() > 1 { against } else { None };
    place.ensure(
        against.as_ref() != Some(&arm),
        format_args!("`{arm}` cannot be compared with itself; set `against`"),
    )?;
    Ok(Compare {
        arm,
        against,
        measure: Some(table.measure.unwrap_or_default()),
        margin: table.margin.map_or(DEFAULT_MARGIN, |margin| margin.0),
        failure_cost_usd: table.failure_cost_usd.map(|cost| cost.0),
        tasks_per_review: table.tasks_per_review.map(|tasks| tasks.0),
        relevant_share: table.relevant_share.map(|share| share.0),
    })
}

fn policy(table: SandboxTable, source: &TomlFile, agent: &Agent, hidden: Vec<PathBuf>) -> Result<Policy> {
    let place = source.top().key("sandbox");
    let existing = |key, paths: &[PathBuf]| -> Result<Vec<_>> {
        paths.iter().map(|path| place.key(key).existing(&source.folder, path)).collect()
    };
    let programs = agent.program().into_iter().cloned().collect();
    Ok(Policy {
        network: table.network(),
        read: existing("read", &table.read)?,
        write: existing("write", &table.write)?,
        suite: source.folder.clone(),
        env: table.env,
        wrapper: table.wrapper,
        unconfined: false,
        hidden,
        programs,
    })
}
