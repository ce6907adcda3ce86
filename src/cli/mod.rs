//! The command line: a file for each command. Only this module prints.

mod check;
mod completions;
mod explain;
mod folder;
mod gate_args;
mod init;
mod output;
mod progress;
mod regrade;
mod report;
mod review;
mod run;
mod run_args;
mod saved_args;
mod schema;
mod show;
mod status;
mod suite_args;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use status::Status;

const EXAMPLES: &str = "Examples:
  dreamcheck init my-suite
  dreamcheck check my-suite
  dreamcheck run my-suite";

/// Did reviewing the agent's memory make its next decisions better, and was that worth the cost?
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = format!("{EXAMPLES}\n\n{}", status::HELP))]
enum CommandLine {
    Init(init::Args),
    Check(check::Args),
    Run(run::Args),
    Review(review::Args),
    Report(report::Args),
    Show(show::Args),
    Regrade(regrade::Args),
    Explain(explain::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

impl CommandLine {
    fn execute(self) -> Result<Status> {
        match self {
            Self::Init(args) => init::execute(&args),
            Self::Check(args) => block_on(check::execute(args)),
            Self::Run(args) => block_on(run::execute(args)),
            Self::Review(args) => block_on(review::execute(args)),
            Self::Report(args) => report::execute(&args),
            Self::Show(args) => show::execute(&args),
            Self::Regrade(args) => block_on(regrade::execute(args)),
            Self::Explain(args) => block_on(explain::execute(args)),
            Self::Schema(_) => schema::execute(),
            Self::Completions(args) => completions::execute(&args),
        }
    }
}

/// The whole program. It must be called before any thread is started.
pub fn main() -> ExitCode {
    crate::init();
    let status = CommandLine::parse().execute().unwrap_or_else(|error| {
        if error.is::<status::Interrupted>() {
            return Status::Interrupted;
        }
        output::print_error(&error);
        if error.is::<status::AfterSpending>() { Status::Incomplete } else { Status::BadInput }
    });
    ExitCode::from(status as u8)
}

fn block_on(command: impl Future<Output = Result<Status>>) -> Result<Status> {
    let runtime = tokio::runtime::Runtime::new()?;
    let status = runtime.block_on(command);
    // The runtime is not waited for, because after Ctrl-C a download or a model's batch may still be under way.
    runtime.shutdown_background();
    status
}
