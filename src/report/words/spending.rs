//! What a run spent, and what its budget would have bought.

use itertools::chain;

use super::list;
use crate::model::{Budget, BudgetUse, Spend};
use crate::record::{Projection, StopReason, Unanswered};
use crate::report::figures::{self, budget_use, dollars, number};
use crate::report::{ArmTotals, Report};
use crate::stats::Schedule;
use crate::text::count;

/// A budget that is advised leaves this much room for a dearer round.
const HEADROOM: f64 = 1.2;

/// Each arm's cost with nothing cached. The bill alone is unfair to whichever arm ran first and filled the cache.
pub fn uncached(report: &Report) -> Option<String> {
    if report.arms.iter().all(|arm| arm.cost_usd == arm.uncached_cost_usd) {
        return None;
    }
    let cost = |arm: &ArmTotals| format!("{} under {}", dollars(arm.per_trial(arm.uncached_cost_usd)), arm.name);
    Some(format!("With nothing cached, a task would cost {}.", list(report.arms.iter().map(cost))?))
}

/// All that the run spent, line by line, and what the budget made of whatever is not known.
pub fn spending(report: &Report) -> String {
    let spent = report.total;
    let lines = report.spending.lines().into_iter().filter(|(_, spend)| *spend != Spend::NOTHING);
    let lines: Vec<_> = lines.map(|(name, spend)| format!("{name} {}", figures::spend(spend))).collect();
    let amount = figures::spend(spent);
    let total = match (spent.at_least_usd, spent.tokens) {
        _ if spent == Spend::NOTHING => "No request was charged".into(),
        _ if spent.worst_usd().is_some() && !amount.ends_with("tokens") => format!("The run cost {amount}"),
        (Some(least), _) => format!("The run cost at least {}", dollars(least)),
        (None, Some(_)) => format!("The run used {amount}, at an unknown cost"),
        (None, None) => "The run's total cost is unknown".into(),
    };
    let is_telling = lines.len() > 1 && lines.iter().any(|line| !line.ends_with(figures::UNKNOWN));
    let lines = if is_telling { format!(": {}", lines.join(", ")) } else { String::new() };
    let bounded = spent.at_most_usd.map(|most| {
        let why = if spent.tokens.is_some() {
            "Some tokens have no price in [prices]"
        } else {
            "Some replies gave no counts"
        };
        format!("{why}, so the budget counts the worst, {}.", dollars(most))
    });
    chain!([format!("{total}{lines}.")], bounded, unanswered(report)).collect::<Vec<_>>().join(" ")
}

fn unanswered(report: &Report) -> Option<String> {
    let Some(Unanswered { requests, at_most_usd }) = report.unanswered else {
        // 0.1.0 logged no budget, and no request before its reply.
        let may_have_some = report.was_interrupted && report.budget.is_none();
        return may_have_some.then(|| "Requests that an interruption cut off may have been billed too.".into());
    };
    let (requests, worst) =
        (count(requests as u64, "request"), at_most_usd.map(|most| format!(", {} more", dollars(most))));
    Some(format!(
        "That leaves out {requests} in flight that got no reply, or none that could be read, and may have been billed; the budget counts the worst{}.",
        worst.unwrap_or_default()
    ))
}

/// The size of the budget that stopped the run and, if that was before any verdict, what would fit.
pub fn budget_stop(report: &Report) -> Option<String> {
    let budget = report.budget.filter(|_| report.stopped == Some(StopReason::Budget))?;
    let projection = report.projection.filter(|projection| budget.share(projection.total()) > 1.0);
    let used = projection.map_or(report.budget_use, |projection| projection.total());
    let is_in_dollars = budget.share(BudgetUse { unpriced_tokens: 0.0, ..used }) >= budget.share(used);
    let cap =
        if is_in_dollars { dollars(budget.usd) } else { format!("{} tokens", number(budget.unpriced_tokens as f64)) };
    let Some(projection) = projection else { return Some(format!("The run stopped at its budget of {cap}.")) };
    let higher = match is_in_dollars {
        true => format!("--budget {}", (used.usd * HEADROOM * 100.0).ceil() / 100.0),
        false => format!("[run] budget_tokens = {:.0}", used.unpriced_tokens * HEADROOM),
    };
    let (about, rounds) = (if projection.is_whole { "about" } else { "at least" }, count(projection.rounds, "round"));
    let mut advice = format!(
        "The run stopped, since its budget of {cap} cannot reach a verdict. The first, after {rounds}, would cost {about} {}. \
         Resume with {higher}{}.",
        budget_use(used),
        if projection.is_whole { "" } else { " or more" }
    );
    let cheaper = cheaper(report, projection, budget, is_in_dollars).join("; or ");
    if !cheaper.is_empty() {
        advice += &format!(" To fit this budget, start a new run with {cheaper}.");
    }
    Some(advice)
}

/// The changes to the suite that would each bring the first verdict within the budget.
fn cheaper(report: &Report, projection: Projection, budget: Budget, is_in_dollars: bool) -> Vec<String> {
    let Projection { once, reviews, trials, rounds, .. } = projection;
    let room = 1.0 / HEADROOM;
    let fits = |changed: Projection| budget.share(changed.total()) <= 1.0;
    let about = if projection.is_whole { "about" } else { "under" };
    let percent = |share: f64| format!("{about} {}%", (share * 100.0).floor().max(1.0));

    let fixed_rounds = Schedule::new(report.round_limit, rounds < report.round_limit, false).looks()[0].min(rounds);
    let one_review =
        Projection { once: once + reviews, reviews: BudgetUse::default(), rounds: fixed_rounds, ..projection };
    let one_review = (budget.share(reviews) > 0.0 && fits(one_review)).then(|| {
        "`once = true` in the review, which pays for one review however many rounds and `repeats` test it".to_owned()
    });
    let with_repeats =
        |repeats| Projection { trials: trials.times(f64::from(repeats) / f64::from(report.repeats)), ..projection };
    let repeats = (1..report.repeats).rev().find(|&repeats| fits(with_repeats(repeats)));

    let [of_reviews, of_trials] =
        [once + reviews.times(rounds.into()), trials.times(rounds.into())].map(|part| budget.share(part));
    let sessions = (of_reviews > 0.0 && of_trials < room)
        .then(|| format!("fewer sessions, {} of their text", percent((room - of_trials) / of_reviews)));
    let share_of_tasks = (room - of_reviews) / of_trials;
    let tasks = (projection.is_whole && of_trials > 0.0 && share_of_tasks * report.tasks.len() as f64 >= 1.0)
        .then(|| format!("fewer tasks, {} of them", percent(share_of_tasks)));
    let model = is_in_dollars
        .then(|| format!("another model, at {} of the price", percent(room / budget.share(projection.total()))));
    chain!(one_review, repeats.map(|repeats| format!("`[run] repeats = {repeats}`")), sessions, tasks, model).collect()
}
