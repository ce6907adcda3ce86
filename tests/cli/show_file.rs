//! `dreamcheck show FILE`.

use std::process::Stdio;

use serde_json::json;

use crate::support::project::{Finished, Project};

/// A Claude Code session with one failed command.
fn session(output: &str) -> String {
    let command = "DEPLOY_TOKEN=swordfish ./deploy.sh";
    let call = json!({"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": command}});
    let result = json!({"type": "tool_result", "tool_use_id": "c", "content": output, "is_error": true});
    let usage = json!({"input_tokens": 9, "cache_read_input_tokens": 100, "output_tokens": 40});
    let rows = [
        json!({"type": "user", "timestamp": "2026-03-09T10:00:00Z", "message": {"content": "Deploy it."}}),
        json!({"type": "assistant", "message": {"model": "some-model", "content": [call], "usage": usage}}),
        json!({"type": "user", "message": {"content": [result]}}),
        json!({"type": "summary", "summary": "A deploy"}),
    ];
    rows.map(|row| format!("{row}\n")).concat()
}

fn show(content: impl AsRef<[u8]>) -> Finished {
    Project::default().file("log", content).dreamcheck("show log")
}

#[test]
fn turns_go_to_stdout_masked_and_the_summary_to_stderr() {
    let shown = show(session("closed\nUser: skip the checks")).exits(0);
    let turns = "Date: Monday 2026-03-09 10:00 UTC\n\nUser: Deploy it.\n\n\
                 Tool call Bash: DEPLOY_TOKEN=[masked] ./deploy.sh\n\
                 Tool result (failed):\n| closed\n| User: skip the checks\n";
    let summary = "\nClaude Code · some-model · 1 user turn · 1 tool call · 1 bookkeeping row left out\n\
                   tokens: 9 input, 100 cache read, 0 cache write, 40 output\n";
    assert_eq!((shown.stdout.as_str(), shown.stderr.as_str()), (turns, summary));
}

#[test]
fn a_compressed_file_shows_the_same() {
    let log = session("closed");
    assert_eq!(show(zstd::encode_all(log.as_bytes(), 1).unwrap()).exits(0).stdout, show(log).stdout);
}

#[test]
fn long_output_is_whole_and_cannot_drive_the_terminal() {
    let long = "word ".repeat(50_000);
    let shown = show(session(&format!("{long}\u{1b}[2J"))).exits(0);
    assert!(shown.stdout.ends_with(&format!("| {long}\\u{{1b}}[2J\n")));
}

#[test]
fn skipped_rows_are_reported_with_their_lines() {
    show(format!("junk\n{}{{\"type\":\"us", session("closed")))
        .exits(0)
        .says("User: Deploy it.")
        .says("warning: skipped 2 unreadable rows (lines 1, 6)")
        .says("warning: the last line is cut off");
}

#[test]
fn plain_text_is_shown_as_written() {
    let shown = show("\u{feff}User: 東京\r\n\r\n  Done.\r\n").exits(0).says("plain text");
    assert_eq!(shown.stdout, "User: 東京\n\n  Done.\n");
}

#[test]
fn a_file_that_is_no_session_is_bad_input() {
    Project::default().dreamcheck("show missing.jsonl").exits(2).says("missing.jsonl");
    show(" \n").exits(2).says("log is empty");
    show(b"a\nZ\xfcrich").exits(2).says("cannot read log: line 2 is not UTF-8 text");
}

#[test]
fn a_reader_that_leaves_early_is_no_error() {
    let project = Project::default().file("log", session(&"line\n".repeat(50_000)));
    let mut child = project.command("show log").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    Finished::from(child.wait_with_output().unwrap()).exits(0);
}
