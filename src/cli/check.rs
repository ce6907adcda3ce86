//! `dreamcheck check`.

use anyhow::Result;

use super::suite_args::SuiteArgs;
use super::{Status, exit, output};
use crate::model::Spend;
use crate::record::Mode;
use crate::report::{figures, paragraph};
use crate::run::{Options, Plan};
use crate::study::check::{self, Checkup, Forecast, Level, Stretch};
use crate::suite::Rounds;
use crate::text::count;

const EXAMPLES: &str = "Examples:
  dreamcheck check my-suite
  dreamcheck check my-suite --model anthropic/claude-haiku-4-5 --rounds 40

Exit codes: 0 the suite is sound; 1 it is not; 2 it does not load.";

/// Prove a suite sound and estimate its cost, without calling a model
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
        exit::interruption()?.run_until_cancelled(check::check(suite, &plan)).await.ok_or(exit::Interrupted)?;
    if args.json {
        output::print_json(&checkup)?;
    } else {
        let power = if compares { power(&checkup.estimate) } else { "One arm alone gets no verdict.".into() };
        let estimate = [cost(&checkup.estimate), power].map(|text| paragraph("", &text)).concat();
        output::print(&format!("{}\n\n{}\n{estimate}\n{}", checkup.suite, findings(&checkup), next_step(&checkup)))?;
    }
    Ok(if checkup.sound { Status::Done } else { Status::GateFailed })
}

fn findings(checkup: &Checkup) -> String {
    let line = |finding: &check::Diagnostic| {
        let label = match finding.level {
            Level::Ok => "ok",
            Level::Note => "note",
            Level::Problem => "PROBLEM",
        };
        paragraph(&format!("  {label:9}"), &format!("{}: {}", finding.subject, finding.message))
    };
    checkup.findings.iter().map(line).collect()
}

fn cost(estimate: &Forecast) -> String {
    let Forecast { first_verdict, whole_run, assumptions, .. } = estimate;
    let size = |stretch: &Stretch| format!("{} ({})", count(stretch.rounds, "round"), count(stretch.trials, "trial"));
    let basis = Vec::from_iter(assumptions.iter().map(String::as_str)).join("; ");
    let Some(is_over) = estimate.over_budget else {
        return format!("The cost of {} is unknown. Basis: {basis}.", size(whole_run));
    };
    let priced = |stretch: &Stretch| format!("about {} for {}", roughly(stretch.spend), size(stretch));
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

/// Two digits are all that an estimate has.
fn roughly(spend: Spend) -> String {
    let rounded = |figure: f64| format!("{figure:.1e}").parse().ok();
    match (spend.cost_usd, spend.tokens) {
        (None, Some(tokens)) => format!("{} tokens", figures::number(rounded(tokens.total() as f64))),
        (cost, _) => figures::dollars(cost.and_then(rounded)),
    }
}

fn power(estimate: &Forecast) -> String {
    let more = "more tasks, rounds or [run] repeats";
    match estimate.detectable_effect {
        Some(effect) => {
            let advice =
                if effect > estimate.margin { format!(" For a smaller one, add {more}.") } else { String::new() };
            let points = figures::points(effect);
            format!("The smallest effect that it would detect in four runs of five is {points} points.{advice}")
        }
        None => format!("A run this small cannot be counted on to detect any effect; add {more}."),
    }
}

fn next_step(checkup: &Checkup) -> String {
    match checkup.findings.iter().filter(|finding| finding.level == Level::Problem).count() {
        0 => {
            // `run` takes every argument that `check` does.
            let arguments: Vec<_> = std::env::args_os().skip(2).map(output::quoted).collect();
            format!("The suite is sound. Next: dreamcheck run {}", arguments.join(" "))
        }
        problems => format!("The suite is unsound: mend {}, then check it again.", count(problems as u64, "problem")),
    }
}
