//! The report's sentences. Every format takes them from here, as plain text that it must escape.

mod facts;
mod gates;
mod measures;
mod spending;
mod verdict;
mod worth;

use std::fmt::Display;

use dreamcheck_sandbox::SandboxKind;
use itertools::{Itertools, chain};

pub use self::facts::{broken_link, cures, fact, fact_name, facts_held, nights, passes_by_night, readings, standing};
pub use self::gates::{baseline, baseline_details, gate, gate_parts, other_gates};
pub use self::measures::{figure, harm, harmed_tasks, no_harm, task_harm};
pub use self::spending::{spending, uncached};
pub use self::verdict::{evidence, how_to_settle, verdict, verdict_name, verdict_parts};
pub use self::worth::{alternatives, payback, worth};
use super::{ArmTotals, Report};
use crate::record::{Mode, StopReason};
use crate::report::Comparison;
use crate::stats::{Reason, Verdict};
use crate::text::{count, excerpt};

/// How many distinct errors or warnings are spelt out.
const MOST_CAUSES: usize = 3;

pub fn title(report: &Report) -> String {
    let (rounds, limit) = (report.rounds, count(report.round_limit, "round"));
    let progress = match (&report.shard, &report.stopped) {
        (Some(shard), _) => format!("shard {shard}, {rounds} of {limit}"),
        (None, Some(_)) if report.going_on => format!("under way, after {rounds} of {limit}"),
        (None, Some(_)) => format!("incomplete after {rounds} of {limit}"),
        (None, None) if !report.complete => format!("incomplete, with errors, after {rounds} of {limit}"),
        (None, None) if rounds < report.round_limit => format!("{rounds} of {limit} needed"),
        (None, None) => limit,
    };
    let revision = report.revision.as_ref().map(|commit| format!("base {commit:.9}")).unwrap_or_default();
    let parts = [&report.suite, &report.agent, &revision, &progress];
    parts.into_iter().filter(|part| !part.is_empty()).join(" · ")
}

/// What must be known before the verdict is read.
pub fn caveats(report: &Report) -> Vec<String> {
    let mut lines = Vec::from_iter(stopped(report));
    for ArmTotals { name, .. } in report.arms.iter().filter(|arm| arm.own_system) {
        lines.push(format!("The arm {name} has its own system prompt, so this compares prompts and not only notes."));
    }
    if let Some((cause, _)) = report.unfinished.first()
        && report.unfinished.values().sum::<usize>() == report.arms.iter().map(ArmTotals::scored).sum::<usize>()
    {
        lines.push(format!("The agent finished no trial: {}", excerpt(cause, 400)));
    }
    for arm in report.arms.iter().filter(|arm| arm.reviews_failed * 2 > arm.reviews) {
        let cause = report.review_failures.first().map(|(cause, _)| format!(": {}", excerpt(cause, 400)));
        let ArmTotals { name, reviews, reviews_failed: failed, .. } = arm;
        let which = if failed == reviews { "Every review".into() } else { format!("{failed} of {reviews} reviews") };
        lines.push(format!("{which} for the arm {name} failed{}", cause.unwrap_or_default()));
    }
    if let Some(Comparison { arm, conclusion, .. }) = report.comparisons.first()
        && conclusion.reason == Some(Reason::ReviewChangedNothing)
        && conclusion.verdict != Verdict::Inconclusive
    {
        lines.push(format!("No review changed anything, so this compares the notes that the arm {arm} started with."));
    }
    if report.sandbox == SandboxKind::None {
        lines.push("Trials ran without a sandbox.".into());
    }
    if report.regraded {
        lines.push("Regraded. Checks that were edited to suit the results can make any verdict.".into());
    }
    lines
}

/// Why the run has rounds still due.
pub fn stopped(report: &Report) -> Option<String> {
    let going_on = report.going_on.then(|| "The run is still going on.".into());
    going_on.or_else(|| spending::budget_stop(report)).or_else(|| report.stopped.as_ref().map(stop))
}

/// What follows the verdict: the tasks that got worse, the passes to doubt, and whether the review pays.
pub fn upshot(report: &Report) -> Vec<String> {
    let harmed = report.comparisons.first().and_then(harmed_tasks);
    chain!(harmed, doubts(report), worth(report), how_to_settle(report)).collect()
}

pub fn scenarios(report: &Report) -> Option<String> {
    let score = |arm: &ArmTotals| Some(format!("{} under {}", arm.scenarios_passed?, arm.name));
    Some(format!(
        "Of {} scenarios, every trial passed in {}.",
        report.scenarios,
        list(report.arms.iter().filter_map(score))?
    ))
}

/// What is most worth doing after reading the report. `run` is the run's folder, as it is typed.
pub fn next_step(report: &Report, run: &str) -> String {
    let deciding = report.comparisons.first();
    let has_moved = deciding.is_some_and(|it| it.conclusion.verdict.is_an_effect() || it.does_harm());
    let fell = report.baseline.as_ref().filter(|baseline| baseline.failed);
    match fell {
        _ if report.going_on => format!("For the rest, run this later: dreamcheck report {run}"),
        _ if !report.complete => how_to_resume(report, Some(run)),
        _ if report.shard.is_some() => "Merge the shards for a verdict: dreamcheck report SHARD...".into(),
        Some(baseline) => {
            format!("Undo the change, or accept it: dreamcheck report {run} --save-baseline {}", baseline.name)
        }
        _ if has_moved => format!("Find the change that did it: dreamcheck explain {run}"),
        _ if report.mode == Mode::ReviewsOnly => {
            "To see whether the agent acts on these notes, `dreamcheck run` the suite.".into()
        }
        _ => format!("Read the trials: dreamcheck show {run}"),
    }
}

/// `out` is the run's folder, unless the command already names it.
pub fn how_to_resume(report: &Report, out: Option<&str>) -> String {
    let cap = if report.total.worst_usd().is_some() { "--budget" } else { "--budget or [run] budget_tokens" };
    let budget = (report.stopped == Some(StopReason::Budget)).then(|| format!("a higher {cap}"));
    let with = list(chain(out.map(|out| format!("--out {out}")), budget)).map(|changes| format!(" with {changes}"));
    match report.stopped {
        Some(StopReason::Fatal(_)) => {
            format!("If that can be put right, resume: run the same command{}", with.unwrap_or_default())
        }
        _ => format!("To resume, run the same command{}", with.unwrap_or_default()),
    }
}

/// The passing answers that a person should read, since the verdict counts them as right.
fn doubts(report: &Report) -> impl Iterator<Item = String> {
    report.doubtful_passes.iter().take(MOST_CAUSES).filter_map(|(doubt, trials)| {
        let (many, trials) = (trials.len(), short_list(trials.clone())?);
        Some(format!("{} passed with an answer that {doubt}: {trials}.", count(many as u64, "trial")))
    })
}

pub fn stop(stop: &StopReason) -> String {
    match stop {
        StopReason::Budget => "The run stopped at its budget.".into(),
        StopReason::Fatal(cause) => format!("The run stopped: {}.", cause.trim_end_matches('.')),
        StopReason::Interrupted | StopReason::Finished => "The run was interrupted.".into(),
    }
}

/// Errors, failed reviews and whatever else the figures leave out.
pub fn problems(report: &Report) -> Vec<String> {
    let groups = [
        (&report.errors, "trial", "ended in error, and is left out"),
        (&report.unfinished, "trial", "failed without finishing"),
        (&report.review_failures, "review", "failed, and changed nothing"),
        (&report.warnings, "trial", "gave a warning"),
    ];
    let mut lines = Vec::new();
    for (causes, noun, what) in groups {
        let line = |times: usize, cause: &str| {
            let what = if times == 1 { what.to_owned() } else { what.replace(" is ", " are ") };
            format!("{} {what}: {}", count(times as u64, noun), excerpt(cause, 400))
        };
        lines.extend(causes.iter().take(MOST_CAUSES).map(|(cause, &times)| line(times, cause)));
        let others: usize = causes.values().skip(MOST_CAUSES).sum();
        if others > 0 {
            lines.push(line(others, "other causes"));
        }
    }
    if report.awaiting_judge > 0 {
        let unjudged = count(report.awaiting_judge as u64, "set");
        lines.push(format!("The judge gave no answer on the facts in {unjudged} of notes."));
    }
    let unread = &report.session_warnings;
    lines.extend(unread.iter().take(MOST_CAUSES).map(|warning| format!("In the sessions, {}", excerpt(warning, 400))));
    if unread.len() > MOST_CAUSES {
        lines.push(format!("report.json has all {} warnings on the sessions.", unread.len()));
    }
    for arm in report.arms.iter().filter(|arm| arm.mistakes_unknown > 0) {
        let mistakes = count(arm.mistakes_unknown as u64, "mistake");
        lines.push(format!("Under {}, {mistakes} could not be told either way.", arm.name));
    }
    lines
}

/// Everything that is said after the tables of the deciding comparison.
pub fn details(report: &Report) -> Vec<String> {
    let payback = report.comparisons.first().into_iter().flat_map(payback);
    chain!(evidence(report), payback, uncached(report)).collect()
}

/// What the verdict does not claim.
pub fn scope(report: &Report) -> Option<&'static str> {
    let arm = report.arm(&report.comparisons.first()?.arm)?;
    Some(if arm.reviews > 0 && !arm.redrawn {
        "The verdict is about these tasks, this agent and the notes of this one review."
    } else {
        "The verdict is about these tasks and this agent, not about tasks in general."
    })
}

/// "a, b and c".
pub fn list(parts: impl IntoIterator<Item = impl Display>) -> Option<String> {
    let mut parts: Vec<_> = parts.into_iter().map(|part| part.to_string()).collect();
    let last = parts.pop()?;
    Some(if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) })
}

/// As [`list`], but a long one ends in "and 5 more".
fn short_list(names: Vec<String>) -> Option<String> {
    shortened_list(names, 8)
}

fn shortened_list(mut names: Vec<String>, most: usize) -> Option<String> {
    if names.len() > most {
        let others = names.len() - (most - 1);
        names.splice(most - 1.., [format!("{others} more")]);
    }
    list(names)
}
