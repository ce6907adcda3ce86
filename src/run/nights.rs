//! Each arm's notes for a round: as the user gave them, as a placebo, or after so many nights of review.

use std::sync::Arc;

use futures_util::future::join_all;

use super::Run;
use super::job::{Given, Job, Place};
use crate::model::Spend;
use crate::notes::Notes;
use crate::record::{Purpose, ReviewRun, SnapshotContent};
use crate::suite::Arm;

/// An arm's notes after each night, or just as they are if it has no review.
type Nights = Vec<Given>;

/// For each arm of a scenario, its notes if they serve every round.
pub type Lasting = Arc<[Option<Nights>]>;

impl Run {
    /// Logs every arm's starting notes, and makes the reviews that are made only once. `None`: the run is stopping.
    pub(super) async fn lasting_notes(self: &Arc<Self>) -> Option<Vec<Lasting>> {
        let scenarios = (0..self.lab.suite.scenarios.len()).map(|index| {
            let run = Arc::clone(self);
            self.spawn(async move {
                let scenario = &run.lab.suite.scenarios[index];
                for (arm, notes) in scenario.arms.iter().enumerate().filter(|(_, arm)| arm.placebo.is_none()) {
                    run.keep_unreviewed(Place { scenario: index, arm, round: 0 }, notes.notes.clone()).await?;
                }
                let arms = scenario.arms.iter().map(|_| None).collect();
                Some(run.fill_in(index, 0, arms, |arm| !scenario.is_redrawn(arm)).await?.into())
            })
        });
        join_all(scenarios.collect::<Vec<_>>()).await.into_iter().collect()
    }

    /// Makes the scenario's reviews for the round, and gives the trials that are still to run.
    pub(super) async fn scenario_jobs(self: Arc<Self>, index: usize, round: u32, lasting: Lasting) -> Option<Vec<Job>> {
        let scenario = &self.lab.suite.scenarios[index];
        let arms = self.fill_in(index, round, lasting.to_vec(), |arm| scenario.is_redrawn(arm)).await?;
        let mut jobs = Vec::new();
        for (arm, nights) in arms.into_iter().flatten().enumerate() {
            let each_night = scenario.arms[arm].review.as_ref().is_some_and(|review| review.tasks_each_night);
            let last = nights.len() as u32;
            for (given, night) in nights.iter().zip(1..).filter(|&(_, night)| each_night || night == last) {
                let night = (night < last).then_some(night);
                jobs.extend(self.jobs(Place { scenario: index, arm, round }, Purpose::Scored, night, given));
            }
        }
        jobs.retain(|job| !self.has_result(&job.key));
        Some(jobs)
    }

    /// Works out the notes of the arms that are `due`. A placebo follows the arm that it matches.
    async fn fill_in(
        self: &Arc<Self>,
        scenario: usize,
        round: u32,
        mut notes: Vec<Option<Nights>>,
        due: impl Fn(&Arm) -> bool,
    ) -> Option<Vec<Option<Nights>>> {
        let due = self.lab.suite.scenarios[scenario].arms.iter().enumerate().filter(|(_, arm)| due(arm));
        let (placebos, real): (Vec<_>, Vec<_>) = due.partition(|(_, arm)| arm.placebo.is_some());
        let reviewed = join_all(real.iter().map(|&(arm, _)| self.nights(Place { scenario, arm, round }))).await;
        for ((arm, _), nights) in real.into_iter().zip(reviewed) {
            notes[arm] = Some(nights?);
        }
        for (arm, placebo) in placebos {
            let place = Place { scenario, arm, round };
            let given = match &notes[placebo.placebo?].as_ref()?.last()?.notes {
                Ok(model) => self.keep_unreviewed(place, model.placebo(self.seed_of(place, 0))).await?,
                Err(cause) => Given { key: self.key(place, 0), notes: Err(cause.clone()) },
            };
            notes[arm] = Some(vec![given]);
        }
        Some(notes)
    }

    async fn nights(self: &Arc<Self>, place: Place) -> Option<Nights> {
        let (_, arm) = self.at(place);
        let mut given = Given { key: self.key(Place { round: 0, ..place }, 0), notes: Ok(arm.notes.clone()) };
        let Some(review) = &arm.review else { return Some(vec![given]) };
        let mut nights = Vec::new();
        for night in 1..=review.nights.len() as u32 {
            let notes = match &given.notes {
                Ok(_) => self.notes_after(place, review, night, &given).await?,
                Err(cause) => Err(cause.clone()),
            };
            given = Given { key: self.key(place, night), notes };
            nights.push(given.clone());
        }
        Some(nights)
    }

    async fn keep_unreviewed(&self, place: Place, notes: Notes) -> Option<Given> {
        let key = self.key(place, 0);
        let memory = SnapshotContent { notes, ..SnapshotContent::default() };
        if !self.journal.read(|state| state.snapshots.contains_key(&key)) {
            let declared = self.at(place).1.declared.map(|review| ReviewRun {
                seconds: review.seconds,
                spend: review.cost_usd.map_or(Spend::UNKNOWN, Spend::declared),
                failure: None,
            });
            self.keep(self.at(place).0, key.clone(), self.journal.next_work(), &memory, declared);
        }
        self.judge_facts(self.at(place).0, &key, &memory.notes).await;
        (!self.journal.is_stopping()).then_some(Given { key, notes: Ok(memory.notes) })
    }
}
