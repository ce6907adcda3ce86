//! What a review costs, and whether it is worth automating.

use super::list;
use crate::record::Control;
use crate::report::automating::MOST_TASKS;
use crate::report::figures::{Figure, dollars, number, seconds, signed, tokens};
use crate::report::worth::Unit;
use crate::report::{ArmTotals, Comparison, Ground, Report};
use crate::stats::{NoBreakEven, Verdict, Worth};

/// A unit's name, and the way to write an amount of it.
fn spelt(unit: Unit) -> (&'static str, Figure) {
    match unit {
        Unit::Dollars => ("dollars", dollars),
        Unit::Tokens => ("tokens", tokens),
        Unit::Time => ("time", seconds),
    }
}

fn tasks(tasks: f64) -> String {
    number(tasks.max(1.0))
}

fn like_these(count: f64) -> String {
    format!("{} {} like these", tasks(count), if count < 1.5 { "task" } else { "tasks" })
}

/// The answer to "automate it?", then what the compared arm's review costs.
pub fn worth(report: &Report) -> Option<String> {
    let deciding = report.comparisons.first();
    let cost = report.arm(&report.appendix.header().compare.arm).and_then(review_cost);
    let payback = deciding.and_then(break_even).unwrap_or_default();
    let answer = deciding.and_then(|deciding| automate(report, deciding)).map(|it| format!("Worth automating? {it}. "));
    Some(format!("{}{}{payback}.", answer.unwrap_or_default(), cost?))
}

/// What the other arms' reviews cost, and how the ways of doing without one fared.
pub fn alternatives(report: &Report) -> Vec<String> {
    let others = report.arms.iter().filter(|arm| arm.name != report.appendix.header().compare.arm);
    let deciding = report.comparisons.first().filter(|_| report.complete && report.shard.is_none());
    let controls = deciding.into_iter().flat_map(|deciding| controls(report, deciding));
    others.filter_map(review_cost).map(|cost| cost + ".").chain(controls).collect()
}

fn review_cost(arm: &ArmTotals) -> Option<String> {
    let amount = match arm.review_cost_usd {
        Some(_) => arm.per_review(arm.review_cost_usd).map(dollars),
        None => arm.per_review(arm.review_tokens.map(|usage| usage.total() as f64)).map(tokens),
    };
    let cost = list(amount.into_iter().chain(arm.per_review(arm.review_seconds).map(seconds)))?;
    let whose = if arm.name == "reviewed" { String::new() } else { format!(" for {}", arm.name) };
    let nights = if arm.nights > 1 { format!(" of {} nights", arm.nights) } else { String::new() };
    let unpriced = if arm.review_cost_usd.is_none() { " (price unknown)" } else { "" };
    Some(format!("A review{nights}{whose} costs {cost}{unpriced}"))
}

/// What a payback counts, unless that is simply what is spent.
fn reckoning(comparison: &Comparison, unit: Unit) -> String {
    let is_level = comparison.conclusion.effect == Some(0.0);
    match (comparison.worth.failure_usd, unit) {
        (Some(cost), Unit::Dollars) if !is_level => format!(", counting {} for a failure,", dollars(cost)),
        (_, Unit::Dollars) if is_level => String::new(),
        _ if is_level => format!(" in {}", spelt(unit).0),
        _ => format!(", in {} per solved task,", spelt(unit).0),
    }
}

/// The rest of the sentence that `review_cost` begins. Only an established gain has a payback.
fn break_even(comparison: &Comparison) -> Option<String> {
    let (unit, worth) = comparison.worth.deciding(comparison.conclusion.decided_by)?;
    let (even, counting) = (worth.break_even, reckoning(comparison, unit));
    Some(match (even.tasks, even.at_best, even.at_worst) {
        _ if comparison.conclusion.verdict != Verdict::Helps => return None,
        _ if even.reason == Some(NoBreakEven::NeedsFailureCost) => return None,
        (Some(after), Some(best), Some(worst)) => {
            let (after, best, worst) = (like_these(after), tasks(best), tasks(worst));
            format!(", and pays for itself{counting} after {after} (95% interval {best} to {worst})")
        }
        (_, Some(best), _) => {
            format!(". At best it pays for itself{counting} after {}, and it may never", like_these(best))
        }
        _ => format!(", and never pays for itself{}", counting.trim_end_matches(',')),
    })
}

fn automate(report: &Report, comparison: &Comparison) -> Option<String> {
    let worth = comparison.worth.deciding(comparison.conclusion.decided_by);
    let at_volume = worth.zip(comparison.worth.tasks_per_review).and_then(|((unit, worth), volume)| {
        let (gain, write) = (worth.net_gain?, spelt(unit).1);
        let [worst, best] = [gain.at_worst, gain.at_best].map(|end| end.map_or("unbounded".into(), |end| signed(end, write)));
        let (volume, share, net) = (tasks(volume), comparison.worth.relevant_share * 100.0, signed(gain.value, write));
        Some(format!(": over {volume} tasks, {share:.0}% of them like these, a review nets {net} (95% interval {worst} to {best})"))
    });
    let because = |otherwise: &str| at_volume.clone().unwrap_or_else(|| otherwise.to_owned());
    let most = number(MOST_TASKS);
    Some(match comparison.ground? {
        Ground::Pays => {
            let enough = worth.and_then(|(_, worth)| worth.break_even.at_worst).unwrap_or_default();
            format!("Yes{}", because(&format!(", if a review serves over {}", like_these(enough))))
        }
        Ground::PaysButBreaks => "Only with a guard: it pays, but breaks a task, so test each review's notes \
                                  with --against before you keep them"
            .into(),
        Ground::Hurts => "No: the agent does worse with it".into(),
        Ground::NoEffect => "No: it changes nothing that matters".into(),
        Ground::CannotPay => format!("No{}", because(&format!(": not even its best case pays within {most} tasks"))),
        Ground::NoGain => "Not shown: no gain is established".into(),
        Ground::NothingSolved => "Not shown: no task was solved with it".into(),
        Ground::MayNotPay => {
            format!("Not shown{}", because(&format!(": it helps, but may not pay within {most} tasks")))
        }
        Ground::Unfinished => "Cannot say until the run is complete".into(),
        Ground::UnknownCost => {
            let whose = if report.arm(&comparison.arm)?.review_cost_usd.is_none() { "a review" } else { "some trials" };
            format!("Cannot say: the cost of {whose} is unknown")
        }
        Ground::UnpricedFailures => format!(
            "That depends on what a failed task costs you, since the {} notes solved none. Set [compare] failure_cost_usd{}",
            comparison.against,
            if comparison.worth.usd.is_some() { "" } else { ", and give the model a price" }
        ),
        Ground::UnpricedMistakes => {
            "That depends on what a mistake costs you, since no saving in money is shown".into()
        }
    })
}

/// How each control, which is a way of doing without a review, fared beside the reviewed notes.
fn controls<'a>(report: &'a Report, deciding: &'a Comparison) -> impl Iterator<Item = String> + 'a {
    report.comparisons.iter().skip(1).filter(|other| other.arm == deciding.arm).filter_map(|other| {
        let (control, reviewed) = (report.arm(&other.against)?, report.arm(&other.arm)?);
        let what = match control.control? {
            Control::NoNotes => "Having no notes",
            Control::Transcripts => "Searching the raw transcripts",
            Control::Placebo => "A placebo",
        };
        let did = match other.conclusion.verdict {
            Verdict::Helps => "did worse",
            Verdict::Hurts => "did better",
            Verdict::NoEffect => "did as well",
            Verdict::Inconclusive if other.conclusion.effect? <= 0.0 => "passed at least as often",
            Verdict::Inconclusive => "was not shown to do worse",
        };
        Some(format!("{what} {did}: {} against {}.", control.passes(), reviewed.passes()))
    })
}

/// Break-even in each unit that is known, then what longer notes cost.
pub fn payback(comparison: &Comparison) -> Vec<String> {
    let in_unit = |(unit, worth): (Unit, Worth)| {
        let (even, unit) = (worth.break_even, spelt(unit).0);
        let worst = even.at_worst.map_or("never".into(), tasks);
        match (even.tasks.map(tasks), even.at_best.map(tasks)) {
            _ if even.reason == Some(NoBreakEven::NeedsFailureCost) => None,
            (Some(after), Some(best)) => Some(format!("{after} in {unit} ({best} to {worst})")),
            (None, Some(best)) => Some(format!("at best {best} in {unit}")),
            (_, None) => Some(format!("never in {unit}")),
        }
    };
    let mut lines = Vec::new();
    if comparison.conclusion.verdict == Verdict::Helps
        || comparison.conclusion.effect.is_some_and(|effect| effect > 0.0)
    {
        lines.extend(
            list(comparison.worth.units().filter_map(in_unit)).map(|units| format!("Tasks to break even: {units}.")),
        );
    }
    if let Some(extra) = comparison.worth.carrying_tokens.filter(|extra| extra.abs() >= 1.0) {
        let cost = comparison.worth.carrying_usd.map(|cost| format!(" ({})", dollars(cost.abs()))).unwrap_or_default();
        let (length, effect) = if extra > 0.0 { ("longer", "cost") } else { ("shorter", "save") };
        lines.push(format!(
            "Apart from what they teach, the {length} notes {effect} every task about {}{cost}.",
            tokens(extra.abs())
        ));
    }
    lines
}
