//! `report.html`: one file that opens from disk and asks the network for nothing.
//!
//! Each module builds the context of one section, and a template lays it out. The script opens trials, filters
//! the grid and keeps the reader's place.

mod address;
mod axis;
mod cost;
mod effects;
mod facts;
mod fit;
mod fixed;
mod grid;
mod harms;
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
use crate::stats::Verdict;
use crate::text::printable;

const MOST_BASELINE_TASKS: usize = 200;
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("script.js");
/// Their names end in `.html`, so every value in them is escaped.
const TEMPLATES: [(&str, &str); 9] = [
    ("page.html", include_str!("templates/page.html")),
    ("parts.html", include_str!("templates/parts.html")),
    ("harms.html", include_str!("templates/harms.html")),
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
        harms => harms::section(report),
        baseline => baseline(report),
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

/// What stands at the top of the page. Its headline is what matters most: a gate, a stop, or else the verdict.
fn summary(report: &Report) -> Value {
    let (deciding, stopped) = (report.comparisons.first(), words::stopped(report));
    let (why, advice) =
        stopped.as_deref().map(|text| text.split_at(text.find(". ").map_or(text.len(), |end| end + 1))).unzip();
    let mut leading = report.leading_gates();
    let gate = leading.next().map(|gate| (if gate.passed { "good" } else { "bad" }, words::gate_parts(gate)));
    let stop =
        why.map(|why| ("unknown", [if report.going_on { "Under way" } else { "Incomplete" }, why].map(String::from)));
    let first = gate.or(stop);
    let verdict = deciding.map(|deciding| match deciding.conclusion.verdict {
        Verdict::Helps if deciding.breaks_a_task() => ("unknown", words::verdict_parts(deciding)),
        verdict => (words::verdict_name(verdict), words::verdict_parts(deciding)),
    });
    let other_caveats = words::caveats(report).into_iter().filter(|line| Some(line) != stopped.as_ref());
    let gates = leading.chain(words::other_gates(report));
    let harmed = deciding.and_then(words::harmed_tasks);
    context! {
        suite => &report.suite,
        title => words::title(report),
        verdict => deciding.filter(|_| first.is_some()).map(words::verdict),
        headline => Serde(first.or(verdict)),
        caveats => Value::from_iter(advice.filter(|text| !text.is_empty()).map(String::from).into_iter().chain(other_caveats)),
        upshot => Value::from_iter(words::upshot(report).into_iter().filter(|line| Some(line) != harmed.as_ref())),
        harmed,
        gates => Value::from_iter(gates.map(|gate| context! { text => words::gate(gate), passed => gate.passed })),
        problems => words::problems(report),
        next_step => words::next_step(report, "RUN"),
        scope => words::scope(report),
    }
}

fn baseline(report: &Report) -> Option<Value> {
    let details = words::baseline_details(report.baseline.as_ref()?);
    Some(context! { details, tasks => grids::rows(&grids::baseline(report, MOST_BASELINE_TASKS)) })
}
