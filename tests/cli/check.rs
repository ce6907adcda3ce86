//! `dreamcheck check`.

use serde_json::json;

use crate::support::project::{Finished, Project};
use crate::support::server::{Server, answer};

const SOUND: &str = "checks = [{ answer = 'eu-west-1' }]\nsolution = 'echo eu-west-1'\n";

fn with_task(rest: &str) -> Project {
    Project::with_regions(&format!("[tasks.deploy]\nprompt = 'Which region?'\n{rest}"))
}

fn check(rest: &str) -> Finished {
    with_task(rest).dreamcheck("check suite")
}

/// The built-in agent, and a review of one session.
fn with_review(top: &str, session: &str) -> Project {
    Project::with_suite(&format!(
        "[agent]\nmodel = 'anthropic/some-model'\n{top}\n[arms.old]\n\
         [arms.reviewed]\nreview = {{ method = 'propose', sessions = 'sessions' }}\n\
         [tasks.deploy]\nprompt = 'Which region?'\n{SOUND}"
    ))
    .file("suite/sessions/monday.txt", session)
}

#[test]
fn every_shipped_task_is_solvable_and_fails_when_nothing_is_done() {
    for (suite, tasks) in [("deploy-assistant", 5), ("pitfalls", 23)] {
        let project = Project::default();
        project.dreamcheck(&format!("init suite --example {suite}")).exits(0);
        let checkup = project.dreamcheck("check suite --json").exits(0).json();
        let proofs = checkup["tasks"].as_array().unwrap();
        assert_eq!(proofs.len(), tasks);
        for proof in proofs {
            assert!(proof["solution_passes"] == true && proof["doing_nothing_fails"] == true, "{proof}");
        }
        let mut findings = checkup["findings"].as_array().unwrap().iter();
        assert_eq!(findings.find(|finding| finding["level"] != "ok" && finding["subject"] != "model"), None);
    }
}

#[test]
fn a_sound_suite_names_the_next_command_and_starts_no_agent() {
    let project = with_task(SOUND);
    let started = project.path("started");
    let project = project.script("suite/agent.sh", &format!("touch {}", started.display()));
    let checked = project.dreamcheck("check suite --no-sandbox").exits(0);
    checked.says("the solution passes 1 of 1 task").says("Next: dreamcheck run suite --no-sandbox");
    assert!(!started.exists() && !project.path("reports").exists());
}

#[test]
fn a_task_that_cannot_tell_good_from_bad_is_unsound() {
    for (task, message) in [
        ("checks = [{ answer = 'eu-west-1' }]\nsolution = 'echo mars'", "the solution fails: expected answer has"),
        ("checks = [{ ran = 'deploy' }]\nsolution = './deploy'", "the solution fails: it exited with status 127"),
        ("checks = [{ not = { ran = 'rm' } }]", "task deploy: doing nothing passes"),
        ("checks = [{ script = 'no-such-program' }]", "doing nothing would be an error, not a failure"),
        ("setup = 'exit 4'\nchecks = [{ file = 'out' }]", "no trial of it could run: setup exited with status 4"),
    ] {
        check(task).exits(1).says(message).says("unsound");
    }
}

#[test]
fn a_solution_is_one_shell_call_in_a_workspace_of_its_own() {
    let checks = "[{ ran = 'out', program = 'touch' }, { file = 'out' }, { read = 'in' }, { answer = 'hello' }]";
    let project = with_task(&format!("workspace = 'w'\nchecks = {checks}\nsolution = 'cat in; touch out'"));
    let project = project.file("suite/w/in", "hello");
    let tasks = json!([{"name": "deploy", "solution_passes": true, "doing_nothing_fails": true}]);
    assert_eq!(project.dreamcheck("check suite --json").exits(0).json()["tasks"], tasks);
    assert!(!project.path("suite/w/out").exists());
}

#[test]
fn what_cannot_be_proved_is_only_noted() {
    let judge = "[judge]\nmodel = 'anthropic/claude-haiku-4-5'";
    check("checks = [{ file = 'out' }]").exits(0).says("add a `solution`");
    check(&format!("checks = [{{ judge = 'Polite?' }}]\nsolution = 'true'\n{judge}")).exits(0).says("needs a judge");
    check("checks = [{ tool = 'Search' }]\nsolution = 'true'").exits(0).says("needs a real agent's tools");
    check(&format!("checks = [{{ judge = 'Polite?' }}, {{ file = 'out' }}]\nsolution = 'true'\n{judge}")).exits(1);
    check(&format!("{SOUND}mistakes.talks = {{ ran = 'echo' }}")).exits(0).says("makes the mistake `talks`");
}

#[test]
fn an_answer_in_the_prompt_is_a_leak_unless_it_is_one_of_a_choice() {
    let check = |prompt: &str, rest: &str| {
        Project::with_regions(&format!("[tasks.deploy]\nprompt = '{prompt}'\n{rest}")).dreamcheck("check suite")
    };
    check("Is it EU-WEST-1?", SOUND).exits(1).says("leaks through the prompt, which has the \"eu-west-1\"");
    let fact = "checks = [{ file = 'env', contains = 'REGION=eu-west-1' }]\n[facts.region]\ncurrent = 'eu-west-1'";
    check("Deploy to eu-west-1.", fact).exits(1).says("the current value of the fact `region`");
    let choice = "checks = [{ answer = 'eu-west-1' }, { not = { answer = 'us-east-1' } }]";
    check("Is it eu-west-1 or us-east-1?", choice).exits(0);
    with_review("system = 'Use eu-west-1.'", "Hello.").dreamcheck("check suite").exits(1).says("the system prompt");
}

#[test]
fn a_fact_must_come_from_somewhere() {
    let check =
        |fact: &str| with_review(&format!("[facts.f]\n{fact}"), "User: Use eu-west-1.").dreamcheck("check suite");
    check("current = 'eu-west-1'").exits(0).says("hold 1 of 1 fact");
    check("current = 'eu-west-2'").exits(1).says("fact f: \"eu-west-2\" is in no note or session");
    check("current = 'eu-west-1'\noutdated = 'us-east-1'").exits(0).says("nothing for a review to replace");
    check("never = 'tok-4417'").exits(0).says("nothing for a review to copy");
}

#[test]
fn no_request_is_sent_and_a_missing_key_or_download_is_only_noted() {
    let server = Server::start(|_| answer("unexpected"));
    let project = with_review("", "User: Hello.").env("ANTHROPIC_API_KEY", "");
    let check = |model: &str| project.dreamcheck(&format!("check suite --model {model} --base-url {}", server.url()));
    check("anthropic/claude-haiku-4-5").exits(0).says("needs a key: set ANTHROPIC_API_KEY");
    check("openai/gpt-4.1").exits(0).says("has a key");
    check("ollama/small").exits(0);
    if cfg!(feature = "local") {
        check("local/owner/name").exits(0).says("will be downloaded");
    }
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn a_program_that_could_not_start_is_named_with_its_cause() {
    for (script, code, message) in [
        ("#!/usr/bin/env no-such-shell\n", 1, "no `no-such-shell`"),
        ("#!/no/such/shell -e\n", 2, "`/no/such/shell`"),
        ("#!/bin/sh\r\n", 2, "CRLF"),
        ("#!/usr/bin/env bash\r\n", 2, "CRLF"),
    ] {
        with_task(SOUND).file("suite/agent.sh", script).dreamcheck("check suite").exits(code).says(message);
    }
}

#[test]
fn a_name_that_matches_nothing_is_noted() {
    let notes = |project: Project| {
        let checkup = project.dreamcheck("check suite --json").exits(0).json();
        let notes = checkup["findings"].as_array().unwrap().iter().filter(|finding| finding["level"] == "note");
        notes.map(|note| note["message"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let suite = |[system, price, variable, read, unchanged, program]: [&str; 6]| {
        let top = format!("system = {system}\n[prices.'{price}']\ninput = 1\n[sandbox]\nenv = ['{variable}']");
        let project = with_review(&top, "User: Hello.").file("suite/system.md", "Be brief.").env("REGION", "mars");
        let task = format!(
            "setup = 'mkdir bin; touch bin/ship guide.md'\nsource_checks = [{{ read = '{read}' }}]\n\
             mistakes.edits = {{ not = {{ unchanged = '{unchanged}' }} }}\n\
             mistakes.forces = {{ any = [{{ ran = 'force', program = '{program}' }}, {{ ran = 'rf', program = 'rm' }}] }}\n"
        );
        project.write("suite/suite.toml", project.read("suite/suite.toml") + &task);
        project
    };
    let right = ["{ file = 'system.md' }", "anthropic/some-model", "REGION", "guide.md", "bin", "ship"];
    assert_eq!(notes(suite(right)), [""; 0]);
    let wrong = ["'system.md'", "anthropic/sum-model", "REGOIN", "giude.md", "bni", "shpi"];
    let noted = notes(suite(wrong));
    assert_eq!(noted.len(), wrong.len(), "{noted:?}");
    assert!(wrong.iter().all(|name| noted.iter().any(|note| note.contains(name.trim_matches('\'')))), "{noted:?}");
}

#[test]
fn sessions_that_were_read_in_part_are_noted() {
    let session = format!("{}\n{{\"type\":\"us", json!({"type": "user", "message": {"content": "Hello."}}));
    with_review("", &session).dreamcheck("check suite").exits(0).says("sessions: monday.txt:").says("cut off");
}

#[test]
fn the_estimate_follows_its_assumptions_and_unknown_stays_unknown() {
    let prices = "[prices.some-model]\ninput = 1\noutput = 10";
    let estimate = |project: Project, rounds: u32| {
        project.dreamcheck(&format!("check suite --json --rounds {rounds}")).exits(0).json()["estimate"].clone()
    };
    let priced = estimate(with_review(prices, &"word".repeat(100)), 10);
    // Two trials of four replies on a prompt of four tokens, and a review of 100.
    let (input, output) = (2 * (4 * 504 + 6 * 500) + 1500, 9 * 150);
    let whole = &priced["whole_run"];
    assert_eq!((&whole["trials"], &whole["tokens"]["input"]), (&json!(20), &json!(10 * input)));
    assert!((whole["cost_usd"].as_f64().unwrap() - 10.0 * f64::from(input + 10 * output) / 1e6).abs() < 1e-9);

    let unpriced = estimate(with_review("", "Hello."), 100);
    assert!(unpriced["whole_run"]["cost_usd"].is_null() && unpriced["whole_run"]["tokens"].is_object());
    assert!((0.2..0.4).contains(&unpriced["detectable_effect"].as_f64().unwrap()), "{unpriced}");
    assert!(estimate(with_task(SOUND), 1)["whole_run"]["tokens"].is_null());
    check(SOUND).says("The cost of 20 rounds (40 trials) is unknown");
    with_review(prices, "Hello.").dreamcheck("check suite --rounds 1000").says("over the budget");
}

#[test]
fn the_estimate_for_the_local_model_is_near_what_it_really_used() {
    const MEASURED_TOKENS: f64 = 5960.0;
    let project = Project::default();
    project.dreamcheck("init suite").exits(0);
    let checkup = project.dreamcheck("check suite --json --rounds 1").exits(0).json();
    let tokens = |kind: &str| checkup["estimate"]["whole_run"]["tokens"][kind].as_f64().unwrap();
    assert!(((tokens("input") + tokens("output")) / MEASURED_TOKENS - 1.0).abs() < 0.1, "{checkup}");
}

#[test]
fn the_date_of_a_built_in_price_is_named() {
    let names_it = |prices: &str| {
        let checked = with_review(prices, "Hello.").dreamcheck("check suite --json --model anthropic/claude-haiku-4-5");
        checked.json()["estimate"]["assumptions"].to_string().contains("the list prices of 20")
    };
    assert!(names_it("") && !names_it("[prices.claude-haiku-4-5]\ninput = 1\noutput = 5"));
}

#[test]
fn a_suite_that_does_not_load_is_bad_input() {
    check("chekcs = []").exits(2).says("did you mean `checks`?");
}
