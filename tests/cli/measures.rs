//! Mistakes and cost count as passes do: in the verdict, the gates, `explain` and the advice.

use serde_json::{Value, json};

use crate::support::project::{Finished, Project};

/// Each line of the notes is a word about a task: `a fails`, `a slips` or `a dawdles`. `* slips` is about all.
const AGENT: &str = r#"task=$(cat)
is() { grep -qxE "($task|\*) $1" "$DREAMCHECK_NOTES"/*; }
is slips && echo oops
is fails || echo done
cost=0.02; is dawdles && cost=0.05
echo "{\"cost_usd\": $cost}" > "$DREAMCHECK_USAGE""#;

/// `rest` goes on from the arm `reviewed`.
fn project(tasks: &[&str], old: &str, new: &str, rest: &str) -> Project {
    let task = |name| {
        format!(
            "[tasks.{name}]\nprompt = \"{name}\"\nchecks = [{{ answer = \"done\" }}]\nmistakes.retry = {{ answer = \"oops\" }}\n"
        )
    };
    Project::with_regions(&format!("{rest}\n[run]\nbudget_usd = 100\n{}", tasks.iter().map(task).collect::<String>()))
        .script("suite/agent.sh", AGENT)
        .file("suite/old/region.md", format!("Notes.\n{old}\n"))
        .file("suite/new/region.md", format!("Notes.\n{new}\n"))
}

fn five(old: &str, new: &str, rest: &str) -> Project {
    project(&["a", "b", "c", "d", "e"], old, new, rest)
}

fn deciding(project: &Project, flags: &str) -> Value {
    project.run(flags)["comparisons"][0].take()
}

#[track_caller]
fn within(lines: usize, finished: Finished) -> Finished {
    assert!(finished.stdout.lines().count() <= lines, "{}", finished.stdout);
    finished
}

#[test]
fn each_measure_speaks_in_its_turn() {
    for (old, new, verdict, measure) in [
        ("* slips", "", "helps", "mistakes"),
        ("", "* slips", "hurts", "mistakes"),
        ("* dawdles", "", "helps", "cost"),
        ("", "* dawdles", "hurts", "cost"),
        ("* slips", "* dawdles", "helps", "mistakes"),
        ("* slips\n* dawdles", "* fails", "hurts", "passed"),
    ] {
        let deciding = deciding(&five(old, new, ""), "");
        assert_eq!([&deciding["verdict"], &deciding["decided_by"]], [verdict, measure], "{old} to {new}");
    }
}

#[test]
fn the_first_sentence_has_both_rates_and_the_other_measures() {
    within(24, five("", "* slips\n* dawdles", "").dreamcheck("run suite"))
        .exits(0)
        .says("Reviewed notes hurt: 100% of trials make a mistake, chiefly retry, against 0% with the old notes")
        .says("Passes are equal (100%); cost is up ($0.0500 against $0.0200).")
        .says("dreamcheck explain");
}

#[test]
fn a_chosen_measure_decides_alone_and_no_harm_still_sees_the_others() {
    let project = five("* dawdles", "* slips", "[compare]\nmeasure = \"cost\"");
    let report = project.dreamcheck("run suite --out out --json --require no-harm").exits(1).json();
    assert_eq!([&report["comparisons"][0]["verdict"], &report["comparisons"][0]["decided_by"]], ["helps", "cost"]);
    assert!(report["gates"][0]["because"].to_string().contains("retry"));
    project.edit("suite/suite.toml", "\"cost\"", "\"passed\"");
    project.dreamcheck("run suite --out out").exits(2).says("compare");
}

#[test]
fn a_run_waits_for_a_task_that_looks_broken_and_is_then_guarded() {
    let (old, review) = ("a fails\nb fails\nc fails\nd fails", "review = { cost_usd = 0.1 }");
    let sound = deciding(&five(old, "", review), "");
    assert_eq!(sound["worth_automating"], "yes");

    let tasks = ["a", "b", "c", "d", "e", "f"];
    let project = project(&tasks, old, "e fails", review);
    let finished = project.dreamcheck("run suite --out out --require no-harm").exits(1);
    within(24, finished).says("Gate no-harm FAILED: e passes 0% of the time (was 100%)").says("Only with a guard");
    let report = project.dreamcheck("report out --json").exits(0).json();
    let deciding = &report["comparisons"][0];
    assert_eq!([&deciding["verdict"], &deciding["worth_automating"]], ["helps", "guarded"]);
    assert_eq!([&deciding["harms"][0]["established"], &report["gates"][0]["passed"]], [true, false]);
}

#[test]
fn nothing_but_an_established_gain_within_reach_is_worth_automating() {
    for (old, new, cost, expected) in [
        ("* fails\n* dawdles", "* fails", 0.1, "not_shown"),
        ("* dawdles", "a fails", 0.1, "not_shown"),
        ("* dawdles", "", 0.1, "yes"),
        ("* dawdles", "", 90.0, "no"),
        ("* slips", "", 0.1, "unknown"),
        ("", "* slips", 0.1, "no"),
    ] {
        let project = five(old, new, &format!("review = {{ cost_usd = {cost} }}"));
        assert_eq!(deciding(&project, "--rounds 3")["worth_automating"], expected, "{old} to {new}");
    }
    assert_eq!(deciding(&five("* dawdles", "", ""), "")["worth_automating"], Value::Null);
}

#[test]
fn a_baseline_holds_mistakes_and_cost_too() {
    let project = five("", "b is fine", "");
    project.dreamcheck("run suite --save-baseline main").exits(0);
    for (notes, said) in
        [("b slips", "mistakes rose from 0% to 20% (retry in b)"), ("* dawdles", "cost rose from $0.0200 to $0.0500")]
    {
        project.write("suite/new/region.md", notes);
        within(24, project.dreamcheck("run suite --baseline main")).exits(1).says(said).says("--save-baseline main");
    }
    project.write("suite/suite.toml", project.read("suite/suite.toml") + "[compare]\nmeasure = \"passed\"");
    project.dreamcheck("run suite --baseline main -v").exits(0).says("Only passes were compared");
}

#[test]
fn explain_finds_the_change_behind_a_mistake_or_a_cost() {
    for (note, measure) in [("a slips", "mistakes"), ("a dawdles", "cost")] {
        let project = project(&["a"], "", "Be brief.", "").file("suite/new/other.md", note);
        project.run("");
        let task = &project.dreamcheck("explain out --json").exits(0).json()["tasks"][0];
        let finding = &task["findings"][0];
        assert_eq!(
            [&task["measure"], &finding["diff"]["path"], &finding["established"]],
            [&json!(measure), &json!("other.md"), &json!(true)]
        );
    }
}

#[test]
fn two_hundred_tasks_fit_two_screens_with_the_broken_one_first() {
    let names: Vec<_> = (0..200).map(|number| format!("t{number}")).collect();
    let project = project(&names.iter().map(String::as_str).collect::<Vec<_>>(), "", "t150 fails", "");
    within(48, project.dreamcheck("run suite --out out --rounds 1")).says("of 200 tasks old reviewed t150 ● ·");
    project.dreamcheck("report out --verbose").says("t199 ● ●");
}

#[test]
fn a_run_that_is_still_going_is_not_called_interrupted() {
    let project = five("", "* slips", "");
    project.run("--rounds 2");
    let log = project.read("out/log.jsonl");
    project.write("out/log.jsonl", &log[..log.find("{\"trial\"").unwrap()]);
    let held = std::fs::File::open(project.path("out/log.jsonl")).unwrap();
    held.lock().unwrap();
    project.dreamcheck("report out").says("The run is still going on.");
    held.unlock().unwrap();
    project.dreamcheck("report out").says("The run was interrupted.").says("To resume");
}

#[test]
fn no_harm_passes_only_a_run_in_which_harm_could_have_shown() {
    five("* fails", "* fails\nx", "").dreamcheck("run suite --require no-harm").exits(1).says("no trial passed");
    let project = five("* dawdles", "", "[compare]\nmeasure = \"cost\"");
    assert_eq!(project.dreamcheck("run suite --rounds 6 --require no-harm --json").exits(0).json()["rounds"], 6);
}

#[test]
fn a_mistake_that_is_always_made_hides_no_other() {
    let project = project(&["a"], "a slips", "a slips", "")
        .script("suite/agent.sh", &format!("{AGENT}\nis wipes && echo wiped; true"));
    project.write("suite/suite.toml", project.read("suite/suite.toml") + "mistakes.wipe = { answer = \"wiped\" }");
    project.dreamcheck("run suite --save-baseline main").exits(0);
    project.write("suite/new/more.md", "a wipes");
    project.dreamcheck("run suite --baseline main").exits(1).says("wipe in a");
    project
        .dreamcheck("run suite --out out --require no-harm")
        .exits(1)
        .says("a makes the mistake wipe 100% of the time");
    project.dreamcheck("explain out").says("trials without wipe").says("+ a wipes");
    project.dreamcheck("regrade out").exits(0).says("Gate no-harm FAILED");
}
