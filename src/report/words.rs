//! The report's sentences. Every format takes them from here, as plain text that it must escape.

use super::figures::{self, dollars, number, points, seconds};
use super::{ArmTotals, Chain, Comparison, FactTotals, Link, Report};
use crate::record::Stop;
use crate::sandbox;
use crate::stats::{Reason, Verdict};
use crate::text::{count, excerpt};

/// How many distinct errors or warnings are spelt out.
const MOST_CAUSES: usize = 3;

pub fn title(report: &Report) -> String {
    let (rounds, limit) = (report.rounds, count(report.round_limit, "round"));
    let progress = match (&report.shard, &report.stopped) {
        (Some(shard), _) => format!("shard {shard}, {rounds} of {limit}"),
        (None, Some(_)) => format!("incomplete after {rounds} of {limit}"),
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
    let stop = report.stopped.as_ref().map(|stop| match stop {
        Stop::Budget => "The run stopped at its budget.".into(),
        Stop::Fatal(cause) => format!("The run stopped: {}.", cause.trim_end_matches('.')),
        Stop::Interrupted | Stop::Finished => "The run was interrupted.".into(),
    });
    let open = (report.sandbox == sandbox::Kind::None).then(|| "Trials ran without a sandbox.".into());
    prompts.chain(stop).chain(open).collect()
}

/// The verdict, in a sentence or two.
pub fn verdict(comparison: &Comparison) -> String {
    let Comparison { arm, against, conclusion, .. } = comparison;
    let (Some(effect), Some([low, high])) = (conclusion.effect, conclusion.interval) else {
        return format!("Inconclusive: no whole round has a result under both {arm} and {against} notes.");
    };
    let (effect, low, high) = (points(effect), points(low), points(high));
    let figures = format!("{effect} points over {against} notes (95% interval {low} to {high})");
    let subject = if arm == "reviewed" { "Reviewed notes".into() } else { format!("The {arm} notes") };
    match (conclusion.verdict, conclusion.reason) {
        (Verdict::Helps, _) => format!("{subject} help: {figures}."),
        (Verdict::Hurts, _) => format!("{subject} hurt: {}.", figures.replacen(" over ", " against ", 1)),
        (Verdict::NoEffect, _) => format!("{subject} make no difference that matters: {figures}."),
        (_, Some(Reason::AlwaysPass)) => format!(
            "Inconclusive: {arm} and {against} passed every trial, so this suite cannot show a gain. \
             Add tasks that the {against} notes fail."
        ),
        (_, Some(Reason::AlwaysFail)) => format!(
            "Inconclusive: {arm} and {against} failed every trial, so this suite cannot show a gain. \
             See whether ideal notes would pass."
        ),
        (_, Some(Reason::Errors)) => {
            format!("Inconclusive: {arm} notes are {figures}, but the errors could overturn that.")
        }
        (_, Some(Reason::Unfinished)) => format!("No verdict yet: so far {arm} notes are {figures}."),
        _ => format!("Inconclusive: {arm} notes are {figures}. Any gain is at most {high} points."),
    }
}

/// What one of the arm's reviews costs.
pub fn review_cost(arm: &ArmTotals) -> Option<String> {
    let tokens = arm.per_review(arm.review_tokens.map(|tokens| tokens.total() as f64));
    let parts = [
        arm.per_review(arm.review_cost_usd).map(|cost| dollars(Some(cost))),
        tokens.map(|tokens| format!("{} tokens", number(Some(tokens)))),
        arm.per_review(arm.review_seconds).map(|time| seconds(Some(time))),
    ];
    let cost = list(parts.into_iter().flatten().collect())?;
    let whose = if arm.name == "reviewed" { "A review".into() } else { format!("A review for {}", arm.name) };
    let unpriced = if arm.review_cost_usd.is_none() { "; its price is unknown" } else { "" };
    Some(format!("{whose} costs {cost}{unpriced}."))
}

pub fn fact(fact: &FactTotals) -> String {
    let reviews: usize = fact.states.values().sum();
    let of_reviews = |(index, (state, times)): (usize, (&String, &usize))| match index {
        _ if fact.nights.len() == 1 && reviews == 1 => state.clone(),
        0 => format!("{state} in {times} of {}", count(reviews as u64, "review")),
        _ => format!("{state} in {times}"),
    };
    let mut parts: Vec<_> = fact.states.iter().enumerate().map(of_reviews).collect();
    if parts.is_empty() {
        return "not reviewed yet".into();
    }
    parts.extend(fact.chain.as_ref().and_then(acted_on));
    let breaks = fact.chain.iter().flat_map(|chain| &chain.broke_at).filter(|(link, _)| **link != Link::Written);
    let breaks = breaks.map(|(&link, &times)| format!("; in {times} {}", broken_link(link).0));
    parts.join(", ") + &breaks.collect::<String>()
}

fn acted_on(chain: &Chain) -> Option<String> {
    let written = chain.reached.get(&Link::Written).filter(|&&written| written > 0)?;
    Some(format!("then acted on in {} of {}", chain.reached.get(&Link::ActedOn)?, count(*written as u64, "trial")))
}

/// What a break at this link is, and its cure.
pub fn broken_link(link: Link) -> (&'static str, &'static str) {
    match link {
        Link::Written => ("the review did not write it", "Improve the review's prompt, model or sessions."),
        Link::Delivered => ("it was not delivered", "Shorten the notes, or fix how they are selected."),
        Link::Read => ("the agent did not read it", "Name it in the index, or deliver the notes whole."),
        Link::ActedOn => {
            ("the agent did not act on it", "Word the note as an instruction, and drop what contradicts it.")
        }
        Link::Passed => ("the task failed for another reason", "Read those trials."),
    }
}

/// Errors, failed reviews and whatever else the figures leave out.
pub fn problems(report: &Report) -> Vec<String> {
    let groups = [
        (&report.errors, "trial", "ended in error, and is left out"),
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
    let unknown = report.arms.iter().filter(|arm| arm.mistakes_unknown > 0);
    lines.extend(unknown.map(|arm| {
        format!("Under {}, {} could not be told either way.", arm.name, count(arm.mistakes_unknown as u64, "mistake"))
    }));
    lines
}

/// All that the run spent, line by line.
pub fn spending(report: &Report) -> String {
    let lines = report.spending.lines().into_iter().filter(|(_, spend)| *spend != Default::default());
    let lines: Vec<_> = lines.map(|(name, spend)| format!("{name} {}", figures::spend(spend))).collect();
    let total = match (report.total.cost_usd, report.total.tokens) {
        (Some(_), _) => format!("The run cost {}", figures::spend(report.total)),
        (None, Some(_)) => format!("The run used {}, at an unknown cost", figures::spend(report.total)),
        (None, None) => "The run's total cost is unknown".into(),
    };
    if lines.len() > 1 { format!("{total}: {}.", lines.join(", ")) } else { format!("{total}.") }
}

pub const SCOPE: &str = "The verdict is about these tasks and this agent, not about tasks in general.";

/// "a, b and c".
pub fn list(mut parts: Vec<String>) -> Option<String> {
    let last = parts.pop()?;
    Some(if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) })
}
