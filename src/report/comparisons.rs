//! Which arms are compared, and what each comparison shows.

use itertools::chain;
use serde::Serialize;

use super::worth::{self, FairPrices, NoPayback, Payback};
use super::{Answer, Ground, TaskHarm, harms};
use crate::record::{CostUnit, Experiment, Progress, RunState, Trial};
use crate::stats::{
    self, Basis, Conclusion, Estimate, Finding, Measure, Reason, ReviewVariation, Rule, Scale, Trend, Verdict,
};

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
    /// That of every cost in `measures`, `worse_on` and `harms`.
    pub cost_unit: CostUnit,
    /// Those of passes, mistakes and cost in which the arm is established to be worse, whichever decides.
    pub worse_on: Vec<Finding>,
    /// The tasks that it makes worse, or seems to, the gravest first.
    pub harms: Vec<TaskHarm>,
    #[serde(skip)]
    pub(super) is_cost_known: bool,
    /// Going by passes, mistakes and cost, the run would have ended here too.
    #[serde(skip)]
    pub(super) is_settled_on_all: bool,
    /// The mistake whose count rose most.
    #[serde(skip)]
    pub(super) mistake: Option<String>,
    /// Absent with no review to automate.
    pub worth_automating: Option<Answer>,
    #[serde(skip)]
    pub(super) ground: Option<Ground>,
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

pub(super) fn difference(
    experiment: &Experiment,
    scale: Scale,
    measure: impl Fn(&Trial) -> Option<f64>,
) -> Option<Estimate> {
    let sample = match scale {
        Scale::Rate => experiment.sample(measure),
        Scale::Amount => experiment.amounts(measure)?,
    };
    stats::difference(&sample, scale, &experiment.state.header.schedule, experiment.rounds)
}

impl Comparison {
    /// As `--require no-harm` judges. A task that still looks broken counts, since a short run would otherwise pass anything.
    pub fn does_harm(&self) -> bool {
        !self.worse_on.is_empty() || !self.harms.is_empty()
    }

    pub fn breaks_a_task(&self) -> bool {
        self.harms.iter().any(|harm| harm.measure.is_a_rate())
    }

    /// Whether the harm is established, in its own task or over all tasks.
    pub fn is_beyond_doubt(&self, harm: &TaskHarm) -> bool {
        harm.established || self.worse_on.iter().any(|finding| finding.measure == harm.measure)
    }

    fn of(experiment: &Experiment, is_final: bool) -> Self {
        let &Experiment { state, arm, against, rounds } = experiment;
        let (header, outcomes, cost_unit) = (&state.header, experiment.outcomes(), experiment.cost_unit());
        let (rule, prices) = (header.compare.rule(), FairPrices::of(experiment));
        let billed =
            |measure| if (measure, cost_unit) == (Measure::Cost, CostUnit::Usd) { prices.billed_share } else { 1.0 };
        let as_billed =
            |findings: Vec<Finding>| findings.into_iter().map(|it| it.scaled(billed(it.measure))).collect::<Vec<_>>();

        let decide = |basis| stats::decide(&outcomes, Rule { basis, ..rule }, &header.schedule, rounds);
        let on_all = decide(Some(Basis::Auto));
        let conclusion =
            experiment.unless_void(if rule.basis == Some(Basis::Auto) { on_all.clone() } else { decide(rule.basis) });
        let conclusion = Conclusion { measures: as_billed(conclusion.measures), ..conclusion };
        let took_place =
            conclusion.verdict != Verdict::Inconclusive || !conclusion.reason.is_some_and(Reason::is_no_experiment);
        let mut worse_on = as_billed(on_all.measures);
        worse_on.retain(|finding| took_place && finding.verdict == Verdict::Hurts);
        let harms = stats::harms(&outcomes, rule, &header.schedule, rounds).into_iter().filter(|_| took_place);
        let harms = harms::described(experiment, harms, billed);

        let worth = worth::weigh(experiment, &outcomes.passed, prices, conclusion.reason);
        let breaks =
            chain(harms.iter().map(|it| it.measure), worse_on.iter().map(|it| it.measure)).any(Measure::is_a_rate);
        let ground = Ground::of(&conclusion, &worth, breaks, is_final);
        let by_task = stats::by_task(&outcomes.passed, stats::trend_alpha(rule, &header.schedule, rounds));
        let moved = by_task.into_iter().filter(|task| task.trend != Trend::Level);
        let tasks =
            moved.map(|task| TaskTrend { name: header.tasks[task.task as usize].full_name(), trend: task.trend });
        Self {
            arm: arm.to_owned(),
            against: against.to_owned(),
            deciding: header.compare.arm == arm && header.compare.against.as_deref() == Some(against),
            break_even_tasks: worth.break_even_usd().ok(),
            break_even_reason: worth.break_even_usd().err(),
            differences: Differences {
                mistakes: difference(experiment, Scale::Rate, |trial| trial.grades.made_a_mistake().map(f64::from)),
                source_checks: difference(experiment, Scale::Rate, |trial| trial.grades.source_checks.map(f64::from)),
                seconds: difference(experiment, Scale::Amount, |trial| Some(trial.seconds)),
                tokens: difference(experiment, Scale::Amount, |trial| trial.spend.token_count()),
                cost_usd: difference(experiment, Scale::Amount, |trial| prices.dollars(trial.spend)),
            },
            tasks: tasks.collect(),
            review_variation: stats::review_variation(&outcomes.passed),
            is_cost_known: outcomes.cost.is_some(),
            is_settled_on_all: on_all.stop,
            worth_automating: ground.map(Ground::answer),
            mistake: harms::mistake_that_rose(experiment),

            conclusion,
            cost_unit,
            worse_on,
            harms,
            ground,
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
    let is_final = state.is_complete(progress) && header.shard.is_none();
    pairs
        .map(|(arm, against)| Comparison::of(&Experiment { state, arm, against, rounds: progress.rounds }, is_final))
        .collect()
}
