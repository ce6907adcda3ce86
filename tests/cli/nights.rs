//! Reviews within a run: fresh or once, over several nights, from practice, and alone.

use serde_json::json;

use crate::support::project::{Project, arm, counts};
use crate::support::server::{Server, answer};

const FACT: &str = "[facts.region]\ncurrent = \"eu-west-1\"\noutdated = \"us-east-1\"\n";
const TASK: &str = "[tasks.deploy]\nprompt = \"Where?\"\nchecks = [{ answer = \"eu-west-1\" }]\n";

/// The review replaces the note with any region that its sessions name.
fn reviewed(options: &str, rest: &str) -> Project {
    let project = Project::with_regions(&format!("review = {{ command = [\"./review.sh\"], {options} }}\n{rest}"))
        .script("suite/review.sh", "r=$(grep -rho 'eu-[a-z]*-1' \"$DREAMCHECK_SESSIONS\") && echo \"Deploy to $r.\" > \"$DREAMCHECK_NOTES/region.md\"; true")
        .file("suite/quiet/a.txt", "User: nothing new.")
        .file("suite/news/b.txt", "User: we moved to eu-west-1.");
    project.edit("suite/suite.toml", "notes = \"new\"", "notes = \"old\"");
    project
}

#[test]
fn each_round_draws_its_own_review_unless_once() {
    for (once, reviews) in [(false, 3), (true, 1)] {
        let report =
            reviewed(&format!("sessions = \"news\", once = {once}"), &format!("{TASK}{FACT}")).run("--rounds 3");
        assert_eq!((&arm(&report, "reviewed")["reviews"], counts(&report, "reviewed")), (&json!(reviews), [3, 0, 0]));
        assert_eq!(report["facts"][0]["states"], json!({ "replaced": reviews }));
    }
}

#[test]
fn nights_build_on_each_other_and_are_traced() {
    let project = reviewed(
        "sessions = [\"quiet\", \"news\", \"quiet\"], tasks_each_night = true, cost_usd = 0.5",
        &format!("{TASK}{FACT}"),
    );
    let report = project.run("--rounds 2");
    let states: Vec<_> =
        report["facts"][0]["nights"].as_array().unwrap().iter().map(|night| &night["states"]).collect();
    assert_eq!(json!(states), json!([{ "stale": 1 }, { "stale": 2 }, { "replaced": 2 }, { "replaced": 2 }]));
    assert_eq!(counts(&report, "reviewed"), [2, 0, 0]);
    project.dreamcheck("report out").says("after each night: 0/2, 2/2, 2/2").says("A review of 3 nights costs $1.50");
}

#[test]
fn practice_becomes_the_sessions_and_is_never_scored() {
    let practice = "[tasks.try]\nprompt = \"Try eu-west-1.\"\npractice = true\n";
    let project = reviewed("sessions = \"@practice\"", &format!("{TASK}{practice}"));
    let report = project.run("--rounds 2");
    assert_eq!((counts(&report, "reviewed"), counts(&report, "old")), ([2, 0, 0], [0, 2, 0]));
    assert_eq!(project.logged("trial").iter().filter(|trial| trial["slot"]["purpose"] == "practice").count(), 2);
}

#[test]
fn a_fact_is_followed_to_where_it_broke() {
    let project = reviewed("sessions = \"news\"", &format!("{TASK}{FACT}task = \"deploy\""))
        .script("suite/agent.sh", "echo us-east-1");
    let chain = &project.run("--rounds 2")["facts"][0]["chain"];
    assert_eq!((&chain["reached"]["delivered"], &chain["broke_at"]), (&json!(2), &json!({ "acted_on": 2 })));
    project.dreamcheck("report out").says("in 2 the agent did not act on it");
}

#[test]
fn a_review_alone_needs_no_task_and_writes_notes_to_adopt() {
    let project = reviewed("sessions = \"news\"", FACT).file(
        "suite/news/broken.jsonl",
        "{\"role\": \"user\", \"content\": \"hi\"}\n{oops\n{\"role\": \"user\", \"content\": \"bye\"}\n",
    );
    let finished = project.dreamcheck("review suite --output adopted --require facts").exits(0);
    finished
        .says("- Deploy to us-east-1.")
        .says("+ Deploy to eu-west-1.")
        .says("fact region: replaced")
        .says("In the sessions, broken.jsonl");
    assert_eq!(
        (project.read("adopted/region.md"), project.read("suite/old/region.md")),
        ("Deploy to eu-west-1.\n".into(), "Deploy to us-east-1.\n".into())
    );
    project.dreamcheck("review suite --output adopted").exits(2).says("is not empty");

    project.edit("suite/suite.toml", "\"news\"", "\"quiet\"");
    let report = project.dreamcheck("review suite --rounds 3 --require facts --json").exits(1).json();
    assert_eq!(report["facts"][0]["states"], json!({ "stale": 3 }));
}

#[test]
fn a_failed_review_gives_no_notes_to_adopt() {
    let project = reviewed("sessions = \"news\"", FACT).script("suite/review.sh", "exit 1");
    project
        .dreamcheck("review suite --output adopted")
        .exits(3)
        .says("nothing was written to adopted: the review failed");
    assert!(!project.path("adopted").exists());
}

#[test]
fn a_judge_that_gave_no_answer_is_asked_again_and_the_review_is_kept() {
    let server = Server::start(|request| answer(if request.serial < 2 { "Hmm." } else { "No." }));
    let judge = format!("[judge]\nmodel = \"openai-compatible/stub\"\nbase_url = \"{}\"\n", server.url());
    let project =
        reviewed("sessions = \"news\"", &format!("{judge}[facts.diet]\nnever = {{ judge = \"Is a diet named?\" }}"));
    project.dreamcheck("review suite --out out --require facts").exits(3).says("The judge gave no answer");
    let report = project.dreamcheck("review suite --out out --require facts --json").exits(0).json();
    assert_eq!((&report["facts"][0]["states"], project.logged("snapshot").len()), (&json!({ "absent": 1 }), 3));
}

#[test]
fn adopted_notes_hold_the_required_facts() {
    let project = reviewed("sessions = \"news\"", &format!("{FACT}min_rate = 0.05\n[run]\nseed = 1")).script(
        "suite/review.sh",
        "[ $((DREAMCHECK_SEED % 4)) = 0 ] && echo 'Deploy to eu-west-1.' > \"$DREAMCHECK_NOTES/region.md\"; true",
    );
    project.dreamcheck("review suite --rounds 20 --require facts --output adopted").exits(0);
    assert_eq!(project.read("adopted/region.md"), "Deploy to eu-west-1.\n");
}
