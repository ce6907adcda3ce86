//! The regression gate: is an arm worse now than in its baseline?

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};

use super::Count;
use super::decision::LATER_SHARE;
use super::difference::Rate;
use super::sample::Position;
use super::solve::least;
use super::spread::{Risk, Spread};
use super::tasks::{TaskRounds, chance_of_drop};

/// The default length of a baseline and of a run held against one. Neither may stop early.
pub const GATE_ROUNDS: u32 = 10;

/// The one-sided alpha of the overall test, and the family-wise alpha of the tasks' tests, split by Bonferroni.
const OVERALL_ALPHA: f64 = 0.036;
const TASKS_ALPHA: f64 = 0.01;

/// One arm's passes in a run of fixed length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// In any order. Entries for the same task and round add up, so one for each trial will do.
    pub counts: Vec<RoundCount>,
    /// The arm got a fresh review each round.
    pub redrawn: bool,
}

/// A task must have the same numbers in the baseline and in the run. Their rounds are unrelated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RoundCount {
    pub scenario: u32,
    pub task: u32,
    pub round: u32,
    pub count: Count,
}

/// A run beside its baseline, on the tasks that have finished trials in both.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    /// The run's pass rate less the baseline's.
    pub change: f64,
    /// Two one-sided 95% bounds on the change. The upper is below zero exactly when `dropped`.
    pub bounds: [f64; 2],
    /// An overall drop is established.
    pub dropped: bool,
    /// In order of scenario and task.
    pub tasks: Vec<GateTask>,
    /// The smallest overall drop that would fail the gate four times in five. `None`: not even a drop to zero.
    pub detectable_drop: Option<f64>,
    /// One task going from always passing to always failing would fail the gate.
    pub detects_collapse: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GateTask {
    pub scenario: u32,
    pub task: u32,
    pub baseline: Count,
    pub run: Count,
    /// A drop in this task is established, even allowing for the number of tasks.
    pub dropped: bool,
}

impl Gate {
    pub fn failed(&self) -> bool {
        self.dropped || self.tasks.iter().any(|task| task.dropped)
    }
}

/// Holds a run against its baseline. `None` when they share no task, which must not pass for success.
pub fn gate(baseline: &History, run: &History) -> Option<Gate> {
    gate_with_share(baseline, run, 1.0)
}

/// The same for histories of the trials that made no mistake, at a share of the alpha.
pub fn mistakes_gate(baseline: &History, run: &History) -> Option<Gate> {
    gate_with_share(baseline, run, LATER_SHARE)
}

fn gate_with_share(baseline: &History, run: &History, share: f64) -> Option<Gate> {
    let (mut before, mut after) = (baseline.by_task(), run.by_task());
    before.retain(|task, _| after.contains_key(task));
    after.retain(|task, _| before.contains_key(task));
    let (old, new) = (pass_rate(&before, baseline.redrawn)?, pass_rate(&after, run.redrawn)?);
    let change = new.minus(&old);
    let bounds = change.interval(Risk::one_sided(share * OVERALL_ALPHA));

    let alpha = share * TASKS_ALPHA / before.len() as f64;
    let mut tasks = Vec::new();
    let mut detects_collapse = true;
    for ((&(scenario, task), before), after) in before.iter().zip(after.values()) {
        let (old, new) = (before.draws(baseline.redrawn), after.draws(run.redrawn));
        let dropped = chance_of_drop(old, new) <= alpha;
        detects_collapse &= chance_of_drop(Count { passed: old.trials, ..old }, Count { passed: 0, ..new }) <= alpha;
        tasks.push(GateTask { scenario, task, baseline: before.total(), run: after.total(), dropped });
    }
    let detectable_drop = detectable_drop(&old, &new, &tasks);
    Some(Gate { change: change.value, bounds, dropped: bounds[1] < 0.0, tasks, detectable_drop, detects_collapse })
}

type Tasks = BTreeMap<(u32, u32), TaskRounds>;

impl History {
    pub fn total(&self) -> Count {
        self.counts.iter().map(|entry| entry.count).sum()
    }

    pub fn rounds(&self) -> u32 {
        self.counts.iter().map(|entry| entry.round).unique().count() as u32
    }

    /// A history of so many rounds, which goes through these again and again.
    pub fn repeated_to(&self, rounds: u32) -> Self {
        let known = self.counts.iter().into_group_map_by(|entry| entry.round).into_iter().collect::<BTreeMap<_, _>>();
        let counts = (1..=rounds).zip(known.values().cycle());
        let counts =
            counts.flat_map(|(round, entries)| entries.iter().map(move |&&entry| RoundCount { round, ..entry }));
        Self { counts: counts.collect(), redrawn: self.redrawn }
    }

    /// Whether the gate would fail, with this as its baseline, on a run of that size in which no trial passed.
    pub fn shows_collapse(&self, rounds: u32, repeats: u32, redrawn: bool) -> bool {
        let (tasks, count) = (self.by_task(), Count { passed: 0, trials: repeats });
        let counts = iproduct!(1..=rounds, tasks.keys());
        let counts = counts.map(|(round, &(scenario, task))| RoundCount { scenario, task, round, count });
        gate(self, &Self { counts: counts.collect(), redrawn }).is_some_and(|gate| gate.failed())
    }

    fn by_task(&self) -> Tasks {
        let mut tasks = Tasks::new();
        for entry in self.counts.iter().filter(|entry| entry.count.trials > 0) {
            tasks.entry((entry.scenario, entry.task)).or_default().add(entry.round, entry.count);
        }
        tasks
    }
}

fn pass_rate(tasks: &Tasks, redrawn: bool) -> Option<Rate> {
    let outcomes = tasks.iter().flat_map(|(&(scenario, task), rounds)| {
        rounds.outcomes().map(move |(round, passed)| (Position { scenario, task, round }, passed))
    });
    Rate::of(outcomes, redrawn)
}

/// The smallest drop caught with 80% power, if every task loses the same share of its passes.
/// The variance is taken at the lower pass rates, because a drop makes even a steady suite noisy.
fn detectable_drop(old: &Rate, new: &Rate, tasks: &[GateTask]) -> Option<f64> {
    let lost_share = least(0.0, 1.0, |lost_share| {
        let task_variance = |task: &GateTask| {
            let rate = task.baseline.rate().unwrap_or(0.0) * (1.0 - lost_share);
            rate * (1.0 - rate) / f64::from(task.run.trials)
        };
        let variance = tasks.iter().map(task_variance).sum::<f64>() / (tasks.len() as f64).powi(2);
        let worse = Spread { variance: variance.max(new.spread.variance), ..new.spread };
        lost_share * old.value > worse.minus(&old.spread).detectable(Risk::one_sided(OVERALL_ALPHA))[1]
    })?;
    Some(lost_share * old.value)
}
