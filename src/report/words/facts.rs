//! What became of a fact.

use std::collections::BTreeMap;

use crate::report::figures::number;
use crate::report::{ArmTotals, Chain, FactTotals, Link, Report};
use crate::text::count;

pub fn fact(fact: &FactTotals) -> String {
    let reviews: usize = fact.states.values().sum();
    let of_reviews = |(index, (state, times)): (usize, (&String, &usize))| match index {
        _ if reviews == 1 => state.clone(),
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
    parts.join(", ") + &breaks.collect::<String>() + if fact.holds { "" } else { "; does not hold" }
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

/// With too many facts to take in at a glance: how many hold in each arm.
pub fn facts_held(report: &Report) -> Option<String> {
    let scores = report.arms.iter().filter_map(|arm| {
        let facts: Vec<_> = report.facts.iter().filter(|fact| fact.arm == arm.name).collect();
        (facts.len() > 3).then(|| {
            format!("{} of {} under {}", facts.iter().filter(|fact| fact.holds).count(), facts.len(), arm.name)
        })
    });
    Some(format!("Facts that hold: {}.", super::list(scores.collect())?))
}

/// A fact's name, with its arm if the report follows facts in several.
pub fn fact_name(report: &Report, fact: &FactTotals) -> String {
    let has_several_arms = report.facts.last().is_some_and(|last| last.arm != report.facts[0].arm);
    if has_several_arms { format!("{} ({})", fact.name, fact.arm) } else { fact.name.clone() }
}

/// The link that broke most often in the compared arm, with its cure.
pub fn cures(report: &Report) -> Option<String> {
    let mut breaks = BTreeMap::<Link, usize>::new();
    let chains =
        report.facts.iter().filter(|fact| fact.arm == report.facts[0].arm).filter_map(|fact| fact.chain.as_ref());
    chains.flat_map(|chain| &chain.broke_at).for_each(|(&link, times)| *breaks.entry(link).or_default() += times);
    let (link, times) = breaks.into_iter().rev().max_by_key(|&(_, times)| times)?;
    let (what, cure) = broken_link(link);
    Some(format!("Where a fact's task failed, most often ({times}) {what}. {cure}"))
}

pub fn passes_by_night(arm: &ArmTotals) -> Option<String> {
    let earlier = arm.passed_by_night.values().map(|count| format!("{count}, ")).collect::<String>();
    (!earlier.is_empty())
        .then(|| format!("Passes under {} after each night: {earlier}{}/{}.", arm.name, arm.passed, arm.scored()))
}

/// The fact and the notes' size after each night, when there are several.
pub fn nights(fact: &FactTotals) -> Vec<String> {
    let nights = fact.nights.iter().filter(|_| fact.nights.len() > 2).map(|night| {
        let states: Vec<_> = night.states.iter().map(|(state, times)| format!("{state} ×{times}")).collect();
        format!("night {}: {}; {} bytes of notes", night.night, states.join(", "), number(Some(night.mean_note_bytes)))
    });
    nights.collect()
}
