//! What it will cost to reach the first possible verdict, going by what the first round has cost so far.

use super::{Mode, Outcome, RunState, SnapshotKey};
use crate::model::{Budget, BudgetUse, Spend};

/// Fewer trials than this say nothing of a round, since one of them may have run away.
const ENOUGH_TRIALS: usize = 4;
/// Later rounds may by chance cost only this share of the first.
const LATER_SHARE: f64 = 0.9;

/// Work that is not done yet counts as nothing, so until the round is whole this is too low.
#[derive(Clone, Copy, Debug)]
pub struct Projection {
    /// The rounds up to the first look.
    pub rounds: u32,
    /// What is paid once for all rounds.
    pub once: BudgetUse,
    /// What is paid in each round.
    pub reviews: BudgetUse,
    pub trials: BudgetUse,
    /// The part of `trials` that went to fill a cache, which later rounds may only read.
    pub warming: f64,
    /// Every trial of the first round has a result.
    pub is_whole: bool,
}

impl Projection {
    pub fn total(&self) -> BudgetUse {
        self.once + (self.reviews + self.trials).times(self.rounds.into())
    }

    pub fn is_beyond(&self, budget: Budget) -> bool {
        let later =
            (self.reviews + self.trials.times(1.0 - self.warming)).times(LATER_SHARE * f64::from(self.rounds - 1));
        budget.share(self.once + self.reviews + self.trials + later) > 1.0
    }
}

impl RunState {
    /// Absent for a run that has no trials, or has had its first look.
    pub fn projection(&self) -> Option<Projection> {
        let header = &self.header;
        let (first, look) = (header.rounds().next()?, *header.schedule.looks().first()?);
        let rounds = header.rounds().take_while(|&round| round <= look).count() as u32;
        if header.mode() == Mode::ReviewsOnly || header.regraded || rounds == 0 || self.is_whole(header.last_of(rounds))
        {
            return None;
        }
        let reviews_in = |round| {
            let nights = self.snapshots.values().filter(|notes| notes.key.round == round && notes.key.night > 0);
            nights
                .flat_map(|night| [night.review.as_ref().map(|it| it.spend), night.judge_spend])
                .flatten()
                .map(BudgetUse::from)
                .sum()
        };
        // An error may have cost far less than a trial does, or far more.
        let trials_in = |round| {
            let so_far = self.trials.values().take_while(move |trial| trial.key.round <= round);
            so_far.filter(move |trial| trial.key.round == round && trial.grades.outcome != Outcome::Error)
        };
        let cost_of = |round| -> BudgetUse {
            trials_in(round)
                .flat_map(|trial| [Some(trial.spend), trial.judge_spend])
                .flatten()
                .map(BudgetUse::from)
                .sum()
        };
        let results = trials_in(first).filter(|trial| trial.key.decides()).count();
        let is_whole = results == header.trials_per_round();
        let trials = cost_of(first);
        let warming: f64 = trials_in(first).map(|trial| warming_usd(trial.spend)).sum();
        Some(Projection {
            warming: warming / trials.usd.max(f64::MIN_POSITIVE),
            rounds,
            once: cost_of(SnapshotKey::EVERY_ROUND) + reviews_in(SnapshotKey::EVERY_ROUND),
            reviews: reviews_in(first),
            trials: if is_whole || results >= ENOUGH_TRIALS { trials } else { BudgetUse::default() },
            is_whole,
        })
    }

    /// Whether the budget is known to end before the first look, so that to go on would buy no answer.
    pub fn is_out_of_reach(&self) -> bool {
        let Some(budget) = self.budget else { return false };
        // No round costs more than all that has been spent, so most runs need no projection.
        let could_be = budget.share(self.spent.times(self.header.schedule.looks()[0].into())) > 1.0;
        could_be && self.projection().is_some_and(|projection| projection.rounds > 1 && projection.is_beyond(budget))
    }
}

/// The most that a trial paid for a cache which it wrote more than it read.
fn warming_usd(spend: Spend) -> f64 {
    let tokens = spend.tokens.filter(|tokens| tokens.cache_write > tokens.cache_read);
    tokens.map_or(0.0, |tokens| {
        spend.known_usd() * tokens.cache_write as f64 / (tokens.total() - tokens.cache_read) as f64
    })
}
