//! Fresh trials with one change and without it.

use serde::{Deserialize, Serialize};

use crate::stats::difference::Rate;
use crate::stats::sample::Position;
use crate::stats::spread::Risk;
use crate::stats::{Count, Schedule};

/// What one change does to the task's pass rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attribution {
    pub change: usize,
    /// With the change, less without it: positive if it helps.
    pub effect: f64,
    pub interval: [f64; 2],
    /// The interval leaves out zero. Otherwise this was only a suspect.
    pub established: bool,
    pub background: Background,
    pub with: Count,
    pub without: Count,
}

/// What became of the other changes while one was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Background {
    /// The reviewed notes, less any change that was found to cover for others.
    OthersKept,
    /// The old notes. This is tried second, because removing one change shows nothing if another covers for it.
    OthersRemoved,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Measurement {
    pub change: usize,
    pub background: Background,
    /// Trials asked for on each side.
    pub planned: u32,
    pub with: Count,
    pub without: Count,
}

impl Measurement {
    pub fn new(change: usize, background: Background) -> Self {
        Self { change, background, planned: 0, with: Count::default(), without: Count::default() }
    }

    pub fn finding(&self, schedule: &Schedule) -> Option<Attribution> {
        let Self { change, background, with, without, .. } = *self;
        let rate = |count: Count| Rate::of(count.outcomes().map(|passed| (Position::ALONE, passed)), false);
        let effect = rate(with)?.minus(&rate(without)?);
        let interval = effect.interval(Risk::two_sided(schedule.alpha(self.planned)));
        let established = interval[0] > 0.0 || interval[1] < 0.0;
        Some(Attribution { change, effect: effect.value, interval, established, background, with, without })
    }
}
