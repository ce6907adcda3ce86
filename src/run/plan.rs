//! From a suite and the command line to the settings of one run.

use anyhow::{Result, anyhow, ensure};

use crate::model::{Budget, Provider};
use crate::record::Shard;
use crate::stats::Schedule;
use crate::suite::{Jobs, Rounds, Suite, Usd};

const DEFAULT_ROUNDS: u32 = 20;
const DEFAULT_USD: f64 = 10.0;
const DEFAULT_UNPRICED_TOKENS: u64 = 10_000_000;

/// How to carry out a run. Anything absent comes from the suite.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The most rounds to run.
    pub rounds: Option<u32>,
    /// Trials and reviews at once.
    pub jobs: Option<u32>,
    /// The run stops when it has spent this much.
    pub budget_usd: Option<f64>,
    /// Run every round, and look at the results once.
    pub no_early_stop: bool,
    /// Run only this share of the rounds. It parses from `"2/8"`.
    pub shard: Option<Shard>,
}

pub struct Plan {
    pub schedule: Schedule,
    /// Either arm of the deciding comparison gets a fresh review each round.
    pub redrawn: bool,
    pub stops_without_experiment: bool,
    pub jobs: u32,
    pub budget: Budget,
    pub shard: Option<Shard>,
}

impl Plan {
    pub fn new(suite: &Suite, options: &Options) -> Result<Self> {
        let settings = &suite.run;
        let rounds = options.rounds.or(settings.rounds.map(|rounds| rounds.0)).unwrap_or(DEFAULT_ROUNDS);
        // The options are checked here too, since the library's callers have no command line to do it.
        Rounds::try_from(i64::from(rounds)).map_err(|error| anyhow!("rounds: {error}"))?;
        if let Some(jobs) = options.jobs {
            Jobs::try_from(i64::from(jobs)).map_err(|error| anyhow!("jobs: {error}"))?;
        }
        if let Some(usd) = options.budget_usd {
            Usd::try_from(usd).map_err(|error| anyhow!("budget: {error}"))?;
        }
        let scenario = &suite.scenarios[0];
        if let Some(shard) = options.shard {
            ensure!(
                shard.of <= rounds,
                "{} shards are more than the {rounds} rounds; use fewer, or more --rounds",
                shard.of
            );
            let reviews_once = scenario.arms.iter().any(|arm| arm.review.as_ref().is_some_and(|review| review.once));
            ensure!(
                !reviews_once,
                "shards cannot share a `once` review; save it with `dreamcheck review --output DIR` and name DIR as the arm's notes"
            );
        }
        let is_compared = |name| name == &suite.compare.arm || Some(name) == suite.compare.against.as_ref();
        let redrawn = scenario.arms.iter().any(|arm| is_compared(&arm.name) && scenario.is_redrawn(arm));
        let cap = options.budget_usd.or(settings.budget_usd.map(|usd| usd.0));
        let stops_early = !options.no_early_stop && options.shard.is_none();
        Ok(Self {
            schedule: Schedule::new(rounds, stops_early, redrawn),
            stops_without_experiment: stops_early,
            redrawn,
            jobs: options.jobs.or(settings.jobs.map(|jobs| jobs.0)).unwrap_or_else(|| default_jobs(suite)),
            budget: Budget {
                usd: cap.unwrap_or(DEFAULT_USD),
                unpriced_tokens: settings.budget_tokens.map_or(DEFAULT_UNPRICED_TOKENS, u64::from),
                is_users_cap: cap.is_some(),
            },
            shard: options.shard.filter(|shard| shard.of > 1),
        })
    }
}

fn default_jobs(suite: &Suite) -> u32 {
    match suite.models().first().map(|spec| spec.name.provider()) {
        // The in-process model is fastest with a full batch.
        Some(Provider::Local) => 32,
        // Ollama answers one request at a time, and a wait in its queue would be timed as work.
        Some(Provider::Ollama) => 1,
        _ => 4,
    }
}
