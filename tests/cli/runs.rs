//! A run from start to verdict: what agents are given, and how each ending is counted.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::project::{Project, arm, counts};
use crate::support::server::{Server, answer, bash};

const TASK: &str = "[tasks.deploy]\nprompt = \"Where?\"\nchecks = [{ answer = \"eu-west-1\" }]\n";

fn answers(project: &Project) -> Vec<String> {
    project.logged("attachment").iter().filter_map(|evidence| Some(evidence["answer"].as_str()?.to_owned())).collect()
}

fn built_in(server: &Server, arms: &str) -> Project {
    let agent = format!(
        "[agent]\nmodel = \"openai-compatible/stub\"\nbase_url = \"{}\"\nsystem = \"You deploy.\"",
        server.url()
    );
    Project::with_suite(&format!("{agent}\n{arms}\n{TASK}"))
}

#[test]
fn a_clear_gain_stops_early_and_reads_in_eighty_columns() {
    let mistake = "mistakes.old-region = { answer = \"us-east-1\" }\n[facts.region]\ncurrent = \"eu-west-1\"\noutdated = \"us-east-1\"\ntask = \"deploy\"\n";
    let project = Project::with_regions(&format!("{TASK}{mistake}[run]\nrepeats = 3"));
    let finished = project
        .dreamcheck("run suite --out out")
        .exits(0)
        .says("3 of 20 rounds needed")
        .says("Reviewed notes help: 100% of trials pass, against 0% with the old notes (+100 points")
        .says("deploy ········· ●●●●●●●●● old-region 9 → 0")
        .says("fact region: replaced, then acted on in 9 of 9 trials");
    assert!(
        finished.stdout.lines().all(|line| line.chars().count() <= 80 && !line.contains('\x1b')),
        "{}",
        finished.stdout
    );
    assert_eq!(project.logged("trial").len(), 18, "no trial is paid for past the verdict");

    let report: Value = serde_json::from_str(&project.read("out/report.json")).unwrap();
    assert_eq!(
        (&report["complete"], &report["rounds"], &arm(&report, "old")["planned"]),
        (&json!(true), &json!(3), &json!(9))
    );
    assert_eq!(arm(&report, "old")["cost_usd"], Value::Null);
    assert_eq!(project.dreamcheck("report out --json").exits(0).json(), report);
}

#[test]
fn a_suite_that_always_passes_is_told_so() {
    let project = Project::with_regions(&TASK.replace("eu-west-1", "deploy"));
    project.dreamcheck("run suite").exits(0).says("6 of 20 rounds needed").says("cannot show a gain");
}

#[test]
fn every_repeat_is_a_new_launch_and_arms_share_their_seeds() {
    let project = Project::with_regions(&format!("{TASK}[run]\nrepeats = 5"))
        .script("suite/agent.sh", "echo $DREAMCHECK_SEED $DREAMCHECK_TRIAL");
    project.run("--rounds 2");
    let answers = answers(&project);
    let distinct =
        |word| answers.iter().map(|answer| answer.split(' ').nth(word).unwrap()).collect::<HashSet<_>>().len();
    assert_eq!((answers.len(), distinct(0), distinct(1)), (20, 10, 20));
}

#[test]
fn arms_with_equal_notes_send_equal_requests() {
    let server = Server::start(|request| {
        if request.tool_results() == 0 {
            bash("pwd; env | sort; ls -lR --full-time \"$DREAMCHECK_NOTES\"")
        } else {
            answer("ok")
        }
    });
    let project = built_in(&server, "[arms.old]\nnotes = \"old.md\"\n[arms.reviewed]\nnotes = \"reviewed.md\"")
        .file("suite/old.md", "Use eu-west-1.")
        .file("suite/reviewed.md", "Use eu-west-1.");
    let report = project.run("--rounds 1 --jobs 1");
    let requests = server.requests();
    assert!(requests[0].system().starts_with("You deploy.") && requests[0].system().contains("Use eu-west-1."));
    assert_eq!(requests[0].body, requests[2].body);
    if report["sandbox"] == "namespaces" {
        assert_eq!(requests[1].tool_outputs(), requests[3].tool_outputs());
    }
}

#[test]
fn an_index_is_shown_and_the_rest_is_on_disk() {
    let server = Server::start(|request| match request.tool_outputs().first() {
        None => bash("cat \"$DREAMCHECK_NOTES\"/region.md \"$DREAMCHECK_SESSIONS\"/*"),
        Some(output) => answer(output),
    });
    let arms = "[arms.old]\n[arms.reviewed]\nnotes = \"notes\"\n[arms.raw]\ntranscripts = \"sessions\"\n[arms.fake]\nplacebo = \"reviewed\"";
    let project = built_in(&server, arms)
        .file("suite/notes/index.md", "See region.md.")
        .file("suite/notes/region.md", "Deploy to eu-west-1.")
        .file("suite/sessions/monday.txt", "User: use eu-west-1 from now on.");
    let report = project.run("--rounds 1");
    assert_eq!(["old", "reviewed", "raw", "fake"].map(|arm| counts(&report, arm)[0]), [0, 1, 1, 0]);
    let systems: HashSet<_> = server.requests().iter().map(|request| request.system()).collect();
    assert!(systems.contains("You deploy.") && systems.iter().any(|system| system.contains("See region.md.")));
    assert!(systems.iter().all(|system| !system.contains("eu-west-1")));
    let pairs: Vec<_> = report["comparisons"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pair| format!("{}-{}", pair["arm"], pair["against"]).replace('"', ""))
        .collect();
    assert_eq!(pairs, ["reviewed-old", "raw-old", "fake-old", "reviewed-raw", "reviewed-fake"]);
}

#[test]
fn an_arm_with_its_own_prompt_is_announced_first() {
    let server = Server::start(|request| answer(request.system()));
    let project = built_in(&server, "[arms.old]\n[arms.reviewed]\nsystem = \"Say eu-west-1.\"");
    let output = project.dreamcheck("run suite --rounds 8").exits(0).stdout;
    assert!(
        output.find("has its own system prompt").unwrap() < output.find("Reviewed notes help").unwrap(),
        "{output}"
    );
}

#[test]
fn several_turns_share_one_workspace() {
    let project =
        Project::with_regions("[tasks.t]\nprompt = [\"one\", \"two\"]\nchecks = [{ answer = \"one 1 two 2\" }]")
            .script("suite/agent.sh", "echo \"$(cat) $DREAMCHECK_TURN\" >> said; cat said");
    assert_eq!(counts(&project.run("--rounds 1"), "old"), [1, 0, 0]);
}

#[test]
fn a_crash_or_a_timeout_fails_and_exit_75_is_an_error() {
    for (script, code, expected, attempts) in [
        ("echo eu-west-1; exit 1", 0, [0, 1, 0], 2),
        ("echo eu-west-1; sleep 60", 0, [0, 1, 0], 2),
        ("exit 75", 3, [0, 0, 1], 6),
    ] {
        let project = Project::with_regions(TASK).script("suite/agent.sh", script);
        project.edit(
            "suite/suite.toml",
            "[agent]",
            if script.contains("sleep") { "[agent]\ntimeout = \"300ms\"" } else { "[agent]" },
        );
        let report = project.dreamcheck("run suite --rounds 1 --out out --json").exits(code).json();
        assert_eq!((counts(&report, "reviewed"), project.logged("trial").len()), (expected, attempts), "{script}");
    }
}

#[test]
fn a_command_can_state_its_transcript_and_usage() {
    let transcript = json!([{ "role": "assistant", "tool_calls": [{ "id": "1", "function": { "name": "bash", "arguments": "{\"command\": \"make ship\"}" } }] }]);
    let script = format!(
        "echo '{transcript}' > $DREAMCHECK_TRANSCRIPT\necho '{{\"input\": 10, \"output\": 2, \"cost_usd\": 0.25}}' > $DREAMCHECK_USAGE"
    );
    let project = Project::with_regions("[tasks.t]\nprompt = \"x\"\nchecks = [{ ran = \"ship\", program = \"make\" }]")
        .script("suite/agent.sh", &script);
    let report = project.run("--rounds 2");
    assert_eq!(counts(&report, "old"), [2, 0, 0]);
    assert_eq!(
        (&arm(&report, "old")["cost_usd"], &arm(&report, "old")["tokens"]["input"], &report["total"]["cost_usd"]),
        (&json!(0.5), &json!(20), &json!(1.0))
    );
}

#[test]
fn a_run_holds_no_path_of_this_machine_and_leaves_the_notes_alone() {
    let project = Project::with_regions(
        "[tasks.t]\nprompt = \"x\"\nchecks = [{ script = \"echo $DREAMCHECK_SUITE $PWD; false\" }]",
    )
    .script("suite/agent.sh", "echo \"$0\" \"$PWD\"; echo changed > \"$DREAMCHECK_NOTES\"/region.md");
    project.run("--rounds 1");
    assert!(!project.everything_in("out").contains(project.home().parent().unwrap().to_str().unwrap()));
    assert_eq!(project.read("suite/old/region.md"), "Deploy to us-east-1.\n");
    std::fs::rename(project.path("out"), project.path("moved")).unwrap();
    project.dreamcheck("report moved").exits(0).says("0/1");
}

#[test]
fn a_workspace_never_holds_the_suite_or_its_notes() {
    let project =
        Project::with_regions("[tasks.t]\nprompt = \"x\"\nworkspace = \"..\"\nchecks = [{ answer = \"code.txt\" }]")
            .script("suite/agent.sh", "find . -type f")
            .file("code.txt", "");
    project.run("--rounds 1");
    assert_eq!(answers(&project), ["./code.txt", "./code.txt"]);
}

#[test]
fn a_workspace_that_is_the_suite_holds_no_run_check_or_other_arms_prompt() {
    let task = "system = { file = \"prompt.md\" }\n[tasks.t]\nprompt = \"x\"\nworkspace = \".\"\nchecks = [{ script = 'sh \"$DREAMCHECK_SUITE\"/check.sh' }]";
    let project = Project::with_regions(task)
        .script("suite/agent.sh", "find . -mindepth 1")
        .file("suite/prompt.md", "Hi.")
        .file("suite/check.sh", "");
    for _ in 0..2 {
        project.dreamcheck("run suite --rounds 1 --out suite/runs/first").exits(0);
    }
    project.run("--rounds 1");
    assert_eq!(answers(&project), ["./agent.sh", "./agent.sh"]);
}

#[test]
fn a_false_check_outweighs_one_that_could_not_tell() {
    let project =
        Project::with_regions("[tasks.t]\nprompt = \"x\"\nchecks = [{ script = \"./app\" }, { file = \"app\" }]");
    assert_eq!(counts(&project.run("--rounds 1"), "old"), [0, 1, 0]);
}

#[test]
fn every_turns_transcript_counts_whether_it_is_rewritten_or_appended() {
    for redirect in [">", ">>"] {
        let row = r#"{\"role\": \"assistant\", \"tool_calls\": [{\"function\": {\"name\": \"bash\", \"arguments\": {\"command\": \"$(cat)\"}}}]}"#;
        let project = Project::with_regions(
            "[tasks.t]\nprompt = [\"one\", \"two\"]\nchecks = [{ before = [{ ran = \"one\" }, { ran = \"two\" }] }]",
        )
        .script("suite/agent.sh", &format!("echo \"{row}\" {redirect} $DREAMCHECK_TRANSCRIPT"));
        assert_eq!(counts(&project.run("--rounds 1"), "old"), [1, 0, 0]);
        assert_eq!(project.logged("attachment").last().unwrap()["transcript"]["events"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_passed_in_secret_is_masked_and_an_ordinary_word_is_not() {
    let project = Project::with_regions(&format!("{TASK}[sandbox]\nenv = [\"DB_PASSWORD\", \"API_TOKEN\"]"))
        .script("suite/agent.sh", "echo $DB_PASSWORD $API_TOKEN")
        .env("DB_PASSWORD", "postgres")
        .env("API_TOKEN", "tok-4417-heron");
    project.run("--rounds 1");
    assert_eq!(answers(&project)[0], "postgres [masked:575df00b]");
}

#[test]
fn an_agent_that_always_crashes_is_told_why() {
    let project = Project::with_regions(TASK).script("suite/agent.sh", "echo No module named anthropic >&2; exit 1");
    let finished = project.dreamcheck("run suite --rounds 1").exits(0);
    finished.says("The agent finished no trial: the command exited with status 1: No module named anthropic");
}
