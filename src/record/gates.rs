//! What a run is held against. The log keeps it, so that a report made later still shows a gate that failed.

use serde::{Deserialize, Serialize};

use super::Baseline;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gates {
    /// The baseline's name, and the baseline.
    pub baseline: Option<(String, Baseline)>,
    pub required: Vec<Requirement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Requirement {
    /// The verdict is `helps`
    Helps,
    /// Every fact holds in the compared arm
    Facts,
    /// The compared arm is no worse in passes, mistakes or cost, overall or on any one task
    NoHarm,
}

impl Gates {
    pub fn is_empty(&self) -> bool {
        self.baseline.is_none() && self.required.is_empty()
    }
}
