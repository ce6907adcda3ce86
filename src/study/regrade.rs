//! Today's checks applied to a saved run's trials, into a new run. No agent and no review is called.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dreamcheck_sandbox::Area;
use futures_util::{StreamExt, stream};

use super::restore::restore;
use crate::halt::Halt;
use crate::predicate::{Judge, Predicate};
use crate::record::{Charge, Entry, Evidence, Header, Key, Part, Ruling, RunState, Snapshot, Trial, Truth};
use crate::run::{Examiner, Run};
use crate::suite::Scenario;

/// The parts of the suite that differ from the saved run's.
struct Edits(Vec<Part>);

impl Edits {
    fn affect_facts(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Fact(_) | Part::Judge(_)))
    }

    /// Whether a predicate that reads as it did may still mean something else.
    fn affect(&self, leaf: &Predicate, task: &str) -> bool {
        match leaf {
            Predicate::Script { .. } => self.0.contains(&Part::Task(task.into(), Key::CheckFiles)),
            Predicate::Judge { .. } => self.0.iter().any(|part| matches!(part, Part::Judge(_))),
            _ => false,
        }
    }
}

/// Copies `saved` into `run`, which is new, grading each trial afresh.
pub async fn regrade(run: Arc<Run>, saved: RunState, interrupt: impl Future<Output = ()>) -> RunState {
    let changes = run.journal.read(|today| saved.header.identity.changes(&today.header.identity));
    let (saved, edits) = (Arc::new(saved), Arc::new(Edits(changes)));
    let work = async {
        // Charges are not copied one by one, so what belongs to no saved trial is carried over whole.
        run.journal
            .record(Entry::Charge(Charge { work: run.journal.next_work(), spend: saved.spend_of_dropped_attempts() }));
        for (model, version) in saved.versions.clone() {
            run.journal.record(Entry::Version { model, version });
        }
        for snapshot in saved.snapshots.values() {
            if let Err(halt) = copy_snapshot(&run, snapshot, !edits.affect_facts()).await {
                return run.journal.give_up(halt);
            }
        }
        let places = scored_task_places(&run.lab.suite.scenarios);
        let regrade = |trial: &Trial| {
            let task = places.get(&(&*trial.key.scenario, &*trial.key.task)).copied();
            let (run_of_task, saved, edits, trial) =
                (Arc::clone(&run), Arc::clone(&saved), Arc::clone(&edits), trial.clone());
            run.spawn(async move {
                copy_trial(&run_of_task, &saved, &edits, trial, task)
                    .await
                    .map_err(|halt| run_of_task.journal.give_up(halt))
                    .ok()
            })
        };
        stream::iter(saved.trials.values()).map(regrade).buffer_unordered(run.jobs).count().await;
    };
    run.carry_out(work, interrupt).await
}

/// The run as it was made, with today's checks, facts and comparison.
pub fn regraded_header(saved: &RunState, today: Header) -> Result<Header> {
    let old = &saved.header;
    let mut seen_by_agent = old.identity.changes(&today.identity);
    seen_by_agent.retain(|part| matches!(part, Part::Task(_, key) if !matches!(key, Key::Checks | Key::CheckFiles)));
    let seen_by_agent: Vec<_> = seen_by_agent.iter().map(Part::to_string).collect();
    ensure!(
        seen_by_agent.is_empty(),
        "the saved trials no longer fit the suite, because these have changed: {}. Only checks and facts can be regraded; run the suite again",
        seen_by_agent.join(", ")
    );
    let mut identity = old.identity.clone();
    identity.take_from(today.identity, |part| matches!(part, Part::Task(..) | Part::Fact(_) | Part::Judge(_)));

    let progress = saved.progress();
    let has_arms = [Some(&today.compare.arm), today.compare.against.as_ref()]
        .into_iter()
        .flatten()
        .all(|arm| old.arm(arm).is_some());
    Ok(Header {
        // Every paid round is kept, and judged as strictly as the look at which the run stopped.
        schedule: if progress.ended { old.schedule.only(progress.last_round) } else { old.schedule.clone() },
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

/// Each one's place among its scenario's tasks, by the names of both.
fn scored_task_places(scenarios: &[Scenario]) -> HashMap<(&str, &str), usize> {
    let places = scenarios.iter().flat_map(|scenario| {
        let scored = scenario.tasks.iter().enumerate().filter(|(_, task)| !task.practice);
        scored.map(|(place, task)| ((&*scenario.name, &*task.name), place))
    });
    places.collect()
}

async fn copy_snapshot(run: &Run, saved: &Snapshot, is_current: bool) -> Result<(), Halt> {
    let (scenario, memory) = (scenario(run, &saved.key.scenario)?, saved.load()?);
    let work = run.journal.next_work();
    if is_current {
        run.journal.record_with(Entry::Snapshot(Box::new(Snapshot { work, ..saved.clone() })), Some(&memory));
    } else {
        run.keep(scenario, saved.key.clone(), work, &memory, saved.review.clone());
        // The old answers are of no more use, and were paid for all the same.
        saved
            .judge_spend
            .inspect(|&spend| run.journal.record(Entry::Charge(Charge { work: run.journal.next_work(), spend })));
    }
    run.judge_facts(scenario, &saved.key, &memory.notes).await;
    Ok(())
}

async fn copy_trial(
    run: &Run,
    saved: &RunState,
    edits: &Edits,
    mut trial: Trial,
    task: Option<usize>,
) -> Result<(), Halt> {
    let mut evidence = trial.evidence.load()?;
    trial.work = run.journal.begin()?;
    let scenario = scenario(run, &trial.key.scenario)?;
    let task = task.map(|place| &scenario.tasks[place]);
    if let (Some(task), Some(evidence)) = (task, &mut evidence) {
        let notes = saved.snapshot_content(&trial.notes)?.notes.delivery(&task.prompts.join("\n"));
        let cell = run.lab.cell_for(task).await?;
        notes.placed.iter().try_for_each(|(path, text)| cell.write(Area::Workspace, path, text.as_bytes()))?;
        let unsaved = restore(&cell, evidence).await?;

        let suite = &run.lab.suite;
        let meter = run.journal.meter(trial.work, suite.judge.as_ref(), suite.script_timeout);
        let judge = run.lab.model(suite.judge.as_ref()).map(|model| Judge { model, meter: &meter, seed: trial.work.0 });
        let (earlier, name) = (evidence.clone(), trial.key.task_name());
        let settled = |predicate: &Predicate| {
            let is_same = !predicate.leaves().into_iter().any(|leaf| edits.affect(leaf, &name));
            settled(predicate, is_same.then_some(&earlier), &unsaved)
        };
        let examiner = Examiner { scenario, task, cell: &cell, judge, script_timeout: suite.script_timeout };
        trial.grades = examiner.rule_on(evidence, &notes, &settled).await?;
        trial.judge_spend = trial.judge_spend.into_iter().chain(meter.total()).reduce(|earlier, now| earlier + now);
        run.finish(task, cell).await;
    }
    run.journal.record_with(Entry::Trial(Box::new(trial)), evidence.as_ref());
    Ok(())
}

/// A ruling that must not be made afresh: a judge's, which was paid for, or one that needs a file that the log lacks.
fn settled(predicate: &Predicate, earlier: Option<&Evidence>, unsaved: &[String]) -> Option<Ruling> {
    let leaves = predicate.leaves();
    let missing = leaves.iter().find_map(|leaf| match leaf {
        Predicate::File { file, .. } => unsaved.iter().find(|path| *path == file),
        Predicate::Script { .. } | Predicate::Judge { .. } => unsaved.first(),
        _ => None,
    });
    let is_judged = leaves.iter().any(|leaf| matches!(leaf, Predicate::Judge { .. }));
    let mut rulings = earlier
        .into_iter()
        .flat_map(|saved| saved.checks.iter().chain(saved.mistakes.values()).chain(&saved.source_checks));
    let same =
        rulings.find(|graded| graded.predicate == predicate.to_string() && graded.ruling.truth != Truth::Unknown);
    let unknown =
        || missing.map(|path| Ruling::new(Truth::Unknown, format!("{path} was too large for the log to keep")));
    same.filter(|_| is_judged || missing.is_some()).map(|graded| graded.ruling.clone()).or_else(unknown)
}
