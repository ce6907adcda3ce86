//! The scheduler's loop: rounds in order, as many at once as the jobs allow, pausing at each look.

use std::future::ready;
use std::sync::Arc;

use dreamcheck_sandbox::Digest;
use futures_util::{StreamExt, stream};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::round_notes::{ArmNotes, ArmRound, RoundNotes};
use super::trial::{self, TrialSpec};
use super::{RunEvent, Runner, Stopped};
use crate::record::{Purpose, RunState};

/// Runs rounds until the verdict is in or something stops the run.
///
/// No trial starts past a look until that look is taken, so none is paid for in vain.
pub async fn run(runner: &Arc<Runner>) -> Result<(), Stopped> {
    let journal = &runner.journal;
    let header = journal.read(|state| state.header.clone());
    let notes = Arc::new(RoundNotes::prepare(runner).await?);
    let has_fresh_reviews = header.arms.iter().any(|arm| arm.redrawn);
    let trials_per_round = header.trials_per_round().max(1);
    // A round waits for its reviews, so those of later rounds are made meanwhile.
    let rounds_at_once = if has_fresh_reviews { runner.jobs } else { runner.jobs.div_ceil(trials_per_round) };

    let mut pauses = journal.read(RunState::checkpoints);
    let models = runner.lab.suite.models();
    let is_free = !models.is_empty() && models.iter().all(|spec| spec.is_in_process());
    if has_fresh_reviews && !is_free {
        // The first round goes alone, to show what things cost before more reviews are bought.
        pauses.insert(header.last_of(1));
    }

    let mut rounds = header.rounds().peekable();
    let goes_on = || ready(journal.signal.check().is_ok());
    for pause in pauses {
        let due: Vec<u32> = std::iter::from_fn(|| rounds.next_if(|&round| round <= pause)).collect();
        // A stop ends the stream and does not drop it, because work under way at the budget is allowed to finish.
        stream::iter(due)
            .take_while(|_| goes_on())
            .map(|round| journal.spawn(trials_of(Arc::clone(runner), Arc::clone(&notes), round)))
            .buffered(rounds_at_once)
            .flat_map(|trials| stream::iter(trials.unwrap_or_default()))
            .take_while(|_| goes_on())
            .for_each_concurrent(runner.jobs, async |spec| _ = trial::run_all(runner, [spec]).await)
            .await;
        journal.signal.check()?;
        if journal.read(RunState::progress).last_round <= pause {
            break;
        }
        if header.schedule.is_look(pause) {
            journal.tell(RunEvent::Looked(pause));
        }
    }
    Ok(())
}

/// The round's trials that have no result yet, in shuffled order.
async fn trials_of(runner: Arc<Runner>, notes: Arc<RoundNotes>, round: u32) -> Result<Vec<TrialSpec>, Stopped> {
    let mut trials = Vec::new();
    for (scenario, arms) in runner.lab.suite.scenarios.iter().zip(notes.for_round(&runner, round).await?) {
        for (arm, ArmNotes { earlier_nights, last }) in scenario.arms.iter().zip(arms) {
            let at = ArmRound { runner: &runner, scenario, arm, round };
            if arm.review.as_ref().is_some_and(|review| review.tasks_each_night) {
                for notes in &earlier_nights {
                    trials.extend(at.trials(Purpose::Scored, Some(notes.key.night), notes));
                }
            }
            trials.extend(at.trials(Purpose::Scored, None, &last));
        }
    }
    runner.journal.read(|state| trials.retain(|trial| !state.has_result(&trial.key)));
    trials.shuffle(&mut ChaCha8Rng::seed_from_u64(Digest::of_value(&(runner.seed, "order", round)).seed()));
    Ok(trials)
}
