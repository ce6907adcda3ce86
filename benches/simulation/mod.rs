//! Simulated runs with a known truth. The benchmark runs them in full, and the unit tests run a few of each.

mod decisions;
mod gate;
mod measures;
mod row;
mod search;
mod verdicts;
mod world;

pub use row::{Effort, Row};

use super::stats;

type Table = fn(Effort) -> Vec<Row>;

pub const TABLES: [(&str, Table); 13] = [
    ("verdicts", verdicts::headline),
    ("decisions", decisions::table),
    ("harm", decisions::harm),
    ("no-effect", verdicts::no_effect),
    ("limits", verdicts::limits),
    ("secondary", verdicts::secondary),
    ("coverage", verdicts::coverage),
    ("planning", verdicts::planning),
    ("tasks", measures::tasks),
    ("measures", measures::amounts),
    ("worth", measures::worth),
    ("gate", gate::table),
    ("explain", search::table),
];
