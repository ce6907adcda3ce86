//! `dreamcheck run`.

use anyhow::{Result, ensure};

use super::gate_args::GateArgs;
use super::run_args::RunArgs;
use super::suite_args::SuiteArgs;
use super::terminal::Terminal;
use super::{Status, output};
use crate::record::{Requirement, Shard};
use crate::report::figures::dollars;
use crate::run::{Options, Roles};
use crate::stats::{Basis, GATE_ROUNDS};
use crate::suite::Overrides;

const EXAMPLES: &str = "Examples:
  dreamcheck run my-suite
  dreamcheck run my-suite --model anthropic/claude-haiku-4-5 --budget 5
  dreamcheck run my-suite --out reports/today    (the same --out again resumes)
  dreamcheck run my-suite --against origin/main    (did this branch's edit to the notes do harm?)
  dreamcheck run my-suite --save-baseline main
  dreamcheck run my-suite --baseline main --require facts";

/// Run a suite's tasks under every arm, until the verdict is in
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    gates: GateArgs,
    /// Compare the notes on disk with those at this git revision, with no review; implies --require no-harm
    #[arg(long, value_name = "REV", conflicts_with_all = ["shard", "baseline", "save_baseline"])]
    against: Option<String>,
    /// Run every round, and look at the results once
    #[arg(long)]
    no_early_stop: bool,
    /// Run the Kth of N shares of the rounds; `report` merges them
    #[arg(long, value_name = "K/N", conflicts_with = "save_baseline")]
    shard: Option<Shard>,
}

pub async fn execute(args: Args) -> Result<Status> {
    let overrides = Overrides { against: args.against.clone(), ..Overrides::default() };
    let suite = args.suite.load_with(args.run.out.as_deref(), overrides)?;
    let mut gates = args.gates.load()?;
    if let Some(revision) = &args.against {
        ensure!(
            gates.required.iter().all(|&required| required == Requirement::NoHarm),
            "--against runs nothing if the notes are the same, so it takes no other gate; give that to `report` or `review`"
        );
        if suite.is_unchanged() {
            return say_unchanged(revision, args.run.json).map(|()| Status::Done);
        }
        gates.required = vec![Requirement::NoHarm];
    }
    let mut options = Options { no_early_stop: args.no_early_stop, shard: args.shard, ..args.run.options() };
    // One measure alone could end the run before harm in another has had time to show.
    options.no_early_stop |=
        gates.required.contains(&Requirement::NoHarm) && suite.compare.measure != Some(Basis::Auto);
    if args.gates.involve_a_baseline() {
        options.no_early_stop = true;
        if suite.run.rounds.is_none() {
            options.rounds.get_or_insert(GATE_ROUNDS);
        }
    }
    let (terminal, mut prepared) = Terminal::prepare(suite, &options, Roles::All).await?;
    // A baseline fixes the number of rounds, and is still not worth them with no experiment.
    prepared.header.stops_without_experiment = !args.no_early_stop && args.shard.is_none();
    args.gates.check_saving(&prepared.header)?;
    if let Some(Shard { of, .. }) = prepared.header.shard {
        let (each, all) = (dollars(prepared.plan.budget.usd), dollars(prepared.plan.budget.usd * f64::from(of)));
        terminal.printer.say(&format!("This shard has a budget of {each}, so {of} like it can spend {all}."));
    }
    let (state, report, status) = args.run.carry_on(terminal, prepared, &gates).await?;
    Ok(args.gates.save_baseline(&state, &report, status))
}

fn say_unchanged(revision: &str, json: bool) -> Result<()> {
    match json {
        true => output::print_json(&serde_json::json!({ "unchanged_since": revision })),
        false => output::print(&format!("The notes are the same as at {revision}, so nothing was run.")),
    }
}
