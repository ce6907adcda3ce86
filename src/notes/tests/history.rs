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
