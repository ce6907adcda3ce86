//! The report's tables, as plain text that each format lays out and escapes in its own way.

use super::figures::{dollars, number, seconds};
use super::{ArmTotals, Comparison, Report, TaskCell, TaskRow, words};
use crate::record::{Mode, Outcome};

/// With more trials than this, a task's cell is a count and not a row of dots.
const MOST_DOTS: usize = 14;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// Text from a suite, of any length.
    Names,
    Marks,
    Figures,
}

pub struct Column {
    pub holds: Holds,
    pub heading: String,
    pub cells: Vec<String>,
}

impl Column {
    fn new(holds: Holds, heading: impl Into<String>, cells: impl IntoIterator<Item = String>) -> Self {
        Self { holds, heading: heading.into(), cells: cells.into_iter().collect() }
    }
}

/// A row for each arm. A column that would say nothing is left out.
pub fn arms(report: &Report) -> Vec<Column> {
    let arms = &report.arms;
    let any = |has: fn(&ArmTotals) -> bool| arms.iter().any(has);
    let column = |heading, cell: fn(&ArmTotals) -> String| Column::new(Holds::Figures, heading, arms.iter().map(cell));
    let shows_tokens = any(|arm| arm.cost_usd.is_none() && arm.tokens.is_some());
    let columns = [
        (true, Column::new(Holds::Names, "", arms.iter().map(|arm| arm.name.clone()))),
        (true, column("passed", |arm| format!("{}/{}", arm.passed, arm.scored()))),
        (any(|arm| arm.planned > arm.scored()), column("errors", |arm| arm.errors.to_string())),
        (any(|arm| arm.not_run > 0), column("not run", |arm| arm.not_run.to_string())),
        (any(|arm| arm.planned > arm.scored()), column("planned", |arm| arm.planned.to_string())),
        (any(|arm| !arm.mistakes.is_empty()), column("mistakes", mistakes)),
        (
            any(|arm| arm.source_checks_of > 0),
            column("source checks", |arm| format!("{}/{}", arm.source_checks, arm.source_checks_of)),
        ),
        (true, column("time/task", |arm| seconds(arm.per_trial(Some(arm.seconds))))),
        (
            shows_tokens,
            column("tokens/task", |arm| number(arm.per_trial(arm.tokens.map(|tokens| tokens.total() as f64)))),
        ),
        (
            !shows_tokens || any(|arm| arm.cost_usd.is_some()),
            column("cost/task", |arm| dollars(arm.per_trial(arm.cost_usd))),
        ),
    ];
    columns
        .into_iter()
        .filter(|(is_shown, _)| *is_shown && report.mode == Mode::Trials)
        .map(|(_, column)| column)
        .collect()
}

fn mistakes(arm: &ArmTotals) -> String {
    let made: usize = arm.mistakes.values().sum();
    if arm.mistakes_unknown > 0 { format!("{made}+?") } else { made.to_string() }
}

/// A row for each measure but the pass rate.
pub fn differences(comparison: &Comparison) -> Vec<Column> {
    let rows = words::differences(comparison);
    let headings = [
        (Holds::Names, &*format!("{} less {}", comparison.arm, comparison.against)),
        (Holds::Figures, "difference"),
        (Holds::Figures, "95% interval"),
    ];
    let columns = headings
        .into_iter()
        .enumerate()
        .map(|(index, (holds, heading))| Column::new(holds, heading, rows.iter().map(|row| row[index].clone())));
    columns.filter(|_| !rows.is_empty()).collect()
}

/// The tasks whose pass rate is not the baseline's.
pub fn baseline(report: &Report) -> Vec<Column> {
    let tasks = report.baseline.iter().flat_map(|baseline| &baseline.tasks);
    let moved: Vec<_> = tasks.filter(|task| task.baseline.rate() != task.run.rate()).collect();
    let columns = [
        Column::new(Holds::Names, "task", moved.iter().map(|task| task.name.clone())),
        Column::new(Holds::Figures, "baseline", moved.iter().map(|task| task.baseline.to_string())),
        Column::new(Holds::Figures, "now", moved.iter().map(|task| task.run.to_string())),
    ];
    columns.into_iter().filter(|_| !moved.is_empty()).collect()
}

/// A row for each task, and a column for each arm.
pub fn tasks(report: &Report) -> Vec<Column> {
    let rows = &report.tasks;
    if rows.is_empty() {
        return Vec::new();
    }
    let as_dots = report.arms.len() <= 3
        && rows.iter().flat_map(|row| row.arms.values()).all(|cell| cell.outcomes.len() <= MOST_DOTS);
    let (holds, write): (_, fn(&TaskCell) -> String) =
        if as_dots { (Holds::Marks, dots) } else { (Holds::Figures, fraction) };
    let mut columns = vec![Column::new(Holds::Names, "task", rows.iter().map(|row| row.name.clone()))];
    columns.extend(
        report.arms.iter().map(|arm| Column::new(holds, &arm.name, rows.iter().map(|row| write(&row.arms[&arm.name])))),
    );
    let mistakes: Vec<_> = rows.iter().map(|row| commonest_mistake(report, row).unwrap_or_default()).collect();
    if mistakes.iter().any(|mistake| !mistake.is_empty()) {
        columns.push(Column::new(Holds::Names, "repeated mistake", mistakes));
    }
    columns
}

fn dots(cell: &TaskCell) -> String {
    let dot = |outcome: &Outcome| match outcome {
        Outcome::Passed => '●',
        Outcome::Failed => '·',
        Outcome::Error => '!',
    };
    cell.outcomes.iter().map(dot).collect()
}

fn fraction(cell: &TaskCell) -> String {
    format!("{}/{}", cell.passed, cell.passed + cell.failed)
}

/// "old-region 10 → 1", from `against` to `arm` in the deciding comparison.
fn commonest_mistake(report: &Report, row: &TaskRow) -> Option<String> {
    let cells = match report.comparisons.first() {
        Some(deciding) => vec![&row.arms[&deciding.against], &row.arms[&deciding.arm]],
        None => row.arms.values().collect(),
    };
    let times = |name: &String| -> Vec<usize> {
        cells.iter().map(|cell| cell.mistakes.get(name).copied().unwrap_or_default()).collect()
    };
    let total = |name: &&String| times(name).iter().sum::<usize>();
    let name = cells[0].mistakes.keys().rev().max_by_key(total).filter(|name| total(name) > 0)?;
    Some(format!("{name} {}", times(name).iter().map(usize::to_string).collect::<Vec<_>>().join(" → ")))
}
