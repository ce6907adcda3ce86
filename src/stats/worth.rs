//! When a review pays for itself, in any one unit: dollars, tokens or seconds.

use serde::{Deserialize, Serialize};
use statrs::distribution::{Beta, ContinuousCDF};

use super::difference::Paired;
use super::sample::Position;
use super::solve::least;
use super::spread::Risk;
use super::strata::Strata;
use super::{Pair, Sample, Schedule};

/// The alpha of the exact lower bound on the old pass rate. It is tiny, so that the interval keeps its 95% coverage.
const FLOOR_RISK: f64 = 0.0005;
/// A saving under this share of the amounts that it comes from is rounding error, and counts as zero.
const ROUNDING: f64 = 1e-9;

/// What a comparison cost, all in one unit.
#[derive(Clone, Copy, Debug)]
pub struct Costs<'a> {
    /// What each trial cost, pair for pair in the order of the passes. A pair with an unknown cost is left out.
    pub trials: &'a [Pair],
    /// What each review of the arm cost. One entry, such as a declared cost, is taken as exact.
    pub reviews: &'a [f64],
    /// What a failed task costs the user. Without it, arms are compared by their cost per solved task.
    pub failure: Option<f64>,
    pub volume: Option<Volume>,
}

/// The user's real work between two reviews.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Volume {
    pub tasks_per_review: f64,
    /// The share of those tasks that are like the suite's, from 0 to 1.
    pub relevant_share: f64,
    /// What each of the others pays for the longer notes. Negative if they got shorter.
    pub carrying_cost: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worth {
    /// The mean cost of a review.
    pub review_cost: f64,
    /// What the reviewed notes save on each task like the suite's. `None` where the formula has no value.
    pub saving_per_task: Option<f64>,
    pub break_even: BreakEven,
    /// Present with a volume and a saving.
    pub net_gain: Option<NetGain>,
}

/// After how many tasks like the suite's a review has paid for itself, with a 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BreakEven {
    pub tasks: Option<f64>,
    /// Present exactly when `tasks` is not.
    pub reason: Option<NoBreakEven>,
    /// The interval's lower end. `None`: not even the best case pays, or the formula has no value.
    pub at_best: Option<f64>,
    /// Its upper end. `None`: perhaps never, so lead with the best case.
    pub at_worst: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoBreakEven {
    /// The reviewed notes save nothing on a task.
    Never,
    /// The old notes solved no task, so there is no cost per solved task: ask what a failure costs.
    NeedsFailureCost,
}

/// What one review gains at the user's volume, after its own cost, with a 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetGain {
    pub value: f64,
    /// `None` is an end that the run could not bound.
    pub at_worst: Option<f64>,
    pub at_best: Option<f64>,
    pub pays: Pays,
}

/// The answer to "automate it?".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pays {
    /// Even in the worst case.
    Yes,
    /// Not even in the best case.
    No,
    Unclear,
}

/// Weighs what `arm` saves against what its reviews cost. `None` without a review, or a pair with known costs.
///
/// # Panics
///
/// If the costs are not pair for pair those of the passes.
pub fn worth(passes: &Sample, costs: &Costs, schedule: &Schedule, rounds_done: u32) -> Option<Worth> {
    assert!(
        passes.pairs.iter().map(Pair::position).eq(costs.trials.iter().map(Pair::position)),
        "costs of other pairs"
    );
    let risk = Risk::two_sided(schedule.alpha(rounds_done));
    let review = mean_review_cost(costs.reviews, risk)?;
    let trials = CostedPairs::new(passes, costs.trials)?;
    let saving = match costs.failure {
        Some(failure) => Some(trials.saving_with_failure_cost(failure, risk)),
        None => trials.saving_per_solved_task(risk),
    };
    let tasks = |review: f64, saving: Option<f64>| saving.filter(|&saving| saving > 0.0).map(|saving| review / saving);
    let expected = tasks(review.value, saving.map(|saving| saving.value));
    let reason = if saving.is_some() { NoBreakEven::Never } else { NoBreakEven::NeedsFailureCost };
    Some(Worth {
        review_cost: review.value,
        saving_per_task: saving.map(|saving| saving.value),
        break_even: BreakEven {
            tasks: expected,
            reason: expected.is_none().then_some(reason),
            at_best: tasks(review.low, saving.map(|saving| saving.high)),
            at_worst: tasks(review.high, saving.map(|saving| saving.low)),
        },
        net_gain: costs.volume.zip(saving).map(|(volume, saving)| volume.net_gain(saving, review)),
    })
}

/// An estimate between the ends of its interval, which may be infinite.
#[derive(Clone, Copy)]
struct Range {
    low: f64,
    value: f64,
    high: f64,
}

impl Volume {
    fn net_gain(self, saving: Range, review: Range) -> NetGain {
        let relevant = self.tasks_per_review * self.relevant_share;
        let carrying = (self.tasks_per_review - relevant) * self.carrying_cost;
        let net = |saving: f64, review: f64| if relevant > 0.0 { relevant * saving } else { 0.0 } - carrying - review;
        let (worst, best) = (net(saving.low, review.high), net(saving.high, review.low));
        let pays = match (worst > 0.0, best > 0.0) {
            (true, _) => Pays::Yes,
            (false, true) => Pays::Unclear,
            (false, false) => Pays::No,
        };
        let finite = |end: f64| end.is_finite().then_some(end);
        NetGain { value: net(saving.value, review.value), at_worst: finite(worst), at_best: finite(best), pays }
    }
}

fn mean_review_cost(reviews: &[f64], risk: Risk) -> Option<Range> {
    let strata = Strata::new(reviews.iter().map(|_| Position::ALONE), false)?;
    let value = strata.mean(reviews);
    let [low, high] = if reviews.len() > 1 { strata.spread(reviews).interval(value, risk) } else { [value; 2] };
    Some(Range { low: low.max(0.0), value, high })
}

/// The pairs whose outcomes and costs are all known.
struct CostedPairs {
    passes: Paired,
    new_costs: Vec<f64>,
    old_costs: Vec<f64>,
}

/// The weights of a pass and of a unit of cost under one arm.
#[derive(Clone, Copy)]
struct Payoff {
    pass: f64,
    cost: f64,
}

impl CostedPairs {
    fn new(passes: &Sample, costs: &[Pair]) -> Option<Self> {
        let known = passes.pairs.iter().zip(costs).filter(|(pair, _)| pair.both().is_some());
        let (pairs, (new_costs, old_costs)): (Vec<Pair>, _) =
            known.filter_map(|(pair, cost)| Some((*pair, cost.both()?))).unzip();
        Some(Self { passes: Paired::new(pairs.into_iter(), passes.redrawn())?, new_costs, old_costs })
    }

    /// The new and the old pass rate, then the new and the old cost per trial.
    fn means(&self) -> [f64; 4] {
        [&self.passes.arm, &self.passes.against, &self.new_costs, &self.old_costs]
            .map(|values| self.passes.strata.mean(values))
    }

    /// (p_new - p_old) x F + c_old - c_new
    fn saving_with_failure_cost(&self, failure: f64, risk: Risk) -> Range {
        let [new_rate, old_rate, new_cost, old_cost] = self.means();
        let (gained, spent) = (new_rate * failure + old_cost, old_rate * failure + new_cost);
        let weights = Payoff { pass: failure, cost: 1.0 };
        let [below, above] = self.reach(weights, weights, risk);
        Range { low: net_of(gained, spent + below), value: net_of(gained, spent), high: net_of(gained + above, spent) }
    }

    /// c_old x p_new / p_old - c_new, with Fieller's interval: dividing by a small, noisy p_old is far from linear.
    fn saving_per_solved_task(&self, risk: Risk) -> Option<Range> {
        let [new_rate, old_rate, new_cost, old_cost] = self.means();
        if old_rate == 0.0 {
            return None;
        }
        // What the old notes would spend to solve as much as one trial does under the new.
        let matching_cost = old_cost * new_rate / old_rate;
        let bounds_on_error = |supposed: f64| {
            let error = old_cost * new_rate - supposed * old_rate;
            let new = Payoff { pass: old_cost, cost: old_rate };
            let [below, above] = self.reach(new, Payoff { pass: supposed, cost: new_rate }, risk);
            [error - below, error + above]
        };
        // The search runs over 0..1, mapped onto all higher costs, because bisection needs a finite range.
        let scale = matching_cost.max(old_cost);
        let above = |share: f64| matching_cost + scale * share / (1.0 - share);
        let low = least(0.0, matching_cost, |supposed| bounds_on_error(supposed)[0] <= 0.0).unwrap_or(matching_cost);
        let high = least(0.0, 1.0 - ROUNDING, |share| scale == 0.0 || bounds_on_error(above(share))[1] < 0.0);
        let high = high.map_or(f64::INFINITY, above).min(self.most_matching_cost().max(matching_cost));
        Some(Range { low: low - new_cost, value: net_of(matching_cost, new_cost), high: high - new_cost })
    }

    /// Caps Fieller's interval, which lets the old pass rate go almost to zero however often the old notes passed.
    /// The cap is the cost of matching a perfect arm if every old trial were the dearest, at the Clopper-Pearson lower
    /// bound on that rate. Fresh reviews get no cap, because that bound needs independent trials.
    fn most_matching_cost(&self) -> f64 {
        let (trials, passed) = (self.old_costs.len() as f64, self.passes.against.iter().sum::<f64>());
        let dearest = self.old_costs.iter().copied().fold(0.0, f64::max);
        match Beta::new(passed, trials - passed + 1.0) {
            Ok(rate) if !self.passes.redrawn[1] => dearest / rate.inverse_cdf(FLOOR_RISK),
            _ => f64::INFINITY,
        }
    }

    /// The reach of the arms' difference in weighted passes less weighted costs. A pair keeps the two together,
    /// because a trial that fails often costs more too.
    fn reach(&self, new: Payoff, old: Payoff, risk: Risk) -> [f64; 2] {
        let Self { passes, new_costs, old_costs } = self;
        let balance = |weights: Payoff, passed: f64, cost: f64| weights.pass * passed - weights.cost * cost;
        let differences: Vec<f64> = (0..new_costs.len())
            .map(|row| {
                balance(new, passes.arm[row], new_costs[row]) - balance(old, passes.against[row], old_costs[row])
            })
            .collect();
        passes.strata.spread(&differences).allowing(passes.surprise(new.pass, old.pass)).reach(risk)
    }
}

/// A difference within rounding error is zero. Otherwise equal costs, summed in two orders, pay back after 10^17 tasks.
fn net_of(gained: f64, spent: f64) -> f64 {
    if (gained - spent).abs() <= ROUNDING * gained.abs().min(spent.abs()) { 0.0 } else { gained - spent }
}
