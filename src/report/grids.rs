//! The report's tables, as plain text that each format lays out and escapes in its own way.

use itertools::Itertools;

use super::figures::{Figure, dollars, number, points, seconds, signed};
use super::{ArmTotals, BaselineTask, Comparison, Report, TaskCell, TaskRow};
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

/// A table's headings, then its rows.
pub fn rows(columns: &[Column]) -> Vec<Vec<String>> {
    let Some(first) = columns.first() else { return Vec::new() };
    let headings = columns.iter().map(|column| column.heading.clone()).collect();
    let body = (0..first.cells.len()).map(|row| columns.iter().map(|column| column.cells[row].clone()).collect());
    [headings].into_iter().chain(body).collect()
}

/// A row for each arm. A column that would say nothing is left out.
pub fn arms(report: &Report) -> Vec<Column> {
    if report.mode == Mode::ReviewsOnly {
        return Vec::new();
    }
    let arms = &report.arms;
    let any = |has: fn(&ArmTotals) -> bool| arms.iter().any(has);
    let has_gaps = any(|arm| arm.planned > arm.scored());
    let has_source_checks = any(|arm| arm.source_checks_of > 0);
    let shows_tokens = any(|arm| arm.cost_usd.is_none() && arm.tokens.is_some());
    let shows_cost = !shows_tokens || any(|arm| arm.cost_usd.is_some());

    let mut columns = vec![Column::new(Holds::Names, "", arms.iter().map(|arm| arm.name.clone()))];
    let mut add = |heading, is_shown: bool, cell: fn(&ArmTotals) -> String| {
        if is_shown {
            columns.push(Column::new(Holds::Figures, heading, arms.iter().map(cell)));
        }
    };
    add("passed", true, ArmTotals::passes);
    add("errors", has_gaps, |arm| arm.errors.to_string());
    add("not run", any(|arm| arm.not_run > 0), |arm| arm.not_run.to_string());
    add("planned", has_gaps, |arm| arm.planned.to_string());
    add("mistakes", any(|arm| !arm.mistakes.is_empty()), mistakes);
    add("source checks", has_source_checks, |arm| format!("{}/{}", arm.source_checks, arm.source_checks_of));
    add("time/task", true, |arm| seconds(arm.per_trial(Some(arm.seconds))));
    add("tokens/task", shows_tokens, |arm| number(arm.per_trial(arm.tokens.map(|tokens| tokens.total() as f64))));
    add("cost/task", shows_cost, |arm| dollars(arm.per_trial(arm.cost_usd)));
    columns
}

fn mistakes(arm: &ArmTotals) -> String {
    let made: usize = arm.mistakes.values().sum();
    if arm.mistakes_unknown > 0 { format!("{made}+?") } else { made.to_string() }
}

/// A row for each measure but the pass rate, with its difference for one trial.
pub fn differences(Comparison { arm, against, differences, .. }: &Comparison) -> Vec<Column> {
    let measures: [(_, _, Figure, _); 5] = [
        ("trials with a mistake", differences.mistakes, points, " points"),
        ("source checks", differences.source_checks, points, " points"),
        ("time/task", differences.seconds, |time| signed(time, seconds), ""),
        ("tokens/task", differences.tokens, |tokens| signed(tokens, number), ""),
        ("cost/task", differences.cost_usd, |cost| signed(cost, dollars), ""),
    ];
    let [mut names, mut values, mut intervals] = [const { Vec::new() }; 3];
    for (name, estimate, write, unit) in measures {
        let Some(estimate) = estimate.filter(|estimate| estimate.interval != Some([0.0; 2])) else { continue };
        names.push(name.to_owned());
        values.push(write(estimate.value) + unit);
        intervals.push(estimate.interval.map_or("too few trials".into(), |ends| ends.map(write).join(" to ")));
    }
    unless_empty(vec![
        Column::new(Holds::Names, format!("{arm} less {against}"), names),
        Column::new(Holds::Figures, "difference", values),
        Column::new(Holds::Figures, "95% interval", intervals),
    ])
}

/// A table with no rows has no columns either, so that no format prints its headings.
fn unless_empty(columns: Vec<Column>) -> Vec<Column> {
    if columns[0].cells.is_empty() { Vec::new() } else { columns }
}

/// The tasks whose pass rate is not the baseline's. If there are too many, those that fell most.
pub fn baseline(report: &Report, most: usize) -> Vec<Column> {
    let tasks = report.baseline.iter().flat_map(|baseline| &baseline.tasks);
    let mut moved: Vec<_> = tasks.filter(|task| task.baseline.rate() != task.run.rate()).collect();
    if moved.len() > most {
        let change =
            |task: &&BaselineTask| task.run.rate().unwrap_or_default() - task.baseline.rate().unwrap_or_default();
        moved = moved.into_iter().k_smallest_by(most, |one, other| change(one).total_cmp(&change(other))).collect();
    }
    unless_empty(vec![
        Column::new(Holds::Names, "task", moved.iter().map(|task| task.name.clone())),
        Column::new(Holds::Figures, "baseline", moved.iter().map(|task| task.baseline.to_string())),
        Column::new(Holds::Figures, "now", moved.iter().map(|task| task.run.to_string())),
    ])
}

/// A row for each task, and a column for each arm. If there are too many, those that matter most.
pub fn tasks(report: &Report, most: usize) -> Vec<Column> {
    let mut rows: Vec<_> = report.tasks.iter().collect();
    let mut heading = "task".to_owned();
    if rows.len() > most {
        rows = report.tasks_by_urgency().into_iter().take(most).map(|index| rows[index]).collect();
        heading = format!("{most} of {} tasks", report.tasks.len());
    }
    let as_dots = report.arms.len() <= 3
        && rows.iter().flat_map(|row| row.arms.values()).all(|cell| cell.outcomes.len() <= MOST_DOTS);
    let (holds, write): (_, fn(&TaskCell) -> String) =
        if as_dots { (Holds::Marks, dots) } else { (Holds::Figures, fraction) };
    let mut columns = vec![Column::new(Holds::Names, heading, rows.iter().map(|row| row.name.clone()))];
    for arm in &report.arms {
        columns.push(Column::new(holds, &arm.name, rows.iter().map(|row| write(&row.arms[&arm.name]))));
    }
    let mistakes: Vec<_> = rows.iter().map(|row| commonest_mistake(report, row).unwrap_or_default()).collect();
    if mistakes.iter().any(|mistake| !mistake.is_empty()) {
        columns.push(Column::new(Holds::Names, "repeated mistake", mistakes));
    }
    unless_empty(columns)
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
    Some(format!("{name} {}", times(name).iter().join(" → ")))
}
