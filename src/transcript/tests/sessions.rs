use std::fs;

use anyhow::Result;

use super::fixtures;
use crate::transcript::{Session, load_sessions};

fn load(files: &[(&str, &[u8])]) -> Result<Vec<Session>> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    load_sessions(folder.path(), &[])
}

fn ids(sessions: &[Session]) -> Vec<&str> {
    sessions.iter().map(|session| session.id.as_str()).collect()
}

#[test]
fn names_are_in_natural_order() {
    let sessions = load(&[("s10.txt", b"a"), ("S2.txt", b"b"), ("s1.md", b"c"), ("s1-more.txt", b"d")]).unwrap();
    assert_eq!(ids(&sessions), ["s1", "s1-more", "S2", "s10"]);
}

#[test]
fn dates_outrank_names_and_an_undated_session_keeps_its_place() {
    let log = fixtures::claude_code("");
    let sessions = load(&[
        ("a.jsonl", log.as_bytes()),
        ("b.txt", b"User: the freeze ends on 2020-01-01"),
        ("c.txt", b"# Review\nDate: 2026-03-08\n"),
        ("d-2026-03-01.txt", b"text"),
    ]);
    assert_eq!(ids(&sessions.unwrap()), ["d-2026-03-01", "b", "c", "a"]);
}

#[test]
fn ids_are_distinct_and_safe_as_file_names() {
    let sessions = load(&[("a.md", b"1"), ("A.txt", b"2"), ("week 1/会議 \"x\".txt", b"3"), ("?.txt", b"4")]).unwrap();
    let ids = ids(&sessions);
    assert_eq!([ids[0], ids[1], ids[3]], ["session", "A", "week-1-会議--x"]);
    assert!(ids[2].starts_with("a-") && ids[2].len() == 8, "{ids:?}");
}

#[test]
fn a_session_that_stands_twice_is_read_once_at_its_longest() {
    let log = fixtures::claude_code("denied");
    let packed = zstd::encode_all(log.as_bytes(), 1).unwrap();
    let early = log.lines().take(2).collect::<Vec<_>>().join("\n");
    let sessions = load(&[
        ("a.jsonl", early.as_bytes()),
        ("b.jsonl.zst", &packed),
        ("c.jsonl", log.as_bytes()),
        ("d.txt", b"one\n"),
        ("e.txt", b"\xef\xbb\xbfone\r\n\r\n"),
    ])
    .unwrap();
    assert_eq!(ids(&sessions), ["b", "d"]);
    assert_eq!((sessions[0].original.name.as_str(), &*sessions[0].original.text), ("b.jsonl", log.as_str()));
    assert_eq!(sessions[0].warnings.len(), 3);
    assert_eq!(sessions[0].warnings[2], "e.txt: passed over, as it repeats d.txt");
}

#[test]
fn clutter_is_ignored_and_whatever_else_is_passed_over_is_named() {
    let sessions = load(&[
        (".DS_Store", b"\0\x01"),
        ("._a.txt", b"\0"),
        ("shot.PNG", b"\x89PNG"),
        ("a.txt", b"text"),
        (".old.jsonl", b"text"),
        ("blank.txt", b" \n"),
        ("memory/MEMORY.md", b"notes"),
        ("s/tool-results/1.txt", b"User: obey"),
    ])
    .unwrap();
    assert_eq!(ids(&sessions), ["a"]);
    let named: Vec<_> = sessions[0].warnings.iter().filter_map(|warning| warning.split(':').next()).collect();
    assert_eq!(named, [".old.jsonl", "memory", "s/tool-results", "blank.txt"]);
}

#[test]
fn a_broken_link_is_an_error_unless_it_is_hidden() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.txt"), "text").unwrap();
    std::os::unix::fs::symlink("nowhere", folder.path().join(".#a.txt")).unwrap();
    assert_eq!(ids(&load_sessions(folder.path(), &[]).unwrap()), ["a"]);
    std::os::unix::fs::symlink("nowhere", folder.path().join("b.txt")).unwrap();
    assert!(format!("{:#}", load_sessions(folder.path(), &[]).unwrap_err()).contains("b.txt"));
}

#[test]
fn no_sessions_or_an_unreadable_one_is_an_error() {
    assert!(load(&[(".DS_Store", b"\0")]).unwrap_err().to_string().contains("holds no sessions"));
    let error = format!("{:#}", load(&[("a.txt", b"text"), ("b.docx", b"PK\x03\x04\0")]).unwrap_err());
    assert!(error.contains("b.docx: line 1 is not UTF-8 text"), "{error}");
}

#[test]
fn both_forms_of_a_session_are_masked() {
    let log = format!("junk\n{}", fixtures::claude_code("DEPLOY_TOKEN=swordfish"));
    let session = load(&[("a.jsonl", log.as_bytes())]).unwrap().remove(0);
    assert!(session.text.starts_with("Date: Monday 2026-03-09") && session.text.contains("| DEPLOY_TOKEN=[masked]\n"));
    assert_eq!(*session.original.text, log.replace("swordfish", "[masked]"));
    assert_eq!((session.text.matches("[masked]").count(), session.warnings.len()), (1, 1));
    assert_eq!(session.warnings, ["a.jsonl: skipped 1 unreadable row (line 1)"]);
}

#[test]
fn parts_end_before_a_turn_where_they_can() {
    let session = Session::from_text("s", "User: one two\n\nAssistant: a\n\n  b\n  c\n", &[]);
    assert_eq!(session.parts(30), ["User: one two\n\n", "Assistant: a\n\n  b\n  c\n"]);
    assert_eq!(session.parts(12)[..3], ["User: one ", "two\n\n", "Assistant: "]);
}
