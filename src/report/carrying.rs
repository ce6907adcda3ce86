//! What an arm's longer notes add to every task, measured from the prompts of paired trials.

use super::comparisons::difference;
use super::worth::FairPrices;
use crate::model::Prompts;
use crate::record::{Experiment, Trial};
use crate::stats::{Scale, mean};

/// Negative if the notes are shorter.
pub struct Carrying {
    pub tokens: Option<f64>,
    pub usd: Option<f64>,
}

impl Carrying {
    pub fn of(experiment: &Experiment, prices: FairPrices) -> Self {
        let pairs = experiment.pairs();
        let pairs: Vec<_> =
            pairs.filter_map(|(arm, against)| arm.prompts.as_ref().zip(against.prompts.as_ref())).collect();
        let more =
            |measure: &dyn Fn(&Trial) -> Option<f64>| Some(difference(experiment, Scale::Amount, measure)?.value);
        let (tokens, usd) = match mean(pairs.iter().map(|(arm, against)| in_opening(arm, against))) {
            None => {
                let estimate = more(&|trial| prices.dollars(**trial.carrying.as_ref()?));
                // Of an agent that states only its cost, all that it costs more is put down to its notes.
                let dearer = || Some(more(&|trial| prices.dollars(trial.spend))?.max(0.0));
                let tokens = more(&|trial| trial.carrying.as_ref()?.token_count());
                (tokens, if tokens.is_some() { estimate } else { dearer() })
            }
            Some(opening) => {
                // Notes that are fetched on the way cannot be told from the work, so they are only ever a cost.
                let tokens = mean(pairs.iter().map(|(arm, against)| in_all(arm, against))).map(|all| all.max(opening));
                let price = mean(pairs.iter().filter_map(|(arm, _)| arm.usd_per_token));
                (tokens, tokens.zip(price).map(|(tokens, price)| tokens * price * prices.billed_share))
            }
        };
        Self { tokens, usd: usd.or_else(|| Some(tokens? * prices.usd_per_token?)) }
    }
}

/// The first prompts of a pair differ in their notes alone, and every later one repeats them.
fn in_opening(arm: &Prompts, against: &Prompts) -> f64 {
    let first = |prompts: &Prompts| prompts.tokens.first().copied().unwrap_or_default() as f64;
    (first(arm) - first(against)) * arm.tokens.len() as f64
}

fn in_all(arm: &Prompts, against: &Prompts) -> f64 {
    arm.tokens.iter().zip(&against.tokens).map(|(&arm, &against)| arm as f64 - against as f64).sum()
}
