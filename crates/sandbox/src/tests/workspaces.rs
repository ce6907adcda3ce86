use super::*;

fn git(folder: &Path, script: &str) {
    let script = format!("git() {{ command git -c user.name=a -c user.email=a@example.com \"$@\"; }}; {script}");
    let mut command = std::process::Command::new("bash");
    command.args(["-ec", &script]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    assert!(command.output().unwrap().status.success());
}

fn changes(cell: &Cell) -> Vec<String> {
    cell.files().changes().files.iter().map(|change| format!("{:?} {}", change.kind, change.path)).collect()
}

/// With `padding`, the workspace is large enough to be overlaid, where the kind of sandbox allows that.
async fn changes_are_exact_and_undone(padding: usize) {
    let names =
        ["edited", "same", "touched", "gone", "mode", "tree/a", "tree/b/c", "remade/a", "remade/b", "swapped/a"];
    let site = Site::new(&[]);
    names.iter().for_each(|name| site.write(&format!("workspace/{name}"), "one"));
    (0..padding).for_each(|number| site.write(&format!("workspace/padding/{number}"), ""));
    let workspace = site.workspace("workspace");
    let listing = "find . -type f -exec ls -l {} + | sort | cksum; find . | sort | cksum; cat edited";

    let sandbox = start(site.policy()).await;
    let cell = sandbox.open(&workspace).await.unwrap();
    let fresh = shell(&cell, listing).await;
    shell(&cell, "echo setup | tee setup-kept setup-edited setup-gone").await;
    cell.write(Area::Workspace, "placed/CLAUDE.md", b"notes").unwrap();
    cell.files().mark();
    assert_eq!(changes(&cell), [""; 0]);

    let work = "set -e; echo -n two > edited; echo -n one > same; touch touched setup-kept; rm -r gone tree setup-gone
                chmod +x mode; rm -r remade swapped; mkdir remade empty; echo -n one > remade/a; ln -s remade swapped
                echo SETUP > setup-edited; echo > new; echo > fleeting; rm fleeting";
    shell(&cell, work).await;
    let expected = [
        "Modified edited",
        "Removed gone",
        "Modified mode",
        "Added new",
        "Removed remade/b",
        "Modified setup-edited",
        "Removed setup-gone",
        "Added swapped",
        "Removed swapped/a",
        "Removed tree/a",
        "Removed tree/b/c",
    ];
    assert_eq!(changes(&cell), expected, "{}", sandbox.kind());
    cell.close().await;

    let next = sandbox.open(&workspace).await.unwrap();
    assert_eq!(shell(&next, listing).await, fresh, "{}", sandbox.kind());
    assert_eq!(changes(&next), [""; 0]);
    assert_eq!(site.workspace("workspace").digest(), workspace.digest());
}

#[tokio::test]
async fn changes_to_a_small_workspace_are_exact_and_undone() {
    changes_are_exact_and_undone(0).await;
}

#[tokio::test]
async fn changes_to_a_large_workspace_are_exact_and_undone() {
    changes_are_exact_and_undone(20_000).await;
}

#[tokio::test]
async fn a_folder_of_an_ordinary_repository_can_be_renamed() {
    let site = Site::new(&[("repo/old/a", "")]);
    (0..2000).for_each(|number| site.write(&format!("repo/padding/{number}"), ""));
    git(&site.path("repo"), "git init; git add .; git commit -m one");
    let workspace = Workspace::git(&site.path("repo"), "HEAD", &LeaveOut::default()).unwrap();
    let sandbox = start(site.policy()).await;
    let cell = sandbox.open(&workspace).await.unwrap();
    assert_eq!(shell(&cell, "git mv old new && ls new").await, "a\n", "{}", sandbox.kind());
}

#[tokio::test]
async fn reading_and_writing_follow_no_link_out_and_wait_on_no_pipe() {
    let site = Site::new(&[("outside/secret", "key")]);
    let cell = site.cell().await;
    let script = "mkdir real; echo -n text > real/file; ln -s real near; ln -s $PWD/real/file whole; mkfifo pipe
                  ln -s $1 out; ln -s $1/secret secret; ln -s ../../../../.. up; ln -s loop loop";
    printed(&cell, Command::shell(script).args([site.path("outside")])).await;
    for path in ["real/file", "./near/file", "whole", "near/../whole"] {
        assert_eq!(cell.read(Area::Workspace, path).unwrap().as_deref(), Some(&b"text"[..]), "{path}");
    }
    let leading_out = ["out/secret", "secret", "up/etc/passwd", "../workspace/whole", "/etc/passwd"];
    let no_regular_file = ["loop", "pipe", "real", "whole/a"];
    for path in leading_out.into_iter().chain(no_regular_file) {
        assert_eq!(cell.read(Area::Workspace, path).unwrap(), None, "{path}");
    }
    assert_eq!(cell.files().read_all(Area::Workspace).unwrap(), [("real/file".into(), FileData::plain(*b"text"))]);

    assert!(cell.write(Area::Workspace, "out/secret", b"lost").is_err());
    assert!(cell.write(Area::Workspace, "../notes/a", b"lost").is_err());
    cell.write(Area::Workspace, "secret", b"own").unwrap();
    assert_eq!(fs::read_to_string(site.path("outside/secret")).unwrap(), "key");
}

#[tokio::test]
async fn a_store_is_read_back_even_when_it_is_larger_than_a_check_may_read() {
    let site = Site::new(&[]);
    let cell = site.cell().await;
    let script = "for folder; do dd if=/dev/null of=$folder/large bs=1048576 seek=257; done";
    printed(&cell, Command::shell(script).args([cell.path(Area::Notes), cell.path(Area::Workspace)])).await;
    assert_eq!(cell.files().read_all(Area::Notes).unwrap()[0].1.bytes.len(), 257 << 20);
    assert_eq!(cell.read(Area::Workspace, "large").unwrap_err().kind(), std::io::ErrorKind::FileTooLarge);
}

#[tokio::test]
async fn placed_and_left_out_files_reach_no_trial_even_through_history() {
    let site = Site::new(&[
        ("repo/CLAUDE.md", "old-advice"),
        ("repo/evals/suite.toml", "old-advice"),
        ("repo/run.sh", "#!/bin/sh\necho first"),
    ]);
    let repo = site.path("repo");
    git(&repo, "ln -s run.sh link; git init; git add .; git commit -m old-advice; git tag first");
    git(&repo, "sed -i.bak s/first/second/ run.sh; git commit -am second");
    let leave_out = LeaveOut { paths: vec![repo.join("evals")], placed: vec!["./CLAUDE.md".into()] };
    let sandbox = start(site.policy()).await;
    let script = "ls; ./link; git rev-list --all --count; git status --short
                  git cat-file --batch-all-objects --batch | grep -ac old-advice; true";

    let cell = sandbox.open(&Workspace::git(&repo, "first", &leave_out).unwrap()).await.unwrap();
    assert_eq!(shell(&cell, script).await, "link\nrun.sh\nfirst\n1\n0\n");
    assert_eq!(changes(&cell), [""; 0]);
    let cell = sandbox.open(&Workspace::folder(&repo, &leave_out).unwrap()).await.unwrap();
    assert_eq!(shell(&cell, script).await, "link\nrun.sh\nrun.sh.bak\nsecond\n1\n0\n");
    let cell = sandbox.open(&site.workspace("repo")).await.unwrap();
    assert_eq!(shell(&cell, "git rev-list --all --count").await, "2\n");
}

#[test]
fn a_file_or_folder_is_exported_as_it_was() {
    let site = Site::new(&[("repo/notes/a.md", "old"), ("repo/notes/deep/é b.md", "deep"), ("repo/notes-2/c.md", "")]);
    git(&site.path("repo"), "git init; git add .; git commit -m one");
    git(&site.path("repo"), "echo new > notes/a.md; rm -r notes/deep; git commit -am two");
    let export = |path: &str| super::git::export(&site.path(path), "HEAD~1").unwrap();
    let (file, deep) = (("a.md".to_owned(), FileData::plain(*b"old")), FileData::plain(*b"deep"));
    assert_eq!(export("repo/notes"), [file.clone(), ("deep/é b.md".into(), deep.clone())]);
    assert_eq!(export("repo/notes/a.md"), [file]);
    assert_eq!(export("repo/notes/deep"), [("é b.md".into(), deep)]);
    let changes = |path: &str| super::git::changes_to(&site.path(path), 9).unwrap().len();
    assert_eq!(["repo", "repo/notes/deep", "repo/notes-2", "repo/notes*"].map(changes), [2, 2, 1, 0]);
    let error = super::git::export(&site.path("repo/notes"), "--help").unwrap_err();
    assert!(error.to_string().starts_with("cannot read revision `--help`"));
}
