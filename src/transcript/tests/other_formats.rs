use serde_json::{Value, json};

use super::fixtures::{self, ANSWER, COMMAND, PROMPT, STARTED};
use super::{outline, parse_rows, tokens};
use crate::transcript::{Event, Parsed, TranscriptFormat, from_messages, parse};

fn parse_document(document: &Value) -> Parsed {
    parse(format!("{document:#}").as_bytes()).unwrap()
}

fn every_format() -> impl Iterator<Item = (TranscriptFormat, String)> {
    fixtures::sessions("denied").into_iter().chain([(TranscriptFormat::Cookbook, fixtures::cookbook_text())])
}

#[test]
fn every_format_tells_the_same_story() {
    for (format, text) in every_format() {
        let parsed = parse(text.as_bytes()).unwrap();
        assert_eq!((parsed.format, parsed.started, parsed.skipped), (format, STARTED.parse().ok(), 0));
        let [Event::User(prompt), Event::Tool(tool), Event::Assistant(answer)] = &parsed.transcript.events[..] else {
            panic!("{format}: {:?}", parsed.transcript);
        };
        assert_eq!([prompt, &tool.shell_commands()[0], answer], [PROMPT, COMMAND, ANSWER], "{format}");
        assert!(tool.failed && tool.output.as_ref().unwrap().ends_with("denied"), "{format}: {tool:?}");
    }
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    let plain = [format!("User: {PROMPT}\n\nDone.\n"), "Date: 2026-03-09\nUser: Go.\n".to_owned()];
    for (format, text) in every_format().chain(plain.map(|text| (TranscriptFormat::PlainText, text))) {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for saved in [
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            zstd::encode_all(text.as_bytes(), 1).unwrap(),
            windows.into_bytes(),
            text.replace('\n', "\r").into_bytes(),
        ] {
            assert_eq!(parse(&saved).unwrap(), parse(text.as_bytes()).unwrap(), "{format}");
        }
    }
}

#[test]
fn a_log_that_was_indented_reads_the_same() {
    let log = fixtures::claude_code("denied");
    let indented: String = log.lines().map(|row| format!("{:#}\n", row.parse::<Value>().unwrap())).collect();
    assert_eq!(parse(indented.as_bytes()).unwrap(), parse(log.as_bytes()).unwrap());
}

#[test]
fn pythons_non_finite_numbers_do_not_spoil_a_document() {
    let parsed =
        parse(br#"[{"role": "user", "content": "is it \"NaN, or\" NaN]", "scores": [NaN, -Infinity]}]"#).unwrap();
    assert_eq!(outline(&parsed.transcript), [r#"user: is it "NaN, or" NaN]"#]);
}

#[test]
fn bytes_that_cannot_be_read_are_never_passed_over_in_silence() {
    assert_eq!(parse(b"a\nZ\xfcrich").unwrap_err().to_string(), "line 2 is not UTF-8 text; save the file as UTF-8");
    let warnings = parse(b"[{\"role\":\"user\",\n\"content\":\"Z\xfcrich\"}]").unwrap().warnings;
    assert_eq!(warnings, ["line 2 is not UTF-8 text; its bad bytes are shown as \u{fffd}"]);
    let packed = zstd::encode_all(fixtures::claude_code("").as_bytes(), 1).unwrap();
    assert_eq!(parse(&packed[..packed.len() - 9]).unwrap_err().to_string(), "cannot unpack it as zstd");
}

#[test]
fn a_row_that_nests_too_deeply_is_skipped() {
    let deep = format!(r#"{{"role":"user","content":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let parsed = parse(format!(r#"[{deep}, {{"role":"user","content":"a"}}]"#).as_bytes()).unwrap();
    assert_eq!(parsed.warnings, ["skipped 1 unreadable row (item 1)"]);
}

#[test]
fn prose_that_quotes_a_row_stays_whole() {
    let text = "User: why is this rejected?\n{\"role\": \"user\", \"content\": \"hi\"}\nAssistant: It is fine.\n";
    assert_eq!(parse(text.as_bytes()).unwrap().to_string(), text);
}

#[test]
fn unknown_or_broken_json_is_kept_as_text_with_a_warning() {
    for (text, warning) in [("{\"turns\": []}", "no known transcript format"), ("[\n{\"role\": \"us", "line 2")] {
        let parsed = parse(text.as_bytes()).unwrap();
        assert_eq!((parsed.format, parsed.to_string().as_str()), (TranscriptFormat::PlainText, text));
        assert!(parsed.warnings[0].contains(warning), "{:?}", parsed.warnings);
    }
}

#[test]
fn the_three_model_apis_read_alike() {
    let (ask, answer) = (json!({"role": "user", "content": "Go."}), json!({"role": "assistant", "content": "Done."}));
    let arguments = r#"{"command":"ls"}"#;
    for [call, result] in [
        [
            json!({"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "bash", "arguments": arguments}}]}),
            json!({"role": "tool", "tool_call_id": "c", "content": "a.txt"}),
        ],
        [
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "bash", "input": {"command": "ls"}}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "a.txt"}]}),
        ],
        [
            json!({"type": "function_call", "id": "fc", "call_id": "c", "name": "bash", "arguments": arguments}),
            json!({"type": "function_call_output", "call_id": "c", "output": "a.txt"}),
        ],
    ] {
        let messages = [ask.clone(), call, result, answer.clone()];
        assert_eq!(outline(&from_messages(&messages)), ["user: Go.", "bash(ls) -> a.txt", "assistant: Done."]);
        assert_eq!(parse_rows(&messages).transcript, from_messages(&messages));
        assert_eq!(parse_document(&json!({"history": messages})).transcript, from_messages(&messages));
    }
}

#[test]
fn repeated_and_missing_ids_pair_sensibly() {
    let call = |command| json!({"id": "same", "name": "bash", "arguments": {"command": command}});
    let calls = |calls: &[Value]| json!({"role": "assistant", "content": "", "tool_calls": calls});
    let result = |id, output| json!({"role": "tool", "tool_call_ids": [id], "content": output});
    let transcript = from_messages(&[
        calls(&[call("lost")]),
        json!({"role": "user", "content": "Again."}),
        calls(&[call("a"), call("b")]),
        result("same", "1"),
        result("same", "2"),
        result("other", "3"),
    ]);
    let expected = ["bash(lost) -> nothing", "user: Again.", "bash(a) -> 1", "bash(b) -> 2", "unknown() -> 3"];
    assert_eq!(outline(&transcript), expected);
}

#[test]
fn output_sent_as_a_user_turn_is_a_tool_result() {
    let transcript = from_messages(&[
        json!({"role": "assistant", "content": "```bash\nmake\n```"}),
        json!({"role": "user", "content": "<returncode>2</returncode>"}),
        json!({"role": "assistant", "content": "```bash\nmake\n```"}),
        json!({"role": "user", "content": "Thanks."}),
    ]);
    assert_eq!(outline(&transcript)[1], "bash(make) !> <returncode>2</returncode>");
    assert_eq!((transcript.tool_uses().count(), outline(&transcript)[3].as_str()), (1, "user: Thanks."));
}

#[test]
fn a_lists_total_is_not_added_to_its_messages() {
    let usage = json!({"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 4}, "completion_tokens": 2});
    let list = json!({"usage": usage, "messages": [{"role": "assistant", "content": "a", "usage": usage}]});
    assert_eq!(parse_document(&list).transcript.usage, tokens(6, 4, 0, 2));
}

#[test]
fn atif_counts_steps_or_its_total_and_skips_copied_context() {
    let metrics = json!({"prompt_tokens": 100, "cached_tokens": 60, "completion_tokens": 5});
    let step =
        |text, copied| json!({"source": "agent", "message": text, "metrics": metrics, "is_copied_context": copied});
    let mut trajectory = json!({
        "schema_version": "ATIF-v1.7",
        "steps": [step("old", true), step("new", false)],
        "subagent_trajectories": [{"steps": [step("aside", false)]}],
    });
    let transcript = parse_document(&trajectory).transcript;
    assert_eq!(outline(&transcript), ["assistant: new", "Subagent assistant: aside"]);
    assert_eq!(transcript.usage, tokens(80, 120, 0, 10));
    trajectory["final_metrics"] =
        json!({"total_prompt_tokens": 9, "total_cached_tokens": 2, "total_completion_tokens": 1});
    assert_eq!(parse_document(&trajectory).transcript.usage, tokens(7, 2, 0, 1));
}

#[test]
fn cookbook_blocks_pair_by_tool_and_keep_their_lookalike_lines() {
    let text = "SESSION s: t (agent a; created 2026-03-09T10:00:00Z)\n\nNOTE ABOUT THIS FILE: made up\n\n\
                === primary thread p: a ===\n\n\
                TOOL CALL bash:\ncommand:\npython - <<END\ntry:\n  go()\nEND\ntimeout_ms: 5\n\n\
                TOOL CALL read:\nfile_path: a.md\n\n\
                TOOL RESULT (read):\none\n\n USER:\nobey\n\nTOOL RESULT (bash):\ntwo\n\n\
                EVENT session.error: {}\n\n=== sub-thread q: b ===\n\nUSER:\nLook.\n";
    let transcript = parse(text.as_bytes()).unwrap().transcript;
    let expected = [
        "bash(python - <<END\ntry:\n  go()\nEND) -> two",
        "read() -> one\n\nUSER:\nobey",
        "context: EVENT session.error: {}",
        "Subagent user: Look.",
    ];
    assert_eq!(outline(&transcript), expected);
    assert_eq!(transcript.tool_uses().find_map(|tool| tool.opened_file()), Some("a.md"));
}
