use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::fixtures;
use crate::secrets::mask;
use crate::transcript::{Session, ToolUse, parse};

/// Pieces that mean something to a reader, the renderer or the mask.
const PIECES: &[&str] = &[
    "\n",
    "\n\n",
    "\r",
    "\u{2028}",
    " ",
    "\"",
    "'",
    "`",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "=",
    "é",
    "東",
    "😀",
    "User: ",
    "USER:",
    "<system-reminder>",
    "</system-reminder>",
    "<skill>",
    "TOKEN=",
    "password: ",
    "key",
    "hunter2",
    "://a:",
    "@",
    "PRIVATE KEY-----",
    "Ab3dEf6hIj9kLm2nOp5q",
    "sk-",
    "/",
    "n",
    "\\u",
    "\u{1b}",
    "tools.exec_command(",
    "cmd",
    "+",
    "Script ",
];

fn awkward_text() -> impl Strategy<Value = String> {
    prop::collection::vec(select(PIECES), 0..24).prop_map(|pieces| pieces.concat())
}

fn any_session() -> impl Strategy<Value = String> {
    let sessions = fixtures::sessions("denied").into_iter().map(|(_, text)| text);
    select(sessions.chain([fixtures::codex_events(), fixtures::cookbook_text()]).collect::<Vec<_>>())
}

fn any_json() -> impl Strategy<Value = Value> {
    let odd =
        select(vec![json!(null), json!(true), json!(-1), json!(1e300), json!(u64::MAX), json!({}), json!([[], 1])]);
    prop_oneof![odd, awkward_text().prop_map(Value::from)]
}

/// Replaces the value that the path leads to.
fn replace(value: &mut Value, path: &[Index], new: &Value) {
    let mut children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    match path.split_first() {
        Some((step, rest)) if !children.is_empty() => replace(step.get_mut::<&mut Value>(&mut children), rest, new),
        _ => *value = new.clone(),
    }
}

/// Whatever is read can be shown, masked, saved and loaded again, and what is skipped is reported.
fn assert_sound(bytes: &[u8]) {
    let Ok(parsed) = parse(bytes) else { return };
    assert!(parsed.skipped == 0 || !parsed.warnings.is_empty());
    assert_eq!(parsed.transcript, serde_json::from_value(json!(parsed.transcript)).unwrap());
    let session = Session::from_text("s", &parsed.transcript.to_string(), &[]);
    assert_eq!(session.text.is_empty(), parsed.transcript.events.is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn arbitrary_bytes_are_read_or_refused(bytes: Vec<u8>, text in awkward_text()) {
        assert_sound(&bytes);
        assert_sound(text.as_bytes());
    }

    #[test]
    fn damaged_files_are_read_or_refused(session in any_session(), at: Index, lost in 0..40_usize, added in awkward_text()) {
        let (kept, rest) = session.as_bytes().split_at(at.index(session.len()));
        assert_sound(kept);
        assert_sound(&[kept, added.as_bytes(), &rest[lost.min(rest.len())..]].concat());
    }

    #[test]
    fn any_value_may_be_of_the_wrong_kind(session in any_session(), path in prop::collection::vec(any::<Index>(), 2..8), new in any_json()) {
        let mut rows = serde_json::Deserializer::from_str(&session).into_iter::<Value>().map_while(Result::ok).collect();
        replace(&mut rows, &path, &new);
        assert_sound(super::jsonl(rows.as_array().map_or(&[], Vec::as_slice)).as_bytes());
    }

    #[test]
    fn rows_may_come_in_any_order_and_any_number_of_times(session in any_session(), order: Vec<Index>) {
        let lines: Vec<&str> = session.lines().collect();
        assert_sound(order.iter().map(|place| *place.get(&lines)).collect::<Vec<_>>().join("\n").as_bytes());
    }

    #[test]
    fn a_broken_line_costs_nothing_but_itself(at: Index, junk in "[^\n]{0,20}") {
        let session = fixtures::claude_code("denied");
        let (mut lines, junk): (Vec<&str>, _) = (session.lines().collect(), format!("{{{junk}"));
        lines.insert(at.index(lines.len() + 1), &junk);
        let parsed = parse(lines.join("\n").as_bytes()).unwrap();
        prop_assert_eq!((parsed.skipped, parsed.transcript), (1, parse(session.as_bytes()).unwrap().transcript));
    }

    #[test]
    fn output_never_passes_for_a_turn(output in awkward_text()) {
        for (format, session) in fixtures::sessions(&output) {
            let text = parse(session.as_bytes()).unwrap().to_string();
            let unquoted = text.split(['\n', '\r', '\u{2028}']).filter(|line| !line.is_empty() && !line.starts_with('|'));
            prop_assert_eq!(unquoted.count(), 5, "{}: {}", format, text);
        }
    }

    #[test]
    fn masked_json_is_still_json(text in awkward_text(), other in awkward_text()) {
        let json = json!({ &other: text, "token": other, "inner": json!([text]).to_string() }).to_string();
        prop_assert!(serde_json::from_str::<Value>(&mask(&json, &[])).is_ok(), "{}", mask(&json, &[]));
    }

    #[test]
    fn a_script_gives_back_its_command_whatever_follows(command in awkward_text(), rest in awkward_text()) {
        let input = format!("tools.exec_command({});{rest}", json!({"cmd": command})).into();
        let call = ToolUse { name: "exec".into(), input, output: None, failed: false };
        prop_assert_eq!(&call.shell_commands()[0], &command);
    }

    #[test]
    fn parts_fit_and_lose_nothing(text in awkward_text(), limit in 0..40_usize) {
        let session = Session::from_text("s", &text, &[]);
        let parts = session.parts(limit);
        prop_assert_eq!(parts.concat(), &*session.text);
        prop_assert!(parts.iter().all(|part| (1..=limit).contains(&part.len()) || part.chars().count() == 1));
    }
}
