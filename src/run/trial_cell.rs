//! A task's cell from start to end: setup, delivery of the notes, grading and teardown.
//!
//! A trial puts the agent in the middle, `check` the task's solution, and `regrade` the saved changes.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use dreamcheck_sandbox::{Area, Cell, CellFiles, Command, Output, Trace, Tracing, with_last_words};

use super::control::Control;
use super::deliver::deliver;
use super::evidence::{self, Observed};
use super::examiner::TrialExaminer;
use super::reception::Witnesses;
use super::restore::Gaps;
use super::tampering::OwnFiles;
use super::{Lab, grade, restore};
use crate::agent::{Attempt, with_memory};
use crate::halt::Halt;
use crate::model::Clock;
use crate::notes::{DeliveredNotes, Notes};
use crate::predicate::{Caller, FinishedTrial, Judge, Pending, Predicate};
use crate::record::{Evidence, Graded, Grades, Reception, Ruling, Truth};
use crate::secrets::Keys;
use crate::suite::Task;
use crate::transcript::{Session, Transcript};

pub struct TrialCell<'a> {
    pub cell: Cell,
    pub notes: Arc<DeliveredNotes>,
    lab: &'a Lab,
    task: &'a Arc<Task>,
    /// A file in the home that is older than this is the setup's.
    began: SystemTime,
    has_server: bool,
}

/// A trial that has been read, with what is left to do for each of [`Task::predicates`].
pub struct Findings {
    pub evidence: Evidence,
    /// Absent for a saved trial, which has its own.
    pub reception: Option<Reception>,
    pending: Vec<Pending>,
    gaps: Gaps,
    kept: HashMap<String, Ruling>,
}

impl Findings {
    /// The evidence with the rulings that are made already, since those rest on more than the log keeps.
    pub fn so_far(&self, task: &Task) -> Evidence {
        let ruled = task.predicates().zip(&self.pending).filter_map(|(predicate, pending)| match pending {
            Pending::Ruled(ruling) => Some(Graded { predicate: predicate.to_string(), ruling: ruling.clone() }),
            _ => None,
        });
        Evidence { parts: ruled.collect(), ..self.evidence.clone() }
    }
}

/// What goes with a saved trial, by the text of each predicate.
#[derive(Default)]
pub struct Earlier {
    /// Rulings that stand.
    pub kept: HashMap<String, Ruling>,
    /// Predicates with this machine's paths replaced, as they are in the saved evidence.
    pub as_logged: HashMap<String, Predicate>,
}

impl<'a> TrialCell<'a> {
    /// A fresh cell, as the agent is to find it. None of this counts towards the agent's time or changes.
    pub async fn open(lab: &'a Lab, task: &'a Arc<Task>, notes: Notes, sessions: Arc<[Session]>) -> Result<Self, Halt> {
        let cell = lab.sandbox.open(&task.workspace).await?;
        let mut opened =
            Self { cell, notes: Arc::default(), lab, task, began: SystemTime::UNIX_EPOCH, has_server: false };
        opened.run_hook("setup", task.setup.as_deref()).await?;
        let asks_what_happened = evidence::names_a_program(task) || evidence::files_to_read(task).next().is_some();
        if asks_what_happened || task.setup.is_some() {
            let tracing = if asks_what_happened { Tracing::Thorough } else { Tracing::Unnoticeable };
            opened.has_server = opened.cell.begin(tracing).await?;
        }
        if task.setup.is_some() {
            opened.began = SystemTime::now();
        }
        let task = Arc::clone(task);
        let prepare = move |files: &CellFiles| {
            let notes = deliver(files, notes.delivery(&task.prompts.join("\n")), &sessions)?;
            evidence::files_to_read(&task).for_each(|path| files.watch(Area::Workspace, path));
            io::Result::Ok(notes)
        };
        match opened.cell.with_files(prepare).await {
            Ok(notes) => Ok(Self { notes: Arc::new(notes), ..opened }),
            Err(error) => {
                opened.close().await.ok();
                Err(error.into())
            }
        }
    }

    /// Reads an attempt that `caller` made and rules on it.
    pub async fn grade(
        &self,
        attempt: Attempt,
        caller: Caller,
        judge: Option<Judge<'_>>,
    ) -> Result<(Grades, Evidence), Halt> {
        let findings = self.read(attempt, caller).await?;
        let rulings = self.settle(&findings, judge).await?;
        Ok(rulings.into_grades(findings.evidence, self.lab, self.task, &self.notes))
    }

    /// Stops whatever the agent left running, and reads what it did.
    pub async fn read(&self, attempt: Attempt, caller: Caller) -> Result<Findings, Halt> {
        let trace = self.cell.finish().await?;
        let (observed, task) =
            (Observed { trace, caller, began: self.began, has_server: self.has_server }, Arc::clone(self.task));
        let receive = self.receiver(&attempt, caller);
        let gather = move |files: &CellFiles| {
            let reception = receive(files, attempt.transcript.as_ref());
            (evidence::gather(attempt, observed, &task, files), Some(reception))
        };
        Ok(self.rule_on(gather, Gaps::default(), Earlier::default()).await)
    }

    /// How much of its notes reached the agent, for an attempt that is not to be graded.
    pub async fn reception(&self, attempt: &Attempt, caller: Caller) -> Reception {
        let (receive, transcript) = (self.receiver(attempt, caller), attempt.transcript.clone());
        self.cell.with_files(move |files| receive(files, transcript.as_ref())).await
    }

    fn receiver(
        &self,
        attempt: &Attempt,
        caller: Caller,
    ) -> impl FnOnce(&CellFiles, Option<&Transcript>) -> Reception + use<> {
        let (notes, asked, is_from_gateway) =
            (Arc::clone(&self.notes), self.task.prompts.clone(), attempt.is_from_gateway);
        let delivery = (caller != Caller::Program).then_some(self.lab.suite.agent.delivery);
        move |files, transcript| {
            let briefed = delivery.iter().flat_map(|delivery| delivery.of(&notes)).map(|(path, _)| path).collect();
            let requests = transcript.filter(|_| is_from_gateway || caller == Caller::Model);
            Witnesses { files, briefed, requests, prompts: &asked }.reception(&notes)
        }
    }

    /// Makes a saved trial's changes again, and reads those.
    pub async fn read_saved(&self, saved: Evidence, mut keys: Keys, earlier: Earlier) -> Result<Findings, Halt> {
        // A key that was in a file before the agent changed it is put back from there.
        let unmask = move |files: &CellFiles| {
            let masked = saved.changes.iter().filter(|saved| saved.content.is_some() && !saved.is_whole());
            let originals = masked.filter_map(|saved| files.original(&saved.change.path).ok()?);
            originals.for_each(|file| keys.add_those_in(&String::from_utf8_lossy(&file.bytes)));
            keys.unmask(saved)
        };
        let saved = self.cell.with_files(unmask).await;
        let gaps = restore::restore(&self.cell, &saved).await?;
        Ok(self.rule_on(|_| (saved, None), gaps, earlier).await)
    }

    /// Every file is read before any script runs, since a script may rewrite them.
    async fn rule_on(
        &self,
        evidence: impl FnOnce(&CellFiles) -> (Evidence, Option<Reception>) + Send + 'static,
        gaps: Gaps,
        Earlier { kept, as_logged }: Earlier,
    ) -> Findings {
        let task = Arc::clone(self.task);
        let read = move |files: &CellFiles| {
            let (evidence, reception) = evidence(files);
            let in_workspace = gaps.placeholders.iter().filter(|(area, _)| *area == Area::Workspace);
            let changed = evidence.changes.iter().map(|saved| &saved.change.path);
            let built = changed.filter(|path| gaps.outputs.iter().any(|folder| Path::new(path).starts_with(folder)));
            let unsaved: Vec<_> = in_workspace.map(|(_, path)| path).chain(built).cloned().collect();
            let trial = FinishedTrial {
                prompts: &task.prompts,
                evidence: &evidence,
                files,
                unsaved: &unsaved,
                material: OnceCell::new(),
            };
            let rule = |predicate: &Predicate| {
                let text = predicate.to_string();
                let kept = kept.get(&text).cloned().map(Pending::Ruled);
                kept.unwrap_or_else(|| trial.rule(as_logged.get(&text).unwrap_or(predicate)))
            };
            let pending = if task.practice { Vec::new() } else { task.predicates().map(rule).collect() };
            gaps.placeholders.iter().for_each(|(area, path)| files.watch(*area, path));
            Findings { evidence, reception, pending, gaps, kept }
        };
        self.cell.with_files(read).await
    }

    /// Runs the scripts and asks the judge.
    pub async fn settle(&self, findings: &Findings, judge: Option<Judge<'_>>) -> Result<grade::Rulings, Halt> {
        let Findings { evidence, pending, gaps, kept, .. } = findings;
        let mut examiner =
            TrialExaminer { cell: self, judge, gaps: gaps.clone(), kept: kept.clone(), made: HashMap::new() };
        let mut each = Pending::settle_each(pending, &mut examiner).await?;
        let has_run_a_script = self
            .task
            .predicates()
            .zip(pending)
            .any(|(it, pending)| !pending.is_ruled() && it.scripts().next().is_some());
        let trace = if has_run_a_script { self.cell.trace().await? } else { Trace::default() };
        let count = self.task.checks.len().min(each.len());
        let checks = &mut each[..count];
        if has_run_a_script
            && checks.iter().all(|ruling| ruling.as_check() != Truth::False)
            && let Some(own) = OwnFiles::find(self, self.task, evidence, &trace).await?
        {
            own.confirm(&mut examiner, &pending[..count], checks).await?;
        }
        let is_whole = |part: &String| self.task.predicates().any(|predicate| predicate.to_string() == *part);
        let parts = examiner.made.into_iter().filter(|(part, _)| !is_whole(part));
        Ok(grade::Rulings {
            each,
            parts: parts.map(|(predicate, ruling)| Graded { predicate, ruling }).collect(),
            obstacle: evidence::obstacle(&trace),
        })
    }

    pub async fn close(self) -> Result<(), Halt> {
        let torn_down = self.run_hook("teardown", self.task.teardown.as_deref()).await;
        self.cell.close().await;
        torn_down
    }

    pub async fn run_solution(&self, solution: &str) -> io::Result<Output> {
        let command = with_memory(Command::shell(solution).with_suite(), &self.cell);
        self.cell.run(command, Clock::timer(self.lab.suite.timeout)).await
    }

    pub(super) async fn run_script(&self, script: &str) -> io::Result<Output> {
        self.cell.run(Command::shell(script).with_suite().merged(), Clock::timer(self.lab.suite.script_timeout)).await
    }

    pub(super) async fn control(&self) -> Result<Arc<Control>, Halt> {
        self.lab.controls.of(self.lab, self.task).await
    }

    async fn run_hook(&self, name: &str, script: Option<&str>) -> Result<(), Halt> {
        let Some(script) = script else { return Ok(()) };
        let output = self.run_script(script).await?;
        if !output.exit.success() {
            return Err(Halt::Error(with_last_words(&format!("{name} {}", output.exit), &output.stdout)));
        }
        Ok(())
    }
}
