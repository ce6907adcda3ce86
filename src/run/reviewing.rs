//! One night's review, from its sessions to its record in the log.

use std::sync::Arc;

use super::Run;
use super::job::{Given, Place};
use super::trial::ATTEMPTS;
use crate::halt::Halt;
use crate::model::{Meter, Spend};
use crate::notes::Notes;
use crate::record::{ReviewRun, SnapshotContent};
use crate::review::{self, Method};
use crate::suite::{Night, Review};
use crate::transcript::{Session, Usage};

impl Run {
    /// The notes after a night, from the log if it was reviewed before: a review is never redrawn.
    pub(super) async fn notes_after(
        self: &Arc<Self>,
        place: Place,
        review: &Review,
        night: u32,
        before: &Given,
    ) -> Option<Result<Notes, String>> {
        let key = self.key(place, night);
        if let Some(saved) = self.journal.read(|state| state.snapshots.get(&key).cloned()) {
            let notes = saved.load().map_err(|error| self.journal.give_up(error.into())).ok()?.notes;
            self.judge_facts(self.at(place).0, &key, &notes).await;
            return Some(Ok(notes.restored_from(&self.at(place).1.notes)));
        }
        let sessions = match &review.nights[night as usize - 1] {
            Night::Sessions(sessions) => Arc::clone(sessions),
            Night::Practice => match self.practise(place, night, before).await? {
                Ok(sessions) => sessions,
                Err(cause) => return Some(Err(cause)),
            },
        };
        let _permit = self.permits.acquire().await.ok()?;
        let mut cause = String::new();
        for _ in 0..ATTEMPTS {
            match self.review(place, review, night, before.notes.as_ref().ok()?, &sessions).await {
                Ok(notes) => return Some(Ok(notes)),
                Err(halt) => cause = self.journal.triage(halt)?,
            }
        }
        let cause = format!("the review could not run: {cause}");
        if self.journal.read(|state| state.header.tasks.is_empty()) || place.round == 0 {
            // No trial would carry the error to the report, or every one would.
            self.journal.triage(Halt::Fatal(cause.clone()))?;
        }
        Some(Err(cause))
    }

    async fn review(
        &self,
        place: Place,
        review: &Review,
        night: u32,
        notes: &Notes,
        sessions: &[Session],
    ) -> Result<Notes, Halt> {
        let work = self.journal.begin()?;
        let meter = self.journal.meter(work, review.model.as_ref(), review.timeout);
        let reviewed = review::review(review::ReviewRequest {
            method: &review.method,
            model: self.lab.model(review.model.as_ref()),
            sandbox: &self.lab.sandbox,
            meter: &meter,
            seed: self.seed_of(place, night),
            planted: &self.at(place).0.planted(),
            notes,
            sessions,
        })
        .await?;
        self.lab.ensure_unedited()?;
        let run = ReviewRun {
            seconds: Some(meter.clock().elapsed().as_secs_f64()),
            spend: settle(&meter, review),
            failure: reviewed.failure.map(|cause| self.journal.redact(&cause)),
        };
        let spend = run.spend;
        let memory = SnapshotContent {
            notes: reviewed.notes,
            proposals: reviewed.proposals,
            open_questions: reviewed.open_questions,
        };
        let (scenario, key) = (self.at(place).0, self.key(place, night));
        self.keep(scenario, key.clone(), work, &memory, Some(run));
        if scenario.scored_tasks().next().is_none() {
            self.whole_stores().insert(key.clone(), memory.notes.clone());
        }
        self.judge_facts(scenario, &key, &memory.notes).await;
        self.require_known_cost(spend, "the review");
        Ok(memory.notes)
    }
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
