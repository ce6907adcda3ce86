//! Whether a run is long enough for its gate to say anything, and how many rounds would be.

use anyhow::{Result, bail, ensure};
use itertools::iproduct;

use super::baseline::numbered_tasks;
use crate::record::Header;
use crate::stats::{self, GATE_ROUNDS, History, Pair, Sample, Schedule, Verdict};

/// A longer run is taken to have this many rounds. What they cannot show, nobody would pay to see.
const MOST_ROUNDS: u32 = 100;

pub fn rounds_of(header: &Header) -> u32 {
    header.schedule.limit().min(MOST_ROUNDS)
}

/// Fails unless the gate would fail if the run failed every trial.
pub fn ensure_shows_collapse(name: &str, baseline: &History, header: &Header) -> Result<()> {
    let (rounds, passes) = (rounds_of(header), baseline.total());
    if shows_collapse(baseline, rounds, header) {
        return Ok(());
    }
    let blind =
        format!("against the baseline {name}, which passed {passes}, even a run that failed every trial would pass");
    // Rounds beyond the baseline's own add little, so then it is the baseline that must grow.
    let mut longer = rounds + 1..=baseline.rounds().clamp(GATE_ROUNDS, MOST_ROUNDS);
    if let Some(enough) = longer.find(|&rounds| shows_collapse(baseline, rounds, header)) {
        bail!("{blind}; use --rounds {enough} or more");
    }
    bail!("{blind}; {}", how_to_lengthen(baseline, header))
}

/// Fails unless a run of this length, or of the default one, could fail against these results.
pub fn ensure_makes_a_baseline(baseline: &History, header: &Header) -> Result<()> {
    ensure!(
        [rounds_of(header), GATE_ROUNDS].into_iter().any(|rounds| shows_collapse(baseline, rounds, header)),
        "a baseline that passed {} could not show even a drop to zero; {}",
        baseline.total(),
        how_to_lengthen(baseline, header)
    );
    Ok(())
}

fn how_to_lengthen(baseline: &History, header: &Header) -> String {
    let is_enough = |&rounds: &u32| {
        let (longer, usual) = (baseline.repeated_to(rounds), rounds.max(rounds_of(header)).max(GATE_ROUNDS));
        shows_collapse(&longer, rounds, header) && shows_collapse(&longer, usual, header)
    };
    match (baseline.rounds() + 1..=MOST_ROUNDS).take_while(|_| baseline.total().passed > 0).find(is_enough) {
        Some(enough) => format!("save the baseline with --rounds {enough} or more"),
        None => "save the baseline from a run that passes more often".into(),
    }
}

fn shows_collapse(baseline: &History, rounds: u32, header: &Header) -> bool {
    baseline.shows_collapse(rounds, header.repeats, header.is_redrawn(&header.compare.arm))
}

/// Fails unless the verdict would be `helps` if one arm passed every trial and the other none.
pub fn ensure_can_help(header: &Header) -> Result<()> {
    let arm_redrawn = header.is_redrawn(&header.compare.arm);
    let against_redrawn = header.against().is_some_and(|against| header.is_redrawn(against));
    let tasks = numbered_tasks(header);
    let can_help = |schedule: &Schedule| {
        schedule.looks().into_iter().any(|look| {
            let pairs = iproduct!(1..=look.min(MOST_ROUNDS), tasks.values(), 0..header.repeats).map(
                |(round, &(scenario, task), _)| Pair { scenario, task, round, arm: Some(1.0), against: Some(0.0) },
            );
            let sample = Sample { pairs: pairs.collect(), arm_redrawn, against_redrawn };
            stats::conclude(&sample, schedule, look, header.compare.margin).verdict == Verdict::Helps
        })
    };
    if can_help(&header.schedule) {
        return Ok(());
    }
    let is_enough = |&rounds: &u32| can_help(&Schedule::new(rounds, true, arm_redrawn || against_redrawn));
    let enough = (rounds_of(header) + 1..MOST_ROUNDS).find(is_enough).unwrap_or(MOST_ROUNDS);
    bail!("--require helps could not pass in so few rounds, whatever their results; use --rounds {enough} or more")
}
