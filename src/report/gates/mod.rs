//! What a run is held against: a baseline, and the requirements of `--require`.

mod baseline;
mod evidence;
mod length;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

pub use self::baseline::{BaselineComparison, BaselineTask};
use super::{ArmTotals, Comparison, Report, words};
use crate::record::{Baseline, Gates, Header, Requirement, RunState};
use crate::stats::Verdict;

/// No gate passes on a run that is no evidence.
#[derive(Serialize)]
pub struct GateResult {
    /// "baseline", "helps", "facts" or "no-harm".
    pub name: &'static str,
    pub passed: bool,
    pub because: String,
}

impl Gates {
    /// Refuses a gate that could not mean anything.
    pub fn check(&self, header: &Header) -> Result<()> {
        if !self.is_empty() {
            ensure!(header.shard.is_none(), "one shard cannot be gated; give every shard to `dreamcheck report`");
        }
        for requirement in &self.required {
            match requirement {
                Requirement::Helps => ensure!(header.against().is_some(), "--require helps needs tasks and two arms"),
                Requirement::NoHarm => {
                    ensure!(header.against().is_some(), "--require no-harm needs tasks and two arms")
                }
                Requirement::Facts => ensure!(!header.facts.is_empty(), "--require facts needs a [facts.NAME] table"),
            }
        }
        self.baseline.as_ref().map_or(Ok(()), |(name, baseline)| baseline::ensure_comparable(name, baseline, header))
    }

    /// Refuses a run that is too short to make a baseline, whatever its results.
    pub fn check_before_saving(header: &Header) -> Result<()> {
        let at_best = baseline::one_perfect_round(header).repeated_to(length::rounds_of(header));
        length::ensure_makes_a_baseline(&at_best, header)
    }

    /// The run as a baseline, if it is one that a later run could fail against.
    pub fn baseline_of(state: &RunState) -> Result<Baseline> {
        let (baseline, header) = (Baseline::of(state)?, &state.header);
        evidence::ensure_experiment(state, &header.compare.arm)?;
        length::ensure_makes_a_baseline(&baseline::history(&baseline, header), header)?;
        Ok(baseline)
    }

    pub fn apply(&self, report: &mut Report, state: &RunState) {
        let header = &state.header;
        let mut add = |name, other_arm: Option<&str>, result: Result<String>| {
            let mut arms = std::iter::once(&*header.compare.arm).chain(other_arm);
            let result = arms.try_for_each(|arm| evidence::ensure_experiment(state, arm)).and(result);
            let passed = result.is_ok();
            report.gates.push(GateResult { name, passed, because: result.unwrap_or_else(|why| why.to_string()) });
        };
        if let Some((name, baseline)) = &self.baseline {
            let comparison = report.baseline.insert(baseline::compare(name, baseline, state));
            let comparable = baseline::ensure_comparable(name, baseline, header);
            add("baseline", None, comparable.and_then(|()| no_drop(comparison)));
        }
        let verdict = report.comparisons.first().map_or(Verdict::Inconclusive, |deciding| deciding.conclusion.verdict);
        for requirement in &self.required {
            match requirement {
                Requirement::Helps => add("helps", header.against(), helps(verdict)),
                Requirement::NoHarm => {
                    add("no-harm", header.against(), no_harm(report.comparisons.first(), &report.arms))
                }
                Requirement::Facts => add("facts", None, evidence::facts_hold(state, &report.facts)),
            }
        }
    }
}

fn no_drop(comparison: &BaselineComparison) -> Result<String> {
    let because = words::baseline(comparison);
    ensure!(!comparison.failed, because);
    Ok(because)
}

fn helps(verdict: Verdict) -> Result<String> {
    let because = format!("the verdict is {}", words::verdict_name(verdict));
    ensure!(verdict == Verdict::Helps, because);
    Ok(because)
}

fn no_harm(comparison: Option<&Comparison>, arms: &[ArmTotals]) -> Result<String> {
    let comparison = comparison.context("there is nothing to compare")?;
    ensure!(!comparison.does_harm(), words::harm(comparison));
    let before = arms.iter().find(|arm| arm.name == comparison.against).context("there is nothing to compare")?;
    let has_passed = arms.iter().any(|arm| arm.passed > 0 && [&comparison.arm, &before.name].contains(&&arm.name));
    ensure!(has_passed, "no trial passed under either arm, so no harm could show; fix the tasks");
    ensure!(
        comparison.is_settled_on_all,
        "the run ended on another measure before harm could show; use --no-early-stop"
    );
    Ok(words::no_harm(comparison, before))
}
