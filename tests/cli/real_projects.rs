//! A suite inside a project's own repository: git workspaces, setup and teardown, and placed notes.

use crate::support::project::{Project, counts};

const CHECKED_IN: &str = "checked-in-marker";
const ARMS: &str = r#"
    [agent]
    command = ["./agent.sh"]
    [arms.old]
    notes = { path = "../CLAUDE.md", place = "CLAUDE.md" }
    [arms.reviewed]
    notes = { path = "reviewed.md", place = "CLAUDE.md" }
    [arms.none]
"#;

fn git(project: &Project, args: &[&str]) -> String {
    project.git("", args.iter().copied())
}

fn commit(project: &Project, tag: &str) {
    git(project, &["add", "--all"]);
    git(project, &["commit", "--message", tag]);
    git(project, &["tag", tag]);
}

/// A repository that holds its own suite, with `version.txt` at 1 in v1, 2 in v2 and 3 on disk.
fn repository(task: &str, agent: &str) -> Project {
    let project = Project::with_suite(&format!("{ARMS}\n[tasks.work]\nprompt = \"Work.\"\n{task}"))
        .script("suite/agent.sh", agent)
        .file("suite/reviewed.md", "reviewed-marker\n")
        .file("CLAUDE.md", format!("{CHECKED_IN}\n"))
        .file(".gitignore", "out\n.env\n")
        .script("build.sh", "echo built")
        .file("version.txt", "1\n");
    git(&project, &["init"]);
    commit(&project, "v1");
    project.write("version.txt", "2\n");
    commit(&project, "v2");
    project.file("version.txt", "3\n").file(".env", "untracked\n")
}

fn passed(project: &Project) -> [u64; 3] {
    let report = project.run("--rounds 1");
    ["old", "reviewed", "none"].map(|arm| counts(&report, arm)[0])
}

#[test]
fn a_git_workspace_is_the_revisions_files_with_a_fresh_history() {
    let task = r#"
        workspace = { git = "..", rev = "v1" }
        checks = [
            { answer = "version 1, 1 commit, built" },
            { not = { any = [{ file = ".env" }, { file = "suite/suite.toml" }, { file = "suite/reviewed.md" }] } },
            { script = "git show HEAD:version.txt | grep -x 9" },
        ]
    "#;
    let agent = r#"echo "version $(cat version.txt), $(git rev-list --all --count) commit, $(./build.sh)"
                   echo 9 > version.txt && git commit -qam Change"#;
    let project = repository(task, agent);
    let state = || [git(&project, &["status", "--porcelain"]), git(&project, &["log", "--all"])];
    let before = state();
    assert_eq!(passed(&project), [1, 1, 1]);
    assert_eq!(state(), before);
}

#[test]
fn checked_in_notes_reach_no_other_arm_even_through_history() {
    let look_everywhere = "grep -rh marker . ; git log --all -p; git cat-file --batch-all-objects --batch; true";
    for workspace in [r#"{ git = ".." }"#, r#""..""#] {
        for (marker, finders) in [(CHECKED_IN, [1, 0, 0]), ("reviewed-marker", [0, 1, 0])] {
            let task = format!("workspace = {workspace}\nchecks = [{{ answer = \"{marker}\" }}]");
            assert_eq!(passed(&repository(&task, look_everywhere)), finders, "{workspace}: {marker}");
        }
    }
}

#[test]
fn an_unknown_revision_is_refused_at_its_line() {
    let project = repository("workspace = { git = \"..\", rev = \"v9\" }\nchecks = [{ answer = \"x\" }]", "true");
    project.dreamcheck("run suite").exits(2).says("suite.toml:12").says("cannot read revision `v9`");
}

#[test]
fn setup_and_teardown_surround_each_trial_and_are_not_the_agents_work() {
    let task = r#"
        workspace = { git = ".." }
        setup = 'cp "$DREAMCHECK_SUITE/fixture.txt" data.txt; echo cached > ~/cache'
        teardown = 'cat answer.txt >> "$LEDGER"'
        checks = [{ unchanged = "data.txt" }, { answer = "rows cached" }]
        [sandbox]
        write = ["../../ledger"]
        env = ["LEDGER"]
    "#;
    let project = repository(task, "echo $(cat data.txt ~/cache) | tee answer.txt; ! [ -e \"$DREAMCHECK_SUITE\" ]")
        .file("suite/fixture.txt", "rows\n")
        .file("../ledger/trials", "");
    let ledger = project.path("../ledger/trials").canonicalize().unwrap();
    let project = project.env("LEDGER", ledger.display());
    assert_eq!(passed(&project), [1, 1, 1]);
    assert_eq!(project.read("../ledger/trials"), "rows cached\n".repeat(3));
}

#[test]
fn a_broken_setup_is_an_error_and_a_broken_teardown_a_warning() {
    let checks = "checks = [{ answer = \"done\" }]";
    let project = repository(&format!("setup = 'echo no database; exit 1'\n{checks}"), "echo done");
    let finished = project.dreamcheck("run suite --out out --rounds 1").exits(3);
    finished.says("setup exited with status 1: no database");
    assert!(project.logged("trial").iter().all(|trial| trial["grades"]["outcome"] == "error"));

    let report = repository(&format!("teardown = 'exit 4'\n{checks}"), "echo done").run("--rounds 1");
    assert_eq!(counts(&report, "old"), [1, 0, 0]);
    assert_eq!(report["warnings"]["teardown exited with status 4"], 3);
}
