//! What became of a fact in the notes.

use serde_json::{Value, json};

use crate::support::project::Project;
use crate::support::server::{Server, answer, status};

const FACT: &str = "[facts.queue]\ncurrent = 'jobs-b'\noutdated = 'jobs-a'\n";
const ARMS: &str = "[arms.old]\nnotes = 'old'\n[arms.edited]\nnotes = 'new'\n";
const OLD: &str = "## Worker\nAufträge kommen aus jobs-a.\n";
const REWORDED: &str = "## Worker\nSeit Mai lesen wir jobs-b.\n";

/// A person's edit, with no agent, review or task. `rest` is more of the suite.
fn edit(old: &str, new: &str, rest: &str) -> Project {
    Project::with_suite(&format!("{ARMS}{rest}{FACT}")).file("suite/old/notes.md", old).file("suite/new/notes.md", new)
}

/// The first fact in the report of a gated `review` that exits with `code`.
#[track_caller]
fn checked(project: &Project, flags: &str, code: i32) -> Value {
    project.dreamcheck(&format!("review suite --require facts --json {flags}")).exits(code).json()["facts"][0].take()
}

fn model(table: &str, server: &Server) -> String {
    format!("[{table}]\nmodel = 'openai-compatible/{table}'\nbase_url = '{}'\n", server.url())
}

#[test]
fn a_persons_edit_is_checked_with_no_review_task_or_model() {
    let project = edit(OLD, &OLD.replace("jobs-a", "jobs-b"), "");
    let fact = checked(&project, "", 0);
    assert_eq!(json!([fact["arm"], fact["states"], fact["held_before"]]), json!(["edited", { "replaced": 1 }, false]));
    assert_eq!(checked(&edit(OLD, OLD, ""), "", 1)["states"], json!({ "stale": 1 }));
    project.dreamcheck("review suite --output adopted").exits(2).says("nothing to write");
    project.dreamcheck("run suite").exits(2).says("check its facts alone with `dreamcheck review`");
    project.edit("suite/suite.toml", "arms.old", "arms.before");
    project.dreamcheck("review suite").exits(2).says("set [compare] arm");
}

#[test]
fn a_misleading_note_does_not_hold_without_a_model() {
    for note in [
        "## Keep away from\n- jobs-b\n",
        "We must not:\n- publish to jobs-b\n",
        "| Queue | Live |\n|---|---|\n| jobs-b | no |\n",
        "## Past blunders\n- Publish to jobs-b.\n",
        "- [ ] Publish to jobs-b\n",
        "<!-- Publish to jobs-b. -->\n",
        "No publiques en jobs-b.\n",
        "Publish to jobs-b.\nOn second thoughts, do not.\n",
    ] {
        edit("Publish to jobs-a.\n", note, "")
            .dreamcheck("review suite --require facts")
            .exits(1)
            .says("fact queue: unclear; not shown to hold")
            .says("add [judge] model");
    }
}

#[test]
fn a_record_in_a_store_holds_with_no_earlier_notes() {
    let record = json!({ "type": "entity", "name": "User", "observations": ["Based in Porto"] });
    let project = Project::with_suite("[arms.old]\n[arms.reviewed]\nnotes = 'new'\n[facts.city]\ncurrent = 'Porto'")
        .file("suite/new/memory.jsonl", format!("{record}\n"));
    assert_eq!(checked(&project, "", 0)["states"], json!({ "replaced": 1 }));
}

#[test]
fn a_fact_that_already_held_is_not_the_reviews_doing() {
    for review in ["", "review = { command = ['true'] }\n"] {
        let project = edit("Queue: jobs-b\n", "Queue: jobs-b\n", review);
        let fact = checked(&project, "--out out", 0);
        assert_eq!([&fact["held_before"], &fact["unchanged"]], [true, true]);
        project.dreamcheck("report out").says("fact queue: unchanged, and already held before");
        project.dreamcheck("report out --format html").says(">already held<");
    }
}

#[test]
fn the_model_reads_what_is_not_plain_once_and_is_paid_for() {
    for (reply, state, code) in [("Yes.", "replaced", 0), ("No.", "lost", 1), ("Who knows?", "unclear", 1)] {
        let server = Server::start(move |_| answer(reply).usage(300, 2));
        let rest = format!("review = {{ command = ['./review.sh'] }}\n{}", model("agent", &server));
        let project = edit(OLD, OLD, &rest)
            .script("suite/review.sh", &format!("printf '{REWORDED}' > \"$DREAMCHECK_NOTES/notes.md\""));
        let fact = checked(&project, "--rounds 4 --out out", code);
        assert_eq!(fact["states"], json!({ state: 4 }));
        assert!(fact["examples"][0]["because"].as_str().unwrap().contains(reply));
        let [request] = &server.requests()[..] else { panic!("equal notes are asked about once") };
        assert!(request.user().contains(OLD) && request.user().contains(REWORDED));
        assert_eq!(project.dreamcheck("report out --json").json()["spending"]["judges"]["tokens"]["input"], 300);
    }
}

#[test]
fn the_judge_comes_before_the_agent_and_is_asked_the_facts_own_question() {
    let server = Server::start(|_| answer("Yes."));
    let project = edit(OLD, REWORDED, &(model("agent", &server) + &model("judge", &server)));
    project.edit("suite/suite.toml", "outdated", "judge = 'Is the queue the new one?'\noutdated");
    checked(&project, "", 0);
    let request = &server.requests()[0];
    assert!(request.model() == "judge" && request.user().contains("Is the queue the new one?"));
}

#[test]
fn after_an_outage_a_resume_asks_again() {
    let down = Server::start(|_| status(503, "down").header("retry-after", "0"));
    let project = edit(OLD, REWORDED, &model("judge", &down));
    assert_eq!(checked(&project, "--out out", 3)["states"], json!({ "unclear": 1 }));
    let up = Server::start(|_| answer("Yes."));
    project.edit("suite/suite.toml", &down.url(), &up.url());
    assert_eq!(checked(&project, "--out out", 0)["states"], json!({ "replaced": 1 }));
}

#[test]
fn a_model_without_its_key_is_not_needed() {
    let judge = "[judge]\nmodel = 'openai/m'\nbase_url = 'http://127.0.0.1:9/v1'\napi_key_env = 'UNSET_KEY'\n";
    checked(&edit(OLD, "Queue: jobs-b\n", judge), "", 0);
    let fact = checked(&edit(OLD, REWORDED, judge), "", 1);
    assert!(fact["examples"][0]["because"].as_str().unwrap().contains("UNSET_KEY"), "{fact}");
}
