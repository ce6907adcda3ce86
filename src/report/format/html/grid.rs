//! Tasks by arm, and mistakes by arm.

use std::cmp::Reverse;
use std::collections::HashMap;

use minijinja::value::Serde;
use minijinja::{Value, context};

use super::axis::share;
use super::fit::keep;
use super::harms;
use crate::report::{Report, TaskCell, TaskHarm, TaskRow, words};
use crate::stats::Trend;

const MOST_CELLS: usize = 4_000;
/// A longer grid has a filter, and starts with the tasks that matter most.
const MOST_ROWS_AT_A_GLANCE: usize = 12;
const MOST_MISTAKES: usize = 200;
/// With more trials than these, cells hold bars and not a mark for each trial.
const MOST_MARKS_IN_A_ROW: usize = 48;
const MOST_MARKS: usize = 10_000;

/// The section, and the index among the report's tasks of each row that it shows.
pub fn section(report: &Report) -> (Value, Vec<usize>) {
    let moved = report.comparisons.first().into_iter().flat_map(|deciding| &deciding.tasks);
    let trends: HashMap<_, _> = moved.map(|task| (&task.name, task.trend)).collect();
    let trend = |task: &TaskRow| trends.get(&task.name).copied();

    let harms = report.comparisons.first().into_iter().flat_map(|deciding| &deciding.harms).zip(1..);
    let harms: HashMap<_, _> = harms.map(|(harm, number)| (&harm.name, (number, harm))).collect();

    let mut shown = report.tasks_by_urgency();
    let rows_left_out = keep(&mut shown, MOST_CELLS / report.arms.len().max(1));
    let is_long = shown.len() > MOST_ROWS_AT_A_GLANCE;
    if !is_long {
        shown.sort_unstable();
    }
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
        rows => Value::from_iter(tasks().map(|task| row(task, trend(task), harms.get(&task.name), has_marks))),
        rows_left_out,
        has_marks,
        is_long,
        by_night => Value::from_iter(report.arms.iter().filter_map(words::passes_by_night)),
        mistakes => Value::from_iter(mistakes.into_iter().map(|(_, mistake)| mistake)),
        mistakes_left_out,
        names_mistakes,
    };
    (section, shown)
}

fn row(task: &TaskRow, trend: Option<Trend>, harm: Option<&(usize, &TaskHarm)>, has_marks: bool) -> Value {
    let cells = task.arms.values().map(|cell| {
        let marks = if has_marks { &cell.outcomes[..] } else { &[] };
        context! { passed => fraction(cell.passed, cell), errors => cell.errors, marks => Serde(marks) }
    });
    let harm = harm.map(|&(number, harm)| {
        context! { number => (number <= harms::MOST_TASKS).then_some(number), measure => Serde(harm.measure), established => harm.established }
    });
    context! { name => &task.name, harm, trend => Serde(trend), cells => Value::from_iter(cells) }
}

/// Each mistake that the task in this row names, after the times that it was made under all arms.
fn mistakes_in(task: &TaskRow, row: usize) -> impl Iterator<Item = (usize, Value)> {
    task.arms.values().take(1).flat_map(|cell| cell.mistakes.keys()).enumerate().map(move |(number, name)| {
        let times = |cell: &TaskCell| cell.mistakes.get(name).copied().unwrap_or_default();
        let cells = Value::from_iter(task.arms.values().map(|cell| fraction(times(cell), cell)));
        (task.arms.values().map(times).sum(), context! { name, number, task => &task.name, row, cells })
    })
}

/// So many of the cell's trials that passed or failed.
fn fraction(count: usize, cell: &TaskCell) -> Value {
    let of = cell.passed + cell.failed;
    context! { count, of, share => share(count, of) }
}
