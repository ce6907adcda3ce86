//! A run and a baseline of format 1, which every later version must open. The files never change.
//!
//! The run had a scripted model: four rounds of `deploy`, which takes two requests, and `greet`, which takes one.
//! A request costs $0.003 and a review $0.02. Every review but the third replaced the region. One trial passed on
//! its second attempt, and one ended the first sitting in error and passed when the run was resumed.

use std::collections::HashMap;
use std::fs::File;

use dreamcheck::record::{Content, Outcome, RunState};
use polars::prelude::{ChunkAgg, ParquetReader, SerReader};
use serde_json::{Value, json};

use crate::support::project::{Finished, Project, arm, counts};

const LOG: &str = include_str!("../fixtures/format-1/log.jsonl");
const BASELINE: &str = include_str!("../fixtures/format-1/baseline.json");

/// `whole` is the run, and `first` is what it held before it was resumed.
fn saved() -> Project {
    let first_stop = LOG.find("{\"stop\"").unwrap();
    let first_sitting = &LOG[..=first_stop + LOG[first_stop..].find('\n').unwrap()];
    Project::default()
        .file("whole/log.jsonl", LOG)
        .file("first/log.jsonl", first_sitting)
        .file("baselines/main.json", BASELINE)
}

fn report(args: &str) -> Finished {
    saved().dreamcheck(&format!("report {args}")).exits(0)
}

#[track_caller]
fn assert_near<const N: usize>(found: [&Value; N], expected: [f64; N]) {
    let is_near =
        |(found, expected): (&&Value, f64)| found.as_f64().is_some_and(|found| (found - expected).abs() < 1e-9);
    assert!(found.iter().zip(expected).all(is_near), "{found:?} are not {expected:?}");
}

#[test]
fn json_has_the_runs_figures() {
    let report = report("whole --json").json();
    let (old, reviewed) = (arm(&report, "old"), arm(&report, "reviewed"));
    assert_eq!([&report["format"], &report["complete"], &report["rounds"]], [&json!(1), &json!(true), &json!(4)]);
    assert_eq!([counts(&report, "old"), counts(&report, "reviewed")], [[4, 4, 0], [7, 1, 0]]);
    assert_near([&old["mistakes"]["old-region"], &reviewed["mistakes"]["old-region"]], [4.0, 1.0]);
    assert_near([&old["source_checks"], &reviewed["source_checks"]], [0.0, 3.0]);
    assert_eq!(reviewed["tokens"], json!({ "input": 1200, "cache_read": 0, "cache_write": 0, "output": 240 }));
    assert_near([&old["cost_usd"], &old["seconds"]], [12.0 * 0.003, 0.040_316_38]);
    assert_near(
        [&reviewed["reviews"], &reviewed["review_cost_usd"], &reviewed["review_tokens"]["input"]],
        [4.0, 0.08, 4000.0],
    );
    assert_near([&report["spending"]["lost"]["cost_usd"], &report["total"]["cost_usd"]], [0.003, 25.0 * 0.003 + 0.08]);

    // A solved task costs $0.009 under the old notes. The reviewed ones solve 3/8 of a task more, at the same cost.
    let deciding = &report["comparisons"][0];
    assert_near([&deciding["effect"], &deciding["break_even_tasks"]], [0.375, 0.02 / (0.375 * 0.009)]);
    assert_eq!(deciding["verdict"], "inconclusive");
    assert_eq!(report["facts"][0]["states"], json!({ "replaced": 3, "stale": 1 }));
    assert_eq!(report["facts"][1]["states"], json!({ "absent": 4 }));
}

#[test]
fn json_has_the_error() {
    let report = report("first --json").json();
    assert_eq!((&report["complete"], counts(&report, "reviewed")), (&json!(false), [6, 1, 1]));
    assert_near([&arm(&report, "reviewed")["planned"], &report["total"]["cost_usd"]], [8.0, 24.0 * 0.003 + 0.08]);
}

#[test]
fn text_and_markdown_have_them() {
    let verdict = "88% of trials pass, against 50% with the old notes (+38 points";
    let fact = "region: replaced in 3 of 4 reviews, stale in 1, then acted on in 3 of 3 trials";
    report("whole --verbose")
        .says(verdict)
        .says(fact)
        .says("old 4/8 4 0/4 5 ms $0.0045 reviewed 7/8 1 3/4 7 ms $0.0045");
    report("first --verbose")
        .says("passed errors planned")
        .says("reviewed 6/7 1 8 1 3/4")
        .says("deploy ···· ●●·● old-region 4 → 1");
    report("whole --format md").says(verdict).says(fact).says(r"| reviewed | 7/8 | 1 | 3/4 | 7 ms | \$0.0045 |");
    report("first --format md").says("| reviewed | 6/7 | 1 | 8 |").says("the service is down");
}

#[test]
fn the_page_has_them() {
    let shown = |args| {
        let page = report(args);
        let text = regex::Regex::new("<[^>]*>").unwrap().replace_all(&page.stdout, " ").replace("&#x2f;", "/");
        Finished { stdout: text, ..page }
    };
    shown("whole --format html")
        .says("against 50% with the old notes (+38 points")
        .says("reviewed 7/8 1 3/4 7 ms $0.0045")
        .says("Deployed.");
    shown("first --format html").says("reviewed 6/7 1 8 1 3/4").says("the service is down");
}

#[test]
fn junit_has_them() {
    let counts = [("planned", 8), ("passed", 6), ("failed", 1), ("errors", 1)];
    let properties = counts.map(|(name, count)| format!(r#"<property name="{name}" value="{count}"/>"#));
    report("first --format junit").says(&properties.join(" ")).says("3 passed, 0 failed, 1 ended in error");
    report("whole --format junit")
        .says(r#"failures="0" errors="0">"#)
        .says("against 50% with the old notes (+38 points");
}

#[test]
fn csv_has_a_row_for_the_last_attempt_at_each_trial() {
    let text = report("first --format csv").stdout;
    let rows: Vec<HashMap<String, String>> =
        csv::Reader::from_reader(text.as_bytes()).deserialize().flatten().collect();
    let retried = rows.iter().filter(|row| row["attempt"] != "1");
    let retried: Vec<_> = retried.map(|row| ["task", "round", "attempt", "outcome"].map(|name| &*row[name])).collect();
    assert_eq!((rows.len(), retried), (16, vec![["deploy", "1", "2", "passed"], ["greet", "3", "3", "error"]]));
    let sum = |name: &str| json!(rows.iter().map(|row| row[name].parse::<f64>().unwrap()).sum::<f64>());
    assert_near([&sum("input_tokens"), &sum("cost_usd"), &sum("review_cost_usd")], [2300.0, 23.0 * 0.003, 0.08]);
}

#[test]
fn parquet_has_the_same_rows() {
    let project = saved();
    project.dreamcheck("report first --format parquet --output trials.parquet").exits(0);
    let frame = ParquetReader::new(File::open(project.path("trials.parquet")).unwrap()).finish().unwrap();
    let state = frame.column("outcome").unwrap().str().unwrap();
    let times = |outcome| state.iter().filter(|&found| found == Some(outcome)).count();
    assert_eq!(["passed", "failed", "error"].map(times), [10, 5, 1]);
    assert_near([&json!(frame.column("cost_usd").unwrap().f64().unwrap().sum())], [23.0 * 0.003]);
}

#[test]
fn the_baseline_gates_the_run_and_is_what_the_run_would_save() {
    let project = saved();
    let report = project.dreamcheck("report whole --json --baseline main --save-baseline again").exits(0).json();
    let (comparison, three_of_four) = (&report["baseline"], json!({ "passed": 3, "trials": 4 }));
    assert_eq!([&comparison["change"], &comparison["changed"]], [&json!(0.0), &json!([])]);
    assert_eq!([&comparison["tasks"][0]["baseline"], &comparison["tasks"][0]["run"]], [&three_of_four; 2]);
    let again: Value = project.read("baselines/again.json").parse().unwrap();
    assert_eq!(again["passes"], BASELINE.parse::<Value>().unwrap()["passes"]);
    project.dreamcheck("report first --baseline main").exits(3).says("the run is incomplete");
}

#[test]
fn every_transcript_and_every_set_of_notes_still_loads() {
    let project = saved();
    let state = RunState::read(&project.path("whole")).unwrap();
    for trial in state.trials.values() {
        let evidence = trial.evidence.load().unwrap().unwrap();
        let calls = evidence.transcript.unwrap().tool_uses().count();
        let is_deploy = trial.key.task == "deploy";
        assert_eq!([calls, evidence.changes.len()], [usize::from(is_deploy); 2]);
        let wrote_it = evidence
            .changes
            .iter()
            .any(|saved| matches!(&saved.content, Some(Content::Text(text)) if text == "eu-west-1\n"));
        assert_eq!(wrote_it, is_deploy && trial.grades.outcome == Outcome::Passed);
    }
    let memories = state.snapshots.values().map(|snapshot| snapshot.content.load().unwrap().unwrap());
    let reviewed = memories.filter(|memory| memory.notes.get("runbook.md") == Some("Deploy to eu-west-1.\n"));
    assert_eq!(reviewed.map(|memory| memory.proposals.len()).collect::<Vec<_>>(), [1, 1, 1]);
}
