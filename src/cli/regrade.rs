//! `dreamcheck regrade`.

use std::path::PathBuf;

use anyhow::Result;

use super::run_args::publish;
use super::saved_args::SavedArgs;
use super::{Status, exit, folder};
use crate::record::RunState;
use crate::report::{Gates, Report};
use crate::run::{Lab, Plan, Run, RunEvent};
use crate::study;

const EXAMPLES: &str = "Examples:
  dreamcheck regrade reports/today    (after editing the suite's checks or facts)
  dreamcheck regrade reports/today --suite my-suite --out reports/stricter";

/// Apply edited checks to a run's saved trials, with no agent call; the run stays as it is
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    saved: SavedArgs,
    /// The folder for the regraded run [default: reports/SUITE-regraded-DATE]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub async fn execute(args: Args) -> Result<Status> {
    let (saved, suite, options) = args.saved.load(args.out.as_ref().unwrap_or(&args.saved.run))?;
    let plan = Plan::new(&suite, &options)?;
    let judges = suite.judge.iter().cloned().collect();
    let lab = Lab::open(suite, judges, std::sync::Arc::new(|_| ())).await?;
    let header = study::regraded_header(&saved, plan.header(&lab))?;
    let folder = folder::claim(args.out.as_deref(), &format!("{}-regraded", header.suite))?;
    let silent = Box::new(|_: RunEvent<'_>, _: &RunState| {});
    let run = Run::start_as(lab, &plan, header, &folder, silent)?;
    let state = study::regrade(run, saved, exit::interruption()?).await;
    publish(
        &Report::of(&state.into(), &Gates::default())?,
        &folder,
        args.saved.json,
        "Run the suite again to settle what is left.",
    )
}
