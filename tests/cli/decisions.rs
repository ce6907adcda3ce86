//! Break-even, baselines, requirements, and the formats that carry them.

use serde_json::{Value, json};

use crate::support::project::Project;
use crate::support::server::{Server, answer};

fn tasks(count: usize) -> String {
    (0..count)
        .map(|task| format!("[tasks.t{task}]\nprompt = \"t{task}\"\nchecks = [{{ answer = \"eu-west-1\" }}]\n"))
        .collect()
}

/// Old notes pass `t0` alone at $0.04 a trial. Reviewed notes pass everything at $0.02, after a review that cost $0.36.
fn costed(compare: &str) -> Project {
    let agent = "cost=0.02; grep -q us-east \"$DREAMCHECK_NOTES\"/* && cost=0.04
echo \"{\\\"cost_usd\\\": $cost}\" > $DREAMCHECK_USAGE; cat \"$DREAMCHECK_NOTES\"/*; if [ $(cat) = t0 ]; then echo eu-west-1; fi";
    Project::with_regions(&format!("review = {{ cost_usd = 0.36, seconds = 150 }}\n[compare]\n{compare}\n{}", tasks(4)))
        .script("suite/agent.sh", agent)
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 1e-9, "{value} is not {expected}");
}

#[test]
fn break_even_follows_both_formulas() {
    let by_solved_task = &costed("").run("")["comparisons"][0];
    assert_near(&by_solved_task["break_even_tasks"], 0.36 / (0.04 * 1.0 / 0.25 - 0.02));
    assert_near(&by_solved_task["differences"]["cost_usd"]["value"], -0.02);

    let project = costed("failure_cost_usd = 2\ntasks_per_review = 100\nrelevant_share = 0.1");
    let with_failures = &project.run("")["comparisons"][0];
    assert_near(&with_failures["break_even_tasks"], 0.36 / (0.75 * 2.0 + 0.02));
    assert_near(&with_failures["worth"]["usd"]["net_gain"]["value"], 10.0 * 1.52 - 0.36);
    project
        .dreamcheck("report out")
        .exits(0)
        .says("A review costs $0.36 and 150 s, and pays for itself")
        .says("Worth automating? Yes");
}

#[test]
fn no_break_even_comes_with_its_reason() {
    let reason = |project: Project| {
        let comparison = &project.run("--rounds 4")["comparisons"][0];
        assert_eq!(comparison["break_even_tasks"], Value::Null);
        comparison["break_even_reason"].clone()
    };
    let edited = |path, old, new| {
        let project = costed("");
        project.edit(path, old, new);
        project
    };
    assert_eq!(reason(edited("suite/agent.sh", "= t0", "= none")), "needs_failure_cost");
    assert_eq!(reason(edited("suite/agent.sh", "cost=0.02", "cost=0.2")), "never");
    assert_eq!(reason(edited("suite/agent.sh", "$DREAMCHECK_USAGE", "/dev/null")), "unknown_cost");
    assert_eq!(reason(edited("suite/suite.toml", "review = {", "# {")), "no_review");
}

#[test]
fn the_arm_that_fills_the_cache_looks_no_dearer() {
    let server = Server::start(|request| {
        if request.serial == 0 {
            answer("no").usage(0, 0).cached(0, 9000)
        } else {
            answer("no").usage(0, 0).cached(9000, 0)
        }
    });
    let agent = format!("[agent]\nmodel = \"anthropic/claude-haiku-4-5\"\nbase_url = \"{}\"", server.url());
    let report =
        Project::with_suite(&format!("{agent}\n[arms.old]\n[arms.reviewed]\n{}", tasks(1))).run("--rounds 2 --jobs 1");
    assert_ne!(report["arms"][0]["cost_usd"], report["arms"][1]["cost_usd"]);
    assert_near(&report["comparisons"][0]["differences"]["cost_usd"]["value"], 0.0);
}

#[test]
fn a_baseline_catches_one_task_in_twenty_collapsing() {
    let project = Project::with_regions(&tasks(20));
    project.dreamcheck("run suite --baseline main").exits(2).says("--save-baseline main");
    project.dreamcheck("run suite --save-baseline main").exits(0).says("· 10 rounds");
    let saved = project.read("baselines/main.json");
    assert!(saved.contains(r#""t7": "1 1 1 1 1 1 1 1 1 1""#), "{saved}");

    project.edit("suite/agent.sh", "cat", "[ $(cat) != t7 ] && cat");
    project.edit("suite/suite.toml", "[tasks.t3]", &(tasks(1).replace("t0", "new") + "[tasks.t3]"));
    project.edit("suite/suite.toml", "prompt = \"t4\"", "prompt = \"reworded\"");
    let finished =
        project.dreamcheck("run suite --baseline main --out out").exits(1).says("t7 fell from 10/10 to 0/10");
    finished.says("Changed since the baseline: agent.command and tasks.t4.prompt").says("not compared: new");
    assert_eq!(project.read("baselines/main.json"), saved, "a baseline moves only when asked");
    project.dreamcheck("report out --baseline main --format junit").exits(1).says(r#"failures="2""#);
}

#[test]
fn a_gate_passes_on_no_change_and_never_on_an_incomplete_run() {
    let project = Project::with_regions(&tasks(2));
    project.dreamcheck("run suite --save-baseline main").exits(0);
    project
        .dreamcheck("run suite --baseline main --require helps")
        .exits(0)
        .says("Gate baseline passed")
        .says("Nothing in the suite has changed");
    project.edit("suite/agent.sh", "cat", "[ $(cat) = t1 ] && exit 75; cat");
    project
        .dreamcheck("run suite --baseline main --rounds 3 --save-baseline broken")
        .exits(3)
        .says("Gate baseline FAILED: the run is incomplete");
    assert!(!project.path("baselines/broken.json").exists());
}

#[test]
fn a_run_that_could_stop_early_makes_no_baseline() {
    let project = Project::with_regions(&tasks(2));
    project.run("");
    project.dreamcheck("report out --save-baseline main").exits(2).says("fixed length");
    project.dreamcheck("run suite --save-baseline ../main").exits(2);
}

#[test]
fn requirements_gate_the_verdict_and_the_facts() {
    let project = Project::with_regions(&tasks(1));
    project.dreamcheck("run suite --require facts").exits(2).says("needs a [facts.NAME] table");
    project.dreamcheck("run suite --rounds 1 --require helps").exits(1).says("the verdict is inconclusive");
    project.write(
        "suite/suite.toml",
        project.read("suite/suite.toml") + "[facts.region]\ncurrent = \"eu-west-1\"\noutdated = \"us-east-1\"",
    );
    project.dreamcheck("run suite --require helps,facts").exits(0);
    project.write("suite/new/old.md", "Deploy to us-east-1.");
    project
        .dreamcheck("run suite --require helps,facts")
        .exits(1)
        .says("Gate helps passed")
        .says("region was not shown to hold");
}

#[test]
fn text_stays_text_in_every_format() {
    let name = r"=1+1 <b>|*x* @all \u001b[2J";
    let project = Project::with_regions(&format!(
        "review = {{ cost_usd = 0.5 }}\n[tasks.\"{name}\"]\nprompt = \"x\"\nchecks = [{{ answer = \"eu-west-1\" }}]"
    ));
    project.run("--rounds 2");
    let format = |format: &str| project.dreamcheck(&format!("report out --format {format}")).exits(0).stdout;
    for text in ["text", "md", "csv", "junit", "json"].map(format) {
        assert!(!text.contains('\x1b'), "{text}");
    }
    assert!(format("md").contains(r"=1+1 &lt;b&gt;\|\*x\* @&#8203;all"));
    assert!(format("junit").contains("=1+1 &lt;b&gt;"));

    let csv = format("csv");
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert!(rows.len() == 4 && rows.iter().all(|row| row["task"].starts_with("'=1+1") && row["cost_usd"].is_empty()));
    assert_eq!(rows.iter().map(|row| row["review_cost_usd"].parse::<f64>().unwrap()).sum::<f64>(), 0.5);
}

#[test]
#[ignore = "needs python3 with duckdb and junitparser"]
fn standard_tools_read_parquet_and_junit() {
    let project = Project::with_regions(&(tasks(2) + "[facts.name]\ncurrent = \"orders\""));
    project.run("--rounds 2");
    project.dreamcheck("report out --format parquet --output trials.parquet").exits(0);
    project.dreamcheck("report out --format junit --output junit.xml --require facts").exits(1);
    let script = r#"
import duckdb, json, junitparser
rows = duckdb.sql("select arm, count(*) from 'trials.parquet' where outcome = 'passed' and cost_usd is null group by arm").fetchall()
failed = [case.name for suite in junitparser.JUnitXml.fromfile("junit.xml") for case in suite if case.result]
print(json.dumps([rows, failed]))"#;
    let output =
        std::process::Command::new("python3").args(["-c", script]).current_dir(project.path("")).output().unwrap();
    assert_eq!(
        crate::support::project::Finished::from(output).exits(0).json(),
        json!([[["reviewed", 4]], ["gate facts"]])
    );
}

#[test]
fn no_break_even_rests_on_the_trials_that_happen_to_have_a_cost() {
    let project = costed("failure_cost_usd = 5");
    project.edit("suite/agent.sh", "cost=0.02;", "task=$(cat); [ $task = t3 ] && exit 1; exec <<< $task; cost=0.02;");
    let comparison = &project.run("--rounds 4")["comparisons"][0];
    assert_eq!(
        (&comparison["break_even_reason"], &comparison["differences"]["cost_usd"]),
        (&json!("unknown_cost"), &Value::Null)
    );
}

#[test]
fn what_a_failure_costs_can_be_said_afterwards() {
    let project = costed("# later");
    project.run("");
    project.edit("suite/suite.toml", "# later", "failure_cost_usd = 2");
    let resumed = project.run("");
    assert_near(&resumed["comparisons"][0]["break_even_tasks"], 0.36 / 1.52);
    assert_eq!(project.dreamcheck("report out --json").json(), resumed);
}

#[test]
fn only_money_answers_whether_a_review_is_worth_its_price() {
    let answer = |path, old, new| {
        let project = costed("");
        project.edit(path, old, new);
        project.dreamcheck("run suite --rounds 10 --no-early-stop --budget 100").exits(0)
    };
    answer("suite/agent.sh", "$DREAMCHECK_USAGE", "/dev/null").says("Cannot say: the cost of some trials is unknown");
    answer("suite/agent.sh", "cost=0.02", "cost=2").says("No: not even its best case pays");
    let both = answer("suite/suite.toml", "notes = \"old\"", "notes = \"old\"\nreview = { cost_usd = 5 }")
        .says("A review for old costs $5.00");
    assert!(!both.stdout.contains("Worth automating"));
}

#[test]
fn a_failed_gate_leaves_its_baseline_alone() {
    let project = Project::with_regions(&tasks(2));
    project.dreamcheck("run suite --save-baseline main").exits(0);
    let saved = project.read("baselines/main.json");
    project.write("suite/new/region.md", "Nothing.");
    project
        .dreamcheck("run suite --baseline main --save-baseline main")
        .exits(1)
        .says("t1 10/10 0/10")
        .says("was not saved");
    assert_eq!(project.read("baselines/main.json"), saved);
}
