//! One trial, from a fresh cell to its record in the log.

use std::sync::Arc;

use dreamcheck_sandbox::{Cell, Digest};

use super::Run;
use super::grade::Examiner;
use super::job::Job;
use crate::agent::{Assignment, WorkContext};
use crate::halt::Halt;
use crate::model::Spend;
use crate::notes::Notes;
use crate::predicate::Judge;
use crate::record::{Attached, Entry, Evidence, Grades, Outcome, StopReason, Trial, TrialKey};
use crate::suite::Task;

/// Tries at work that ends in error, in one invocation.
pub const ATTEMPTS: u32 = 3;

impl Run {
    pub(crate) fn has_result(&self, key: &TrialKey) -> bool {
        self.journal.read(|state| state.trials.get(key).is_some_and(|trial| trial.grades.outcome != Outcome::Error))
    }

    /// Runs and logs a trial, and again after an error that another try could cure. `None`: the run is stopping.
    pub(crate) async fn trial(self: Arc<Self>, job: Job) -> Option<()> {
        let _permit = self.permits.acquire().await.ok()?;
        let task = &self.lab.suite.scenarios[job.scenario].tasks[job.task];
        let earlier = self.journal.read(|state| state.trials.get(&job.key).map_or(0, |trial| trial.attempt));
        for attempt in (earlier + 1..).take(ATTEMPTS as usize) {
            let work = self.journal.begin().map_err(|halt| self.journal.triage(halt)).ok()?;
            let mut trial = Trial {
                key: job.key.clone(),
                notes: job.given.key.clone(),
                grades: Grades::error(String::new()),
                seconds: 0.0,
                spend: Spend::NOTHING,
                carrying: Spend::NOTHING,
                judge_spend: None,
                warnings: Vec::new(),
                evidence: Attached::default(),
                attempt,
                work,
            };
            let ready = match &job.given.notes {
                Ok(notes) => self.lab.cell_for(task).await.map(|cell| (cell, notes)),
                Err(cause) => Err(Halt::Error(cause.clone())),
            };
            let result = match &ready {
                Ok((cell, notes)) => self.attempt(cell, &job, notes, &mut trial).await,
                Err(halt) => Err(halt.clone()),
            };
            // A check that could not tell would not tell next time either, and the agent's work is paid for.
            let is_final = result.is_ok() || job.given.notes.is_err();
            let logged = self.log(trial, self.lab.ensure_unedited().and(result));
            if let Ok((cell, _)) = ready {
                self.finish(task, cell).await;
            }
            if is_final || logged.is_none() {
                return logged;
            }
        }
        Some(())
    }

    fn log(&self, mut trial: Trial, result: Result<Evidence, Halt>) -> Option<()> {
        if let Err(halt) = &result {
            trial.grades = Grades::error(self.journal.triage(halt.clone())?);
        }
        for text in trial.grades.cause.iter_mut().chain(&mut trial.warnings) {
            *text = self.journal.redact(text);
        }
        let spend = trial.spend;
        self.note_versions();
        self.journal.record_with(Entry::Trial(Box::new(trial)), result.ok().as_ref());
        self.require_known_cost(spend, "the agent");
        Some(())
    }

    /// Comes after the trial is logged, so that Ctrl-C during a teardown loses nothing.
    pub(crate) async fn finish(&self, task: &Task, cell: Cell) {
        if let Err(error) = self.lab.finish(task, cell).await {
            self.journal.record(Entry::Warning(self.journal.redact(&error.to_string())));
        }
    }

    /// Fills `trial` in as it goes, so that an attempt which halts still shows what it spent.
    async fn attempt(&self, cell: &Cell, job: &Job, notes: &Notes, trial: &mut Trial) -> Result<Evidence, Halt> {
        let suite = &self.lab.suite;
        let scenario = &suite.scenarios[job.scenario];
        let (arm, task, key) = (&scenario.arms[job.arm], &scenario.tasks[job.task], &job.key);
        // The arm is left out, so that arms meet the same luck.
        let seed =
            Digest::of_value(&(self.seed, &key.scenario, &key.task, key.round, key.repeat, key.night, key.purpose))
                .seed();
        let assignment = Assignment {
            id: &Digest::of_value(&(self.seed, key, trial.attempt)).to_string(),
            system: &arm.system,
            prompts: &task.prompts,
            notes: &notes.delivery(&task.prompts.join("\n")),
            sessions: &arm.transcripts,
        };
        suite.agent.furnish(cell, assignment)?;
        cell.files().mark();

        let meter = self.journal.meter(trial.work, suite.model.as_ref(), suite.timeout);
        let context = WorkContext { cell, model: self.lab.model(suite.model.as_ref()), meter: &meter, seed };
        let attempt = suite.agent.attempt(context, assignment).await;
        trial.seconds = meter.clock().elapsed().as_secs_f64();
        // A program that the meter never saw may have spent anything.
        let is_unmetered = attempt.is_ok() && suite.agent.program().is_some();
        trial.spend = meter.total().unwrap_or(if is_unmetered { Spend::UNKNOWN } else { Spend::NOTHING });
        trial.carrying = suite.agent.carrying_cost(context, assignment);
        let mut attempt = attempt?;
        trial.warnings.append(&mut attempt.warnings);
        cell.stop_processes().await?;

        let meter = self.journal.judge_meter(trial.work, suite);
        let judge = self.lab.model(suite.judge.as_ref()).map(|model| Judge { model, meter: &meter, seed });
        let examiner = Examiner { scenario, task, cell, judge, script_timeout: suite.script_timeout };
        let graded = examiner.grade(attempt, assignment.notes).await;
        trial.judge_spend = meter.total();
        let (grades, evidence) = graded?;
        if grades.outcome == Outcome::Failed && self.lab.sandbox.is_out_of_space() {
            return Err(Halt::Error(
                "the disk is full; free some space, or set TMPDIR to a folder that has some".into(),
            ));
        }
        trial.grades = grades;
        Ok(evidence)
    }

    /// Stops a run whose cap in dollars turns out to be one that cannot be enforced.
    pub(super) fn require_known_cost(&self, spend: Spend, who: &str) {
        if self.journal.needs_stated_costs && spend == Spend::UNKNOWN {
            self.journal.halt(StopReason::Fatal(format!(
                "the budget cannot be enforced: {who} has the network and its cost in dollars is unknown; \
                 have it use the gateway, or write cost_usd to $DREAMCHECK_USAGE"
            )));
        }
    }
}
