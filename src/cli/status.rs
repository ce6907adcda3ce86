//! Exit codes, and the signals that end a command early.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::record::StopReason;
use crate::report::Report;

pub const HELP: &str = "Exit codes: 0 done, whatever the verdict; 1 a gate failed; 2 bad usage or input; \
3 incomplete (budget, errors); 130 interrupted.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    GateFailed = 1,
    BadInput = 2,
    Incomplete = 3,
    Interrupted = 130,
}

impl Status {
    pub fn of_run(report: &Report) -> Self {
        match report.stopped {
            Some(StopReason::Interrupted) => Self::Interrupted,
            _ if report.complete => Self::of_gates(report),
            _ => Self::Incomplete,
        }
    }

    pub fn of_gates(report: &Report) -> Self {
        if report.gates.iter().all(|gate| gate.passed) {
            Self::Done
        } else if report.complete {
            Self::GateFailed
        } else {
            Self::Incomplete
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted before anything was begun")]
pub struct Interrupted;

/// An error that came once money may have been spent. Its status is never that of bad input, which promises that none was.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct AfterSpending(pub anyhow::Error);

/// A token that is cancelled at the first Ctrl-C or SIGTERM. The second ends the process at once.
pub fn interruption() -> Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let first = CancellationToken::new();
    let heard = first.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if first.is_cancelled() {
                std::process::exit(Status::Interrupted as i32);
            }
            first.cancel();
        }
    });
    Ok(heard)
}
