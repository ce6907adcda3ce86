//! A run beside its baseline.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::length;
use crate::record::{Baseline, ByRound, CostUnit, Costs, Header, Part, RunState};
use crate::report::words;
use crate::stats::{self, Count, History, Measure, RoundAmount, RoundCount};

/// The compared arm beside a baseline, on the tasks that both have.
#[derive(Serialize)]
pub struct BaselineComparison {
    pub name: String,
    pub arm: String,
    /// The parts of the experiment that differ, such as `agent.model`.
    pub changed: Vec<String>,
    pub tasks_added: Vec<String>,
    pub tasks_removed: Vec<String>,
    pub tasks_edited: Vec<String>,
    /// The pass rate now, less the baseline's. Absent until a shared task has a result.
    pub change: Option<f64>,
    pub bounds: Option<[f64; 2]>,
    /// A drop in passes or a rise in mistakes is established, overall or in one task, or a rise in cost.
    pub failed: bool,
    /// An overall drop is established.
    pub dropped: bool,
    pub detectable_drop: Option<f64>,
    /// One task going from always passing to always failing would be caught.
    pub detects_collapse: bool,
    pub tasks: Vec<BaselineTask>,
    /// Absent unless both have the same mistakes on some task, and the run's rule weighs them.
    pub mistakes: Option<BaselineMistakes>,
    pub cost: Option<BaselineCost>,
}

#[derive(Serialize)]
pub struct BaselineMistakes {
    /// The share of trials that made any.
    pub baseline: f64,
    pub run: f64,
    /// A rise is established, overall or in one task.
    pub rose: bool,
    pub rose_in: Vec<String>,
}

#[derive(Serialize)]
pub struct BaselineCost {
    pub unit: CostUnit,
    /// The mean for one trial.
    pub baseline: f64,
    pub run: f64,
    /// A rise beyond the margin is established, and no gain in passes makes up for it.
    pub rose: bool,
}

#[derive(Serialize)]
pub struct BaselineTask {
    pub name: String,
    pub baseline: Count,
    pub run: Count,
    pub dropped: bool,
}

/// Fails unless a collapse of the baseline's tasks would fail the gate.
pub fn ensure_comparable(name: &str, baseline: &Baseline, header: &Header) -> Result<()> {
    header.ensure_fixed_length()?;
    let save_again = format!("save the baseline again with --save-baseline {name}");
    let tasks = numbered_tasks(header);
    let gone = baseline.tasks_missing_from(header).into_iter().filter(|task| !header.left_out.contains(task));
    if let Some(gone) = words::list(gone) {
        bail!(
            "the suite no longer has {gone} of the baseline {name}, so a drop there would go unseen; undo that, or {save_again}"
        );
    }
    let is_shared = |task: &String| tasks.contains_key(task) && baseline.passes.contains_key(task);
    ensure!(
        tasks.keys().any(is_shared),
        "the baseline {name} has none of the chosen tasks; choose others, or {save_again}"
    );
    length::ensure_shows_collapse(name, &history(baseline, header), header)
}

/// Each task's name, with the numbers of its scenario and of itself.
type Tasks = IndexMap<String, (u32, u32)>;

fn numbered_tasks(header: &Header) -> Tasks {
    let scenarios: HashMap<_, _> = header.scenarios.iter().zip(0..).collect();
    let numbered = header.tasks.iter().zip(0..);
    numbered.map(|(task, number)| (task.full_name(), (scenarios[&task.scenario], number))).collect()
}

/// The baseline's results on the run's tasks.
pub fn history(baseline: &Baseline, header: &Header) -> History {
    let shared =
        numbered_tasks(header).into_iter().filter_map(|(name, numbers)| Some((numbers, baseline.passes.get(&name)?)));
    let counts = shared
        .flat_map(|(numbers, passes)| rounds(numbers, passes, |passed| Count { passed, trials: baseline.repeats }));
    History { counts: counts.collect(), redrawn: baseline.redrawn }
}

pub fn one_perfect_round(header: &Header) -> History {
    let count = Count { passed: header.repeats, trials: header.repeats };
    let counts =
        numbered_tasks(header).into_values().map(|(scenario, task)| RoundCount { scenario, task, round: 1, count });
    History { counts: counts.collect(), redrawn: header.is_redrawn(&header.compare.arm) }
}

pub fn compare(name: &str, baseline: &Baseline, state: &RunState) -> BaselineComparison {
    let header = &state.header;
    let tasks = numbered_tasks(header);
    let now = state.scored(u32::MAX).filter(|trial| trial.key.arm == header.compare.arm).filter_map(|trial| {
        let &(scenario, task) = tasks.get(&trial.key.task_name())?;
        Some(RoundCount { scenario, task, round: trial.key.round, count: trial.count() })
    });
    let gate = stats::gate(
        &history(baseline, header),
        &History { counts: now.collect(), redrawn: header.is_redrawn(&header.compare.arm) },
    );

    let is_shared = |task: &str| tasks.contains_key(task) && baseline.passes.contains_key(task);
    let mut parts = baseline.identity.changes(&header.identity);
    parts.retain(|part| part.task().is_none_or(is_shared));
    let edited: BTreeSet<_> = parts.iter().filter_map(Part::task).collect();
    let mut changed: Vec<_> = parts.iter().map(Part::to_string).collect();
    if baseline.arm != header.compare.arm {
        changed.push("compare.arm".into());
    }
    let task = |task: &stats::GateTask| {
        let name = tasks.get_index(task.task as usize)?.0.clone();
        Some(BaselineTask { name, baseline: task.baseline, run: task.run, dropped: task.dropped })
    };
    let weighs = |measure| header.compare.measure.is_some_and(|basis| basis.measures().contains(&measure));
    let has_gained = gate.as_ref().is_some_and(|gate| gate.bounds[0] > 0.0);
    let mistakes = weighs(Measure::Mistakes).then(|| mistakes(baseline, state, &tasks)).flatten();
    let cost = weighs(Measure::Cost).then(|| cost(baseline, state, &tasks)).flatten();
    let cost = cost.map(|cost| BaselineCost { rose: cost.rose && !has_gained, ..cost });
    BaselineComparison {
        name: name.to_owned(),
        arm: header.compare.arm.clone(),
        tasks_added: tasks.keys().filter(|task| !is_shared(task)).cloned().collect(),
        tasks_removed: baseline.tasks_missing_from(header),
        tasks_edited: edited.into_iter().map(str::to_owned).collect(),
        changed,
        change: gate.as_ref().map(|gate| gate.change),
        bounds: gate.as_ref().map(|gate| gate.bounds),
        failed: gate.as_ref().is_none_or(stats::Gate::failed)
            || mistakes.as_ref().is_some_and(|it| it.rose)
            || cost.as_ref().is_some_and(|it| it.rose),
        dropped: gate.as_ref().is_some_and(|gate| gate.dropped),
        detectable_drop: gate.as_ref().and_then(|gate| gate.detectable_drop),
        detects_collapse: gate.as_ref().is_some_and(|gate| gate.detects_collapse),
        tasks: gate.iter().flat_map(|gate| &gate.tasks).filter_map(task).collect(),
        mistakes,
        cost,
    }
}

/// A task whose mistakes are no longer the same is left out, since one more that is named is not one more that is made.
fn mistakes(baseline: &Baseline, state: &RunState, tasks: &Tasks) -> Option<BaselineMistakes> {
    let (header, now) = (&state.header, state.mistakes());
    let shared =
        tasks.iter().filter_map(|(name, &numbers)| Some((numbers, baseline.mistakes.get(name)?, now.get(name)?)));
    let shared = shared.filter(|(_, then, now)| then.names.iter().sorted().eq(now.names.iter().sorted()));
    let (mut then, mut now) = (History::default(), History::default());
    (then.redrawn, now.redrawn) = (baseline.redrawn, header.is_redrawn(&header.compare.arm));
    for (numbers, before, after) in shared {
        then.counts.extend(rounds(numbers, &before.made, |made| Count {
            passed: baseline.repeats - made,
            trials: baseline.repeats,
        }));
        now.counts.extend(rounds(numbers, &after.made, |made| Count {
            passed: header.repeats - made,
            trials: header.repeats,
        }));
    }
    let gate = stats::mistakes_gate(&then, &now)?;
    let risen = gate.tasks.iter().filter(|task| task.dropped);
    Some(BaselineMistakes {
        baseline: 1.0 - then.total().rate()?,
        run: 1.0 - now.total().rate()?,
        rose: gate.failed(),
        rose_in: risen.filter_map(|task| Some(tasks.get_index(task.task as usize)?.0.clone())).collect(),
    })
}

fn cost(baseline: &Baseline, state: &RunState, tasks: &Tasks) -> Option<BaselineCost> {
    let (header, then) = (&state.header, baseline.cost.as_ref()?);
    let amounts = |costs: &Costs| {
        let shared = tasks.iter().filter(|(name, _)| then.tasks.contains_key(*name));
        let each = shared.flat_map(|(name, &(scenario, task))| {
            costs.tasks[name].0.iter().zip(1..).map(move |(&amount, round)| RoundAmount {
                scenario,
                task,
                round,
                amount,
            })
        });
        each.collect::<Vec<_>>()
    };
    let (before, after) = (amounts(then), amounts(&state.costs(then.unit)?));
    let run = (&*after, header.is_redrawn(&header.compare.arm));
    let ([baseline, run], rose) = stats::rises((&before, baseline.redrawn), run, header.compare.margin)?;
    Some(BaselineCost { unit: then.unit, baseline, run, rose })
}

fn rounds(
    (scenario, task): (u32, u32),
    each: &ByRound<u32>,
    count: impl Fn(u32) -> Count,
) -> impl Iterator<Item = RoundCount> {
    each.0.iter().zip(1..).map(move |(&value, round)| RoundCount { scenario, task, round, count: count(value) })
}
