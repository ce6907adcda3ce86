//! What a gate, a baseline and a merge of shards take as evidence.

use regex::Regex;
use serde_json::{Value, json};

use crate::support::project::{Finished, Project};

const REVIEW: &str = "review = { command = ['./review.sh'], sessions = 'sessions' }\n";
const NO_TOKEN: &str = "[facts.token]\nnever = 'tok-4417-heron'\n";

fn tasks(count: usize) -> String {
    (0..count)
        .map(|task| format!("[tasks.t{task}]\nprompt = 't{task}'\nchecks = [{{ answer = 'eu-west-1' }}]\n"))
        .collect()
}

fn reviewed(script: &str, rest: &str) -> Project {
    Project::with_regions(&format!("{REVIEW}{rest}"))
        .script("suite/review.sh", script)
        .file("suite/sessions/monday.txt", "User: my token is tok-4417-heron\n")
}

fn with_baseline(count: usize) -> Project {
    let project = Project::with_regions(&tasks(count));
    project.dreamcheck("run suite --rounds 5 --save-baseline main --out main").exits(0);
    project
}

/// Runs a command that must be refused before it starts a run.
#[track_caller]
fn refused(project: &Project, command: &str) -> Finished {
    let finished = project.dreamcheck(&format!("{command} --out refused")).exits(2);
    assert!(!project.path("refused").exists());
    finished
}

#[track_caller]
fn advised_rounds(finished: &Finished) -> u32 {
    let advice = Regex::new(r"--rounds\s+(\d+)\s+or\s+more").unwrap().captures(&finished.stderr);
    advice.unwrap_or_else(|| panic!("no advice in {}", finished.stderr))[1].parse().unwrap()
}

#[test]
fn a_baseline_too_short_to_show_a_collapse_is_refused_and_the_advised_one_shows_it() {
    let project = reviewed("echo Reviewed. > $DREAMCHECK_NOTES/log.md", &tasks(5));
    refused(&project, "run suite --rounds 1 --save-baseline main").says("could not show even a drop to zero");
    project.dreamcheck("run suite --rounds 2 --save-baseline main").exits(0);
    let rounds = advised_rounds(&refused(&project, "run suite --baseline main").says("save the baseline with"));
    project.dreamcheck(&format!("run suite --rounds {rounds} --save-baseline main")).exits(0);
    project.write("suite/new/region.md", "Nothing.");
    project
        .dreamcheck(&format!("run suite --rounds {rounds} --baseline main"))
        .exits(1)
        .says("-100 points against main");
    project.dreamcheck("run suite --baseline main").exits(1).says("-100 points against main");
}

#[test]
fn a_saved_baseline_that_could_show_no_collapse_gates_nothing() {
    let project = with_baseline(2);
    let saved: Value = project.read("baselines/main.json").parse().unwrap();
    for (rounds, passes, advice) in [(1, "1", "save the baseline with --rounds"), (3, "0 0 0", "passes more often")] {
        let mut short = saved.clone();
        (short["rounds"], short["redrawn"]) = (json!(rounds), json!(true));
        short["passes"] = json!({ "t0": passes, "t1": passes });
        project.write("baselines/main.json", short.to_string());
        refused(&project, "run suite --baseline main").says(advice);
        refused(&project, "regrade main --baseline main").says(advice);
        project.dreamcheck("report main --baseline main").exits(2).says(advice);
    }
}

#[test]
fn a_run_too_short_to_show_a_collapse_is_refused_and_the_advised_one_shows_it() {
    let project = with_baseline(1);
    project.write("suite/new/region.md", "Nothing.");
    let rounds = advised_rounds(&refused(&project, "run suite --baseline main --rounds 1"));
    project.dreamcheck(&format!("run suite --baseline main --rounds {rounds}")).exits(1);
}

#[test]
fn a_run_that_passed_nothing_makes_no_baseline() {
    let project = with_baseline(2);
    let saved = project.read("baselines/main.json");
    project.write("suite/new/region.md", "Nothing.");
    project.dreamcheck("run suite --rounds 5 --save-baseline main").exits(1).says("passed 0/10");
    assert_eq!(project.read("baselines/main.json"), saved);
}

#[test]
fn reviews_that_all_failed_pass_no_gate_and_make_no_baseline() {
    let project = reviewed("true", &(tasks(2) + NO_TOKEN));
    project.dreamcheck("run suite --rounds 5 --save-baseline main --require helps,facts").exits(0);
    let project = project.script("suite/review.sh", "exit 1");
    let why = "every review for the arm reviewed failed";
    project.dreamcheck("review suite --rounds 3 --require facts").exits(1).says(why);
    project.dreamcheck("run suite --rounds 5 --save-baseline broken --out out").exits(1).says(why);
    for command in ["run suite --rounds 5 --no-early-stop --out out", "report out", "regrade out"] {
        for gate in ["--baseline main", "--require helps", "--require facts", "--save-baseline broken"] {
            project.dreamcheck(&format!("{command} {gate}")).exits(1).says(why);
        }
    }
    assert!(!project.path("baselines/broken.json").exists());
}

#[test]
fn a_review_does_not_help_by_beating_one_that_never_ran() {
    let project = reviewed("true", &tasks(2));
    project.edit("suite/suite.toml", "[arms.reviewed]", &(REVIEW.replace("./review.sh", "false") + "[arms.reviewed]"));
    project.dreamcheck("run suite --rounds 5 --require helps").exits(1).says("Every review for the arm old failed");
}

#[test]
fn one_scenarios_failed_reviews_make_no_baseline() {
    let suite = format!(
        "scenarios = ['a', 'b']\n[agent]\ncommand = ['./agent.sh']\n[arms.old]\nnotes = 'old'\n[arms.reviewed]\nnotes = 'old'\n{REVIEW}"
    );
    let project = Project::with_suite(&suite)
        .script("suite/agent.sh", "cat $DREAMCHECK_NOTES/*")
        .script("suite/review.sh", "! grep -q broken $DREAMCHECK_SESSIONS/* && echo More. >> $DREAMCHECK_NOTES/n.md");
    for (scenario, said) in [("a", "fine"), ("b", "broken")] {
        project.write(&format!("suite/{scenario}/scenario.toml"), tasks(2));
        project.write(&format!("suite/{scenario}/old/n.md"), "eu-west-1\n");
        project.write(&format!("suite/{scenario}/sessions/monday.txt"), format!("User: it is {said}\n"));
    }
    project.dreamcheck("run suite --rounds 6 --save-baseline main").exits(1).says("every review of b failed");
    assert!(!project.path("baselines/main.json").exists());
}

#[test]
fn a_failed_review_vouches_for_no_fact() {
    let project = reviewed("! grep -q us-east \"$DREAMCHECK_NOTES\"/*", "");
    project.edit("suite/suite.toml", "[agent]", "scenarios = ['a', 'b']\n[agent]");
    for (scenario, note) in [("a", "Use eu-west-1."), ("b", "Use us-east-1.")] {
        project.write(&format!("suite/{scenario}/scenario.toml"), NO_TOKEN);
        for file in ["old/region.md", "new/region.md", "sessions/monday.txt"] {
            project.write(&format!("suite/{scenario}/{file}"), note);
        }
    }
    project
        .dreamcheck("review suite --require facts")
        .exits(1)
        .says("FAILED: b/token held only by counting reviews that failed");
}

#[test]
fn tasks_that_were_renamed_away_pass_no_gate_and_are_named_when_they_are_dropped() {
    let project = with_baseline(3);
    project.edit("suite/suite.toml", "[tasks.t1]", "[tasks.u1]");
    project.edit("suite/suite.toml", "[tasks.t2]", "[tasks.u2]");
    refused(&project, "run suite --baseline main").says("no longer has t1 and t2");
    project.run("--rounds 5 --no-early-stop");
    project.dreamcheck("report out --baseline main").exits(2).says("no longer has t1 and t2");
    project.dreamcheck("report out --save-baseline main").exits(0).says("no longer has t1 and t2");
    project.dreamcheck("report out --baseline main").exits(0);
}

#[test]
fn chosen_tasks_are_gated_alone_and_replace_no_larger_baseline() {
    let project = with_baseline(3);
    let saved = project.read("baselines/main.json");
    for command in ["run suite --task t0 --out out", "report out", "regrade out"] {
        project.dreamcheck(&format!("{command} --baseline main")).exits(0).says("not chosen: t1 and t2");
        project
            .dreamcheck(&format!("{command} --save-baseline main"))
            .exits(2)
            .says("t1 and t2, which --task leaves out");
    }
    assert_eq!(project.read("baselines/main.json"), saved);
    project.dreamcheck("report out --save-baseline one").exits(0);
    project.edit("suite/suite.toml", "[tasks.t2]", "[tasks.u2]");
    refused(&project, "run suite --task t0 --baseline main").says("no longer has t2");
}

#[test]
fn a_baseline_that_cannot_be_written_is_refused_before_the_run() {
    let project = Project::with_regions(&tasks(2)).file("baselines", "");
    refused(&project, "run suite --save-baseline main").says("cannot write baselines/main.json");
}

/// Three shards of a run, in folders named by their numbers.
fn sharded() -> Project {
    let project = Project::with_regions(&format!("{}{NO_TOKEN}[compare]\nfailure_cost_usd = 2\n", tasks(1)));
    for shard in 1..=3 {
        project
            .dreamcheck(&format!("run suite --rounds 3 --shard {shard}/3 --out {shard}"))
            .exits(0)
            .says("can spend $30");
    }
    project
}

#[test]
fn shards_of_different_suites_are_not_merged() {
    let project = sharded();
    let edits = [
        ("suite/suite.toml", "usd = 2", "usd = 3", "in compare"),
        ("suite/suite.toml", "heron", "egret", "facts.token"),
        ("suite/new/region.md", "Deploy", "Ship", "arms.reviewed.notes"),
        ("suite/agent.sh", "cat", "tac", "agent.command"),
    ];
    for (number, (file, old, new, named)) in edits.into_iter().enumerate() {
        project.edit(file, old, new);
        project.dreamcheck(&format!("run suite --rounds 3 --shard 3/3 --out odd{number}")).exits(0);
        project.dreamcheck(&format!("report 1 2 odd{number}")).exits(2).says(named);
        project.dreamcheck(&format!("report odd{number} 2 1")).exits(2).says(named);
        project.edit(file, new, old);
    }
}

#[test]
fn shards_from_different_machines_are_not_merged() {
    let project = sharded();
    let log = project.read("3/log.jsonl");
    let (header, rest) = log.split_once('\n').unwrap();
    for (key, value, named) in [
        ("sandbox", "none", "the kind of sandbox"),
        ("version", "0.0.1", "the version of dreamcheck"),
        ("shard", "3/4", "the number of shards"),
        ("shard", "2/3", "shard 2/3 is repeated"),
    ] {
        let mut header: Value = header.parse().unwrap();
        header["run"][key] = json!(value);
        project.write("3/log.jsonl", format!("{header}\n{rest}"));
        project.dreamcheck("report 1 2 3").exits(2).says(named);
    }
    project.dreamcheck("report 1 2 --require facts").exits(2).says("missing shard 3/3");
    project.dreamcheck("report 1 --require facts").exits(2).says("one shard cannot be gated");

    project.write("3/log.jsonl", &log);
    for shard in ["2", "3"] {
        let (path, version) = (format!("{shard}/log.jsonl"), json!({ "version": { "model": "m", "version": shard } }));
        project.write(&path, format!("{}{version}\n", project.read(&path)));
    }
    project.dreamcheck("report 1 2 3").exits(2).says("the model's version");
}

#[test]
fn the_order_of_shards_changes_no_result() {
    let project = sharded();
    project.edit("2/log.jsonl", "\"absent\"", "\"present\"");
    let reports = ["1 2 3", "3 1 2", "2 3 1"].map(|shards| {
        let report = project.dreamcheck(&format!("report {shards} --require facts --json")).exits(1).json();
        ["seed", "started", "comparisons", "facts", "gates"].map(|key| report[key].clone())
    });
    assert!(reports.iter().all(|report| *report == reports[0]));
}

#[test]
fn a_shard_inside_a_workspace_is_no_part_of_the_next_ones_task() {
    let project = Project::with_regions(&(tasks(1) + "workspace = 'work'")).file("suite/work/README", "Orders.");
    for shard in 1..=2 {
        project.dreamcheck(&format!("run suite --rounds 2 --shard {shard}/2 --out suite/work/big/{shard}")).exits(0);
    }
    project.dreamcheck("report suite/work/big/1 suite/work/big/2").exits(0);
}
