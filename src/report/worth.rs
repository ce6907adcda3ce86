//! What a comparison's reviews cost and saved, in dollars, tokens and seconds.

use std::collections::BTreeMap;

use serde::Serialize;

use super::arms::reviews_of;
use super::carrying::Carrying;
use crate::model::Spend;
use crate::record::{Experiment, ReviewRun, Trial};
use crate::stats::{self, Costs, Measure, NoBreakEven, Reason, Sample, Volume, Worth};

/// A unit is absent when the review's or the trials' cost in it is unknown.
#[derive(Serialize)]
pub struct Payback {
    pub usd: Option<Worth>,
    pub tokens: Option<Worth>,
    pub seconds: Option<Worth>,
    /// What every task pays for the arm's longer notes, whether or not they bear on it.
    pub carrying_tokens: Option<f64>,
    pub carrying_usd: Option<f64>,
    /// The user's own volume, from `[compare]`.
    pub tasks_per_review: Option<f64>,
    pub relevant_share: f64,
    /// The reason to give when `usd` is absent.
    #[serde(skip)]
    pub(super) obstacle: NoPayback,
    /// Neither the review nor the trials have a price.
    #[serde(skip)]
    is_unpriced: bool,
    /// The user's price for a failed task.
    #[serde(skip)]
    pub(super) failure_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NoPayback {
    NoReview,
    /// The comparison is between two reviews, and not about whether to have one.
    BothReviewed,
    /// The reviews failed, changed nothing, or never reached the agent.
    NoExperiment,
    UnknownCost,
    /// The errored trials could overturn the gain.
    Errors,
    Never,
    /// The `against` arm solved no task, so it has no cost for each solved one.
    NeedsFailureCost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Dollars,
    Tokens,
    Time,
}

impl Payback {
    /// The units that are known.
    pub(super) fn units(&self) -> impl Iterator<Item = (Unit, Worth)> {
        let units = [(Unit::Dollars, self.usd), (Unit::Tokens, self.tokens), (Unit::Time, self.seconds)];
        units.into_iter().filter_map(|(unit, worth)| Some((unit, worth?)))
    }

    /// The unit that decides whether to automate: dollars or, where nothing has a price, tokens. It is time only if that
    /// gave the verdict.
    pub(super) fn deciding(&self, measure: Option<Measure>) -> Option<(Unit, Worth)> {
        self.units().find(|(unit, _)| match measure {
            Some(Measure::Seconds) => *unit == Unit::Time,
            _ => *unit == Unit::Dollars || *unit == Unit::Tokens && self.is_unpriced,
        })
    }

    pub fn break_even_usd(&self) -> Result<f64, NoPayback> {
        let break_even = &self.usd.as_ref().ok_or(self.obstacle)?.break_even;
        break_even.tasks.ok_or(match break_even.reason {
            Some(NoBreakEven::NeedsFailureCost) => NoPayback::NeedsFailureCost,
            _ => NoPayback::Never,
        })
    }
}

/// Both arms get the cache discount that they had together, because whichever runs first pays to fill the cache.
#[derive(Clone, Copy)]
pub(super) struct FairPrices {
    pub billed_share: f64,
    pub usd_per_token: Option<f64>,
}

impl FairPrices {
    pub fn of(experiment: &Experiment) -> Self {
        let spends = experiment.trials(u32::MAX).map(|trial| trial.spend);
        let total: Spend = spends.filter(|spend| spend.cost_usd.is_some()).sum();
        let billed_per = |whole: Option<f64>| Some(total.cost_usd? / whole.filter(|&whole| whole > 0.0)?);
        Self {
            billed_share: billed_per(total.uncached_cost_usd).unwrap_or(1.0),
            usd_per_token: billed_per(total.token_count()),
        }
    }

    pub fn dollars(self, spend: Spend) -> Option<f64> {
        spend.uncached_cost_usd.map(|cost| cost * self.billed_share).or(spend.cost_usd)
    }
}

/// An amount for each trial, which may be unknown.
type OfTrial<'a> = &'a dyn Fn(&Trial) -> Option<f64>;

pub(super) fn weigh(experiment: &Experiment, passes: &Sample, prices: FairPrices, reason: Option<Reason>) -> Payback {
    let header = &experiment.state.header;
    let compare = &header.compare;
    let Carrying { tokens: carrying_tokens, usd: carrying_usd } = Carrying::of(experiment, prices);
    let (relevant_share, failure_usd) = (compare.relevant_share.unwrap_or(1.0), compare.failure_cost_usd);

    let reviews = |arm| reviews_of(experiment.state, arm, header.last_of(experiment.rounds));
    let obstacle = if reviews(experiment.arm).next().is_none() {
        Some(NoPayback::NoReview)
    } else if reason.is_some_and(Reason::is_no_experiment) {
        Some(NoPayback::NoExperiment)
    } else if reviews(experiment.against).next().is_some() {
        Some(NoPayback::BothReviewed)
    } else {
        (reason == Some(Reason::Errors)).then_some(NoPayback::Errors)
    };

    let in_unit = |of_trial: OfTrial, of_review: fn(&ReviewRun) -> Option<f64>, failure, carrying: Option<f64>| {
        if obstacle.is_some() {
            return None;
        }
        // A review costs what all of its nights do.
        let mut review_costs = BTreeMap::<_, f64>::new();
        for (key, night) in reviews(experiment.arm) {
            *review_costs.entry((key.round, &key.scenario)).or_default() += of_review(night)?;
        }
        // Notes of the same length cost nothing more to carry, whatever the price.
        let carrying = carrying.or((relevant_share == 1.0 || carrying_tokens == Some(0.0)).then_some(0.0));
        let volume = compare.tasks_per_review.zip(carrying).map(|(tasks_per_review, carrying_cost)| Volume {
            tasks_per_review,
            relevant_share,
            carrying_cost,
        });
        let trials = experiment.amounts(of_trial)?;
        let costs =
            Costs { trials: &trials.pairs, reviews: &Vec::from_iter(review_costs.into_values()), failure, volume };
        stats::worth(passes, &costs, &header.schedule, experiment.rounds)
    };
    Payback {
        usd: in_unit(
            &|trial| prices.dollars(trial.spend),
            |review| review.at_night().cost_usd,
            failure_usd,
            carrying_usd,
        ),
        tokens: in_unit(&|trial| trial.spend.token_count(), |review| review.spend.token_count(), None, carrying_tokens),
        seconds: in_unit(&|trial| Some(trial.seconds), |review| review.seconds, None, Some(0.0)),
        is_unpriced: reviews(experiment.arm).any(|(_, review)| review.at_night().cost_usd.is_none())
            && experiment.amounts(|trial| trial.spend.cost_usd).is_none(),
        failure_usd,
        obstacle: obstacle.unwrap_or(NoPayback::UnknownCost),
        tasks_per_review: compare.tasks_per_review,
        relevant_share,
        carrying_tokens,
        carrying_usd,
    }
}
