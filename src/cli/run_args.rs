//! What every command that starts a run has in common: its arguments, its progress and its report.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::progress::ProgressDisplay;
use super::status::AfterSpending;
use super::terminal::Terminal;
use super::{Status, folder, output};
use crate::record::{Gates, RunState, StopReason};
use crate::report::{Format, Report, words};
use crate::run::{Options, Prepared, Roles, rounds};
use crate::suite::{Jobs, Rounds, Suite, Usd};

#[derive(clap::Args)]
pub struct RunArgs {
    /// The most rounds to run
    #[arg(long, value_name = "N")]
    rounds: Option<Rounds>,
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
    /// Print the whole report, however long
    #[arg(long, short)]
    verbose: bool,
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

    /// Runs the suite with progress on the terminal, then saves and prints its report.
    pub async fn carry_out(
        &self,
        suite: Suite,
        options: &Options,
        gates: &Gates,
    ) -> Result<(Arc<RunState>, Report, Status)> {
        let (terminal, prepared) = Terminal::prepare(suite, options, Roles::All).await?;
        self.carry_on(terminal, prepared, gates).await
    }

    /// The same for a run that is already prepared.
    pub async fn carry_on(
        &self,
        terminal: Terminal,
        prepared: Prepared,
        gates: &Gates,
    ) -> Result<(Arc<RunState>, Report, Status)> {
        gates.check(&prepared.header)?;
        let folder = folder::claim(self.out.as_deref(), &prepared.header.suite)?;
        let mut display = ProgressDisplay::new(&folder, prepared.plan.budget, terminal.printer.clone());
        let runner = prepared.open(&folder, Box::new(move |event, state| display.observe(event, state)))?;
        runner.journal.record_gates(gates);
        let state = runner.journal.supervise(rounds::run(&runner), terminal.interruption.cancelled()).await;
        drop((runner, terminal));
        let report = Report::of(&state, gates).map_err(AfterSpending)?;
        let out = self.out.is_none().then(|| output::quoted(&folder));
        let status = publish(
            &report,
            &folder,
            Format::printed(self.json, self.verbose),
            &words::how_to_resume(&report, out.as_deref()),
        );
        Ok((state, report, status))
    }
}

/// Saves the reports and prints one. A report that cannot be saved is still printed, because it was paid for.
pub fn publish(report: &Report, folder: &Path, format: Format, if_incomplete: &str) -> Status {
    let saved =
        Format::SAVED.iter().try_for_each(|&(format, name)| output::save_report(report, format, &folder.join(name)));
    let mut printed = output::print_report(report, format);
    if let Some(StopReason::Fatal(cause)) = &report.stopped {
        output::note(&format!("error: {cause}"));
    }
    let next = if report.complete { &words::next_step(report, &output::quoted(folder)) } else { if_incomplete };
    let closing = format!("\nReport: {}\n{next}", folder.join(Format::SAVED[0].1).display());
    match printed {
        Ok(()) if format == Format::Json => output::note(&closing),
        Ok(()) => printed = output::print(&closing),
        Err(_) => {}
    }
    if let Err(error) = saved.and(printed.context("cannot write to stdout")) {
        output::print_error(&error);
        return Status::Incomplete;
    }
    Status::of_run(report)
}
