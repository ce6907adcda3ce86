//! `report.html`: one file that opens from disk and asks the network for nothing.
//!
//! Each module builds the context of one section, and a template lays it out. The script only opens trials.

mod axis;
mod cost;
mod effects;
mod facts;
mod fit;
mod fixed;
mod grid;
mod reviews;
mod trials;

use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use sha2::{Digest, Sha256};

use crate::report::{Report, grids, words};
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

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let compare = &report.appendix.header().compare;
    let (grid, shown) = grid::section(report);
    let (trials, coverage) = trials::embedded(report, &shown);
    let markup = templates()?.get_template("page.html")?.render(context! {
        policy => policy(),
        style => STYLE,
        summary => summary(report),
        arms => Serde(&report.arms),
        totals => grids::rows(&grids::arms(report)),
        effects => effects::section(report, compare.margin),
        grid,
        coverage,
        cost => cost::section(report, compare.failure_cost_usd),
        reviews => reviews::section(&report.appendix),
        facts => facts::section(report),
        fixed => fixed::section(report),
    })?;
    writeln!(out, "{}", printable(&markup))?;
    writeln!(out, r#"<script type="application/json" id="trials">{trials}</script>"#)?;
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

/// What stands at the top of the page.
fn summary(report: &Report) -> Value {
    let deciding = report.comparisons.first();
    let results = report.gates.iter().map(|gate| context! { text => words::gate(gate), passed => gate.passed });
    let details = report.baseline.iter().flat_map(words::baseline_details);
    context! {
        suite => &report.suite,
        title => words::title(report),
        caveats => words::caveats(report),
        verdict => Serde(deciding.map(|deciding| deciding.conclusion.verdict)),
        sentence => deciding.map(words::verdict_parts),
        worth => words::upshot(report),
        gates => Value::from_iter(results.chain(details.map(|text| context! { text, passed => None::<bool> }))),
        problems => words::problems(report),
        scope => words::scope(report),
    }
}
