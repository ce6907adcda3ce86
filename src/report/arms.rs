//! Each arm's totals.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use crate::model::Spend;
use crate::record::{ArmInfo, Control, Header, Outcome, Progress, Purpose, ReviewRun, RunState, SnapshotKey, Trial};
use crate::stats::Count;
use crate::transcript::Usage;

/// Time, tokens and cost are those of the trials that passed or failed.
#[derive(Serialize)]
#[non_exhaustive]
pub struct ArmTotals {
    pub name: String,
    pub control: Option<Control>,
    /// It differs from the `against` arm in its system prompt, and not only in its notes.
    pub own_system: bool,
    /// The sum of the next four.
    pub planned: usize,
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    pub not_run: usize,
    /// With several scenarios, those in which it passed every trial that had a result.
    pub scenarios_passed: Option<usize>,
    /// The trials that made each mistake.
    pub mistakes: IndexMap<String, usize>,
    /// Mistakes that could not be told either way. They are not mistakes avoided.
    pub mistakes_unknown: usize,
    /// The trials in which all of the task's source checks held, of `source_checks_of`.
    pub source_checks: usize,
    pub source_checks_of: usize,
    pub seconds: f64,
    pub cost_usd: Option<f64>,
    pub uncached_cost_usd: Option<f64>,
    pub tokens: Option<Usage>,
    /// It gets a fresh review each round.
    pub redrawn: bool,
    pub nights: u32,
    /// Each night of each scenario counts as one review.
    pub reviews: usize,
    pub reviews_failed: usize,
    pub review_seconds: Option<f64>,
    pub review_cost_usd: Option<f64>,
    pub review_tokens: Option<Usage>,
    /// Passes after each earlier night, where the tasks were run then too.
    pub passed_by_night: BTreeMap<u32, Count>,
}

impl ArmTotals {
    pub fn scored(&self) -> usize {
        self.passed + self.failed
    }

    /// "7/10".
    pub(super) fn passes(&self) -> String {
        format!("{}/{}", self.passed, self.scored())
    }

    pub fn per_trial(&self, total: Option<f64>) -> Option<f64> {
        (self.scored() > 0).then_some(total? / self.scored() as f64)
    }

    /// The mean for one whole review, with all of its nights.
    pub fn per_review(&self, total: Option<f64>) -> Option<f64> {
        (self.reviews > 0).then_some(total? / self.reviews as f64 * f64::from(self.nights.max(1)))
    }

    pub(super) fn of(state: &RunState, progress: Progress, arm: &ArmInfo) -> Self {
        let (header, last_round) = (&state.header, progress.last_round);
        let planned = header.trials_per_arm() * header.rounds().take_while(|&round| round <= last_round).count();
        let trials = state.scored(last_round).filter(|trial| trial.key.arm == arm.name);
        let (errors, results): (Vec<_>, Vec<_>) = trials.partition(|trial| trial.grades.outcome == Outcome::Error);
        let reviews: Vec<_> = reviews_of(state, &arm.name, last_round).map(|(_, review)| review).collect();

        let passed = results.iter().filter(|trial| trial.grades.outcome == Outcome::Passed).count();
        let source_checks = || results.iter().filter_map(|trial| trial.grades.source_checks);
        let spend = if results.is_empty() { Spend::UNKNOWN } else { results.iter().map(|trial| trial.spend).sum() };
        let review_spend: Spend = reviews.iter().map(|review| review.at_night()).sum();
        let (mistakes, mistakes_unknown) = mistakes(header, &results);
        Self {
            name: arm.name.clone(),
            control: arm.control,
            own_system: arm.own_system,
            redrawn: arm.redrawn,
            nights: arm.nights,
            planned,
            passed,
            failed: results.len() - passed,
            errors: errors.len(),
            not_run: planned.saturating_sub(results.len() + errors.len()),
            scenarios_passed: (header.scenarios.len() > 1 && planned > 0).then(|| scenarios_passed(&results)),
            mistakes,
            mistakes_unknown,
            source_checks: source_checks().filter(|&held| held).count(),
            source_checks_of: source_checks().count(),
            // These fold from 0.0, because `sum` of no numbers is -0.0.
            seconds: results.iter().fold(0.0, |sum, trial| sum + trial.seconds),
            review_seconds: reviews.iter().try_fold(0.0, |sum, review| Some(sum + review.seconds?)),
            cost_usd: spend.cost_usd,
            uncached_cost_usd: spend.uncached_cost_usd,
            tokens: spend.tokens,
            reviews: reviews.len(),
            reviews_failed: reviews.iter().filter(|review| review.failure.is_some()).count(),
            review_cost_usd: review_spend.cost_usd,
            review_tokens: review_spend.tokens,
            passed_by_night: passed_by_night(state, &arm.name),
        }
    }
}

/// Each night of each of an arm's reviews, up to a round.
pub(super) fn reviews_of<'a>(
    state: &'a RunState,
    arm: &str,
    last_round: u32,
) -> impl Iterator<Item = (&'a SnapshotKey, &'a ReviewRun)> {
    let snapshots = state.snapshots.iter().filter(move |(key, _)| key.arm == arm && key.round <= last_round);
    snapshots.filter_map(|(key, snapshot)| Some((key, snapshot.review.as_ref()?)))
}

fn scenarios_passed(results: &[&Trial]) -> usize {
    let scenarios = results.iter().into_group_map_by(|trial| &trial.key.scenario);
    scenarios.values().filter(|trials| trials.iter().all(|trial| trial.grades.outcome == Outcome::Passed)).count()
}

fn passed_by_night(state: &RunState, arm: &str) -> BTreeMap<u32, Count> {
    let mut nights = BTreeMap::<_, Count>::new();
    for trial in state.trials.values().filter(|trial| trial.key.arm == arm && trial.key.purpose == Purpose::Scored) {
        if let Some(night) = trial.key.night {
            *nights.entry(night).or_default() += trial.count();
        }
    }
    nights
}

/// The count of each mistake that the suite names, and how many could not be told.
fn mistakes(header: &Header, results: &[&Trial]) -> (IndexMap<String, usize>, usize) {
    let names = header.tasks.iter().flat_map(|task| &task.mistakes);
    let mut made: IndexMap<_, _> = names.map(|name| (name.clone(), 0)).collect();
    let mut unknown = 0;
    for (name, was_made) in results.iter().flat_map(|trial| &trial.grades.mistakes) {
        match was_made {
            Some(was_made) => *made.entry(name.clone()).or_default() += usize::from(*was_made),
            None => unknown += 1,
        }
    }
    (made, unknown)
}
