//! What a verdict can rest on.

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Pair, Sample};

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum Measure {
    Passed,
    /// Whether a trial made any of its task's named mistakes.
    Mistakes,
    Cost,
    Seconds,
}

/// "auto" weighs passes, then mistakes, then cost. Any other value is the one measure that decides.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum Basis {
    #[default]
    Auto,
    Passed,
    Mistakes,
    Cost,
    Seconds,
}

impl Basis {
    /// In the order in which they speak.
    pub fn measures(self) -> &'static [Measure] {
        match self {
            Self::Auto => &[Measure::Passed, Measure::Mistakes, Measure::Cost],
            Self::Passed => &[Measure::Passed],
            Self::Mistakes => &[Measure::Mistakes],
            Self::Cost => &[Measure::Cost],
            Self::Seconds => &[Measure::Seconds],
        }
    }
}

impl Measure {
    /// Whether each trial has a 1 or a 0, and not an amount.
    pub fn is_a_rate(self) -> bool {
        matches!(self, Self::Passed | Self::Mistakes)
    }

    /// The value turned so that more is better. A rate stays between 0 and 1, and turning it twice gives it back.
    pub fn merit(self, value: f64) -> f64 {
        match self {
            Self::Passed => value,
            Self::Mistakes => 1.0 - value,
            Self::Cost | Self::Seconds => -value,
        }
    }
}

/// One comparison's pairs in each measure. A measure is absent if no task has it, or some trial's amount is unknown.
#[derive(Clone, Debug, Default)]
pub struct Outcomes {
    pub passed: Sample,
    /// Only the tasks that name a mistake.
    pub mistakes: Option<Sample>,
    /// Each task's first mistake, then each task's second, and so on. One that is always made would hide the others.
    pub each_mistake: Vec<Sample>,
    pub cost: Option<Sample>,
    pub seconds: Option<Sample>,
}

impl Outcomes {
    pub fn get(&self, measure: Measure) -> Option<&Sample> {
        match measure {
            Measure::Passed => Some(&self.passed),
            Measure::Mistakes => self.mistakes.as_ref(),
            Measure::Cost => self.cost.as_ref(),
            Measure::Seconds => self.seconds.as_ref(),
        }
    }
}

impl Sample {
    /// A rate's pairs with a 1 for whatever is good, so that the tests of passes serve for it.
    pub(super) fn successes(&self, measure: Measure) -> Self {
        let good = |value: Option<f64>| value.map(|value| measure.merit(value));
        let pairs = self.pairs.iter().map(|pair| Pair { arm: good(pair.arm), against: good(pair.against), ..*pair });
        Self { pairs: pairs.collect(), ..*self }
    }
}
