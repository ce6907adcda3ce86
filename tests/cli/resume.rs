//! Paid work is never lost or repeated, however a run is stopped.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::project::{Finished, Project, arm, counts, wait_until};
use crate::support::server::{Server, answer, bash, status};

/// Each request costs $1, and so does each review.
fn priced(server: &Server) -> Project {
    Project::with_suite(&format!(
        r#"[agent]
model = "openai-compatible/stub"
base_url = "{}"
[prices."openai-compatible/stub"]
input = 1000
output = 0
[arms.old]
[arms.reviewed]
review = {{ command = ["./review.sh"], cost_usd = 1 }}
[tasks.t]
prompt = "Where?"
checks = [{{ answer = "eu-west-1" }}]
"#,
        server.url()
    ))
    .script("suite/review.sh", "echo \"eu-west-1, draw $RANDOM$RANDOM\" > \"$DREAMCHECK_NOTES/n.md\"")
}

fn echo() -> Server {
    Server::start(|request| answer(request.system()).usage(1000, 1))
}

fn total(report: &Value) -> f64 {
    report["total"]["cost_usd"].as_f64().unwrap()
}

#[test]
fn a_run_stops_at_its_budget_and_resumes_under_a_higher_one() {
    let server = echo();
    let project = priced(&server);
    let stopped = project
        .dreamcheck("run suite --out out --rounds 3 --jobs 1 --budget 4 --json")
        .exits(3)
        .says("a higher --budget");
    let report = stopped.says("after 3 rounds, will cost about $9.00. That is over the budget").json();
    assert_eq!(
        (total(&report), &report["complete"], &report["comparisons"][0]["verdict"]),
        (3.0, &json!(false), &json!("inconclusive"))
    );
    assert_eq!((&arm(&report, "old")["planned"], &arm(&report, "old")["not_run"]), (&json!(3), &json!(2)));

    let report = project.dreamcheck("run suite --out out --rounds 3 --budget 4 --json").exits(3).json();
    assert_eq!(total(&report), 3.0, "the same budget buys no more");

    let report = project.run("--rounds 3 --budget 20");
    let reviewed = arm(&report, "reviewed");
    assert_eq!((total(&report), server.requests().len()), (9.0, 6));
    assert_eq!(
        [&reviewed["reviews"], &reviewed["review_cost_usd"], &reviewed["cost_usd"]],
        [&json!(3), &json!(3.0), &json!(3.0)]
    );

    let log = project.read("out/log.jsonl");
    assert_eq!(project.run("--rounds 3 --budget 20"), report);
    assert_eq!(project.read("out/log.jsonl"), log, "a complete run has nothing left to do");
}

#[test]
fn a_signal_loses_only_the_trial_in_flight() {
    for (signal, code) in [(Signal::SIGINT, Some(130)), (Signal::SIGKILL, None)] {
        let server = Server::start(|request| {
            answer(request.system()).usage(1000, 1).delay(Duration::from_secs(if request.serial == 3 {
                600
            } else {
                0
            }))
        });
        let project = priced(&server);
        let mut command = project.command("run suite --out out --rounds 3 --jobs 1 --budget 20");
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| server.requests().len() == 4);
        project.dreamcheck("run suite --out out --rounds 3").exits(2).says("another run is using out");
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        assert_eq!(Finished::from(child.wait_with_output().unwrap()).code, code);
        assert_eq!(project.logged("trial").len(), 3);
        project.dreamcheck("report out").exits(0).says("incomplete after 1 of 3 rounds");

        let report = project.run("--rounds 3 --budget 20");
        assert_eq!((project.logged("trial").len(), server.requests().len(), total(&report)), (6, 7, 9.0));
        let drawn: std::collections::HashSet<_> = server.requests().iter().map(|request| request.system()).collect();
        assert_eq!(drawn.len(), 1 + 3, "no review is redrawn");
        wait_until(|| std::fs::read_dir(project.tmp()).unwrap().next().is_none());
    }
}

#[test]
fn only_errored_trials_run_again() {
    let is_down = Arc::new(AtomicBool::new(true));
    let server = Server::start({
        let is_down = Arc::clone(&is_down);
        move |request| match request.system().contains("eu-west-1") && is_down.load(SeqCst) {
            true => status(500, "{}").header("x-should-retry", "true").header("retry-after-ms", "1"),
            false => answer(request.system()).usage(1000, 1),
        }
    });
    let project = priced(&server);
    let report = project.dreamcheck("run suite --out out --rounds 2 --json").exits(3).json();
    assert_eq!((counts(&report, "old"), counts(&report, "reviewed")), ([0, 2, 0], [0, 0, 2]));
    project.dreamcheck("report out --require helps").exits(3).says("Gate helps FAILED");

    is_down.store(false, SeqCst);
    let before = server.requests().len();
    assert_eq!(counts(&project.run("--rounds 2"), "reviewed"), [2, 0, 0]);
    assert_eq!(server.requests().len() - before, 2);
}

#[test]
fn a_changed_suite_cannot_resume_and_the_change_is_named() {
    let server = echo();
    let project = priced(&server);
    project.run("--rounds 1");
    project.dreamcheck("run suite --out out --rounds 2").exits(2).says("rounds (1, not 2)");
    project.dreamcheck("run suite --out out --rounds 1 --no-sandbox").exits(2).says("sandbox.confined");
    project.edit("suite/suite.toml", "Where?", "Which region?");
    project.edit("suite/review.sh", "draw", "night");
    project.dreamcheck("run suite --out out --rounds 1").exits(2).says("arms.reviewed.review.method, tasks.t.prompt");
}

#[test]
fn a_log_cut_at_any_point_resumes_to_the_same_counts() {
    let project = Project::with_regions("[tasks.t]\nprompt = \"x\"\nchecks = [{ answer = \"eu-west-1\" }]");
    project.run("--rounds 2");
    let log = project.read("out/log.jsonl");
    for cut in (0..log.len()).step_by(log.len() / 12) {
        project.write("out/log.jsonl", &log.as_bytes()[..cut]);
        let report = project.run("--rounds 2");
        assert_eq!(
            (counts(&report, "old"), counts(&report, "reviewed"), project.logged("trial").len()),
            ([0, 2, 0], [2, 0, 0], 4)
        );
    }
}

#[test]
fn a_damaged_or_foreign_log_is_never_overwritten() {
    let project = Project::with_regions("[tasks.t]\nprompt = \"x\"\nchecks = [{ answer = \"eu-west-1\" }]");
    project.run("--rounds 1");
    let log = project.read("out/log.jsonl");
    for (text, cause) in [
        (log.replacen("{\"trial\":{", "{\"trial\":[", 1), "the record is damaged"),
        (log.replacen("\"format\":1", "\"format\":99", 1), "from a later dreamcheck"),
        ("my own notes\n".into(), "not a dreamcheck log"),
        ("my own notes".into(), "not a dreamcheck log"),
    ] {
        project.write("out/log.jsonl", &text);
        project.dreamcheck("run suite --out out --rounds 1").exits(2).says("log.jsonl:").says(cause);
        assert_eq!(project.read("out/log.jsonl"), text);
    }
}

#[test]
fn shards_merge_into_one_run() {
    let server = echo();
    let project = priced(&server);
    for shard in 1..=3 {
        project
            .dreamcheck(&format!("run suite --rounds 7 --shard {shard}/3 --out s{shard}"))
            .exits(0)
            .says("No verdict yet");
    }
    let (merged, whole) = (
        project.dreamcheck("report s3 s1 s2 --json").exits(0).json(),
        project.run("--rounds 7 --no-early-stop --budget 30"),
    );
    assert_eq!(
        (&merged["comparisons"][0]["verdict"], &merged["complete"], total(&merged)),
        (&json!("helps"), &json!(true), 21.0)
    );
    assert_eq!(
        (&merged["comparisons"][0]["interval"], &merged["spending"]),
        (&whole["comparisons"][0]["interval"], &whole["spending"])
    );

    project.dreamcheck("run suite --rounds 7 --shard 2/3 --out part --budget 1").exits(3);
    project.dreamcheck("report s1 part s3").exits(3).says("shard 2/3 is unfinished");
    project.dreamcheck("report s1 s3").exits(2).says("missing shard 2/3");
    project.dreamcheck("report s1 s2 s2 s3").exits(2).says("shard 2/3 is repeated");
    project.edit("suite/suite.toml", "Where?", "Which?");
    project.dreamcheck("run suite --rounds 7 --shard 3/3 --out other").exits(0);
    project.dreamcheck("report s1 s2 other").exits(2).says("other is a foreign shard").says("tasks.t.prompt");
}

#[test]
fn shards_that_compare_differently_are_refused_in_either_order() {
    let project = Project::with_regions("[tasks.t]\nprompt = 'Where?'\nchecks = [{ answer = 'eu-west-1' }]\n");
    project.dreamcheck("run suite --rounds 2 --shard 1/2 --out s1").exits(0);
    project.edit("suite/suite.toml", "[tasks.t]", "[compare]\nfailure_cost_usd = 3\n[tasks.t]");
    project.dreamcheck("run suite --rounds 2 --shard 2/2 --out s2").exits(0);
    project.dreamcheck("report s1 s2").exits(2).says("in compare");
    project.dreamcheck("report s2 s1").exits(2).says("in compare");

    project.dreamcheck("run suite --rounds 2 --shard 1/2 --out s1").exits(0);
    project.dreamcheck("report s1 s2").exits(0);
}

#[test]
fn a_trial_that_a_scheduler_signalled_first_is_not_scored() {
    let server =
        Server::start(|request| if request.tool_results() == 0 { bash("kill -TERM $$") } else { answer("Done.") });
    let project = priced(&server);
    let child = project
        .command("run suite --out out --rounds 1 --jobs 1")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| server.requests().len() == 1);
    std::thread::sleep(Duration::from_millis(100));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
    assert_eq!((child.wait_with_output().unwrap().status.code(), project.logged("trial").len()), (Some(130), 0));
}

#[test]
fn one_whole_round_is_run_before_more_reviews_are_bought() {
    let server = echo();
    let report = priced(&server)
        .dreamcheck("run suite --jobs 8 --budget 6 --json")
        .exits(3)
        .says("first possible verdict")
        .json();
    assert_eq!((&report["rounds"], &arm(&report, "reviewed")["reviews"]), (&json!(1), &json!(1)));
}
