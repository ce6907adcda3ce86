//! Tokens, dollars and budgets.

use serde_json::{Value, json};

use crate::support::project::arm;
use crate::support::server::{Server, status};
use crate::support::staging::{follow_notes, is_reviewed, project};

const SONNET: &str = "anthropic/claude-sonnet-5-6";
const UNLISTED: &str = "openai-compatible/m";

#[track_caller]
fn assert_dollars(value: &Value, expected: f64) {
    assert!(value.as_f64().is_some_and(|dollars| (dollars - expected).abs() < 1e-9), "{value} is not {expected}");
}

#[test]
fn the_same_tokens_cost_the_same_in_every_format() {
    let own = "[prices.m]\ninput = 2\noutput = 10\ncache_read = 0.1\ncache_write = 2.5";
    for (model, prices) in [(SONNET, ""), ("openai/gpt-6.2-sol-2026-11-20", ""), (UNLISTED, own)] {
        let server = Server::start(|request| follow_notes(request).usage(100, 50).cached(1000, 200));
        let report = project(model, &server, "", prices).run("--rounds 1");
        let old = arm(&report, "old");
        assert_eq!(
            old["tokens"],
            json!({ "input": 200, "cache_read": 2000, "cache_write": 400, "output": 100 }),
            "{model}"
        );
        assert_dollars(&old["cost_usd"], 2.0 * 0.0013);
        assert_dollars(&old["uncached_cost_usd"], 2.0 * 0.0031);
        assert_dollars(&report["total"]["cost_usd"], 4.0 * 0.0013);
    }
}

#[test]
fn the_long_context_rate_goes_by_the_request_and_not_by_the_trial() {
    let server =
        Server::start(|request| follow_notes(request).usage(if is_reviewed(request) { 150_000 } else { 75_000 }, 0));
    let report = project("anthropic/claude-haiku-5-5", &server, "", "").run("--rounds 1");
    assert_dollars(&arm(&report, "old")["cost_usd"], 0.15 * 0.10);
    assert_dollars(&arm(&report, "reviewed")["cost_usd"], 0.30 * 0.50);
}

#[test]
fn openrouter_is_taken_at_its_word() {
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 20, "cost": 0.25 });
    let server = Server::start(move |_| {
        status(200, json!({ "choices": [{ "message": { "content": "No." } }], "usage": usage }))
    });
    let report = project("openrouter/meta/llama", &server, "", "").run("--rounds 1 --budget 5");
    assert_dollars(&arm(&report, "old")["cost_usd"], 0.25);
}

#[test]
fn a_model_with_no_price_shows_its_tokens_and_no_dollars() {
    let server = Server::start(follow_notes);
    let project = project(UNLISTED, &server, "", "");
    project.dreamcheck("run suite --budget 5").exits(2).says("price");
    assert!(server.requests().is_empty());

    let report = project.run("--rounds 1");
    assert_eq!(
        (&arm(&report, "old")["tokens"]["input"], &arm(&report, "old")["cost_usd"]),
        (&json!(200), &Value::Null)
    );
    assert_eq!([&report["total"]["cost_usd"], &report["comparisons"][0]["break_even_tasks"]], [&Value::Null; 2]);
    assert!(!project.dreamcheck("report out").exits(0).says("unknown").stdout.contains('$'));
}

#[test]
fn one_reply_without_counts_makes_its_arms_cost_unknown() {
    let server = Server::start(|request| match is_reviewed(request) && request.tool_results() == 1 {
        true => follow_notes(request).without_usage(),
        false => follow_notes(request),
    });
    let report = project(SONNET, &server, "", "").run("--rounds 1");
    assert_eq!([&arm(&report, "reviewed")["cost_usd"], &arm(&report, "reviewed")["tokens"]], [&Value::Null; 2]);
    assert_dollars(&arm(&report, "old")["cost_usd"], 0.0008);
}

#[test]
fn what_an_errored_attempt_spent_is_in_the_total_and_in_no_arm() {
    let server =
        Server::start(|request| if request.serial == 1 { status(400, "a bad request") } else { follow_notes(request) });
    let report = project(SONNET, &server, "", "").run("--rounds 1 --jobs 1");
    assert_dollars(&arm(&report, "old")["cost_usd"], 2.0 * 0.0004);
    assert_dollars(&arm(&report, "reviewed")["cost_usd"], 2.0 * 0.0004);
    assert_dollars(&report["total"]["cost_usd"], 5.0 * 0.0004);
}

#[test]
fn a_response_that_fails_part_way_is_charged() {
    let failed = json!({ "status": "failed", "error": { "code": "server_error" }, "usage": { "input_tokens": 7, "output_tokens": 3 } });
    let server =
        Server::start(move |request| if request.serial == 0 { status(200, &failed) } else { follow_notes(request) });
    assert_eq!(project("openai/gpt-6-luna", &server, "", "").run("--rounds 1")["total"]["tokens"]["input"], 407);
}

#[test]
fn a_model_with_no_price_is_capped_in_tokens() {
    let server = Server::start(follow_notes);
    project(UNLISTED, &server, "", "[run]\nbudget_tokens = 300")
        .dreamcheck("run suite --jobs 1")
        .exits(3)
        .says("budget_tokens");
    assert_eq!(server.requests().len(), 3);
}
