//! `dreamcheck explain`.

use anyhow::Result;

use super::progress::trial_line;
use super::saved_args::SavedArgs;
use super::status::AfterSpending;
use super::terminal::Terminal;
use super::{Status, output};
use crate::record::{RunState, StopReason};
use crate::report;
use crate::run::{Roles, RunEvent};
use crate::study::{self, ExplainOptions};

/// Inside the run's folder. Its own log keeps these trials out of the run's budget and totals.
const FOLDER: &str = "explain";

const EXAMPLES: &str = "Examples:
  dreamcheck explain reports/today
  dreamcheck explain reports/today --round 3 --task deploy --budget 2";

/// Find which of the review's changes made the difference, by rerunning tasks without them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    saved: SavedArgs,
    /// With fresh reviews, the round whose review to explain [default: the one that moved the tasks most]
    #[arg(long, value_name = "N")]
    round: Option<u32>,
    /// These tasks, in place of those that moved
    #[arg(long = "task", value_name = "NAME", value_delimiter = ',')]
    tasks: Vec<String>,
    /// The most trials for one task
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    trials: u32,
}

pub async fn execute(args: Args) -> Result<Status> {
    let folder = &args.saved.run.join(FOLDER);
    let (saved, suite, options) = args.saved.load(folder)?;
    let (terminal, mut prepared) = Terminal::prepare(suite, &options, Roles::AgentAndJudge).await?;
    study::continue_from(&saved, &mut prepared)?;
    let printer = terminal.printer.clone();
    let progress = move |event: RunEvent<'_>, _: &RunState| {
        if let RunEvent::Tried(trial) = event {
            printer.say(&trial_line(trial));
        }
    };
    let runner = prepared.open(folder, Box::new(progress))?;
    let options = ExplainOptions { round: args.round, tasks: args.tasks, trials_per_task: args.trials };
    let explanation = study::explain(&runner, &saved, &options, terminal.interruption.cancelled()).await?;
    drop(terminal);
    let printed = if args.saved.json {
        output::print_json(&explanation)
    } else {
        output::print(&report::explanation(&explanation))
    };
    printed.map_err(AfterSpending)?;
    Ok(match explanation.stopped {
        None if explanation.tasks.iter().all(|task| task.errors == 0) => Status::Done,
        Some(StopReason::Interrupted) => Status::Interrupted,
        _ => Status::Incomplete,
    })
}
