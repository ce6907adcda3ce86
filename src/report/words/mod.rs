//! The report's sentences. Every format takes them from here, as plain text that it must escape.

mod facts;
mod gates;
mod verdict;
mod worth;

pub use self::facts::{broken_link, cures, fact, fact_name, facts_held, nights, passes_by_night};
pub use self::gates::{baseline, baseline_details, gate, gates};
use self::verdict::fallen;
pub use self::verdict::{differences, evidence, verdict, verdict_name, verdict_parts};
pub use self::worth::payback;
use self::worth::worth;
use super::{Report, figures};
use crate::record::StopReason;
use crate::text::{count, excerpt};

/// How many distinct errors or warnings are spelt out.
const MOST_CAUSES: usize = 3;

pub fn title(report: &Report) -> String {
    let (rounds, limit) = (report.rounds, count(report.round_limit, "round"));
    let progress = match (&report.shard, &report.stopped) {
        (Some(shard), _) => format!("shard {shard}, {rounds} of {limit}"),
        (None, Some(_)) => format!("incomplete after {rounds} of {limit}"),
        (None, None) if !report.complete => format!("incomplete, with errors, after {rounds} of {limit}"),
        (None, None) if rounds < report.round_limit => format!("stopped after {rounds} of {limit}"),
        (None, None) => limit,
    };
    let parts = [&report.suite, &report.agent, &progress];
    parts.into_iter().filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>().join(" · ")
}

/// What must be known before the verdict is read.
pub fn caveats(report: &Report) -> Vec<String> {
    let prompts = report.arms.iter().filter(|arm| arm.own_system).map(|arm| {
        format!("The arm {} has its own system prompt, so this compares prompts and not only notes.", arm.name)
    });
    let unreviewed = report.arms.iter().filter(|arm| arm.reviews > 0 && arm.reviews_failed == arm.reviews);
    let unreviewed =
        unreviewed.map(|arm| format!("Every review for the arm {} failed, so its notes were never changed.", arm.name));
    let trials: usize = report.arms.iter().map(|arm| arm.scored()).sum();
    let stuck = report.unfinished.first().filter(|_| report.unfinished.values().sum::<usize>() == trials);
    let stuck = stuck.map(|(cause, _)| format!("The agent finished no trial: {}", excerpt(cause, 400)));
    let regraded =
        report.regraded.then(|| "Regraded. Checks that were edited to suit the results can make any verdict.".into());
    let open =
        (report.sandbox == dreamcheck_sandbox::SandboxKind::None).then(|| "Trials ran without a sandbox.".into());
    prompts
        .chain(stuck)
        .chain(unreviewed)
        .chain(report.stopped.as_ref().map(stop))
        .chain(open)
        .chain(regraded)
        .collect()
}

/// What follows the verdict: the tasks that it hides, the score by scenario, and whether the review pays.
pub fn upshot(report: &Report) -> Vec<String> {
    let fallen = report.comparisons.first().and_then(fallen);
    let scores = report.arms.iter().filter_map(|arm| Some(format!("{} {}", arm.name, arm.scenarios_passed?)));
    let scenarios = list(scores.collect())
        .map(|scores| format!("Scenarios with every trial passed, of {}: {scores}.", report.scenarios));
    fallen.into_iter().chain(scenarios).chain(worth(report)).collect()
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
        lines.extend((others > 0).then(|| line(others, "other causes")));
    }
    let unjudged = count(report.awaiting_judge as u64, "set");
    lines.extend(
        (report.awaiting_judge > 0).then(|| format!("The judge gave no answer on the facts in {unjudged} of notes.")),
    );
    let unread = &report.session_warnings;
    lines.extend(unread.iter().take(MOST_CAUSES).map(|warning| format!("In the sessions, {}", excerpt(warning, 400))));
    lines.extend(
        (unread.len() > MOST_CAUSES).then(|| format!("report.json has all {} warnings on the sessions.", unread.len())),
    );
    let unknown = report.arms.iter().filter(|arm| arm.mistakes_unknown > 0);
    lines.extend(unknown.map(|arm| {
        format!("Under {}, {} could not be told either way.", arm.name, count(arm.mistakes_unknown as u64, "mistake"))
    }));
    lines
}

/// Everything that is said after the tables of the deciding comparison.
pub fn details(report: &Report) -> Vec<String> {
    let payback = report.comparisons.first().into_iter().flat_map(payback);
    evidence(report).into_iter().chain(payback).chain(uncached(report)).collect()
}

/// Whichever arm runs first pays to fill a cache, so the bill alone is no fair comparison.
pub fn uncached(report: &Report) -> Option<String> {
    let was_cached = report.arms.iter().any(|arm| arm.cost_usd != arm.uncached_cost_usd);
    let costs = report
        .arms
        .iter()
        .filter(|_| was_cached)
        .map(|arm| format!("{} under {}", figures::dollars(arm.per_trial(arm.uncached_cost_usd)), arm.name));
    Some(format!("With nothing cached, a task would cost {}.", list(costs.collect())?))
}

/// All that the run spent, line by line.
pub fn spending(report: &Report) -> String {
    let lines = report.spending.lines().into_iter().filter(|(_, spend)| *spend != Default::default());
    let lines: Vec<_> = lines.map(|(name, spend)| format!("{name} {}", figures::spend(spend))).collect();
    let total = match (report.total.cost_usd, report.total.tokens) {
        _ if report.total == Default::default() => "No request was charged".into(),
        (Some(_), _) => format!("The run cost {}", figures::spend(report.total)),
        (None, Some(_)) => format!("The run used {}, at an unknown cost", figures::spend(report.total)),
        (None, None) => "The run's total cost is unknown".into(),
    };
    let is_telling = lines.len() > 1 && lines.iter().any(|line| !line.ends_with(figures::UNKNOWN));
    let lines = if is_telling { format!(": {}", lines.join(", ")) } else { String::new() };
    let missed =
        if report.was_interrupted { " Requests that an interruption cut off may have been billed too." } else { "" };
    format!("{total}{lines}.{missed}")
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
pub fn list(mut parts: Vec<String>) -> Option<String> {
    let last = parts.pop()?;
    Some(if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) })
}

/// A list that gives up after a few names.
fn short_list(mut names: Vec<String>) -> Option<String> {
    const MOST: usize = 8;
    if names.len() > MOST {
        let others = names.len() - (MOST - 1);
        names.splice(MOST - 1.., [format!("{others} more")]);
    }
    list(names)
}
