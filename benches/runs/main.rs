//! Whole runs of the real binary, as Markdown tables. `docs/performance.md` gives the method.
//!
//! `cargo bench --bench runs` runs the quick parts, and `cargo bench --bench runs -- NAME...` those named.

mod commands;
mod floor;
mod measure;
mod overhead;
mod project;
mod scale;
mod server;
mod synthetic;

use anyhow::{Context, Result};

type Part = (&'static str, fn() -> Result<()>);

const QUICK: &[Part] = &[
    ("overhead", overhead::print),
    ("saved", scale::saved),
    ("transcripts", scale::transcripts),
    ("commands", commands::print),
];
const LONG: &[Part] = &[("running", scale::running), ("regrade", commands::regrade)];

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.split_first() {
        Some((role, args)) if role == measure::ROLE => measure::launch(args),
        Some((role, args)) if role == floor::ROLE => floor::run(args),
        // `cargo test --all-targets` starts benchmarks too, unoptimised and without this flag.
        _ if !args.iter().any(|arg| arg == "--bench") => Ok(()),
        _ => print_parts(args.iter().filter(|arg| !arg.starts_with('-')).collect()),
    }
}

fn print_parts(names: Vec<&String>) -> Result<()> {
    let all = || QUICK.iter().chain(LONG);
    let known = || all().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let find =
        |name: &&String| all().find(|part| part.0 == *name).with_context(|| format!("the parts are {}", known()));
    let parts: Vec<_> =
        if names.is_empty() { QUICK.iter().collect() } else { names.iter().map(find).collect::<Result<_>>()? };
    for (name, print) in parts {
        println!("\n### {name}\n");
        print()?;
    }
    Ok(())
}

/// A table's head. Its first column is a name, and the others are figures.
fn heading(columns: &[&str]) {
    println!("| {} |\n| :-- |{}", columns.join(" | "), " --: |".repeat(columns.len() - 1));
}
