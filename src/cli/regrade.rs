//! `dreamcheck regrade`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::gate_args::GateArgs;
use super::run_args::publish;
use super::saved_args::SavedArgs;
use super::status::AfterSpending;
use super::terminal::Terminal;
use super::{Status, folder};
use crate::record::LOG_FILE;
use crate::report::{Format, Report};
use crate::run::Roles;
use crate::study;

const EXAMPLES: &str = "Examples:
  dreamcheck regrade reports/today    (after editing the suite's checks or facts)
  dreamcheck regrade reports/today --suite my-suite --out reports/stricter
  dreamcheck regrade reports/main --save-baseline main    (the baseline under the new checks)";

/// Apply edited checks to a run's saved trials, with no agent call; the run stays as it is
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    saved: SavedArgs,
    /// The folder for the regraded run [default: reports/SUITE-regraded-DATE]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    gates: GateArgs,
    /// Print the whole report, however long
    #[arg(long, short)]
    verbose: bool,
}

pub async fn execute(args: Args) -> Result<Status> {
    let (saved, suite, options) = args.saved.load(args.out.as_ref().unwrap_or(&args.saved.run))?;
    let gates = args.gates.load()?;
    let (terminal, mut prepared) = Terminal::prepare(suite, &options, Roles::Judge).await?;
    prepared.header = study::regraded_header(&saved, prepared.header)?;
    gates.check(&prepared.header)?;
    args.gates.check_saving(&prepared.header)?;
    let folder = folder::claim(args.out.as_deref(), &format!("{}-regraded", prepared.header.suite))?;
    ensure!(!folder.join(LOG_FILE).exists(), "{} already holds a run; choose another --out", folder.display());
    let runner = prepared.open(&folder, Box::new(|_, _| ()))?;
    // The saved run's gates are shown, and decide the status only if they are asked for again.
    let shown = if gates.is_empty() { saved.gates.clone() } else { gates.clone() };
    runner.journal.record_gates(&shown);
    let state = runner
        .journal
        .supervise(study::regrade(&runner, saved, &args.saved.run), terminal.interruption.cancelled())
        .await;
    drop(terminal);
    let report = Report::of(&state, &shown).map_err(AfterSpending)?;
    let status = publish(
        &report,
        &folder,
        Format::printed(args.saved.json, args.verbose),
        "Run the suite again to settle what is left.",
    );
    let status = if status == Status::GateFailed && gates.is_empty() { Status::Done } else { status };
    Ok(args.gates.save_baseline(&state, &report, status))
}
