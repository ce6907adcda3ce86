//! Agents whose true pass rates are known, and runs of them.

use rand::Rng;
use rand::rngs::SmallRng;

use super::stats::{Basis, Conclusion, Outcomes, Pair, Rule, Sample, Schedule, decide};

pub const MARGIN: f64 = 0.1;
pub const RULE: Rule = Rule { basis: Some(Basis::Auto), margin: MARGIN };
/// The deviation of the logarithm of a trial's cost.
const COST_SPREAD: f64 = 0.4;

/// How an arm's notes fare.
#[derive(Clone, Copy)]
pub enum Notes {
    /// The same notes in every round, with one pass rate for all tasks.
    Fixed(f64),
    /// Fixed notes, with these rates for the tasks in turn.
    ByTask(&'static [f64]),
    /// A fresh review each round, always as good.
    Fresh(f64),
    /// A fresh review, which with this chance yields the bad rate and otherwise the good one.
    Lottery { chance: f64, bad: f64, good: f64 },
}

impl Notes {
    pub fn is_redrawn(self) -> bool {
        matches!(self, Self::Fresh(_) | Self::Lottery { .. })
    }

    /// The notes of one round.
    pub fn draw(self, random: &mut SmallRng) -> Self {
        match self {
            Self::Lottery { chance, bad, good } => Self::Fixed(if random.random_bool(chance) { bad } else { good }),
            steady => steady,
        }
    }

    pub fn rate(self, task: u32) -> f64 {
        match self {
            Self::Fixed(rate) | Self::Fresh(rate) => rate,
            Self::ByTask(rates) => rates[task as usize % rates.len()],
            Self::Lottery { chance, bad, good } => chance * bad + (1.0 - chance) * good,
        }
    }
}

#[derive(Clone, Copy)]
pub struct World {
    pub arm: Notes,
    pub against: Notes,
    /// The number of tasks in each scenario.
    pub scenarios: &'static [u32],
    pub repeats: u32,
    pub limit: u32,
    pub early_stop: bool,
    /// The chance that a failure of `arm` is lost as an error, which flatters it.
    pub lost_failures: f64,
    /// How often a trial makes a mistake under `against`, then under `arm`. Without it, no task names one.
    pub mistakes: Option<[Notes; 2]>,
    /// What a trial costs under `arm`, as a multiple of its cost under `against`. Without it, costs are unknown.
    pub cost: Option<f64>,
}

pub struct Run {
    pub outcomes: Outcomes,
    pub schedule: Schedule,
    pub rounds: u32,
    pub conclusion: Conclusion,
}

impl World {
    /// Five tasks and at most 20 rounds.
    pub fn new(against: Notes, arm: Notes) -> Self {
        Self {
            arm,
            against,
            scenarios: &[5],
            repeats: 1,
            limit: 20,
            early_stop: true,
            lost_failures: 0.0,
            mistakes: None,
            cost: None,
        }
    }

    pub fn tasks(&self) -> u32 {
        self.scenarios.iter().sum()
    }

    pub fn effect(&self) -> f64 {
        let tasks = self.scenarios.iter().flat_map(|&tasks| 0..tasks);
        tasks.map(|task| self.arm.rate(task) - self.against.rate(task)).sum::<f64>() / f64::from(self.tasks())
    }

    pub fn is_redrawn(&self) -> bool {
        self.arm.is_redrawn() || self.against.is_redrawn()
    }

    pub fn schedule(&self) -> Schedule {
        Schedule::new(self.limit, self.early_stop, self.is_redrawn())
    }

    /// Plays rounds until a look says stop, as the runner does.
    pub fn run(&self, random: &mut SmallRng) -> Run {
        let schedule = self.schedule();
        let mut outcomes = self.no_outcomes();
        let mut rounds = 0;
        loop {
            rounds += 1;
            self.play(rounds, &mut outcomes, random);
            if schedule.is_look(rounds) {
                let conclusion = decide(&outcomes, RULE, &schedule, rounds);
                if conclusion.stop {
                    return Run { outcomes, schedule, rounds, conclusion };
                }
            }
        }
    }

    /// Whether an effect shows at any look of a schedule. No rule for stopping can find one more often.
    pub fn ever_declares(&self, schedule: &Schedule, random: &mut SmallRng) -> bool {
        let mut outcomes = self.no_outcomes();
        (1..=schedule.limit()).any(|round| {
            self.play(round, &mut outcomes, random);
            schedule.is_look(round) && decide(&outcomes, RULE, schedule, round).verdict.is_an_effect()
        })
    }

    fn no_outcomes(&self) -> Outcomes {
        let empty = || Sample {
            pairs: Vec::new(),
            arm_redrawn: self.arm.is_redrawn(),
            against_redrawn: self.against.is_redrawn(),
        };
        Outcomes {
            passed: empty(),
            mistakes: self.mistakes.map(|_| empty()),
            cost: self.cost.map(|_| empty()),
            ..Outcomes::default()
        }
    }

    fn play(&self, round: u32, outcomes: &mut Outcomes, random: &mut SmallRng) {
        for (scenario, &tasks) in (0..).zip(self.scenarios) {
            let notes = [self.arm.draw(random), self.against.draw(random)];
            let slips = self.mistakes.map(|[against, arm]| [arm.draw(random), against.draw(random)]);
            for task in (0..self.repeats).flat_map(|_| 0..tasks) {
                let mut toss = |notes: [Notes; 2]| notes.map(|notes| f64::from(random.random_bool(notes.rate(task))));
                let (passes, mistakes) = (toss(notes), slips.map(toss));
                let lost = passes[0] == 0.0 && random.random_bool(self.lost_failures);
                let costs = self.cost.map(|factor| [factor, 1.0].map(|factor| factor * cost(random)));
                let samples = [Some(&mut outcomes.passed), outcomes.mistakes.as_mut(), outcomes.cost.as_mut()];
                for (sample, values) in samples.into_iter().zip([Some(passes), mistakes, costs]) {
                    let Some((sample, [arm, against])) = sample.zip(values) else { continue };
                    sample.pairs.push(Pair {
                        scenario,
                        task,
                        round,
                        arm: (!lost).then_some(arm),
                        against: Some(against),
                    });
                }
            }
        }
        outcomes.each_mistake = outcomes.mistakes.iter().cloned().collect();
    }
}

/// Log-normal, by the Box-Muller transform.
pub fn cost(random: &mut SmallRng) -> f64 {
    let normal =
        (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt() * (std::f64::consts::TAU * random.random::<f64>()).cos();
    (COST_SPREAD * normal).exp()
}

impl Run {
    pub fn trials(&self) -> f64 {
        2.0 * self.outcomes.passed.pairs.len() as f64
    }

    pub fn declared_effect(&self) -> bool {
        self.conclusion.verdict.is_an_effect()
    }
}

pub fn covers(interval: Option<[f64; 2]>, truth: f64) -> bool {
    interval.is_none_or(|[low, high]| low - 1e-9 <= truth && truth <= high + 1e-9)
}
