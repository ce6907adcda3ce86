//! Each comparison's effect and interval, on one axis.

use itertools::chain;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::axis::Axis;
use crate::report::figures::points;
use crate::report::{Comparison, Report, grids, words};

/// How far the axis may reach on each side of zero.
const REACHES: [f64; 3] = [0.2, 0.4, 1.0];

pub fn section(report: &Report, margin: f64) -> Option<Value> {
    let deciding = report.comparisons.first()?;
    let ends = report.comparisons.iter().filter_map(|comparison| comparison.conclusion.interval).flatten();
    let furthest = ends.map(f64::abs).fold(margin, f64::max);
    let reach = REACHES.into_iter().find(|&reach| reach > furthest).unwrap_or(1.0);
    let axis = Axis { from: -reach, to: reach };
    Some(context! {
        rows => Value::from_iter(report.comparisons.iter().map(|comparison| row(comparison, axis))),
        ticks => Serde(axis.ticks(points)),
        // The band covers the differences that are too small to matter.
        band => [-margin, margin].map(|end| axis.place(end)),
        margin => points(margin).replace('+', "±"),
        evidence => Value::from_iter(chain!(words::evidence(report), words::alternatives(report), words::scenarios(report))),
        differences => grids::rows(&grids::differences(deciding)),
    })
}

fn row(comparison: &Comparison, axis: Axis) -> Value {
    let conclusion = &comparison.conclusion;
    let estimate = conclusion.effect.zip(conclusion.interval).map(|(effect, [low, high])| {
        let values = [low, effect, high];
        context! { places => values.map(|value| axis.place(value)), figures => values.map(points) }
    });
    context! {
        arm => &comparison.arm,
        against => &comparison.against,
        verdict => Serde(conclusion.verdict),
        verdict_name => words::verdict_name(conclusion.verdict),
        decided_by => Serde(conclusion.decided_by),
        sentence => words::verdict(comparison),
        estimate,
    }
}
