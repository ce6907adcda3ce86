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
    /// The verdict's headline, then its evidence.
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

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let grid = grid::Grid::of(report);
    let compare = &report.appendix.header().compare;
    let trials = trials::Trials::of(report, &grid.tasks());
    let page = Page {
        policy: policy(),
        style: STYLE,
        summary: Summary::of(report),
        arms: &report.arms,
        totals: rows(&grids::arms(report)),
        effects: effects::Effects::of(report, compare.margin),
        grid,
        coverage: trials.coverage,
        cost: cost::Cost::of(report, compare.failure_cost_usd),
        reviews: reviews::Reviews::of(&report.appendix),
        facts: facts::Facts::of(report),
        fixed: fixed::Fixed::of(report),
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
        let results = report.gates.iter().map(|gate| GateLine { text: words::gate(gate), passed: Some(gate.passed) });
        let details =
            report.baseline.iter().flat_map(words::baseline_details).map(|text| GateLine { text, passed: None });
        Self {
            suite: &report.suite,
            title: words::title(report),
            caveats: words::caveats(report),
            verdict: deciding.map(|deciding| deciding.conclusion.verdict),
            sentence: deciding.map(|deciding| words::verdict_parts(deciding).into()).unwrap_or_default(),
            worth: words::upshot(report),
            gates: results.chain(details).collect(),
            problems: words::problems(report),
            scope: words::scope(report),
        }
    }
}

/// A table's headings, then its rows.
fn rows(columns: &[Column]) -> Vec<Vec<String>> {
    let Some(first) = columns.first() else { return Vec::new() };
    let headings = columns.iter().map(|column| column.heading.clone()).collect();
    let body = (0..first.cells.len()).map(|row| columns.iter().map(|column| column.cells[row].clone()).collect());
    [headings].into_iter().chain(body).collect()
}
