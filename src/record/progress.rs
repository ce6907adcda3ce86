//! How far a run has got, and its trials as the statistics take them.

use std::cell::LazyCell;
use std::collections::HashMap;

use itertools::Itertools;

use super::{Experiment, Mode, Outcome, RunState, SnapshotKey, Trial};
use crate::stats::{Pair, Sample};

/// Worked out afresh from the trials each time, so that a resume cannot disagree with the run it continues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Whole rounds that count.
    pub rounds: u32,
    /// No more rounds are due.
    pub ended: bool,
    /// Trials past this round are charged and not scored.
    pub last_round: u32,
}

impl RunState {
    pub fn progress(&self) -> Progress {
        let header = &self.header;
        let whole = header.rounds().take_while(|&round| self.is_whole(round)).count() as u32;
        let mut checkpoints = self.checkpoints().into_iter().take_while(|&round| round <= whole);
        match checkpoints.find(|&round| self.ends_after(round)) {
            Some(look) => Progress { rounds: look, ended: true, last_round: look },
            None => Progress {
                rounds: whole,
                ended: whole as usize == header.rounds().count(),
                last_round: header.schedule.limit(),
            },
        }
    }

    /// Whether the run has ended with a result for every trial.
    pub fn is_complete(&self, progress: Progress) -> bool {
        progress.ended
            && !self.snapshots.values().any(|snapshot| snapshot.awaits_judge)
            && self.scored(progress.last_round).all(|trial| trial.grades.outcome != Outcome::Error)
    }

    /// Whether every trial of the round has been tried or, in a run with no tasks, every review made and the
    /// compared notes logged.
    pub fn is_whole(&self, round: u32) -> bool {
        let header = &self.header;
        if header.mode() == Mode::Trials {
            return self.round_sizes.get(&round) == Some(&header.trials_per_round());
        }
        header.arms.iter().filter(|arm| arm.nights > 0 || arm.name == header.compare.arm).all(|arm| {
            header.scenarios.iter().all(|scenario| {
                let round = if arm.redrawn { round } else { SnapshotKey::EVERY_ROUND };
                let key = SnapshotKey { round, scenario: scenario.clone(), arm: arm.name.clone(), night: arm.nights };
                self.snapshots.contains_key(&key)
            })
        })
    }

    /// Whether the deciding comparison, if the run has two arms and tasks, ends it after so many rounds.
    fn ends_after(&self, rounds: u32) -> bool {
        let header = &self.header;
        header.against().is_some_and(|against| {
            let experiment = Experiment { state: self, arm: &header.compare.arm, against, rounds };
            let measured = LazyCell::new(|| experiment.measured());
            header.stops_without_experiment && experiment.is_pointless(&measured)
                || header.schedule.is_look(rounds) && measured.stop
        })
    }

    /// The trials that the verdict rests on, up to a round.
    pub fn scored(&self, last_round: u32) -> impl Iterator<Item = &Trial> {
        self.trials.values().take_while(move |trial| trial.key.round <= last_round).filter(|trial| trial.key.decides())
    }

    /// Two arms' trials in the first `rounds` rounds, paired by task, round and repeat.
    pub fn pairs(&self, arm: &str, against: &str, rounds: u32) -> impl Iterator<Item = (&Trial, &Trial)> {
        // Trial keys sort so that the arms of one repeat of a task are neighbours.
        let of_either =
            self.scored(self.header.last_of(rounds)).filter(move |trial| [arm, against].contains(&&*trial.key.arm));
        let pairs = of_either.tuple_windows().filter(|(one, other)| one.key.is_paired_with(&other.key));
        pairs.map(move |(one, other)| if one.key.arm == arm { (one, other) } else { (other, one) })
    }

    /// A measure of each of those pairs.
    pub fn sample(&self, arm: &str, against: &str, rounds: u32, measure: impl Fn(&Trial) -> Option<f64>) -> Sample {
        let header = &self.header;
        let scenarios: HashMap<_, _> = header.scenarios.iter().zip(0..).collect();
        let tasks: HashMap<_, _> = header.tasks.iter().map(|task| (&task.scenario, &task.name)).zip(0..).collect();
        let value = |trial: &Trial| measure(trial).filter(|_| trial.grades.outcome != Outcome::Error);
        let pairs = self.pairs(arm, against, rounds).filter_map(|(arm, against)| {
            let key = &arm.key;
            Some(Pair {
                scenario: *scenarios.get(&key.scenario)?,
                task: *tasks.get(&(&key.scenario, &key.task))?,
                round: key.round,
                arm: value(arm),
                against: value(against),
            })
        });
        Sample {
            pairs: pairs.collect(),
            arm_redrawn: header.is_redrawn(arm),
            against_redrawn: header.is_redrawn(against),
        }
    }
}
