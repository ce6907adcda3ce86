//! The verdict, and the evidence around it.

use std::collections::HashSet;

use super::{measures, short_list};
use crate::report::figures::{self, points};
use crate::report::{Comparison, Report};
use crate::stats::{Reason, ReviewVariation, Trend, Verdict};
use crate::text::count;

/// No number of rounds is advised for a smaller effect, because it would be too large to be of use.
const LEAST_EFFECT_TO_SETTLE: f64 = 0.05;

pub fn verdict_name(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Helps => "helps",
        Verdict::Hurts => "hurts",
        Verdict::NoEffect => "no effect",
        Verdict::Inconclusive => "inconclusive",
    }
}

/// The verdict, in a sentence or two.
pub fn verdict(comparison: &Comparison) -> String {
    verdict_parts(comparison).join(": ")
}

/// What took the place of an experiment, and what to do about it.
pub fn no_experiment(comparison: &Comparison) -> Option<(&'static str, &'static str)> {
    Some(match comparison.conclusion.reason? {
        Reason::ReviewsFailed => {
            ("Every review failed", "there is no verdict. `dreamcheck review` tries one, with no trials.")
        }
        Reason::ReviewChangedNothing => (
            "No review changed anything",
            "there is no verdict. See that the sessions hold a lesson, and read a review with `dreamcheck review`.",
        ),
        Reason::NotesUnread => (
            "The notes never reached the agent",
            "it saw nothing that differs between the arms, so there is no verdict. `dreamcheck check` shows where the \
             notes arrive; `place` puts them in the workspace.",
        ),
        _ => return None,
    })
}

/// The verdict's headline, and the evidence for it.
pub fn verdict_parts(comparison: &Comparison) -> [String; 2] {
    let Comparison { arm, against, conclusion, .. } = comparison;
    let inconclusive = |evidence| ["Inconclusive".into(), evidence];
    if let Some((headline, next_step)) =
        no_experiment(comparison).filter(|_| conclusion.verdict == Verdict::Inconclusive)
    {
        let whose = format!("{arm} against {against}");
        return if comparison.deciding {
            [headline.into(), next_step.into()]
        } else {
            [whose, headline.to_lowercase() + "."]
        };
    }
    if conclusion.reason == Some(Reason::Unmeasured) {
        return inconclusive("[compare] measure names something that these trials do not all have.".into());
    }
    let deciding = conclusion.measures.iter().find(|finding| Some(finding.measure) == conclusion.decided_by);
    let Some(finding) = deciding.or(conclusion.measures.first()) else {
        return inconclusive(format!("no whole round has a result under both {arm} and {against} notes."));
    };
    let (figures, rest) = (measures::in_full(comparison, finding), measures::the_rest(comparison, finding.measure));
    if !comparison.deciding {
        let reading = match conclusion.verdict {
            Verdict::Helps => "better",
            Verdict::Hurts => "worse",
            other => verdict_name(other),
        };
        return [format!("{arm} against {against}"), format!("{reading}; {figures}.")];
    }
    let subject = if arm == "reviewed" { "Reviewed notes".into() } else { format!("The {arm} notes") };
    let no_gain = |did| format!("{arm} and {against} {did} every trial, so the passes cannot show a gain.{rest}");
    let figures_of_arm = format!("with the {arm} notes {figures}");
    match (conclusion.verdict, conclusion.reason) {
        (Verdict::Helps, _) => [subject + " help", format!("{figures}.{rest}")],
        (Verdict::Hurts, _) => [subject + " hurt", format!("{figures}.{rest}")],
        (Verdict::NoEffect, _) => [subject + " make no difference that matters", format!("{figures}.{rest}")],
        (_, Some(Reason::AlwaysPass)) => {
            inconclusive(no_gain("passed") + &format!(" For that, add tasks that the {against} notes fail."))
        }
        (_, Some(Reason::AlwaysFail)) => inconclusive(no_gain("failed") + " See whether ideal notes would pass."),
        (_, Some(Reason::Errors)) => inconclusive(format!("{figures_of_arm}, but the errors could overturn that.")),
        (_, Some(Reason::Unfinished)) => ["No verdict yet".into(), format!("so far, {figures_of_arm}.")],
        _ => inconclusive(format!("{figures_of_arm}.{rest}")),
    }
}

/// What else the deciding comparison shows: the tasks that fell, and how reviews vary.
pub fn evidence(report: &Report) -> Vec<String> {
    let Some(deciding) = report.comparisons.first() else { return Vec::new() };
    let conclusion = &deciding.conclusion;
    if conclusion.verdict == Verdict::Inconclusive && no_experiment(deciding).is_some() {
        return Vec::new();
    }
    let drawn = conclusion.drawn_notes.map(|drawn| {
        let ([low, high], verdict) = (drawn.interval.map(points), verdict_name(drawn.verdict));
        format!("For just the notes that these reviews gave, the verdict is \"{verdict}\" ({low} to {high} points). That says nothing of the next review.")
    });
    let mut lines = Vec::from_iter(drawn);
    if conclusion.effect.is_some_and(|effect| effect > 0.0)
        && let Some(tasks) = dipped(deciding)
    {
        lines.push(format!("Passed less often while the mean rose, perhaps by chance: {tasks}."));
    }
    lines.extend(
        deciding.review_variation.filter(|reviews| report.complete && reviews.best_round.trials > 1).map(variation),
    );
    lines
}

pub fn how_to_settle(report: &Report) -> Option<String> {
    let conclusion = &report.comparisons.first()?.conclusion;
    let rounds = conclusion.rounds_to_settle?;
    if report.shard.is_some() || report.stopped.is_some() || conclusion.effect?.abs() < LEAST_EFFECT_TO_SETTLE {
        return None;
    }
    let times = f64::from(rounds) / f64::from(report.rounds.max(1));
    let cost = figures::adjusted_spend(report.total, |amount| amount * times);
    let time = figures::seconds(report.elapsed_seconds * times);
    let price = if cost == figures::UNKNOWN { time } else { format!("{cost} and {time}") };
    Some(format!(
        "If the effect is as it looks, a new run of about {} would settle it: {price}.",
        count(rounds, "round")
    ))
}

fn variation(ReviewVariation { worst_round, best_round, deviation, established }: ReviewVariation) -> String {
    if worst_round == best_round {
        return format!("Every review led to {best_round} passes.");
    }
    let reading = match deviation {
        Some(deviation) if established => format!("Reviews really differ, by about {:.0} points", deviation * 100.0),
        _ => "Chance alone could explain that".into(),
    };
    format!("From one review to the next, passes went from {worst_round} to {best_round}. {reading}.")
}

/// The tasks that passed less often, and are not told of as harmed.
fn dipped(comparison: &Comparison) -> Option<String> {
    let harmed: HashSet<_> = comparison.harms.iter().map(|harm| &harm.name).collect();
    let tasks = comparison.tasks.iter().filter(|task| task.trend == Trend::LooksWorse && !harmed.contains(&task.name));
    short_list(tasks.map(|task| task.name.clone()).collect())
}
