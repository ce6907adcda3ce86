//! Today's checks applied to a saved run's trials, into a new run. No agent and no review is called.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, stream};

use crate::agent::Halt;
use crate::model::Spend;
use crate::predicate::{Judge, Predicate, Ruling, Truth};
use crate::record::{Charge, Content, Entry, Evidence, Header, Outcomes, Snapshot, Trial};
use crate::run::{Examiner, Run};
use crate::sandbox::{Area, Cell, ChangeKind, Command, Form};
use crate::suite::Scenario;

/// Copies `saved` into `run`, which is new, grading each trial afresh.
pub async fn regrade(run: Arc<Run>, saved: Outcomes, interrupt: impl Future<Output = ()>) -> Outcomes {
    let saved = Arc::new(saved);
    let work = async {
        // Charges are not copied one by one, so what belongs to no saved trial is carried over whole.
        run.journal
            .record(Entry::Charge(Charge { work: run.journal.next_work(), spend: saved.spend_of_dropped_attempts() }));
        for (model, version) in saved.versions.clone() {
            run.journal.record(Entry::Version { model, version });
        }
        for snapshot in saved.snapshots.values() {
            if let Err(halt) = copy_snapshot(&run, snapshot).await {
                return run.journal.give_up(halt);
            }
        }
        let regrade = |trial: &Trial| {
            let (run_of_task, saved, trial) = (Arc::clone(&run), Arc::clone(&saved), trial.clone());
            run.spawn(async move {
                copy_trial(&run_of_task, &saved, trial).await.map_err(|halt| run_of_task.journal.give_up(halt)).ok()
            })
        };
        stream::iter(saved.trials.values()).map(regrade).buffer_unordered(run.jobs).count().await;
    };
    run.carry_out(work, interrupt).await
}

/// The run as it was made, with today's checks, facts and comparison.
pub fn regraded_header(saved: &Outcomes, today: Header) -> Result<Header> {
    let old = &saved.header;
    let is_of_a_task = |part: &&str| part.starts_with("tasks.");
    let changes = old.identity.changes(&today.identity);
    let seen_by_agent: Vec<_> =
        changes.iter().copied().filter(is_of_a_task).filter(|part| !part.ends_with(".checks")).collect();
    ensure!(
        seen_by_agent.is_empty(),
        "the saved trials no longer fit the suite, because these have changed: {}. Only checks and facts can be regraded; run the suite again",
        seen_by_agent.join(", ")
    );
    let mut identity = old.identity.clone();
    let is_regraded = |part: &str| ["tasks.", "facts.", "judge."].iter().any(|table| part.starts_with(table));
    identity.0.retain(|part, _| !is_regraded(part));
    identity.0.extend(today.identity.0.into_iter().filter(|(part, _)| is_regraded(part)));

    let standing = saved.standing();
    let has_arms = [Some(&today.compare.arm), today.compare.against.as_ref()]
        .into_iter()
        .flatten()
        .all(|arm| old.arm(arm).is_some());
    Ok(Header {
        // Every paid round is kept, and judged as strictly as the look at which the run stopped.
        schedule: if standing.ended { old.schedule.only(standing.last_round) } else { old.schedule.clone() },
        compare: if has_arms { today.compare } else { old.compare.clone() },
        tasks: today.tasks,
        facts: today.facts,
        regraded: true,
        identity,
        ..old.clone()
    })
}

fn scenario<'a>(run: &'a Run, name: &str) -> Result<&'a Scenario> {
    let scenarios = &run.lab.suite.scenarios;
    scenarios
        .iter()
        .find(|scenario| scenario.name == name)
        .with_context(|| format!("the suite no longer has the scenario {name}"))
}

async fn copy_snapshot(run: &Run, saved: &Snapshot) -> Result<(), Halt> {
    let memory = saved.memory.load()?.context("the log has lost a review's notes")?;
    let work = run.journal.next_work();
    let meter = run.journal.meter(work, run.lab.suite.script_timeout);
    let facts = run.assess_facts(scenario(run, &saved.key.scenario)?, &memory.notes, &meter, 0).await;
    let snapshot = Snapshot { work, facts, judge_spend: together(saved.judge_spend, meter.total()), ..saved.clone() };
    run.journal.record_with(Entry::Snapshot(Box::new(snapshot)), Some(&memory));
    Ok(())
}

async fn copy_trial(run: &Run, saved: &Outcomes, mut trial: Trial) -> Result<(), Halt> {
    let mut evidence = trial.evidence.load()?;
    trial.work = run.journal.begin()?;
    let scenario = scenario(run, &trial.slot.scenario)?;
    let task = scenario.scored_tasks().find(|task| task.name == trial.slot.task);
    if let (Some(task), Some(evidence)) = (task, &mut evidence) {
        let notes = saved.snapshots.get(&trial.notes).map(|snapshot| snapshot.memory.load()).transpose()?.flatten();
        let notes = notes.context("the log has lost a trial's notes")?.notes.delivery(&task.prompts.join("\n"));
        let cell = run.lab.cell_for(task).await?;
        notes.placed.iter().try_for_each(|(path, text)| cell.write(Area::Workspace, path, text.as_bytes()))?;
        let unsaved = restore(&cell, evidence).await?;

        let suite = &run.lab.suite;
        let meter = run.journal.meter(trial.work, suite.script_timeout);
        let judge = run.lab.model(suite.judge.as_ref()).map(|model| Judge { model, meter: &meter, seed: trial.work.0 });
        let earlier = evidence.clone();
        let settled = |predicate: &Predicate| settled(predicate, &earlier, &unsaved);
        let examiner = Examiner { scenario, task, cell: &cell, judge, script_timeout: suite.script_timeout };
        trial.grades = examiner.rule_on(evidence, &notes, &settled).await?;
        trial.judge_spend = together(trial.judge_spend, meter.total());
        trial.warnings.extend(run.lab.finish(task, cell).await.err().map(|error| error.to_string()));
    }
    run.journal.record_with(Entry::Trial(Box::new(trial)), evidence.as_ref());
    Ok(())
}

fn together(earlier: Option<Spend>, now: Option<Spend>) -> Option<Spend> {
    earlier.into_iter().chain(now).reduce(|earlier, now| earlier + now)
}

/// Makes the agent's changes again, and gives the paths whose content the log did not keep.
async fn restore(cell: &Cell, evidence: &Evidence) -> Result<Vec<String>, Halt> {
    let mut unsaved = Vec::new();
    let (mut before, mut after) = (String::new(), String::new());
    let quoted = |text: &str| shlex::try_quote(text).map(String::from).context("a saved path holds a NUL byte");
    for saved in &evidence.changes {
        let path = quoted(&saved.change.path)?;
        before += &format!("rm -rf -- {path}\n");
        match &saved.form {
            Form::Link(target) => {
                after += &format!("mkdir -p -- \"$(dirname -- {path})\" && ln -s -- {} {path}\n", quoted(target)?)
            }
            Form::Executable if saved.content.is_some() => after += &format!("chmod +x -- {path}\n"),
            _ if saved.content.is_none() && saved.change.kind != ChangeKind::Removed => {
                unsaved.push(saved.change.path.clone())
            }
            _ => {}
        }
    }
    run_script(cell, before).await?;
    for saved in evidence.changes.iter().filter(|saved| !matches!(saved.form, Form::Link(_))) {
        if let Some(bytes) = saved.content.as_ref().map(Content::bytes).transpose()? {
            cell.write(Area::Workspace, &saved.change.path, &bytes)?;
        }
    }
    run_script(cell, after).await?;
    Ok(unsaved)
}

async fn run_script(cell: &Cell, script: String) -> Result<(), Halt> {
    if !script.is_empty() {
        let output = cell.run(Command::shell("bash -e").stdin(script), std::future::pending()).await?;
        output.exit.success().then_some(()).context("a saved workspace could not be rebuilt")?;
    }
    Ok(())
}

/// A ruling that must not be made afresh: a judge's, which was paid for, or one that needs a file that the log lacks.
fn settled(predicate: &Predicate, earlier: &Evidence, unsaved: &[String]) -> Option<Ruling> {
    let leaves = predicate.leaves();
    let missing = leaves.iter().find_map(|leaf| match leaf {
        Predicate::File { file, .. } => unsaved.iter().find(|path| *path == file),
        Predicate::Script { .. } | Predicate::Judge { .. } => unsaved.first(),
        _ => None,
    });
    let is_judged = leaves.iter().any(|leaf| matches!(leaf, Predicate::Judge { .. }));
    let mut rulings = earlier.checks.iter().chain(earlier.mistakes.values()).chain(&earlier.source_checks);
    let same =
        rulings.find(|graded| graded.predicate == predicate.to_string() && graded.ruling.truth != Truth::Unknown);
    let unknown =
        || missing.map(|path| Ruling::new(Truth::Unknown, format!("{path} was too large for the log to keep")));
    same.filter(|_| is_judged || missing.is_some()).map(|graded| graded.ruling.clone()).or_else(unknown)
}
