//! The budget holds whatever is unknown, and prices can change after the fact.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::support::project::{Project, arm, counts, wait_until};
use crate::support::server::{Request, Server, answer, hang_up, status};
use crate::support::staging::{follow_notes, is_reviewed, project};

const SONNET: &str = "anthropic/claude-sonnet-5-6";
const UNLISTED: &str = "openai-compatible/m";

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!(value.as_f64().is_some_and(|found| (found - expected).abs() < 1e-6), "{value} is not {expected}");
}

/// Arms with the same notes, of which one has them reviewed over two sessions. `review` is more of its keys.
fn reviewed(server: &Server, review: &str) -> Project {
    let project = project(SONNET, server, "", "").file("suite/s/1.txt", "User: a").file("suite/s/2.txt", "User: b");
    let review = format!("notes = \"reviewed\"\nreview = {{ method = \"propose\", sessions = \"s\"{review} }}");
    project.edit("suite/suite.toml", "notes = \"reviewed\"", &review);
    project
}

#[test]
fn a_run_stops_at_its_budget_and_resumes_under_a_higher_one() {
    // Each request costs a dollar.
    let server = Server::start(|request| follow_notes(request).usage(0, 100_000));
    let project = project(SONNET, &server, "", "[run]\nrepeats = 3");
    let run = |budget| project.dreamcheck(&format!("run suite --out out --json --rounds 1 --jobs 1 {budget}"));
    assert_near(&run("--budget 2.5").exits(3).json()["total"]["cost_usd"], 3.0);
    // The default is $10, and the earlier spending counts towards it.
    assert_near(&run("").exits(3).json()["total"]["cost_usd"], 10.0);

    let report = run("--budget 50").exits(0).json();
    assert_eq!(counts(&report, "reviewed"), [3, 0, 0]);
    assert_near(&report["total"]["cost_usd"], server.requests().len() as f64);
}

#[test]
fn a_partial_price_counts_at_its_worst_until_it_is_completed() {
    let server = Server::start(|request| follow_notes(request).usage(100_000, 10_000).cached(100_000, 0));
    let project = project(UNLISTED, &server, "", "[run]\nrepeats = 20\n[prices.m]\ninput = 5\noutput = 25");
    let run = |budget| project.dreamcheck(&format!("run suite --out out --rounds 1 --jobs 1 {budget}"));
    run("").exits(3).says("The run cost $6.00 to $10.00").says("the budget counts the worst");
    assert_eq!(server.requests().len(), 8);

    project.write("suite/suite.toml", project.read("suite/suite.toml") + "cache_read = 0.5");
    let report = run("--budget 100 --json").exits(0).json();
    assert_near(&report["total"]["cost_usd"], 0.8 * server.requests().len() as f64);
    assert_near(&arm(&report, "old")["cost_usd"], 0.8 * 40.0);

    project.edit("suite/suite.toml", "output = 25", "output = 5");
    assert_near(&run("--json").exits(0).json()["total"]["cost_usd"], 0.6 * 80.0);
    assert_near(&project.dreamcheck("report out --format json").json()["total"]["cost_usd"], 0.6 * 80.0);
    project.edit("suite/suite.toml", "output = 5", "output = 15");
    assert_near(&project.dreamcheck("regrade out --out again --json").exits(0).json()["total"]["cost_usd"], 0.7 * 80.0);
    project.edit("suite/suite.toml", "output = 15", "output = 25");
    assert_near(&project.dreamcheck("regrade again --json").exits(0).json()["total"]["cost_usd"], 0.8 * 80.0);
    assert_eq!(server.requests().len(), 80);
}

#[test]
fn counts_of_zero_are_no_counts() {
    let server = Server::start(|request| follow_notes(request).usage(0, 0));
    project(SONNET, &server, "", "").dreamcheck("run suite --rounds 1").says("the budget counts the worst");
}

#[test]
fn filling_a_cache_is_not_expected_of_every_round() {
    let server = Server::start(|request| {
        let (read, written) = if request.serial < 4 { (0, 300_000) } else { (300_000, 0) };
        follow_notes(request).usage(10, 10).cached(read, written)
    });
    project(SONNET, &server, "", "").dreamcheck("run suite --budget 6").exits(0);
}

#[test]
fn an_alias_is_priced_by_the_model_that_answered() {
    let server = Server::start(|request| follow_notes(request).model("gpt-6.2-sol-2026-11-20"));
    assert_near(&project("openai/my-deployment", &server, "", "").run("--rounds 1")["total"]["cost_usd"], 4.0 * 0.0004);
}

#[test]
fn a_request_in_flight_at_a_kill_is_told_of_and_counted() {
    let server =
        Server::start(|request| follow_notes(request).delay(Duration::from_secs(60 * u64::from(request.serial == 0))));
    let project = project(SONNET, &server, "", "");
    let mut killed = project.command("run suite --out out --rounds 1 --jobs 1").stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| server.requests().len() == 1);
    killed.kill().and(killed.wait()).unwrap();
    assert_eq!(project.dreamcheck("report out --format json").json()["total"]["cost_usd"], Value::Null);

    project.dreamcheck("run suite --out out --rounds 1 --budget 0.1").exits(3).says("1 request in flight");
    assert_eq!(server.requests().len(), 1, "its 16,000 tokens of output could have cost $0.16");
    let report = project.run("--rounds 1");
    assert_eq!((&report["unanswered"]["requests"], &report["was_interrupted"]), (&json!(1), &json!(true)));
    assert_near(&report["total"]["cost_usd"], 4.0 * 0.0004);
}

#[test]
fn a_run_that_cannot_reach_a_verdict_stops_and_says_what_would() {
    let server = Server::start(|request| match request.schema() {
        Some(_) => answer(r#"{"changes": []}"#).usage(100_000, 0),
        None => follow_notes(request),
    });
    let stopped = reviewed(&server, "").dreamcheck("run suite --budget 1").exits(3);
    let advice =
        stopped.says("after 5 rounds, would cost at least $2.00").says("--budget 2.4 or more").says("`once = true`");
    advice.says("fewer sessions, under 41% of their text").says("another model");
    assert_eq!(server.requests().len(), 2);
    reviewed(&server, ", once = true").run("--budget 1");
}

#[test]
fn a_review_costs_what_it_would_with_no_cache_from_an_earlier_round() {
    // The instructions and examples are nearly all of a request, so the second session finds them cached.
    let seen = Mutex::new(Vec::new());
    let server = Server::start(move |request| {
        if request.schema().is_none() {
            return follow_notes(request);
        }
        let mut seen = seen.lock().unwrap();
        let read = if seen.contains(&request.body) { 100_000 } else { 90_000 * u64::from(!seen.is_empty()) };
        seen.push(request.body.clone());
        answer(r#"{"changes": []}"#).usage(0, 0).cached(read, 100_000 - read)
    });
    let report = reviewed(&server, "").run("--rounds 3 --jobs 1");
    let (first, later) = (0.25 + 0.034, 0.02);
    assert_near(&report["spending"]["reviews"]["cost_usd"], first + 2.0 * later);
    let each = arm(&report, "reviewed")["review_cost_usd"].as_f64().unwrap() / 3.0;
    assert!((each / first - 1.0).abs() < 0.1, "{each}");
}

#[test]
fn only_what_will_be_read_again_is_cached() {
    let server =
        Server::start(
            |request| if request.schema().is_some() { answer(r#"{"changes": []}"#) } else { follow_notes(request) },
        );
    let marks = |project: Project| {
        let before = server.requests().len();
        project.run("--rounds 1 --jobs 1");
        let of = |request: &Request| {
            (request.body.get("cache_control").is_some(), request.body.to_string().matches("cache_control").count())
        };
        let requests = server.requests();
        (of(&requests[before]), of(requests.last().unwrap()))
    };
    assert_eq!(marks(reviewed(&server, "")), ((false, 1), (true, 2)));
    let one_session = reviewed(&server, "");
    std::fs::remove_file(one_session.path("suite/s/2.txt")).unwrap();
    assert_eq!(marks(one_session).0, (false, 0));
}

#[test]
fn what_longer_notes_cost_is_measured_from_the_requests() {
    for (more, fewer_requests, expected) in [(0, false, 0.0), (50, false, 100.0), (50, true, 50.0)] {
        let server = Server::start(move |request| {
            let reply = if fewer_requests && is_reviewed(request) { answer("Done.") } else { follow_notes(request) };
            reply.usage(1000 + if is_reviewed(request) { more } else { 0 }, 10)
        });
        let project =
            project(SONNET, &server, "", "").file("suite/reviewed/more.md", "Never retrieved.\n".repeat(5000));
        let worth = project.run("--rounds 1")["comparisons"][0]["worth"].take();
        assert_near(&worth["carrying_tokens"], expected);
        assert_near(&worth["carrying_usd"], expected * 2e-6);
    }
}

#[test]
fn an_error_after_paying_is_never_bad_input() {
    let server = Server::start(|_| answer(r#"{"changes": []}"#));
    let project = reviewed(&server, "").file("taken", "");
    project.dreamcheck("review suite --output taken/notes").exits(3).says("cannot make");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn requests_made_at_once_pass_the_budget_by_no_more_than_one() {
    let server = Server::start(|_| answer("Done.").usage(0, 1000).delay(Duration::from_millis(50)));
    let project = project(SONNET, &server, "command = [\"./agent.sh\"]", "").script(
        "suite/agent.sh",
        r#"body='{"model": "claude-sonnet-5-6", "max_tokens": 1000, "messages": []}'
        for _ in {1..30}; do (
            exec 3<> "/dev/tcp/127.0.0.1/${ANTHROPIC_BASE_URL##*:}"
            printf 'POST /v1/messages HTTP/1.0\r\nx-api-key: %s\r\ncontent-length: %s\r\n\r\n%s' "$ANTHROPIC_API_KEY" "${#body}" "$body" >&3
            cat <&3
        ) & done; wait"#,
    );
    project.dreamcheck("run suite --rounds 1 --jobs 1 --budget 0.055").exits(3);
    assert_eq!(server.requests().len(), 6);
}

/// For any mix of prices, outages, unreadable replies and kills.
#[test]
fn the_budget_holds_and_the_total_is_never_too_low_unannounced() {
    const CAP: f64 = 1.0;
    const MOST_OUTPUT: u64 = 4000;
    /// Dollars per million tokens of input, cache reads and output.
    const RATES: [f64; 3] = [5.0, 0.5, 25.0];
    for seed in 0..16 {
        let mut dice = ChaCha8Rng::seed_from_u64(seed);
        let model = ["openai-compatible/m", "anthropic/m", "openai/m"][dice.random_range(0..3)];
        let prices = ["", "cache_read = 0.5"][dice.random_range(0..2)];
        let (jobs, kills, trouble) = (dice.random_range(1..=4), dice.random_range(0..3), dice.random_range(0.0..0.3));

        let (served, is_dying) = (Arc::new(Mutex::new(0.0)), Arc::new(AtomicBool::new(false)));
        let server = Server::start({
            let (served, is_dying) = (Arc::clone(&served), Arc::clone(&is_dying));
            move |request| {
                let mut dice = ChaCha8Rng::seed_from_u64(seed << 32 | request.serial as u64);
                let prompt = request.body.to_string().len() as u64 / 4;
                let (cached, output) = (dice.random_range(0..=prompt), dice.random_range(0..=MOST_OUTPUT));
                let reply = follow_notes(request).usage(prompt - cached, output).cached(cached, 0);
                let reply = match dice.random_bool(trouble).then(|| dice.random_range(0..4)) {
                    Some(0) => return status(503, "down").header("retry-after", "0"),
                    Some(1) => hang_up(),
                    Some(2) => status(200, "{}"),
                    Some(_) => reply.without_usage(),
                    None => reply,
                };
                let costs =
                    [prompt - cached, cached, output].into_iter().zip(RATES).map(|(tokens, rate)| tokens as f64 * rate);
                *served.lock().unwrap() += costs.sum::<f64>() / 1e6;
                reply.delay(Duration::from_millis(if is_dying.load(Ordering::Relaxed) { 20 } else { 0 }))
            }
        });
        let rest = format!("[run]\nrepeats = 30\nrounds = 1\n[prices.m]\ninput = 5\noutput = 25\n{prices}");
        let project = project(model, &server, &format!("max_output_tokens = {MOST_OUTPUT}"), &rest);
        let run = format!("run suite --out out --budget {CAP} --jobs {jobs}");
        is_dying.store(true, Ordering::Relaxed);
        for _ in 0..kills {
            let after = server.requests().len() + dice.random_range(1..5);
            let mut child = project.command(&run).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            wait_until(|| server.requests().len() >= after || child.try_wait().unwrap().is_some());
            child.kill().and(child.wait()).unwrap();
        }
        is_dying.store(false, Ordering::Relaxed);
        let said = project.dreamcheck(&run).exits(3);
        let (report, served) = (project.dreamcheck("report out --format json").json(), *served.lock().unwrap());

        let one_request = (MOST_OUTPUT as f64 * RATES[2] + 1000.0 * RATES[0]) / 1e6;
        assert!(served <= CAP + f64::from(jobs) * one_request, "seed {seed}: ${served}");
        let (total, besides) = (&report["total"], report["unanswered"]["at_most_usd"].as_f64());
        let worst = total["cost_usd"].as_f64().or(total["at_most_usd"].as_f64()).unwrap_or_default()
            + besides.unwrap_or_default();
        assert!(worst >= served - 1e-9, "seed {seed}: {worst} for ${served}");
        if total["cost_usd"].as_f64().is_none_or(|total| total < served - 1e-9) {
            said.says("the budget counts the worst");
        }
    }
}
