//! `dreamcheck report`.

use std::path::PathBuf;

use anyhow::Result;

use super::gate_args::GateArgs;
use super::{Status, output};
use crate::record::RunState;
use crate::report::{Format, Report, words};

const EXAMPLES: &str = "Examples:
  dreamcheck report reports/today
  dreamcheck report reports/today --format csv --output trials.csv
  dreamcheck report shards/*    (the shards of one run, merged)";

/// Write a saved run's report, at no cost
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's folder, or every shard of one run
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    #[arg(long, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Print the whole report, however long
    #[arg(long, short)]
    verbose: bool,
    /// Write to this file, not to stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    gates: GateArgs,
}

pub fn execute(args: &Args) -> Result<Status> {
    let (state, gates) = (std::sync::Arc::new(RunState::read_all(&args.runs)?), args.gates.load()?);
    gates.check(&state.header)?;
    args.gates.check_saving(&state.header)?;
    let report = Report::of(&state, if gates.is_empty() { &state.gates } else { &gates })?;
    let format = if args.format == Format::Text { Format::printed(args.json, args.verbose) } else { args.format };
    match &args.output {
        Some(path) => output::save_report(&report, format, path)?,
        None => output::print_report(&report, format)?,
    }
    if let ([run], None, Format::Text | Format::WholeText) = (&args.runs[..], &args.output, format) {
        output::print(&format!("\n{}", words::next_step(&report, &output::quoted(run))))?;
    }
    // Only merged shards must be complete, because a single run may be looked at while it is going on.
    let status = if args.runs.len() > 1 && !report.complete {
        Status::Incomplete
    } else if gates.is_empty() {
        // The run's own gates are shown, and decide the status only if they are asked for again.
        Status::Done
    } else {
        Status::of_gates(&report)
    };
    Ok(args.gates.save_baseline(&state, &report, status))
}
