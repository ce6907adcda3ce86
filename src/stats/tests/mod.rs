//! Worked cases and properties, and a quick pass over the benchmark's simulations.

mod gate;
mod report;
mod search;
#[path = "../../../benches/simulation/mod.rs"]
mod simulation;
mod verdict;

use itertools::iproduct;
use simulation::{Effort, TABLES};

use crate::stats::{self, Pair, Sample};

/// Pairs of one scenario, from each task and round's outcomes under `arm` and `against`.
fn sample(tasks: u32, rounds: u32, outcomes: impl Fn(u32, u32) -> (f64, f64)) -> Sample {
    let pair = |(round, task)| {
        let (arm, against) = outcomes(task, round);
        Pair { scenario: 0, task, round, arm: Some(arm), against: Some(against) }
    };
    Sample { pairs: iproduct!(0..rounds, 0..tasks).map(pair).collect(), ..Sample::default() }
}

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value - expected).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}

#[test]
fn simulations_meet_their_targets() {
    const QUICK: Effort = Effort { divisor: 100, slack: 4.0 };
    // The longest limits take too long without optimisation.
    for (name, table) in TABLES.iter().filter(|(name, _)| *name != "limits") {
        for row in table(QUICK) {
            assert!(row.meets_targets(QUICK), "{name}: {row}");
        }
    }
}
