//! Input that is too large or too deep, under a cap on memory and on CPU time.

use std::fs::File;
use std::io::Write;

use super::in_script;
use crate::support::project::{Finished, Project};

const TASK: &str = "[tasks.t]\nprompt = 'x'\nchecks = [{ answer = 'eu-west-1' }]\n";
const REVIEW: &str = "review = { command = ['true'], sessions = 'sessions' }\n";
const DEPTH: usize = 200_000;

/// Threads' stacks count against the cap, so their number must not depend on the machine.
fn capped(project: &Project, args: &str) -> Finished {
    in_script(project, &["TOKIO_WORKER_THREADS=2"], "ulimit -d 700000 -t 20; exec \"$@\"", args)
}

/// Makes a file 4 GiB long, with zeros that take no room on disk.
fn inflate(project: &Project, path: &str) {
    File::options().append(true).open(project.path(path)).unwrap().set_len(4 << 30).unwrap();
}

fn nested(open: &str, close: &str) -> String {
    format!("{}0{}", open.repeat(DEPTH), close.repeat(DEPTH))
}

fn with_every_input() -> Project {
    let project = Project::with_regions(&format!("{REVIEW}{TASK}"));
    project.edit("suite/suite.toml", "[agent]", "[agent]\nsystem = { file = 'system.md' }");
    project.file("suite/system.md", "Be brief.").file("suite/sessions/monday.txt", "User: Use eu-west-1.")
}

fn with_a_baseline() -> Project {
    let project = Project::with_regions(TASK);
    project.run("--rounds 2 --save-baseline main");
    project
}

#[test]
fn an_oversized_input_is_named_with_its_limit() {
    for (path, limit) in [
        ("suite.toml", "16 MiB"),
        ("system.md", "64 MiB"),
        ("new/region.md", "1 GiB"),
        ("sessions/monday.txt", "1 GiB"),
    ] {
        let project = with_every_input();
        inflate(&project, &format!("suite/{path}"));
        capped(&project, "run suite").exits(2).says(limit).says(path.split('/').next().unwrap());
        assert!(!project.path("reports").exists());
    }
}

#[test]
fn an_oversized_log_or_baseline_is_refused_and_left_as_it_is() {
    let project = with_a_baseline();
    inflate(&project, "baselines/main.json");
    capped(&project, "report out --baseline main").exits(2).says("main.json").says("64 MiB");
    inflate(&project, "out/log.jsonl");
    for args in ["report out", "run suite --out out --rounds 2"] {
        capped(&project, args).exits(2).says("log.jsonl:").says("256 MiB");
    }
    assert_eq!(project.path("out/log.jsonl").metadata().unwrap().len(), 4 << 30);
}

#[test]
fn a_small_session_that_unpacks_without_end_is_refused() {
    let project = with_every_input();
    let frame = zstd::encode_all(&vec![b' '; 16 << 20][..], 1).unwrap();
    project.write("suite/sessions/tuesday.jsonl.zst", frame.repeat(256));
    for args in ["run suite", "show suite/sessions/tuesday.jsonl.zst"] {
        capped(&project, args).exits(2).says("tuesday.jsonl.zst").says("1 GiB");
    }
}

#[test]
fn a_deeply_nested_suite_or_store_is_refused() {
    for value in [nested("[", "]"), nested("{ a = ", " }"), format!("{{ a{} = 0 }}", ".a".repeat(DEPTH))] {
        capped(&Project::with_regions(&format!("{TASK}setup = {value}")), "run suite").exits(2).says("suite.toml:");
    }
    let regex = format!("{TASK}mistakes.m = {{ answer = {{ regex = '{}' }} }}", nested("(", ")"));
    capped(&Project::with_regions(&regex), "run suite").exits(2).says("bad regular expression");

    let state = format!(r#"{{"version": 1, "sessions": {{}}, "processed": [], "notes": {}}}"#, nested("{\"a\":", "}"));
    let project = Project::with_regions(TASK).file("suite/new/state.json", state).file("suite/new/profile.md", "");
    capped(&project, "run suite").exits(2).says("state.json");
}

#[test]
fn a_deeply_nested_row_costs_a_session_only_that_row() {
    let row = |content: &str| format!("{{\"role\": \"user\", \"content\": {content}}}\n");
    let session = [row("\"Before.\""), row(&nested("[", "]")), row("\"After.\"")].concat();
    let project = Project::default().file("session.jsonl", session);
    capped(&project, "show session.jsonl").exits(0).says("Before.").says("After.").says("line 2");
}

#[test]
fn a_command_of_absurd_depth_and_length_is_graded() {
    let task = "[tasks.t]\nprompt = 'x'\nchecks = [{ ran = 'ship', program = 'make' }, { not = { read = 'a' } }]";
    let command = format!("make ship; {}; {}true", nested("$(", ")"), "a -b | ".repeat(DEPTH / 10));
    let call = serde_json::json!({ "name": "bash", "arguments": { "command": command } });
    let transcript = serde_json::json!([{ "role": "assistant", "tool_calls": [{ "id": "1", "function": call }] }]);
    let project = Project::with_regions(task)
        .script("suite/agent.sh", &format!("cat > $DREAMCHECK_TRANSCRIPT <<'END'\n{transcript}\nEND"));
    capped(&project, "run suite --rounds 1").exits(0).says("1/1");
}

#[test]
fn a_log_or_baseline_with_deep_nesting_or_absurd_numbers_is_refused() {
    let project = with_a_baseline();
    let deep = format!("\"format\":{},\"x\":", nested("[", "]"));
    for (path, old, new) in [
        ("baselines/main.json", "\"format\":", &*deep),
        ("baselines/main.json", "\"repeats\": 1", "\"repeats\": 4000000000"),
        ("baselines/main.json", "\"rounds\": 2", "\"rounds\": 4000000000"),
        ("out/log.jsonl", "\"format\":", &deep),
        ("out/log.jsonl", "[{\"round\":2,", "[{\"round\":4000000000,"),
        ("out/log.jsonl", "\"nights\":0", "\"nights\":4000000000"),
        ("out/log.jsonl", "\"against\":\"old\"", "\"against\":\"nobody\""),
        ("out/log.jsonl", "\"slot\":{\"round\":1,", "\"slot\":{\"round\":0,"),
    ] {
        let sound = project.read(path);
        project.edit(path, old, new);
        capped(&project, "report out --baseline main").exits(2).says(path);
        project.write(path, sound);
    }
    let mut log = File::options().append(true).open(project.path("out/log.jsonl")).unwrap();
    writeln!(log, "{{\"trial\":{}}}", nested("[", "]")).unwrap();
    capped(&project, "report out").exits(2).says("the record is damaged");
}
