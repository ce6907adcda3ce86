//! The tasks that an arm makes worse, which a mean can hide.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::difference::Paired;
use super::spread::Risk;
use super::tasks::{Trend, by_task, trend_alpha};
use super::{Basis, Measure, Outcomes, Rule, Schedule, Verdict, amounts};

/// A task looks broken when its rate is worse by this much.
const BROKEN_GAP: f64 = 0.58;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Harm {
    pub scenario: u32,
    pub task: u32,
    pub measure: Measure,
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
    let (mut found, mut improved) = (Vec::new(), Vec::new());
    for &measure in Basis::Auto.measures() {
        let Some(sample) = outcomes.get(measure) else { continue };
        if let Some(successes) = measure.is_a_rate().then(|| outcomes.successes(measure)).flatten() {
            for task in by_task(&successes, alpha) {
                let Some((arm, against)) = task.arm.rate().zip(task.against.rate()) else { continue };
                let is_established = task.trend == Trend::Worse;
                if is_established || against - arm >= BROKEN_GAP {
                    let [arm, against] =
                        [arm, against].map(|good| if measure == Measure::Mistakes { 1.0 - good } else { good });
                    found.push(Harm {
                        scenario: task.scenario,
                        task: task.task,
                        measure,
                        arm,
                        against,
                        is_established,
                    });
                } else if arm > against {
                    improved.push((task.scenario, task.task));
                }
            }
            continue;
        }
        // A task that is now done better may well take more.
        let mut tasks = sample.pairs.iter().copied().into_group_map_by(|pair| (pair.scenario, pair.task));
        let risk = Risk::two_sided(alpha / tasks.len() as f64);
        improved.iter().for_each(|task| _ = tasks.remove(task));
        for ((scenario, task), pairs) in tasks {
            let Some(paired) = Paired::new(pairs.into_iter(), sample.redrawn()) else { continue };
            if amounts::compare(&paired, risk, rule.margin) == Some(Verdict::Hurts) {
                let [arm, against] = [&paired.arm, &paired.against].map(|values| paired.strata.mean(values));
                found.push(Harm { scenario, task, measure, arm, against, is_established: true });
            }
        }
    }
    // A task that is broken matters more than one that is dearer, whether or not that is established.
    let mut worst = BTreeMap::new();
    for harm in found.into_iter().sorted_by_key(|harm| (!harm.measure.is_a_rate(), !harm.is_established, harm.measure))
    {
        worst.entry((harm.scenario, harm.task)).or_insert(harm);
    }
    worst.into_values().collect()
}
