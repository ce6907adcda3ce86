//! `run --against REV`, and the GitHub Action that calls it.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::support::project::{Finished, Project};
use crate::support::server::{Server, answer, bash};

const SOUND: &str = "Test with `make check`.\n";
const BROKEN: &str = "Test with `make test-all`.\n";

fn git(project: &Project, arguments: &str) {
    project.git("", arguments.split(' '));
}

fn commit(project: &Project) {
    ["add -A", "commit -qm notes"].iter().for_each(|command| git(project, command));
}

/// A repository whose `CLAUDE.md` names the right command. `agent` is that table's keys.
fn repository(agent: &str) -> Project {
    let suite = format!(
        r#"
        [agent]
        {agent}
        [arms.old]
        notes = {{ path = "../CLAUDE.md", place = "CLAUDE.md" }}
        [arms.reviewed]
        notes = {{ path = "../CLAUDE.md", place = "CLAUDE.md" }}
        review = {{ command = ["false"] }}
        [tasks.test]
        prompt = "Run the tests."
        checks = [{{ answer = "done" }}]
        mistakes.no-such-target = {{ any = [{{ answer = "test-all" }}, {{ ran = "test-all" }}] }}
        "#
    );
    let project = Project::with_suite(&suite).file("CLAUDE.md", SOUND).file(".gitignore", "out\nreports\nlocal.md\n");
    git(&project, "init -q -b main");
    project
}

/// Its agent reads its notes aloud.
fn with_a_script() -> Project {
    let project = repository("command = [\"./agent.sh\"]")
        .script("suite/agent.sh", "cat *.md \"$DREAMCHECK_NOTES\"/* 2>&1; echo done");
    project.edit("suite/suite.toml", ", { ran = \"test-all\" }", "");
    commit(&project);
    project
}

#[test]
fn an_edit_that_causes_a_mistake_fails_and_its_repair_helps() {
    let project = with_a_script();
    project.dreamcheck("run suite --against HEAD --out out").exits(0).says("nothing was run");
    assert!(!project.path("out").exists());

    project.write("CLAUDE.md", BROKEN);
    project
        .dreamcheck("run suite --against main --out out")
        .exits(1)
        .says("Gate no-harm FAILED")
        .says("no-such-target");
    assert!(project.logged("trial").len() <= 40);

    // The run remembers its commit, though the branch has moved on.
    commit(&project);
    project.dreamcheck("explain out").exits(0).says("This change hurts").says("+ Test with `make test-all`.");
    project.write("CLAUDE.md", SOUND);
    project.dreamcheck("run suite --against HEAD").exits(0).says("The head notes help");
}

#[test]
fn a_file_may_be_added_or_deleted_and_one_that_git_ignores_is_the_same_on_both_sides() {
    let project = with_a_script().file("local.md", "Mine.\n").file("more.md", "More.\n");
    let listed =
        "[{ path = \"../CLAUDE.md\", place = \"CLAUDE.md\" }, \"../local.md\", \"../more.md\"]\n[arms.reviewed]";
    project.edit(
        "suite/suite.toml",
        "{ path = \"../CLAUDE.md\", place = \"CLAUDE.md\" }\n        [arms.reviewed]",
        listed,
    );
    std::fs::remove_file(project.path("CLAUDE.md")).unwrap();
    project.run("--against HEAD --rounds 1");
    for (arm, expected) in [("base", [true, true, false]), ("head", [false, true, true])] {
        let shown = project.dreamcheck(&format!("show out test/{arm}/1")).stdout;
        assert_eq!(["make check", "Mine.", "More."].map(|text| shown.contains(text)), expected, "{shown}");
    }
}

#[test]
fn what_could_never_differ_is_refused() {
    let project = with_a_script().file("local.md", BROKEN);
    project.dreamcheck("run suite --against no-such-branch").exits(2).says("names no commit");
    let suite = project.read("suite/suite.toml");
    for path in ["../local.md", "../CLAUDE.mb"] {
        project.write("suite/suite.toml", suite.replace("../CLAUDE.md", path));
        project.dreamcheck("run suite --against HEAD").exits(2).says("notes that git tracks");
    }
}

#[test]
fn a_moved_link_or_a_shorter_list_is_not_taken_for_no_change() {
    let project = with_a_script().file("v1/a.md", SOUND).file("v2/a.md", BROKEN);
    let link = |target| std::os::unix::fs::symlink(target, project.path("current")).unwrap();
    let (one, two) = ("{ path = \"../CLAUDE.md\", place = \"CLAUDE.md\" }", "[\"../CLAUDE.md\", \"../current/a.md\"]");
    let suite = project.read("suite/suite.toml");
    project.write("suite/suite.toml", suite.replace(one, two));
    link("v1");
    commit(&project);
    std::fs::remove_file(project.path("current")).unwrap();
    link("v2");
    project.dreamcheck("run suite --against HEAD").exits(2).says("a link or submodule that has changed");

    project.write("suite/suite.toml", suite.replace(one, "[\"../CLAUDE.md\", \"../v1/a.md\"]"));
    commit(&project);
    project.write("suite/suite.toml", suite.replace(one, "\"../CLAUDE.md\""));
    project.dreamcheck("run suite --against HEAD --rounds 1").says("Running suite");
}

/// Runs the action's steps in a shallow clone of a pull request's merge, and gives the job's summary.
fn action(project: &Project, clone: &str) -> (Finished, String) {
    git(project, &format!("clone -q --depth 1 file://{} reports/{clone}", project.path("").display()));
    let checkout = project.path(&format!("reports/{clone}"));
    let binaries = Path::new(env!("CARGO_BIN_EXE_dreamcheck")).parent().unwrap().display();
    let steps = format!(
        "export GITHUB_SHA=$(git rev-parse HEAD); {0}/action/fetch-base.sh && BASE=$(cut -d= -f2 output) {0}/action/compare.sh",
        env!("CARGO_MANIFEST_DIR")
    );
    let mut bash = Command::new("bash");
    bash.args(["-c", &steps]).current_dir(&checkout).env_clear().env("HOME", project.home());
    bash.env("PATH", format!("{binaries}:{}", env::var("PATH").unwrap()));
    bash.envs([("GITHUB_EVENT_NAME", "pull_request"), ("GITHUB_OUTPUT", "output"), ("GITHUB_STEP_SUMMARY", "summary")]);
    let finished = bash.envs([("SUITE", "suite"), ("OUT", "out"), ("TOKEN", "made-up")]).output().unwrap().into();
    (finished, std::fs::read_to_string(checkout.join("summary")).unwrap_or_default())
}

#[test]
fn the_action_works_in_a_shallow_checkout_and_writes_the_summary() {
    let project = with_a_script();
    for (file, status, said) in [("CLAUDE.md", 1, "**Gate no-harm FAILED"), ("README", 0, "notes are unchanged")] {
        git(&project, "checkout -qB edit");
        project.write(file, BROKEN);
        commit(&project);
        ["checkout -q main", "merge -q --no-ff -m merge edit"].iter().for_each(|command| git(&project, command));
        let (finished, summary) = action(&project, file);
        finished.exits(status);
        assert!(summary.contains(said), "{summary}");
    }
}

#[test]
#[ignore = "needs claude on PATH"]
fn claude_code_that_recovers_from_a_broken_note_still_fails_the_gate() {
    let server = Server::start(|request| {
        let is_misled = request.body.to_string().contains("Test with `make test-all`");
        let commands: &[_] = if is_misled { &["make test-all", "echo make check"] } else { &["echo make check"] };
        commands.get(request.tool_results()).map_or_else(|| answer("done"), |command| bash(*command)).usage(25_000, 50)
    });
    let model = "cli = \"claude-code\"\nmodel = \"anthropic/claude-sonnet-5-6\"";
    let project = repository(&format!("{model}\nbase_url = \"{}\"", server.url()));
    commit(&project);
    project.write("CLAUDE.md", BROKEN);
    project
        .dreamcheck("run suite --against HEAD --out out")
        .exits(1)
        .says("Gate no-harm FAILED: mistakes are up (100% against 0%), chiefly no-such-target")
        .says("Passes are equal (100%)");
    assert!(project.logged("trial").len() <= 40);

    commit(&project);
    project.write("CLAUDE.md", SOUND);
    project.dreamcheck("run suite --against HEAD").exits(0).says("The head notes help");
}
