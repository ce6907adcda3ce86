use serde_json::{Value, json};

use super::{fixtures, outline, parse_rows, tokens};
use crate::transcript::parse;

fn row(kind: &str, payload: Value) -> Value {
    json!({"type": kind, "payload": payload})
}

fn said(role: &str, text: &str) -> Value {
    row("response_item", json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}))
}

fn mirrored(kind: &str, text: &str) -> Value {
    row("event_msg", json!({"type": kind, "message": text}))
}

fn total(input: u64, last: u64) -> Value {
    let usage = |input| json!({"input_tokens": input, "cached_input_tokens": input / 2, "output_tokens": input / 10});
    let info = json!({"total_token_usage": usage(input), "last_token_usage": usage(last)});
    row("event_msg", json!({"type": "token_count", "info": info}))
}

#[test]
fn a_message_is_read_once_whichever_copies_are_written() {
    let parsed = parse_rows(&[
        said("user", "yes"),
        mirrored("user_message", "yes"),
        mirrored("agent_message", "Fine."),
        said("assistant", "Fine.\n<oai-mem-citation>a.md</oai-mem-citation>"),
        mirrored("user_message", "yes"),
        said("user", "yes"),
        said("assistant", "Only an item."),
        mirrored("agent_message", "Only an event."),
    ]);
    let expected =
        ["user: yes", "assistant: Fine.", "user: yes", "assistant: Only an item.", "assistant: Only an event."];
    assert_eq!(outline(&parsed.transcript), expected);
}

#[test]
fn a_log_of_bare_items_keeps_its_date() {
    let header = json!({"id": "s", "timestamp": fixtures::STARTED});
    let parsed = parse_rows(&[header, json!({"record_type": "state"}), said("user", "Go.")["payload"].clone()]);
    assert_eq!((parsed.to_string().as_str(), parsed.skipped), ("Date: Monday 2026-03-09 10:00 UTC\n\nUser: Go.\n", 0));
}

#[test]
fn running_totals_are_not_added_up() {
    let empty = row("event_msg", json!({"type": "token_count", "info": null}));
    assert_eq!(parse_rows(&[total(100, 100), total(300, 200), empty]).transcript.usage, tokens(150, 150, 0, 30));
}

#[test]
fn a_fork_leaves_out_its_parents_turns_and_tokens() {
    let id = |time| format!("01900000-{time}-7000-8000-000000000000");
    let parsed = parse_rows(&[
        row("session_meta", json!({"id": id("2000"), "forked_from_id": id("0000")})),
        row("session_meta", json!({"id": id("0000")})),
        row("turn_context", json!({"turn_id": id("1000")})),
        said("user", "The parent's."),
        total(1000, 1000),
        row("turn_context", json!({"turn_id": id("3000")})),
        said("user", "The fork's."),
        total(1200, 200),
    ]);
    assert_eq!(outline(&parsed.transcript), ["user: The fork's."]);
    assert_eq!((parsed.transcript.usage, parsed.id), (tokens(100, 100, 0, 20), Some(id("2000"))));
    assert_eq!(parsed.warnings, ["left out 3 rows replayed from the session that this one was forked from"]);
}

#[test]
fn a_subagent_inherits_a_total_and_takes_no_orders_from_the_user() {
    let header = row("session_meta", json!({"id": "s", "source": {"subagent": "review"}}));
    let parsed = parse_rows(&[header, said("user", "Review it."), total(1200, 200), total(1600, 400)]);
    assert_eq!(outline(&parsed.transcript), ["Subagent user: Review it."]);
    assert_eq!(parsed.transcript.usage, tokens(300, 300, 0, 60));
}

#[test]
fn rolled_back_turns_are_marked() {
    let undo = row("event_msg", json!({"type": "thread_rolled_back", "num_turns": 1}));
    let parsed = parse_rows(&[said("user", "a"), said("user", "b"), said("assistant", "c"), undo, said("user", "d")]);
    assert_eq!(outline(&parsed.transcript), ["user: a", "Rewound user: b", "Rewound assistant: c", "user: d"]);
}

#[test]
fn a_command_that_a_script_put_together_is_seen() {
    let script = "await tools.exec_command({cmd: 'ls'}); for (const c of all) await tools.exec_command({cmd: c})";
    let ran = |command, code| {
        let item = json!({"type": "CommandExecution", "command": ["/bin/bash", "-c", command], "exit_code": code, "aggregated_output": "out"});
        row("event_msg", json!({"type": "item_completed", "item": item}))
    };
    let parsed = parse_rows(&[
        row("response_item", json!({"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": script})),
        ran("ls", 2),
        ran("make", 0),
        row("response_item", json!({"type": "custom_tool_call_output", "call_id": "c", "output": "quiet"})),
    ]);
    assert_eq!(outline(&parsed.transcript), ["exec(ls) !> quiet", "exec_command(make) -> out"]);
}

#[test]
fn failure_is_read_from_the_wrapper_and_never_from_the_commands_own_words() {
    for (output, failed) in [
        (r#"{"output":"no","metadata":{"exit_code":2}}"#, true),
        (r#"{"output":"Exit code 1","metadata":{"exit_code":0}}"#, false),
        ("Exit code: 127\nWall time: 0 seconds\nOutput:\nno", true),
        ("Chunk ID: a\nWall time: 0.1 seconds\nProcess exited with code 1\nOutput:\n", true),
        ("Chunk ID: a\nProcess exited with code 0\nOutput:\nProcess exited with code 1", false),
        ("Script failed\nWall time 0.1 seconds", true),
    ] {
        let parsed = parse_rows(&[
            row("response_item", json!({"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{"})),
            row("response_item", json!({"type": "function_call_output", "call_id": "c", "output": output})),
        ]);
        assert_eq!(parsed.transcript.tool_uses().next().unwrap().failed, failed, "{output}");
    }
}

#[test]
fn a_command_that_was_killed_midway_still_ran() {
    let parsed = parse(fixtures::codex_events().as_bytes()).unwrap();
    assert_eq!(outline(&parsed.transcript), ["assistant: It failed.", "exec_command(sleep 9) -> nothing"]);
}
