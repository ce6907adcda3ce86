//! What else happens on a machine while a run is going.

use std::fs;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::project::{Finished, Project, counts, wait_until};

const RUN: &str = "run suite --out out --rounds 1 --jobs 1";

/// A run whose first trial has stated a cost of $1, and waits for [`finish`].
fn held() -> (Project, Child) {
    let task =
        "[tasks.t]\nprompt = 'x'\nchecks = [{ answer = 'deploy' }]\n[sandbox]\nwrite = ['../gate']\nenv = ['GATE']";
    let agent = r#"echo '{"cost_usd": 1}' > $DREAMCHECK_USAGE; touch $GATE/reached
        while [ ! -e $GATE/open ] && [ -e "$DREAMCHECK_NOTES/region.md" ]; do sleep 0.02; done
        cat "$DREAMCHECK_NOTES"/*"#;
    let project = Project::with_regions(task).script("suite/agent.sh", agent).file("gate/.keep", "");
    let gate = project.path("gate");
    let project = project.env("GATE", gate.display());
    let run = project.command(RUN).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| gate.join("reached").exists());
    (project, run)
}

fn finish(project: &Project, run: Child) -> Finished {
    project.write("gate/open", "");
    run.wait_with_output().unwrap().into()
}

#[test]
fn an_agent_that_is_edited_scores_nothing() {
    let (project, run) = held();
    project.write("suite/agent.sh", project.read("suite/agent.sh") + "# edited\n");
    finish(&project, run).exits(3).says("agent.sh changed during the run");
    assert!(project.logged("trial").is_empty());
}

#[test]
fn what_an_interrupted_command_had_stated_is_charged() {
    let (project, run) = held();
    kill(Pid::from_raw(run.id() as i32), Signal::SIGINT).unwrap();
    Finished::from(run.wait_with_output().unwrap()).exits(130);
    project.write("gate/open", "");
    assert_eq!(project.run("--rounds 1")["total"]["cost_usd"], 3.0);
}

#[test]
fn a_log_that_is_deleted_is_written_out_again() {
    let (project, run) = held();
    fs::remove_dir_all(project.path("out")).unwrap();
    finish(&project, run).says("it is whole in out");
    assert_eq!(counts(&project.run("--rounds 1"), "old"), [1, 0, 0]);
    project.dreamcheck("report out --output out/log.jsonl").exits(2).says("never overwritten");
}

#[test]
fn a_scratch_folder_that_is_cleaned_away_fails_no_trial() {
    let (project, run) = held();
    fs::read_dir(project.tmp()).unwrap().for_each(|scratch| fs::remove_dir_all(scratch.unwrap().path()).unwrap());
    finish(&project, run);
    let report = project.run("--rounds 1");
    assert_eq!([counts(&report, "old"), counts(&report, "reviewed")], [[1, 0, 0]; 2]);
}
