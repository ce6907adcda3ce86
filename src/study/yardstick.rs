//! What `explain` counts as a good trial of a task: it goes by the first measure in which the task moved.

use serde::Serialize;

use crate::record::{CostUnit, Trial};
use crate::stats::{self, Count, Measure};

#[derive(Clone, Serialize)]
pub struct Yardstick {
    pub measure: Measure,
    /// For mistakes: a good trial avoids this one, or else all.
    pub mistake: Option<String>,
    /// For cost or time: a good trial stays under this, which is midway between the arms' means.
    pub under: Option<f64>,
    pub cost_unit: CostUnit,
}

impl Yardstick {
    /// Absent for an amount that one of the arms lacks.
    pub fn new(
        (measure, mistake): (Measure, Option<String>),
        cost_unit: CostUnit,
        arms: [&[&Trial]; 2],
    ) -> Option<Self> {
        let mean =
            |trials: &[&Trial]| stats::mean(trials.iter().filter_map(|trial| trial.measured(measure, cost_unit)));
        let under = if measure.is_a_rate() { None } else { Some(f64::midpoint(mean(arms[0])?, mean(arms[1])?)) };
        Some(Self { measure, mistake, under, cost_unit })
    }

    /// A trial that lacks the measure is in neither of the count's numbers.
    pub fn count<'a>(&self, trials: impl IntoIterator<Item = &'a Trial>) -> Count {
        let is_good = |value: f64| match self.under {
            Some(under) => value < under,
            None => self.measure.merit(value) == 1.0,
        };
        let values = trials.into_iter().filter_map(|trial| match &self.mistake {
            Some(mistake) => trial.made(mistake),
            None => trial.measured(self.measure, self.cost_unit),
        });
        values.map(|value| Count { passed: is_good(value).into(), trials: 1 }).sum()
    }
}
