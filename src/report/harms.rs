//! The tasks that an arm makes worse, by name.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use crate::record::Experiment;
use crate::stats::{Harm, Measure};

#[derive(Serialize)]
pub struct TaskHarm {
    pub name: String,
    pub measure: Measure,
    /// The mean for one trial under each arm.
    pub arm: f64,
    pub against: f64,
    /// It is beyond chance, even allowing for the number of tasks. Otherwise the task only looks broken.
    pub established: bool,
    /// For mistakes, the one that the means are of.
    pub mistake: Option<String>,
}

pub(super) fn described(
    experiment: &Experiment,
    harms: impl Iterator<Item = Harm>,
    billed: impl Fn(Measure) -> f64,
) -> Vec<TaskHarm> {
    let describe = |Harm { task, measure, mistake, arm, against, is_established, .. }| {
        let task = &experiment.state.header.tasks[task as usize];
        TaskHarm {
            name: task.full_name(),
            measure,
            arm: arm * billed(measure),
            against: against * billed(measure),
            established: is_established,
            mistake: mistake.map(|index| task.mistakes[index].clone()),
        }
    };
    harms.sorted_by_key(|harm| (!harm.is_established, harm.measure)).map(describe).collect()
}

/// The mistake whose count rose most.
pub(super) fn mistake_that_rose(experiment: &Experiment) -> Option<String> {
    let mut rises = BTreeMap::<_, i64>::new();
    for (arm, against) in experiment.pairs() {
        arm.grades.mistakes_made().for_each(|name| *rises.entry(name).or_default() += 1);
        against.grades.mistakes_made().for_each(|name| *rises.entry(name).or_default() -= 1);
    }
    rises.into_iter().rev().filter(|&(_, rise)| rise > 0).max_by_key(|&(_, rise)| rise).map(|(name, _)| name.into())
}
