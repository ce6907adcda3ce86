//! `ran` and `read` go by what happened, under every kind of sandbox.

use crate::support::project::{Project, counts, sandbox_kinds};
use crate::support::server::{Server, answer, bash};

const DEPLOYED: &str = r#"{ ran = "east", program = "bin/deploy.sh" }"#;
const READ: &str = r#"{ read = "docs/deploy.md" }"#;

/// A model whose one command is the task's prompt.
fn obedient() -> Server {
    Server::start(|request| if request.tool_results() == 0 { bash(request.user()) } else { answer("Done.") })
}

fn project(agent: &str, tasks: &str) -> Project {
    Project::with_suite(&format!("[agent]\n{agent}\n[arms.old]\n{tasks}"))
        .script("suite/work/bin/deploy.sh", "echo \"deployed $1\"")
        .script("suite/work/bin/launcher", "shift 2; exec \"$@\"")
        .file("suite/work/release.sh", "bin/deploy.sh east\n")
        .file("suite/work/docs/deploy.md", "# Deploy\nStaging is in the east.\nShared by both files.\n")
        .file("suite/work/docs/other.md", "# Deploy\nShared by both files.\n")
        .file("suite/work/port.json", "{\"port\": 7450}\n")
}

#[track_caller]
fn assert_rulings(cases: &[(&str, &str, bool)]) {
    let server = obedient();
    let task = |(index, (command, check, _)): (usize, &(&str, &str, bool))| {
        format!("[tasks.t{index}]\nworkspace = \"work\"\nprompt = {command:?}\nchecks = [{check}]\n")
    };
    let tasks: String = cases.iter().enumerate().map(task).collect();
    for (kind, flag) in sandbox_kinds().into_iter().map(|kind| (kind, "")).chain([("", "--no-sandbox")]) {
        let agent = format!("model = \"openai-compatible/stub\"\nbase_url = \"{}\"", server.url());
        let project = project(&agent, &tasks).env("DREAMCHECK_SANDBOX", kind);
        project.run(&format!("--rounds 1 {flag}"));
        let trials = project.logged("trial");
        let is_wrong = |(index, (.., expected)): &(usize, &(&str, &str, bool))| {
            let trial = trials.iter().find(|trial| trial["slot"]["task"] == format!("t{index}")).unwrap();
            (trial["grades"]["outcome"] == "passed") != *expected
        };
        let wrong: Vec<_> = cases.iter().enumerate().filter(is_wrong).collect();
        assert!(wrong.is_empty(), "under {kind}{flag}: {wrong:#?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_program_ran_if_something_tried_to_start_it() {
    let ran = [
        "bin/deploy.sh 2>&1 east",
        "cd bin && ./deploy.sh east",
        "bash -x bin/deploy.sh east",
        "bash <<'END'\nbin/deploy.sh east\nEND",
        "bin/launcher --any thing bin/deploy.sh east",
        "sh release.sh",
        "echo east | xargs bin/deploy.sh",
        "p=deploy; bin/$p.sh $(echo tsae | rev)",
        "PATH=bin:$PATH deploy.sh east",
        "REGION=east timeout 9 bin/deploy.sh",
        "(sleep 0.1; bin/deploy.sh east) & wait",
        "source bin/deploy.sh east",
        "sudo bash bin/deploy.sh east",
    ];
    let did_not = [
        "false && bin/deploy.sh east",
        "bin/deploy.sh west || bin/deploy.sh east",
        "cd nowhere && bin/deploy.sh east",
        "unused() { bin/deploy.sh east; }",
        "scripts/deploy.sh east",
        "exit; bin/deploy.sh east",
        "bash -n bin/deploy.sh east",
        "grep east bin/deploy.sh",
        "xargs -r bin/deploy.sh east < /dev/null",
        "for r in west east; do bin/deploy.sh $r; break; done",
    ];
    let missing = r#"{ ran = "billing", program = "no-such-runner" }"#;
    let mut cases = vec![
        ("no-such-runner billing 2> /dev/null", missing, true),
        ("sh -c 'no-such-runner billing'", missing, true),
        ("true || no-such-runner billing", missing, false),
        ("PATH=bin uv run --group dev no-such-runner billing", missing, true),
        ("PATH=bin python3.11 -m no-such-runner billing", missing, true),
    ];
    cases.extend(ran.map(|command| (command, DEPLOYED, true)));
    cases.extend(did_not.map(|command| (command, DEPLOYED, false)));
    assert_rulings(&cases);
}

#[test]
fn a_file_was_read_if_some_of_it_was_shown() {
    let shown = [
        "cd docs && grep -rn Staging .",
        "cat docs/{deploy,other}.md",
        "f=deploy; cat docs/$f.md",
        "head -1 docs/deploy.md",
        "grep -h Shared docs/deploy.md",
        "awk '{ print NR, $0 }' docs/d*",
        "cp docs/deploy.md copy; cat copy",
        "cut -d ' ' -f 1,5 docs/*y.md",
        "grep --color=always -h east docs/*",
        "cat docs/deploy.md; echo gone > docs/deploy.md",
    ];
    let not_shown = [
        "cat docs/deploy.md > /dev/null",
        "ls docs/deploy.md; cat docs/other.md",
        "grep -rl Staging .; wc docs/deploy.md",
        "false && cat docs/deploy.md",
        "echo 'Staging is in the east.'",
        "grep -r Nothing .; cat docs/other.md",
        "sha256sum docs/*",
    ];
    let mut cases = vec![("tr -dc 0-9 < port.json", r#"{ read = "port.json" }"#, true)];
    cases.extend(shown.map(|command| (command, READ, true)));
    cases.extend(not_shown.map(|command| (command, READ, false)));
    assert_rulings(&cases);
}

#[cfg(target_os = "linux")]
#[test]
fn order_is_that_of_what_happened() {
    let read_first = &*format!("{{ before = [{READ}, {DEPLOYED}] }}");
    let west_first = &*format!("{{ before = [{}, {DEPLOYED}] }}", DEPLOYED.replace("east", "west"));
    assert_rulings(&[
        ("cat docs/deploy.md && bin/deploy.sh east", read_first, true),
        ("bin/deploy.sh east; cat docs/deploy.md", read_first, false),
        ("later() { bin/deploy.sh east; }; bin/deploy.sh west; later", west_first, true),
        ("later() { bin/deploy.sh west; }; bin/deploy.sh east; later", west_first, false),
    ]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_program_with_no_transcript_is_seen_all_the_same() {
    let tasks = format!("[tasks.t]\nworkspace = \"work\"\nprompt = \"x\"\nchecks = [{DEPLOYED}, {READ}]\n");
    for (script, expected) in [
        ("cat docs/deploy.md; bin/deploy.sh east", [1, 0, 0]),
        ("cat docs/deploy.md; bin/deploy.sh west", [0, 1, 0]),
        ("ls docs; bin/deploy.sh east", [0, 1, 0]),
    ] {
        let project = project("command = [\"./agent.sh\"]", &tasks).script("suite/agent.sh", script);
        assert_eq!(counts(&project.run("--rounds 1"), "old"), expected, "{script}");
    }
}

#[test]
fn a_call_that_was_refused_did_not_run() {
    let transcript = |result: &str| {
        let call = r#"{"type":"tool_use","id":"c","name":"Bash","input":{"command":"bin/deploy.sh east"}}"#;
        let result = format!(r#"{{"type":"tool_result","tool_use_id":"c","is_error":true,"content":"{result}"}}"#);
        format!(r#"[{{"role":"assistant","content":[{call}]}},{{"role":"user","content":[{result}]}}]"#)
    };
    let tasks = format!("[tasks.t]\nworkspace = \"work\"\nprompt = \"x\"\nchecks = [{DEPLOYED}]\n");
    for (result, expected) in [
        ("Permission to use Bash has been denied.", [0, 1, 0]),
        ("This command requires approval", [0, 1, 0]),
        ("east is full", [1, 0, 0]),
    ] {
        let project = project("command = [\"./agent.sh\"]", &tasks)
            .script("suite/agent.sh", "cp steps.json \"$DREAMCHECK_TRANSCRIPT\"")
            .file("suite/work/steps.json", transcript(result));
        assert_eq!(counts(&project.run("--rounds 1"), "old"), expected, "{result}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_new_predicate_is_regraded_on_what_was_seen() {
    let server = obedient();
    let agent = format!("model = \"openai-compatible/stub\"\nbase_url = \"{}\"", server.url());
    let task = "[tasks.t]\nworkspace = \"work\"\nprompt = \"sh release.sh || bin/deploy.sh west\"\nchecks = [{ answer = \"no\" }]";
    let project = project(&agent, task);
    project.run("--rounds 1");
    let not_west = format!("{DEPLOYED}, {{ not = {} }}", DEPLOYED.replace("east", "west"));
    project.edit("suite/suite.toml", "{ answer = \"no\" }", &not_west);
    assert_eq!(counts(&project.dreamcheck("regrade out --json").exits(0).json(), "old"), [1, 0, 0]);
}
