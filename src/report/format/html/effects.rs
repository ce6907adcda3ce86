//! Each comparison's effect and interval, on one axis.

use serde::Serialize;

use super::scale::{Axis, Tick};
use crate::report::figures::points;
use crate::report::{Comparison, Report, grids, words};
use crate::stats::Verdict;

/// How far the axis may reach on each side of zero.
const REACHES: [f64; 3] = [0.2, 0.4, 1.0];

#[derive(Serialize)]
pub struct Effects<'a> {
    rows: Vec<EffectRow<'a>>,
    ticks: Vec<Tick>,
    /// Where the differences too small to matter begin and end.
    band: [f64; 2],
    margin: String,
    evidence: Vec<String>,
    differences: Vec<Vec<String>>,
}

#[derive(Serialize)]
struct EffectRow<'a> {
    arm: &'a str,
    against: &'a str,
    verdict: Verdict,
    verdict_name: &'static str,
    sentence: String,
    estimate: Option<IntervalView>,
}

/// The interval's lower end, the effect, and the upper end.
#[derive(Serialize)]
struct IntervalView {
    places: [f64; 3],
    figures: [String; 3],
}

impl<'a> Effects<'a> {
    pub fn of(report: &'a Report, margin: f64) -> Option<Self> {
        let deciding = report.comparisons.first()?;
        let ends = report.comparisons.iter().filter_map(|comparison| comparison.conclusion.interval).flatten();
        let furthest = ends.map(f64::abs).fold(margin, f64::max);
        let reach = REACHES.into_iter().find(|&reach| reach > furthest).unwrap_or(1.0);
        let scale = Axis { from: -reach, to: reach };
        Some(Self {
            rows: report.comparisons.iter().map(|comparison| EffectRow::of(comparison, scale)).collect(),
            ticks: scale.ticks(points),
            band: [-margin, margin].map(|end| scale.place(end)),
            margin: points(margin).replace('+', "±"),
            evidence: words::evidence(report),
            differences: super::rows(&grids::differences(deciding)),
        })
    }
}

impl<'a> EffectRow<'a> {
    fn of(comparison: &'a Comparison, scale: Axis) -> Self {
        let conclusion = &comparison.conclusion;
        let values = conclusion.effect.zip(conclusion.interval).map(|(effect, [low, high])| [low, effect, high]);
        Self {
            arm: &comparison.arm,
            against: &comparison.against,
            verdict: conclusion.verdict,
            verdict_name: words::verdict_name(conclusion.verdict),
            sentence: words::verdict(comparison),
            estimate: values.map(|values| IntervalView {
                places: values.map(|value| scale.place(value)),
                figures: values.map(points),
            }),
        }
    }
}
