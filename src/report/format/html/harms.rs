//! Each task that got worse, beside the changes that are likeliest to have done it.

use minijinja::{Value, context};

use super::{address, reviews};
use crate::report::{Report, TaskHarm, words};

pub const MOST_TASKS: usize = 12;
const MOST_CHANGES: usize = 2;
const BYTES_PER_TASK: usize = 6_000;

pub fn section(report: &Report) -> Option<Value> {
    let deciding = report.comparisons.first().filter(|deciding| !deciding.harms.is_empty())?;
    let task = |harm: &TaskHarm| {
        // Notes that cannot be read are told of in their review's fold.
        let suspects = report.suspects(deciding, harm).ok().flatten().map(|mut suspects| {
            suspects.changes.truncate(MOST_CHANGES);
            let others = suspects.total - suspects.changes.len();
            context! {
                trial => address::trial(&suspects.trial.key),
                review => address::review(&suspects.trial.notes),
                round => suspects.trial.key.round,
                changes => reviews::changes(&mut suspects.changes, BYTES_PER_TASK),
                others,
            }
        });
        context! { sentence => words::task_harm(deciding, harm), established => deciding.is_beyond_doubt(harm), suspects }
    };
    let tasks = Value::from_iter(deciding.harms.iter().take(MOST_TASKS).map(task));
    Some(context! { tasks, left_out => deciding.harms.len().saturating_sub(MOST_TASKS) })
}
