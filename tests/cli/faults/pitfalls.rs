//! Faults that evaluation harnesses are known for, where no other area's tests have them.

use std::collections::HashMap;

use serde_json::json;

use super::{RUN, assert_unharmed, healthy, reviewed_run};
use crate::support::project::{KEY, Project, arm, counts};
use crate::support::server::{Server, bash};
use crate::support::staging;

const TASK: &str = "[tasks.t]\nprompt = 'x'\nchecks = [{ answer = 'eu-west-1' }]\n";
const STATE_USAGE: &str = r#"echo '{"input": 70, "output": 7, "cost_usd": 0.25}' > $DREAMCHECK_USAGE"#;

fn with_timeout(rest: &str, script: &str) -> Project {
    let project = Project::with_regions(rest).script("suite/agent.sh", script);
    project.edit("suite/suite.toml", "[agent]", "[agent]\ntimeout = '2s'");
    project
}

#[test]
fn a_trial_that_times_out_is_charged_for_what_it_used() {
    let server = Server::start(|_| bash("sleep 600").usage(70, 7));
    let built_in = staging::project("openai-compatible/m", &server, "timeout = '2s'", "");
    for project in [built_in, with_timeout(TASK, &format!("{STATE_USAGE}; sleep 600"))] {
        let report = project.run("--rounds 1");
        assert_eq!((counts(&report, "old"), &arm(&report, "old")["tokens"]["input"]), ([0, 1, 0], &json!(70)));
        assert!(arm(&report, "old")["seconds"].as_f64().unwrap() >= 2.0);
    }
}

#[test]
fn so_is_a_review_that_times_out_or_crashes() {
    for ending in ["sleep 600", "kill -KILL $$"] {
        let review = format!("review = {{ command = ['./review.sh'], timeout = '2s' }}\n{TASK}");
        let project = Project::with_regions(&review).script("suite/review.sh", &format!("{STATE_USAGE}; {ending}"));
        let report = project.run("--rounds 1");
        let reviewed = arm(&report, "reviewed");
        assert_eq!([&reviewed["reviews_failed"], &reviewed["review_cost_usd"]], [&json!(1), &json!(0.25)]);
    }
}

#[test]
fn a_command_that_writes_for_ever_and_will_not_stop_is_ended() {
    let project = with_timeout(TASK, "trap '' TERM INT PIPE; while :; do printf '%9999s' | tee /dev/stderr; done");
    assert_eq!(counts(&project.run("--rounds 1"), "old"), [0, 1, 0]);
}

#[test]
fn a_prompt_that_the_agent_never_reads_blocks_nothing() {
    let project = Project::with_regions(&TASK.replace("'x'", &format!("'{}'", "word ".repeat(100_000))));
    assert_eq!(counts(&project.run("--rounds 1"), "reviewed"), [1, 0, 0]);
}

#[test]
fn time_covers_every_sitting() {
    let server = Server::start(healthy);
    let project = reviewed_run(&server, "");
    let first = project.dreamcheck(&format!("{RUN} --budget 3")).exits(3).json();
    let report = project.dreamcheck(RUN).exits(0).json();
    assert_unharmed(&project, &report);
    let sum = |kind, arm: Option<&str>| -> f64 {
        let records = project.logged(kind).into_iter().filter(|record| record["slot"]["arm"].as_str() == arm);
        records.map(|record| record["seconds"].as_f64().unwrap()).sum()
    };
    assert!((arm(&report, "old")["seconds"].as_f64().unwrap() - sum("trial", Some("old"))).abs() < 1e-9);
    assert!(
        report["elapsed_seconds"] == sum("stop", None) && first["elapsed_seconds"].as_f64() < Some(sum("stop", None))
    );
}

#[test]
fn instructions_in_the_home_or_above_the_suite_reach_no_arm() {
    let server = Server::start(|request| match request.tool_results() {
        0 => bash("cat ~/CLAUDE.md ~/.claude/CLAUDE.md {.,..,../..,../../..}/{CLAUDE,AGENTS}.md; env"),
        _ => healthy(request),
    });
    let project = staging::project("openai-compatible/m", &server, "", "");
    for path in ["../home/CLAUDE.md", "../home/.claude/CLAUDE.md", "CLAUDE.md", "AGENTS.md", "../tmp/AGENTS.md"] {
        project.write(path, "stray-marker");
    }
    project.run("--rounds 1");
    assert_eq!(server.requests().len(), 4);
    assert!(server.requests().iter().all(|request| !request.body.to_string().contains("stray-marker")));
}

#[test]
fn an_empty_run_starts_no_review() {
    let server = Server::start(healthy);
    let review = format!(
        "review = {{ method = 'propose', sessions = 'old', model = 'openai-compatible/m', base_url = '{}' }}\n",
        server.url()
    );
    for (rest, flags, cause) in [
        ("", "", "no task to score"),
        (&format!("{TASK}practice = true"), "", "no task to score"),
        (TASK, "--task other", "matches no scored task"),
        (&format!("{TASK}[run]\nrepeats = 0"), "", "from 1 to"),
        (TASK, "--shard 3/3 --rounds 2", "more than the 2 rounds"),
    ] {
        Project::with_regions(&format!("{review}{rest}"))
            .dreamcheck(&format!("run suite {flags}"))
            .exits(2)
            .says(cause);
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_byte_order_mark_changes_no_scenario_session_usage_log_or_baseline() {
    let project = Project::with_regions("review = { command = ['true'], sessions = 'sessions' }")
        .script(
            "suite/agent.sh",
            r#"grep -qr eu $DREAMCHECK_NOTES; printf '\xef\xbb\xbf{"cost_usd": 0.25}' > $DREAMCHECK_USAGE; printf '\xef\xbb\xbfeu-west-1'"#,
        )
        .file("suite/a/scenario.toml", TASK.replace("'eu-west-1'", "{ regex = '^eu-west-1$' }"))
        .file("suite/a/old/region.md", "Use us-east-1.\n")
        .file("suite/a/new/region.md", "Use eu-west-1.\n")
        .file("suite/a/sessions/monday.txt", "User: Use eu-west-1.\n")
        .file("suite/a/sessions/tuesday.jsonl", "{\"role\": \"user\", \"content\": \"Hello.\"}\n");
    project.edit("suite/suite.toml", "[agent]", "scenarios = ['a']\n[agent]");
    project.run("--rounds 3 --save-baseline main");
    let clean = project.run("--rounds 3 --baseline main");
    assert_eq!((counts(&clean, "old"), &arm(&clean, "old")["cost_usd"]), ([3, 0, 0], &json!(0.75)));
    let inputs =
        ["scenario.toml", "sessions/monday.txt", "sessions/tuesday.jsonl"].map(|path| format!("suite/a/{path}"));
    for path in inputs.iter().map(String::as_str).chain(["out/log.jsonl", "baselines/main.json"]) {
        project.write(path, format!("\u{feff}{}", project.read(path).replace('\n', "\r\n")));
    }
    assert_eq!(project.run("--rounds 3 --baseline main"), clean);
}

#[test]
fn a_key_that_is_passed_in_and_echoed_is_in_no_export() {
    let project = Project::with_regions(&format!("{TASK}[sandbox]\nenv = ['OPENAI_API_KEY']"))
        .script("suite/agent.sh", "echo $OPENAI_API_KEY | tee key.txt /dev/stderr; grep -q eu $DREAMCHECK_NOTES/*");
    let mut outputs = vec![project.dreamcheck("run suite --out out --rounds 1").exits(0)];
    let formats = ["text", "json", "md", "html", "csv", "junit"];
    outputs.extend(formats.map(|format| project.dreamcheck(&format!("report out --format {format}")).exits(0)));
    let everything = format!("{outputs:?}{}", project.everything_in("out"));
    assert!(everything.contains("[masked:") && !everything.contains(KEY));
}

#[test]
fn no_cell_of_text_starts_a_formula() {
    let names = ["=1+1", "+1", "-1", "@SUM(1)", "  =1", "\t=1", "\r=1"];
    let task = |name| {
        format!(
            "[tasks.{0}]\nprompt = 'x'\nchecks = [{{ answer = 'x' }}]\nmistakes.{0} = {{ answer = 'deploy' }}\n",
            json!(name)
        )
    };
    let project = Project::with_regions(&names.map(task).concat());
    project.run("--rounds 1");
    let text = project.read("out/trials.csv");
    let rows: Vec<HashMap<String, String>> =
        csv::Reader::from_reader(text.as_bytes()).deserialize().flatten().collect();
    assert_eq!(rows.len(), 2 * names.len());
    for row in rows {
        assert!(row["seconds"].parse::<f64>().is_ok() && !row["mistakes"].is_empty());
        assert!(
            row.values().all(|cell| !cell.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r'])),
            "{row:?}"
        );
    }
}
