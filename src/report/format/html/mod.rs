//! `report.html`: one file that opens from disk and asks the network for nothing.
//!
//! Each module gathers what one section shows, and a template lays it out. The script only opens trials.

mod cost;
mod effects;
mod facts;
mod fit;
mod fixed;
mod grid;
mod reviews;
mod scale;
mod trials;

use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::record::Outcomes;
use crate::report::grids::{self, Column};
use crate::report::{ArmTotals, Report, words};
use crate::stats::Verdict;
use crate::text::printable;

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("script.js");
/// Their names end in `.html`, so every value in them is escaped.
const TEMPLATES: [(&str, &str); 8] = [
    ("page.html", include_str!("templates/page.html")),
    ("parts.html", include_str!("templates/parts.html")),
    ("effects.html", include_str!("templates/effects.html")),
    ("tasks.html", include_str!("templates/tasks.html")),
    ("cost.html", include_str!("templates/cost.html")),
    ("reviews.html", include_str!("templates/reviews.html")),
    ("facts.html", include_str!("templates/facts.html")),
    ("fixed.html", include_str!("templates/fixed.html")),
];

#[derive(Serialize)]
struct Page<'a> {
    policy: String,
    style: &'static str,
    summary: Summary<'a>,
    arms: &'a [ArmTotals],
    totals: Vec<Vec<String>>,
    effects: Option<effects::Effects<'a>>,
    grid: grid::Grid<'a>,
    coverage: trials::Coverage,
    cost: cost::Cost<'a>,
    reviews: reviews::Reviews,
    facts: facts::Facts<'a>,
    fixed: fixed::Fixed<'a>,
}

/// What stands at the top.
#[derive(Serialize)]
struct Summary<'a> {
    suite: &'a str,
    title: String,
    caveats: Vec<String>,
    verdict: Option<Verdict>,
    /// The verdict's sentence, up to its colon and after it.
    sentence: Vec<String>,
    worth: Vec<String>,
    gates: Vec<GateLine>,
    problems: Vec<String>,
    scope: Option<&'static str>,
}

#[derive(Serialize)]
struct GateLine {
    text: String,
    /// Absent on a line that only explains.
    passed: Option<bool>,
}

pub fn write(report: &Report, outcomes: &Outcomes, out: &mut dyn Write) -> Result<()> {
    let grid = grid::Grid::of(report);
    let last_round = outcomes.standing().last_round;
    let trials = trials::Trials::of(report, outcomes, last_round, &grid.tasks());
    let page = Page {
        policy: policy(),
        style: STYLE,
        summary: Summary::of(report),
        arms: &report.arms,
        totals: rows(&grids::arms(report)),
        effects: effects::Effects::of(report, outcomes.header.compare.margin),
        grid,
        coverage: trials.coverage,
        cost: cost::Cost::of(report, outcomes.header.compare.failure_cost_usd),
        reviews: reviews::Reviews::of(outcomes, last_round),
        facts: facts::Facts::of(report),
        fixed: fixed::Fixed::of(report, &outcomes.header),
    };
    let markup = templates()?.get_template("page.html")?.render(Serde(&page))?;
    writeln!(out, "{}", printable(&markup))?;
    writeln!(out, r#"<script type="application/json" id="trials">{}</script>"#, fit::inert_json(&trials))?;
    Ok(writeln!(out, r#"<script type="module">{SCRIPT}</script>"#)?)
}

fn templates() -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    TEMPLATES.into_iter().try_for_each(|(name, source)| templates.add_template(name, source))?;
    Ok(templates)
}

/// Nothing may load, and nothing may run or style but the page's own script and style sheet.
fn policy() -> String {
    let [style, script] = [STYLE, SCRIPT].map(|source| BASE64_STANDARD.encode(Sha256::digest(source)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; base-uri 'none'; \
         form-action 'none'; require-trusted-types-for 'script'"
    )
}

impl<'a> Summary<'a> {
    fn of(report: &'a Report) -> Self {
        let deciding = report.comparisons.first();
        let sentence = deciding.map(|deciding| halves(&words::verdict(deciding), &deciding.arm));
        let gates = words::gates(report).into_iter().enumerate();
        let gates =
            gates.map(|(index, text)| GateLine { text, passed: report.gates.get(index).map(|gate| gate.passed) });
        Self {
            suite: &report.suite,
            title: words::title(report),
            caveats: words::caveats(report),
            verdict: deciding.map(|deciding| deciding.conclusion.verdict),
            sentence: sentence.unwrap_or_default(),
            worth: words::upshot(report),
            gates: gates.collect(),
            problems: words::problems(report),
            scope: words::scope(report),
        }
    }
}

/// Splits a verdict at the first colon that is no part of the arm's name.
fn halves(verdict: &str, arm: &str) -> Vec<String> {
    let is_in_name = |colon: &usize| verdict.match_indices(arm).any(|(at, _)| (at..at + arm.len()).contains(colon));
    match verdict.match_indices(": ").map(|(colon, _)| colon).find(|colon| !is_in_name(colon)) {
        Some(colon) => vec![verdict[..colon].to_owned(), verdict[colon + ": ".len()..].to_owned()],
        None => vec![verdict.to_owned()],
    }
}

/// A table's headings, then its rows.
fn rows(columns: &[Column]) -> Vec<Vec<String>> {
    let Some(first) = columns.first() else { return Vec::new() };
    let headings = columns.iter().map(|column| column.heading.clone()).collect();
    let body = (0..first.cells.len()).map(|row| columns.iter().map(|column| column.cells[row].clone()).collect());
    [headings].into_iter().chain(body).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_in_an_arms_name_does_not_split_the_verdict() {
        assert_eq!(halves("The v2: short notes help: +9.", "v2: short"), ["The v2: short notes help", "+9."]);
        assert_eq!(halves("Inconclusive: v2: short is +9.", "v2: short"), ["Inconclusive", "v2: short is +9."]);
    }
}
