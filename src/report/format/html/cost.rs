//! What a review has cost, net, after each of the tasks that follow it.

use itertools::chain;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::axis::Axis;
use crate::report::figures::{Figure, dollars, number, seconds};
use crate::report::{Comparison, Report, words};
use crate::stats::Worth;

/// The axis spans at least this many tasks, so that its ticks fall on whole ones.
const FEWEST_TASKS: f64 = 5.0;
/// An interval that ends beyond this many times the break-even point runs off the chart.
const FURTHEST_END: f64 = 5.0;

pub fn section(report: &Report, failure_cost: Option<f64>) -> Value {
    let deciding = report.comparisons.first();
    let payback = deciding.into_iter().flat_map(words::payback);
    context! {
        chart => deciding.and_then(|deciding| chart(deciding, failure_cost)),
        sentences => Value::from_iter(chain!(payback, words::uncached(report), [words::spending(report)])),
    }
}

/// The chart is in the first unit in which a review costs something and its saving is known.
fn chart(comparison: &Comparison, failure_cost: Option<f64>) -> Option<Value> {
    let payback = &comparison.worth;
    let units: [(_, _, Figure); 3] =
        [(payback.usd, "dollars", dollars), (payback.tokens, "tokens", number), (payback.seconds, "time", in_seconds)];
    units.into_iter().find_map(|(worth, unit, write)| {
        let worth = worth.filter(|worth| worth.review_cost > 0.0)?;
        let (review, saving, even) = (worth.review_cost, worth.saving_per_task?, worth.break_even);
        let tasks = Axis { from: 0.0, to: horizon(&worth) };
        let end = review - saving * tasks.to;
        let (high, low) = (review.max(end), end.min(0.0));
        let costs = Axis { from: high + (high - low) * 0.08, to: low.min((low - high) * 0.2) };
        let interval = even.at_best.map(|best| {
            let worst = even.at_worst.unwrap_or(f64::INFINITY);
            context! { from => tasks.place(best), to => tasks.place(worst), runs_off => worst > tasks.to }
        });
        Some(context! {
            arm => &comparison.arm,
            against => &comparison.against,
            unit,
            // Failures then have a price of their own, so arms are not compared by their cost per solved task.
            prices_failures => unit == "dollars" && failure_cost.is_some(),
            review => write(review),
            saves => saving >= 0.0,
            per_task => write(saving.abs()),
            task_ticks => Serde(tasks.ticks(number)),
            cost_ticks => Serde(costs.ticks(write)),
            zero => costs.place(0.0),
            start => costs.place(review),
            end => costs.place(end),
            even => even.tasks.map(|even| tasks.place(even)),
            interval,
        })
    })
}

/// Time is never in minutes here, because the axis's ticks are round numbers of seconds.
fn in_seconds(time: f64) -> String {
    if time == 0.0 || time.abs() >= 100.0 { number(time) + " s" } else { seconds(time) }
}

/// How many tasks the chart spans.
fn horizon(worth: &Worth) -> f64 {
    let even = worth.break_even;
    let Some(middle) = even.tasks.or(even.at_best) else { return 100.0 };
    let end = even.at_worst.filter(|&worst| worst <= middle * FURTHEST_END).unwrap_or_default();
    (middle * 2.5).max(end * 1.1).max(FEWEST_TASKS)
}
