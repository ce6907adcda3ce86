//! The tasks that an arm makes worse, which a mean can hide.

use std::collections::{BTreeMap, HashSet};

use itertools::{Itertools, chain};

use super::difference::Paired;
use super::spread::Risk;
use super::tasks::{TaskComparison, Trend, by_task, trend_alpha};
use super::{Measure, Outcomes, Rule, Sample, Schedule, Verdict, amounts};

/// A task looks broken when its rate is worse by this much.
const BROKEN_GAP: f64 = 0.58;
/// Mistakes and cost each get this share of the alpha that passes do, so that all three raise few false alarms.
const LATER_SHARE: f64 = 0.4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Harm {
    pub scenario: u32,
    pub task: u32,
    pub measure: Measure,
    /// For mistakes, which of the task's it is.
    pub mistake: Option<usize>,
    /// The mean for one trial under each arm.
    pub arm: f64,
    pub against: f64,
    /// It is beyond chance, even allowing for the number of tasks. Otherwise the task only looks broken.
    pub is_established: bool,
}

/// At most one harm for each task, in order of scenario and task. Passes, mistakes and cost count under every rule,
/// since the measure that decides may not be the one in which a task breaks.
pub fn harms(outcomes: &Outcomes, rule: Rule, schedule: &Schedule, rounds_done: u32) -> Vec<Harm> {
    let alpha = trend_alpha(rule, schedule, rounds_done);
    let for_each_mistake = LATER_SHARE * alpha / outcomes.each_mistake.len() as f64;
    let mistakes = outcomes
        .each_mistake
        .iter()
        .enumerate()
        .map(|(index, sample)| (Measure::Mistakes, Some(index), sample, for_each_mistake));
    let (mut found, mut improved) = (Vec::new(), HashSet::new());
    for (measure, mistake, sample, alpha) in chain([(Measure::Passed, None, &outcomes.passed, alpha)], mistakes) {
        for TaskComparison { scenario, task, arm, against, trend } in by_task(&sample.successes(measure), alpha) {
            let Some((arm, against)) = arm.rate().zip(against.rate()) else { continue };
            let is_established = trend == Trend::Worse;
            if is_established || against - arm >= BROKEN_GAP {
                let [arm, against] = [arm, against].map(|merit| measure.merit(merit));
                found.push(Harm { scenario, task, measure, mistake, arm, against, is_established });
            } else if arm > against {
                improved.insert((scenario, task));
            }
        }
    }
    // A task that is now done better may well take more.
    let costs = outcomes.cost.iter().flat_map(|sample| dearer(sample, LATER_SHARE * alpha, rule.margin));
    found.extend(costs.filter(|harm| !improved.contains(&(harm.scenario, harm.task))));

    // A task that is broken matters more than one that is dearer, whether or not that is established.
    let mut worst = BTreeMap::new();
    for harm in found.into_iter().sorted_by_key(|harm| (!harm.measure.is_a_rate(), !harm.is_established, harm.measure))
    {
        worst.entry((harm.scenario, harm.task)).or_insert(harm);
    }
    worst.into_values().collect()
}

fn dearer(costs: &Sample, alpha: f64, margin: f64) -> impl Iterator<Item = Harm> {
    let tasks = costs.pairs.iter().copied().into_group_map_by(|pair| (pair.scenario, pair.task));
    let risk = Risk::two_sided(alpha / tasks.len() as f64);
    tasks.into_iter().filter_map(move |((scenario, task), pairs)| {
        let paired = Paired::new(pairs.into_iter(), costs.redrawn())?;
        let [arm, against] = [&paired.arm, &paired.against].map(|values| paired.strata.mean(values));
        let harm = Harm { scenario, task, measure: Measure::Cost, mistake: None, arm, against, is_established: true };
        (amounts::compare(&paired, risk, margin) == Some(Verdict::Hurts)).then_some(harm)
    })
}
