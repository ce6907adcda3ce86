//! What a review costs, and whether it is worth automating.

use super::list;
use crate::record::Control;
use crate::report::figures::{Figure, dollars, number, seconds, signed};
use crate::report::{ArmTotals, Comparison, NoPayback, Report};
use crate::stats::{NoBreakEven, Pays, Verdict, Worth};

/// A worth, with the name of its unit and the way to write an amount of it.
type InUnit<'a> = (&'a Worth, &'static str, Figure);

/// The units that are known.
fn units(comparison: &Comparison) -> impl Iterator<Item = InUnit<'_>> {
    let worth = &comparison.worth;
    let units: [(_, _, Figure); 3] =
        [(&worth.usd, "dollars", dollars), (&worth.tokens, "tokens", tokens), (&worth.seconds, "time", seconds)];
    units.into_iter().filter_map(|(worth, name, write)| Some((worth.as_ref()?, name, write)))
}

/// The unit that decides whether to automate: dollars or, where nothing has a price, tokens. It is never time.
fn money<'a>(report: &Report, comparison: &'a Comparison) -> Option<InUnit<'a>> {
    let arm = report.arm(&comparison.arm)?;
    let is_unpriced = arm.review_cost_usd.is_none() && arm.cost_usd.is_none();
    units(comparison).find(|(_, unit, _)| *unit == "dollars" || *unit == "tokens" && is_unpriced)
}

fn tokens(tokens: f64) -> String {
    let number = number(tokens);
    format!("{number} {}", if number == "1" { "token" } else { "tokens" })
}

fn tasks(tasks: f64) -> String {
    number(tasks.max(1.0))
}

fn like_these(count: f64) -> String {
    format!("{} {} like these", tasks(count), if count < 1.5 { "task" } else { "tasks" })
}

/// A sentence for each reviewed arm on what a review costs, then the answer to "automate it?".
pub fn worth(report: &Report) -> Vec<String> {
    let deciding = report.comparisons.first();
    let mut sentences = Vec::new();
    for arm in &report.arms {
        let Some(cost) = review_cost(arm) else { continue };
        let of_this_arm =
            deciding.filter(|deciding| deciding.arm == arm.name && deciding.conclusion.verdict != Verdict::Hurts);
        let pays = of_this_arm.and_then(|deciding| money(report, deciding)).map(break_even);
        sentences.push(format!("{cost}{}.", pays.unwrap_or_default()));
    }
    if let Some(deciding) = deciding
        && report.complete
        && report.shard.is_none()
    {
        sentences.extend(automate(report, deciding).map(|answer| format!("Worth automating? {answer}.")));
        sentences.extend(controls(report, deciding));
    }
    sentences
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

/// The rest of the sentence that `review_cost` begins. A gain that is not established leads with its best case.
fn break_even((worth, unit, _): InUnit) -> String {
    let unit = if unit == "dollars" { String::new() } else { format!(" in {unit}") };
    let even = &worth.break_even;
    match (even.tasks, even.at_best, even.at_worst) {
        (Some(after), Some(best), Some(worst)) => {
            let (after, best, worst) = (like_these(after), tasks(best), tasks(worst));
            format!(", and pays for itself{unit} after {after} (95% interval {best} to {worst})")
        }
        (_, Some(best), _) => {
            format!(". At best it pays for itself{unit} after {}, and it may never", like_these(best))
        }
        _ if even.reason == Some(NoBreakEven::NeedsFailureCost) => String::new(),
        _ => format!(", and never pays for itself{unit}"),
    }
}

fn automate(report: &Report, comparison: &Comparison) -> Option<String> {
    if matches!(
        comparison.break_even_reason,
        Some(NoPayback::NoReview | NoPayback::BothReviewed | NoPayback::NoExperiment)
    ) {
        return None;
    } else if comparison.conclusion.verdict == Verdict::Hurts {
        return Some("No: the agent does worse with it".into());
    }
    let Some((worth, unit, write)) = money(report, comparison) else {
        let whose = if report.arm(&comparison.arm)?.review_cost_usd.is_none() { "a review" } else { "some trials" };
        return Some(format!("Cannot say: the cost of {whose} is unknown"));
    };
    let (even, payback) = (&worth.break_even, &comparison.worth);
    if let (Some(gain), Some(volume)) = (&worth.net_gain, payback.tasks_per_review) {
        let answer = match gain.pays {
            Pays::Yes => "Yes",
            Pays::No => "No",
            Pays::Unclear => "Not shown",
        };
        let [worst, best] =
            [gain.at_worst, gain.at_best].map(|end| end.map_or("unbounded".into(), |end| signed(end, write)));
        let (volume, share, net) = (tasks(volume), payback.relevant_share * 100.0, signed(gain.value, write));
        return Some(format!(
            "{answer}: over {volume} tasks, {share:.0}% of them like these, a review nets {net} (95% interval {worst} to {best})"
        ));
    }
    let prices = if unit == "dollars" { "" } else { ", and give the model a price" };
    let measure = if unit == "dollars" { String::new() } else { format!(", going by {unit}") };
    Some(match (even.at_best, even.at_worst) {
        _ if even.reason == Some(NoBreakEven::NeedsFailureCost) => format!(
            "That depends on what a failed task costs you, since the {} notes solved none. Set [compare] failure_cost_usd{prices}",
            comparison.against
        ),
        (_, Some(worst)) => format!("Yes, if a review serves over {}{measure}", like_these(worst)),
        (Some(best), None) if best < 2.0 => "Not shown".into(),
        (Some(best), None) => format!("Not shown, and not if a review serves under {}{measure}", like_these(best)),
        (None, None) => format!("No: not even the best case pays{measure}"),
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
    let in_unit = |(worth, unit, _): InUnit| {
        let even = &worth.break_even;
        let worst = even.at_worst.map_or("never".into(), tasks);
        match (even.tasks.map(tasks), even.at_best.map(tasks)) {
            _ if even.reason == Some(NoBreakEven::NeedsFailureCost) => None,
            (Some(after), Some(best)) => Some(format!("{after} in {unit} ({best} to {worst})")),
            (None, Some(best)) => Some(format!("at best {best} in {unit}")),
            (_, None) => Some(format!("never in {unit}")),
        }
    };
    let mut lines = Vec::new();
    if comparison.conclusion.effect.is_some_and(|effect| effect > 0.0) {
        lines.extend(list(units(comparison).filter_map(in_unit)).map(|units| format!("Tasks to break even: {units}.")));
    }
    if let Some(extra) = comparison.worth.carrying_tokens.filter(|extra| extra.abs() >= 1.0) {
        let cost = comparison.worth.carrying_usd.map(|cost| format!(" ({})", dollars(cost.abs()))).unwrap_or_default();
        let (length, effect) = if extra > 0.0 { ("longer", "cost") } else { ("shorter", "save") };
        lines.push(format!("The {length} notes {effect} every task about {}{cost}.", tokens(extra.abs())));
    }
    lines
}
