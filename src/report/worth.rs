//! What a comparison's reviews cost and saved, in dollars, tokens and seconds.

use std::collections::BTreeMap;

use serde::Serialize;

use super::comparisons::Pairing;
use crate::model::Spend;
use crate::record::{ReviewRun, Trial};
use crate::stats::{self, Costs, Measure, NoBreakEven, Sample, Volume, Worth};

/// A unit is absent when the review's or the trials' cost in it is unknown.
#[derive(Serialize)]
pub struct Payback {
    pub usd: Option<Worth>,
    pub tokens: Option<Worth>,
    pub seconds: Option<Worth>,
    /// What every task pays for the arm's longer notes, whether or not they bear on it. An estimate.
    pub carrying_tokens: Option<f64>,
    pub carrying_usd: Option<f64>,
    /// The user's own volume, from `[compare]`.
    pub tasks_per_review: Option<f64>,
    pub relevant_share: f64,
    /// Why there would be no figure in dollars.
    #[serde(skip)]
    obstacle: NoPayback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NoPayback {
    NoReview,
    /// The comparison is between two reviews, and not about whether to have one.
    BothReviewed,
    UnknownCost,
    /// The errored trials could overturn the gain.
    Errors,
    Never,
    /// The `against` arm solved no task, so it has no cost for each solved one.
    NeedsFailureCost,
}

impl Payback {
    pub fn break_even_usd(&self) -> Result<f64, NoPayback> {
        let break_even = &self.usd.as_ref().ok_or(self.obstacle)?.break_even;
        break_even.tasks.ok_or(match break_even.reason {
            Some(NoBreakEven::NeedsFailureCost) => NoPayback::NeedsFailureCost,
            _ => NoPayback::Never,
        })
    }
}

/// Prices trials fairly. Whichever runs first pays to fill the cache, so both arms get the discount that they had together.
#[derive(Clone, Copy)]
pub(super) struct FairPrices {
    billed_share: f64,
    usd_per_token: Option<f64>,
}

impl FairPrices {
    pub fn of(pairing: &Pairing) -> Self {
        let trials =
            pairing.state.scored(u32::MAX).filter(|trial| [pairing.arm, pairing.against].contains(&&*trial.key.arm));
        let total: Spend = trials.map(|trial| trial.spend).filter(|spend| spend.cost_usd.is_some()).sum();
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

pub(super) fn weigh(pairing: &Pairing, passes: &Sample, scale: FairPrices, hangs_on_errors: bool) -> Payback {
    let header = &pairing.state.header;
    let compare = &header.compare;
    let extra = |measure: &dyn Fn(&Trial) -> Option<f64>| Some(pairing.difference(Measure::Amount, measure)?.value);
    let carrying_tokens = extra(&|trial| trial.carrying.token_count());
    let carrying_usd =
        extra(&|trial| scale.dollars(trial.carrying)).or_else(|| Some(carrying_tokens? * scale.usd_per_token?));
    let relevant_share = compare.relevant_share.unwrap_or(1.0);

    let is_reviewed = |arm| review_costs(pairing, arm, |_| Some(0.0)).is_some_and(|reviews| !reviews.is_empty());
    let obstacles = [
        (!is_reviewed(pairing.arm), NoPayback::NoReview),
        (is_reviewed(pairing.against), NoPayback::BothReviewed),
        (hangs_on_errors, NoPayback::Errors),
    ];
    let obstacle = obstacles.into_iter().find_map(|(is_in_the_way, obstacle)| is_in_the_way.then_some(obstacle));

    let in_unit = |of_trial: &dyn Fn(&Trial) -> Option<f64>,
                   of_review: fn(&ReviewRun) -> Option<f64>,
                   failure,
                   carrying: Option<f64>| {
        let reviews = review_costs(pairing, pairing.arm, of_review).filter(|_| obstacle.is_none())?;
        // Notes of the same length cost nothing more to carry, whatever the price.
        let carrying = carrying.or((relevant_share == 1.0 || carrying_tokens == Some(0.0)).then_some(0.0));
        let volume = compare.tasks_per_review.zip(carrying).map(|(tasks_per_review, carrying_cost)| Volume {
            tasks_per_review,
            relevant_share,
            carrying_cost,
        });
        let trials = pairing.amounts(of_trial)?;
        let costs = Costs { trials: &trials.pairs, reviews: &reviews, failure, volume };
        stats::worth(passes, &costs, &header.schedule, pairing.rounds)
    };
    Payback {
        usd: in_unit(
            &|trial| scale.dollars(trial.spend),
            |review| review.spend.cost_usd,
            compare.failure_cost_usd,
            carrying_usd,
        ),
        tokens: in_unit(&|trial| trial.spend.token_count(), |review| review.spend.token_count(), None, carrying_tokens),
        seconds: in_unit(&|trial| Some(trial.seconds), |review| review.seconds, None, Some(0.0)),
        obstacle: obstacle.unwrap_or(NoPayback::UnknownCost),
        tasks_per_review: compare.tasks_per_review,
        relevant_share,
        carrying_tokens,
        carrying_usd,
    }
}

/// What each of an arm's reviews cost, with all of its nights. `None` if any is unknown.
fn review_costs(pairing: &Pairing, arm: &str, cost: fn(&ReviewRun) -> Option<f64>) -> Option<Vec<f64>> {
    let last_round = pairing.state.header.last_of(pairing.rounds);
    let mut costs = BTreeMap::<_, f64>::new();
    for snapshot in
        pairing.state.snapshots.values().filter(|snapshot| snapshot.key.arm == arm && snapshot.key.round <= last_round)
    {
        if let Some(review) = &snapshot.review {
            *costs.entry((snapshot.key.round, &snapshot.key.scenario)).or_default() += cost(review)?;
        }
    }
    Some(costs.into_values().collect())
}
