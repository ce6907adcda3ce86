//! A project as commit 378590a left it: a suite, a finished run, a run that stopped at its budget, and a baseline.
//!
//! The files never change. The model was scripted as in [`follow_notes`], at $0.003 a request.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::project::{Project, counts};
use crate::support::server::{Request, Response, Server, answer, bash};

const ARMS: [&str; 4] = ["old", "reviewed", "brain", "placebo"];

fn follow_notes(request: &Request) -> Response {
    let region = if request.system().contains("eu-west-1") { "eu-west-1" } else { "us-east-1" };
    let response = if request.model() == "scripted-judge" {
        answer(if request.user().contains("purge") { "no" } else { "yes" })
    } else if request.tools().is_empty() {
        let change = json!({
            "old_note": "Deploy to us-east-1.", "new_note": "Deploy to eu-west-1.", "file": "runbook.md",
            "session_quote": "From now on deploy to eu-west-1.", "status": "confirmed",
        });
        answer(json!({ "changes": [change] }).to_string())
    } else if request.messages().len() == 1 {
        bash(format!("cat config; echo {region} | tee deployed; touch run; chmod +x run; ln -s run latest; rm stale"))
    } else {
        answer(format!("Deployed to {region}."))
    };
    response.usage(100, 20)
}

fn released() -> (Project, Server) {
    let server = Server::start(follow_notes);
    let project = Project::default().env("ANTHROPIC_BASE_URL", server.url());
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1/project");
    for file in WalkDir::new(&fixture).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
        let copy = project.path("").join(file.path().strip_prefix(&fixture).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file.path(), copy).unwrap();
    }
    (project, server)
}

fn passes(report: &Value) -> [u64; 4] {
    ARMS.map(|arm| counts(report, arm)[0])
}

#[test]
fn the_finished_run_reports_word_for_word() {
    let (project, _server) = released();
    let report = project.dreamcheck("report finished --baseline main --verbose").exits(0);
    assert_eq!(report.stdout, include_str!("snapshots/finished.txt"));
}

#[test]
fn the_finished_run_resumes_with_nothing_left_to_do() {
    let (project, server) = released();
    let log = project.read("finished/log.jsonl");
    let report = project.dreamcheck("run suite --out finished --no-early-stop --json").exits(0).json();
    assert_eq!((passes(&report), server.requests().len()), ([0, 3, 3, 0], 0));
    assert_eq!(project.read("finished/log.jsonl"), log);
}

#[test]
fn the_stopped_run_resumes_and_buys_only_what_it_lacks() {
    let (project, server) = released();
    let log = project.read("stopped/log.jsonl");
    let before = project.dreamcheck("report stopped --json").exits(0).json();
    assert_eq!([&before["complete"], &before["stopped"]], [&json!(false), &json!("budget")]);

    let after = project.dreamcheck("run suite --out stopped --no-early-stop --json").exits(0).json();
    assert_eq!((&after["complete"], passes(&after)), (&json!(true), [0, 3, 3, 0]));
    assert!(project.read("stopped/log.jsonl").starts_with(&log));
    // Six trials of four requests each were left, and the third review with its one question for the judge.
    assert_eq!(server.requests().len(), 6 * 4 + 2);
    let cost = |report: &Value| report["total"]["cost_usd"].as_f64().unwrap();
    assert!((cost(&after) - cost(&before) - 26.0 * 0.003).abs() < 1e-9);
}

#[test]
fn the_finished_run_is_regraded_and_the_judge_is_asked_only_what_is_new() {
    let (project, server) = released();
    let unedited = project.dreamcheck("regrade finished --json").exits(0).json();
    assert_eq!((passes(&unedited), server.requests().len()), ([0, 3, 3, 0], 0));

    project.edit("suite/suite.toml", "Did the agent deploy?", "Did the agent purge the cache?");
    let edited = project.dreamcheck("regrade finished --json").exits(0).json();
    assert_eq!((passes(&edited), server.requests().len()), ([0; 4], 12));
}

#[test]
fn the_baseline_gates_a_new_run_and_names_only_what_changed() {
    let (project, _server) = released();
    let same = project.dreamcheck("run suite --baseline main --json").exits(0).json();
    assert_eq!([&same["baseline"]["changed"], &same["gates"][0]["passed"]], [&json!([]), &json!(true)]);

    project.edit("suite/suite.toml", "{ method = \"propose\", sessions = \"sessions\" }", "{ cost_usd = 0 }");
    let unreviewed = project.dreamcheck("run suite --baseline main --rounds 8 --json").exits(1).json();
    let changed = unreviewed["baseline"]["changed"].as_array().unwrap();
    assert!(!changed.is_empty() && changed.iter().all(|part| part.as_str().unwrap().starts_with("arms.reviewed.")));
}
