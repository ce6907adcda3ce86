//! The tasks that an arm makes worse, by name.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use crate::record::{Experiment, Trial};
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
    /// The mistake that became most more common, if any did.
    pub mistake: Option<String>,
}

pub(super) fn described(
    experiment: &Experiment,
    harms: impl Iterator<Item = Harm>,
    billed: impl Fn(Measure) -> f64,
) -> Vec<TaskHarm> {
    let pairs = experiment.pairs().into_group_map_by(|(trial, _)| (&trial.key.scenario, &trial.key.task));
    let describe = |Harm { task, measure, arm, against, is_established, .. }| {
        let task = &experiment.state.header.tasks[task as usize];
        TaskHarm {
            name: task.full_name(),
            measure,
            arm: arm * billed(measure),
            against: against * billed(measure),
            established: is_established,
            mistake: mistake_that_moved(pairs[&(&task.scenario, &task.name)].iter().copied(), true),
        }
    };
    harms.sorted_by_key(|harm| (!harm.is_established, harm.measure)).map(describe).collect()
}

/// The mistake whose count rose most under the first of each pair, or fell most.
pub(super) fn mistake_that_moved<'a>(
    pairs: impl Iterator<Item = (&'a Trial, &'a Trial)>,
    rose: bool,
) -> Option<String> {
    let mut moves = BTreeMap::<_, i64>::new();
    for (arm, against) in pairs {
        let (more, fewer) = if rose { (arm, against) } else { (against, arm) };
        more.grades.mistakes_made().for_each(|name| *moves.entry(name).or_default() += 1);
        fewer.grades.mistakes_made().for_each(|name| *moves.entry(name).or_default() -= 1);
    }
    moves.into_iter().rev().filter(|&(_, moved)| moved > 0).max_by_key(|&(_, moved)| moved).map(|(name, _)| name.into())
}
