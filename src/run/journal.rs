//! The one owner of a run's state: its log, its outcomes, its ledger, and whether it goes on.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::trial::ATTEMPTS;
use super::{Observer, Plan, RunEvent};
use crate::halt::Halt;
use crate::model::{Clock, Ledger, Meter, ModelSpec};
use crate::record::{Charge, Entry, Header, Log, LogLine, Outcome, RunState, StopReason, WorkId};
use crate::secrets::Redactor;
use crate::suite::Suite;

/// A run whose trials all end in error is spending time, and maybe money, on nothing.
const MAX_ERRORS_IN_A_ROW: u32 = 60;
/// A crash loses nothing. A power cut loses at most this much.
const FLUSH_EVERY: Duration = Duration::from_secs(2);

const UNPRICED: &str = "the budget cannot be enforced, because a request had no price; give [prices] for every model \
    that is called, with cache_read and cache_write, or use [run] budget_tokens instead";

const DISPLACED: &str = "the log was removed, moved or replaced during the run";

pub struct Redactors {
    /// For notes, which are read back and must stay as their author wrote them.
    pub secrets: Redactor,
    pub everything: Redactor,
}

pub struct Journal {
    state: Mutex<State>,
    ledger: Arc<Ledger>,
    last_work: AtomicU64,
    redactors: Redactors,
    halted: CancellationToken,
    flusher: Arc<File>,
    is_capped: bool,
    pub needs_stated_costs: bool,
}

struct State {
    log: Log,
    state: RunState,
    observer: Box<dyn Observer>,
    stop: Option<StopReason>,
    errors_in_a_row: u32,
}

impl Journal {
    pub fn open(
        folder: &Path,
        header: Header,
        plan: &Plan,
        redactors: Redactors,
        mut observer: Box<dyn Observer>,
    ) -> Result<Arc<Self>> {
        let (mut log, saved) = Log::open(folder)?;
        let line = |entry| LogLine::new(entry, None::<&()>, &redactors.secrets);
        let cannot_start = || format!("cannot write the log in {}", folder.display());
        let state = match saved {
            Some(mut state) => {
                let mut changes = state.header.changes(&header);
                changes.extend((state.header.shard != header.shard).then(|| "the shard".into()));
                changes.extend(plan.seed.is_some_and(|seed| seed != state.header.seed).then(|| "the seed".into()));
                let (folder, changes) = (folder.display(), changes.join(", "));
                ensure!(
                    changes.is_empty(),
                    "the run in {folder} cannot go on, because these have changed: {changes}. Undo that, or start a new run"
                );
                // What a gain is worth to the user is no part of the experiment.
                if state.header.compare != header.compare {
                    state.apply(log.append(line(Entry::Compare(header.compare))).with_context(cannot_start)?);
                }
                state
            }
            None => {
                log.append(line(Entry::Run(Box::new(header.clone())))).with_context(cannot_start)?;
                RunState::new(header)
            }
        };
        observer.observe(RunEvent::Opened, &state);
        Ok(Arc::new(Self {
            ledger: Ledger::new(plan.budget, state.spent),
            last_work: AtomicU64::new(state.last_work.0),
            flusher: Arc::new(log.flusher()?),
            state: Mutex::new(State { log, state, observer, stop: None, errors_in_a_row: 0 }),
            halted: CancellationToken::new(),
            is_capped: plan.capped,
            needs_stated_costs: plan.needs_stated_costs,
            redactors,
        }))
    }

    pub fn read<T>(&self, look: impl FnOnce(&RunState) -> T) -> T {
        look(&self.state.lock().unwrap().state)
    }

    /// Opens the books on a trial or review, unless the budget is spent.
    pub fn begin(&self) -> Result<WorkId, Halt> {
        if self.ledger.is_exhausted() { Err(Halt::Budget) } else { Ok(self.next_work()) }
    }

    pub fn next_work(&self) -> WorkId {
        WorkId(self.last_work.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// A meter whose clock starts now, and whose charges go straight to the log.
    pub fn meter(self: &Arc<Self>, work: WorkId, model: Option<&ModelSpec>, timeout: Duration) -> Meter {
        let needs_prices = self.is_capped && !model.is_some_and(ModelSpec::is_in_process);
        let journal = Arc::clone(self);
        self.ledger.meter(Clock::start(timeout), move |spend| {
            journal.record(Entry::Charge(Charge { work, spend }));
            if needs_prices && spend.cost_usd.is_none() && spend.token_count().is_some_and(|tokens| tokens > 0.0) {
                journal.halt(StopReason::Fatal(UNPRICED.into()));
            }
        })
    }

    /// A meter for a judge, which may pass the budget: stopping it would waste the work that it judges.
    pub fn judge_meter(self: &Arc<Self>, work: WorkId, suite: &Suite) -> Meter {
        self.meter(work, suite.judge.as_ref(), suite.script_timeout).uncapped()
    }

    pub fn redact(&self, text: &str) -> String {
        self.redactors.everything.apply(text).into_owned()
    }

    pub fn record(&self, entry: Entry) {
        self.record_with(entry, None::<&()>);
    }

    pub fn record_with(&self, entry: Entry, attachment: Option<&impl Serialize>) {
        let redactor = if let Entry::Snapshot(_) | Entry::Judged { .. } = entry {
            &self.redactors.secrets
        } else {
            &self.redactors.everything
        };
        let line = LogLine::new(entry, attachment, redactor);
        let written = self.state.lock().unwrap().write(line);
        if let Err(cause) = written {
            self.halt(StopReason::Fatal(cause));
        }
    }

    pub fn tell(&self, event: RunEvent<'_>) {
        let State { observer, state, .. } = &mut *self.state.lock().unwrap();
        observer.observe(event, state);
    }

    /// Ends the run. At the budget, work under way goes on until its next request; otherwise it is dropped at once.
    pub fn halt(&self, stop: StopReason) {
        let mut state = self.state.lock().unwrap();
        if stop != StopReason::Budget {
            self.halted.cancel();
        }
        if matches!(state.stop, None | Some(StopReason::Budget)) {
            state.stop = Some(stop);
        }
    }

    /// Gives the cause of an error that is worth another try. Anything else halts the run.
    pub fn triage(&self, halt: Halt) -> Option<String> {
        match halt {
            Halt::Error(cause) => return Some(self.redact(&cause)),
            Halt::Fatal(cause) => self.halt(StopReason::Fatal(self.redact(&cause))),
            Halt::Budget => self.halt(StopReason::Budget),
        }
        None
    }

    /// Halts the run for something that cannot be tried again.
    pub fn give_up(&self, halt: Halt) {
        self.triage(halt).into_iter().for_each(|cause| self.halt(StopReason::Fatal(cause)));
    }

    pub fn is_stopping(&self) -> bool {
        self.state.lock().unwrap().stop.is_some()
    }

    pub fn halted(&self) -> CancellationToken {
        self.halted.clone()
    }

    /// Never resolves unless the log can no longer be kept.
    pub async fn keep_flushed(&self) {
        loop {
            tokio::time::sleep(FLUSH_EVERY).await;
            if !self.state.lock().unwrap().log.is_in_place() {
                return self.halt(StopReason::Fatal(DISPLACED.into()));
            }
            let file = Arc::clone(&self.flusher);
            if let Ok(Err(error)) = tokio::task::spawn_blocking(move || file.sync_data()).await {
                return self.halt(StopReason::Fatal(cannot_write(&error)));
            }
        }
    }

    pub fn close(&self, elapsed: Duration) -> RunState {
        let stop = self.state.lock().unwrap().stop.clone().unwrap_or(StopReason::Finished);
        if self.read(|state| state.stop.as_ref() != Some(&stop)) {
            self.record(Entry::Stop { stop, seconds: elapsed.as_secs_f64() });
        }
        let flushed = self.flusher.sync_data();
        let state = &mut *self.state.lock().unwrap();
        if !state.log.is_in_place() {
            let rescue = state
                .log
                .rescue()
                .map_or_else(|error| cannot_write(&error), |folder| format!("it is whole in {}", folder.display()));
            state.state.warnings.push(format!("{DISPLACED}; {rescue}"));
        }
        let emptied = RunState::new(state.state.header.clone());
        let stop = state.stop.take();
        let mut state = std::mem::replace(&mut state.state, emptied);
        // A failure to write is the one stop that the log cannot hold.
        state.stop = flushed.err().map(|error| StopReason::Fatal(cannot_write(&error))).or(stop).or(state.stop);
        state
    }
}

impl State {
    /// Logs, then counts, then tells. An error is a reason to stop the run.
    fn write(&mut self, line: LogLine) -> Result<(), String> {
        match self.log.append(line).map_err(|error| cannot_write(&error))? {
            Entry::Snapshot(snapshot) => {
                let key = snapshot.key.clone();
                self.state.apply(Entry::Snapshot(snapshot));
                if key.night > 0 {
                    self.observer.observe(RunEvent::Reviewed(&self.state.snapshots[&key]), &self.state);
                }
            }
            Entry::Trial(trial) => {
                let (key, is_retry) = (trial.key.clone(), trial.attempt > 1);
                self.state.apply(Entry::Trial(trial));
                let trial = &self.state.trials[&key];
                self.observer.observe(RunEvent::Tried { trial, is_retry }, &self.state);
                self.errors_in_a_row = match trial.grades.outcome {
                    // A resume tries the old errors first, and must be able to get past them.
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
