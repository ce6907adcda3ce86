//! Where in a suite a piece of work belongs.

use dreamcheck_sandbox::Digest;

use super::Run;
use crate::notes::Notes;
use crate::record::{Purpose, SnapshotKey, TrialKey};
use crate::suite::{Arm, Scenario, Suite, Task};

/// One arm of one scenario in one round. Round 0 serves them all.
#[derive(Clone, Copy)]
pub struct Place {
    pub scenario: usize,
    pub arm: usize,
    pub round: u32,
}

/// The notes for a trial, or why its review could not make them.
#[derive(Clone)]
pub struct Given {
    pub key: SnapshotKey,
    pub notes: Result<Notes, String>,
}

/// A trial to run, with its place in the suite.
pub struct Job {
    pub key: TrialKey,
    pub scenario: usize,
    pub arm: usize,
    pub task: usize,
    pub given: Given,
}

impl Job {
    pub fn at(suite: &Suite, key: TrialKey, given: Given) -> Option<Self> {
        let scenario = suite.scenarios.iter().position(|scenario| scenario.name == key.scenario)?;
        let arm = suite.scenarios[scenario].arms.iter().position(|arm| arm.name == key.arm)?;
        let task = suite.scenarios[scenario].tasks.iter().position(|task| task.name == key.task)?;
        Some(Self { key, scenario, arm, task, given })
    }
}

impl Run {
    pub(super) fn jobs(&self, place: Place, purpose: Purpose, night: Option<u32>, given: &Given) -> Vec<Job> {
        let (scenario, arm) = self.at(place);
        let is_practice = purpose == Purpose::Practice;
        let repeats = if is_practice { 1 } else { self.lab.suite.repeats() };
        let tasks = scenario.tasks.iter().enumerate().filter(|(_, task)| task.practice == is_practice);
        let trials = tasks.flat_map(|task| (1..=repeats).map(move |repeat| (task, repeat)));
        let job = |((index, task), repeat): ((usize, &Task), u32)| Job {
            key: TrialKey {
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

    pub(super) fn at(&self, place: Place) -> (&Scenario, &Arm) {
        let scenario = &self.lab.suite.scenarios[place.scenario];
        (scenario, &scenario.arms[place.arm])
    }

    pub(super) fn key(&self, place: Place, night: u32) -> SnapshotKey {
        let (scenario, arm) = self.at(place);
        SnapshotKey { round: place.round, scenario: scenario.name.clone(), arm: arm.name.clone(), night }
    }

    /// Equal across arms, so that two equal reviews are not told apart by luck.
    pub(super) fn seed_of(&self, place: Place, night: u32) -> u64 {
        Digest::of_value(&(self.seed, "review", &self.at(place).0.name, place.round, night)).seed()
    }
}
