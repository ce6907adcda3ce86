//! `regrade` and `explain`.

use std::process::Stdio;

use serde_json::json;

use crate::support::project::{Finished, Project, counts, wait_until};
use crate::support::server::{Server, answer, bash};

const TASK: &str = "[tasks.deploy]\nprompt = \"Where?\"\nchecks = [{ answer = \"eu-west-1\" }]\n";

#[test]
fn regrading_rebuilds_the_workspace_and_calls_no_agent() {
    let work = "printf '#!/bin/sh\\necho hi' > hi; chmod +x hi; ln -s hi link; rm gone; printf '\\377' > bin; head -c 2000000 /dev/zero > big";
    let server =
        Server::start(move |request| if request.tool_results() == 0 { bash(work) } else { answer(request.system()) });
    let agent = format!("[agent]\nmodel = \"anthropic/claude-haiku-4-5\"\nbase_url = \"{}\"", server.url());
    let suite = format!(
        "{agent}\n[arms.old]\n[arms.reviewed]\nnotes = \"n.md\"\n{}workspace = \"work\"",
        TASK.replace("eu-west-1", "typo")
    );
    let project = Project::with_suite(&suite).file("suite/n.md", "Use eu-west-1.").file("suite/work/gone", "");
    let original = project.run("");
    let (saved, requests) = (project.everything_in("out"), server.requests().len());

    project.edit(
        "suite/suite.toml",
        "\"typo\" }",
        "\"eu-west-1\" }, { ran = \"+x\" }, { file = \"link\", contains = \"echo hi\" }, { not = { file = \"gone\" } }",
    );
    let regraded = project.dreamcheck("regrade out --json").exits(0).json();
    assert_eq!(
        (counts(&original, "reviewed"), counts(&regraded, "reviewed"), counts(&regraded, "old")),
        ([0, 6, 0], [6, 0, 0], [0, 6, 0])
    );
    assert_eq!((&regraded["complete"], &regraded["total"]), (&json!(true), &original["total"]));
    assert_eq!((project.everything_in("out"), server.requests().len()), (saved, requests));

    project.edit("suite/suite.toml", "{ ran = \"+x\" }", "{ not = { file = \"big\", contains = \"x\" } }");
    project.dreamcheck("regrade out").exits(3).says("needs big, which the log does not keep");
    project.edit("suite/suite.toml", "Where?", "Which?");
    project.dreamcheck("regrade out").exits(2).says("tasks.deploy.prompt");
}

#[test]
fn a_script_check_runs_on_the_saved_files() {
    let project = Project::with_regions(TASK)
        .script("suite/agent.sh", "printf '#!/bin/sh\\nexit 0' > ok; chmod +x ok; cp \"$DREAMCHECK_NOTES\"/* out.txt");
    project.run("--rounds 2");
    project.edit("suite/suite.toml", "{ answer = \"eu-west-1\" }", "{ script = \"./ok && grep -q eu-west out.txt\" }");
    let regraded = project.dreamcheck("regrade out --out again --json").exits(0).json();
    assert_eq!((counts(&regraded, "reviewed"), counts(&regraded, "old")), ([2, 0, 0], [0, 2, 0]));
    project.dreamcheck("regrade out --out out").exits(2).says("already holds a run");
}

#[test]
fn explain_finds_the_helpful_and_the_harmful_change_among_32() {
    let other = "[tasks.backup]\nprompt = \"x\"\nchecks = [{ not = { answer = \"tip-13\" } }]\n[tasks.steady]\nprompt = \"x\"\nchecks = [{ answer = \"deploy\" }]\n";
    let project = Project::with_regions(&format!("{TASK}{other}"));
    (0..31).for_each(|tip| project.write(&format!("suite/new/tip{tip}.md"), format!("Remember tip-{tip}.\n")));
    let report = project.run("--rounds 4");

    let explained = project.dreamcheck("explain out --json").exits(0).json();
    let tasks = explained["tasks"].as_array().unwrap();
    let found = |task: usize| {
        (
            &tasks[task]["findings"][0]["diff"]["path"],
            &tasks[task]["findings"][0]["effect"],
            &tasks[task]["findings"][0]["established"],
        )
    };
    assert_eq!((tasks.len(), &tasks[0]["changes"]), (2, &json!(32)));
    assert_eq!(found(0), (&json!("region.md"), &json!(1.0), &json!(true)));
    assert_eq!(found(1), (&json!("tip13.md"), &json!(-1.0), &json!(true)));

    let log = project.read("out/explain/log.jsonl");
    project
        .dreamcheck("explain out")
        .exits(0)
        .says("This change helps: +100 points")
        .says("+ Deploy to eu-west-1.")
        .says("This change hurts");
    assert_eq!(project.read("out/explain/log.jsonl"), log, "ablations are paid for once");
    assert_eq!(project.run("--rounds 4"), report, "and are no part of the run");
    project.dreamcheck("explain out --task steady --trials 3").exits(0).says("raise --trials");
}

#[test]
fn an_edited_script_file_is_noticed_and_its_old_ruling_is_not_kept() {
    let project = Project::with_regions(
        "[tasks.t]\nprompt = \"x\"\nchecks = [{ script = \"cd $DREAMCHECK_SUITE && sh check.sh\" }]",
    )
    .script("suite/agent.sh", "head -c 2000000 /dev/zero > big")
    .file("suite/check.sh", "exit 0");
    project.run("--rounds 1");
    assert_eq!(counts(&project.dreamcheck("regrade out --json").exits(0).json(), "old"), [1, 0, 0]);
    project.write("suite/check.sh", "exit 1");
    project.dreamcheck("run suite --out out --rounds 1").exits(2).says("tasks.t.check_files");
    assert_eq!(counts(&project.dreamcheck("regrade out --json").exits(0).json(), "old"), [0, 1, 0]);
    project.write("suite/check.sh", "! grep -q x \"$OLDPWD/big\"");
    project.dreamcheck("regrade out").exits(3).says("needs big, which the log does not keep");
}

/// A suite whose check passes if the agent said what `want.txt` holds, which it reads by way of a helper.
fn with_helpers() -> Project {
    let suite = "[agent]\ncommand = ['./agent.sh']\nscript_timeout = '19s'\n[sandbox]\nread = ['data']\n\
        [arms.old]\nnotes = 'notes'\n[tasks.t]\nprompt = 'Go.'\nchecks = [{ script = 'sh $DREAMCHECK_SUITE/check.sh' }]";
    let want = "OTHERS=\"$here/notes $here/out $here/__pycache__\"\nREGION=$(cat \"$here/want.txt\")\n";
    Project::with_suite(suite)
        .script("suite/agent.sh", "echo west >said")
        .file("suite/check.sh", "here=$(dirname \"$0\")\n. \"$here/want.sh\"\ngrep \"$REGION\" said\n")
        .file("suite/want.sh", want)
        .file("suite/want.txt", "east")
        .file("suite/data/limit.txt", "1")
        .file("suite/notes/a.md", "Go west.")
}

#[test]
fn a_regrade_sees_an_edit_to_what_a_check_loads() {
    for (file, old, new) in [("suite/want.txt", "east", "west"), ("suite/want.sh", "cat ", "cut -c3- ")] {
        let project = with_helpers();
        assert_eq!(counts(&project.run("--rounds 1"), "old"), [0, 1, 0]);
        project.edit(file, old, new);
        project.dreamcheck("regrade out --out again").exits(0);
        assert_eq!(counts(&project.dreamcheck("report again --format json").json(), "old"), [1, 0, 0], "{file}");
    }
}

#[test]
fn shards_merge_only_if_their_helpers_data_and_time_limits_agree() {
    let project = with_helpers();
    let shard =
        |index: u32, out: &str| project.dreamcheck(&format!("run suite --rounds 2 --shard {index}/2 --out {out}"));
    shard(1, "suite/out").exits(0);
    project.write("suite/__pycache__/other.pyc", "new");
    project.write("suite/data/__pycache__/other.pyc", "new");
    shard(2, "same").exits(0);
    project.dreamcheck("report suite/out same").exits(0);
    for (file, old, new, part) in [
        ("want.sh", "OTHERS", "MORE", "tasks.t.check_files"),
        ("data/limit.txt", "1", "2", "sandbox.read"),
        ("suite.toml", "19s", "18s", "agent.script_timeout"),
        ("notes/a.md", "west", "east", "arms.old.notes"),
    ] {
        project.edit(&format!("suite/{file}"), old, new);
        shard(2, part).exits(0);
        project.dreamcheck(&format!("report suite/out {part}")).exits(2).says(&format!(" in {part};"));
        project.edit(&format!("suite/{file}"), new, old);
    }
}

#[test]
fn a_run_stops_when_a_helper_is_edited_during_it() {
    let project = with_helpers();
    let mut command = project.command("run suite --out out --rounds 1000 --no-early-stop");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| !project.logged("trial").is_empty());
    project.write("suite/want.txt", "north");
    Finished::from(child.wait_with_output().unwrap()).exits(3).says("want.txt changed during the run");
}
