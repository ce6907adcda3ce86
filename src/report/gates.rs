//! What a run is held against: a baseline, and the requirements of `--require`.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::Serialize;

use super::{Report, words};
use crate::record::{Baseline, Header, Part, RunState};
use crate::stats::{self, Count, History, RoundCount, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Requirement {
    /// The verdict is `helps`
    Helps,
    /// Every fact holds in the compared arm
    Facts,
}

#[derive(Default)]
pub struct Gates {
    /// The baseline's name, and the baseline.
    pub baseline: Option<(String, Baseline)>,
    pub required: Vec<Requirement>,
}

/// No gate passes on an incomplete run.
#[derive(Serialize)]
pub struct GateResult {
    /// "baseline", "helps" or "facts".
    pub name: &'static str,
    pub passed: bool,
    pub because: String,
}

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
    /// A drop is established, overall or in one task.
    pub failed: bool,
    /// An overall drop is established.
    pub dropped: bool,
    pub detectable_drop: Option<f64>,
    /// One task going from always passing to always failing would be caught.
    pub detects_collapse: bool,
    pub tasks: Vec<BaselineTask>,
}

#[derive(Serialize)]
pub struct BaselineTask {
    pub name: String,
    pub baseline: Count,
    pub run: Count,
    pub dropped: bool,
}

impl Gates {
    /// Refuses a gate that could not mean anything, before money is spent on it.
    pub fn check(&self, header: &Header) -> Result<()> {
        if self.baseline.is_some() || !self.required.is_empty() {
            ensure!(header.shard.is_none(), "one shard cannot be gated; give every shard to `dreamcheck report`");
        }
        for requirement in &self.required {
            match requirement {
                Requirement::Helps => ensure!(header.against().is_some(), "--require helps needs tasks and two arms"),
                Requirement::Facts => ensure!(!header.facts.is_empty(), "--require facts needs a [facts.NAME] table"),
            }
        }
        if let Some((name, baseline)) = &self.baseline {
            header.ensure_fixed_length()?;
            let shares_a_task = header.tasks.iter().any(|task| baseline.passes.contains_key(&task.full_name()));
            ensure!(
                shares_a_task,
                "the baseline {name} has none of this suite's tasks; save a new one with --save-baseline"
            );
        }
        Ok(())
    }

    pub fn apply(&self, report: &mut Report, state: &RunState) {
        report.baseline = self.baseline.as_ref().map(|(name, baseline)| compare(name, baseline, state));
        let mut add = |name, passed: bool, because: String| {
            let because = if report.complete { because } else { "the run is incomplete".into() };
            report.gates.push(GateResult { name, passed: passed && report.complete, because });
        };
        if let Some(comparison) = &report.baseline {
            add("baseline", !comparison.failed, words::baseline(comparison));
        }
        let verdict = report.comparisons.first().map_or(Verdict::Inconclusive, |deciding| deciding.conclusion.verdict);
        let broken = report.facts.iter().filter(|fact| fact.arm == state.header.compare.arm && !fact.holds);
        let broken = words::list(broken.map(|fact| &fact.name));
        for requirement in &self.required {
            match (requirement, &broken) {
                (Requirement::Helps, _) => {
                    add("helps", verdict == Verdict::Helps, format!("the verdict is {}", words::verdict_name(verdict)))
                }
                (Requirement::Facts, Some(names)) => add("facts", false, format!("{names} did not hold")),
                (Requirement::Facts, None) => add("facts", true, "every fact holds".into()),
            }
        }
    }
}

fn compare(name: &str, baseline: &Baseline, state: &RunState) -> BaselineComparison {
    let header = &state.header;
    let scenarios: HashMap<_, _> = header.scenarios.iter().zip(0..).collect();
    let numbered = header.tasks.iter().zip(0..);
    let tasks: IndexMap<_, _> =
        numbered.map(|(task, number)| (task.full_name(), (scenarios[&task.scenario], number))).collect();

    let before = tasks.iter().flat_map(|(name, &(scenario, task))| {
        let passes = baseline.passes.get(name).into_iter().flat_map(|passes| &passes.0);
        let counts = passes.map(|&passed| Count { passed, trials: baseline.repeats });
        counts.zip(1..).map(move |(count, round)| RoundCount { scenario, task, round, count })
    });
    let now = state.scored(u32::MAX).filter(|trial| trial.key.arm == header.compare.arm).filter_map(|trial| {
        let &(scenario, task) = tasks.get(&trial.key.task_name())?;
        Some(RoundCount { scenario, task, round: trial.key.round, count: trial.count() })
    });
    let before = History { counts: before.collect(), redrawn: baseline.redrawn };
    let gate =
        stats::gate(&before, &History { counts: now.collect(), redrawn: header.is_redrawn(&header.compare.arm) });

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
    BaselineComparison {
        name: name.to_owned(),
        arm: header.compare.arm.clone(),
        tasks_added: tasks.keys().filter(|task| !is_shared(task)).cloned().collect(),
        tasks_removed: baseline.passes.keys().filter(|task| !is_shared(task)).cloned().collect(),
        tasks_edited: edited.into_iter().map(str::to_owned).collect(),
        changed,
        change: gate.as_ref().map(|gate| gate.change),
        bounds: gate.as_ref().map(|gate| gate.bounds),
        failed: gate.as_ref().is_none_or(stats::Gate::failed),
        dropped: gate.as_ref().is_some_and(|gate| gate.dropped),
        detectable_drop: gate.as_ref().and_then(|gate| gate.detectable_drop),
        detects_collapse: gate.as_ref().is_some_and(|gate| gate.detects_collapse),
        tasks: gate.iter().flat_map(|gate| &gate.tasks).filter_map(task).collect(),
    }
}
