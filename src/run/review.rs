//! One night's review, from its sessions to its record in the log.

use std::sync::Arc;

use dreamcheck_sandbox::blocking;

use super::journal::ATTEMPTS;
use super::round_notes::ArmRound;
use super::trial::TrialNotes;
use super::{Stopped, practice, snapshot};
use crate::halt::Halt;
use crate::model::{Meter, Spend};
use crate::notes::Notes;
use crate::record::{Mode, Payer, ReviewRun, SnapshotContent, SnapshotKey, WorkId};
use crate::review::{self, Method, ReviewRequest};
use crate::secrets::Keys;
use crate::suite::{Night, Review};
use crate::transcript::{Session, Usage};

/// The most that one snapshot keeps of what reviews wrote to assets, so that its line of the log can be read back.
const MAX_LOGGED_BYTES: usize = 512 << 20;

/// The notes after a night, or why its review could not run. A review that is in the log is never drawn again.
pub async fn notes_after(
    at: ArmRound<'_>,
    review: &Review,
    night: u32,
    before: &TrialNotes,
) -> Result<Result<Notes, String>, Stopped> {
    let (runner, journal, key) = (at.runner, &at.runner.journal, at.key(night));
    let Ok(old) = &before.notes else { return Ok(before.notes.clone()) };
    if let Some(saved) = journal.read(|state| state.snapshots.get(&key).cloned()) {
        let (original, keys) = (at.arm.notes.clone(), runner.lab.keys.clone());
        let restored = blocking(move || saved.whole_notes(&original, &keys)).await;
        let notes = restored.map_err(|error| journal.stop_for(error.into()))?;
        snapshot::judge_facts(runner, at.scenario, &key, &notes).await?;
        return Ok(Ok(notes));
    }
    let sessions = match &review.nights[night as usize - 1] {
        Night::Sessions(sessions) => Arc::clone(sessions),
        Night::Practice => match practice::sessions(at, night, before).await? {
            Ok(sessions) => sessions,
            Err(cause) => return Ok(Err(cause)),
        },
    };

    let _permit = runner.permit().await;
    let mut cause = String::new();
    for _ in 0..ATTEMPTS {
        let work = journal.begin()?;
        match attempt(at, review, night, work, old, &sessions).await {
            Err(halt) => cause = journal.stop_unless_curable(halt)?,
            Ok((content, run)) => {
                let (notes, spend) = (content.notes.clone(), run.spend);
                snapshot::record(runner, at.scenario, key.clone(), work, content, Some(run)).await;
                snapshot::judge_facts(runner, at.scenario, &key, &notes).await?;
                runner.require_known_cost(spend, "the review")?;
                return Ok(Ok(notes));
            }
        }
    }
    let cause = format!("the review could not run: {cause}");
    // The error goes to the round's trials. It stops the run if there are none, or if every round would have it.
    if journal.read(|state| state.header.mode()) == Mode::ReviewsOnly || at.round == SnapshotKey::EVERY_ROUND {
        return Err(journal.stop_for(Halt::Fatal(cause)));
    }
    Ok(Err(cause))
}

async fn attempt(
    at: ArmRound<'_>,
    review: &Review,
    night: u32,
    work: WorkId,
    notes: &Notes,
    sessions: &[Session],
) -> Result<(SnapshotContent, ReviewRun), Halt> {
    let runner = at.runner;
    let meter =
        runner.journal.meter(Payer::worker(work), review.model.as_ref(), review.timeout).noting_inherited_cache();
    let request = ReviewRequest {
        method: &review.method,
        model: runner.lab.model(review.model.as_ref()),
        sandbox: &runner.lab.sandbox,
        meter: &meter,
        seed: at.seed(night),
        notes,
        sessions,
    };
    let (mut content, failure) = review::review(request).await?;
    runner.lab.ensure_unedited()?;
    // A program's own timeouts go on while its gateway is suspended.
    if failure.is_some() && review.model.is_some() && meter.clock().was_suspended() {
        return Err(Halt::Error("dreamcheck was suspended during the review".into()));
    }
    let run = ReviewRun {
        seconds: Some(meter.clock().elapsed().as_secs_f64()),
        cold_cost_usd: cold_cost(at, night, &meter),
        spend: cost_of_night(&meter, review),
        failure: failure.map(|cause| runner.journal.redaction.text(&cause)),
    };
    let (notes, keys) = (content.notes, runner.lab.keys.clone());
    content.notes = blocking(move || fit_for_the_log(&notes, &keys)).await;
    Ok((content, run))
}

/// A binary file that holds a key stays out of the log, since masking it would damage it.
fn fit_for_the_log(notes: &Notes, keys: &Keys) -> Notes {
    let mut room = MAX_LOGGED_BYTES;
    notes.logging_only(|bytes| {
        let Some(left) = room.checked_sub(bytes.len()) else { return false };
        let is_text = str::from_utf8(bytes).is_ok() && !bytes.contains(&0);
        room = left;
        is_text || !keys.are_in(bytes)
    })
}

/// What a night that found an earlier round's cache would have cost without it. Where the provider states its charges
/// and no rates, that is taken to be what the dearest earlier round cost.
fn cold_cost(at: ArmRound<'_>, night: u32, meter: &Meter) -> Option<f64> {
    let cold = meter.account().total_from_cold(&at.runner.lab.suite.prices)?;
    cold.cost_usd.or_else(|| {
        at.runner.journal.read(|state| {
            let earlier = (1..at.round).filter_map(|round| state.snapshots.get(&ArmRound { round, ..at }.key(night)));
            let costs = earlier.filter_map(|snapshot| snapshot.review.as_ref()?.at_night().cost_usd);
            Some(costs.fold(meter.total()?.cost_usd?, f64::max))
        })
    })
}

/// What a night cost. A declared cost stands in where the meter has none.
fn cost_of_night(meter: &Meter, review: &Review) -> Spend {
    let unmetered = if let Method::Command(_) = review.method { Spend::UNKNOWN } else { Spend::NOTHING };
    let metered = meter.total();
    match review.cost_usd {
        Some(cost) if metered.is_none_or(|spend| spend.cost_usd.is_none()) => {
            meter.charge(Spend { tokens: Some(Usage::default()), ..Spend::declared(cost) }.into());
            Spend { tokens: metered.unwrap_or(unmetered).tokens, ..Spend::declared(cost) }
        }
        _ => metered.unwrap_or(unmetered),
    }
}
