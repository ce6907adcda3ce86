//! One trial, from a fresh cell to its record in the log.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use dreamcheck_sandbox::{Digest, blocking};
use futures_util::FutureExt;
use futures_util::future::join_all;

use super::journal::ATTEMPTS;
use super::regrading::{Edits, grade_again};
use super::trial_cell::Findings;
use super::{Runner, Stopped, TrialCell};
use crate::agent::{Assignment, WorkContext};
use crate::halt::Halt;
use crate::model::Spend;
use crate::notes::Notes;
use crate::record::{Ending, Entry, Evidence, Grades, Outcome, Payer, SnapshotKey, Trial, TrialKey};
use crate::suite::{Arm, Task};

/// An attempt whose checks take longer than this is logged before they end. Most are quicker, and are logged once.
const QUICK_GRADING: Duration = Duration::from_millis(200);

/// All that a trial needs. The key must stand for these notes alone, and a scored trial for one of the log's tasks.
pub struct TrialSpec {
    pub key: TrialKey,
    pub task: Arc<Task>,
    pub arm: Arc<Arm>,
    pub notes: TrialNotes,
}

#[derive(Clone)]
pub struct TrialNotes {
    /// The snapshot that the trial is logged under.
    pub key: SnapshotKey,
    /// An error is why their review could not run, and becomes the trial's.
    pub notes: Result<Notes, String>,
}

/// Runs each of the trials that the log has no result for, as many at once as the jobs allow.
pub async fn run_all(runner: &Arc<Runner>, specs: impl IntoIterator<Item = TrialSpec>) -> Result<(), Stopped> {
    let due = specs.into_iter().filter(|spec| !runner.journal.read(|state| state.has_result(&spec.key)));
    let started: Vec<_> = due.map(|spec| runner.journal.spawn(run(Arc::clone(runner), spec))).collect();
    join_all(started).await.into_iter().collect()
}

/// Runs and logs a trial, and again after an error that another try could cure.
async fn run(runner: Arc<Runner>, spec: TrialSpec) -> Result<(), Stopped> {
    let _permit = runner.permit().await;
    if let Some(saved) = runner.journal.read(|state| state.awaiting_grades(&spec.key).cloned()) {
        grade_saved(&runner, &spec, saved).await?;
        if runner.journal.read(|state| state.trials.get(&spec.key).is_none_or(|trial| trial.evidence.exists())) {
            return Ok(());
        }
    }
    let earlier = runner.journal.read(|state| state.trials.get(&spec.key).map_or(0, |trial| trial.attempt));
    for attempt in (earlier + 1..).take(ATTEMPTS as usize) {
        let mut trial = Trial::new(spec.key.clone(), spec.notes.key.clone(), attempt, runner.journal.begin()?);
        let notes = match &spec.notes.notes {
            Ok(notes) => notes.clone(),
            Err(cause) => return record(&runner, trial, Err(Halt::Error(cause.clone()))).await,
        };
        match TrialCell::open(&runner.lab, &spec.task, notes, Arc::clone(&spec.arm.transcripts)).await {
            Err(halt) => record(&runner, trial, Err(halt)).await?,
            Ok(cell) => {
                let result = attempt_in(&cell, &runner, &spec, &mut trial).await;
                // A graded attempt is not tried again here, even if a check could not tell: its work is paid for.
                let is_graded = result.is_ok();
                // The trial is logged before its teardown, so that Ctrl-C during that loses nothing.
                let recorded = record(&runner, trial, result).await;
                close(&runner, cell).await;
                if is_graded || recorded.is_err() {
                    return recorded;
                }
            }
        }
    }
    Ok(())
}

/// An attempt that cannot be graded now stays as it is in the log, for the next resume.
async fn grade_saved(runner: &Runner, spec: &TrialSpec, mut trial: Trial) -> Result<(), Stopped> {
    let Ok(notes) = spec.notes.notes.clone() else { return Ok(()) };
    let attached = trial.evidence.clone();
    let saved = blocking(move || attached.load()?.context("the log has lost a trial's evidence")).await;
    let saved = saved.map_err(|error| runner.journal.stop_for(error.into()))?;
    let was_cut_off =
        runner.journal.read(|state| state.trials.get(&spec.key).is_none_or(|last| last.attempt < trial.attempt));
    match grade_again(runner, &spec.task, notes, &mut trial, saved, Edits::default()).await {
        // Work that was cut off before it had any outcome, and cannot be rebuilt, is as lost as work that was under way.
        Ok(evidence)
            if was_cut_off
                && trial.score().is_none()
                && evidence.checks.iter().any(|it| it.ruling.needs_unsaved_work) =>
        {
            record(runner, trial, Err(Halt::Error("the run stopped during its checks".into()))).await
        }
        Ok(evidence) => record(runner, trial, Ok(evidence)).await,
        Err(halt) => Err(runner.journal.stop_for(halt)),
    }
}

/// Fills `trial` in as it goes, so that an attempt which halts still shows what it spent.
async fn attempt_in(
    cell: &TrialCell<'_>,
    runner: &Runner,
    spec: &TrialSpec,
    trial: &mut Trial,
) -> Result<Evidence, Halt> {
    let (lab, suite, key) = (&runner.lab, &runner.lab.suite, &spec.key);
    let seed = key.seed(runner.seed);
    let assignment = Assignment {
        id: &Digest::of_value(&(runner.seed, key, trial.attempt)).to_string(),
        system: &spec.arm.system,
        prompts: &spec.task.prompts,
        notes: &cell.notes,
        has_sessions: !spec.arm.transcripts.is_empty(),
    };
    let meter = runner.journal.meter(Payer::worker(trial.work), suite.model.as_ref(), suite.timeout);
    let context = WorkContext { cell: &cell.cell, model: lab.model(suite.model.as_ref()), meter: &meter, seed };
    let attempt = suite.agent.attempt(context, assignment).await;
    trial.seconds = meter.clock().elapsed().as_secs_f64();
    // A program that the meter never saw may have spent anything.
    let is_unmetered = attempt.is_ok() && suite.agent.program().is_some();
    trial.spend = meter.total().unwrap_or(if is_unmetered { Spend::UNKNOWN } else { Spend::NOTHING });
    trial.prompts = meter.account().prompts(&suite.prices);
    trial.warnings = meter.warnings();
    let mut attempt = attempt?;
    trial.warnings.append(&mut attempt.warnings);

    // A program's own timeouts go on while its gateway is suspended.
    let has_gateway = suite.agent.program().is_some() && suite.model.is_some();
    if matches!(attempt.ending, Ending::Failed(_)) && has_gateway && meter.clock().was_suspended() {
        return Err(Halt::Error("dreamcheck was suspended while the agent worked".into()));
    }
    let findings = cell.read(attempt, suite.agent.caller()).await?;
    trial.reception = findings.reception;
    let (grades, evidence) = grade(cell, runner, spec, trial, findings).await?;
    if grades.outcome == Outcome::Failed && lab.sandbox.is_out_of_space() {
        return Err(Halt::Error("the disk is full; free some space, or set TMPDIR to a folder that has some".into()));
    }
    trial.grades = grades;
    Ok(evidence)
}

/// However grading ends, the attempt is kept: as ungraded if the run stops, and as an error that says why otherwise.
async fn grade(
    cell: &TrialCell<'_>,
    runner: &Runner,
    spec: &TrialSpec,
    trial: &mut Trial,
    findings: Findings,
) -> Result<(Grades, Evidence), Halt> {
    let Runner { lab, journal, .. } = runner;
    let meter = runner.judge_meter(trial.work);
    let keep = || journal.record_ungraded(trial.clone(), findings.so_far(&spec.task));
    let rulings = {
        let mut settling = pin!(cell.settle(&findings, lab.judge(&meter, spec.key.seed(runner.seed))));
        match tokio::time::timeout(QUICK_GRADING, &mut settling).await {
            Ok(Ok(rulings)) => Ok(rulings),
            Ok(Err(halt)) => keep().map(|()| Err(halt)).await,
            Err(_slow) => tokio::join!(keep(), settling).1,
        }
    };
    trial.judge_spend = meter.total();
    match rulings {
        Ok(rulings) => Ok(rulings.into_grades(findings.evidence, lab, &spec.task, &cell.notes)),
        Err(Halt::Error(cause)) => Ok((Grades::error(cause), findings.evidence)),
        Err(halt) => Err(halt),
    }
}

async fn record(runner: &Runner, mut trial: Trial, result: Result<Evidence, Halt>) -> Result<(), Stopped> {
    let journal = &runner.journal;
    let evidence = match runner.lab.ensure_unedited().and(result) {
        Ok(evidence) => Some(evidence),
        Err(halt) => {
            trial.grades = Grades::error(journal.stop_unless_curable(halt)?);
            None
        }
    };
    let spend = trial.spend;
    runner.record_versions();
    journal.record_trial(trial, evidence).await;
    runner.require_known_cost(spend, "the agent")
}

/// A teardown that fails is only a warning, since the trial has its result.
pub async fn close(runner: &Runner, cell: TrialCell<'_>) {
    if let Err(error) = cell.close().await {
        runner.journal.record(Entry::Warning(error.to_string()));
    }
}
