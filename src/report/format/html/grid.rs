//! Tasks by arm, and mistakes by arm.

use std::cmp::Reverse;
use std::collections::HashMap;

use minijinja::value::Serde;
use minijinja::{Value, context};

use super::axis::share;
use super::fit::keep;
use crate::report::{Report, TaskCell, TaskRow};
use crate::stats::Trend;

const MOST_CELLS: usize = 4_000;
const MOST_MISTAKES: usize = 200;
/// With more trials than these, cells hold bars and not a mark for each trial.
const MOST_MARKS_IN_A_ROW: usize = 48;
const MOST_MARKS: usize = 10_000;

/// The section, and the index among the report's tasks of each row that it shows.
pub fn section(report: &Report) -> (Value, Vec<usize>) {
    let moved = report.comparisons.first().into_iter().flat_map(|deciding| &deciding.tasks);
    let trends: HashMap<_, _> = moved.map(|task| (&task.name, task.trend)).collect();
    let trend = |task: &TaskRow| trends.get(&task.name).copied();

    let mut shown: Vec<_> = (0..report.tasks.len()).collect();
    shown.sort_by_key(|&index| urgency(trend(&report.tasks[index])));
    let rows_left_out = keep(&mut shown, MOST_CELLS / report.arms.len().max(1));
    shown.sort_unstable();
    let tasks = || shown.iter().map(|&index| &report.tasks[index]);

    let widths = tasks().map(|task| task.arms.values().map(|cell| cell.outcomes.len()).sum());
    let widest: usize = widths.max().unwrap_or_default();
    let has_marks = widest <= MOST_MARKS_IN_A_ROW && widest * shown.len() <= MOST_MARKS;

    let mut mistakes: Vec<_> = tasks().enumerate().flat_map(|(row, task)| mistakes_in(task, row)).collect();
    let names_mistakes = !mistakes.is_empty();
    mistakes.retain(|&(times, _)| times > 0);
    mistakes.sort_by_key(|&(times, _)| Reverse(times));
    let mistakes_left_out = keep(&mut mistakes, MOST_MISTAKES);
    let section = context! {
        rows => Value::from_iter(tasks().map(|task| row(task, trend(task), has_marks))),
        rows_left_out,
        has_marks,
        has_trends => !trends.is_empty(),
        mistakes => Value::from_iter(mistakes.into_iter().map(|(_, mistake)| mistake)),
        mistakes_left_out,
        names_mistakes,
    };
    (section, shown)
}

/// When there are too many rows, those with the lowest number stay.
fn urgency(trend: Option<Trend>) -> u8 {
    match trend {
        Some(Trend::Worse) => 0,
        Some(Trend::Better) => 1,
        Some(Trend::LooksWorse) => 2,
        Some(Trend::LooksBetter) => 3,
        Some(Trend::Level) | None => 4,
    }
}

fn row(task: &TaskRow, trend: Option<Trend>, has_marks: bool) -> Value {
    let cells = task.arms.values().map(|cell| {
        let marks = if has_marks { &cell.outcomes[..] } else { &[] };
        context! { passed => fraction(cell.passed, cell), errors => cell.errors, marks => Serde(marks) }
    });
    context! { name => &task.name, trend => Serde(trend), cells => Value::from_iter(cells) }
}

/// Each mistake that the task in this row names, after the times that it was made under all arms.
fn mistakes_in(task: &TaskRow, row: usize) -> impl Iterator<Item = (usize, Value)> {
    task.arms.values().take(1).flat_map(|cell| cell.mistakes.keys()).map(move |name| {
        let times = |cell: &TaskCell| cell.mistakes.get(name).copied().unwrap_or_default();
        let cells = Value::from_iter(task.arms.values().map(|cell| fraction(times(cell), cell)));
        (task.arms.values().map(times).sum(), context! { name, task => &task.name, row, cells })
    })
}

/// So many of the cell's trials that passed or failed.
fn fraction(count: usize, cell: &TaskCell) -> Value {
    let of = cell.passed + cell.failed;
    context! { count, of, share => share(count, of) }
}
