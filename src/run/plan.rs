//! From a suite and the command line to the settings of one run.

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use dreamcheck_sandbox::Network;

use super::Lab;
use crate::model::{Budget, Provider};
use crate::record::{ArmInfo, Control, FORMAT, FactInfo, Header, Shard, TaskInfo};
use crate::stats::Schedule;
use crate::suite::{Arm, Jobs, Rounds, Suite, Usd};

const DEFAULT_ROUNDS: u32 = 20;
const DEFAULT_BUDGET: Budget = Budget { usd: 10.0, unpriced_tokens: 10_000_000 };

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
    pub jobs: u32,
    pub budget: Budget,
    shard: Option<Shard>,
    /// The suite's own seed. Without one a new run draws its own, and a resumed one keeps it.
    pub(super) seed: Option<u64>,
    /// The user set a cap in dollars, which must then be enforced or refused.
    pub(super) capped: bool,
    /// Programs can spend where no meter sees it, so under a cap they must say what they spent.
    pub(super) needs_stated_costs: bool,
}

impl Plan {
    pub fn new(suite: &Suite, options: &Options) -> Result<Self> {
        let settings = &suite.run;
        let rounds = options.rounds.or(settings.rounds.map(|rounds| rounds.0)).unwrap_or(DEFAULT_ROUNDS);
        // A caller of the library has had no command line to check these.
        Rounds::try_from(i64::from(rounds)).map_err(|error| anyhow!("rounds: {error}"))?;
        options
            .jobs
            .map(|jobs| Jobs::try_from(i64::from(jobs)))
            .transpose()
            .map_err(|error| anyhow!("jobs: {error}"))?;
        options.budget_usd.map(Usd::try_from).transpose().map_err(|error| anyhow!("budget: {error}"))?;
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
        let is_compared =
            |arm: &&Arm| arm.name == suite.compare.arm || Some(&arm.name) == suite.compare.against.as_ref();
        let redrawn = scenario.arms.iter().filter(is_compared).any(|arm| scenario.is_redrawn(arm));
        let cap = options.budget_usd.or(settings.budget_usd.map(|usd| usd.0));
        Ok(Self {
            schedule: Schedule::new(rounds, !options.no_early_stop && options.shard.is_none(), redrawn),
            redrawn,
            jobs: options.jobs.or(settings.jobs.map(|jobs| jobs.0)).unwrap_or_else(|| default_jobs(suite)),
            budget: Budget {
                usd: cap.unwrap_or(DEFAULT_BUDGET.usd),
                unpriced_tokens: settings.budget_tokens.map_or(DEFAULT_BUDGET.unpriced_tokens, u64::from),
            },
            shard: options.shard.filter(|shard| shard.of > 1),
            seed: settings.seed,
            capped: cap.is_some(),
            needs_stated_costs: cap.is_some() && suite.sandbox.network == Network::All,
        })
    }

    /// Refuses a cap in dollars that could not be enforced.
    pub fn check_budget(&self, lab: &Lab) -> Result<()> {
        let is_billed = |spec: &&_| lab.model(Some(spec)).is_some_and(|model| !model.is_priced());
        let mut models = lab.suite.models().into_iter().filter(|spec| !spec.is_in_process());
        if let Some(unpriced) = models.find(is_billed).filter(|_| self.capped) {
            let name = &unpriced.name;
            bail!(
                "a budget in dollars cannot be enforced, since {name} has no known price; add [prices.\"{name}\"], or use [run] budget_tokens instead"
            );
        }
        Ok(())
    }

    pub fn header(&self, lab: &Lab) -> Header {
        let suite = &lab.suite;
        let scenarios = || suite.scenarios.iter();
        let tasks = scenarios().flat_map(|scenario| {
            scenario.scored_tasks().map(|task| TaskInfo {
                scenario: scenario.name.clone(),
                name: task.name.clone(),
                prompts: task.prompts.clone(),
                mistakes: task.mistakes.keys().cloned().collect(),
            })
        });
        let facts = scenarios().flat_map(|scenario| {
            let facts = scenario.facts.iter();
            facts.map(|(name, fact)| FactInfo {
                scenario: scenario.name.clone(),
                name: name.clone(),
                fact: fact.clone(),
            })
        });
        Header {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            started: jiff::Timestamp::now(),
            suite: suite.name.clone(),
            suite_path: None,
            suite_typed: std::env::current_dir()
                .ok()
                .filter(|here| here.parent().is_some())
                .and_then(|here| Some(suite.file.strip_prefix(here).ok()?.to_owned())),
            warnings: suite.session_warnings(),
            regraded: false,
            agent: describe_agent(suite),
            sandbox: lab.sandbox.kind(),
            seed: self.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            schedule: self.schedule.clone(),
            repeats: suite.repeats(),
            shard: self.shard,
            compare: suite.compare.clone(),
            arms: (0..suite.scenarios[0].arms.len()).map(|index| describe_arm(suite, index)).collect(),
            scenarios: scenarios().map(|scenario| scenario.name.clone()).collect(),
            tasks: tasks.collect(),
            facts: facts.collect(),
            identity: suite.identity(),
        }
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

fn describe_agent(suite: &Suite) -> String {
    let parts = suite
        .agent
        .name()
        .map(str::to_owned)
        .into_iter()
        .chain(suite.models().first().map(|spec| spec.name.to_string()));
    match &suite.model {
        None if suite.agent.name().is_some() => parts.take(1).collect(),
        _ => parts.collect::<Vec<_>>().join(" on "),
    }
}

fn describe_arm(suite: &Suite, index: usize) -> ArmInfo {
    let scenario = &suite.scenarios[0];
    let arm = &scenario.arms[index];
    let against = scenario.arms.iter().find(|other| Some(&other.name) == suite.compare.against.as_ref());
    let control = match arm {
        Arm { review: Some(_), .. } | Arm { declared: Some(_), .. } => None,
        Arm { placebo: Some(_), .. } => Some(Control::Placebo),
        _ if !arm.transcripts.is_empty() => Some(Control::Transcripts),
        _ => suite.scenarios.iter().all(|scenario| scenario.arms[index].notes.is_empty()).then_some(Control::NoNotes),
    };
    ArmInfo {
        name: arm.name.clone(),
        redrawn: scenario.is_redrawn(arm),
        nights: arm.review.as_ref().map_or(0, |review| review.nights.len() as u32),
        own_system: against.is_some_and(|against| against.system != arm.system),
        control,
    }
}

/// The relative path from a folder to a file, unless all that they share is the root.
pub(super) fn way_between(folder: &Path, file: &Path) -> Option<PathBuf> {
    let folder = folder.canonicalize().ok()?;
    let shared = folder.components().zip(file.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    (shared > 1).then(|| up.chain(file.components().skip(shared)).collect())
}
