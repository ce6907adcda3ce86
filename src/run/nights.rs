//! Each arm's notes for a round: as the user gave them, as a placebo, or after so many nights of review.

use std::sync::Arc;

use futures_util::future::join_all;

use super::Run;
use super::trial::{ATTEMPTS, Given, Job};
use crate::agent::Halt;
use crate::digest::Digest;
use crate::model::{Meter, Spend};
use crate::notes::Notes;
use crate::record::{Attached, Entry, Memory, Purpose, ReviewRun, Slot, Snapshot, SnapshotKey, WorkId};
use crate::review::{self, Method};
use crate::suite::{Arm, Night, Review, Scenario};
use crate::transcript::{Session, Usage};

/// An arm's notes after each night, or just as they are if it has no review.
type Nights = Vec<Given>;

/// For each arm of a scenario, its notes if they serve every round.
pub type Lasting = Arc<[Option<Nights>]>;

/// One arm of one scenario in one round. Round 0 serves them all.
#[derive(Clone, Copy)]
struct Place {
    scenario: usize,
    arm: usize,
    round: u32,
}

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
        jobs.retain(|job| !self.has_result(&job.slot));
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

    /// The notes after a night, from the log if it was reviewed before: a review is never redrawn.
    async fn notes_after(
        self: &Arc<Self>,
        place: Place,
        review: &Review,
        night: u32,
        before: &Given,
    ) -> Option<Result<Notes, String>> {
        let key = self.key(place, night);
        if let Some(saved) =
            self.journal.read(|outcomes| outcomes.snapshots.get(&key).map(|saved| saved.memory.clone()))
        {
            let memory =
                saved.load().and_then(|memory| anyhow::Context::context(memory, "the log has lost a review's notes"));
            let memory = memory.map_err(|error| self.journal.triage(Halt::Fatal(format!("{error:#}")))).ok()?;
            return Some(Ok(memory.notes.restored_from(&self.at(place).1.notes)));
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
        if self.journal.read(|outcomes| outcomes.header.tasks.is_empty()) || place.round == 0 {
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
        let meter = self.journal.meter(work, review.timeout);
        let reviewed = review::review(review::Request {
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
        let run = ReviewRun {
            seconds: Some(meter.clock().elapsed().as_secs_f64()),
            spend: settle(&meter, review),
            failure: reviewed.failure.map(|cause| self.journal.redact(&cause)),
        };
        let spend = run.spend;
        let memory =
            Memory { notes: reviewed.notes, proposals: reviewed.proposals, open_questions: reviewed.open_questions };
        self.keep(place, night, work, &memory, Some(run)).await;
        self.require_known_cost(spend, "the review");
        Ok(memory.notes)
    }

    /// The agent's attempts at the practice tasks, as sessions to review.
    async fn practise(
        self: &Arc<Self>,
        place: Place,
        night: u32,
        given: &Given,
    ) -> Option<Result<Arc<[Session]>, String>> {
        let jobs = self.jobs(place, Purpose::Practice, Some(night), given);
        let slots: Vec<_> = jobs.iter().map(|job| job.slot.clone()).collect();
        let due = jobs.into_iter().filter(|job| !self.has_result(&job.slot));
        join_all(due.map(|job| self.spawn(Arc::clone(self).trial(job))).collect::<Vec<_>>()).await;
        let sessions: Option<Vec<_>> = slots.iter().map(|slot| self.session_of(place.scenario, slot)).collect();
        Some(sessions?.into_iter().collect())
    }

    async fn keep_unreviewed(&self, place: Place, notes: Notes) -> Option<Given> {
        let key = self.key(place, 0);
        let memory = Memory { notes, ..Memory::default() };
        if !self.journal.read(|outcomes| outcomes.snapshots.contains_key(&key)) {
            let declared = self.at(place).1.declared.map(|review| ReviewRun {
                seconds: review.seconds,
                spend: review.cost_usd.map_or(Spend::UNKNOWN, Spend::declared),
                failure: None,
            });
            self.keep(place, 0, self.journal.next_work(), &memory, declared).await;
        }
        (!self.journal.is_stopping()).then_some(Given { key, notes: Ok(memory.notes) })
    }

    /// Logs notes with what became of each fact in them.
    async fn keep(&self, place: Place, night: u32, work: WorkId, memory: &Memory, review: Option<ReviewRun>) {
        let meter = self.journal.meter(work, self.lab.suite.script_timeout);
        let facts = self.assess_facts(self.at(place).0, &memory.notes, &meter, self.seed_of(place, night)).await;
        let snapshot = Snapshot {
            key: self.key(place, night),
            digest: memory.notes.digest(),
            bytes: memory.notes.size(),
            judge_spend: meter.total(),
            memory: Attached::default(),
            work,
            facts,
            review,
        };
        self.note_versions();
        self.journal.record_with(Entry::Snapshot(Box::new(snapshot)), Some(memory));
    }

    fn jobs(&self, place: Place, purpose: Purpose, night: Option<u32>, given: &Given) -> Vec<Job> {
        let (scenario, arm) = self.at(place);
        let is_practice = purpose == Purpose::Practice;
        let repeats = if is_practice { 1 } else { self.lab.suite.repeats() };
        let tasks = scenario.tasks.iter().enumerate().filter(|(_, task)| task.practice == is_practice);
        let trials = tasks.flat_map(|task| (1..=repeats).map(move |repeat| (task, repeat)));
        let job = |((index, task), repeat): ((usize, &crate::suite::Task), u32)| Job {
            slot: Slot {
                round: place.round,
                scenario: scenario.name.clone(),
                task: task.name.clone(),
                arm: arm.name.clone(),
                repeat,
                night,
                purpose,
            },
            scenario: place.scenario,
            arm: place.arm,
            task: index,
            given: given.clone(),
        };
        trials.map(job).collect()
    }

    fn at(&self, place: Place) -> (&Scenario, &Arm) {
        let scenario = &self.lab.suite.scenarios[place.scenario];
        (scenario, &scenario.arms[place.arm])
    }

    fn key(&self, place: Place, night: u32) -> SnapshotKey {
        let (scenario, arm) = self.at(place);
        SnapshotKey { round: place.round, scenario: scenario.name.clone(), arm: arm.name.clone(), night }
    }

    /// Equal across arms, so that two equal reviews are not told apart by luck.
    fn seed_of(&self, place: Place, night: u32) -> u64 {
        Digest::of_value(&(self.seed, "review", &self.at(place).0.name, place.round, night)).seed()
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
