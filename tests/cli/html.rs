//! `report.html`, for every kind of run.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::project::Project;
use crate::support::server::{Server, answer, bash};

const DEPLOY: &str = "[tasks.deploy]\nprompt = \"Deploy.\"\nchecks = [{ answer = \"eu-west-1\" }]\n";
/// A name cannot hold a slash.
const HOSTILE_NAME: &str = "\"><img src=x onerror=alert(1)>{{ 7 * 7 }}<!--<script>\u{202e}";
const HOSTILE_TEXT: &str = "</script><script>alert(2)</script></style><img src=x onerror=alert(1)>";

/// A priced run in which a review adds `remark` to the new region, and the agent acts on its notes.
fn reviewed_run(task: &str, remark: &'static str, more_arms: &str, command: &str) -> Project {
    let server = Server::start(move |request| {
        let notes = request.system();
        match request.model() {
            "reviewer" => {
                let change = json!({
                    "session_quote": format!("We have moved to eu-west-1.{remark}"), "file": "runbook.md",
                    "old_note": "Deploy to us-east-1.", "new_note": format!("Deploy to eu-west-1.{remark}"),
                    "status": "confirmed", "scope": "", "recheck": "",
                });
                answer(json!({ "changes": [change] })).usage(20_000, 0)
            }
            _ if request.tool_results() > 0 => {
                answer(format!("Deployed, to us-east-1 or eu-west-1.{remark}")).usage(1_000, 0)
            }
            _ if notes.contains("eu-west-1") => bash("echo eu-west-1").usage(1_000, 0),
            _ => bash("echo us-east-1").usage(1_000, 0),
        }
    });
    let (url, task) = (server.url(), json!(task));
    let suite = format!(
        r#"
        agent = {{ model = "openai-compatible/agent", base_url = "{url}" }}
        prices."openai-compatible/agent" = {{ input = 1, output = 1 }}
        prices."openai-compatible/reviewer" = {{ input = 10, output = 1 }}
        compare.failure_cost_usd = 0.02
        [arms.old]
        notes = "notes"
        [arms.reviewed]
        notes = "notes"
        review = {{ method = "propose", sessions = "sessions", model = "openai-compatible/reviewer", base_url = "{url}" }}
        {more_arms}
        [tasks.{task}]
        prompt = "Deploy.{remark}"
        checks = [{{ ran = "eu-west-1" }}]
        mistakes.{task} = {{ ran = "us-east-1" }}
        [facts.{task}]
        current = "eu-west-1"
        outdated = "us-east-1"
        task = {task}
        "#
    );
    let project = Project::with_suite(&suite)
        .file("suite/notes/runbook.md", "- Deploy to us-east-1.\n")
        .file("suite/sessions/monday.txt", format!("User: We have moved to eu-west-1.{remark}\n"));
    project.dreamcheck(&format!("{command} suite --out out")).exits(0);
    project
}

fn plain_run() -> Project {
    reviewed_run("deploy", "", "", "run --rounds 12 --no-early-stop --require facts")
}

fn hostile_run() -> Project {
    reviewed_run(HOSTILE_NAME, HOSTILE_TEXT, &format!("[arms.{}]", json!(HOSTILE_NAME)), "run --rounds 1")
}

/// Six arms and fifteen tasks. The compared notes break the last task, and make a mistake in round 3 of the first.
fn broken_run() -> Project {
    let task = |name: &str, check: &str| {
        format!(
            "[tasks.{name}]\nprompt = \"{name}\"\nchecks = [{{ answer = \"{check}\" }}]\nmistakes.slip = {{ answer = \"slip\" }}\n"
        )
    };
    let tasks: String = (0..14).map(|number| task(&format!("a-task-with-a-long-name-{number}"), "Deploy")).collect();
    let arms: String = (0..4).map(|number| format!("[arms.alternative-{number}]\nnotes = \"old\"\n")).collect();
    let project = Project::with_regions(&format!("{arms}{tasks}{}", task("export", "comma")))
        .file("suite/old/z-export.md", "The export takes a comma.\n")
        .file("suite/new/z-export.md", "The export takes a semicolon.\n");
    project.dreamcheck("run suite --out out --rounds 8 --no-early-stop --require no-harm").exits(1);
    let log = project.read("out/log.jsonl");
    let slipped = log.lines().map(|line| {
        let is_the_one = ["\"round\":3,", "name-0\"", "\"arm\":\"reviewed\""].iter().all(|part| line.contains(part));
        (if is_the_one { line.replace("\"slip\":false", "\"slip\":true") } else { line.to_owned() }) + "\n"
    });
    project.write("out/log.jsonl", slipped.collect::<String>());
    project.dreamcheck("report out --format html --output out/report.html").exits(0);
    project
}

/// 10,000 trials of ten tasks.
fn large_run() -> Project {
    let tasks: String = (0..10).map(|task| DEPLOY.replace("deploy", &format!("task-{task}"))).collect();
    let project = Project::with_regions(&tasks);
    project.run("--rounds 1");
    repeat_trials(&project, 500);
    project.dreamcheck("report out --format html --output out/report.html").exits(0);
    project
}

/// Copies each trial in the log, which is far quicker than running it again.
fn repeat_trials(project: &Project, times: u32) {
    let log = project.read("out/log.jsonl").replace("\"repeats\":1,", &format!("\"repeats\":{times},"));
    let lines: Vec<_> = log.lines().collect();
    let trials = lines.windows(2).filter(|pair| pair[1].starts_with("{\"trial\"")).map(|pair| pair.join("\n") + "\n");
    let round: String = trials.collect();
    let repeats = (2..=times).map(|repeat| round.replace("\"repeat\":1,", &format!("\"repeat\":{repeat},")));
    project.write("out/log.jsonl", repeats.fold(log, |log, repeat| log + &repeat));
}

struct Page {
    html: String,
    /// What a reader sees, without the tags.
    text: String,
    trials: Value,
}

impl Page {
    fn of(project: &Project) -> Self {
        let html = project.read("out/report.html");
        let (markup, data) = html.split_once(r#"<script type="application/json" id="trials">"#).unwrap();
        let body = markup.split_once("<body>").unwrap().1;
        let words = body.split('<').flat_map(|tag| tag.split_once('>').map_or("", |(_, text)| text).split_whitespace());
        let text = words.collect::<Vec<_>>().join(" ").replace("&#x2f;", "/");
        Self { text, trials: serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap(), html }
    }

    #[track_caller]
    fn says_in_order(&self, parts: &[&str]) {
        let mut rest = self.text.as_str();
        for part in parts {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("expected: {part}\nin:\n{rest}")).1;
        }
    }

    fn sections(&self) -> Vec<&str> {
        self.html.split("<section id=\"").skip(1).map(|section| section.split('"').next().unwrap()).collect()
    }

    /// For each task, how many rounds have evidence under every arm.
    fn rounds_in_detail(&self) -> Vec<usize> {
        let is_whole = |round: &&Value| items(&round["trials"]).all(|trial| trial["detail"].is_object());
        items(&self.trials["tasks"]).map(|task| items(&task["rounds"]).filter(is_whole).count()).collect()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

#[test]
fn the_page_goes_from_the_verdict_to_what_was_held_fixed() {
    let project = plain_run();
    let page = Page::of(&project);
    assert_eq!(page.sections(), ["effects", "tasks", "mistakes", "cost", "reviews", "facts", "fixed"]);
    page.says_in_order(&[
        "Reviewed notes help: 100% of trials pass, against 0% with the old notes",
        "pays for itself, counting $0.0200 for a failure, after 10 tasks",
        "Gate facts passed",
        "dreamcheck explain RUN",
        "deploy better, beyond chance 0/12 12/12",
        "deploy in deploy 12/12 0/12",
        "It starts at $0.20, and each task like these wins back an estimated $0.0200",
        "breaks even",
        "us-east-1",
        "eu-west-1",
        "We have moved to eu-west-1.",
        "deploy holds",
        "Written 12/12 Delivered 12/12 Read 12/12 Acted on 12/12 Passed 12/12",
        "notes from a fresh review in each round",
    ]);
    assert_eq!(page.rounds_in_detail(), [12]);
    assert_eq!(page.trials["tasks"][0]["rounds"][0]["trials"][0]["detail"]["remarks"], json!([]));
    assert_eq!(project.dreamcheck("report out --format html --require facts").exits(0).stdout, page.html);
}

#[test]
fn a_failed_gate_leads_and_a_broken_task_stands_beside_its_likely_cause() {
    Page::of(&broken_run()).says_in_order(&[
        "Gate no-harm FAILED",
        "dreamcheck explain RUN",
        "What got worse",
        "export passes 0% of the time (was 100%) z-export.md:1 The export takes a comma.",
        "semicolon",
        "What changed in the notes",
    ]);
}

#[test]
fn text_from_users_and_models_stays_text() {
    let page = Page::of(&hostile_run());
    let count = |text| page.html.matches(text).count();
    assert_eq!(["<img", "<!--", "\u{202e}", "<script", "</script", "</style"].map(count), [0, 0, 0, 2, 2, 1]);
    page.says_in_order(&["{{ 7 * 7 }}", "&lt;/script&gt;"]);
    assert!(page.trials.to_string().contains(HOSTILE_TEXT));
}

#[test]
fn a_run_of_reviews_alone_has_no_verdict_and_no_grid() {
    let page = Page::of(&reviewed_run("deploy", "", "", "review --rounds 2"));
    assert_eq!(page.sections(), ["cost", "reviews", "facts", "fixed"]);
    page.says_in_order(&["2 reviews, and no tasks", "Round 1 1 change", "Round 2 1 change"]);
}

#[test]
fn one_arm_has_a_grid_and_no_verdict() {
    let project = Project::with_regions(DEPLOY);
    project.edit("suite/suite.toml", "[arms.old]\nnotes = \"old\"\n", "");
    project.run("--rounds 2");
    let page = Page::of(&project);
    assert_eq!(page.sections(), ["tasks", "cost", "fixed"]);
    page.says_in_order(&["Nothing to compare: reviewed passed 2 of 2 trials", "total cost is unknown"]);
    assert!(!page.text.contains('$'));
}

#[test]
fn a_run_that_was_cut_short_says_so_before_its_verdict() {
    let project = Project::with_regions(DEPLOY);
    project.run("--rounds 2 --jobs 1");
    let log = project.read("out/log.jsonl");
    for (trials, verdict) in [(0, "Inconclusive"), (1, "Inconclusive"), (3, "No verdict yet")] {
        project.write("out/log.jsonl", &log[..log.match_indices("{\"trial\"").nth(trials).unwrap().0]);
        project.dreamcheck("report out --format html --output out/report.html");
        Page::of(&project).says_in_order(&["incomplete after", "The run was interrupted.", verdict]);
    }
}

#[test]
fn errors_are_shown_and_not_scored() {
    let project = Project::with_regions(&DEPLOY.replace("answer", "ran"));
    project.dreamcheck("run suite --out out --rounds 1").exits(3);
    let page = Page::of(&project);
    page.says_in_order(&["Inconclusive", "2 trials ended in error", "no result", "deploy 0/0 1 error 0/0 1 error"]);
    assert_eq!(page.trials["tasks"][0]["rounds"][0]["trials"][0]["outcome"], "error");
}

#[test]
fn a_long_answer_is_clipped_and_its_deciding_text_is_kept() {
    let script = "seq 30000; cat \"$DREAMCHECK_NOTES\"/*; seq 30000";
    let project = Project::with_regions(DEPLOY).script("suite/agent.sh", script);
    project.run("--rounds 1");
    let page = Page::of(&project);
    let detail = &page.trials["tasks"][0]["rounds"][0]["trials"][1]["detail"];
    assert!(detail.to_string().len() < 32_000 && detail["steps"].to_string().contains("bytes left out"));
    assert_eq!(detail["rulings"][0]["because"], "`Deploy to eu-west-1.`");
}

#[test]
fn a_failure_that_no_check_explains_gives_its_cause() {
    let project = Project::with_regions(DEPLOY).script("suite/agent.sh", "echo eu-west-1; echo no disk >&2; exit 9");
    project.run("--rounds 1");
    let trial = &Page::of(&project).trials["tasks"][0]["rounds"][0]["trials"][0];
    assert!(trial["outcome"] == "failed" && trial["detail"]["remarks"].to_string().contains("no disk"), "{trial}");
}

#[test]
fn the_size_budget_holds_and_a_rare_failure_is_within_it() {
    let project = Project::with_regions(DEPLOY).script("suite/agent.sh", "seq 10000; echo eu-west-1");
    project.run("--rounds 1");
    repeat_trials(&project, 200);
    let log = project.read("out/log.jsonl");
    let (before, after) = log.rsplit_once("\"outcome\":\"passed\"").unwrap();
    project.write("out/log.jsonl", format!("{before}\"outcome\":\"failed\"{after}"));
    project.dreamcheck("report out --format html --output out/report.html").exits(0);
    let page = Page::of(&project);
    let last = items(&page.trials["tasks"][0]["rounds"]).last().unwrap();
    assert!(last["repeat"] == 200 && last["trials"][0]["detail"].is_object());
    assert!((1_900_000..2_100_000).contains(&page.html.len()), "{}", page.html.len());
}

#[test]
fn a_large_run_shares_its_budget_evenly_and_says_so() {
    let project = large_run();
    let page = Page::of(&project);
    let left_out = page.trials["tasks"][9]["rounds"][99]["trials"][1]["id"].as_str().unwrap();
    project.dreamcheck(&format!("show out {left_out}")).exits(0).says("task-9/reviewed/1.100 · passed");
    page.says_in_order(&["task-0 better, beyond chance 0/500 500/500", "the evidence of 1000 of 10000 trials"]);
    assert_eq!(page.rounds_in_detail(), [50; 10]);
    assert!(page.html.len() < 1_000_000);
}

#[test]
#[ignore = "needs Chromium on PATH, Node.js, and `npm ci` in tests/browser"]
fn the_page_works_in_chromium() {
    let runs = [("PLAIN", plain_run()), ("HOSTILE", hostile_run()), ("LARGE", large_run()), ("BROKEN", broken_run())];
    let output = Command::new("node")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/report.test.js"))
        .envs(runs.iter().map(|(name, project)| (name, project.path("out/report.html"))))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
fn a_review_that_cannot_be_read_from_the_log_says_why() {
    let project = reviewed_run("deploy", "", "", "run --rounds 1");
    project.edit("out/log.jsonl", "\"open_questions\":[]", "\"open_questions\":77");
    project.dreamcheck("report out --format html --output out/report.html").exits(0);
    let text = Page::of(&project).text;
    assert!(text.contains("This review could not be read from the log:") && text.contains("77"), "{text}");
}
