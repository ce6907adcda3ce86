//! A bad suite is refused before anything is spent, at its line.

use crate::support::project::{Project, counts};

const TASK: &str = "[tasks.deploy]\nprompt = \"Where?\"\nchecks = [{ answer = \"eu-west-1\" }]\n";

#[test]
fn each_fault_is_named_at_its_line() {
    // The fixed part of the suite takes 8 lines.
    for (rest, line, cause) in [
        ("[tasks.a]\npromt = \"x\"", 10, "did you mean `prompt`?"),
        ("[tasks.a]\nprompt = \"x\"\nrounds = 3", 11, "unknown key `rounds`"),
        ("[tasks.a]\nprompt = \"x\"", 9, "task `a` has no checks"),
        ("[tasks.a]\nprompt = \" \"\nchecks = [{ answer = \"x\" }]", 10, "empty prompt"),
        (
            "[tasks.a]\nprompt = \"x\"\nchecks = [\n{ answer = \"x\" },\n{ answer = { regex = \"(\" } },\n]",
            13,
            "bad regular expression",
        ),
        (
            "[tasks.a]\nprompt = \"x\"\nchecks = [\n{ answer = \"x\" },\n{ contains = \"x\" },\n]",
            13,
            "`contains` only goes with `file`",
        ),
        ("[tasks.a]\nprompt = \"x\"\nchecks = [{ answer = \"x\", file = \"y\" }]", 11, "two predicates in one table"),
        ("[tasks.a]\nprompt = \"x\"\nchecks = [{ file = \"../y\" }]", 11, "leaves the workspace"),
        ("[tasks.a]\nprompt = \"x\"\nchecks = [{ any = [] }]", 11, "at least one"),
        (
            "[tasks.a]\nprompt = \"x\"\nchecks = [{ before = [{ file = \"a\" }, { ran = \"b\" }] }]",
            11,
            "`before` orders",
        ),
        ("[tasks.a]\nprompt = \"x\"\nworkspace = \"gone\"\nchecks = [{ answer = \"x\" }]", 11, "cannot find"),
        (&format!("{TASK}[arms.other]\nnotes = {{ pth = \"old\" }}"), 13, "did you mean `path`?"),
        (&format!("{TASK}[arms.other]\nnotes = \"gone\""), 13, "cannot find"),
        (&format!("{TASK}[arms.other]\nplacebo = \"nobody\""), 13, "no arm `nobody`"),
        (&format!("{TASK}[arms.other]\nreview = {{ sessions = \"old\" }}"), 13, "needs a review to run"),
        (&format!("{TASK}[facts.f]\ncurrent = \"x\"\ntask = \"gone\""), 14, "no scored task `gone`"),
        (&format!("{TASK}[compare]\nagainst = \"older\""), 13, "no arm `older`"),
        (&format!("{TASK}[compare]\nmargin = 10"), 13, "10% is 0.10"),
        (&format!("{TASK}[run]\nrepeats = 0"), 13, "from 1 to"),
        ("[tasks.a\n", 9, ""),
    ] {
        let project = Project::with_regions(rest);
        project.dreamcheck("run suite").exits(2).says(&format!("suite.toml:{line}:")).says(cause);
        assert!(!project.path("reports").exists(), "{rest}");
    }
}

#[test]
fn an_empty_run_is_refused() {
    Project::with_regions("").dreamcheck("run suite").exits(2).says("no task to score");
    let project = Project::with_regions(TASK);
    project.dreamcheck("run suite --task deplyo").exits(2).says("did you mean `deploy`?");
    project.dreamcheck("run suite --rounds 0").exits(2).says("from 1 to");
    project.dreamcheck("run nowhere").exits(2).says("dreamcheck init");
}

#[test]
fn the_baseline_arm_is_named_and_never_guessed() {
    let project = Project::with_regions(TASK);
    project.edit("suite/suite.toml", "arms.old", "arms.before");
    project.dreamcheck("run suite").exits(2).says("set [compare] against to one of: before, reviewed");
}

#[test]
fn reordering_and_renaming_arms_changes_no_result() {
    let project = Project::with_regions(TASK);
    let expected = &project.run("--rounds 8")["comparisons"][0];
    let arms = "[arms.a]\nnotes = \"new\"\n[arms.z]\nnotes = \"old\"\n[compare]\narm = \"a\"\nagainst = \"z\"\n";
    project.write("suite/suite.toml", format!("[agent]\ncommand = [\"./agent.sh\"]\n{arms}{TASK}"));
    let renamed = project.dreamcheck("run suite --rounds 8 --json").exits(0).json();
    assert_eq!(expected["verdict"], "helps");
    for field in ["effect", "interval", "verdict"] {
        assert_eq!(renamed["comparisons"][0][field], expected[field]);
    }
}

#[test]
fn files_saved_on_windows_give_the_same_run() {
    let project = Project::with_regions(TASK).file("suite/system.md", "Be brief.\nBe right.\n");
    project.edit("suite/suite.toml", "[agent]", "[agent]\nsystem = { file = \"system.md\" }");
    project.run("--rounds 2");
    for path in ["suite/suite.toml", "suite/system.md", "suite/new/region.md"] {
        project.write(path, format!("\u{feff}{}", project.read(path).replace('\n', "\r\n")));
    }
    // A resume refuses a suite that differs in any way.
    assert_eq!(counts(&project.run("--rounds 2"), "reviewed"), [2, 0, 0]);
}

#[test]
fn deep_nesting_is_refused() {
    let check = format!("{}{{ answer = \"x\" }}{}", "{ not = ".repeat(5_000), " }".repeat(5_000));
    Project::with_regions(&format!("[tasks.a]\nprompt = \"x\"\nchecks = [{check}]"))
        .dreamcheck("run suite")
        .exits(2)
        .says("suite.toml:11");
}

#[test]
fn scenarios_resolve_the_arms_inside_each_folder() {
    let task = |region| TASK.replace("eu-west-1", region);
    let project = Project::with_regions("")
        .file("suite/a/scenario.toml", task("north"))
        .file("suite/a/old/n.md", "south")
        .file("suite/a/new/n.md", "north")
        .file("suite/b/scenario.toml", task("south"))
        .file("suite/b/old/n.md", "south")
        .file("suite/b/new/n.md", "north");
    project.edit("suite/suite.toml", "[agent]", "scenarios = [\"a\", \"b\"]\n[agent]");
    let report = project.run("--rounds 1");
    let passes = |task: usize, arm: &str| report["tasks"][task]["arms"][arm]["passed"].as_u64().unwrap();
    assert_eq!(report["tasks"][1]["name"], "b/deploy");
    assert_eq!([passes(0, "old"), passes(0, "reviewed"), passes(1, "old"), passes(1, "reviewed")], [0, 1, 1, 0]);
    assert_eq!(counts(&project.dreamcheck("run suite --rounds 1 --task a --json").exits(0).json(), "old"), [0, 1, 0]);
}

#[test]
fn notes_never_hold_the_suite_or_a_run() {
    let project = Project::with_regions(TASK);
    project.dreamcheck("run suite --out suite/old").exits(2).says("never written to");
    project.dreamcheck("run suite --rounds 1 --out suite/old/run").exits(0);
    project.dreamcheck("run suite").exits(2).says("these notes hold run/log.jsonl");
    for notes in ["\"\"", "\".\""] {
        let project = Project::with_regions(TASK);
        project.edit("suite/suite.toml", "\"old\"", notes);
        project.dreamcheck("run suite").exits(2).says("these notes hold suite.toml");
    }
}

#[test]
fn an_error_inside_a_list_points_at_its_own_line() {
    let project = Project::with_suite("[arms.old]\nnotes = [\n  'a',\n  { pth = 'b' },\n]\n");
    project.dreamcheck("check suite").exits(2).says("suite.toml:4: unknown key `pth`");
}
