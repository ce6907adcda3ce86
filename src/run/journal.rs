//! The one owner of a run's state: its log, its budget, its tasks, and whether it goes on.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use serde::Serialize;
use tokio::task::JoinError;
use tokio_util::task::TaskTracker;

use super::redaction::Redaction;
use super::stop::{StopSignal, Stopped};
use super::{Observer, RunEvent};
use crate::halt::Halt;
use crate::model::{Budget, BudgetUse, Clock, Ledger, Meter, MeterEvent, ModelSpec};
use crate::record::{
    Entry, Evidence, Gates, Header, Log, LogLine, Mode, Outcome, Payer, Posting, RunState, Snapshot, StopReason, Trial,
    WorkId,
};

/// Tries at work that ends in error, in one invocation.
pub const ATTEMPTS: u32 = 3;
/// The run stops after this many errors in a row, since it is then spending time, and maybe money, on nothing.
const MAX_ERRORS_IN_A_ROW: u32 = 60;
/// A power cut loses at most this much of the log. A crash loses nothing.
const FLUSH_EVERY: Duration = Duration::from_secs(2);

const UNPRICED: &str = "the budget cannot be enforced, because a request had no price; give [prices] for every model \
    that is called, or use [run] budget_tokens instead";

const DELIVERED_LESS: &str = "this run was begun by 0.1.0, which delivered no database, hidden file, empty folder or \
    link, gave scripts no mode and renamed a lone file; start a new run";

const DISPLACED: &str = "the log was removed, moved or replaced during the run";

pub struct Journal {
    pub signal: StopSignal,
    locked: Mutex<Locked>,
    ledger: Arc<Ledger>,
    budget: Budget,
    last_work: AtomicU64,
    pub redaction: Redaction,
    tasks: TaskTracker,
    flusher: Arc<File>,
}

struct Locked {
    log: Log,
    state: RunState,
    observer: Observer,
    errors_in_a_row: u32,
    /// The number of results at which the cost is next projected.
    next_projection: usize,
}

impl Journal {
    /// Starts the log in `folder`, or takes up the one that is there if it is of the same experiment.
    pub fn open(
        folder: &Path,
        header: Header,
        budget: Budget,
        redaction: Redaction,
        mut observer: Observer,
    ) -> Result<Arc<Self>> {
        let (mut log, saved) = Log::open(folder)?;
        let append = |log: &mut Log, entry| {
            let line = redaction.line(entry, None::<&()>);
            log.append(line).with_context(|| format!("cannot write the log in {}", folder.display()))
        };
        let mut state = match saved {
            Some(mut state) => {
                let (folder, changes) = (folder.display(), state.header.changes_on_resume(&header).join(", "));
                let advice = if is_of_first_release(&state.header) && changes.contains(".notes") {
                    format!("Unedited notes may differ too: {DELIVERED_LESS}")
                } else {
                    "Undo that, or start a new run".into()
                };
                ensure!(
                    changes.is_empty(),
                    "the run in {folder} cannot go on, because these have changed: {changes}. {advice}"
                );
                let has_trials_left = || !state.is_complete(state.progress());
                let is_mixed =
                    state.snapshots.values().any(|notes| would_mix_releases(&state.header, notes)) && has_trials_left();
                ensure!(!is_mixed, DELIVERED_LESS);
                if state.stop.is_none() {
                    state.apply(append(&mut log, Entry::Stop { stop: StopReason::Interrupted, seconds: 0.0 })?);
                }
                // The rest of `[compare]` may change, since what a gain is worth is no part of the experiment.
                let compare = header.compare.continuing(&state.header.compare);
                if state.header.compare != compare {
                    state.apply(append(&mut log, Entry::Compare(compare))?);
                }
                if let Some(prices) = header.prices.filter(|prices| state.header.is_priced_otherwise(prices)) {
                    append(&mut log, Entry::Prices(prices))?;
                    state = log.reread()?;
                }
                state
            }
            None => match append(&mut log, Entry::Run(Box::new(header)))? {
                Entry::Run(header) => RunState::new(*header),
                _ => unreachable!("an entry keeps its kind"),
            },
        };
        if state.budget != Some(budget) && !state.is_complete(state.progress()) {
            state.apply(append(&mut log, Entry::Budget(budget))?);
        }
        observer(RunEvent::Opened, &state);
        Ok(Arc::new(Self {
            signal: StopSignal::default(),
            ledger: Ledger::new(budget, state.budget_use()),
            last_work: AtomicU64::new(state.last_work.0),
            flusher: Arc::new(log.flusher()?),
            locked: Mutex::new(Locked { log, state, observer, errors_in_a_row: 0, next_projection: 0 }),
            tasks: TaskTracker::new(),
            budget,
            redaction,
        }))
    }

    /// Does the work until it ends or `interrupt` resolves, and closes the log however that goes.
    /// It hands over the state, so the journal is of no use afterwards.
    pub async fn supervise(
        &self,
        work: impl Future<Output = Result<(), Stopped>>,
        interrupt: impl Future<Output = ()>,
    ) -> Arc<RunState> {
        let started = Instant::now();
        tokio::select! {
            _ = work => {}
            () = interrupt => { self.signal.stop(StopReason::Interrupted); }
            cause = self.keep_flushed() => { self.signal.stop(StopReason::Fatal(cause)); }
        }
        // Every cell is closed, and every charge made, before the last line is written.
        self.tasks.close();
        self.tasks.wait().await;
        Arc::new(self.close(started.elapsed()))
    }

    /// Runs work on its own task, which ends when the run stops.
    pub fn spawn<T, F>(&self, work: F) -> impl Future<Output = Result<T, Stopped>> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Stopped>> + Send + 'static,
    {
        self.tasks.spawn(self.signal.cancellable(work)).map(pass_on_panic)
    }

    /// Records a large entry off the runtime's threads. A stop does not cancel this, since the work is paid for.
    pub async fn record_off_thread(self: &Arc<Self>, record: impl FnOnce(&Self) + Send + 'static) {
        let journal = Arc::clone(self);
        self.tasks.spawn_blocking(move || record(&journal)).map(pass_on_panic).await;
    }

    pub async fn record_trial(self: &Arc<Self>, trial: Trial, evidence: Option<Evidence>) {
        self.record_with_evidence(Entry::Trial(Box::new(trial)), evidence).await;
    }

    pub async fn record_ungraded(self: &Arc<Self>, trial: Trial, evidence: Evidence) {
        self.record_with_evidence(Entry::Ungraded(Box::new(trial)), Some(evidence)).await;
    }

    async fn record_with_evidence(self: &Arc<Self>, entry: Entry, mut evidence: Option<Evidence>) {
        let record = move |journal: &Self| {
            evidence.iter_mut().for_each(|evidence| evidence.prepare_for_log(&journal.redaction.keys));
            journal.record_with(entry, evidence.as_ref());
        };
        self.record_off_thread(record).await;
    }

    pub fn read<T>(&self, look: impl FnOnce(&RunState) -> T) -> T {
        look(&self.locked.lock().unwrap().state)
    }

    /// An id for paid work. The run stops instead if the budget is spent, or would be before any verdict.
    pub fn begin(&self) -> Result<WorkId, Stopped> {
        let is_in_vain = self.ledger.is_exhausted() || self.locked.lock().unwrap().is_out_of_reach();
        if is_in_vain { Err(self.signal.stop(StopReason::Budget)) } else { Ok(self.next_work()) }
    }

    pub fn next_work(&self) -> WorkId {
        WorkId(self.last_work.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// A meter whose clock starts now, and whose charges go straight to the log.
    pub fn meter(self: &Arc<Self>, payer: Payer, model: Option<&ModelSpec>, timeout: Duration) -> Meter {
        let needs_prices = self.budget.is_users_cap && !model.is_some_and(ModelSpec::is_in_process);
        let journal = Arc::clone(self);
        Meter::new(Arc::clone(&self.ledger), Clock::start(timeout), move |event| match event {
            MeterEvent::Sending(request, worst) => {
                journal.record(Entry::Sending(Posting { payer, request: Some(request), charge: worst.clone() }.into()));
            }
            MeterEvent::Charged(request, charge) => {
                journal.record(Entry::Charge(Posting { payer, request, charge: charge.clone() }.into()));
                if needs_prices && BudgetUse::from(charge).unpriced_tokens > 0.0 {
                    journal.signal.stop(StopReason::Fatal(UNPRICED.into()));
                }
            }
        })
    }

    pub fn record_gates(&self, gates: &Gates) {
        if !gates.is_empty() && self.read(|state| state.gates != *gates) {
            self.record(Entry::Gates(Box::new(gates.clone())));
        }
    }

    pub fn record(&self, entry: Entry) {
        self.record_with(entry, None::<&()>);
    }

    pub fn record_with(&self, entry: Entry, attachment: Option<&impl Serialize>) {
        let line = self.redaction.line(entry, attachment);
        if let Err(cause) = self.locked.lock().unwrap().write(line) {
            self.signal.stop(StopReason::Fatal(cause));
        }
    }

    pub fn tell(&self, event: RunEvent<'_>) {
        let Locked { observer, state, .. } = &mut *self.locked.lock().unwrap();
        observer(event, state);
    }

    /// Stops the run for work that cannot be tried again.
    pub fn stop_for(&self, halt: Halt) -> Stopped {
        self.signal.stop(match halt {
            Halt::Error(cause) | Halt::Fatal(cause) => StopReason::Fatal(self.redaction.text(&cause)),
            Halt::Budget => StopReason::Budget,
        })
    }

    /// The cause of an error that another try could cure. Any other halt stops the run.
    pub fn stop_unless_curable(&self, halt: Halt) -> Result<String, Stopped> {
        match halt {
            Halt::Error(cause) => Ok(self.redaction.text(&cause)),
            halt => Err(self.stop_for(halt)),
        }
    }

    /// Resolves only when the log can no longer be kept, with the cause.
    async fn keep_flushed(&self) -> String {
        loop {
            tokio::time::sleep(FLUSH_EVERY).await;
            if !self.locked.lock().unwrap().log.is_in_place() {
                return DISPLACED.into();
            }
            let file = Arc::clone(&self.flusher);
            if let Ok(Err(error)) = tokio::task::spawn_blocking(move || file.sync_data()).await {
                return cannot_write(&error);
            }
        }
    }

    fn close(&self, elapsed: Duration) -> RunState {
        let stop = self.signal.reason().unwrap_or(StopReason::Finished);
        if self.read(|state| state.stop.as_ref() != Some(&stop)) {
            self.record(Entry::Stop { stop, seconds: elapsed.as_secs_f64() });
        }
        let Locked { log, state, .. } = &mut *self.locked.lock().unwrap();
        // The reason is set here too, because a log that cannot be written does not hold it.
        match (self.flusher.sync_data(), self.signal.reason()) {
            (Err(error), _) => state.stop = Some(StopReason::Fatal(cannot_write(&error))),
            (Ok(()), Some(reason)) => state.stop = Some(reason),
            (Ok(()), None) => {}
        }
        if !log.is_in_place() {
            state.warnings.push(match log.rescue() {
                Ok(folder) => format!("{DISPLACED}; it is whole in {}", folder.display()),
                Err(error) => format!("{DISPLACED}; {}", cannot_write(&error)),
            });
        }
        std::mem::take(state)
    }
}

fn is_of_first_release(header: &Header) -> bool {
    header.version == "0.1.0"
}

/// Whether new trials would get more of these notes than the run's earlier trials could.
fn would_mix_releases(header: &Header, snapshot: &Snapshot) -> bool {
    is_of_first_release(header)
        && header.mode() == Mode::Trials
        && !header.regraded
        && snapshot.load().is_ok_and(|content| content.notes.delivery("").is_more_than_text())
}

fn pass_on_panic<T>(joined: Result<T, JoinError>) -> T {
    joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

impl Locked {
    /// A projection reads a whole round, so in a large run it is made ever less often.
    fn is_out_of_reach(&mut self) -> bool {
        let results = self.state.trials.len() + self.state.snapshots.len();
        if results < self.next_projection {
            return false;
        }
        self.next_projection = results + results / 64;
        self.state.is_out_of_reach()
    }

    /// Appends the line, folds it into the state, and tells the observer. An error is a reason to stop the run.
    fn write(&mut self, line: LogLine) -> Result<(), String> {
        match self.log.append(line).map_err(|error| cannot_write(&error))? {
            Entry::Snapshot(snapshot) => {
                let key = snapshot.key.clone();
                self.state.apply(Entry::Snapshot(snapshot));
                if key.night > 0 {
                    (self.observer)(RunEvent::Reviewed(&self.state.snapshots[&key]), &self.state);
                }
                if would_mix_releases(&self.state.header, &self.state.snapshots[&key]) {
                    return Err(DELIVERED_LESS.into());
                }
            }
            Entry::Trial(trial) => {
                let key = trial.key.clone();
                self.state.apply(Entry::Trial(trial));
                let trial = &self.state.trials[&key];
                (self.observer)(RunEvent::Tried(trial), &self.state);
                self.errors_in_a_row = match trial.grades.outcome {
                    // Errors from an earlier invocation do not count, so that a resume can get past them.
                    Outcome::Error => self.errors_in_a_row + u32::from(trial.attempt <= ATTEMPTS),
                    _ => 0,
                };
                if self.errors_in_a_row >= MAX_ERRORS_IN_A_ROW {
                    let cause = trial.grades.cause.as_deref().unwrap_or_default();
                    return Err(format!(
                        "{MAX_ERRORS_IN_A_ROW} attempts in a row ended in error, the last because {cause}"
                    ));
                }
            }
            entry => self.state.apply(entry),
        }
        Ok(())
    }
}

fn cannot_write(error: &std::io::Error) -> String {
    format!("cannot write the log: {error}")
}
