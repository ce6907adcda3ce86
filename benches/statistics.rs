//! Seeded simulations of every statistical claim, through the functions that real runs call.
//!
//! `cargo bench --bench statistics` runs them all, and fails if a target is missed. Add `-- gate` for one table.

mod simulation;

use std::process::ExitCode;

use dreamcheck::stats;
use simulation::{Effort, TABLES};

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let mut missed = 0;
    for (name, table) in TABLES.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|want| want == name)) {
        println!("\n{name}");
        for row in table(Effort::FULL) {
            println!("  {row}");
            missed += usize::from(!row.meets_targets(Effort::FULL));
        }
    }
    if missed > 0 {
        eprintln!("\n{missed} rows missed a target, marked with !");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
