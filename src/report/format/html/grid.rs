//! Tasks by arm, and mistakes by arm.

use std::collections::HashMap;

use serde::Serialize;

use super::fit::keep;
use super::scale::share;
use crate::record::Outcome;
use crate::report::{Report, TaskCell, TaskRow};
use crate::stats::Trend;

const MOST_CELLS: usize = 4_000;
const MOST_MISTAKES: usize = 200;
/// With more trials than these, cells hold bars and not a mark for each trial.
const MOST_MARKS_IN_A_ROW: usize = 48;
const MOST_MARKS: usize = 10_000;

#[derive(Serialize)]
pub struct Grid<'a> {
    rows: Vec<GridRow<'a>>,
    rows_left_out: usize,
    has_marks: bool,
    has_trends: bool,
    /// Those that were made, the most common first.
    mistakes: Vec<Mistake<'a>>,
    mistakes_left_out: usize,
    names_mistakes: bool,
}

#[derive(Serialize)]
struct GridRow<'a> {
    /// Its place among the run's tasks.
    #[serde(skip)]
    task: usize,
    name: &'a str,
    /// In the deciding comparison.
    trend: Option<Trend>,
    cells: Vec<GridCell<'a>>,
}

#[derive(Serialize)]
struct GridCell<'a> {
    passed: Part,
    errors: usize,
    marks: &'a [Outcome],
}

/// So many of the trials that passed or failed.
#[derive(Serialize)]
struct Part {
    count: usize,
    of: usize,
    share: f64,
}

#[derive(Serialize)]
struct Mistake<'a> {
    name: &'a str,
    task: &'a str,
    /// Its task's row in the grid.
    row: usize,
    cells: Vec<Part>,
}

impl<'a> Grid<'a> {
    pub fn of(report: &'a Report) -> Self {
        let moved = report.comparisons.first().into_iter().flat_map(|deciding| &deciding.tasks);
        let trends: HashMap<_, _> = moved.map(|task| (&task.name, task.trend)).collect();
        let trend = |task: usize| trends.get(&report.tasks[task].name).copied();

        let mut tasks: Vec<_> = (0..report.tasks.len()).collect();
        tasks.sort_by_key(|&task| urgency(trend(task)));
        let rows_left_out = keep(&mut tasks, MOST_CELLS / report.arms.len().max(1));
        tasks.sort_unstable();

        let widths = tasks.iter().map(|&task| report.tasks[task].arms.values().map(|cell| cell.outcomes.len()).sum());
        let widest: usize = widths.max().unwrap_or_default();
        let has_marks = widest <= MOST_MARKS_IN_A_ROW && widest * tasks.len() <= MOST_MARKS;
        let rows = tasks.iter().map(|&task| GridRow::of(&report.tasks[task], task, trend(task), has_marks));

        let mut mistakes: Vec<_> =
            tasks.iter().enumerate().flat_map(|(row, &task)| Mistake::all_of(&report.tasks[task], row)).collect();
        let names_mistakes = !mistakes.is_empty();
        mistakes.retain(|mistake| mistake.times() > 0);
        mistakes.sort_by_key(|mistake| std::cmp::Reverse(mistake.times()));
        Self {
            rows: rows.collect(),
            rows_left_out,
            has_marks,
            has_trends: !trends.is_empty(),
            mistakes_left_out: keep(&mut mistakes, MOST_MISTAKES),
            mistakes,
            names_mistakes,
        }
    }

    /// Which of the run's tasks each row shows.
    pub fn tasks(&self) -> Vec<usize> {
        self.rows.iter().map(|row| row.task).collect()
    }
}

/// Which rows stay when there are too many.
fn urgency(trend: Option<Trend>) -> u8 {
    match trend {
        Some(Trend::Worse) => 0,
        Some(Trend::Better) => 1,
        Some(Trend::LooksWorse) => 2,
        Some(Trend::LooksBetter) => 3,
        Some(Trend::Level) | None => 4,
    }
}

impl<'a> GridRow<'a> {
    fn of(row: &'a TaskRow, task: usize, trend: Option<Trend>, has_marks: bool) -> Self {
        let cells = row.arms.values().map(|cell| GridCell {
            passed: Part::of(cell.passed, cell),
            errors: cell.errors,
            marks: if has_marks { &cell.outcomes[..] } else { &[] },
        });
        Self { task, name: &row.name, trend, cells: cells.collect() }
    }
}

impl Part {
    fn of(count: usize, cell: &TaskCell) -> Self {
        let of = cell.passed + cell.failed;
        Self { count, of, share: share(count, of) }
    }
}

impl<'a> Mistake<'a> {
    fn all_of(task: &'a TaskRow, row: usize) -> impl Iterator<Item = Self> {
        task.arms.values().take(1).flat_map(|cell| cell.mistakes.keys()).map(move |name| {
            let made = |cell: &TaskCell| Part::of(cell.mistakes.get(name).copied().unwrap_or_default(), cell);
            Self { name, task: &task.name, row, cells: task.arms.values().map(made).collect() }
        })
    }

    fn times(&self) -> usize {
        self.cells.iter().map(|cell| cell.count).sum()
    }
}
