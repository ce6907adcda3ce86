//! Each arm's notes for a round: as the user gave them, as a placebo, or after so many nights of review.

use std::sync::Arc;

use dreamcheck_sandbox::{Digest, blocking};
use futures_util::future::join_all;

use super::trial::{TrialNotes, TrialSpec};
use super::{Runner, Stopped, review, snapshot};
use crate::model::Spend;
use crate::notes::Notes;
use crate::record::{Purpose, ReviewRun, SnapshotKey, TrialKey};
use crate::suite::{Arm, Scenario, Task};

const EVERY_ROUND: u32 = SnapshotKey::EVERY_ROUND;

/// One arm of one scenario, in one round or in [`SnapshotKey::EVERY_ROUND`].
#[derive(Clone, Copy)]
pub struct ArmRound<'a> {
    pub runner: &'a Arc<Runner>,
    pub scenario: &'a Scenario,
    pub arm: &'a Arc<Arm>,
    pub round: u32,
}

#[derive(Clone)]
pub struct ArmNotes {
    pub earlier_nights: Vec<TrialNotes>,
    /// What the arm is scored under.
    pub last: TrialNotes,
}

/// For each arm of a scenario, its notes if they have been made.
type MadeSoFar = Vec<Option<ArmNotes>>;

/// Holds, for each scenario, the notes that are the same in every round.
pub struct RoundNotes(Vec<MadeSoFar>);

impl RoundNotes {
    /// Logs every arm's starting notes, and makes the reviews that are made only once.
    pub async fn prepare(runner: &Arc<Runner>) -> Result<Self, Stopped> {
        let nothing_yet = runner.lab.suite.scenarios.iter().map(|scenario| vec![None; scenario.arms.len()]);
        Self(nothing_yet.collect()).with_notes_of(runner, EVERY_ROUND).await.map(Self)
    }

    /// Makes the round's fresh reviews, and gives the notes of each arm of each scenario.
    pub async fn for_round(&self, runner: &Arc<Runner>, round: u32) -> Result<Vec<Vec<ArmNotes>>, Stopped> {
        let complete =
            |arms: MadeSoFar| arms.into_iter().map(|notes| notes.expect("an arm is fixed or redrawn")).collect();
        Ok(self.with_notes_of(runner, round).await?.into_iter().map(complete).collect())
    }

    async fn with_notes_of(&self, runner: &Arc<Runner>, round: u32) -> Result<Vec<MadeSoFar>, Stopped> {
        let start = |(index, made): (usize, &MadeSoFar)| {
            runner.journal.spawn(make(Arc::clone(runner), index, round, made.clone()))
        };
        join_all(self.0.iter().enumerate().map(start)).await.into_iter().collect()
    }
}

/// Adds the notes of the scenario's arms that are due: the fixed ones before the first round, the redrawn ones in each.
async fn make(runner: Arc<Runner>, scenario: usize, round: u32, mut made: MadeSoFar) -> Result<MadeSoFar, Stopped> {
    let (runner, scenario) = (&runner, &runner.lab.suite.scenarios[scenario]);
    let arms = || scenario.arms.iter().map(|arm| ArmRound { runner, scenario, arm, round }).enumerate();
    if round == EVERY_ROUND {
        for (_, at) in arms().filter(|(_, at)| at.arm.placebo.is_none()) {
            record_unreviewed(at, &at.arm.notes).await?;
        }
    }
    let due = arms().filter(|(index, _)| made[*index].is_none());
    let due = due.filter(|(_, at)| round != EVERY_ROUND || !scenario.is_redrawn(at.arm));
    let (placebos, real): (Vec<_>, Vec<_>) = due.partition(|(_, at)| at.arm.placebo.is_some());
    let reviewed = join_all(real.iter().map(|&(_, at)| after_every_night(at))).await;
    for ((index, _), notes) in real.into_iter().zip(reviewed) {
        made[index] = Some(notes?);
    }
    for (index, at) in placebos {
        let matched =
            at.arm.placebo.and_then(|arm| made[arm].as_ref()).expect("a placebo is due with the arm that it matches");
        let (real, seed) = (matched.last.notes.clone(), at.seed(0));
        let notes = blocking(move || real.map(|real| real.placebo(seed))).await;
        if let Ok(notes) = &notes {
            record_unreviewed(at, notes).await?;
        }
        made[index] = Some(ArmNotes { earlier_nights: Vec::new(), last: TrialNotes { key: at.key(0), notes } });
    }
    Ok(made)
}

async fn after_every_night(at: ArmRound<'_>) -> Result<ArmNotes, Stopped> {
    let mut last = TrialNotes { key: ArmRound { round: EVERY_ROUND, ..at }.key(0), notes: Ok(at.arm.notes.clone()) };
    let mut earlier_nights = Vec::new();
    if let Some(review) = &at.arm.review {
        for night in 1..=review.nights.len() as u32 {
            let notes = review::notes_after(at, review, night, &last).await?;
            let before = std::mem::replace(&mut last, TrialNotes { key: at.key(night), notes });
            if night > 1 {
                earlier_nights.push(before);
            }
        }
    }
    Ok(ArmNotes { earlier_nights, last })
}

async fn record_unreviewed(at: ArmRound<'_>, notes: &Notes) -> Result<(), Stopped> {
    let (runner, key) = (at.runner, at.key(0));
    if !runner.journal.read(|state| state.snapshots.contains_key(&key)) {
        let declared = at.arm.declared.map(|review| ReviewRun {
            seconds: review.seconds,
            spend: review.cost_usd.map_or(Spend::UNKNOWN, Spend::declared),
            cold_cost_usd: None,
            failure: None,
        });
        snapshot::record(runner, at.scenario, key.clone(), runner.journal.next_work(), notes.clone().into(), declared)
            .await;
    }
    snapshot::judge_facts(runner, at.scenario, &key, notes).await?;
    runner.journal.signal.check()
}

impl ArmRound<'_> {
    pub fn key(self, night: u32) -> SnapshotKey {
        SnapshotKey { round: self.round, scenario: self.scenario.name.clone(), arm: self.arm.name.clone(), night }
    }

    /// The seed leaves the arm out, so that two equal reviews are not told apart by luck.
    pub fn seed(self, night: u32) -> u64 {
        Digest::of_value(&(self.runner.seed, "review", &self.scenario.name, self.round, night)).seed()
    }

    /// The trials of each scored task or, for practice, one of each practice task.
    pub fn trials(self, purpose: Purpose, night: Option<u32>, notes: &TrialNotes) -> Vec<TrialSpec> {
        let Self { runner, scenario, arm, round } = self;
        let repeats = if purpose == Purpose::Practice { 1 } else { runner.lab.suite.repeats() };
        let spec = |task: &Arc<Task>, repeat| TrialSpec {
            key: TrialKey {
                round,
                scenario: scenario.name.clone(),
                task: task.name.clone(),
                arm: arm.name.clone(),
                repeat,
                night,
                purpose,
            },
            task: Arc::clone(task),
            arm: Arc::clone(arm),
            notes: notes.clone(),
        };
        let tasks = scenario.tasks.iter().filter(|task| task.practice == (purpose == Purpose::Practice));
        tasks.flat_map(|task| (1..=repeats).map(move |repeat| spec(task, repeat))).collect()
    }
}
