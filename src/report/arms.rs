//! Each arm's totals.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::Table;
use crate::model::Spend;
use crate::record::{ArmInfo, Control, Outcome, Outcomes, Purpose, Standing};
use crate::stats::Count;
use crate::transcript::Usage;

/// Time, tokens and cost are those of the trials that passed or failed.
#[derive(Serialize)]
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
    /// One for each night of each scenario.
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

    pub fn per_trial(&self, total: Option<f64>) -> Option<f64> {
        total.filter(|_| self.scored() > 0).map(|total| total / self.scored() as f64)
    }

    /// With all of the review's nights.
    pub fn per_review(&self, total: Option<f64>) -> Option<f64> {
        total.filter(|_| self.reviews > 0).map(|total| total / self.reviews as f64 * f64::from(self.nights.max(1)))
    }
}

pub fn totals(outcomes: &Outcomes, standing: Standing) -> Result<Vec<ArmTotals>> {
    outcomes.header.arms.iter().map(|arm| total(outcomes, standing, arm)).collect()
}

fn total(outcomes: &Outcomes, standing: Standing, arm: &ArmInfo) -> Result<ArmTotals> {
    let header = &outcomes.header;
    let planned = header.trials_per_arm() * header.rounds().take_while(|&round| round <= standing.last_round).count();
    let trials = outcomes.scored(standing.last_round).filter(|trial| trial.slot.arm == arm.name);
    let (errors, results): (Vec<_>, Vec<_>) = trials.partition(|trial| trial.grades.outcome == Outcome::Error);
    let (scored, reviews) = (Table::of_results(&results)?, Table::of_reviews(outcomes, standing, &arm.name)?);
    let (passed, _) = scored.count("passed")?;
    let (source_checks, source_checks_of) = scored.count("source_checks")?;
    let spend = if scored.rows() == 0 { Spend::UNKNOWN } else { scored.spend()? };
    let review_spend = reviews.spend()?;
    let (mistakes, mistakes_unknown) = mistakes(outcomes, standing, &arm.name);
    Ok(ArmTotals {
        name: arm.name.clone(),
        control: arm.control,
        own_system: arm.own_system,
        redrawn: arm.redrawn,
        nights: arm.nights,
        planned,
        passed,
        failed: scored.rows() - passed,
        errors: errors.len(),
        not_run: planned.saturating_sub(results.len() + errors.len()),
        scenarios_passed: (header.scenarios.len() > 1 && planned > 0)
            .then(|| scenarios_passed(outcomes, standing, &arm.name)),
        mistakes,
        mistakes_unknown,
        source_checks,
        source_checks_of,
        seconds: scored.sum("seconds")?.unwrap_or_default(),
        cost_usd: spend.cost_usd,
        uncached_cost_usd: spend.uncached_cost_usd,
        tokens: spend.tokens,
        reviews: reviews.rows(),
        reviews_failed: reviews.count("failed")?.0,
        review_seconds: reviews.sum("seconds")?,
        review_cost_usd: review_spend.cost_usd,
        review_tokens: review_spend.tokens,
        passed_by_night: passed_by_night(outcomes, &arm.name),
    })
}

fn scenarios_passed(outcomes: &Outcomes, standing: Standing, arm: &str) -> usize {
    let mut scenarios = BTreeMap::new();
    for trial in outcomes.scored(standing.last_round).filter(|trial| trial.slot.arm == arm) {
        if let Some(passed) = trial.grades.outcome.passed() {
            *scenarios.entry(&trial.slot.scenario).or_insert(true) &= passed;
        }
    }
    scenarios.into_values().filter(|&passed| passed).count()
}

fn passed_by_night(outcomes: &Outcomes, arm: &str) -> BTreeMap<u32, Count> {
    let mut nights = BTreeMap::<_, Count>::new();
    for trial in outcomes.trials.values().filter(|trial| trial.slot.arm == arm && trial.slot.purpose == Purpose::Scored)
    {
        if let Some(night) = trial.slot.night {
            *nights.entry(night).or_default() += trial.count();
        }
    }
    nights
}

/// The count of each mistake that the suite names, and how many could not be told.
fn mistakes(outcomes: &Outcomes, standing: Standing, arm: &str) -> (IndexMap<String, usize>, usize) {
    let tasks = &outcomes.header.tasks;
    let mut made: IndexMap<_, _> = tasks.iter().flat_map(|task| &task.mistakes).map(|name| (name.clone(), 0)).collect();
    let mut unknown = 0;
    let trials = outcomes
        .scored(standing.last_round)
        .filter(|trial| trial.slot.arm == arm && trial.grades.outcome != Outcome::Error);
    for (name, was_made) in trials.flat_map(|trial| &trial.grades.mistakes) {
        match was_made {
            Some(was_made) => *made.entry(name.clone()).or_default() += usize::from(*was_made),
            None => unknown += 1,
        }
    }
    (made, unknown)
}
