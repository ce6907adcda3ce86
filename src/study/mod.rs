//! Questions about a suite or a saved run that take more than a report.

pub mod check;
mod explain;
mod regrade;
mod yardstick;

pub use explain::{ChangeEffect, ExplainOptions, Explanation, TaskExplanation, continue_from, explain};
pub use regrade::{regrade, regraded_header};
