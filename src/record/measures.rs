//! What a trial comes to in each measure.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Experiment, Trial};
use crate::stats::{Basis, Measure, Outcomes, Sample};

/// What the cost of trials is compared in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CostUnit {
    /// With nothing cached, because whichever arm runs first pays to fill the cache.
    Usd,
    Tokens,
}

impl Trial {
    /// Absent for an error, and where it is unknown.
    pub fn measured(&self, measure: Measure, unit: CostUnit) -> Option<f64> {
        let score = self.score()?;
        match (measure, unit) {
            (Measure::Passed, _) => Some(score),
            (Measure::Mistakes, _) => self.grades.made_a_mistake().map(f64::from),
            (Measure::Cost, CostUnit::Usd) => self.spend.uncached_cost_usd.or(self.spend.cost_usd),
            (Measure::Cost, CostUnit::Tokens) => self.spend.token_count(),
            (Measure::Seconds, _) => Some(self.seconds),
        }
    }

    /// Whether it made this one mistake.
    pub fn made(&self, mistake: &str) -> Option<f64> {
        self.score().and(*self.grades.mistakes.get(mistake)?).map(f64::from)
    }
}

impl Experiment<'_> {
    pub fn outcomes(&self) -> Outcomes {
        let (unit, is_timed) = (self.cost_unit(), self.state.header.compare.measure == Some(Basis::Seconds));
        let of = |measure| move |trial: &Trial| trial.measured(measure, unit);
        let mut mistakes = self.sample(of(Measure::Mistakes));
        mistakes.pairs.retain(|pair| !self.state.header.tasks[pair.task as usize].mistakes.is_empty());
        Outcomes {
            passed: self.sample(Trial::score),
            mistakes: (!mistakes.pairs.is_empty()).then_some(mistakes),
            each_mistake: self.each_mistake(),
            cost: self.amounts(of(Measure::Cost)),
            seconds: is_timed.then(|| self.amounts(of(Measure::Seconds))).flatten(),
        }
    }

    fn each_mistake(&self) -> Vec<Sample> {
        let tasks = &self.state.header.tasks;
        let names: HashMap<_, _> = tasks.iter().map(|task| ((&task.scenario, &task.name), &task.mistakes)).collect();
        let nth = |index: usize| {
            let mut sample =
                self.sample(|trial| trial.made(names.get(&(&trial.key.scenario, &trial.key.task))?.get(index)?));
            sample.pairs.retain(|pair| index < tasks[pair.task as usize].mistakes.len());
            sample
        };
        (0..tasks.iter().map(|task| task.mistakes.len()).max().unwrap_or_default()).map(nth).collect()
    }

    /// Dollars, unless some trial has no price or all of them are free.
    pub fn cost_unit(&self) -> CostUnit {
        let total: Option<f64> = self.results().map(|trial| trial.measured(Measure::Cost, CostUnit::Usd)).sum();
        if total.is_some_and(|total| total > 0.0) { CostUnit::Usd } else { CostUnit::Tokens }
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&Trial, &Trial)> {
        self.state.pairs(self.arm, self.against, self.rounds)
    }

    pub fn sample(&self, measure: impl Fn(&Trial) -> Option<f64>) -> Sample {
        self.state.sample(self.arm, self.against, self.rounds, measure)
    }

    /// `None` if any trial lacks the amount. The rest would be a biased sample, because a crash tends to hide a cost.
    pub fn amounts(&self, amount: impl Fn(&Trial) -> Option<f64>) -> Option<Sample> {
        self.results().all(|trial| amount(trial).is_some()).then(|| self.sample(amount))
    }

    /// Both arms' scored trials, up to a round.
    pub fn trials(&self, last_round: u32) -> impl Iterator<Item = &Trial> {
        self.state.scored(last_round).filter(|trial| trial.key.arm == self.arm || trial.key.arm == self.against)
    }

    fn results(&self) -> impl Iterator<Item = &Trial> {
        self.trials(self.state.header.last_of(self.rounds)).filter(|trial| trial.score().is_some())
    }
}
