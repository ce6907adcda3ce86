//! Whether a run is evidence, and what its reviews show about the facts.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use crate::record::{FactInfo, RunState, Snapshot, qualified};
use crate::report::{FactTotals, words};
use crate::text::excerpt;

const CAUSE_CHARS: usize = 200;

/// Fails, with the reason, unless the run shows what the arm does. Every gate and every saved baseline asks this.
pub fn ensure_experiment(state: &RunState, arm: &str) -> Result<()> {
    let progress = state.progress();
    ensure!(state.is_complete(progress), "the run is incomplete");
    let nights = reviews(state, arm).into_group_map_by(|snapshot| snapshot.key.night);
    for (night, reviews) in nights.iter().sorted_by_key(|(night, _)| **night) {
        let causes: Option<Vec<_>> = reviews.iter().map(|review| failure(review)).collect();
        if let Some([cause, ..]) = causes.as_deref() {
            let when = if nights.len() > 1 { format!(" on night {night}") } else { String::new() };
            bail!(
                "every review for the arm {arm} failed{when} ({}); fix it, and run again",
                excerpt(cause, CAUSE_CHARS)
            );
        }
    }
    let scenarios = reviews(state, arm).into_group_map_by(|snapshot| &snapshot.key.scenario);
    let always_fails =
        |reviews: &[&Snapshot]| reviews.len() > 1 && reviews.iter().all(|review| failure(review).is_some());
    if let Some(names) =
        words::list(scenarios.iter().filter(|(_, reviews)| always_fails(reviews)).map(|(name, _)| name).sorted())
    {
        bail!("every review of {names} failed; fix it, and run again");
    }
    ensure!(!state.never_showed_notes(arm), "the notes of the arm {arm} never reached the agent");
    ensure!(state.header.schedule.is_look(progress.rounds), "the run stopped, since it had no experiment");
    Ok(())
}

/// Why the facts gate passes, or else why it fails.
pub fn facts_hold(state: &RunState, totals: &[FactTotals]) -> Result<String> {
    let header = &state.header;
    let broken = totals.iter().filter(|fact| fact.arm == header.compare.arm && !fact.holds);
    if let Some(names) = words::list(broken.map(|fact| &fact.name)) {
        bail!("{names} was not shown to hold");
    }
    // A failed review leaves the notes as they were, so it cannot vouch for a fact that held before it.
    let nights = header.arm(&header.compare.arm).map_or(0, |arm| arm.nights);
    let is_sound =
        |last: &Snapshot| last.key.lineage().all(|key| state.snapshots.get(&key).and_then(failure).is_none());
    let sound = reviews(state, &header.compare.arm).filter(|last| last.key.night == nights && is_sound(last));
    let sound = sound.into_group_map_by(|last| &last.key.scenario);
    let is_shown = |fact: &FactInfo| {
        sound.get(&fact.scenario).is_some_and(|reviews| {
            let held = reviews.iter().filter_map(|last| last.facts.get(&fact.name)).filter(|found| found.state.holds());
            held.count() as f64 / reviews.len() as f64 >= fact.fact.min_rate()
        })
    };
    let unshown = header.facts.iter().filter(|fact| nights > 0 && !is_shown(fact));
    if let Some(names) = words::list(unshown.map(|fact| qualified(&fact.scenario, &fact.name))) {
        bail!("{names} held only by counting reviews that failed");
    }
    Ok("every fact holds".into())
}

/// The notes after each of the arm's reviews, in the rounds that count.
fn reviews<'a>(state: &'a RunState, arm: &'a str) -> impl Iterator<Item = &'a Snapshot> {
    let last_round = state.progress().last_round;
    state
        .snapshots
        .values()
        .filter(move |Snapshot { key, .. }| key.arm == arm && key.night > 0 && key.round <= last_round)
}

fn failure(snapshot: &Snapshot) -> Option<&str> {
    snapshot.review.as_ref()?.failure.as_deref()
}
