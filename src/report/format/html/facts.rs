//! Each fact: in the notes night by night, and link by link on its way to a passed task.

use serde::Serialize;

use super::scale::share;
use crate::notes::FactState;
use crate::report::figures::number;
use crate::report::{Chain, FactTotals, Link, Report, words};
use crate::text::excerpt;

const MOST_LINES: usize = 4;
const QUOTE_CHARS: usize = 400;
const LINKS: [(Link, &str); 5] = [
    (Link::Written, "Written"),
    (Link::Delivered, "Delivered"),
    (Link::Read, "Read"),
    (Link::ActedOn, "Acted on"),
    (Link::Passed, "Passed"),
];

#[derive(Serialize)]
pub struct Facts<'a> {
    each: Vec<FactView<'a>>,
    sentences: Vec<String>,
}

#[derive(Serialize)]
struct FactView<'a> {
    name: String,
    /// Absent until it has been reviewed.
    holds: Option<bool>,
    sentence: String,
    chain: Vec<ChainStep>,
    nights: Vec<NightView<'a>>,
    lines: Vec<LineView>,
}

#[derive(Serialize)]
struct ChainStep {
    name: &'static str,
    /// Absent when no transcript could show it.
    reached: Option<usize>,
    of: usize,
    share: f64,
    /// How many failed trials broke here, what that means, and its cure.
    broke: usize,
    what: &'static str,
    cure: &'static str,
}

#[derive(Serialize)]
struct NightView<'a> {
    night: u32,
    states: Vec<(&'a String, &'a usize)>,
    bytes: String,
}

/// A line of the notes that decided a state.
#[derive(Serialize)]
struct LineView {
    state: FactState,
    place: String,
    text: String,
}

impl<'a> Facts<'a> {
    pub fn of(report: &'a Report) -> Self {
        let by_night = report.arms.iter().filter_map(words::passes_by_night);
        Self {
            each: report.facts.iter().map(|fact| FactView::of(report, fact)).collect(),
            sentences: words::cures(report).into_iter().chain(by_night).collect(),
        }
    }
}

impl<'a> FactView<'a> {
    fn of(report: &Report, fact: &'a FactTotals) -> Self {
        let nights = fact.nights.iter().filter(|night| !night.states.is_empty()).map(|night| NightView {
            night: night.night,
            states: night.states.iter().collect(),
            bytes: number(Some(night.mean_note_bytes)),
        });
        let lines = fact.examples.iter().flat_map(|finding| {
            finding.lines.iter().take(MOST_LINES).map(|line| LineView {
                state: finding.state,
                place: format!("{}:{}", line.path, line.number),
                text: excerpt(&line.text, QUOTE_CHARS),
            })
        });
        Self {
            name: words::fact_name(report, fact),
            holds: (!fact.states.is_empty()).then_some(fact.holds),
            sentence: words::fact(fact),
            chain: fact
                .chain
                .iter()
                .flat_map(|chain| LINKS.map(|(link, name)| ChainStep::of(chain, link, name)))
                .collect(),
            nights: nights.collect(),
            lines: lines.collect(),
        }
    }
}

impl ChainStep {
    fn of(chain: &Chain, link: Link, name: &'static str) -> Self {
        let (reached, (what, cure)) = (chain.reached.get(&link).copied(), words::broken_link(link));
        Self {
            name,
            reached,
            of: chain.trials,
            share: share(reached.unwrap_or_default(), chain.trials),
            broke: chain.broke_at.get(&link).copied().unwrap_or_default(),
            what,
            cure,
        }
    }
}
