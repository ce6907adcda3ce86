//! The grid of tasks by arm.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::Report;
use crate::record::{Outcome, Progress, RunState, TaskInfo, Trial};
use crate::stats::{Count, Steadiness, Trend};

#[derive(Serialize)]
pub struct TaskRow {
    /// With its scenario, if it has one.
    pub name: String,
    pub arms: IndexMap<String, TaskCell>,
}

#[derive(Clone, Default, Serialize)]
pub struct TaskCell {
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    /// Absent with fewer than two results.
    pub steadiness: Option<Steadiness>,
    pub mistakes: IndexMap<String, usize>,
    /// In order of round.
    #[serde(skip)]
    pub outcomes: Vec<Outcome>,
}

impl TaskCell {
    fn add(&mut self, trial: &Trial) {
        self.outcomes.push(trial.grades.outcome);
        match trial.grades.outcome {
            Outcome::Passed => self.passed += 1,
            Outcome::Failed => self.failed += 1,
            Outcome::Error => {
                self.errors += 1;
                return;
            }
        }
        self.steadiness = Count { passed: self.passed as u32, trials: (self.passed + self.failed) as u32 }.steadiness();
        for name in trial.grades.mistakes_made() {
            *self.mistakes.entry(name.to_owned()).or_default() += 1;
        }
    }
}

pub fn rows(state: &RunState, progress: Progress) -> Vec<TaskRow> {
    let header = &state.header;
    let empty_row = |task: &TaskInfo| {
        let mistakes = task.mistakes.iter().map(|name| (name.clone(), 0)).collect();
        let cell = TaskCell { mistakes, ..TaskCell::default() };
        let arms = header.arms.iter().map(|arm| (arm.name.clone(), cell.clone()));
        TaskRow { name: task.full_name(), arms: arms.collect() }
    };
    let mut rows: Vec<_> = header.tasks.iter().map(empty_row).collect();
    let index: HashMap<_, _> = header.tasks.iter().map(|task| (&task.scenario, &task.name)).zip(0_usize..).collect();
    for trial in state.scored(progress.last_round) {
        let row = index.get(&(&trial.key.scenario, &trial.key.task));
        if let Some(cell) = row.and_then(|&row| rows[row].arms.get_mut(&trial.key.arm)) {
            cell.add(trial);
        }
    }
    rows
}

impl Report {
    /// The tasks' indices: those that were harmed, then those that moved, then the rest.
    pub fn tasks_by_urgency(&self) -> Vec<usize> {
        let deciding = self.comparisons.first();
        let harms = deciding.iter().flat_map(|deciding| &deciding.harms).map(|harm| &harm.name);
        let moved =
            [Trend::Worse, Trend::Better, Trend::LooksWorse, Trend::LooksBetter].into_iter().flat_map(|trend| {
                deciding.iter().flat_map(|deciding| &deciding.tasks).filter(move |task| task.trend == trend)
            });
        let ranks: HashMap<_, _> = harms.chain(moved.map(|task| &task.name)).unique().zip(0_usize..).collect();
        (0..self.tasks.len())
            .sorted_by_key(|&index| ranks.get(&self.tasks[index].name).unwrap_or(&usize::MAX))
            .collect()
    }
}
