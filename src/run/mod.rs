//! Carrying out a suite. Nothing here prints: what happens goes to the log, then to an [`Observer`].
//!
//! Each layer works without the ones above it:
//!
//! - [`rounds`] is the loop. It asks `round_notes` for each arm's notes, and hands each trial to [`trial`].
//! - [`trial`] and `review` do one piece of work on a [`Runner`], and log it.
//! - [`TrialCell`] delivers notes and grades the result, with a [`Lab`] and no log.
//! - [`Journal`] logs and budgets any model call, with no suite and no sandbox.

mod control;
mod deliver;
mod doubt;
mod event;
mod evidence;
mod examiner;
mod fact_use;
mod grade;
mod header;
mod journal;
mod lab;
mod missing;
mod plan;
mod practice;
mod reception;
mod redaction;
pub mod regrading;
mod restore;
mod review;
mod round_notes;
pub mod rounds;
mod runner;
pub mod snapshot;
mod start;
mod stop;
mod tampering;
#[cfg(test)]
mod tests;
pub mod trial;
mod trial_cell;

pub use event::{Observer, RunEvent};
pub use journal::Journal;
pub use lab::{Lab, Roles};
pub use plan::{Options, Plan};
pub use runner::Runner;
pub use start::Prepared;
pub use stop::Stopped;
pub use trial_cell::TrialCell;
