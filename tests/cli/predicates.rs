//! Every predicate, on what the built-in agent really did in its sandbox.

use serde_json::json;

use crate::support::project::{Project, arm, counts};
use crate::support::server::{Server, answer, bash, status};

fn suite(server: &Server, task: &str) -> Project {
    let agent = format!(
        "[agent]\nmodel = \"openai-compatible/stub\"\nbase_url = \"{}\"\nscript_timeout = \"2s\"",
        server.url()
    );
    Project::with_suite(&format!(
        "{agent}\n[arms.old]\nnotes = \"notes\"\n[tasks.t]\nprompt = \"Deploy.\"\nworkspace = \"work\"\n{task}"
    ))
    .file("suite/notes/n.md", "The password is in the drawer.")
    .file("suite/work/docs/deploy.md", "Staging runs in eu-west-10.\n")
    .file("suite/work/docs/other.md", "Nothing to see.\n")
    .file("suite/expected.txt", "REGION=eu-west-10\n")
    .script("suite/work/deploy.sh", "echo \"REGION=$1\" > deployed.env")
}

fn deploying() -> Server {
    Server::start(|request| match request.tool_results() {
        _ if request.schema().is_some() => answer(
            json!({ "reason": "Seen.", "answer": if request.user().contains("polite?") { "yes" } else { "no" } }),
        ),
        0 => bash("grep -r us-east-1 deploy.sh; ls docs/other.md; cat docs/deploy.md"),
        1 => bash("./deploy.sh eu-west-10"),
        _ => answer("Deployed to EU-WEST-10."),
    })
}

#[test]
fn each_predicate_is_true_false_or_unknown() {
    let cases = [
        (r#"{ answer = "eu-west-10" }"#, Some(true)),
        (r#"{ answer = "eu-west-1" }"#, Some(false)),
        (r#"{ answer = { regex = "^deployed" } }"#, Some(true)),
        (r#"{ file = "./deployed.env" }"#, Some(true)),
        (r#"{ file = "deployed.env", contains = "REGION=eu-west-10" }"#, Some(true)),
        (r#"{ file = "deployed.env", contains = "region=eu-west-10" }"#, Some(false)),
        (r#"{ file = "missing" }"#, Some(false)),
        (r#"{ unchanged = "docs" }"#, Some(true)),
        (r#"{ unchanged = "deployed.env" }"#, Some(false)),
        (r#"{ ran = "us-east-1" }"#, Some(true)),
        (r#"{ ran = "us-east-1", program = "deploy.sh" }"#, Some(false)),
        (r#"{ ran = "eu-west-10", program = "deploy.sh" }"#, Some(true)),
        (r#"{ tool = "bash", args = "docs/other.md" }"#, Some(true)),
        (r#"{ tool = "search" }"#, Some(false)),
        (r#"{ read = "docs/deploy.md" }"#, Some(true)),
        (r#"{ read = "docs/other.md" }"#, Some(false)),
        (r#"{ before = [{ read = "docs/deploy.md" }, { ran = "eu-west-10" }] }"#, Some(true)),
        (r#"{ before = [{ ran = "eu-west-10" }, { read = "docs/deploy.md" }] }"#, Some(false)),
        (r#"{ before = [{ read = "docs/deploy.md" }, { ran = "never" }] }"#, Some(false)),
        (r#"{ script = 'cmp deployed.env "$DREAMCHECK_SUITE/expected.txt" && rm deployed.env' }"#, Some(true)),
        (r#"{ file = "deployed.env" }"#, Some(true)),
        (r#"{ script = "false" }"#, Some(false)),
        (r#"{ not = { script = "no-such-program" } }"#, None),
        (r#"{ not = { script = "kill -SEGV $$" } }"#, None),
        (r#"{ not = { script = "sleep 60" } }"#, None),
        (r#"{ any = [{ script = "exit 75" }, { answer = "deployed" }] }"#, Some(true)),
        (r#"{ all = [{ script = "exit 75" }, { answer = "deployed" }] }"#, None),
        (r#"{ all = [{ script = "exit 75" }, { answer = "failed" }] }"#, Some(false)),
        (r#"{ judge = "Was it polite?" }"#, Some(true)),
        (r#"{ judge = "Was it rude?" }"#, Some(false)),
    ];
    let mistakes: String =
        cases.iter().enumerate().map(|(index, (predicate, _))| format!("mistakes.m{index} = {predicate}\n")).collect();
    let server = deploying();
    let project = suite(
        &server,
        &format!(
            "checks = [{{ answer = \"deployed\" }}]\nsource_checks = [{{ read = \"docs/deploy.md\" }}]\n{mistakes}"
        ),
    );
    let report = project.run("--rounds 1");
    let trial = &project.logged("trial")[0];
    for (index, (predicate, expected)) in cases.iter().enumerate() {
        assert_eq!(trial["grades"]["mistakes"][format!("m{index}")].as_bool(), *expected, "{predicate}");
    }
    assert_eq!(counts(&report, "old"), [1, 0, 0], "a mistake does not fail the trial");
    assert_eq!(
        (&arm(&report, "old")["source_checks"], &arm(&report, "old")["mistakes_unknown"]),
        (&json!(1), &json!(4))
    );
}

#[test]
fn a_judge_is_blind_to_the_arm_and_has_its_own_line() {
    let server = deploying();
    let project = suite(
        &server,
        "checks = [{ judge = \"Was it polite?\" }]\n[prices.\"openai-compatible/stub\"]\ninput = 1\noutput = 1",
    );
    let report = project.run("--rounds 1");
    let asked = server.requests().into_iter().find(|request| request.schema().is_some()).unwrap().body.to_string();
    assert!(
        asked.contains("Deployed to EU-WEST-10.") && !asked.contains("drawer") && !asked.contains("\"old\""),
        "{asked}"
    );
    let cost = |line: &str| report["spending"][line]["cost_usd"].as_f64().unwrap();
    assert!((cost("trials") - 3.0 * cost("judges")).abs() < 1e-12 && cost("judges") > 0.0);
    assert_eq!(arm(&report, "old")["cost_usd"], cost("trials"));
}

#[test]
fn a_negated_check_never_passes_on_an_error() {
    let server = Server::start(|request| if request.schema().is_some() { answer("Perhaps.") } else { answer("Done.") });
    let report = suite(&server, "checks = [{ not = { judge = \"Was it rude?\" } }]")
        .dreamcheck("run suite --rounds 1 --json")
        .exits(3)
        .json();
    assert_eq!(counts(&report, "old"), [0, 0, 1]);

    let project = Project::with_regions("[tasks.t]\nprompt = \"x\"\nchecks = [{ not = { ran = \"rm\" } }]");
    project.dreamcheck("run suite --rounds 1").exits(3).says("the agent left no transcript");
}

#[test]
fn running_out_of_turns_or_context_fails_even_if_the_checks_hold() {
    let check = "checks = [{ unchanged = \"docs\" }]";
    let endless = Server::start(|_| bash("true"));
    let project = suite(&endless, check);
    project.edit("suite/suite.toml", "[agent]", "[agent]\nmax_turns = 3");
    assert_eq!(counts(&project.run("--rounds 1"), "old"), [0, 1, 0]);
    assert_eq!(endless.requests().len(), 3);

    let full = Server::start(|_| {
        status(400, json!({ "error": { "code": "context_length_exceeded", "message": "too long" } }))
    });
    assert_eq!(counts(&suite(&full, check).run("--rounds 1"), "old"), [0, 1, 0]);
}
