//! Carrying out a suite. Nothing here prints: what happens goes to the log, then to an [`Observer`].

mod event;
mod fact_states;
mod fact_use;
mod grade;
mod job;
mod journal;
mod lab;
mod nights;
mod plan;
mod practice;
mod reviewing;
mod rounds;
mod trial;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
pub use event::{Observer, RunEvent};
pub(crate) use grade::Examiner;
pub(crate) use job::{Given, Job};
use journal::Journal;
pub use lab::Lab;
pub use plan::{Options, Plan};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::notes::Notes;
use crate::record::{Entry, Header, LOG_FILE, RunState, SnapshotKey, StopReason};

/// A run with its log open, new or resumed.
pub struct Run {
    pub(crate) lab: Lab,
    pub(crate) journal: Arc<Journal>,
    pub(crate) seed: u64,
    pub(crate) jobs: usize,
    /// One for each trial or review that may be under way.
    permits: Semaphore,
    tasks: TaskTracker,
    whole_stores: Mutex<HashMap<SnapshotKey, Notes>>,
}

impl Run {
    /// Starts the log in `folder`, or takes up the one that is there if it is of the same experiment.
    pub fn open(
        lab: Lab,
        plan: &Plan,
        header: Header,
        folder: &Path,
        observer: Box<dyn Observer>,
    ) -> Result<Arc<Self>> {
        make_folder(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let header = Header { suite_path: plan::way_between(folder, &lab.suite.file), ..header };
        let journal = Journal::open(folder, header, plan, lab.redactors(folder), observer)?;
        let (seed, versions) = journal.read(|state| (state.header.seed, state.versions.clone()));
        lab.pin_versions(&versions);
        let jobs = plan.jobs as usize;
        Ok(Arc::new(Self {
            lab,
            journal,
            seed,
            jobs,
            permits: Semaphore::new(jobs),
            tasks: TaskTracker::new(),
            whole_stores: Mutex::default(),
        }))
    }

    /// Opens a log of its own for more trials of a saved run, if the suite is still as it was.
    pub fn beside(
        lab: Lab,
        plan: &Plan,
        saved: &RunState,
        folder: &Path,
        observer: Box<dyn Observer>,
    ) -> Result<Arc<Self>> {
        let changes = saved
            .header
            .identity
            .changes(&lab.suite.identity())
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ");
        ensure!(
            changes.is_empty(),
            "the suite is no longer the run's, because these have changed: {changes}. Undo that, or run it again"
        );
        lab.pin_versions(&saved.versions);
        Self::open(lab, plan, saved.header.clone(), folder, observer)
    }

    /// Starts a log that is to be filled from another.
    pub fn start_as(
        lab: Lab,
        plan: &Plan,
        header: Header,
        folder: &Path,
        observer: Box<dyn Observer>,
    ) -> Result<Arc<Self>> {
        ensure!(!folder.join(LOG_FILE).exists(), "{} already holds a run; choose another --out", folder.display());
        Self::open(lab, plan, header, folder, observer)
    }

    /// Runs rounds until the verdict is in, something stops the run, or `interrupt` resolves.
    pub async fn execute(self: Arc<Self>, interrupt: impl Future<Output = ()>) -> RunState {
        self.carry_out(self.rounds(), interrupt).await
    }

    /// With no tasks, the whole stores that this invocation's reviews left. The log omits their hidden, binary and large files.
    pub fn whole_stores(&self) -> MutexGuard<'_, HashMap<SnapshotKey, Notes>> {
        self.whole_stores.lock().expect("nothing panics while it holds the lock")
    }

    /// One invocation: does the work, and closes the log however that ends.
    pub(crate) async fn carry_out(
        &self,
        work: impl Future<Output = ()>,
        interrupt: impl Future<Output = ()>,
    ) -> RunState {
        let started = Instant::now();
        tokio::select! {
            () = work => {}
            () = interrupt => self.journal.halt(StopReason::Interrupted),
            () = self.journal.keep_flushed() => {}
        }
        // Every cell is closed, and every charge made, before the last line is written.
        self.tasks.close();
        self.tasks.wait().await;
        self.journal.close(started.elapsed())
    }

    /// Runs work on its own task, which ends when the run is halted.
    pub(crate) fn spawn<T, F>(&self, work: F) -> impl Future<Output = Option<T>> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = Option<T>> + Send + 'static,
    {
        // Unboxed, the work's many kilobytes would be held twice.
        let handle = self.tasks.spawn(self.journal.halted().run_until_cancelled_owned(Box::pin(work)));
        async { handle.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())).flatten() }
    }

    /// Logs what each model has answered as, so that a resume notices another version.
    fn note_versions(&self) {
        for (model, version) in self.lab.models().filter_map(|(name, model)| Some((name, model.version()?))) {
            if !self.journal.read(|state| state.versions.contains_key(&model)) {
                self.journal.record(Entry::Version { model, version });
            }
        }
    }
}

/// A run quotes sessions and notes, which must not be committed unread. A folder with other files is the user's.
fn make_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    if fs::read_dir(folder)?.next().is_some() {
        return Ok(());
    }
    fs::write(folder.join(".gitignore"), "# A run quotes sessions and notes. To commit it, delete this file.\n*\n")
}
