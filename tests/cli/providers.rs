//! What the built-in agent sends to each provider, and what becomes of a provider's faults.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::project::{KEY, arm, counts};
use crate::support::server::{Request, Response, Server, answer, hang_up, status};
use crate::support::staging::{follow_notes, is_reviewed, project};

const HAIKU: &str = "anthropic/claude-haiku-4-5";
const COMPATIBLE: &str = "openai-compatible/m";
const RUN: &str = "run suite --out out --json --rounds 1";

fn busy(code: u16) -> Response {
    status(code, "try again").header("retry-after", "0")
}

#[test]
fn each_provider_gets_its_own_format_and_key_and_its_reasoning_back() {
    let bearer = format!("Bearer {KEY}");
    for (model, path, header, key) in [
        (HAIKU, "/v1/messages", "x-api-key", Some(KEY)),
        ("openai/gpt-6-luna", "/v1/responses", "authorization", Some(&bearer)),
        ("openrouter/meta/llama", "/v1/chat/completions", "authorization", Some(&bearer)),
        ("ollama/m", "/v1/chat/completions", "authorization", None),
        (COMPATIBLE, "/v1/chat/completions", "authorization", None),
    ] {
        let server = Server::start(|request| follow_notes(request).reasoning("b3BhcXVl"));
        let report = project(model, &server, "", "").run("--rounds 1");
        assert_eq!((counts(&report, "old"), counts(&report, "reviewed")), ([0, 1, 0], [1, 0, 0]), "{model}");
        assert_eq!(server.requests().len(), 4);
        for request in server.requests() {
            assert_eq!((request.path.as_str(), request.header(header)), (path, key));
            assert_eq!(request.model(), model.split_once('/').unwrap().1);
            assert_eq!(request.body.to_string().contains("b3BhcXVl"), request.tool_results() == 1, "{model}");
            for unasked in ["temperature", "top_p", "seed", "stop", "reasoning", "reasoning_effort", "output_config"] {
                assert_eq!(request.body.get(unasked), None, "{model}");
            }
        }
    }
}

#[test]
fn settings_go_where_each_provider_reads_them() {
    for (model, effort) in [
        (HAIKU, "/output_config/effort"),
        ("openai/m", "/reasoning/effort"),
        ("openrouter/a/m", "/reasoning/effort"),
        (COMPATIBLE, "/reasoning_effort"),
    ] {
        let server = Server::start(follow_notes);
        let agent = "temperature = 0.5\neffort = \"low\"\napi_key_env = \"MY_KEY\"";
        project(model, &server, agent, "").env("MY_KEY", "another-key\r\n").run("--rounds 1");
        let request = &server.requests()[0];
        assert_eq!((&request.body["temperature"], request.body.pointer(effort)), (&json!(0.5), Some(&json!("low"))));
        assert!(request.headers.values().any(|value| value.ends_with("another-key")), "{model}");
    }
}

#[test]
fn anthropic_is_asked_to_cache_the_notes_and_the_conversation() {
    let server = Server::start(follow_notes);
    project(HAIKU, &server, "", "").run("--rounds 1");
    let body = &server.requests()[0].body;
    assert_eq!([&body["cache_control"]["type"], &body["system"][0]["cache_control"]["type"]], ["ephemeral"; 2]);
}

#[test]
fn a_review_is_held_to_its_schema_by_every_provider() {
    for model in [HAIKU, "openai/m", COMPATIBLE] {
        let server = Server::start(|request| match request.schema() {
            Some(_) => answer(json!({ "changes": [] })),
            None => follow_notes(request),
        });
        let project =
            project(model, &server, "", "").file("suite/sessions/one.txt", "User: Hello.\nAssistant: Hello.\n");
        let review = "notes = \"reviewed\"\nreview = { method = \"propose\", sessions = \"sessions\" }";
        project.edit("suite/suite.toml", "notes = \"reviewed\"", review);
        let report = project.run("--rounds 1");
        assert_eq!(
            [&arm(&report, "reviewed")["reviews"], &arm(&report, "reviewed")["reviews_failed"]],
            [1, 0],
            "{model}"
        );
    }
}

#[test]
fn this_machine_is_never_reached_through_a_proxy() {
    let (server, proxy) = (Server::start(follow_notes), Server::start(|_| status(403, "a proxy")));
    let address = proxy.url().replace("/v1", "");
    project(COMPATIBLE, &server, "", "").env("HTTP_PROXY", &address).env("ALL_PROXY", &address).run("--rounds 1");
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_missing_key_is_named_before_anything_is_sent() {
    let server = Server::start(follow_notes);
    project(HAIKU, &server, "", "").env("ANTHROPIC_API_KEY", "").dreamcheck(RUN).exits(2).says("set ANTHROPIC_API_KEY");
    assert!(server.requests().is_empty());
}

#[test]
fn one_fault_in_ten_changes_neither_results_nor_cost() {
    let totals = |server: &Server| {
        let report = project(HAIKU, server, "", "").run("--rounds 10 --no-early-stop --jobs 4");
        let fields = ["passed", "failed", "errors", "mistakes", "tokens", "cost_usd"];
        (
            ["old", "reviewed"].map(|name| fields.map(|field| arm(&report, name)[field].clone())),
            report["total"]["tokens"].clone(),
        )
    };
    let faulty = Server::start(|request| match request.serial % 40 {
        3 => busy(429),
        13 => status(500, "no hint of how long to wait"),
        23 => hang_up(),
        33 => status(200, json!({ "error": { "code": 502, "message": "inside a success" } })),
        _ => follow_notes(request),
    });
    assert_eq!(totals(&faulty), totals(&Server::start(follow_notes)));
    assert_eq!(faulty.requests().len(), 45);
}

#[test]
fn a_wait_is_honoured_and_counts_against_no_timeout() {
    let server = Server::start(|request| match request.serial {
        0 => status(429, "slow down").header("retry-after", "4"),
        _ => follow_notes(request),
    });
    let report = project(HAIKU, &server, "timeout = \"4s\"", "").run("--rounds 1 --jobs 1");
    let requests = server.requests();
    assert!(requests[1].received - requests[0].received >= Duration::from_secs(4));
    assert_eq!((requests.len(), counts(&report, "reviewed")), (5, [1, 0, 0]));
    assert!(["old", "reviewed"].iter().all(|name| arm(&report, name)["seconds"].as_f64().unwrap() < 4.0));
}

#[test]
fn a_provider_that_takes_two_requests_at_once_serves_sixteen_jobs() {
    let in_flight = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        let admitted = in_flight.fetch_add(1, Ordering::SeqCst) < 2;
        std::thread::sleep(Duration::from_millis(if admitted { 100 } else { 0 }));
        in_flight.fetch_sub(1, Ordering::SeqCst);
        if admitted { follow_notes(request) } else { busy(429) }
    });
    let project = project(HAIKU, &server, "", "");
    project.run("--rounds 8 --no-early-stop --jobs 16");
    assert_eq!(project.logged("trial").len(), 16, "no trial needed a second attempt");
}

#[test]
fn lasting_rate_limits_in_one_arm_are_errors_and_not_a_verdict() {
    let healed = Arc::new(AtomicUsize::new(0));
    let flag = Arc::clone(&healed);
    let server = Server::start(move |request| match request.system().contains("Marked.") {
        true if flag.load(Ordering::SeqCst) == 0 => busy(429),
        _ => follow_notes(request),
    });
    let project = project(HAIKU, &server, "", "")
        .file("suite/old/deploy.md", "Staging runs in eu-west-1.")
        .file("suite/reviewed/deploy.md", "Staging runs in eu-west-1. Marked.");
    let report = project.dreamcheck("run suite --out out --json --rounds 6 --no-early-stop").exits(3).json();
    assert_eq!((counts(&report, "old"), counts(&report, "reviewed")), ([6, 0, 0], [0, 0, 6]));
    assert_eq!(report["comparisons"][0]["verdict"], "inconclusive");

    healed.store(1, Ordering::SeqCst);
    let before = server.requests().len();
    assert_eq!(counts(&project.run("--rounds 6 --no-early-stop"), "reviewed"), [6, 0, 0]);
    assert_eq!(server.requests().len() - before, 12, "only the errored trials ran again");
}

#[test]
fn a_stall_is_retried_once_and_is_no_failure() {
    let server = Server::start(|request| {
        follow_notes(request).delay(Duration::from_secs(if is_reviewed(request) { 60 } else { 0 }))
    });
    let project = project(HAIKU, &server, "timeout = \"1s\"", "");
    assert_eq!(counts(&project.dreamcheck(RUN).exits(3).says("sent nothing for 1 s").json(), "reviewed"), [0, 0, 1]);
    let attempts = project.logged("trial").iter().filter(|trial| trial["slot"]["arm"] == "reviewed").count();
    assert_eq!(server.requests().iter().filter(|request| is_reviewed(request)).count(), 2 * attempts);
}

#[test]
fn what_no_retry_can_cure_stops_the_run_at_the_first_request() {
    for (code, error, cause) in [
        (401, json!({ "message": "invalid x-api-key" }), "check the key in ANTHROPIC_API_KEY"),
        (404, json!({ "message": "model: claude-haiku-4-5" }), "check the model's name"),
        (429, json!({ "type": "insufficient_quota", "message": "no more" }), "quota or credit is spent"),
        (400, json!({ "message": "temperature is not supported" }), "temperature is not supported"),
    ] {
        let server = Server::start(move |_| status(code, json!({ "error": error })));
        let finished = project(HAIKU, &server, "", "").dreamcheck("run suite --jobs 1").says(cause);
        assert_ne!(finished.code, Some(0));
        assert_eq!(server.requests().len(), 1, "{cause}");
    }
}

#[test]
fn a_key_that_the_provider_quotes_is_shown_and_saved_nowhere() {
    for code in [400, 401, 500] {
        let server =
            Server::start(move |_| status(code, format!("{} {KEY}", "x".repeat(385))).header("retry-after", "0"));
        let project = project(HAIKU, &server, "", "");
        let finished = project.dreamcheck(RUN).says("[key]");
        assert!(!format!("{finished:?}{}", project.everything_in("out")).contains(&KEY[..10]), "{code}");
    }
}

#[test]
fn notes_that_overflow_the_window_fail_their_trial() {
    let server =
        Server::start(
            |request| if is_reviewed(request) { status(400, "prompt is too long") } else { follow_notes(request) },
        );
    assert_eq!(counts(&project(HAIKU, &server, "", "").run("--rounds 1"), "reviewed"), [0, 1, 0]);
}

#[test]
fn another_version_of_the_model_stops_the_run_and_its_resume() {
    let server = Server::start(|request| follow_notes(request).model(if request.serial < 4 { "m-1" } else { "m-2" }));
    let project = project(COMPATIBLE, &server, "", "");
    for _ in 0..2 {
        let report =
            project.dreamcheck("run suite --out out --json --jobs 1").says("answered as m-1 and now as m-2").json();
        assert_eq!((counts(&report, "reviewed")[0], &report["complete"]), (1, &json!(false)));
    }
}

#[test]
fn a_prompt_cut_to_the_window_is_an_error_and_a_made_up_count_is_not() {
    for (tokens, code, reviewed) in [(4096, 3, [0, 0, 1]), (100, 0, [1, 0, 0])] {
        let server = Server::start(move |request| {
            follow_notes(request).usage(if is_reviewed(request) { tokens } else { 100 }, 20)
        });
        let notes = format!("Staging runs in eu-west-1.\n{}", "A line of notes.\n".repeat(5000));
        let finished = project(COMPATIBLE, &server, "", "").file("suite/reviewed/deploy.md", notes).dreamcheck(RUN);
        assert_eq!(finished.stdout.contains("cut the prompt short"), code == 3);
        assert_eq!(counts(&finished.exits(code).json(), "reviewed"), reviewed);
    }
}

/// Answers as Ollama 0.24 does, with one model, `m`, that calls a tool and has been queued for an hour.
fn ollama() -> Server {
    let gets = |request: &Request| match request.path.as_str() {
        "/api/version" => status(200, json!({ "version": "0.24.0" })),
        _ => status(200, json!({ "models": [{ "name": "m:latest", "context_length": 8192 }] })),
    };
    Server::with_gets(gets, |request| {
        let call = json!({ "function": { "name": "bash", "arguments": { "command": "echo REGION=eu-west-1 > staging.env" } } });
        let calls: Value = (request.tool_results() == 0).then_some(call).into_iter().collect();
        let content = if request.tool_results() == 0 { "" } else { "Done." };
        let reply = json!({
            "model": "m", "message": { "role": "assistant", "content": content, "tool_calls": calls }, "done_reason": "stop",
            "prompt_eval_count": 100, "eval_count": 20,
            "prompt_eval_duration": 20e9 as u64, "eval_duration": 30e9 as u64, "total_duration": 3650e9 as u64,
        });
        match request.model() {
            "m" => status(200, reply),
            name => status(404, json!({ "error": format!("model '{name}' not found") })),
        }
    })
}

#[test]
fn ollama_is_told_not_to_truncate_and_timed_without_its_queue() {
    let server = ollama();
    let report = project("ollama/m", &server, "", "").run("--rounds 1");
    let reviewed = arm(&report, "reviewed");
    assert_eq!([&reviewed["passed"], &reviewed["tokens"]["input"]], [1, 200]);
    assert!((100.0..200.0).contains(&reviewed["seconds"].as_f64().unwrap()));
    let [load, first, ..] = &server.requests()[..] else { panic!("too few requests") };
    assert!(load.messages().is_empty());
    assert_eq!((first.path.as_str(), &first.body["truncate"]), ("/api/chat", &json!(false)));
    assert_eq!(first.body["options"], json!({ "num_predict": 4096 }));
}

#[test]
fn a_model_that_ollama_lacks_comes_with_the_command_to_fetch_it() {
    project("ollama/qwen3", &ollama(), "", "").dreamcheck(RUN).exits(2).says("ollama pull qwen3");
}

#[test]
fn a_call_that_ollama_dropped_is_asked_for_again_under_a_schema() {
    let server = Server::with_gets(
        |_| status(200, json!({ "version": "0.24.0" })),
        |request| {
            let call = json!({ "name": "bash", "arguments": { "command": "echo REGION=eu-west-1 > staging.env" } });
            let content = match (request.tool_results(), request.body.get("format")) {
                (0, None) => String::new(),
                (0, Some(_)) => call.to_string(),
                _ => "Done.".into(),
            };
            let message = json!({ "role": "assistant", "content": content });
            status(
                200,
                json!({ "model": "m", "message": message, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 20 }),
            )
        },
    );
    let report = project("ollama/m", &server, "", "").run("--rounds 1");
    assert_eq!([&arm(&report, "reviewed")["passed"], &arm(&report, "reviewed")["tokens"]["input"]], [1, 300]);
}

#[test]
fn a_full_window_in_any_words_and_half_a_surrogate_pair_are_scored_once() {
    let halved = r#"{"choices": [{"message": {"content": "Bold \ud835 text"}, "finish_reason": "stop"}],
                     "usage": {"prompt_tokens": 90, "completion_tokens": 5}}"#;
    for (code, body) in [(400, "The input (9000 tokens) is longer than the model's context length."), (200, halved)] {
        let server = Server::start(move |_| status(code, body));
        let report = project(COMPATIBLE, &server, "", "").run("--rounds 1");
        assert_eq!((counts(&report, "old"), server.requests().len()), ([0, 1, 0], 2), "{body}");
    }
}
