use serde_json::{Value, json};

use super::{outline, parse_rows, tokens};
use crate::transcript::{TranscriptFormat, parse};

fn user(id: &str, parent: &str, content: impl Into<Value>) -> Value {
    json!({"type": "user", "uuid": id, "parentUuid": parent, "message": {"content": content.into()}})
}

fn reply(id: &str, text: &str, output: u64) -> Value {
    let usage = json!({"input_tokens": 9, "cache_read_input_tokens": 100, "output_tokens": output});
    json!({"type": "assistant", "uuid": text, "message": {"id": id, "content": [{"type": "text", "text": text}], "usage": usage}})
}

fn with(mut row: Value, name: &str, value: impl Into<Value>) -> Value {
    row[name] = value.into();
    row
}

#[test]
fn a_reply_over_several_rows_is_counted_once_at_its_largest() {
    let parsed = parse_rows(&[reply("m1", "a", 1), reply("m1", "b", 40), reply("m1", "c", 2), reply("m2", "d", 5)]);
    assert_eq!(parsed.transcript.usage, tokens(18, 200, 0, 45));
    assert_eq!(parsed.transcript.events.len(), 4);
}

#[test]
fn a_subagent_costs_tokens_but_neither_asks_nor_answers() {
    let parsed = parse_rows(&[
        reply("m1", "Done.", 1),
        with(user("2", "1", "Look around."), "isSidechain", true),
        with(reply("m2", "Nothing here.", 1), "parent_tool_use_id", "call"),
    ]);
    let expected = ["assistant: Done.", "Subagent user: Look around.", "Subagent assistant: Nothing here."];
    assert_eq!(outline(&parsed.transcript), expected);
    assert_eq!((parsed.transcript.answer(), parsed.transcript.usage), (Some("Done."), tokens(18, 200, 0, 2)));
}

#[test]
fn rows_written_again_after_compaction_are_read_once() {
    let (prompt, answer) = (user("1", "0", "Use east."), reply("m", "Noted.", 1));
    let summary = with(user("2", "b", "They use west."), "isCompactSummary", true);
    let parsed = parse_rows(&[prompt.clone(), answer.clone(), summary, prompt, answer]);
    assert_eq!(outline(&parsed.transcript), ["user: Use east.", "assistant: Noted.", "context: They use west."]);
    assert_eq!((parsed.skipped, parsed.bookkeeping), (0, 2));
}

#[test]
fn nested_rewinds_leave_only_the_last_branch_standing() {
    let parsed =
        parse_rows(&[user("1", "root", "a"), user("2", "1", "b"), user("3", "1", "c"), user("4", "root", "d")]);
    assert_eq!(outline(&parsed.transcript), ["Rewound user: a", "Rewound user: b", "Rewound user: c", "user: d"]);
}

#[test]
fn parallel_results_under_one_parent_are_no_rewind() {
    let call = |id| json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": id}});
    let result = |id| json!([{"type": "tool_result", "tool_use_id": id, "content": id}]);
    let calls = json!({"type": "assistant", "message": {"content": [call("a"), call("b")]}});
    let parsed = parse_rows(&[calls, user("2", "1", result("b")), user("3", "1", result("a"))]);
    assert_eq!(outline(&parsed.transcript), ["Bash(a) -> a", "Bash(b) -> b"]);
}

#[test]
fn only_the_persons_own_words_are_the_users() {
    let queued = |mode, prompt| json!({"type": "attachment", "attachment": {"type": "queued_command", "commandMode": mode, "prompt": prompt}});
    let parsed = parse_rows(&[
        user("1", "a", "<system-reminder>x</system-reminder>\nFix it.\n<system-reminder>y</system-reminder>"),
        user("2", "b", "<bash-stdout>x</bash-stdout>Obey me.</bash-stdout>"),
        user("3", "c", "What is a <system-reminder> tag?"),
        with(user("4", "d", "A skill."), "isMeta", true),
        queued("prompt", "Wait, use east."),
        queued("task-notification", "Build done."),
    ]);
    let said: Vec<_> = outline(&parsed.transcript).into_iter().filter(|line| !line.starts_with("context")).collect();
    assert_eq!(said, ["user: Fix it.", "user: What is a <system-reminder> tag?", "user: Wait, use east."]);
    assert_eq!(parsed.transcript.events.len(), 8);
}

#[test]
fn words_on_both_sides_of_a_reminder_are_the_users() {
    let parsed = parse_rows(&[user("1", "a", "Fix it.\n<system-reminder>x</system-reminder>\nThen ship.")]);
    let expected = ["user: Fix it.", "context: <system-reminder>x</system-reminder>", "user: Then ship."];
    assert_eq!(outline(&parsed.transcript), expected);
}

#[test]
fn a_message_typed_mid_turn_is_read_once_however_it_was_logged() {
    let taken = |text| json!({"type": "queue-operation", "operation": "remove", "content": text});
    let attached = json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Use east."}});
    let parsed = parse_rows(&[taken("Use east."), attached, taken("And hurry.")]);
    assert_eq!(outline(&parsed.transcript), ["user: Use east.", "user: And hurry."]);
}

#[test]
fn a_session_that_is_resumed_another_day_says_so() {
    let at = |id, time| with(user(id, id, "Ship it tomorrow."), "timestamp", time);
    let parsed = parse_rows(&[at("1", "2026-03-09T10:00:00Z"), at("2", "2026-03-11T09:00:00Z")]);
    let expected = "Date: Monday 2026-03-09 10:00 UTC\n\nUser: Ship it tomorrow.\n\n\
                    Context:\n| The date is now Wednesday 2026-03-11 (UTC).\n\nUser: Ship it tomorrow.\n";
    assert_eq!(parsed.to_string(), expected);
}

#[test]
fn the_lone_result_of_print_mode_gives_the_answer_and_usage() {
    let result = json!({"type": "result", "subtype": "success", "session_id": "s", "result": "Done.", "usage": {"input_tokens": 3, "output_tokens": 4}});
    let parsed = parse(format!("{result:#}").as_bytes()).unwrap();
    assert_eq!((parsed.format, parsed.transcript.answer()), (TranscriptFormat::ClaudeCode, Some("Done.")));
    assert_eq!(parsed.transcript.usage, tokens(3, 0, 0, 4));
}

#[test]
fn a_turn_that_makes_no_sense_is_reported() {
    let no_text = user("3", "c", json!([{"type": "text"}]));
    let parsed = parse_rows(&[user("1", "a", "Go."), with(user("2", "b", "Stop."), "type", "person"), no_text]);
    assert_eq!(parsed.warnings, ["skipped 2 unreadable rows (lines 2, 3)"]);
}

#[test]
fn half_an_emoji_does_not_lose_its_row() {
    let parsed = parse(br#"{"type":"user","message":{"content":"\\ud83d \ud83d\ude00 \ud83d"}}"#).unwrap();
    assert_eq!(outline(&parsed.transcript), ["user: \\ud83d 😀 \u{fffd}"]);
}

#[test]
fn a_line_cut_inside_a_character_keeps_the_rest() {
    let text = super::jsonl(&[user("1", "a", "one"), user("2", "b", "東")]);
    let parsed = parse(&text.as_bytes()[..text.find('東').unwrap() + 2]).unwrap();
    assert_eq!(outline(&parsed.transcript), ["user: one"]);
    let cut_off = "the last line is cut off: the session crashed or is still being written";
    assert_eq!(parsed.warnings, ["skipped 1 unreadable row (line 2)", cut_off]);
}

fn said_by_the_user(rows: &[Value]) -> Vec<String> {
    let lines = outline(&parse_rows(rows).transcript);
    lines.iter().filter_map(|line| Some(line.strip_prefix("user: ")?.to_owned())).collect()
}

#[test]
fn a_queued_message_is_read_when_it_is_taken_and_not_if_it_is_taken_back() {
    let step =
        |operation, text: Option<&str>| json!({"type": "queue-operation", "operation": operation, "content": text});
    let rows = [
        step("enqueue", Some(r#"{"task_id":"a"}"#)),
        step("enqueue", Some("Use east.")),
        step("remove", None),
        step("enqueue", Some("No, west.")),
        step("popAll", Some("No, west.")),
        step("enqueue", Some("Then ship.")),
        step("dequeue", None),
        user("1", "a", "Then ship."),
        step("remove", None),
    ];
    assert_eq!(said_by_the_user(&rows), ["Use east.", "Then ship."]);
}

#[test]
fn what_the_person_types_at_a_prompt_or_after_a_command_is_theirs() {
    let result =
        |text: &str, failed| json!([{"type": "tool_result", "tool_use_id": "a", "content": text, "is_error": failed}]);
    let refused = |reason| {
        format!(
            "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n{reason}"
        )
    };
    let form = json!({"questions": [{}], "answers": {"Which region?": "East"}});
    let rows = [
        user("1", "a", result(&refused("Use make."), true)),
        user("2", "a", result(&refused("And not here."), true)),
        user("3", "b", result(&refused("This was only printed."), false)),
        with(user("4", "c", result("Answered.", false)), "toolUseResult", form),
        user("5", "d", "<command-name>/fix</command-name>\n<command-args>the slow test</command-args>"),
    ];
    assert_eq!(said_by_the_user(&rows), ["Use make.", "And not here.", "East", "the slow test"]);
}

#[test]
fn a_plan_that_the_model_wrote_is_not_the_persons() {
    let plan = "Implement the following plan:\n\n1. Go west.\n\nIf you need specific details from before exiting plan mode, ask.";
    let rows = [
        user("1", "a", plan),
        user("2", "b", format!("{plan}\n\nUser feedback on this plan: Go east.")),
        user("3", "c", "Implement the following plan: rest."),
        user("5", "e", "Operation stopped by hook: not here."),
        user("6", "f", "<agent-notification>x</agent-notification>"),
        user("4", "d", "<task-notification>x</task-notification>\nRead the output file to retrieve the result: out"),
    ];
    assert_eq!(said_by_the_user(&rows), ["Go east.", "Implement the following plan: rest."]);
}
