//! The machine, the network and the input at their worst. Whatever happens, the figures stay right.

mod disk;
mod kills;
mod limits;
mod meddling;
mod memory;
mod network;
mod pitfalls;

use std::ffi::OsStr;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::project::{Finished, Project, arm, counts};
use crate::support::server::{Request, Response, Server};
use crate::support::staging::{self, follow_notes};

const RUN: &str = "run suite --out out --json --no-early-stop --jobs 4";
const ROUNDS: u64 = 3;
const REPEATS: u64 = 2;
const TRIALS_PER_ARM: u64 = ROUNDS * REPEATS;
/// Of two requests for each trial, each at an eighth of a dollar, which adds up with no rounding.
const REQUEST_USD: f64 = 0.125;

/// A run of twelve trials and three reviews, each of which draws other notes.
fn reviewed_run(server: &Server, agent: &str) -> Project {
    let rest = format!(
        "[run]\nrounds = {ROUNDS}\nrepeats = {REPEATS}\nbudget_usd = 1000\n[prices.m]\ninput = 1250\noutput = 0"
    );
    let project = staging::project("openai-compatible/m", server, agent, &rest);
    let review = "notes = \"old\"\nreview = { command = [\"./review.sh\"], cost_usd = 1 }";
    project.edit("suite/suite.toml", "notes = \"reviewed\"", review);
    project.script(
        "suite/review.sh",
        "echo \"Staging runs in eu-west-1 ($RANDOM$RANDOM).\" > \"$DREAMCHECK_NOTES/deploy.md\"",
    )
}

fn healthy(request: &Request) -> Response {
    follow_notes(request).usage(100, 20)
}

/// The figures of a [`reviewed_run`] to which nothing happened. Only its total may be higher, by what was lost.
#[track_caller]
fn assert_unharmed(project: &Project, report: &Value) {
    assert_eq!([counts(report, "old"), counts(report, "reviewed")], [[0, TRIALS_PER_ARM, 0], [TRIALS_PER_ARM, 0, 0]]);
    let requests = 2 * TRIALS_PER_ARM;
    for name in ["old", "reviewed"] {
        let totals = [&arm(report, name)["tokens"]["input"], &arm(report, name)["cost_usd"]];
        assert_eq!(totals, [&json!(100 * requests), &json!(REQUEST_USD * requests as f64)]);
    }
    let reviewed = arm(report, "reviewed");
    assert_eq!([&reviewed["reviews"], &reviewed["review_cost_usd"]], [&json!(ROUNDS), &json!(ROUNDS as f64)]);

    let results = project.logged("trial").into_iter().filter(|trial| trial["grades"]["outcome"] != "error");
    assert_eq!(results.count() as u64, 2 * TRIALS_PER_ARM, "a trial was repeated");
    assert_eq!(project.logged("snapshot").len() as u64, 2 + ROUNDS, "a review was redrawn");
    let charged: f64 = project.logged("charge").iter().filter_map(|charge| charge["spend"]["cost_usd"].as_f64()).sum();
    assert_eq!(report["total"]["cost_usd"], charged);
}

/// Another program, with the folder and the environment of `command`.
fn in_place_of(command: &Command, program: impl AsRef<OsStr>) -> Command {
    let mut other = Command::new(program);
    other.current_dir(command.get_current_dir().unwrap()).stdin(Stdio::null());
    other.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    other
}

/// Runs a script, after `launcher`, in which `"$@"` is dreamcheck with these arguments.
fn in_script(project: &Project, launcher: &[&str], script: &str, args: &str) -> Finished {
    let command = project.command(args);
    let mut shell = in_place_of(&command, "env");
    shell.args(launcher).args(["bash", "-c", script, "bash"]).arg(command.get_program()).args(command.get_args());
    shell.output().unwrap().into()
}
