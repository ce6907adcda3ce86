//! A log, folded. A run that is going on and one read back from disk come to the same value.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{
    Entry, Gates, Header, Outcome, Payer, Posting, Snapshot, SnapshotKey, SpendByPurpose, StopReason, Trial, TrialKey,
    Unanswered, WorkId,
};
use crate::model::{Budget, BudgetUse, Charge, RequestId, Spend};

#[derive(Clone, Debug, Default)]
pub struct RunState {
    pub header: Header,
    /// The last attempt at each trial, in order of round.
    pub trials: BTreeMap<TrialKey, Trial>,
    /// Finished attempts whose grading was cut short.
    ungraded: HashMap<TrialKey, Trial>,
    pub snapshots: BTreeMap<SnapshotKey, Snapshot>,
    /// What each model's name turned out to mean.
    pub versions: BTreeMap<String, String>,
    pub warnings: Vec<String>,
    /// Why the last invocation ended. Absent while the run is going on, and after a crash.
    pub stop: Option<StopReason>,
    pub was_interrupted: bool,
    /// Another process was writing the log when it was read.
    pub is_going_on: bool,
    /// The last that the run was given.
    pub gates: Gates,
    /// Elapsed time over all invocations that ended in good order.
    pub seconds: f64,
    /// That of the last invocation. A run that 0.1.0 made has none.
    pub budget: Option<Budget>,
    /// What the charges count for against the budget.
    pub spent: BudgetUse,
    /// The requests that have no charge, each at its worst: they are in flight, or no reply was read.
    pub unanswered: BTreeMap<RequestId, Charge>,
    /// Its prices were changed after it began.
    pub(super) is_repriced: bool,
    pub last_work: WorkId,
    /// All spending but that of `trials` and `unsettled`.
    settled: SpendByPurpose,
    /// Charges for work that has no trial or snapshot in the log: it is under way, or was cut short.
    unsettled: BTreeMap<Payer, Spend>,
    /// For each round, how many of its scored trials have been tried.
    pub(super) round_sizes: HashMap<u32, usize>,
}

impl RunState {
    pub fn new(header: Header) -> Self {
        Self { header, ..Self::default() }
    }

    pub fn apply(&mut self, entry: Entry) {
        self.stop = None;
        match entry {
            Entry::Run(_) => {}
            Entry::Budget(budget) => self.budget = Some(budget),
            Entry::Sending(posting) => {
                self.last_work = self.last_work.max(posting.payer.work);
                self.unanswered.extend(posting.request.zip(Some(posting.charge)));
            }
            Entry::Charge(posting) => {
                let Posting { payer, request, charge } = *posting;
                self.last_work = self.last_work.max(payer.work);
                request.and_then(|request| self.unanswered.remove(&request));
                self.spent += (&charge).into();
                *self.unsettled.entry(payer).or_default() += charge.spend;
            }
            Entry::Prices(prices) => (self.header.prices, self.is_repriced) = (Some(prices), true),
            Entry::Snapshot(snapshot) => {
                self.settle(snapshot.work, snapshot.judge_spend);
                // A review that was run elsewhere is no part of what this run spent.
                if snapshot.key.night > 0
                    && let Some(review) = &snapshot.review
                {
                    self.settled.reviews += review.spend;
                }
                self.snapshots.insert(snapshot.key.clone(), *snapshot);
            }
            Entry::Trial(trial) => {
                self.settle(trial.work, None);
                self.insert(*trial);
            }
            Entry::Ungraded(trial) => {
                self.last_work = self.last_work.max(trial.work);
                self.ungraded.insert(trial.key.clone(), *trial);
            }
            Entry::Judged { key, work, facts, spend } => {
                self.settle(work, Some(spend));
                if let Some(snapshot) = self.snapshots.get_mut(&key) {
                    *snapshot.judge_spend.get_or_insert_default() += spend;
                    (snapshot.facts, snapshot.awaits_judge) = (facts, false);
                }
            }
            Entry::Compare(compare) => self.header.compare = compare,
            Entry::Gates(gates) => self.gates = *gates,
            Entry::Warning(warning) => self.warnings.push(warning),
            Entry::Version { model, version } => _ = self.versions.insert(model, version),
            Entry::Stop { stop, seconds } => {
                self.was_interrupted |= stop == StopReason::Interrupted;
                self.stop = Some(stop);
                self.seconds += seconds;
            }
        }
    }

    /// Whether the trial has passed or failed.
    pub fn has_result(&self, key: &TrialKey) -> bool {
        self.trials.get(key).is_some_and(|trial| trial.grades.outcome != Outcome::Error)
    }

    /// The finished attempt that has no result yet. It is graded again, and never made again.
    pub fn awaiting_grades(&self, key: &TrialKey) -> Option<&Trial> {
        let undecided = self.trials.get(key).filter(|trial| trial.score().is_none() && trial.evidence.exists());
        self.ungraded.get(key).or(undecided)
    }

    /// The notes that a trial was given, and how they came about.
    pub fn snapshot(&self, key: &SnapshotKey) -> Result<&Snapshot> {
        self.snapshots.get(key).with_context(|| format!("the review of round {} ended in error", key.round))
    }

    pub fn spending(&self) -> SpendByPurpose {
        let mut spending = SpendByPurpose { lost: self.spend_of_dropped_attempts(), ..self.settled };
        for trial in self.trials.values() {
            spending.judges += trial.judge_spend.unwrap_or_default();
            match trial.grades.outcome {
                Outcome::Error => spending.lost += trial.spend,
                _ if trial.key.decides() => spending.trials += trial.spend,
                _ => spending.unscored += trial.spend,
            }
        }
        spending
    }

    pub fn unanswered(&self) -> Option<Unanswered> {
        let worst = self.unanswered.values().map(|worst| worst.spend).sum1::<Spend>()?;
        Some(Unanswered { requests: self.unanswered.len(), at_most_usd: worst.worst_usd() })
    }

    /// All that counts against the budget.
    pub fn budget_use(&self) -> BudgetUse {
        self.spent + self.unanswered.values().map(BudgetUse::from).sum()
    }

    /// What has been charged to a payer since its work was last logged.
    pub fn unsettled(&self, payer: Payer) -> Option<Spend> {
        self.unsettled.get(&payer).copied()
    }

    /// What went on attempts that were cut short, or replaced by later ones.
    pub fn spend_of_dropped_attempts(&self) -> Spend {
        self.settled.lost + self.unsettled.values().copied().sum()
    }

    fn insert(&mut self, trial: Trial) {
        let (round, decides) = (trial.key.round, trial.key.decides());
        let attempt = trial.attempt;
        self.ungraded.remove(&trial.key);
        match self.trials.insert(trial.key.clone(), trial) {
            // An attempt that is graded again brings all its spending along.
            Some(replaced) if replaced.attempt == attempt => {}
            Some(replaced) => {
                self.settled.lost += replaced.spend;
                self.settled.judges += replaced.judge_spend.unwrap_or_default();
            }
            None => *self.round_sizes.entry(round).or_default() += usize::from(decides),
        }
    }

    fn settle(&mut self, work: WorkId, judge_spend: Option<Spend>) {
        self.last_work = self.last_work.max(work);
        self.unsettled.remove(&Payer::worker(work));
        self.unsettled.remove(&Payer::judge(work));
        self.settled.judges += judge_spend.unwrap_or_default();
    }
}
