//! A task's cell from start to end: setup, delivery of the notes, grading and teardown.
//!
//! A trial puts the agent in the middle, `check` the task's solution, and `regrade` the saved changes.

use std::sync::Arc;

use dreamcheck_sandbox::{Cell, CellFiles, Command, with_last_words};

use super::deliver::deliver;
use super::{Lab, grade};
use crate::agent::Attempt;
use crate::halt::Halt;
use crate::notes::{DeliveredNotes, Notes};
use crate::predicate::{FinishedTrial, Judge, Pending, Predicate};
use crate::record::{Evidence, Grades, Ruling};
use crate::suite::Task;
use crate::transcript::Session;

pub struct TrialCell<'a> {
    pub cell: Cell,
    pub notes: Arc<DeliveredNotes>,
    lab: &'a Lab,
    task: &'a Arc<Task>,
}

impl<'a> TrialCell<'a> {
    /// A fresh cell, as the agent is to find it. None of this counts towards the agent's time or changes.
    pub async fn open(lab: &'a Lab, task: &'a Arc<Task>, notes: Notes, sessions: Arc<[Session]>) -> Result<Self, Halt> {
        let opened = Self { cell: lab.sandbox.open(&task.workspace).await?, notes: Arc::default(), lab, task };
        opened.run_hook("setup", task.setup.as_deref()).await?;
        let query = task.prompts.join("\n");
        match opened.cell.with_files(move |files| deliver(files, notes.delivery(&query), &sessions)).await {
            Ok(notes) => Ok(Self { notes: Arc::new(notes), ..opened }),
            Err(error) => {
                opened.close().await.ok();
                Err(error.into())
            }
        }
    }

    /// Stops whatever the agent left running, and rules on what it did.
    pub async fn grade(&self, attempt: Attempt, judge: Option<Judge<'_>>) -> Result<(Grades, Evidence), Halt> {
        self.cell.stop_processes().await?;
        self.rule_on(|files| grade::evidence_of(attempt, files), |_| None, judge).await
    }

    /// Rules on evidence whose changes are in the cell. A predicate that `kept_ruling` answers is not ruled on afresh.
    pub async fn rule_on(
        &self,
        evidence: impl FnOnce(&CellFiles) -> Evidence + Send + 'static,
        kept_ruling: impl Fn(&Predicate) -> Option<Ruling> + Send + 'static,
        judge: Option<Judge<'_>>,
    ) -> Result<(Grades, Evidence), Halt> {
        let (task, notes) = (Arc::clone(self.task), Arc::clone(&self.notes));
        // Every file is read before any script runs, since a script may rewrite them.
        let read = move |files: &CellFiles| {
            let evidence = evidence(files);
            let trial = FinishedTrial { prompts: &task.prompts, evidence: &evidence, files };
            let rule = |predicate| kept_ruling(predicate).map_or_else(|| trial.rule(predicate), Pending::Ruled);
            let pending = if task.practice { Vec::new() } else { task.predicates().map(rule).collect() };
            (pending, super::fact_use::trace_all(&task, &notes, &evidence), evidence)
        };
        let (pending, facts, mut evidence) = self.cell.with_files(read).await;
        let rulings = Pending::settle_each(pending, &self.cell, self.lab.suite.script_timeout, judge).await?;
        grade::store_rulings(&mut evidence, self.task, rulings);
        Ok((Grades { facts, ..grade::grades_of(&evidence) }, evidence))
    }

    pub async fn close(self) -> Result<(), Halt> {
        let torn_down = self.run_hook("teardown", self.task.teardown.as_deref()).await;
        self.cell.close().await;
        torn_down
    }

    async fn run_hook(&self, name: &str, script: Option<&str>) -> Result<(), Halt> {
        let Some(script) = script else { return Ok(()) };
        let command = Command::shell(script).with_suite().merged();
        let output = self.cell.run(command, tokio::time::sleep(self.lab.suite.script_timeout)).await?;
        if !output.exit.success() {
            return Err(Halt::Error(with_last_words(&format!("{name} {}", output.exit), &output.stdout)));
        }
        Ok(())
    }
}
