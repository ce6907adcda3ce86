//! A run beside its baseline.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::length;
use crate::record::{Baseline, ByRound, CostUnit, Costs, Header, Part, Results, RunState};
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
    /// Absent unless some task names the same mistake in both, and the run's rule weighs them.
    pub mistakes: Option<BaselineMistakes>,
    pub cost: Option<BaselineCost>,
    /// The baseline has costs to compare with, and some of the run's are unknown.
    pub cost_unknown: bool,
}

#[derive(Serialize)]
pub struct BaselineMistakes {
    /// The share of trials that made a mistake, on average over the mistakes.
    pub baseline: f64,
    pub run: f64,
    /// A rise is established, overall or in one mistake.
    pub rose: bool,
    /// Each as "MISTAKE in TASK".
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
    let results = Results::of(state);
    let has_gained = gate.as_ref().is_some_and(|gate| gate.bounds[0] > 0.0);
    let mistakes = weighs(Measure::Mistakes).then(|| mistakes(baseline, header, &results)).flatten();
    let cost = weighs(Measure::Cost).then(|| cost(baseline, header, &results)).flatten();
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
        cost_unknown: weighs(Measure::Cost) && baseline.cost.is_some() && cost.is_none(),
        mistakes,
        cost,
    }
}

/// Each mistake that both name is tested as a task's passes are.
fn mistakes(baseline: &Baseline, header: &Header, results: &Results) -> Option<BaselineMistakes> {
    let mut then = History { counts: Vec::new(), redrawn: baseline.redrawn };
    let mut now = History { counts: Vec::new(), redrawn: header.is_redrawn(&header.compare.arm) };
    let avoided = |trials: u32| move |made| Count { passed: trials - made, trials };
    let mut names = Vec::new();
    for (task, (scenario, _)) in numbered_tasks(header) {
        for (mistake, before) in baseline.mistakes.get(&task).into_iter().flatten() {
            let Some(after) = results.made(&task, mistake) else { continue };
            let numbers = (scenario, names.len() as u32);
            then.counts.extend(rounds(numbers, before, avoided(baseline.repeats)));
            now.counts.extend(rounds(numbers, &after, avoided(header.repeats)));
            names.push(format!("{mistake} in {task}"));
        }
    }
    let gate = stats::mistakes_gate(&then, &now)?;
    Some(BaselineMistakes {
        baseline: 1.0 - then.total().rate()?,
        run: 1.0 - now.total().rate()?,
        rose: gate.failed(),
        rose_in: gate.tasks.iter().filter(|one| one.dropped).map(|one| names[one.task as usize].clone()).collect(),
    })
}

fn cost(baseline: &Baseline, header: &Header, results: &Results) -> Option<BaselineCost> {
    let then = baseline.cost.as_ref()?;
    let now = results.costs(then.unit)?;
    let mut tasks = numbered_tasks(header);
    tasks.retain(|name, _| then.tasks.contains_key(name) && now.tasks.contains_key(name));
    let [before, after] = [then, &now].map(|costs: &Costs| {
        let each = tasks.iter().flat_map(|(name, &(scenario, task))| {
            costs.tasks[name].0.iter().zip(1..).map(move |(&amount, round)| RoundAmount {
                scenario,
                task,
                round,
                amount,
            })
        });
        each.collect_vec()
    });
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
