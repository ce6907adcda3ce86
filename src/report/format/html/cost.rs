//! What a review has cost, net, after each of the tasks that follow it.

use serde::Serialize;

use super::scale::{Axis, Tick};
use crate::report::figures::{Figure, dollars, number, seconds};
use crate::report::{Comparison, Report, words};
use crate::stats::Worth;

/// With fewer, the axis would count parts of a task.
const FEWEST_TASKS: f64 = 5.0;
/// An interval that ends beyond this many times the break-even point runs off the chart.
const FURTHEST_END: f64 = 5.0;

#[derive(Serialize)]
pub struct Cost<'a> {
    chart: Option<Chart<'a>>,
    sentences: Vec<String>,
}

#[derive(Serialize)]
struct Chart<'a> {
    arm: &'a str,
    against: &'a str,
    unit: &'static str,
    /// Failures have a price of their own, so arms are not compared by their cost per solved task.
    prices_failures: bool,
    review: String,
    saves: bool,
    per_task: String,
    task_ticks: Vec<Tick>,
    cost_ticks: Vec<Tick>,
    /// Heights: of no net cost, and of the line's two ends.
    zero: f64,
    start: f64,
    end: f64,
    even: Option<f64>,
    interval: Option<Interval>,
}

#[derive(Serialize)]
struct Interval {
    from: f64,
    to: f64,
    runs_off: bool,
}

impl<'a> Cost<'a> {
    pub fn of(report: &'a Report, failure_cost: Option<f64>) -> Self {
        let deciding = report.comparisons.first();
        Self {
            chart: deciding.and_then(|deciding| Chart::of(deciding, failure_cost)),
            sentences: deciding
                .into_iter()
                .flat_map(words::payback)
                .chain(words::uncached(report))
                .chain([words::spending(report)])
                .collect(),
        }
    }
}

impl<'a> Chart<'a> {
    /// In the first unit in which a review costs something and its saving is known.
    fn of(comparison: &'a Comparison, failure_cost: Option<f64>) -> Option<Self> {
        let payback = &comparison.worth;
        let units: [(_, _, Figure, _); 3] = [
            (payback.usd, "dollars", dollars, failure_cost.is_some()),
            (payback.tokens, "tokens", number, false),
            (payback.seconds, "time", in_seconds, false),
        ];
        units.into_iter().find_map(|(worth, unit, write, prices_failures)| {
            let worth = worth.filter(|worth| worth.review_cost > 0.0)?;
            let (review, saving, even) = (worth.review_cost, worth.saving_per_task?, worth.break_even);
            let tasks = Axis { from: 0.0, to: horizon(&worth) };
            let end = review - saving * tasks.to;
            let (high, low) = (review.max(end), end.min(0.0));
            let costs = Axis { from: high + (high - low) * 0.08, to: low.min((low - high) * 0.2) };
            Some(Self {
                arm: &comparison.arm,
                against: &comparison.against,
                unit,
                prices_failures,
                review: write(Some(review)),
                saves: saving >= 0.0,
                per_task: write(Some(saving.abs())),
                task_ticks: tasks.ticks(|tasks| number(Some(tasks))),
                cost_ticks: costs.ticks(|cost| write(Some(cost))),
                zero: costs.place(0.0),
                start: costs.place(review),
                end: costs.place(end),
                even: even.tasks.map(|even| tasks.place(even)),
                interval: even.at_best.map(|best| {
                    let worst = even.at_worst.unwrap_or(f64::INFINITY);
                    Interval { from: tasks.place(best), to: tasks.place(worst), runs_off: worst > tasks.to }
                }),
            })
        })
    }
}

/// Never in minutes, which would put an axis's round values out of step.
fn in_seconds(time: Option<f64>) -> String {
    if time.is_some_and(|time| time == 0.0 || time.abs() >= 100.0) { number(time) + " s" } else { seconds(time) }
}

/// How many tasks the chart spans.
fn horizon(worth: &Worth) -> f64 {
    let even = worth.break_even;
    let Some(middle) = even.tasks.or(even.at_best) else { return 100.0 };
    let end = even.at_worst.filter(|&worst| worst <= middle * FURTHEST_END).unwrap_or_default();
    (middle * 2.5).max(end * 1.1).max(FEWEST_TASKS)
}
