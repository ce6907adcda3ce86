use std::os::unix::fs::{PermissionsExt, symlink};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;

fn opening(notes: &Notes) -> Vec<String> {
    notes.delivery("").opening().map(|(path, _)| path.to_owned()).collect()
}

fn placed(root: &TempDir, path: &str, place: &str) -> Source {
    Source { place: Some(place.into()), ..source(root.path(), path) }
}

#[test]
fn no_source_name_reaches_the_agent() {
    let names = ["old.md", "CLAUDE.md", "MEMORY.md", "reviewed.txt", "CLAUDE.md.bak", "a/notes.md"];
    let root = folder(&names.map(|name| (name, "Use tabs.")));
    let first = load(&root, &["a"]).unwrap();
    for name in names {
        let notes = load(&root, &[name]).unwrap();
        assert_eq!((notes.delivery("q"), notes.digest()), (first.delivery("q"), first.digest()), "{name}");
        assert_eq!(notes.store_files(), [(path::file_name(name).to_owned(), FileData::plain(*b"Use tabs."))].into());
    }
    let [old, reviewed] = ["old.md", "reviewed.txt"].map(|name| load(&root, &["a", name]).unwrap().delivery(""));
    assert_eq!(old, reviewed);
}

#[test]
fn a_listed_file_keeps_a_name_that_others_depend_on() {
    let root = folder(&[("index.md", "See [[deploy]]."), ("deploy.md", "d"), ("old.md", "o")]);
    let notes = load(&root, &["old.md", "index.md", "deploy.md"]).unwrap();
    assert_eq!(paths(&notes), ["deploy.md", "index.md", "notes.md"]);
    assert_eq!(opening(&notes), ["index.md"]);
}

#[test]
fn sources_that_clash_are_refused() {
    let root = folder(&[("a/x.md", "1"), ("b/x.md", "2"), ("c/x.md/y.md", "3")]);
    assert_refused(load(&root, &["a", "b"]), "two sources hold x.md");
    assert_refused(load(&root, &["a", "b/x.md"]), "two notes would both be x.md");
    assert_refused(load(&root, &["a", "c"]), "both a file and a folder");
    assert_refused(Notes::load(&[placed(&root, "a/x.md", "A.md"), placed(&root, "b/x.md", "A.md")]), "hold A.md");
    assert_refused(load(&root, &["missing"]), "No such file");
}

#[test]
fn agent_memory_keeps_its_records_from_the_agent() {
    let records = ["checkpoint.json", "proposals/p.md", "reports/r.md", "sessions/s.md"];
    let files: Vec<_> = records.iter().chain(&["index.md", "notes/a.md"]).map(|&path| (path, path)).collect();
    let notes = notes(&files);
    assert_eq!(paths(&notes), ["index.md", "notes/a.md"]);
    assert_eq!(opening(&notes), ["index.md"]);
    assert_eq!(notes.store_files().len(), 6);
    assert_refused(write(&notes, "reports/new.md", "x"), "the store's own records");
    let saved = saved_and_read(&notes);
    assert!(saved.store_files().iter().all(|(path, _)| path != "sessions/s.md"));
    assert_eq!(saved.restored_from(&notes).unwrap().store_files(), notes.store_files());
}

#[test]
fn each_layout_opens_with_its_own_files() {
    for (files, expected) in [
        (&["a.md", "reports/b.md"][..], &["a.md", "reports/b.md"][..]),
        (&["_index.md", "ops/a.md"], &["_index.md"]),
        (&["INDEX.md", "a.md"], &["INDEX.md"]),
        (&["MEMORY.md", "a.md"], &["MEMORY.md"]),
        (&["CLAUDE.md", "memory/MEMORY.md", "memory/a.md"], &["CLAUDE.md", "memory/MEMORY.md"]),
        (&[".claude/rules/a.md", ".claude/settings.json", "AGENTS.md"], &[".claude/rules/a.md", "AGENTS.md"]),
    ] {
        assert_eq!(opening(&notes(&files.iter().map(|&path| (path, "x")).collect::<Vec<_>>())), expected);
    }
}

#[test]
fn other_programs_files_are_not_notes() {
    let claude = notes(&[("memory/MEMORY.md", "m"), ("1f.jsonl", "{}"), ("1f/tool-results/a.txt", "t")]);
    assert_eq!(paths(&claude), ["memory/MEMORY.md"]);
    let openclaw = notes(&[("MEMORY.md", "m"), ("DREAMS.md", "d"), ("memory/1.md", "l"), ("memory/dreaming/a.md", "")]);
    assert_eq!(paths(&openclaw), ["MEMORY.md", "memory/1.md"]);
    let littered = notes(&[("a.md", "a"), ("a.md~", "old"), ("._a.md", "\0"), (".env", "KEY=1"), (".git/HEAD", "x")]);
    assert_eq!(littered.store_files().len(), 1);
}

#[test]
fn a_store_before_its_first_note_delivers_none_of_its_sessions() {
    let agent_memory = notes(&[("sessions/s.md", "s"), ("checkpoint.json", "{}"), ("notes/.gitkeep", "")]);
    let only_sessions = notes(&[("sessions/s.md", "s")]);
    let claude = notes(&[("0a1b2c3d-0000-4000-8000-0a1b2c3d4e5f.jsonl", "{}"), ("sessions-index.json", "{}")]);
    assert!([agent_memory, only_sessions, claude].iter().all(Notes::is_empty));
    assert_eq!(paths(&notes(&[("_index.md", "i"), ("sessions/cookies.md", "c"), ("facts.jsonl", "{}")])).len(), 3);
}

#[test]
fn how_a_file_was_saved_makes_no_difference() {
    let name = "заметки/é 東京 (1).md";
    let utf16: Vec<u8> = "\u{feff}région\r\n東京".encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in ["\u{feff}région\r\n東京".as_bytes(), &utf16] {
        let saved = load(&folder(&[(name, bytes)]), &[""]).unwrap();
        assert_eq!(saved.digest(), notes(&[(name, "région\n東京")]).digest());
    }
}

#[test]
fn a_note_keeps_its_encoding_and_mode_through_an_edit_a_command_and_the_log() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let encodings = |text: &str| [text.into(), format!("\u{feff}{text}").into(), utf16(&format!("\u{feff}{text}"))];
    for (old, new) in encodings("a\r\n").into_iter().zip(encodings("a\r\nb\r\n")) {
        for (name, left, mode) in [("run", &new[..], 0o750), ("run.md", b"a\nb\n", 0o644)] {
            let root = folder(&[(name, &old)]);
            fs::set_permissions(root.path().join(name), PermissionsExt::from_mode(0o750)).unwrap();
            let before = load(&root, &[""]).unwrap();
            let edited = write(&before, name, "a\nb\n").unwrap();
            let by_command = before.reread([(name.into(), FileData::new(left, mode))].into()).unwrap();
            for after in [saved_and_read(&edited).restored_from(&before).unwrap(), edited, by_command] {
                assert_eq!(after.store_files()[name], FileData::new(&*new, 0o750));
                let delivered = &after.delivery("").written[0];
                assert_eq!((&*delivered.bytes, delivered.mode), (left, mode));
            }
        }
    }
}

#[test]
fn what_is_not_text_is_an_asset_but_an_unreadable_document_is_refused() {
    let root = folder(&[
        ("a/x.png", &b"\x89PNG\0\0"[..]),
        ("a/x.idx", b"\xe9"),
        ("b/x.md", b"a\nr\xe9gion"),
        ("c/x.md", b"a\0b\0"),
    ]);
    let pictures = load(&root, &["a"]).unwrap();
    assert_eq!((pictures.is_empty(), paths(&pictures).len(), pictures.assets().count()), (false, 0, 2));
    assert!(pictures.placebo(1).is_empty());
    assert_refused(write(&pictures, "x.png", "text"), "is not a note");
    assert_refused(load(&root, &["b"]), "cannot read x.md: line 2 is not UTF-8");
    assert_refused(load(&root, &["c"]), "cannot read x.md");
}

#[test]
fn the_log_keeps_the_assets_that_a_review_wrote_and_the_store_has_the_rest() {
    let store = |same| {
        [("same.db", same), ("edited.db", "\0old"), ("gone.db", "\0"), (".config", "API_TOKEN=k3y9f8e7d6c5b4a3")]
    };
    let before = notes(&store("\0same"));
    let mut files = before.files_for_review();
    assert_eq!(before.reread(files.clone()).unwrap().store_files(), before.store_files());
    files.remove("gone.db");
    files.insert("edited.db".into(), FileData::plain(*b"\0new"));
    let after = before.reread(files).unwrap();
    let logged = saved_and_read(&after);
    assert_eq!(logged.assets().collect::<Vec<_>>(), [("edited.db", &b"\0new"[..])]);
    assert_eq!(logged.digest(), after.digest());
    assert_eq!(logged.restored_from(&before).unwrap().store_files(), after.store_files());
    assert_refused(logged.restored_from(&notes(&store("\0other"))), "same.db is neither in its log");
    let changes = diff(&before, &after);
    assert!(changes[0].added.ends_with("edited.db: changed, 4 bytes\ngone.db: removed\n"));
    assert_eq!(apply(&before, &[&changes[0]]).digest(), after.digest());
}

#[test]
fn the_log_keeps_what_a_review_did_to_hidden_records() {
    let before = notes(&[("MEMORY.md", "m"), ("memory/.dreams/queue", "q"), (".codex/sessions/1.jsonl", "private")]);
    assert_eq!(before.assets().count(), 0);
    let mut files = before.files_for_review();
    files.remove("memory/.dreams/queue");
    files.insert("memory/.dreams/recall.db".into(), FileData::plain(*b"\0\xff"));
    let after = before.reread(files).unwrap();
    assert!(!saved(&after).contains("private"));
    assert_eq!(saved_and_read(&after).restored_from(&before).unwrap().store_files(), after.store_files());
}

#[test]
fn a_journal_follows_its_database_to_any_name_and_place() {
    let root = folder(&[("old.db", "\0"), ("old.db-wal", "\0w"), ("empty.db", "")]);
    let delivered = |notes: &Notes| Vec::from_iter(notes.delivery("").all_files().map(|file| file.path.clone()));
    assert_eq!(delivered(&load(&root, &["old.db"]).unwrap()), ["notes.db", "notes.db-wal"]);
    let empty = Notes::load(&[placed(&root, "empty.db", "data/m.db")]).unwrap();
    let left = ["empty.db", "empty.db-wal"].map(|name| (name.to_owned(), FileData::plain(*b"\0")));
    assert_eq!(delivered(&empty.reread(left.into()).unwrap()), ["data/m.db", "data/m.db-wal"]);
}

#[test]
fn links_are_followed_only_inside_the_folder() {
    let root = folder(&[("a/AGENTS.md", "rules"), ("private.md", "p")]);
    let link = |target: &str, name: &str| symlink(target, root.path().join(name)).unwrap();
    link("AGENTS.md", "a/CLAUDE.md");
    link("nowhere", "a/.#AGENTS.md");
    link("a", "alias");
    assert_eq!(load(&root, &["alias"]).unwrap().get("CLAUDE.md"), Some("rules"));
    for (target, message) in [("../private.md", "outside the folder"), ("nowhere", "leads nowhere"), (".", "loop")] {
        link(target, "a/z.md");
        assert_refused(load(&root, &["a"]), message);
        fs::remove_file(root.path().join("a/z.md")).unwrap();
    }
}

#[test]
fn too_much_is_refused_unread() {
    let root = TempDir::new().unwrap();
    fs::File::create(root.path().join("huge.md")).unwrap().set_len(2 << 30).unwrap();
    assert_refused(load(&root, &[""]), "at most 100000 files and 1 GiB");
}

#[test]
fn placed_notes_go_to_the_workspace_through_any_review() {
    let root = folder(&[("old.md", "a"), ("rules/a.md", "r")]);
    let file = Notes::load(&[placed(&root, "old.md", "./CLAUDE.md")]).unwrap();
    assert!(file.store_files().contains_key("old.md"));
    for reviewed in [write(&file, "CLAUDE.md", "b"), file.reread([("old.md".into(), FileData::plain(*b"b"))].into())] {
        let delivery = saved_and_read(&reviewed.unwrap()).delivery("");
        assert_eq!((delivery.placed, delivery.files.len()), ([("CLAUDE.md".into(), "b".into())].into(), 0));
    }
    let rules = write(&Notes::load(&[placed(&root, "rules", ".claude/rules")]).unwrap(), "b.md", "new").unwrap();
    assert_eq!(rules.places().collect::<Vec<_>>(), [".claude/rules/a.md", ".claude/rules/b.md"]);
    assert_eq!(rules.reread(rules.store_files()).unwrap().digest(), rules.digest());
    assert_refused(Notes::load(&[placed(&root, "old.md", "../CLAUDE.md")]), "leaves the folder");
    assert_refused(Notes::load(&[placed(&root, "rules", "CLAUDE.md")]), "these notes are a folder");
}

#[test]
fn edits_stay_inside_the_store() {
    let before = notes(&[("a.md", "a")]);
    for path in ["../x.md", "/x.md", "a/../../x.md", "..\\x.md"] {
        assert_refused(write(&before, path, "x"), "leaves the folder");
    }
    assert_refused(write(&before, ".git/config", "x"), "git's own");
    assert_refused(write(&before, "", "x"), "names no file");
    assert_refused(write(&before, "a.md/b.md", "x"), "both a file and a folder");
    assert_refused(write(&before, &"x".repeat(300), "x"), "too long");
    let after = before.edited([("a.md".into(), None), ("./b//c.md".into(), Some("c".into()))]).unwrap();
    assert_eq!((paths(&before), paths(&after)), (vec!["a.md"], vec!["b/c.md"]));
}

fn pack(entries: &[(&str, tar::EntryType, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for &(name, kind, text) in entries {
        let mut header = tar::Header::new_gnu();
        // `set_path` would refuse the bad names.
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(text.len() as u64);
        header.set_cksum();
        archive.append(&header, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_brainpack_is_the_folder_that_it_packs() {
    use tar::EntryType::{Directory, Regular, Symlink};
    let unpack = |bytes: &[u8]| load(&folder(&[("pack", bytes)]), &["pack"]);
    let manifest = ("./brainpack.json", Regular, "{}");
    let flat = pack(&[("./", Directory, ""), manifest, ("./MEMORY.md", Regular, "m")]);
    let nested = pack(&[("old/brainpack.json", Regular, "{}"), ("old/MEMORY.md", Regular, "m")]);
    for bytes in [&flat, &nested] {
        assert_eq!(unpack(bytes).unwrap().digest(), notes(&[("MEMORY.md", "m")]).digest());
    }
    assert_refused(unpack(&pack(&[manifest, ("../x.md", Regular, "x")])), "leaves the folder");
    assert_refused(unpack(&pack(&[manifest, ("/x.md", Regular, "x")])), "leaves the folder");
    assert_refused(unpack(&pack(&[manifest, ("x.md", Symlink, "")])), "is a link");
    assert_refused(unpack(&pack(&[("x.md", Regular, "x")])), "no brainpack.json");
    assert_refused(unpack(&flat[..flat.len() - 4]), "not a usable Brainpack");
}
