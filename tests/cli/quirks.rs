//! What real providers and servers do that the plain formats do not foresee.

use serde_json::{Value, json};

use crate::support::project::{Project, arm, counts};
use crate::support::server::{Response, Server, answer, status};
use crate::support::staging::{follow_notes, project};

const SONNET: &str = "anthropic/claude-sonnet-5-6";
const COMPATIBLE: &str = "openai-compatible/m";

fn completion(message: Value) -> Response {
    status(
        200,
        json!({ "choices": [{ "message": message }], "usage": { "prompt_tokens": 100, "completion_tokens": 20 } }),
    )
}

/// A review of one session, which tells of a new region.
fn reviewing(model: &str, server: &Server) -> Project {
    let review = "[arms.new]\nnotes = \"old\"\nreview = { method = \"propose\", sessions = \"s.txt\" }";
    project(model, server, "", review).file("suite/s.txt", "User: Staging runs in eu-west-1.")
}

fn change() -> String {
    let (old, new) = ("Staging runs in us-east-1.", "Staging runs in eu-west-1.");
    json!({ "changes": [{ "old_note": old, "new_note": new, "session_quote": new, "status": "confirmed", "file": "deploy.md" }] }).to_string()
}

#[test]
fn an_organisations_key_gets_its_workspace_or_stops_the_run() {
    let server = Server::start(|request| match request.header("anthropic-workspace-id") {
        Some(_) => follow_notes(request),
        None => status(400, "anthropic-workspace-id is required when authenticating with an identity-linked API key"),
    });
    let suite = || project(SONNET, &server, "", "");
    suite().dreamcheck("run suite --jobs 1").exits(3).says("set ANTHROPIC_WORKSPACE_ID");
    assert_eq!(server.requests().len(), 1);
    suite().env("ANTHROPIC_WORKSPACE_ID", "w").run("--rounds 1");
    suite().env("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a\nanthropic-workspace-id: w").run("--rounds 1");
    assert_eq!(server.requests().last().unwrap().header("x-team"), Some("a"));
}

#[test]
fn a_fallback_is_priced_as_itself_and_named() {
    let step = |kind, model| json!({ "type": kind, "model": model, "input_tokens": 1000, "output_tokens": 0 });
    let steps = [step("message", "claude-sonnet-5-6"), step("fallback_message", "claude-opus-4-8")];
    let usage = json!({ "input_tokens": 1000, "output_tokens": 0, "iterations": steps });
    let server = Server::start(move |request| match request.serial {
        0 => status(200, json!({ "model": "claude-opus-4-8", "content": [], "usage": usage })),
        _ => status(
            200,
            json!({ "model": "claude-sonnet-5-6", "content": [], "usage": { "input_tokens": 1000, "output_tokens": 0 } }),
        ),
    });
    let report = project(SONNET, &server, "", "").run("--rounds 1 --jobs 1");
    assert_eq!(
        ((report["total"]["cost_usd"].as_f64().unwrap() * 1e3).round(), &report["model_versions"][SONNET]),
        (9.0, &json!("claude-sonnet-5-6"))
    );
    assert!(report["warnings"].to_string().contains("the fallback claude-opus-4-8 answered"));
}

#[test]
fn the_output_limit_follows_the_effort_and_the_suite() {
    for (model, agent, limit) in [
        (SONNET, "", json!(16_000)),
        (SONNET, "effort = \"max\"", json!(64_000)),
        (SONNET, "max_output_tokens = 30000", json!(30_000)),
        (COMPATIBLE, "", Value::Null),
        (COMPATIBLE, "max_output_tokens = 300", json!(300)),
    ] {
        let server = Server::start(follow_notes);
        project(model, &server, agent, "").run("--rounds 1");
        assert_eq!(server.requests()[0].body["max_tokens"], limit, "{model} {agent}");
    }
}

#[test]
fn what_a_server_refuses_is_left_out_if_the_request_can_do_without() {
    let overflow =
        "maximum context length is 8192 tokens, and you requested 16100 (100 of text input, 16000 in the output)";
    for (model, field, refusal) in [
        ("openrouter/a/m", "max_tokens", overflow),
        ("openai/gpt-4.1", "include", "Encrypted content is not supported with this model."),
    ] {
        let server = Server::start(move |request| {
            request.body.get(field).map_or_else(|| follow_notes(request), |_| status(400, refusal))
        });
        assert_eq!(counts(&project(model, &server, "", "").run("--rounds 1"), "reviewed"), [1, 0, 0], "{model}");
    }
    for model in [COMPATIBLE, SONNET, "openai/m", "openrouter/a/m"] {
        let refusal = "This response_format type is unavailable now";
        let server =
            Server::start(move |request| request.schema().map_or_else(|| answer(change()), |_| status(400, refusal)));
        let project = reviewing(model, &server);
        project.dreamcheck("review suite --output new").exits(0);
        assert!(project.read("new/deploy.md").contains("eu-west-1"), "{model}");
    }
}

#[test]
fn an_output_limit_that_is_too_high_becomes_the_most_allowed() {
    let server = Server::start(|request| match request.body["max_tokens"].as_u64() {
        Some(64_000) => follow_notes(request),
        _ => status(400, "max_tokens: 100000 > 64000, which is the maximum allowed number of output tokens"),
    });
    let report = project(SONNET, &server, "max_output_tokens = 100000", "").run("--rounds 1 --jobs 1");
    assert_eq!(server.requests().iter().filter(|request| request.body["max_tokens"] != 64_000).count(), 1);
    assert!(report["warnings"].to_string().contains("100000 > 64000"));
}

#[test]
fn reasoning_is_no_answer_no_ruling_and_no_review() {
    for model in [COMPATIBLE, SONNET] {
        let server = Server::start(|request| match request.schema() {
            None => answer("Is it eu-west-1? The notes say not.\n</think>\n\nI used us-east-1."),
            Some(schema) if schema["properties"]["answer"].is_object() => {
                answer(r#"I could say {"answer": "yes"}.</think>{"answer": "no"}"#)
            }
            Some(_) => answer(format!("I could say {{\"changes\": []}}.\n</think>\n{}", change())),
        });
        let project = reviewing(model, &server);
        let checks = "{ any = [{ answer = \"eu-west-1\" }, { judge = \"Is it right?\" }] }";
        project.edit("suite/suite.toml", "{ file = \"staging.env\", contains = \"REGION=eu-west-1\" }", checks);
        assert_eq!(counts(&project.run("--rounds 1"), "old"), [0, 1, 0], "{model}");
        project.dreamcheck("review suite --output new").exits(0);
        assert!(project.read("new/deploy.md").contains("eu-west-1"), "{model}");
    }
}

#[test]
fn calls_in_plain_text_stop_the_run_unless_the_server_has_parsed_one() {
    const CALL: &str = "<tool_call>\n{\"name\": \"bash\", \"arguments\": {\"command\": \"ls\"}}\n</tool_call>";
    let server = Server::start(|_| answer(CALL));
    let stopped = project(COMPATIBLE, &server, "", "").dreamcheck("run suite --json").exits(3);
    assert_eq!(counts(&stopped.says("returns tool calls as plain text").json(), "old"), [0; 3]);

    let server = Server::start(|request| if request.serial < 2 { follow_notes(request) } else { answer(CALL) });
    assert_eq!(arm(&project(COMPATIBLE, &server, "", "").run("--rounds 2 --jobs 1"), "old")["failed"], 2);
}

#[test]
fn a_model_is_told_of_a_call_that_could_not_be_read() {
    let broken = json!({ "tool_calls": [{ "id": "c", "function": { "name": "bash", "arguments": "{\"comm" } }] });
    for first in [completion(broken), status(500, "error parsing tool call: raw='{'")] {
        let server =
            Server::start(move |request| match request.messages().iter().find_map(|it| it.get("tool_calls")) {
                None => first.clone(),
                Some(calls) if calls.to_string().contains("comm") => status(500, "invalid arguments"),
                Some(_) => answer(request.tool_outputs().concat()),
            });
        let project = project(COMPATIBLE, &server, "", "");
        assert_eq!((counts(&project.run("--rounds 1"), "old"), server.requests().len()), ([0, 1, 0], 4));
        project.dreamcheck("show out 1").says("The only tool is bash");
    }
}

#[test]
fn openrouter_is_held_to_its_first_host_and_a_change_is_named() {
    let server = Server::start(|request| {
        let host = if request.serial == 0 { "First" } else { "Second" };
        status(200, json!({ "provider": host, "choices": [{ "message": { "content": "No." } }] }))
    });
    let report = project("openrouter/a/m", &server, "", "").run("--rounds 1 --jobs 1");
    assert_eq!(server.requests()[1].body["provider"], json!({ "order": ["First"] }));
    assert!(report["warnings"].to_string().contains("served by Second, and earlier by First"));
}

#[cfg(feature = "local")]
#[test]
fn a_download_is_tried_again_without_a_token_that_is_refused() {
    let server = Server::with_gets(
        |request| match request.header("authorization") {
            Some(_) => status(401, "the token has expired"),
            None => {
                status(200, r#"{"model_type": "unheard-of"}"#).header("etag", "\"1\"").header("x-repo-commit", "c0ffee")
            }
        },
        |_| status(404, ""),
    );
    let project = project("local/a/m", &server, "", "").env("HF_ENDPOINT", server.url()).env("HF_TOKEN", "expired");
    project.dreamcheck("run suite").exits(2).says("unheard-of");
}
