//! Gates, and a run beside its baseline.

use super::short_list;
use crate::report::figures::points;
use crate::report::{BaselineComparison, GateResult, Report};

/// Why the baseline's gate passed or failed.
pub fn baseline(comparison: &BaselineComparison) -> String {
    let (Some(change), Some([low, high])) = (comparison.change, comparison.bounds) else {
        return "no shared task has a result".into();
    };
    let [change, low, high] = [change, low, high].map(points);
    let figures = format!("{change} points against {} (90% interval {low} to {high})", comparison.name);
    let fallen = comparison.tasks.iter().filter(|task| task.dropped);
    let fallen = fallen.map(|task| format!("{} fell from {} to {}", task.name, task.baseline, task.run));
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
    let line = |(what, names): (_, &Vec<_>)| Some(format!("{what}: {}.", short_list(names.clone())?));
    let mut lines: Vec<_> = lists.into_iter().filter_map(line).collect();
    if lines.is_empty() {
        lines.push("Nothing in the suite has changed since the baseline.".into());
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
