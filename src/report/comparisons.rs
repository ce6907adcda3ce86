//! Which arms are compared, and what each comparison shows.

use itertools::chain;
use serde::Serialize;

use super::worth::{self, FairPrices, NoPayback, Payback};
use crate::record::{Experiment, Progress, RunState, Trial};
use crate::stats::{self, Conclusion, Estimate, Measure, ReviewVariation, Trend};

/// `arm` less `against`.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Comparison {
    pub arm: String,
    pub against: String,
    /// The verdict and the stopping of the run rest on this one.
    pub deciding: bool,
    #[serde(flatten)]
    pub conclusion: Conclusion,
    /// After how many tasks like these a review has paid for itself in dollars.
    pub break_even_tasks: Option<f64>,
    /// Present exactly when `break_even_tasks` is not.
    pub break_even_reason: Option<NoPayback>,
    pub worth: Payback,
    pub differences: Differences,
    /// The tasks whose pass rates differ.
    pub tasks: Vec<TaskTrend>,
    /// How much the arm's fresh reviews differ from each other.
    pub review_variation: Option<ReviewVariation>,
}

/// Differences in the mean for one trial.
#[derive(Serialize)]
pub struct Differences {
    /// In the share of trials that made any mistake.
    pub mistakes: Option<Estimate>,
    pub source_checks: Option<Estimate>,
    pub seconds: Option<Estimate>,
    pub tokens: Option<Estimate>,
    /// With the savings from caching spread evenly over both arms.
    pub cost_usd: Option<Estimate>,
}

#[derive(Serialize)]
pub struct TaskTrend {
    pub name: String,
    pub trend: Trend,
}

/// Two arms over the rounds that count.
pub(super) struct Pairing<'a> {
    pub state: &'a RunState,
    pub arm: &'a str,
    pub against: &'a str,
    pub rounds: u32,
}

impl Pairing<'_> {
    pub fn sample(&self, measure: impl Fn(&Trial) -> Option<f64>) -> stats::Sample {
        self.state.sample(self.arm, self.against, self.rounds, measure)
    }

    /// Both arms' scored trials, up to a round.
    pub fn trials(&self, last_round: u32) -> impl Iterator<Item = &Trial> {
        self.state.scored(last_round).filter(|trial| trial.key.arm == self.arm || trial.key.arm == self.against)
    }

    /// `None` if any trial lacks the amount. The rest would be a biased sample, because a crash tends to hide a cost.
    pub fn amounts(&self, amount: impl Fn(&Trial) -> Option<f64>) -> Option<stats::Sample> {
        let mut trials = self.trials(self.state.header.last_of(self.rounds));
        let is_known = trials.all(|trial| trial.score().is_none() || amount(trial).is_some());
        is_known.then(|| self.sample(amount))
    }

    pub fn difference(&self, kind: Measure, measure: impl Fn(&Trial) -> Option<f64>) -> Option<Estimate> {
        let sample = match kind {
            Measure::Rate => self.sample(measure),
            Measure::Amount => self.amounts(measure)?,
        };
        stats::difference(&sample, kind, &self.state.header.schedule, self.rounds)
    }

    fn compare(&self) -> Comparison {
        let header = &self.state.header;
        let passes = self.sample(Trial::score);
        let prices = FairPrices::of(self);
        let conclusion =
            Experiment { state: self.state, arm: self.arm, against: self.against, rounds: self.rounds }.conclusion();
        let worth = worth::weigh(self, &passes, prices, conclusion.reason);
        let moved = stats::by_task(&passes).into_iter().filter(|task| task.trend != Trend::Level);
        let tasks =
            moved.map(|task| TaskTrend { name: header.tasks[task.task as usize].full_name(), trend: task.trend });
        Comparison {
            arm: self.arm.to_owned(),
            against: self.against.to_owned(),
            deciding: header.compare.arm == self.arm && header.compare.against.as_deref() == Some(self.against),
            conclusion,
            break_even_tasks: worth.break_even_usd().ok(),
            break_even_reason: worth.break_even_usd().err(),
            differences: Differences {
                mistakes: self.difference(Measure::Rate, |trial| trial.grades.made_a_mistake().map(f64::from)),
                source_checks: self.difference(Measure::Rate, |trial| trial.grades.source_checks.map(f64::from)),
                seconds: self.difference(Measure::Amount, |trial| Some(trial.seconds)),
                tokens: self.difference(Measure::Amount, |trial| trial.spend.token_count()),
                cost_usd: self.difference(Measure::Amount, |trial| prices.dollars(trial.spend)),
            },
            tasks: tasks.collect(),
            review_variation: stats::review_variation(&passes),
            worth,
        }
    }
}

/// The deciding comparison, then every other arm with `against`, then `arm` with every other.
pub fn all(state: &RunState, progress: Progress) -> Vec<Comparison> {
    let header = &state.header;
    let arm = header.compare.arm.as_str();
    let Some(against) = header.against() else { return Vec::new() };
    let others = || header.arms.iter().map(|other| other.name.as_str()).filter(|other| ![arm, against].contains(other));
    let pairs = chain!([(arm, against)], others().map(|other| (other, against)), others().map(|other| (arm, other)));
    pairs.map(|(arm, against)| Pairing { state, arm, against, rounds: progress.rounds }.compare()).collect()
}
