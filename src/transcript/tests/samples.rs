//! Files that other projects published or that the real programs wrote. They are kept outside the repository.

use std::path::PathBuf;

use super::{outline, tokens};
use crate::transcript::{Event, LoadedNotes, Parsed, TranscriptFormat, load_sessions, read};

fn folder() -> PathBuf {
    std::env::var_os("DREAMCHECK_SAMPLES").expect("DREAMCHECK_SAMPLES names the samples' folder").into()
}

fn sample(name: &str) -> Parsed {
    read(&folder().join(name)).unwrap()
}

/// The file, its format, its user turns, calls, failed calls and skipped rows, and words from its answer.
#[rustfmt::skip]
const TRANSCRIPTS: &[(&str, TranscriptFormat, [usize; 4], &str)] = &[
    ("atif/calculator.json", TranscriptFormat::Atif, [1, 1, 0, 0], "= 7"),
    ("atif/tool-calls.json", TranscriptFormat::Atif, [1, 2, 0, 0], "expected project files"),
    ("claude-code/edge-cases.jsonl", TranscriptFormat::ClaudeCode, [5, 3, 1, 6], "wraps nicely"),
    ("claude-code/loglines.json", TranscriptFormat::ClaudeCode, [5, 12, 1, 0], "Added multiply"),
    ("claude-code/noise.jsonl", TranscriptFormat::ClaudeCode, [1, 0, 0, 1], "bounded backoff"),
    ("claude-code/representative.jsonl", TranscriptFormat::ClaudeCode, [4, 2, 0, 0], "three times"),
    ("claude-code/rewind-and-compact.jsonl", TranscriptFormat::ClaudeCode, [4, 0, 0, 0], "Final answer"),
    ("claude-code/subagent.jsonl", TranscriptFormat::ClaudeCode, [0, 0, 0, 0], "exponential backoff"),
    ("claude-code/tool-call.jsonl", TranscriptFormat::ClaudeCode, [1, 1, 1, 0], "Patched"),
    ("claude-code/truncated.jsonl", TranscriptFormat::ClaudeCode, [1, 0, 0, 1], "Hi there"),
    ("codex/mirrored-message.jsonl", TranscriptFormat::Codex, [1, 0, 0, 0], "blabla5"),
    ("codex/tool-calls.jsonl", TranscriptFormat::Codex, [1, 3, 0, 0], "one focused commit"),
    ("cookbook/02-run-the-tests.txt", TranscriptFormat::Cookbook, [1, 9, 0, 0], "Summary for a teammate"),
    ("cookbook/06-ci-data-dir.txt", TranscriptFormat::Cookbook, [1, 8, 0, 0], "## Summary"),
    ("letta-code/noise.jsonl", TranscriptFormat::LettaCode, [1, 2, 1, 1], "still pending"),
    ("openai-messages/inline-results.json", TranscriptFormat::Messages, [2, 1, 0, 0], "$900"),
    ("openai-messages/no-tool-role.json", TranscriptFormat::Messages, [1, 2, 0, 0], "end this run"),
    ("openai-messages/wrapped-tool-calls.json", TranscriptFormat::Messages, [1, 1, 0, 0], "/srv/demo"),
    ("openclaw/noise.jsonl", TranscriptFormat::OpenClaw, [1, 2, 1, 1], "Reminder sent"),
    ("openclaw/tool-calls.jsonl", TranscriptFormat::OpenClaw, [1, 1, 0, 0], "a src directory"),
];

#[test]
#[ignore = "needs the public samples in $DREAMCHECK_SAMPLES"]
fn published_transcripts_have_their_turns_calls_and_answers() {
    for &(name, format, counts, answer) in TRANSCRIPTS {
        let Parsed { transcript, format: found, skipped, .. } = sample(&format!("transcripts/{name}"));
        let turns = transcript.events.iter().filter(|event| matches!(event, Event::User(_))).count();
        let failed = transcript.tool_uses().filter(|tool| tool.failed).count();
        assert_eq!((found, [turns, transcript.tool_uses().count(), failed, skipped]), (format, counts), "{name}");
        assert!(transcript.answer().unwrap().contains(answer), "{name}");
    }
}

#[test]
#[ignore = "needs the public samples in $DREAMCHECK_SAMPLES"]
fn catalogues_of_row_types_have_no_unreadable_row() {
    for (name, call) in [("claude-code", "Bash(ls) -> a.txt\nb.txt\n"), ("codex", "shell(ls) -> a.txt\nb.txt\n")] {
        let parsed = sample(&format!("transcripts/{name}/record-types.jsonl"));
        assert!(parsed.skipped == 0 && outline(&parsed.transcript).contains(&call.to_owned()), "{name}");
    }
}

#[test]
#[ignore = "needs the public samples in $DREAMCHECK_SAMPLES"]
fn plain_text_is_kept_whole() {
    for name in ["transcripts/plain-text/dreaming-brain-session.txt", "transcripts/cookbook/00-maintainer-notes.md"] {
        let path = folder().join(name);
        assert_eq!(*load_sessions(&path, &[]).unwrap()[0].text, std::fs::read_to_string(path).unwrap());
    }
}

#[test]
#[ignore = "needs the public samples in $DREAMCHECK_SAMPLES"]
fn every_published_file_is_a_session_with_nothing_to_mask() {
    let folder = folder();
    let sessions = load_sessions(&folder.join("transcripts"), &[]).unwrap();
    assert_eq!(sessions.iter().filter(|session| session.original.name.contains('/')).count(), 24);
    assert!(
        sessions
            .iter()
            .all(|session| !session.original.text.contains("[masked]") && !session.text.contains("[masked]"))
    );
}

#[test]
#[ignore = "needs the public samples in $DREAMCHECK_SAMPLES"]
fn the_real_programs_tokens_and_commands_are_exact() {
    let (claude, codex) = (tokens(400, 4000, 800, 200), tokens(500, 5000, 1000, 250));
    let both = ["sh check.sh (failed)", "sh check.sh --fast"];
    let with_refused = [both[0], "touch /home/user/outside.txt (failed)", both[1]];
    let answer = Some("All 3 checks passed.");
    for (name, usage, commands, answer) in [
        ("claude-code-ok.events", claude, &both[..], answer),
        ("claude-code-ok.transcript", claude, &both, answer),
        ("claude-code-overloaded.events", tokens(100, 1000, 200, 50), &both[1..], None),
        ("codex-ok.events", codex, &both, answer),
        ("codex-ok.transcript", codex, &with_refused, answer),
        ("codex-quota.events", None, &both[1..], None),
        ("codex-quota.transcript", tokens(100, 1000, 200, 50), &both[1..], None),
    ] {
        let Parsed { transcript, .. } = sample(&format!("agent-events/{name}.jsonl"));
        let ran = transcript
            .tool_uses()
            .filter_map(|tool| Some(tool.shell_commands().pop()? + if tool.failed { " (failed)" } else { "" }));
        assert_eq!(ran.collect::<Vec<_>>(), commands, "{name}");
        assert_eq!((transcript.usage, transcript.answer()), (usage, answer), "{name}");
    }
}

#[test]
#[ignore = "needs the public samples in $DREAMCHECK_SAMPLES"]
fn the_real_programs_say_which_notes_they_loaded() {
    for (name, path, text) in [
        ("claude-code", "/home/user/project/CLAUDE.md", "Keep answers short."),
        ("codex", "/home/user/project", "Keep answers short.\n"),
    ] {
        let parsed = sample(&format!("agent-events/{name}-ok.transcript.jsonl"));
        assert_eq!(parsed.loaded[0], LoadedNotes { path: path.into(), text: text.into() });
    }
}
