//! `dreamcheck show`.

mod file;
mod list;
mod trial;

use std::path::PathBuf;

use anyhow::Result;

use super::{Status, output};
use crate::record::{LOG_FILE, RunState};

const EXAMPLES: &str = "Examples:
  dreamcheck show reports/today                  (list the trials)
  dreamcheck show reports/today deploy/old/3     (one of them)
  dreamcheck show reports/today 17 | less        (by its row in the list)
  dreamcheck show sessions/monday.jsonl          (a transcript, with credentials masked)";

/// List a run's trials, print one of them, or print a transcript as dreamcheck reads it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's folder, or a transcript in any known format
    #[arg(value_name = "RUN|FILE")]
    path: PathBuf,
    /// A trial's id, its row in the list, or a part of its id that no other has
    trial: Option<String>,
}

pub fn execute(Args { path, trial }: &Args) -> Result<Status> {
    let run = if path.is_dir() || trial.is_some() {
        Some(RunState::read(path)?)
    } else if path.ends_with(LOG_FILE) {
        // A file that fails to read as a log is tried as a transcript, which may have the same name.
        RunState::read(path).ok()
    } else {
        None
    };
    match (run, trial) {
        (None, _) => file::show(path)?,
        (Some(run), None) => list::show(&run, path)?,
        (Some(run), Some(wanted)) => output::print(trial::describe(&run, list::find(&run, wanted)?)?.trim_end())?,
    }
    Ok(Status::Done)
}
