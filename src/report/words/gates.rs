//! Gates, and a run beside its baseline.

use itertools::chain;

use super::measures::{COST_UNKNOWN, figure};
use super::short_list;
use crate::report::figures::{percent, points};
use crate::report::{BaselineComparison, GateResult, Report};
use crate::stats::Measure;

/// Why the baseline's gate passed or failed.
pub fn baseline(comparison: &BaselineComparison) -> String {
    let (Some(change), Some([low, high])) = (comparison.change, comparison.bounds) else {
        return "no shared task has a result".into();
    };
    let [change, low, high] = [change, low, high].map(points);
    let figures = format!("{change} points against {} (90% interval {low} to {high})", comparison.name);
    let fallen = comparison.tasks.iter().filter(|task| task.dropped);
    let fallen = fallen.map(|task| format!("{} fell from {} to {}", task.name, task.baseline, task.run));
    let passes = match (comparison.dropped, short_list(fallen.collect())) {
        (false, None) => None,
        (true, None) => Some(format!("the pass rate dropped, {figures}")),
        (_, Some(fallen)) => Some(format!("{fallen}; overall {figures}")),
    };
    let mistakes = comparison.mistakes.as_ref().filter(|mistakes| mistakes.rose).map(|mistakes| {
        let tasks = short_list(mistakes.rose_in.clone()).map(|tasks| format!(" ({tasks})")).unwrap_or_default();
        format!("mistakes rose from {} to {}{tasks}", percent(mistakes.baseline), percent(mistakes.run))
    });
    let cost = comparison.cost.as_ref().filter(|cost| cost.rose).map(|cost| {
        let [before, after] = [cost.baseline, cost.run].map(figure(Measure::Cost, cost.unit));
        format!("a task's cost rose from {before} to {after}")
    });
    let unknown = if comparison.cost_unknown { COST_UNKNOWN } else { "" };
    chain!(passes, mistakes, cost)
        .reduce(|all, next| format!("{all}; {next}"))
        .unwrap_or(format!("no established drop, {figures}{unknown}"))
}

pub fn gate(gate: &GateResult) -> String {
    gate_parts(gate).join(": ")
}

/// Its headline, and the reason.
pub fn gate_parts(gate: &GateResult) -> [String; 2] {
    [format!("Gate {} {}", gate.name, if gate.passed { "passed" } else { "FAILED" }), format!("{}.", gate.because)]
}

/// The gates that do not lead the report.
pub fn other_gates(report: &Report) -> impl Iterator<Item = &GateResult> {
    report.gates.iter().filter(|gate| !report.leads(gate))
}

pub fn baseline_details(comparison: &BaselineComparison) -> Vec<String> {
    let lists = [
        ("Changed since the baseline", &comparison.changed),
        ("Tasks edited, and still compared", &comparison.tasks_edited),
        ("Tasks added, and not compared", &comparison.tasks_added),
        ("Tasks removed, or not chosen", &comparison.tasks_removed),
    ];
    let line = |(what, names): (_, &Vec<_>)| Some(format!("{what}: {}.", short_list(names.clone())?));
    let mut lines: Vec<_> = lists.into_iter().filter_map(line).collect();
    if lines.is_empty() {
        lines.push("Nothing in the suite has changed since the baseline.".into());
    }
    if comparison.mistakes.is_none() && comparison.cost.is_none() {
        lines.push("Only passes were compared.".into());
    }
    let collapse = if comparison.detects_collapse { "would" } else { "would not" };
    if let Some(drop) = comparison.detectable_drop {
        lines.push(format!(
            "This gate catches a drop of {:.0} points four times in five, and {collapse} catch one task collapsing.",
            drop * 100.0
        ));
    } else if comparison.change.is_some() {
        lines.push("These results are too few to say how small a drop this gate would catch.".into());
    }
    lines
}
