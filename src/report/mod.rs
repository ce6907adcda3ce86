//! From outcomes to one [`Report`], which every format renders and none adds to.

mod arms;
mod changes;
mod comparisons;
mod facts;
pub mod figures;
mod format;
mod gates;
mod grids;
mod table;
mod tasks;
pub mod words;
mod worth;

use std::collections::BTreeMap;

use anyhow::Result;
pub use arms::ArmTotals;
pub use changes::Account;
pub use comparisons::Comparison;
pub use facts::{Chain, FactTotals, Link};
pub use format::{Format, explanation, paragraph};
pub use gates::{BaselineComparison, GateResult, Gates, Requirement};
use indexmap::IndexMap;
use serde::Serialize;
pub use table::Table;
pub use tasks::{TaskCell, TaskRow};
pub use worth::NoPayback;

use crate::model::Spend;
use crate::record::{FORMAT, Outcome, Outcomes, Shard, Spending, Stop};

/// `report.json`. Counts, tokens, costs and seconds are totals, and `null` is unknown.
#[derive(Serialize)]
pub struct Report {
    pub format: u32,
    /// The run has ended, with a result for every trial.
    pub complete: bool,
    /// Whole rounds scored.
    pub rounds: u32,
    pub round_limit: u32,
    /// Why the run ended with rounds still due.
    pub stopped: Option<Stop>,
    pub regraded: bool,
    pub suite: String,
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
    /// All that the run spent, whether or not it was scored.
    pub total: Spend,
    pub spending: Spending,
    /// How many trials ended in each error, most common first.
    pub errors: IndexMap<String, usize>,
    /// The same for trials that failed because the agent did not finish.
    pub unfinished: IndexMap<String, usize>,
    /// A sitting was interrupted. Requests that were under way then are in no total.
    pub was_interrupted: bool,
    pub session_warnings: Vec<String>,
    /// Notes whose facts a judge has yet to settle.
    pub awaiting_judge: usize,
    pub review_failures: IndexMap<String, usize>,
    pub warnings: IndexMap<String, usize>,
    /// One row for each scored trial.
    #[serde(skip)]
    pub trials: Table,
}

impl Report {
    pub fn of(outcomes: &Outcomes, gates: &Gates) -> Result<Self> {
        let header = &outcomes.header;
        let standing = outcomes.standing();
        let scored = || outcomes.scored(standing.last_round);
        let errors = scored().filter(|trial| trial.grades.outcome == Outcome::Error);
        let reviews = outcomes.snapshots.values().filter_map(|snapshot| snapshot.review.as_ref());
        let trials = Table::of_trials(outcomes, standing)?;
        let spending = outcomes.spending();
        let accounts = outcomes
            .snapshots
            .values()
            .filter(|_| header.tasks.is_empty())
            .map(|snapshot| Account::of(outcomes, snapshot));
        let mut report = Self {
            format: FORMAT,
            complete: outcomes.is_complete(standing),
            rounds: standing.rounds,
            round_limit: header.schedule.limit(),
            stopped: (!standing.ended).then(|| outcomes.stop.clone().unwrap_or(Stop::Interrupted)),
            regraded: header.regraded,
            suite: header.suite.clone(),
            agent: header.agent.clone(),
            model_versions: outcomes.versions.clone(),
            sandbox: header.sandbox,
            seed: header.seed,
            shard: header.shard,
            started: header.started,
            elapsed_seconds: outcomes.seconds,
            scenarios: header.scenarios.len(),
            arms: arms::totals(outcomes, standing)?,
            comparisons: comparisons::all(outcomes, standing),
            tasks: tasks::rows(outcomes, standing),
            facts: facts::totals(outcomes, standing),
            reviews: accounts.filter_map(Result::transpose).collect::<Result<_>>()?,
            baseline: None,
            gates: Vec::new(),
            total: spending.total(),
            errors: tally(errors.filter_map(|trial| trial.grades.cause.as_ref())),
            unfinished: tally(
                scored().filter(|trial| trial.grades.unfinished).filter_map(|trial| trial.grades.cause.as_ref()),
            ),
            was_interrupted: outcomes.was_interrupted,
            session_warnings: header.warnings.clone(),
            awaiting_judge: outcomes.snapshots.values().filter(|snapshot| snapshot.awaits_judge).count(),
            review_failures: tally(reviews.filter_map(|review| review.failure.as_ref())),
            warnings: tally(scored().flat_map(|trial| &trial.warnings).chain(&outcomes.warnings)),
            spending,
            trials,
        };
        gates.apply(&mut report, outcomes);
        Ok(report)
    }

    pub fn arm(&self, name: &str) -> Option<&ArmTotals> {
        self.arms.iter().find(|arm| arm.name == name)
    }
}

/// How often each text occurs, most common first.
fn tally(texts: impl Iterator<Item = impl AsRef<str>>) -> IndexMap<String, usize> {
    let mut counts = IndexMap::<String, usize>::new();
    texts.for_each(|text| *counts.entry(text.as_ref().to_owned()).or_default() += 1);
    counts.sort_by(|_, a, _, b| b.cmp(a));
    counts
}
