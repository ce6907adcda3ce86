//! `@practice`: the agent's own attempts, made into sessions to review.

use std::sync::Arc;

use futures_util::future::join_all;

use super::Run;
use super::job::{Given, Place};
use crate::record::{Outcome, Purpose, TrialKey};
use crate::transcript::{Event, Session, Transcript};

impl Run {
    /// `None`: the run is stopping. An error is the cause of one that a trial ended in.
    pub(super) async fn practise(
        self: &Arc<Self>,
        place: Place,
        night: u32,
        given: &Given,
    ) -> Option<Result<Arc<[Session]>, String>> {
        let jobs = self.jobs(place, Purpose::Practice, Some(night), given);
        let keys: Vec<_> = jobs.iter().map(|job| job.key.clone()).collect();
        let due = jobs.into_iter().filter(|job| !self.has_result(&job.key));
        join_all(due.map(|job| self.spawn(Arc::clone(self).trial(job))).collect::<Vec<_>>()).await;
        let sessions: Option<Vec<_>> = keys.iter().map(|key| self.session_of(place.scenario, key)).collect();
        Some(sessions?.into_iter().collect())
    }

    /// A logged practice trial as a session. `None`: the run stopped before it.
    fn session_of(&self, scenario: usize, key: &TrialKey) -> Option<Result<Session, String>> {
        let trial = self.journal.read(|state| state.trials.get(key).cloned())?;
        let evidence = trial.evidence.load().ok().flatten().filter(|_| trial.grades.outcome != Outcome::Error);
        let Some(evidence) = evidence else {
            return Some(Err(format!("practice could not run: {}", trial.grades.cause.unwrap_or_default())));
        };
        let scenario = &self.lab.suite.scenarios[scenario];
        let task = scenario.tasks.iter().find(|task| task.name == key.task)?;
        let mut transcript = evidence.transcript.unwrap_or_else(|| {
            let prompts = task.prompts.iter().cloned().map(Event::User);
            Transcript {
                events: prompts.chain(evidence.answer.map(Event::Assistant)).collect(),
                ..Transcript::default()
            }
        });
        // The reviewer has the notes already, and must not take their echo for new evidence.
        transcript.events.retain(|event| !matches!(event, Event::Context(_)));
        Some(Ok(Session::from_text(
            &format!("practice-{}-{}", key.night?, key.task),
            &transcript.to_string(),
            &scenario.planted(),
        )))
    }
}
