//! Each fact: in the notes night by night, and link by link on its way to a passed task.

use minijinja::value::Serde;
use minijinja::{Value, context};

use super::address;
use super::axis::share;
use crate::notes::FactFinding;
use crate::report::figures::number;
use crate::report::{Chain, FactTotals, Link, Report, words};
use crate::text::excerpt;

const MOST_LINES: usize = 4;
const MOST_TRIALS: usize = 8;
const QUOTE_CHARS: usize = 400;
const LINKS: [(Link, &str); 5] = [
    (Link::Written, "Written"),
    (Link::Delivered, "Delivered"),
    (Link::Read, "Read"),
    (Link::ActedOn, "Acted on"),
    (Link::Passed, "Passed"),
];

pub fn section(report: &Report) -> Value {
    context! {
        each => Value::from_iter(report.facts.iter().map(|totals| fact(report, totals))),
        sentences => Value::from_iter(words::cures(report)),
    }
}

fn fact(report: &Report, fact: &FactTotals) -> Value {
    let nights = fact.nights.iter().filter(|night| night.night > 0 && !night.states.is_empty()).map(|night| {
        let states = Serde(Vec::from_iter(&night.states));
        context! { night => night.night, states, bytes => number(night.mean_note_bytes) }
    });
    let steps = fact.chain.iter().flat_map(|chain| LINKS.map(|(link, name)| step(chain, link, name)));
    let examples = fact.examples.iter().zip(&fact.examples_from);
    let examples =
        examples.map(|(finding, key)| context! { finding => quoted(finding), review => address::review(key) });
    context! {
        name => words::fact_name(report, fact),
        // A fact neither holds nor fails until it has been reviewed.
        holds => (!fact.states.is_empty()).then_some(fact.holds),
        standing => words::standing(fact),
        readings => Value::from_iter(words::readings(fact)),
        sentence => words::fact(fact),
        chain => Value::from_iter(steps),
        nights => Value::from_iter(nights),
        before => fact.before.as_ref().map(quoted),
        examples => Value::from_iter(examples),
    }
}

fn quoted(finding: &FactFinding) -> Value {
    let lines = finding.lines.iter().take(MOST_LINES);
    let lines = lines.map(|line| [excerpt(&line.text, QUOTE_CHARS), format!("{}:{}", line.path, line.number)]);
    context! { state => Serde(finding.state), lines => Value::from_iter(lines) }
}

fn step(chain: &Chain, link: Link, name: &str) -> Value {
    let (reached, (what, cure)) = (chain.reached.get(&link).copied(), words::broken_link(link));
    let share = share(reached.unwrap_or_default(), chain.trials);
    let broke = chain.broke_at.get(&link).copied().unwrap_or_default();
    let trials = chain.broke_in.iter().filter(|(at, _)| *at == link).take(MOST_TRIALS);
    let trials =
        Value::from_iter(trials.map(|(_, key)| context! { round => key.round, address => address::trial(key) }));
    context! { name, reached, of => chain.trials, share, broke, trials, what, cure }
}
