use std::process::Command;

use super::*;

fn git(root: &TempDir, arguments: &[&str]) {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(root);
    command.args(["-c", "user.name=Developer", "-c", "user.email=developer@example.com"]).args(arguments);
    assert!(command.output().unwrap().status.success(), "{arguments:?}");
}

fn commit(root: &TempDir, path: &str, text: &str) {
    fs::write(root.path().join(path), text).unwrap();
    git(root, &["add", "--all"]);
    git(root, &["commit", "--message", path]);
}

fn at(root: &TempDir, path: &str, at: &str) -> Result<Notes> {
    Notes::load(&[Source { at: Some(at.into()), ..source(root.path(), path) }])
}

fn repository() -> TempDir {
    let root = folder(&[("memory/index.md", "i"), ("memory/notes/a.md", "one"), ("memory/sessions/s.md", "s")]);
    std::os::unix::fs::symlink("index.md", root.path().join("memory/CLAUDE.md")).unwrap();
    git(&root, &["init"]);
    commit(&root, "README.md", "r");
    commit(&root, "memory/notes/a.md", "two");
    commit(&root, "memory/sessions/t.md", "t");
    root
}

#[test]
fn a_revision_reads_like_the_files_did() {
    let root = repository();
    for path in ["memory", "memory/notes", "memory/notes/a.md"] {
        assert_eq!(at(&root, path, "HEAD").unwrap().digest(), load(&root, &[path]).unwrap().digest(), "{path}");
    }
    fs::remove_dir_all(root.path().join("memory")).unwrap();
    assert_eq!(at(&root, "memory", "HEAD~2").unwrap().get("notes/a.md"), Some("one"));
    assert_eq!(at(&root, "memory/notes/a.md", "HEAD~2").unwrap().get("notes.md"), Some("one"));
    assert_refused(at(&root, "typo", "HEAD"), "no such file or folder at HEAD");
    assert_refused(at(&root, "memory", "yesterday"), "`yesterday`");
}

#[test]
fn previous_is_the_state_before_the_notes_last_changed() {
    let root = repository();
    let previous = || at(&root, "memory", "previous").unwrap().get("notes/a.md").map(String::from);
    fs::write(root.path().join("memory/CLAUDE.local.md"), "mine").unwrap();
    assert_eq!(previous().as_deref(), Some("one"));
    fs::write(root.path().join("memory/notes/a.md"), "three").unwrap();
    assert_eq!(previous().as_deref(), Some("two"));
    assert_refused(at(&root, "README.md", "previous"), "no earlier state");
    assert_refused(at(&folder(&[("a.md", "a")]), "a.md", "previous"), "committed to git");
}

#[test]
fn links_lead_where_they_did_at_the_revision() {
    let root = repository();
    let link = root.path().join("memory/CLAUDE.md");
    fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink("notes/a.md", &link).unwrap();
    assert_eq!(at(&root, "memory", "HEAD").unwrap().get("CLAUDE.md"), Some("i"));
    assert_eq!(at(&root, "memory/CLAUDE.md", "HEAD").unwrap().get("notes.md"), Some("i"));
    std::os::unix::fs::symlink("../README.md", root.path().join("memory/out.md")).unwrap();
    commit(&root, "README.md", "s");
    assert_refused(at(&root, "memory", "HEAD"), "out.md was a link that led outside");
}

#[test]
fn a_store_that_is_one_file_has_revisions_too() {
    let root = repository();
    commit(&root, "profile.md", "p");
    commit(&root, "state.json", r#"{"version": 1, "notes": {}, "sessions": {}, "processed": []}"#);
    assert_eq!(at(&root, "state.json", "HEAD").unwrap().get("profile.md"), Some("p"));
}

#[test]
fn a_database_has_an_earlier_state_only_if_git_keeps_it() {
    let root = repository();
    commit(&root, "memory/m.db", "\0one");
    commit(&root, "memory/m.db", "\0two");
    commit(&root, ".gitignore", "cache.*");
    fs::write(root.path().join("memory/cache.md"), "mine").unwrap();
    let previous = at(&root, "memory", "previous").unwrap();
    assert_eq!((previous.assets().next(), previous.get("cache.md")), (Some(("m.db", &b"\0one"[..])), Some("mine")));
    fs::write(root.path().join("memory/cache.db"), "\0").unwrap();
    assert_refused(at(&root, "memory", "HEAD"), "git ignores cache.db");
}
