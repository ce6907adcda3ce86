//! The verdict, and the evidence around it.

use super::short_list;
use crate::model::Spend;
use crate::report::figures::{self, dollars, number, points, seconds};
use crate::report::{Comparison, Report};
use crate::stats::{Estimate, Reason, Trend, Verdict};
use crate::text::count;

/// The rounds that a smaller effect would take are no advice.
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

/// The verdict's headline, and the evidence for it.
pub fn verdict_parts(comparison: &Comparison) -> [String; 2] {
    let Comparison { arm, against, conclusion, .. } = comparison;
    let inconclusive = |evidence| ["Inconclusive".into(), evidence];
    let (Some(effect), Some([low, high])) = (conclusion.effect, conclusion.interval) else {
        return inconclusive(format!("no whole round has a result under both {arm} and {against} notes."));
    };
    let (effect, low, high) = (points(effect), points(low), points(high));
    let interval = format!("(95% interval {low} to {high})");
    if !comparison.deciding {
        let reading = match conclusion.verdict {
            Verdict::Helps => "better",
            Verdict::Hurts => "worse",
            other => verdict_name(other),
        };
        return [format!("{arm} against {against}"), format!("{reading}, {effect} points {interval}.")];
    }
    let figures = format!("{effect} points over {against} notes {interval}");
    let subject = if arm == "reviewed" { "Reviewed notes".into() } else { format!("The {arm} notes") };
    let no_gain = |did| format!("{arm} and {against} {did} every trial, so this suite cannot show a gain.");
    match (conclusion.verdict, conclusion.reason) {
        (Verdict::Helps, _) => [format!("{subject} help"), format!("{figures}.")],
        (Verdict::Hurts, _) => {
            [format!("{subject} hurt"), format!("{effect} points against {against} notes {interval}.")]
        }
        (Verdict::NoEffect, _) => [format!("{subject} make no difference that matters"), format!("{figures}.")],
        (_, Some(Reason::AlwaysPass)) => {
            inconclusive(no_gain("passed") + &format!(" Add tasks that the {against} notes fail."))
        }
        (_, Some(Reason::AlwaysFail)) => inconclusive(no_gain("failed") + " See whether ideal notes would pass."),
        (_, Some(Reason::Errors)) => {
            inconclusive(format!("{arm} notes are {figures}, but the errors could overturn that."))
        }
        (_, Some(Reason::Unfinished)) => ["No verdict yet".into(), format!("so far {arm} notes are {figures}.")],
        _ if high.starts_with('+') && high != "+100" => {
            inconclusive(format!("{arm} notes are {figures}. Any gain is at most {high} points."))
        }
        _ => inconclusive(format!("{arm} notes are {figures}.")),
    }
}

/// What else the deciding comparison shows: how to settle it, the tasks that fell, and how reviews vary.
pub fn evidence(report: &Report) -> Vec<String> {
    let Some(deciding) = report.comparisons.first() else { return Vec::new() };
    let conclusion = &deciding.conclusion;
    let drawn = conclusion.drawn_notes.map(|drawn| {
        let ([low, high], verdict) = (drawn.interval.map(points), verdict_name(drawn.verdict));
        format!("For just the notes that these reviews gave, the verdict is \"{verdict}\" ({low} to {high} points). That says nothing of the next review.")
    });
    let is_worth_settling = conclusion.effect.is_some_and(|effect| effect.abs() >= LEAST_EFFECT_TO_SETTLE);
    let settle = conclusion
        .rounds_to_settle
        .filter(|_| report.shard.is_none() && report.stopped.is_none() && is_worth_settling)
        .map(|rounds| {
            let times = f64::from(rounds) / f64::from(report.rounds.max(1));
            let Spend { cost_usd, tokens, .. } = report.total;
            let cost = cost_usd.map(|cost| dollars(Some(cost * times)));
            let cost = cost.or(tokens.map(|tokens| format!("{} tokens", number(Some(tokens.total() as f64 * times)))));
            let time = figures::seconds(Some(report.elapsed_seconds * times));
            format!(
                "If the effect is as it looks, about {} would settle it: {}{time}.",
                count(rounds, "round"),
                cost.map(|cost| cost + " and ").unwrap_or_default()
            )
        });
    let gained = conclusion.effect.is_some_and(|effect| effect > 0.0);
    let looks_worse = with_trend(deciding, Trend::LooksWorse)
        .filter(|_| gained)
        .map(|tasks| format!("Passed less often while the mean rose, perhaps by chance: {tasks}."));
    let variation =
        deciding.review_variation.as_ref().filter(|variation| variation.best_round.trials > 1).map(|variation| {
            let [worst, best] = [variation.worst_round, variation.best_round];
            let reading = match variation.deviation.filter(|_| variation.established) {
                Some(deviation) => format!("Reviews really differ, by about {:.0} points", deviation * 100.0),
                None => "Chance alone could explain that".into(),
            };
            if worst == best {
                format!("Every review led to {best} passes.")
            } else {
                format!("From one review to the next, passes went from {worst} to {best}. {reading}.")
            }
        });
    [drawn, settle, looks_worse, variation].into_iter().flatten().collect()
}

/// The tasks that fell beyond chance. A mean can hide them, so this goes beside the verdict.
pub fn fallen(comparison: &Comparison) -> Option<String> {
    let tasks = with_trend(comparison, Trend::Worse)?;
    Some(format!("Worse than under the {} notes, beyond chance: {tasks}.", comparison.against))
}

fn with_trend(comparison: &Comparison, trend: Trend) -> Option<String> {
    short_list(comparison.tasks.iter().filter(|task| task.trend == trend).map(|task| task.name.clone()).collect())
}

/// Each difference for one trial, as its name, its value and its interval.
pub fn differences(comparison: &Comparison) -> Vec<[String; 3]> {
    type SignedFigure = fn(f64) -> String;
    let differences = &comparison.differences;
    let rows: [(_, &Option<Estimate>, SignedFigure, _); 5] = [
        ("trials with a mistake", &differences.mistakes, points, " points"),
        ("source checks", &differences.source_checks, points, " points"),
        ("time/task", &differences.seconds, |time| signed(time, seconds), ""),
        ("tokens/task", &differences.tokens, |tokens| signed(tokens, number), ""),
        ("cost/task", &differences.cost_usd, |cost| signed(cost, dollars), ""),
    ];
    let row = |(name, estimate, write, unit): (&str, &Option<Estimate>, SignedFigure, &str)| {
        let estimate = estimate.as_ref().filter(|estimate| estimate.interval != Some([0.0; 2]))?;
        let interval = estimate
            .interval
            .map_or("too few trials".into(), |[low, high]| format!("{} to {}", write(low), write(high)));
        Some([name.to_owned(), write(estimate.value) + unit, interval])
    };
    rows.into_iter().filter_map(row).collect()
}

pub(super) fn signed(value: f64, write: fn(Option<f64>) -> String) -> String {
    // Equal costs that were summed in another order differ by rounding alone.
    let value = if value.abs() < 1e-12 { 0.0 } else { value };
    let size = write(Some(value.abs()));
    let sign = match value > 0.0 {
        _ if !size.contains(|digit: char| ('1'..='9').contains(&digit)) => "",
        true => "+",
        false => "-",
    };
    format!("{sign}{size}")
}
