//! What dreamcheck adds to a small agent's own work, with the sandbox on and everything logged.

use std::time::Duration;

use anyhow::Result;

use crate::measure::{measure, typical};
use crate::project::{Project, Shape};
use crate::{floor, heading, server};

pub const COMMANDS: [&str; 2] = ["cat config.env", "echo REGION=eu-west-1 > result.txt"];
const CHECK: &str = r#"{ file = "result.txt", contains = "eu-west-1" }"#;

/// Trials, how many at once, the model's latency in milliseconds, and how many times to measure.
const WORKLOADS: [(usize, usize, u64, usize); 3] = [(2, 2, 0, 11), (1000, 16, 0, 3), (512, 128, 200, 3)];

pub fn print() -> Result<()> {
    heading(&["trials, jobs, latency", "floor", "dreamcheck", "ratio", "floor's CPU", "dreamcheck's CPU", "peak RSS"]);
    for (trials, jobs, latency, samples) in WORKLOADS {
        let model = server::start(&COMMANDS, "The region is in result.txt.", Duration::from_millis(latency))?;
        let project = Project::new(model, Shape::of_rounds(trials), CHECK)?;
        let mut floor = project.launcher()?;
        floor.arg(std::env::current_exe()?).arg(floor::ROLE);
        floor.args([model.to_string(), trials.to_string(), jobs.to_string()]);
        // In turns, so that a busy spell on the machine falls on both.
        let turns = (0..samples).map(|_| Ok((measure(&mut floor, 0)?, project.run_afresh(jobs)?)));
        let (floors, runs): (Vec<_>, Vec<_>) = turns.collect::<Result<_>>()?;
        let (floor, run) = (typical(&floors), typical(&runs));
        println!(
            "| {trials}, {jobs}, {latency} ms | {:.3} s | {:.3} s | {:.2} | {:.2} s | {:.2} s | {:.1} MiB |",
            floor.seconds,
            run.seconds,
            run.seconds / floor.seconds,
            floor.cpu_seconds,
            run.cpu_seconds,
            run.peak_mib
        );
    }
    Ok(())
}
