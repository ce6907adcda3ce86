//! One night's review, from its sessions to its record in the log.

use std::sync::Arc;

use dreamcheck_sandbox::blocking;

use super::journal::ATTEMPTS;
use super::round_notes::ArmRound;
use super::trial::TrialNotes;
use super::{Runner, Stopped, practice, snapshot};
use crate::halt::Halt;
use crate::model::{Meter, Spend};
use crate::notes::Notes;
use crate::record::{Mode, ReviewRun, SnapshotContent, SnapshotKey, WorkId};
use crate::review::{self, Method, ReviewRequest, Reviewed};
use crate::suite::{Night, Review};
use crate::transcript::{Session, Usage};

/// The notes after a night, or why its review could not run. A review that is in the log is never drawn again.
pub async fn notes_after(
    runner: &Arc<Runner>,
    at: ArmRound<'_>,
    review: &Review,
    night: u32,
    before: &TrialNotes,
) -> Result<Result<Notes, String>, Stopped> {
    let (journal, key) = (&runner.journal, at.key(night));
    let Ok(old) = &before.notes else { return Ok(before.notes.clone()) };
    if let Some(saved) = journal.read(|state| state.snapshots.get(&key).cloned()) {
        let original = at.arm.notes.clone();
        let restored = blocking(move || saved.load().map(|content| content.notes.restored_from(&original))).await;
        let notes = restored.map_err(|error| journal.stop_for(error.into()))?;
        snapshot::judge_facts(runner, at.scenario, &key, &notes).await?;
        return Ok(Ok(notes));
    }
    let sessions = match &review.nights[night as usize - 1] {
        Night::Sessions(sessions) => Arc::clone(sessions),
        Night::Practice => match practice::sessions(runner, at, night, before).await? {
            Ok(sessions) => sessions,
            Err(cause) => return Ok(Err(cause)),
        },
    };

    let _permit = runner.permit().await;
    let mut cause = String::new();
    for _ in 0..ATTEMPTS {
        let work = journal.begin()?;
        match attempt(runner, at, review, night, work, old, &sessions).await {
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
    runner: &Runner,
    at: ArmRound<'_>,
    review: &Review,
    night: u32,
    work: WorkId,
    notes: &Notes,
    sessions: &[Session],
) -> Result<(SnapshotContent, ReviewRun), Halt> {
    let meter = runner.journal.meter(work, review.model.as_ref(), review.timeout);
    let request = ReviewRequest {
        method: &review.method,
        model: runner.lab.model(review.model.as_ref()),
        sandbox: &runner.lab.sandbox,
        meter: &meter,
        seed: at.seed(runner, night),
        planted: &at.scenario.planted(),
        notes,
        sessions,
    };
    let Reviewed { notes, failure, proposals, open_questions } = review::review(request).await?;
    runner.lab.ensure_unedited()?;
    let run = ReviewRun {
        seconds: Some(meter.clock().elapsed().as_secs_f64()),
        spend: settle(&meter, review),
        failure: failure.map(|cause| runner.journal.redact(&cause)),
    };
    Ok((SnapshotContent { notes, proposals, open_questions }, run))
}

/// What a night cost. A declared cost stands in where the meter has none.
fn settle(meter: &Meter, review: &Review) -> Spend {
    let unmetered = if let Method::Command(_) = review.method { Spend::UNKNOWN } else { Spend::NOTHING };
    let metered = meter.total();
    match review.cost_usd.filter(|_| metered.is_none_or(|spend| spend.cost_usd.is_none())) {
        Some(cost) => {
            meter.charge(Spend { tokens: Some(Usage::default()), ..Spend::declared(cost) });
            Spend { tokens: metered.unwrap_or(unmetered).tokens, ..Spend::declared(cost) }
        }
        None => metered.unwrap_or(unmetered),
    }
}
