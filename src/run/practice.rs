//! `@practice`: the agent's own attempts, made into sessions to review.

use std::sync::Arc;

use dreamcheck_sandbox::blocking;

use super::Stopped;
use super::round_notes::ArmRound;
use super::trial::{self, TrialNotes};
use crate::pattern::Pattern;
use crate::record::{Outcome, Purpose, Trial};
use crate::secrets::without_tags;
use crate::suite::Task;
use crate::transcript::{Event, Session, Transcript};

/// The sessions for a night, or the error that one of their trials ended in.
pub async fn sessions(
    at: ArmRound<'_>,
    night: u32,
    notes: &TrialNotes,
) -> Result<Result<Arc<[Session]>, String>, Stopped> {
    let (runner, specs) = (at.runner, at.trials(Purpose::Practice, Some(night), notes));
    let tasks: Vec<_> = specs.iter().map(|spec| (spec.key.clone(), Arc::clone(&spec.task))).collect();
    trial::run_all(runner, specs).await?;
    let logged = |(key, task)| (runner.journal.read(|state| state.trials.get(&key).cloned()), task);
    let (trials, planted) = (Vec::from_iter(tasks.into_iter().map(logged)), at.scenario.planted());
    Ok(blocking(move || trials.into_iter().map(|(trial, task)| session_of(trial, &task, night, &planted)).collect())
        .await)
}

fn session_of(trial: Option<Trial>, task: &Task, night: u32, planted: &[Pattern]) -> Result<Session, String> {
    let trial = trial.ok_or("practice could not be logged")?;
    let evidence = match trial.evidence.load() {
        Ok(Some(evidence)) if trial.grades.outcome != Outcome::Error => evidence,
        _ => return Err(format!("practice could not run: {}", trial.grades.cause.unwrap_or_default())),
    };
    let mut transcript = evidence.transcript.unwrap_or_else(|| {
        let prompts = task.prompts.iter().cloned().map(Event::User);
        Transcript { events: prompts.chain(evidence.answer.map(Event::Assistant)).collect(), ..Transcript::default() }
    });
    // The context is left out: it repeats the notes, which the reviewer must not take for new evidence.
    transcript.events.retain(|event| !matches!(event, Event::Context(_)));
    Ok(Session::from_text(&format!("practice-{night}-{}", task.name), &without_tags(&transcript.to_string()), planted))
}
