//! Every command and format, on a small run and on a large one.

use anyhow::Result;

use crate::project::Shape;
use crate::{heading, scale, synthetic};

const SMALL: Shape = Shape { rounds: 10, repeats: 1, tasks: 5, reviewed: true };
const LARGE: Shape = Shape { rounds: 10, repeats: 1, tasks: 5000, reviewed: true };

const COMMANDS: &[&str] = &[
    "schema",
    "init starter",
    "check suite",
    "report out --format text",
    "report out --format json",
    "report out --format md",
    "report out --format html",
    "report out --format csv",
    "report out --format parquet",
    "report out --format junit",
    "report out --save-baseline main",
    "report out --baseline main",
    "show out",
    "show out t0/old/1",
    "review suite --out reviews",
    "explain out --task t0 --trials 20",
];

pub fn print() -> Result<()> {
    print_table(COMMANDS)
}

/// It rebuilds every trial's workspace, and so takes about as long as running does.
pub fn regrade() -> Result<()> {
    print_table(&["regrade out"])
}

fn print_table(commands: &[&str]) -> Result<()> {
    heading(&["command", "100 trials, 5 tasks", "100,000 trials, 5,000 tasks"]);
    let model = scale::prompt_model()?;
    let (small, large) = (synthetic::finished_run(model, SMALL)?, synthetic::finished_run(model, LARGE)?);
    for command in commands {
        println!("| `{command}` | {} | {} |", small.dreamcheck(command, 0)?, large.dreamcheck(command, 0)?);
    }
    Ok(())
}
