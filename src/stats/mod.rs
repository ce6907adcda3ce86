//! The mathematics of a run, as pure functions. `docs/method.md` explains it for users.

mod interval;
mod sample;
mod schedule;
mod verdict;

pub use sample::{Pair, Sample};
pub use schedule::Schedule;
pub use verdict::{Conclusion, Reason, Verdict, conclude};
