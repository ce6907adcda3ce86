//! Whether a run is long enough for its gate to say anything, and how many rounds would be.

use anyhow::{Result, bail, ensure};

use crate::record::Header;
use crate::stats::{GATE_ROUNDS, History};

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
