//! What each measure shows, overall and on one task.

use itertools::{Itertools, chain};

use super::shortened_list;
use crate::record::CostUnit;
use crate::report::figures::{Figure, dollars, percent, points, seconds, signed, tokens};
use crate::report::{ArmTotals, Comparison, TaskHarm};
use crate::stats::{Finding, Measure, Verdict};

/// How many harmed tasks a sentence spells out.
const MOST_HARMS: usize = 3;
pub const COST_UNKNOWN: &str = "; cost was not compared, since it is unknown for some trials";

pub fn figure(measure: Measure, unit: CostUnit) -> Figure {
    match (measure, unit) {
        (Measure::Passed | Measure::Mistakes, _) => percent,
        (Measure::Cost, CostUnit::Usd) => dollars,
        (Measure::Cost, CostUnit::Tokens) => tokens,
        (Measure::Seconds, _) => seconds,
    }
}

/// Both arms' figures, and their difference with its interval.
pub fn in_full(comparison: &Comparison, finding: &Finding) -> String {
    let write = figure(finding.measure, comparison.cost_unit);
    let [arm, against] = [finding.arm, finding.against].map(write);
    let what = match finding.measure {
        Measure::Passed => format!("{arm} of trials pass"),
        Measure::Mistakes => match comparison.mistake.as_ref().filter(|_| finding.arm > finding.against) {
            Some(name) => format!("{arm} of trials make a mistake, chiefly {name}"),
            None => format!("{arm} of trials make a mistake"),
        },
        Measure::Cost => format!("a task costs {arm}"),
        Measure::Seconds => format!("a task takes {arm}"),
    };
    let is_a_rate = finding.measure.is_a_rate();
    let difference = |value| if is_a_rate { points(value) } else { signed(value, write) };
    let interval = finding.interval.map(|ends| format!(", 95% interval {}", ends.map(difference).join(" to ")));
    let (size, unit) = (difference(finding.arm - finding.against), if is_a_rate { " points" } else { "" });
    format!(
        "{what}, against {against} with the {} notes ({size}{unit}{})",
        comparison.against,
        interval.unwrap_or_default()
    )
}

/// What is known of every measure but this one, as a sentence after a space.
pub fn the_rest(comparison: &Comparison, told: Measure) -> String {
    let all = chain!(&comparison.conclusion.measures, &comparison.worse_on).unique_by(|finding| finding.measure);
    let clauses = all.filter(|finding| finding.measure != told).map(|finding| in_brief(comparison, finding));
    let text = clauses.collect::<Vec<_>>().join("; ");
    text.get(..1).map(|first| format!(" {}{}.", first.to_uppercase(), &text[1..])).unwrap_or_default()
}

fn in_brief(comparison: &Comparison, finding: &Finding) -> String {
    let [arm, against] = [finding.arm, finding.against].map(figure(finding.measure, comparison.cost_unit));
    let subject = match finding.measure {
        Measure::Passed => "passes are",
        Measure::Mistakes => "mistakes are",
        Measure::Cost => "cost is",
        Measure::Seconds => "time is",
    };
    let how = match finding.verdict {
        _ if finding.is_level => return format!("{subject} equal ({arm})"),
        Verdict::Helps | Verdict::Hurts if finding.arm > finding.against => "up",
        Verdict::Helps | Verdict::Hurts => "down",
        Verdict::NoEffect => "about equal",
        Verdict::Inconclusive => "unsettled",
    };
    format!("{subject} {how} ({arm} against {against})")
}

/// "export passes 0% of the time (was 100%)".
pub fn task_harm(comparison: &Comparison, harm: &TaskHarm) -> String {
    let [arm, against] = [harm.arm, harm.against].map(figure(harm.measure, comparison.cost_unit));
    let what = match (harm.measure, &harm.mistake) {
        (Measure::Passed, _) => format!("passes {arm} of the time"),
        (_, Some(name)) => format!("makes the mistake {name} {arm} of the time"),
        (Measure::Cost, _) => format!("costs {arm}"),
        _ => format!("takes {arm}"),
    };
    format!("{} {what} (was {against})", harm.name)
}

fn task_harms(comparison: &Comparison, is_wanted: impl Fn(&TaskHarm) -> bool) -> Option<String> {
    let harms = comparison.harms.iter().filter(|harm| is_wanted(harm));
    shortened_list(harms.map(|harm| task_harm(comparison, harm)).collect(), MOST_HARMS)
}

/// The tasks that got worse. A mean can hide them, so this goes beside the verdict.
pub fn harmed_tasks(comparison: &Comparison) -> Option<String> {
    let tasks =
        |lead, is_wanted: &dyn Fn(&TaskHarm) -> bool| Some(format!("{lead}: {}.", task_harms(comparison, is_wanted)?));
    let sentences = [
        tasks("Worse, beyond chance", &|harm| harm.established),
        tasks("Hit hardest", &|harm| !harm.established && comparison.is_beyond_doubt(harm)),
        tasks("Looks broken, though it may be chance", &|harm| !comparison.is_beyond_doubt(harm)),
    ];
    sentences.into_iter().flatten().reduce(|all, next| format!("{all} {next}"))
}

/// Why the gate `no-harm` fails.
pub fn harm(comparison: &Comparison) -> String {
    let overall = comparison.worse_on.first().map(|finding| match (finding.measure, &comparison.mistake) {
        (Measure::Mistakes, Some(name)) => format!("{}, chiefly {name}", in_brief(comparison, finding)),
        _ => in_brief(comparison, finding),
    });
    overall.or_else(|| task_harms(comparison, |harm| harm.established)).unwrap_or_else(|| {
        let tasks = task_harms(comparison, |_| true).unwrap_or_default();
        format!("{tasks}, and this run cannot settle it; start one with more --rounds")
    })
}

/// Why it passes, and how much harm could have gone unseen. `before` is the arm that is compared against.
pub fn no_harm(comparison: &Comparison, before: &ArmTotals) -> String {
    let room = before.per_trial(Some(before.passed as f64)).unwrap_or_default();
    let most = comparison.conclusion.interval.map(|[low, _]| room.min(-low)).filter(|&most| most > 0.0);
    let unseen = most.map(|most| {
        format!(", though passes could have fallen by up to {} points", points(most).trim_start_matches('+'))
    });
    let cost = if comparison.is_cost_known { "" } else { COST_UNKNOWN };
    format!("nothing is shown to be worse{}{cost}", unseen.unwrap_or_default())
}
