//! Gates, and a run beside its baseline.

use super::short_list;
use crate::report::figures::points;
use crate::report::{BaselineComparison, GateResult, Report};

/// Why the baseline's gate passed or failed.
pub fn baseline(comparison: &BaselineComparison) -> String {
    let (Some(change), Some([low, high])) = (comparison.change, comparison.bounds) else {
        return "no shared task has a result".into();
    };
    let figures = format!(
        "{} points against {} (90% interval {} to {})",
        points(change),
        comparison.name,
        points(low),
        points(high)
    );
    let fallen = comparison.tasks.iter().filter(|task| task.dropped).map(|task| {
        format!(
            "{} fell from {}/{} to {}/{}",
            task.name, task.baseline.passed, task.baseline.trials, task.run.passed, task.run.trials
        )
    });
    match (comparison.dropped, short_list(fallen.collect())) {
        (false, None) => format!("no established drop, {figures}"),
        (true, None) => format!("the pass rate dropped, {figures}"),
        (_, Some(fallen)) => format!("{fallen}; overall {figures}"),
    }
}

/// Each gate's result, then what differs from the baseline and what the gate could have seen.
pub fn gates(report: &Report) -> Vec<String> {
    report.gates.iter().map(gate).chain(report.baseline.iter().flat_map(baseline_details)).collect()
}

pub fn gate(gate: &GateResult) -> String {
    format!("Gate {} {}: {}.", gate.name, if gate.passed { "passed" } else { "FAILED" }, gate.because)
}

pub fn baseline_details(comparison: &BaselineComparison) -> Vec<String> {
    let lists = [
        ("Changed since the baseline", &comparison.changed),
        ("Tasks edited, and still compared", &comparison.tasks_edited),
        ("Tasks added, and not compared", &comparison.tasks_added),
        ("Tasks removed, or not chosen", &comparison.tasks_removed),
    ];
    let mut lines: Vec<_> = lists
        .into_iter()
        .filter_map(|(what, names)| Some(format!("{what}: {}.", short_list(names.clone())?)))
        .collect();
    if lines.is_empty() {
        lines.push("Nothing in the suite has changed since the baseline.".into());
    }
    let collapse = if comparison.detects_collapse { "would" } else { "would not" };
    lines.extend(comparison.change.map(|_| match comparison.detectable_drop {
        Some(drop) => format!(
            "This gate catches a drop of {:.0} points four times in five, and {collapse} catch one task collapsing.",
            drop * 100.0
        ),
        None => "This gate could miss even a drop to zero; use more --rounds.".into(),
    }));
    lines
}
