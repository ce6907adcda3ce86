//! `dreamcheck check`.

use std::env::args_os;

use anyhow::Result;
use itertools::Itertools;

use super::suite_args::SuiteArgs;
use super::{Status, output, status};
use crate::record::Mode;
use crate::report::{figures, paragraph};
use crate::run::{Options, Plan};
use crate::study::check::{self, Checkup, Diagnostic, Forecast, Level, Stretch};
use crate::suite::Rounds;
use crate::text::count;

const EXAMPLES: &str = "Examples:
  dreamcheck check my-suite
  dreamcheck check my-suite --model anthropic/claude-haiku-4-5 --rounds 40

Exit codes: 0 the suite is sound; 1 it is not; 2 it does not load.";

/// Prove a suite sound, start its programs once and estimate its cost, without calling a model
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    suite: SuiteArgs,
    /// Estimate for this many rounds
    #[arg(long, value_name = "N")]
    rounds: Option<Rounds>,
    /// Print the findings and the estimate as JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(args: Args) -> Result<Status> {
    let suite = args.suite.load(None, Mode::Trials)?;
    let compares = suite.compare.against.is_some();
    let plan = Plan::new(&suite, &Options { rounds: args.rounds.map(|rounds| rounds.0), ..Options::default() })?;
    let checkup =
        status::interruption()?.run_until_cancelled(check::check(suite, &plan)).await.ok_or(status::Interrupted)?;
    if args.json {
        output::print_json(&checkup)?;
    } else {
        let power = if compares { power(&checkup.forecast) } else { "One arm alone gets no verdict.".into() };
        let forecast = [cost(&checkup.forecast), power].map(|text| paragraph("", &text)).concat();
        output::print(&format!("{}\n\n{}\n{forecast}\n{}", checkup.suite, diagnostics(&checkup), next_step(&checkup)))?;
    }
    Ok(if checkup.sound { Status::Done } else { Status::GateFailed })
}

fn diagnostics(checkup: &Checkup) -> String {
    let line = |Diagnostic { level, subject, message }: &Diagnostic| {
        let label = match level {
            Level::Ok => "ok",
            Level::Note => "note",
            Level::Problem => "PROBLEM",
        };
        paragraph(&format!("  {label:9}"), &format!("{subject}: {message}"))
    };
    checkup.diagnostics.iter().map(line).collect()
}

fn cost(forecast: &Forecast) -> String {
    let Forecast { first_verdict, whole_run, assumptions, .. } = forecast;
    let size = |stretch: &Stretch| format!("{} ({})", count(stretch.rounds, "round"), count(stretch.trials, "trial"));
    let basis = assumptions.iter().join("; ");
    let Some(is_over) = forecast.over_budget else {
        return format!("The cost of {} is unknown. Basis: {basis}.", size(whole_run));
    };
    let priced =
        |stretch: &Stretch| format!("about {} for {}", figures::adjusted_spend(stretch.spend, rounded), size(stretch));
    let mut text = format!("Estimated cost: {}", priced(whole_run));
    if first_verdict != whole_run {
        text += &format!("; {}, if the first look settles it", priced(first_verdict));
    }
    if whole_run.spend.cost_usd.is_none() {
        text += ". In dollars it is unknown";
    }
    if is_over {
        text += ". The whole run is over the budget, which would stop it";
    }
    format!("{text}. This assumes that {basis}.")
}

/// Rounds to two significant digits, because a forecast is no more precise than that.
fn rounded(amount: f64) -> f64 {
    format!("{amount:.1e}").parse().unwrap_or(amount)
}

fn power(forecast: &Forecast) -> String {
    let more = "more tasks, rounds or [run] repeats";
    let Some(effect) = forecast.detectable_effect else {
        return format!("A run this small cannot be counted on to detect any effect; add {more}.");
    };
    let advice = if effect > forecast.margin { format!(" For a smaller one, add {more}.") } else { String::new() };
    let points = figures::points(effect);
    format!("The smallest effect that it would detect in four runs of five is {points} points.{advice}")
}

fn next_step(checkup: &Checkup) -> String {
    match checkup.diagnostics.iter().filter(|diagnostic| diagnostic.level == Level::Problem).count() {
        // `run` takes every argument that `check` does.
        0 => format!("The suite is sound. Next: dreamcheck run {}", args_os().skip(2).map(output::quoted).join(" ")),
        problems => format!("The suite is unsound: mend {}, then check it again.", count(problems as u64, "problem")),
    }
}
