//! What every command that starts a run has in common: its arguments, its progress and its report.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::progress::ProgressDisplay;
use super::terminal::Terminal;
use super::{Status, folder, output};
use crate::record::{RunState, StopReason};
use crate::report::{Format, Gates, Report, words};
use crate::run::{Options, Roles, rounds};
use crate::suite::{Jobs, Rounds, Suite, Usd};

#[derive(clap::Args)]
pub struct RunArgs {
    /// The most rounds to run
    #[arg(long, value_name = "N")]
    pub rounds: Option<Rounds>,
    /// Trials and reviews at once
    #[arg(long, short, value_name = "N")]
    jobs: Option<Jobs>,
    /// Stop when this much has been spent [default: 10]
    #[arg(long, value_name = "USD")]
    budget: Option<Usd>,
    /// The run's folder; one that holds a run is resumed [default: reports/SUITE-DATE]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print report.json, and nothing else, on stdout
    #[arg(long)]
    pub json: bool,
}

impl RunArgs {
    pub fn options(&self) -> Options {
        Options {
            rounds: self.rounds.map(|rounds| rounds.0),
            jobs: self.jobs.map(|jobs| jobs.0),
            budget_usd: self.budget.map(|budget| budget.0),
            ..Options::default()
        }
    }

    /// Runs the suite with progress on the terminal, and gives the run's folder and state.
    pub async fn carry_out(&self, suite: Suite, options: &Options, gates: &Gates) -> Result<(PathBuf, Arc<RunState>)> {
        let (terminal, prepared) = Terminal::prepare(suite, options, Roles::All).await?;
        gates.check(&prepared.header)?;
        let folder = folder::claim(self.out.as_deref(), &prepared.header.suite)?;
        let display = ProgressDisplay::new(&folder, prepared.plan.budget, terminal.printer.clone());
        let runner = prepared.open(&folder, Box::new(display))?;
        Ok((folder, runner.journal.supervise(rounds::run(&runner), terminal.interruption.cancelled()).await))
    }

    pub fn publish(&self, report: &Report, folder: &Path) -> Result<Status> {
        let out = self.out.is_none().then(|| format!("--out {}", output::quoted(folder)));
        let cap = if report.total.cost_usd.is_some() { "--budget" } else { "--budget or [run] budget_tokens" };
        let budget = (report.stopped == Some(StopReason::Budget)).then(|| format!("a higher {cap}"));
        let when = if let Some(StopReason::Fatal(_)) = report.stopped {
            "If that can be put right, resume:"
        } else {
            "To resume,"
        };
        let with = words::list(out.into_iter().chain(budget).collect()).map(|changes| format!(" with {changes}"));
        publish(report, folder, self.json, &format!("{when} run the same command{}", with.unwrap_or_default()))
    }
}

/// Saves the reports and prints one. A report that cannot be saved is still shown: it was paid for.
pub fn publish(report: &Report, folder: &Path, json: bool, if_incomplete: &str) -> Result<Status> {
    let saved = folder::save_reports(report, folder);
    let printed = output::print_report(report, if json { Format::Json } else { Format::Text });
    if let Some(StopReason::Fatal(cause)) = &report.stopped {
        output::note(&format!("error: {cause}"));
    }
    let next = if report.complete { &output::next_command(report, folder) } else { if_incomplete };
    let closing = format!("\nReport: {}\n{next}", folder.join(Format::SAVED[0].1).display());
    let printed = printed.and_then(|()| {
        if json {
            output::note(&closing);
            Ok(())
        } else {
            output::print(&closing)
        }
    });
    Ok(match saved.and(printed.context("cannot write to stdout")) {
        Ok(()) => Status::of_run(report),
        Err(error) => {
            output::print_error(&error);
            Status::Incomplete
        }
    })
}
