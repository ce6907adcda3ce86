//! What became of a fact.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::report::figures::number;
use crate::report::{ArmTotals, Chain, FactTotals, Link, NightTotals, Report};
use crate::text::count;

pub fn fact(fact: &FactTotals) -> String {
    if fact.states.is_empty() {
        return "not reviewed yet".into();
    }
    let reviews: usize = fact.states.values().sum();
    let of_reviews = |(index, (state, times)): (usize, (&String, &usize))| match index {
        _ if reviews == 1 => state.clone(),
        0 => format!("{state} in {times} of {}", count(reviews as u64, "review")),
        _ => format!("{state} in {times}"),
    };
    let mut states = fact.states.iter().enumerate().map(of_reviews);
    let states = match (fact.held_before, fact.unchanged) {
        (true, true) => "unchanged, and already held before".into(),
        (true, false) => format!("already held before; now {}", states.join(", ")),
        (false, true) if fact.states.contains_key("unclear") => "unchanged, and unclear".into(),
        (false, _) => states.join(", "),
    };
    let mut text = [states].into_iter().chain(fact.chain.as_ref().and_then(acted_on)).join(", ");
    for (&link, times) in fact.chain.iter().flat_map(|chain| &chain.broke_at) {
        if link != Link::Written {
            text += &format!("; in {times} {}", broken_link(link).0);
        }
    }
    if fact.holds { text } else { format!("{text}; {}", standing(fact)) }
}

/// Whether a fact holds, in a few words.
pub fn standing(fact: &FactTotals) -> &'static str {
    match (fact.holds, fact.held_before) {
        (true, true) => "already held",
        (true, false) => "holds",
        (false, _) if fact.states.contains_key("unclear") => "not shown to hold",
        (false, _) => "does not hold",
    }
}

/// What a model said of each state that was not plain, or why none could say.
pub fn readings(fact: &FactTotals) -> impl Iterator<Item = String> {
    fact.examples.iter().filter_map(|finding| Some(format!("{}, because {}", finding.state, finding.because.as_ref()?)))
}

fn acted_on(chain: &Chain) -> Option<String> {
    let written = chain.reached.get(&Link::Written).unwrap_or(&0) + chain.unclear;
    let acted_on = chain.reached.get(&Link::ActedOn).filter(|_| written > 0)?;
    Some(format!("then acted on in {acted_on} of {}", count(written as u64, "trial")))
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

/// How many facts hold, for each arm that has too many to take in at a glance.
pub fn facts_held(report: &Report) -> Option<String> {
    let scores = report.arms.iter().filter_map(|arm| {
        let facts: Vec<_> = report.facts.iter().filter(|fact| fact.arm == arm.name).collect();
        let held = facts.iter().filter(|fact| fact.holds).count();
        let already = match facts.iter().filter(|fact| fact.holds && fact.held_before).count() {
            0 => String::new(),
            already => format!(" ({already} already held before)"),
        };
        (facts.len() > 3).then(|| format!("{held} of {} under {}{already}", facts.len(), arm.name))
    });
    Some(format!("Facts that hold: {}.", super::list(scores)?))
}

/// A fact's name, with its arm if the report follows facts in several.
pub fn fact_name(report: &Report, fact: &FactTotals) -> String {
    let has_several_arms = report.facts.last().is_some_and(|last| last.arm != report.facts[0].arm);
    if has_several_arms { format!("{} ({})", fact.name, fact.arm) } else { fact.name.clone() }
}

/// The link that broke most often in the compared arm, with its cure.
pub fn cures(report: &Report) -> Option<String> {
    let mut breaks = BTreeMap::<Link, usize>::new();
    let compared = report.facts.iter().filter(|fact| fact.arm == report.facts[0].arm);
    for (&link, times) in compared.flat_map(|fact| &fact.chain).flat_map(|chain| &chain.broke_at) {
        *breaks.entry(link).or_default() += times;
    }
    let (link, times) = breaks.into_iter().rev().max_by_key(|&(_, times)| times)?;
    let (what, cure) = broken_link(link);
    Some(format!("The commonest reason why a fact's task failed, in {}: {what}. {cure}", count(times as u64, "trial")))
}

pub fn passes_by_night(arm: &ArmTotals) -> Option<String> {
    let earlier = arm.passed_by_night.values().join(", ");
    (!earlier.is_empty()).then(|| format!("Passes under {} after each night: {earlier}, {}.", arm.name, arm.passes()))
}

/// The fact and the notes' size after each night, when there are several.
pub fn nights(fact: &FactTotals) -> Vec<String> {
    let line = |night: &NightTotals| {
        let states = night.states.iter().map(|(state, times)| format!("{state} ×{times}")).join(", ");
        format!("night {}: {states}; {} bytes of notes", night.night, number(night.mean_note_bytes))
    };
    if fact.nights.len() > 2 { fact.nights.iter().map(line).collect() } else { Vec::new() }
}
