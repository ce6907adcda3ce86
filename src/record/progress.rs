//! How far a run has got, and its trials as the statistics take them.

use std::collections::HashMap;

use super::{Mode, Outcome, RunState, SnapshotKey, Trial};
use crate::stats::{self, Conclusion, Pair, Sample};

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
        let mut looks = header.schedule.looks().into_iter().take_while(|&look| look <= whole);
        match looks.find(|&look| self.deciding(look).is_some_and(|conclusion| conclusion.stop)) {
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

    /// The deciding comparison after so many rounds, if the run has two arms and tasks.
    fn deciding(&self, rounds: u32) -> Option<Conclusion> {
        let compare = &self.header.compare;
        let against = self.header.against()?;
        let passes = self.sample(&compare.arm, against, rounds, Trial::score);
        Some(stats::conclude(&passes, &self.header.schedule, rounds, compare.margin))
    }

    /// The trials that the verdict rests on, up to a round.
    pub fn scored(&self, last_round: u32) -> impl Iterator<Item = &Trial> {
        self.trials.values().take_while(move |trial| trial.key.round <= last_round).filter(|trial| trial.key.decides())
    }

    /// A measure of two arms' trials in the first `rounds` rounds, paired by task, round and repeat.
    pub fn sample(&self, arm: &str, against: &str, rounds: u32, measure: impl Fn(&Trial) -> Option<f64>) -> Sample {
        let header = &self.header;
        let scenarios: HashMap<_, _> = header.scenarios.iter().zip(0..).collect();
        let tasks: HashMap<_, _> = header.tasks.iter().map(|task| (&task.scenario, &task.name)).zip(0..).collect();
        let value = |trial: &Trial| measure(trial).filter(|_| trial.grades.outcome != Outcome::Error);
        let last_round = header.last_of(rounds);
        // Trial keys sort so that the arms of one repeat of a task are neighbours.
        let trials: Vec<_> = self.scored(last_round).collect();
        let pairs = trials.chunk_by(|a, b| a.key.is_paired_with(&b.key)).filter_map(|arms| {
            let under = |name: &str| arms.iter().find(|trial| trial.key.arm == name);
            let key = &arms[0].key;
            Some(Pair {
                scenario: *scenarios.get(&key.scenario)?,
                task: *tasks.get(&(&key.scenario, &key.task))?,
                round: key.round,
                arm: value(under(arm)?),
                against: value(under(against)?),
            })
        });
        Sample {
            pairs: pairs.collect(),
            arm_redrawn: header.is_redrawn(arm),
            against_redrawn: header.is_redrawn(against),
        }
    }
}
