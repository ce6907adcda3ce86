//! The scheduler: rounds in order, as many at once as the jobs allow, pausing at each look.

use std::future::ready;
use std::sync::Arc;

use dreamcheck_sandbox::Digest;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::job::Job;
use super::nights::Lasting;
use super::{Run, RunEvent};
use crate::record::RunState;

impl Run {
    /// No trial starts past a look until that look is taken, so none is paid for in vain.
    pub(super) async fn rounds(self: &Arc<Self>) {
        let header = self.journal.read(|state| state.header.clone());
        let Some(lasting) = self.lasting_notes().await else { return };
        let trials_per_round = (header.trials_per_arm() * header.arms.len()).max(1);
        // A round waits for its review, so those of the rounds to come are made meanwhile.
        let is_redrawn = header.arms.iter().any(|arm| arm.redrawn);
        let rounds_at_once = if is_redrawn { self.jobs } else { self.jobs.div_ceil(trials_per_round) };

        let mut rounds = header.rounds().peekable();
        let models = self.lab.suite.models();
        let is_free = !models.is_empty() && models.iter().all(|spec| spec.is_in_process());
        // The first round goes alone, to show what things cost before more reviews are bought.
        let first_alone = header.rounds().next().filter(|_| is_redrawn && !is_free);
        for look in first_alone.into_iter().chain(header.schedule.looks()) {
            let due: Vec<u32> = std::iter::from_fn(|| rounds.next_if(|&round| round <= look)).collect();
            stream::iter(due)
                .take_while(|_| ready(!self.journal.is_stopping()))
                .map(|round| self.jobs_of(round, &lasting))
                .buffered(rounds_at_once)
                .flat_map(stream::iter)
                .take_while(|_| ready(!self.journal.is_stopping()))
                .for_each_concurrent(self.jobs, |job| async move {
                    self.spawn(Arc::clone(self).trial(job)).await;
                })
                .await;
            let progress = self.journal.read(RunState::progress);
            if self.journal.is_stopping() || progress.last_round <= look {
                return;
            } else if header.schedule.is_look(look) {
                self.journal.tell(RunEvent::Looked { rounds: look });
            }
        }
    }

    /// The round's reviews, and then its trials in shuffled order, less those that have a result.
    fn jobs_of(self: &Arc<Self>, round: u32, lasting: &[Lasting]) -> impl Future<Output = Vec<Job>> + use<> {
        let scenarios = lasting.iter().enumerate();
        let scenarios: Vec<_> = scenarios
            .map(|(index, lasting)| self.spawn(Arc::clone(self).scenario_jobs(index, round, lasting.clone())))
            .collect();
        let seed = Digest::of_value(&(self.seed, "order", round)).seed();
        async move {
            let mut jobs: Vec<Job> = join_all(scenarios).await.into_iter().flatten().flatten().collect();
            jobs.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
            jobs
        }
    }
}
