//! From a run's state to one [`Report`], which every format renders and none adds to.

mod appendix;
mod arms;
mod automating;
mod carrying;
mod changes;
mod comparisons;
mod facts;
pub mod figures;
mod format;
mod gates;
mod grids;
mod harms;
mod suspects;
mod table;
mod tasks;
pub mod words;
mod worth;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use appendix::Appendix;
pub use arms::ArmTotals;
pub use automating::{Answer, Ground};
pub use changes::Account;
pub use comparisons::Comparison;
pub use facts::{Chain, FactTotals, Link, NightTotals};
pub use format::{Format, explanation, paragraph};
pub use gates::{BaselineComparison, BaselineTask, GateResult};
pub use harms::TaskHarm;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
pub use tasks::{TaskCell, TaskRow};
pub use worth::NoPayback;

use crate::model::{Budget, BudgetUse, Spend};
use crate::record::{
    FORMAT, Gates, Mode, Outcome, Projection, RunState, Shard, SpendByPurpose, StopReason, Unanswered,
};

/// `report.json`. Counts, tokens, costs and seconds are totals, and `null` is unknown.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Report {
    pub format: u32,
    /// The run has ended, with a result for every trial.
    pub complete: bool,
    /// Whole rounds scored.
    pub rounds: u32,
    pub round_limit: u32,
    /// Why the run ended with rounds still due.
    pub stopped: Option<StopReason>,
    /// It was still going on when this report was made.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub going_on: bool,
    pub regraded: bool,
    pub suite: String,
    /// The commit that `--against` named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    pub agent: String,
    pub model_versions: BTreeMap<String, String>,
    pub sandbox: dreamcheck_sandbox::SandboxKind,
    pub seed: u64,
    pub shard: Option<Shard>,
    pub started: jiff::Timestamp,
    pub elapsed_seconds: f64,
    pub scenarios: usize,
    pub arms: Vec<ArmTotals>,
    /// The deciding comparison comes first.
    pub comparisons: Vec<Comparison>,
    pub tasks: Vec<TaskRow>,
    /// The compared arm's come first.
    pub facts: Vec<FactTotals>,
    /// Present in a run of reviews alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reviews: Vec<Account>,
    pub baseline: Option<BaselineComparison>,
    pub gates: Vec<GateResult>,
    /// All that the run was charged, whether or not it was scored.
    pub total: Spend,
    /// What it may have been charged besides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unanswered: Option<Unanswered>,
    pub spending: SpendByPurpose,
    /// How many trials ended in each error, most common first.
    pub errors: IndexMap<String, usize>,
    /// The same for trials that failed because the agent did not finish.
    pub unfinished: IndexMap<String, usize>,
    /// The trials that passed with an answer that a person should read, by the reason.
    pub doubtful_passes: BTreeMap<String, Vec<String>>,
    pub was_interrupted: bool,
    pub session_warnings: Vec<String>,
    /// Notes whose facts a judge has yet to settle.
    pub awaiting_judge: usize,
    pub review_failures: IndexMap<String, usize>,
    pub warnings: IndexMap<String, usize>,
    #[serde(skip)]
    pub(crate) mode: Mode,
    #[serde(skip)]
    repeats: u32,
    #[serde(skip)]
    budget: Option<Budget>,
    #[serde(skip)]
    budget_use: BudgetUse,
    #[serde(skip)]
    projection: Option<Projection>,
    #[serde(skip)]
    appendix: Appendix,
}

impl Report {
    pub fn of(state: &Arc<RunState>, gates: &Gates) -> Result<Self> {
        let header = &state.header;
        let progress = state.progress();
        let scored = || state.scored(progress.last_round);
        let errors = scored().filter(|trial| trial.grades.outcome == Outcome::Error);
        let unfinished = scored().filter(|trial| trial.grades.unfinished);
        let doubts = scored().filter_map(|trial| Some((trial.grades.doubt.clone()?, trial.key.to_string())));
        let reviews = state.snapshots.values().filter_map(|snapshot| snapshot.review.as_ref());
        let (spending, unanswered) = (state.spending(), state.unanswered());
        let mut accounts = Vec::new();
        if header.mode() == Mode::ReviewsOnly {
            for snapshot in state.snapshots.values() {
                accounts.extend(Account::of(state, snapshot)?);
            }
        }
        let mut report = Self {
            format: FORMAT,
            complete: state.is_complete(progress),
            rounds: progress.rounds,
            round_limit: header.schedule.limit(),
            stopped: (!progress.ended).then(|| state.stop.clone().unwrap_or(StopReason::Interrupted)),
            going_on: state.is_going_on && !progress.ended,
            regraded: header.regraded,
            suite: header.suite.clone(),
            revision: header.revision.clone(),
            agent: header.agent.clone(),
            model_versions: state.versions.clone(),
            sandbox: header.sandbox,
            seed: header.seed,
            shard: header.shard,
            started: header.started,
            elapsed_seconds: state.seconds,
            scenarios: header.scenarios.len(),
            arms: header.arms.iter().map(|arm| ArmTotals::of(state, progress, arm)).collect(),
            comparisons: comparisons::all(state, progress),
            tasks: tasks::rows(state, progress),
            facts: facts::totals(state, progress),
            reviews: accounts,
            baseline: None,
            gates: Vec::new(),
            // A run that was never answered has no cost that is known, and did not cost nothing.
            total: if unanswered.is_some() && spending.total() == Spend::NOTHING {
                Spend::UNKNOWN
            } else {
                spending.total()
            },
            unanswered,
            errors: tally(errors.filter_map(|trial| trial.grades.cause.as_ref())),
            unfinished: tally(unfinished.filter_map(|trial| trial.grades.cause.as_ref())),
            doubtful_passes: doubts.into_group_map().into_iter().collect(),
            was_interrupted: state.was_interrupted,
            session_warnings: header.warnings.clone(),
            awaiting_judge: state.snapshots.values().filter(|snapshot| snapshot.awaits_judge).count(),
            review_failures: tally(reviews.filter_map(|review| review.failure.as_ref())),
            warnings: tally(scored().flat_map(|trial| &trial.warnings).chain(&state.warnings)),
            spending,
            mode: header.mode(),
            repeats: header.repeats,
            budget: state.budget,
            budget_use: state.budget_use(),
            projection: state.projection(),
            appendix: Appendix::new(Arc::clone(state), progress.last_round),
        };
        gates.apply(&mut report, state);
        Ok(report)
    }

    /// Whether a gate's result goes before the verdict: if it failed, or is what `--against` asked. An incomplete run
    /// fails every gate, so there its stop goes first.
    pub fn leads(&self, gate: &GateResult) -> bool {
        self.complete && (!gate.passed || self.revision.is_some())
    }

    pub fn leading_gates(&self) -> impl Iterator<Item = &GateResult> {
        self.gates.iter().filter(|gate| self.leads(gate)).sorted_by_key(|gate| gate.passed)
    }

    pub fn arm(&self, name: &str) -> Option<&ArmTotals> {
        self.arms.iter().find(|arm| arm.name == name)
    }
}

/// How often each text occurs, most common first.
fn tally(texts: impl Iterator<Item = impl ToString>) -> IndexMap<String, usize> {
    let mut counts = IndexMap::<String, usize>::new();
    for text in texts {
        *counts.entry(text.to_string()).or_default() += 1;
    }
    counts.sort_by(|_, a, _, b| b.cmp(a));
    counts
}
