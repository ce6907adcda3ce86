//! One task at a time: is it flaky, and did it get worse?

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use statrs::function::factorial::ln_binomial;

use super::{Count, Rule, Sample, Schedule};

/// The family-wise alpha of a run that 0.1.0 began, at any look.
const FIRST_RELEASE_ALPHA: f64 = 0.04;

/// Both arms on one task.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskComparison {
    pub scenario: u32,
    pub task: u32,
    pub arm: Count,
    pub against: Count,
    pub trend: Trend,
}

/// How a task fares under `arm`, beside `against`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    /// Established, even allowing for the number of tasks.
    Worse,
    /// It passed less often, but that may be chance.
    LooksWorse,
    /// Equal pass rates, or an arm with no finished trial.
    Level,
    LooksBetter,
    Better,
}

/// Whether one arm's trials of a task agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Steadiness {
    AlwaysPasses,
    AlwaysFails,
    Flaky,
}

impl Count {
    /// `None` with fewer than two trials, which cannot disagree.
    pub fn steadiness(self) -> Option<Steadiness> {
        (self.trials > 1).then(|| match (self.passed, self.failed()) {
            (_, 0) => Steadiness::AlwaysPasses,
            (0, _) => Steadiness::AlwaysFails,
            _ => Steadiness::Flaky,
        })
    }
}

/// The chance that any task is wrongly called worse at this look. The looks share it, since a run waits for such a task.
pub fn trend_alpha(rule: Rule, schedule: &Schedule, rounds_done: u32) -> f64 {
    if rule.basis.is_some() { schedule.alpha(rounds_done) } else { FIRST_RELEASE_ALPHA }
}

/// Compares the arms' passes on each task, in order of scenario and task. `alpha` is for all tasks together.
pub fn by_task(sample: &Sample, alpha: f64) -> Vec<TaskComparison> {
    let mut tasks: BTreeMap<(u32, u32), [TaskRounds; 2]> = BTreeMap::new();
    for pair in &sample.pairs {
        let [arm, against] = tasks.entry((pair.scenario, pair.task)).or_default();
        arm.add(pair.round, Count::of(pair.arm));
        against.add(pair.round, Count::of(pair.against));
    }
    let alpha = alpha / tasks.len() as f64;
    let compare = |((scenario, task), [arm, against]): ((u32, u32), [TaskRounds; 2])| {
        let (new, old) = (arm.draws(sample.arm_redrawn), against.draws(sample.against_redrawn));
        let trend = match arm.total().rate().zip(against.total().rate()) {
            Some((rate, other)) if rate < other && chance_of_drop(old, new) <= alpha => Trend::Worse,
            Some((rate, other)) if rate < other => Trend::LooksWorse,
            Some((rate, other)) if rate > other && chance_of_drop(new, old) <= alpha => Trend::Better,
            Some((rate, other)) if rate > other => Trend::LooksBetter,
            _ => Trend::Level,
        };
        TaskComparison { scenario, task, arm: arm.total(), against: against.total(), trend }
    };
    tasks.into_iter().map(compare).collect()
}

/// One arm's passes on one task, by round.
#[derive(Default)]
pub(super) struct TaskRounds(BTreeMap<u32, Count>);

impl TaskRounds {
    pub fn add(&mut self, round: u32, count: Count) {
        if count.trials > 0 {
            *self.0.entry(round).or_default() += count;
        }
    }

    /// Each trial's round and outcome.
    pub fn outcomes(&self) -> impl Iterator<Item = (u32, f64)> {
        self.0.iter().flat_map(|(&round, count)| count.outcomes().map(move |passed| (round, passed)))
    }

    pub fn total(&self) -> Count {
        self.0.values().copied().sum()
    }

    /// The independent draws. Repeats under one fresh review are correlated, so together they count as one.
    pub fn draws(&self, redrawn: bool) -> Count {
        if !redrawn {
            return self.total();
        }
        let passed: f64 = self.0.values().filter_map(|count| count.rate()).sum();
        Count { passed: passed.round() as u32, trials: self.0.len() as u32 }
    }
}

/// How often equal pass rates would give so large a drop: the mid-p value of Fisher's one-sided exact test.
pub(super) fn chance_of_drop(before: Count, after: Count) -> f64 {
    let ways = |of: u32, chosen: u32| ln_binomial(of.into(), chosen.into());
    let passed = before.passed + after.passed;
    let all_ways = ways(before.trials + after.trials, passed);
    let chance = |kept: u32| (ways(after.trials, kept) + ways(before.trials, passed - kept) - all_ways).exp();
    (0..after.passed).map(chance).sum::<f64>() + chance(after.passed) / 2.0
}
