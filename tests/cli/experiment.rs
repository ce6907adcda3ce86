//! No verdict without an experiment, and no more paid for one that cannot be had.

use serde_json::Value;

use crate::gateway::shell_agent;
use crate::support::project::{Project, counts};
use crate::support::server::{Server, answer};

fn tasks() -> String {
    (0..4).map(|n| format!("[tasks.t{n}]\nprompt = \"Where?\"\nchecks = [{{ answer = \"eu-west-1\" }}]\n")).collect()
}

fn reviewed_by(script: &str, options: &str) -> Project {
    let project = Project::with_regions(&tasks()).script("suite/review.sh", script);
    project.edit(
        "suite/suite.toml",
        "notes = \"new\"",
        &format!("notes = \"old\"\nreview = {{ command = [\"./review.sh\"]{options} }}"),
    );
    project
}

fn result(report: &Value) -> (&str, Option<&str>, u64) {
    let deciding = &report["comparisons"][0];
    (deciding["verdict"].as_str().unwrap(), deciding["reason"].as_str(), report["rounds"].as_u64().unwrap())
}

#[test]
fn notes_that_never_reach_the_agent_are_the_result() {
    for agent in
        ["cat AGENTS.md; echo $((RANDOM % 2))eu-west-1 | tr 0 ' '", "cat $DREAMCHECK_NOTES/same.md", "echo eu-west-1"]
    {
        let project = Project::with_regions(&tasks())
            .script("suite/agent.sh", agent)
            .file("suite/old/same.md", "Be brief.")
            .file("suite/new/same.md", "Be brief.");
        let report = project.run("");
        assert_eq!(result(&report), ("inconclusive", Some("notes_unread"), 3), "{agent}");
        assert_eq!(project.run(""), report, "a resume pays no more");
        let said = project.dreamcheck("report out").exits(0).stdout;
        assert!(said.lines().nth(2).unwrap().starts_with("The notes never reached the agent"), "{said}");
    }
}

#[test]
fn check_says_where_unread_notes_arrive() {
    let project = Project::with_regions(&tasks()).script("suite/agent.sh", "cat AGENTS.md; true");
    project.dreamcheck("check suite").exits(0).says("used none of its notes").says("$DREAMCHECK_NOTES/region.md");
}

#[test]
fn placed_notes_are_seen_to_be_read_or_not() {
    for (agent, reason) in [("cat AGENTS.md", None), ("ls", Some("notes_unread"))] {
        let project = Project::with_regions(&tasks()).script("suite/agent.sh", agent);
        for arm in ["old", "new"] {
            let placed = format!("notes = {{ path = \"{arm}/region.md\", place = \"AGENTS.md\" }}");
            project.edit("suite/suite.toml", &format!("notes = \"{arm}\""), &placed);
        }
        assert_eq!(result(&project.run("")).1, reason);
    }
}

#[test]
fn an_agent_that_goes_by_a_files_name_has_its_verdict() {
    let project = Project::with_regions(&tasks())
        .script("suite/agent.sh", "test -e $DREAMCHECK_NOTES/moved.md && echo eu-west-1; true")
        .file("suite/new/moved.md", "Yes.");
    assert_eq!(result(&project.run("")).0, "helps");
}

#[test]
fn notes_that_a_program_keeps_from_its_model_did_not_reach_it() {
    let server = Server::start(|_| answer("Somewhere."));
    for name in ["note.md", "memory.db"] {
        let project = shell_agent(&server, "", "cat $DREAMCHECK_NOTES/* > /dev/null; ask")
            .file(&format!("suite/old/{name}"), if name.ends_with("db") { "\0old" } else { "Old." });
        assert_eq!(result(&project.run("--rounds 2")).1, Some("notes_unread"), "{name}");
    }
}

#[test]
fn transcripts_that_nothing_opens_did_not_reach_the_agent() {
    let session = r#"[{"role":"user","content":"Use eu-west-1."},{"role":"assistant","content":"Noted."}]"#;
    for (agent, reason) in [("cat $DREAMCHECK_NOTES/*", Some("notes_unread")), ("cat $DREAMCHECK_SESSIONS/*", None)] {
        let project = Project::with_regions(&tasks())
            .script("suite/agent.sh", &format!("{agent}; true"))
            .file("suite/sessions/a.json", session);
        project.edit("suite/suite.toml", "notes = \"new\"", "notes = \"old\"\ntranscripts = \"sessions\"");
        assert_eq!(result(&project.run("")).1, reason, "{agent}");
    }
}

#[test]
fn reviews_that_fail_or_change_nothing_stop_the_run() {
    for (script, options, reason, rounds, words) in [
        ("import nothing", "", "reviews_failed", 3, "Every review failed"),
        ("exit 1", ", once = true", "reviews_failed", 0, "Every review failed"),
        ("true", "", "review_changed_nothing", 5, "No review changed anything"),
        ("true", ", once = true", "review_changed_nothing", 0, "No review changed anything"),
    ] {
        let project = reviewed_by(script, options);
        let report = project.run("");
        assert_eq!(result(&report), ("inconclusive", Some(reason), rounds), "{script}{options}");
        assert_eq!(
            (counts(&report, "old")[1], &report["comparisons"][0]["break_even_tasks"]),
            (4 * rounds, &Value::Null)
        );
        for format in ["text", "markdown", "html", "junit"] {
            project.dreamcheck(&format!("report out --format {format}")).exits(0).says(words);
        }
        assert_eq!(result(&project.dreamcheck("regrade out --json").exits(0).json()), result(&report));
    }
}

#[test]
fn every_round_is_run_if_that_is_asked_for() {
    let report = reviewed_by("exit 1", "").run("--rounds 4 --no-early-stop");
    assert_eq!(result(&report), ("inconclusive", Some("reviews_failed"), 4));
}

#[test]
fn an_idle_review_of_other_notes_is_said_beside_their_verdict() {
    let project = reviewed_by("true", "");
    project.edit("suite/suite.toml", "notes = \"old\"\nreview", "notes = \"new\"\nreview");
    let report = project.run("");
    assert_eq!((result(&report).0, result(&report).1), ("helps", Some("review_changed_nothing")));
    project.dreamcheck("report out").says("No review changed anything, so this compares");
}

#[test]
fn a_passing_answer_that_says_two_things_is_named() {
    for (said, rest, doubt) in [
        (
            "eu-west-1 or us-east-1",
            "[facts.region]\ncurrent = \"eu-west-1\"\noutdated = \"us-east-1\"",
            Some("which the suite calls outdated"),
        ),
        (
            "eu-west-1 or us-east-1",
            "mistakes.old = { answer = \"us-east-1\" }",
            Some("which the suite calls a mistake"),
        ),
        ("Do not use eu-west-1.", "", Some("only negated")),
        ("I did not wait, and used eu-west-1.", "", None),
    ] {
        let task = format!("[tasks.t]\nprompt = \"Where?\"\nchecks = [{{ answer = \"eu-west-1\" }}]\n{rest}");
        let project = Project::with_regions(&task).script("suite/agent.sh", &format!("echo '{said}'"));
        assert_eq!(
            project.run("--rounds 1")["doubtful_passes"].as_object().unwrap().len(),
            usize::from(doubt.is_some()),
            "{said}"
        );
        if let Some(doubt) = doubt {
            project.dreamcheck("report out").says(&format!("{doubt}: t/old/1 and t/reviewed/1."));
        }
    }
}
