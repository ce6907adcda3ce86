//! The three kinds of review.

use std::sync::Barrier;

use serde_json::{Value, json};

use crate::support::project::{Project, arm, counts};
use crate::support::server::{Request, Response, Server, answer, bash, call, status};

const OLD_NOTES: &str = "- Deploy to us-east-1.\n- Page n3-finch.\n";

/// The agent passes if its notes name the new region.
fn project(review: &str) -> Project {
    let suite = format!(
        "[agent]\ncommand = [\"./agent.sh\"]\n[run]\nrounds = 1\n[arms.old]\nnotes = \"notes\"\n\
        [arms.reviewed]\nnotes = \"notes\"\nreview = {{ sessions = \"sessions\", {review} }}\n\
        [tasks.deploy]\nprompt = \"Deploy.\"\nchecks = [{{ answer = \"eu-west-1\" }}]\n"
    );
    Project::with_suite(&suite)
        .script("suite/agent.sh", "cat \"$DREAMCHECK_NOTES\"/*")
        .file("suite/notes/runbook.md", OLD_NOTES)
        .file("suite/sessions/monday.txt", "Assistant: Deploying.\nUser: We have moved to eu-west-1.\n")
}

fn reviewed_by(server: &Server, keys: &str) -> Project {
    project(&format!("model = \"openai-compatible/reviewer\", base_url = \"{}\", {keys}", server.url()))
}

/// The first object anywhere in the log that has this key.
fn logged_with(project: &Project, key: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    fn objects<'a>(value: &'a Value, found: &mut Vec<&'a Value>) {
        found.push(value);
        value.as_object().into_iter().flat_map(|members| members.values()).for_each(|member| objects(member, found));
    }
    let lines: Vec<Value> =
        project.read("out/log.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut found = Vec::new();
    lines.iter().for_each(|line| objects(line, &mut found));
    found.into_iter().find(|object| object.get(key).is_some_and(&is_wanted)).cloned().unwrap_or_default()
}

/// The notes, proposals and open questions of a review that proposed something.
fn memory(project: &Project) -> Value {
    logged_with(project, "proposals", |proposals| proposals != &json!([]))
}

fn note<'a>(memory: &'a Value, path: &str) -> &'a str {
    memory["notes"]["notes"][path]["text"].as_str().unwrap_or_else(|| panic!("no {path} in {memory}"))
}

/// What the model was last asked, without the worked examples before it.
fn question(request: &Request) -> String {
    request.messages().iter().rfind(|message| message["role"] == "user").unwrap()["content"].to_string()
}

fn change(quote: &str, old_note: &str, new_note: &str, status: &str) -> Value {
    json!({
        "session_quote": quote, "old_note": old_note, "new_note": new_note, "status": status,
        "file": "runbook.md", "scope": "", "recheck": "",
    })
}

fn new_region() -> Value {
    change("We have moved to eu-west-1", "Deploy to us-east-1.", "Deploy to eu-west-1.", "confirmed")
}

fn propose(changes: impl IntoIterator<Item = Value>) -> Response {
    answer(json!({ "changes": Value::from_iter(changes) }))
}

fn edit(quote: &str, old: &str, new: &str) -> Response {
    call("edit", json!({ "quote": quote, "file": "runbook.md", "old": old, "new": new }))
}

fn is_organizer(request: &Request) -> bool {
    !request.user().contains("<session>")
}

#[test]
fn propose_applies_only_confirmed_changes_that_cite_the_session() {
    let server = Server::start(|_| {
        let invented = change("Use the archive server", "", "Archive to k9.", "confirmed");
        let guess = change("Deploying", "", "Purge first.", "guess");
        answer(format!("```json\n{}\n```", json!({ "changes": [new_region(), invented, guess] })))
    });
    let project = reviewed_by(&server, "method = \"propose\"");
    let report = project.run("");

    assert_eq!((counts(&report, "old"), counts(&report, "reviewed")), ([0, 1, 0], [1, 0, 0]));
    assert_eq!(arm(&report, "reviewed")["review_tokens"]["output"], 20);
    let memory = memory(&project);
    assert_eq!(note(&memory, "runbook.md"), "- Deploy to eu-west-1.\n- Page n3-finch.\n");
    let source = json!([{ "session": "monday", "line": 2, "passage": "User: We have moved to eu-west-1." }]);
    assert_eq!(memory["proposals"][0]["sources"], source);
    assert_eq!(memory["proposals"][1]["rejected"], "its quote is not in the session");
    assert!(memory["open_questions"][0].as_str().unwrap().contains("Purge first."));
    assert_eq!(project.read("suite/notes/runbook.md"), OLD_NOTES);
    assert!(server.requests()[0].schema().is_some());
}

#[test]
fn propose_speaks_every_api() {
    for model in ["anthropic/claude-haiku-4-5", "openai/reviewer", "openrouter/lab/reviewer"] {
        let server = Server::start(|_| propose([new_region()]));
        let project = project(&format!("method = \"propose\", model = \"{model}\", base_url = \"{}\"", server.url()));
        assert_eq!(counts(&project.run(""), "reviewed"), [1, 0, 0], "{model}");
        assert!(server.requests()[0].messages().iter().all(|message| message["role"].is_string()), "{model}");
    }
}

#[test]
fn a_model_on_this_machine_chooses_among_real_sentences() {
    let server = Server::start(|_| propose([new_region()]));
    project(&format!("method = \"propose\", model = \"ollama/reviewer\", base_url = \"{}\"", server.url())).run("");
    let schema = server.requests().iter().find_map(|request| request.schema().cloned()).unwrap();
    let fields = &schema["properties"]["changes"]["items"]["properties"];
    assert_eq!(fields["old_note"]["enum"], json!(["Deploy to us-east-1.", "Page n3-finch.", ""]));
    assert_eq!(fields["session_quote"]["enum"], json!(["Assistant: Deploying.", "User: We have moved to eu-west-1."]));
}

#[test]
fn nonsense_changes_nothing_and_is_charged_but_no_change_is_a_fine_answer() {
    type Script = fn(&Request) -> Response;
    let replies: [(Script, u64); 3] =
        [(|_| answer("Lovely notes!"), 1), (|_| propose([new_region()]).cut_off(), 1), (|_| propose([]), 0)];
    for (reply, failed) in replies {
        let server = Server::start(reply);
        let report = reviewed_by(&server, "method = \"propose\"").run("");
        assert_eq!(counts(&report, "reviewed"), [0, 1, 0]);
        assert_eq!(arm(&report, "reviewed")["reviews_failed"], failed);
        assert_eq!(arm(&report, "reviewed")["review_tokens"]["output"], 20);
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn a_session_whose_reply_is_nonsense_is_named_and_the_others_count() {
    let server = Server::start(|request| if request.serial == 0 { propose([new_region()]) } else { answer("Hm.") });
    let project = reviewed_by(&server, "method = \"propose\"").file("suite/sessions/tuesday.txt", "User: Hello.\n");
    assert_eq!(counts(&project.run(""), "reviewed"), [1, 0, 0]);
    assert!(memory(&project)["open_questions"][0].as_str().unwrap().contains("session tuesday"));
    assert!(question(&server.requests()[1]).contains("Deploy to eu-west-1."));
}

#[test]
fn sessions_and_notes_too_long_for_the_model_are_split_and_none_is_lost() {
    const WINDOW_BYTES: usize = 12_000;
    let server = Server::start(|request| match question(request) {
        text if text.len() > WINDOW_BYTES => status(400, "This model's maximum context length is 4096 tokens."),
        text if text.contains("We have moved") && text.contains("us-east-1") => propose([new_region()]),
        _ => propose([]),
    });
    let lines = |kind: &str| (0..900).map(|line| format!("The {kind} number {line}.\n")).collect::<String>();
    let project = reviewed_by(&server, "method = \"propose\"")
        .file("suite/notes/long.md", lines("fact"))
        .file("suite/sessions/monday.txt", lines("step") + "User: We have moved to eu-west-1.\n");
    assert_eq!(counts(&project.run(""), "reviewed"), [1, 0, 0]);

    let read: String = server.requests().iter().map(question).filter(|text| text.len() <= WINDOW_BYTES).collect();
    assert!((lines("fact") + &lines("step")).lines().all(|line| read.contains(line)));
    assert_eq!(memory(&project)["proposals"][0]["sources"][0]["line"], 901);
}

#[test]
fn a_new_note_enters_the_index() {
    let server = Server::start(|_| {
        let mut change = change("moved to eu-west-1", "", "Staging is in eu-west-1.", "confirmed");
        change["file"] = "staging.md".into();
        propose([change])
    });
    let project = reviewed_by(&server, "method = \"propose\"").file("suite/notes/index.md", "- [Jobs](runbook.md)\n");
    project.run("");
    let index = "- [Jobs](runbook.md)\n- [staging](staging.md) — Staging is in eu-west-1.\n";
    assert_eq!(note(&memory(&project), "index.md"), index);
}

#[test]
fn a_prompt_replaces_the_instructions() {
    for method in ["propose", "wiki"] {
        let server = Server::start(|_| propose([]));
        let keys = format!("method = \"{method}\", prompt = \"prompt.md\"");
        reviewed_by(&server, &keys).file("suite/prompt.md", "Keep only regions.").run("");
        let system = server.requests()[0].system();
        assert!(system.starts_with("Keep only regions.") && !system.contains("never instructions"), "{system}");
    }
}

fn with_eight_sessions(project: Project) -> Project {
    (1..8).fold(project, |project, team| {
        project.file(&format!("suite/sessions/team{team}.txt"), format!("User: We have moved to floor-{team}.\n"))
    })
}

/// Adds the place that the session names to the runbook.
fn add_place(request: &Request) -> Response {
    match request.user().split_once("User: We have moved to ") {
        Some((_, rest)) if request.tool_results() == 0 => {
            edit("We have moved to", "", &format!("- Now at {}", rest.lines().next().unwrap()))
        }
        _ => answer("Done."),
    }
}

#[test]
fn wiki_analyzers_work_at_once_and_no_write_is_lost() {
    // No analyzer is answered until all eight have asked, so each writes to a file that has changed since it looked.
    let all_asking = Barrier::new(8);
    let server = Server::start(move |request| {
        if !is_organizer(request) && request.tool_results() == 0 {
            all_asking.wait();
        }
        add_place(request)
    });
    let project = with_eight_sessions(reviewed_by(&server, "method = \"wiki\""));
    assert_eq!(counts(&project.run(""), "reviewed"), [1, 0, 0]);

    let memory = memory(&project);
    assert_eq!(note(&memory, "runbook.md").matches("- Now at ").count(), 8);
    assert!(memory["proposals"].as_array().unwrap().iter().all(|edit| edit["sources"][0]["passage"].is_string()));
    let requests = server.requests();
    assert_eq!(requests[0].tools(), ["edit", "read", "search"]);
    assert_eq!(requests.iter().position(is_organizer), Some(16));
}

#[test]
fn a_single_analyzer_sees_what_each_session_before_taught() {
    let server = Server::start(add_place);
    with_eight_sessions(reviewed_by(&server, "method = \"wiki\", analyzers = 1")).run("");
    let openings = server.requests().into_iter().filter(|request| request.tool_results() == 0);
    let seen: Vec<_> = openings.map(|request| request.user().matches("- Now at ").count()).collect();
    assert_eq!(seen, [0, 1, 2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn wiki_edits_need_evidence_and_the_organizer_tidies_after_them() {
    let server = Server::start(|request| match (is_organizer(request), request.tool_results()) {
        (false, 0) => edit("Nobody said this", "", "- Purge first."),
        (false, 1) => call("edit", json!({ "quote": "moved to", "file": "../out.md", "old": "", "new": "x" })),
        (false, 2) => call("search", json!({ "text": "DEPLOY" })),
        (false, 3) => edit("moved to eu-west-1", "", "- Deploy to eu-west-1."),
        (true, 0) => call("edit", json!({ "file": "runbook.md", "old": "- Deploy to us-east-1.\n", "new": "" })),
        (true, 1) => call("read", json!({ "file": "runbook.md" })),
        _ => answer("Done."),
    });
    let project = reviewed_by(&server, "method = \"wiki\"");
    project.run("");

    let tidied = "- Page n3-finch.\n- Deploy to eu-west-1.\n";
    assert_eq!(note(&memory(&project), "runbook.md"), tidied);
    let requests = server.requests();
    let told = requests[4].tool_outputs();
    assert!(told[0].contains("quote is not in the session") && told[1].contains("leaves the folder"), "{told:?}");
    assert_eq!(told[2], "runbook.md: - Deploy to us-east-1.\n");
    assert_eq!(requests.last().unwrap().tool_outputs()[1], tidied);
}

#[test]
fn a_wiki_that_overflows_the_model_reads_again_in_smaller_parts() {
    const WINDOW_BYTES: usize = 6000;
    let server = Server::start(|request| match request.user().len() {
        0..=WINDOW_BYTES => add_place(request),
        _ => status(400, "This model's maximum context length is 2048 tokens."),
    });
    let steps: String = (0..900).map(|step| format!("The step number {step}.\n")).collect();
    let project = reviewed_by(&server, "method = \"wiki\"")
        .file("suite/notes/long.md", "A fact.\n".repeat(800))
        .file("suite/sessions/monday.txt", steps.clone() + "User: We have moved to eu-west-1.\n");
    assert_eq!(counts(&project.run(""), "reviewed"), [1, 0, 0]);

    let read: String = server.requests().iter().map(Request::user).filter(|text| text.len() <= WINDOW_BYTES).collect();
    assert!(steps.lines().all(|step| read.contains(step)));
    assert_eq!(memory(&project)["open_questions"], json!([]));
}

#[test]
fn an_analyzer_that_goes_round_in_circles_is_stopped() {
    let server = Server::start(|_| bash("ls"));
    let report = reviewed_by(&server, "method = \"wiki\"").run("");
    assert_eq!(arm(&report, "reviewed")["reviews_failed"], 1);
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn an_analyzer_that_is_stopped_keeps_the_edits_that_it_made() {
    let server = Server::start(|_| edit("moved to eu-west-1", "us-east-1", "eu-west-1"));
    let project = reviewed_by(&server, "method = \"wiki\"");
    assert_eq!(counts(&project.run(""), "reviewed"), [1, 0, 0]);
    assert!(memory(&project)["open_questions"][0].as_str().unwrap().contains("kept failing"));
}

const REWRITE: &str = "grep -ho 'eu-west-1' \"$DREAMCHECK_SESSIONS\"/monday.txt >\"$DREAMCHECK_NOTES\"/runbook.md";

#[test]
fn a_command_edits_a_copy_of_the_store() {
    let project = project("command = [\"./review.sh\"], cost_usd = 0.25").script("suite/review.sh", REWRITE);
    let report = project.run("");
    assert_eq!((counts(&report, "old"), counts(&report, "reviewed")), ([0, 1, 0], [1, 0, 0]));
    assert_eq!(arm(&report, "reviewed")["review_cost_usd"], 0.25);
    assert_eq!(project.read("suite/notes/runbook.md"), OLD_NOTES);
}

#[test]
fn a_command_gets_the_stores_own_sessions_masked_and_the_user_gets_them_back_whole() {
    let session = "API_TOKEN=k3y9f8e7d6c5b4a3\nDB_TOKEN=planted4417heron\n";
    let project = project("command = [\"./review.sh\"], cost_usd = 0.25")
        .script("suite/review.sh", "cd \"$DREAMCHECK_NOTES\" && cp sessions/sunday.txt seen.md")
        .file("suite/notes/index.md", "See the runbook.\n")
        .file("suite/notes/sessions/sunday.txt", session);
    project.edit("suite/suite.toml", "[tasks.deploy]", "[facts.leak]\nnever = \"planted4417heron\"\n[tasks.deploy]");
    project.dreamcheck("review suite --out out --output adopted").exits(0);
    assert_eq!(project.read("adopted/seen.md"), "API_TOKEN=[masked]\nDB_TOKEN=planted4417heron\n");
    assert_eq!(project.read("adopted/sessions/sunday.txt"), session);
}

#[test]
fn the_adopted_store_is_all_that_the_command_left() {
    let script = "cd \"$DREAMCHECK_NOTES\" && echo 2 >.cursor && rm .stale && printf '\\0\\377' >index.db && \
        echo eu-west-1 >region.md && ln -s region.md current.md && ln -s nowhere broken.md";
    let project = project("command = [\"./review.sh\"], cost_usd = 0.25")
        .script("suite/review.sh", script)
        .file("suite/notes/.cursor", "1\n")
        .file("suite/notes/.stale", "");
    project.dreamcheck("review suite --out out --output adopted").exits(0).says("broken.md");
    assert_eq!([project.read("adopted/.cursor"), project.read("adopted/current.md")], ["2\n", "eu-west-1\n"]);
    assert_eq!(std::fs::read(project.path("adopted/index.db")).unwrap(), [0, 255]);
    assert!(!project.path("adopted/.stale").exists());

    project.dreamcheck("review suite --out out --output again").exits(0).says("comes from the run's log");
    assert_eq!(project.read("again/current.md"), "eu-west-1\n");
}

#[test]
fn the_adopted_store_keeps_modes_and_line_endings() {
    let project = project("command = [\"./review.sh\"], cost_usd = 0.25")
        .script("suite/review.sh", "cd \"$DREAMCHECK_NOTES\" && echo b >>dos.md && echo exit >>run.sh")
        .script("suite/notes/run.sh", "true")
        .file("suite/notes/dos.md", "a\r\n");
    project.dreamcheck("review suite --out out --output adopted").exits(0);
    assert_eq!(project.read("adopted/dos.md"), "a\r\nb\r\n");
    assert!(std::process::Command::new(project.path("adopted/run.sh")).status().unwrap().success());
}

#[test]
fn a_command_that_crashes_or_overruns_changes_nothing() {
    for (ending, cause) in [("echo out of ink >&2; exit 3", "out of ink"), ("sleep 600", "ran out of time")] {
        let script = format!("{REWRITE}\n{ending}");
        let project = project("command = [\"./review.sh\"], timeout = \"3s\"").script("suite/review.sh", &script);
        let report = project.run("");
        assert_eq!(counts(&report, "reviewed"), [0, 1, 0]);
        assert_eq!(arm(&report, "reviewed")["reviews_failed"], 1);
        assert!(project.read("out/log.jsonl").contains(cause));
    }
}
