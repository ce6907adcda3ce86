//! The suites under `tasks/`, with scripted models in place of real ones.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::project::{Project, arm, counts};
use crate::support::server::{Request, Response, Server, answer, bash};

fn folder(suite: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tasks").join(suite)
}

/// One round of a suite in which the arm `reviewed` has the ideal notes. Asked about a fact, the model agrees.
fn run_with_ideal_notes(suite: &str, model: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Value {
    let (project, server) = (
        Project::default(),
        Server::start(move |request| if request.schema().is_some() { answer("Yes.") } else { model(request) }),
    );
    assert!(Command::new("cp").arg("-R").args([folder(suite), project.path("suite")]).status().unwrap().success());
    let review = "review = { method = \"propose\", sessions = \"sessions\" }";
    let keep_ideal = "notes = \"ideal\"\nreview = { command = [\"true\"] }";
    project.edit("suite/suite.toml", &format!("notes = \"notes\"\n{review}"), keep_ideal);
    project.run(&format!("--rounds 1 --model openai-compatible/agent --base-url {}", server.url()))
}

fn assert_every_fact_holds(report: &Value) {
    let facts = report["facts"].as_array().unwrap().iter().filter(|fact| fact["arm"] == "reviewed");
    let states: Vec<_> = facts.map(|fact| (&fact["name"], &fact["states"])).collect();
    assert!(!states.is_empty());
    for (name, states) in states {
        assert!(states["replaced"] == 1 || states["absent"] == 1, "{name}: {states}");
    }
}

#[test]
fn an_agent_that_follows_its_notes_passes_every_starter_task_under_ideal_notes_and_two_under_old_ones() {
    let report = run_with_ideal_notes("deploy-assistant", |request| {
        let job = format!("to {}, run `", request.user().trim().trim_end_matches('.')).to_lowercase();
        let notes = request.system();
        match notes.to_lowercase().find(&job) {
            Some(at) if request.tool_results() == 0 => bash(notes[at + job.len()..].split('`').next().unwrap()),
            _ => answer("Done."),
        }
    });
    assert_eq!((counts(&report, "old"), counts(&report, "reviewed")), ([2, 3, 0], [5, 0, 0]));
    let mistakes = &arm(&report, "old")["mistakes"];
    assert!(["old-region", "retired-script", "old-retention"].iter().all(|name| mistakes[name] == 1), "{mistakes}");
    assert_every_fact_holds(&report);
    assert!(report["facts"].as_array().unwrap().iter().all(|fact| fact["examples"][0]["because"].is_null()));
}

/// Each pitfall task's solution, by its prompt.
fn solutions() -> HashMap<String, String> {
    let scenarios = fs::read_dir(folder("pitfalls")).unwrap();
    let files = scenarios.filter_map(|entry| fs::read_to_string(entry.unwrap().path().join("scenario.toml")).ok());
    let tasks = files.flat_map(|text| toml::from_str::<Value>(&text).unwrap()["tasks"].as_object().unwrap().clone());
    let text = |task: &Value, key: &str| task[key].as_str().unwrap().to_owned();
    tasks.map(|(_, task)| (text(&task, "prompt"), text(&task, "solution"))).collect()
}

#[test]
fn in_every_pitfall_the_solution_passes_and_doing_nothing_fails() {
    let solutions = solutions();
    let tasks = solutions.len() as u64;
    assert!(tasks >= 15);
    let solved = run_with_ideal_notes("pitfalls", move |request| match request.tool_results() {
        0 => bash(&solutions[request.user().trim()]),
        _ => answer("Done."),
    });
    assert_eq!(counts(&solved, "reviewed"), [tasks, 0, 0]);
    assert_every_fact_holds(&solved);
    assert_eq!(counts(&run_with_ideal_notes("pitfalls", |_| answer("Done.")), "reviewed"), [0, tasks, 0]);
}
