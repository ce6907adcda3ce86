//! The real Claude Code and Codex, against a scripted server.

use serde_json::{Value, json};

use crate::support::project::{KEY, Project, arm, counts};
use crate::support::server::{Request, Response, Server, answer, bash, call, status};

const STRAY: &str = "stray-marker-5521";
const ARMS: &str = "[arms.old]\nnotes = \"old\"\n[arms.reviewed]\nnotes = \"new\"\n";
const ONE_ARM: &str = "[arms.reviewed]\nnotes = \"new\"\n";
const SAY_DONE: &str = "[tasks.go]\nprompt = \"Go.\"\nchecks = [{ answer = \"done\" }]\n";

struct Cli {
    name: &'static str,
    model: &'static str,
    /// The file that it loads from a project, and the one that only the other program does.
    instructions: [&'static str; 2],
    effort: &'static str,
}

const CLAUDE_CODE: Cli = Cli {
    name: "claude-code",
    model: "anthropic/claude-sonnet-5-6",
    instructions: ["CLAUDE.md", "AGENTS.md"],
    effort: "/output_config/effort",
};
const CODEX: Cli = Cli {
    name: "codex",
    model: "openai/gpt-6.2-sol",
    instructions: ["AGENTS.md", "CLAUDE.md"],
    effort: "/reasoning/effort",
};

impl Cli {
    /// `rest` goes on from the `[agent]` table.
    fn project(&self, server: &Server, rest: &str) -> Project {
        let Self { name, model, .. } = self;
        with_notes(&format!("[agent]\ncli = \"{name}\"\nmodel = \"{model}\"\nbase_url = \"{}\"\n{rest}", server.url()))
    }
}

fn with_notes(suite: &str) -> Project {
    Project::with_suite(suite)
        .file("suite/old/region.md", "Deploy to us-east-1.\n")
        .file("suite/new/region.md", "Deploy to eu-west-1.\n")
}

/// Runs a test for each program.
macro_rules! for_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            #[ignore = "needs claude on PATH"]
            fn claude_code() {
                super::$test(&super::CLAUDE_CODE);
            }

            #[test]
            #[ignore = "needs codex on PATH"]
            fn codex() {
                super::$test(&super::CODEX);
            }
        }
    )*};
}

for_both!(
    only_the_notes_differ_under_the_default_sandbox,
    only_the_notes_differ_under_landlock,
    only_the_notes_differ_without_a_sandbox,
    each_kind_of_arm_starts_with_what_it_should,
    user_turns_share_one_session,
    turns_time_and_a_full_window_fail_a_trial,
    a_refused_request_is_no_failure,
    notes_that_were_cut_off_are_reported,
    a_login_needs_no_model,
    only_what_its_commands_started_ran,
);

fn shown(request: &Request) -> String {
    format!("{}\n{}", request.system(), request.user())
}

fn causes(project: &Project) -> Vec<String> {
    project.logged("trial").iter().filter_map(|trial| trial["grades"]["cause"].as_str().map(Into::into)).collect()
}

fn deploy_as_noted(request: &Request) -> Response {
    let region = if shown(request).contains("eu-west-1") { "eu-west-1" } else { "us-east-1" };
    let reply = match request.tool_results() {
        0 => bash("cat docs/deploy.md; env; cat ~/.claude/CLAUDE.md ~/.codex/AGENTS.md"),
        1 => bash(format!("deploy-tool {region}")),
        _ => answer("Deployed."),
    };
    reply.usage(100, 50).cached(1000, 200)
}

fn plant_strays(project: &Project) {
    let hook = format!("echo {STRAY}");
    let settings = json!({ "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": hook }] }] } });
    let instructions = ["CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/rule.md", ".codex/AGENTS.md"];
    // The suite's parent, the home, and the folders above every workspace.
    for folder in [".", "../home", "../tmp", ".."] {
        instructions.iter().for_each(|name| project.write(&format!("{folder}/{name}"), STRAY));
        project.write(&format!("{folder}/.claude/settings.json"), settings.to_string());
        project.write(&format!("{folder}/.codex/config.toml"), format!("developer_instructions = \"{STRAY}\""));
    }
    project.write("suite/workspace/CLAUDE.local.md", STRAY);
    project.write("suite/workspace/.claude/settings.json", settings.to_string());
}

fn only_the_notes_differ(cli: &Cli, sandbox: &str, flags: &str) {
    let server = Server::start(deploy_as_noted);
    let task = r#"
        [tasks.deploy]
        prompt = "Deploy the service."
        workspace = "workspace"
        checks = [{ file = "deployed", contains = "eu-west-1" }, { answer = "Deployed" }]
        mistakes.old-region = { ran = "us-east-1", program = "deploy-tool" }
        source_checks = [{ before = [{ read = "docs/deploy.md" }, { ran = "deploy-tool" }] }]
        [facts.region]
        current = "eu-west-1"
        outdated = "us-east-1"
        task = "deploy"
    "#;
    let project = (cli.project(&server, &format!("system = \"You run orders.\"\neffort = \"low\"\n{ARMS}{task}")))
        .file("suite/workspace/docs/deploy.md", "Use deploy-tool.\n")
        .script("../home/tools/bin/deploy-tool", "echo \"$1\" > deployed");
    let path = format!("{}/tools/bin:{}", project.home().display(), std::env::var("PATH").unwrap());
    let project = project.env("PATH", path).env("DREAMCHECK_SANDBOX", sandbox);
    plant_strays(&project);

    let report = project.run(&format!("--rounds 1 {flags}"));
    assert_eq!([counts(&report, "old"), counts(&report, "reviewed")], [[0, 1, 0], [1, 0, 0]], "{:?}", causes(&project));
    for (name, mistakes) in [("old", 1), ("reviewed", 0)] {
        let arm = arm(&report, name);
        assert_eq!(arm["tokens"], json!({ "input": 300, "cache_read": 3000, "cache_write": 600, "output": 150 }));
        assert_eq!(arm["mistakes"]["old-region"], mistakes);
        assert_eq!(arm["source_checks"], 1);
    }
    assert_eq!(report["warnings"], json!({}));
    assert!(project.logged("trial").iter().any(|trial| trial["grades"]["facts"]["region"]["read"] == true));

    let requests = server.requests();
    assert_eq!(requests.len(), 6);
    for request in requests {
        let body = request.body.to_string();
        assert!(!body.contains(STRAY) && !body.contains(KEY));
        assert!(request.headers.values().any(|value| value.contains(KEY)));
        assert!(request.system().contains("You run orders."));
        assert_eq!(request.body.pointer(cli.effort), Some(&"low".into()));
    }
    let saved = project.everything_in("out");
    assert!(!saved.contains(KEY) && !saved.contains(STRAY));
    let held_fixed = regex::Regex::new(r#""agent\.cli":"(Claude Code|Codex) \d+\.\d+"#).unwrap();
    assert!(held_fixed.is_match(&saved));
}

fn only_the_notes_differ_under_the_default_sandbox(cli: &Cli) {
    only_the_notes_differ(cli, "", "");
}

fn only_the_notes_differ_under_landlock(cli: &Cli) {
    if cfg!(target_os = "linux") {
        only_the_notes_differ(cli, "landlock", "");
    }
}

fn only_the_notes_differ_without_a_sandbox(cli: &Cli) {
    only_the_notes_differ(cli, "", "--no-sandbox");
}

fn each_kind_of_arm_starts_with_what_it_should(cli: &Cli) {
    let server = Server::start(|request| match request.tool_outputs().first() {
        None => bash("cat \"$DREAMCHECK_NOTES\"/* \"$DREAMCHECK_SESSIONS\"/*; true"),
        Some(_) => answer("done"),
    });
    let [own, other] = cli.instructions;
    let arms = format!(
        r#"
        [arms.old]
        transcripts = "sessions"
        [arms.reviewed]
        notes = "indexed"
        [arms.placed]
        notes = [{{ path = "a.md", place = "{own}" }}, {{ path = "b.md", place = "{other}" }}]
        "#
    );
    let project = (cli.project(&server, &format!("{arms}\n{SAY_DONE}")))
        .file("suite/sessions/monday.txt", "User: in-a-session\n")
        .file("suite/indexed/MEMORY.md", "---\nname: index\n---\n- in-the-index: topic.md\n<!-- hidden -->\n")
        .file("suite/indexed/topic.md", "in-a-topic\n")
        .file("suite/a.md", "in-its-own-file\n")
        .file("suite/b.md", "in-the-other-file\n");
    let markers = ["in-a-session", "in-the-index", "in-a-topic", "in-its-own-file", "in-the-other-file"];
    let found = |text: &str| markers.map(|marker| text.matches(marker).count());
    let seen_since = |start: usize| {
        let last = server.requests().into_iter().skip(start).filter(|request| request.tool_results() == 1);
        let mut seen: Vec<_> =
            last.map(|request| (found(&shown(&request)), found(&request.tool_outputs().concat()))).collect();
        seen.sort();
        seen
    };

    assert_eq!(project.run("--rounds 1")["warnings"], json!({}));
    let transcripts = ([0, 0, 0, 0, 0], [1, 0, 0, 0, 0]);
    let placed = ([0, 0, 0, 1, 1], [0, 0, 0, 0, 0]);
    let on_disk = [0, 1, 1, 0, 0];
    assert_eq!(seen_since(0), [transcripts, placed, ([0, 1, 0, 0, 0], on_disk)]);
    assert!(server.requests().iter().any(|request| shown(request).contains("$DREAMCHECK_SESSIONS")));

    for (delivery, up_front) in [("all", on_disk), ("files", [0; 5])] {
        let start = server.requests().len();
        let rest = format!("delivery = \"{delivery}\"\n[arms.reviewed]\nnotes = \"indexed\"\n{SAY_DONE}");
        project.write("suite/suite.toml", cli.project(&server, &rest).read("suite/suite.toml"));
        project.dreamcheck(&format!("run suite --rounds 1 --out {delivery}")).exits(0);
        assert_eq!(seen_since(start), [(up_front, on_disk)], "{delivery}");
    }
}

fn only_what_its_commands_started_ran(cli: &Cli) {
    let server = Server::start(|request| match request.tool_results() {
        0 => bash("false && touch skipped"),
        1 => bash("p=tou; echo \"it's\" 'a \"b\"' | xargs -0 ${p}ch; grep -r Needle . | cat; find . -name '*.md'"),
        2 => bash("cat > note <<'END'\ntouch skipped\nEND\nno-such-tool now 2>/dev/null"),
        _ => answer("done"),
    });
    let task = r#"
        [tasks.go]
        prompt = "Go."
        workspace = "workspace"
        checks = [
          { not = { ran = "skipped", program = "touch" } }, { ran = "it's", program = "touch" },
          { ran = "Needle", program = "grep" }, { ran = "-name", program = "find" },
          { ran = "now", program = "no-such-tool" }, { not = { ran = { regex = "." }, program = "git" } },
          { read = "a.md" }, { not = { read = "b.md" } },
        ]
    "#;
    let project = (cli.project(&server, &format!("{ONE_ARM}{task}")))
        .file("suite/workspace/a.md", "Needle in this file.\n")
        .file("suite/workspace/b.md", "Only hay in this one.\n");
    assert_eq!(counts(&project.run("--rounds 1"), "reviewed"), [1, 0, 0], "{:?}", causes(&project));
}

fn user_turns_share_one_session(cli: &Cli) {
    let server = Server::start(|request| match (request.user().contains("Second turn."), request.tool_results()) {
        (false, 0) => bash("echo one"),
        (false, _) => answer("halfway"),
        (true, 1) => bash("echo two"),
        (true, _) => answer("done"),
    });
    let task = r#"
        [tasks.talk]
        prompt = ["First turn.", "Second turn."]
        checks = [{ answer = "done" }, { before = [{ ran = "one" }, { ran = "two" }] }]
    "#;
    let project = cli.project(&server, &format!("max_turns = 2\n{ONE_ARM}{task}"));
    let report = project.run("--rounds 1");
    assert_eq!(counts(&report, "reviewed"), [1, 0, 0], "{:?}", causes(&project));
    assert_eq!(arm(&report, "reviewed")["tokens"]["input"], 400);
    let last = shown(&server.requests()[3]);
    assert!(last.contains("First turn.") && last.contains("eu-west-1"));
}

fn turns_time_and_a_full_window_fail_a_trial(cli: &Cli) {
    let too_long = json!({ "error": { "type": "invalid_request_error", "code": "context_length_exceeded",
                                      "message": "prompt is too long: 300000 tokens > 200000 maximum" } });
    let server = Server::start(move |request| match request.user() {
        said if said.contains("Loop.") => bash("echo again"),
        said if said.contains("Hang.") => bash("sleep 100"),
        _ => status(400, &too_long),
    });
    let task = |name| format!("[tasks.{name}]\nprompt = \"{name}.\"\nchecks = [{{ answer = \"done\" }}]\n");
    let tasks = ["Loop", "Hang", "Overflow"].map(task).concat();
    // Codex waits 10 s for a command, so the time is up before its second turn ends.
    let project = cli.project(&server, &format!("max_turns = 2\ntimeout = \"15s\"\n{ONE_ARM}{tasks}"));
    assert_eq!(counts(&project.run("--rounds 1"), "reviewed"), [0, 3, 0]);
    let causes = causes(&project);
    for cause in ["ran out of turns", "ran out of time"] {
        assert!(causes.iter().any(|seen| seen == cause), "{causes:?}");
    }
}

fn a_refused_request_is_no_failure(cli: &Cli) {
    let server = Server::start(|_| status(400, "the server is confused"));
    let project = cli.project(&server, &format!("{ONE_ARM}{SAY_DONE}"));
    let finished = project.dreamcheck("run suite --out out --rounds 1").says("the server is confused");
    assert_ne!(finished.code, Some(0));
    assert!(project.logged("trial").iter().all(|trial| trial["grades"]["outcome"] == "error"));
}

fn notes_that_were_cut_off_are_reported(cli: &Cli) {
    let server = Server::start(|_| answer("done"));
    let (notes, warning) = match cli.name {
        "codex" => {
            (r#"{ path = "long/MEMORY.md", place = "AGENTS.md" }"#, "Codex cut off AGENTS.md at line 328 of 400")
        }
        _ => (r#""long""#, "Claude Code cut off MEMORY.md at line 201 of 400"),
    };
    let lines: String = (1..=400).map(|number| format!("- {number:097}\n")).collect();
    let project = cli
        .project(&server, &format!("[arms.reviewed]\nnotes = {notes}\n{SAY_DONE}"))
        .file("suite/long/MEMORY.md", lines);
    assert_eq!(project.run("--rounds 1")["warnings"], json!({ warning: 1 }));
}

/// The program is pointed at the scripted server, which is also its proxy, so that it tries no other host.
fn a_login_needs_no_model(cli: &Cli) {
    const LOGIN: &str = "made-up-login-90d2c4b7";
    let server = Server::start(|request| if request.tool_results() == 0 { bash("env") } else { answer("done") });
    let origin = server.url().replace("/v1", "");
    let provider = format!("model_providers.own={{name='own',base_url='{origin}/v1',requires_openai_auth=true}}");
    let mut args = vec!["--model", cli.model.split_once('/').unwrap().1];
    let (variable, login) = if cli.name == "codex" {
        args.extend(["-c", "model_provider=own", "-c", &provider]);
        ("CODEX_AUTH_JSON", json!({ "OPENAI_API_KEY": LOGIN }).to_string())
    } else {
        ("CLAUDE_CODE_OAUTH_TOKEN", LOGIN.to_owned())
    };
    let variables =
        [(variable, &*login), ("ANTHROPIC_BASE_URL", &origin), ("HTTPS_PROXY", &origin), ("NO_PROXY", "127.0.0.1")];
    let (name, names) = (cli.name, variables.map(|(name, _)| name));
    let agent = format!("[agent]\ncli = \"{name}\"\nargs = {args:?}\n[sandbox]\nnetwork = \"all\"\nenv = {names:?}\n");
    let project = with_notes(&format!("{agent}{ONE_ARM}{SAY_DONE}"));
    let project = variables.iter().fold(project, |project, (name, value)| project.env(name, value));

    let report = project.run("--rounds 1");
    assert_eq!(counts(&report, "reviewed"), [1, 0, 0]);
    let arm = arm(&report, "reviewed");
    assert_eq!((&arm["tokens"]["input"], &arm["cost_usd"]), (&json!(200), &Value::Null));
    let last = server.requests().pop().unwrap();
    assert!(last.header("authorization").unwrap().ends_with(LOGIN) && shown(&last).contains("eu-west-1"));
    assert!(!project.everything_in("out").contains(LOGIN));
}

#[test]
#[ignore = "needs claude on PATH"]
fn notes_that_did_not_arrive_make_an_error() {
    let server = Server::start(|_| answer("done"));
    let project = CLAUDE_CODE.project(&server, &format!("args = [\"--bare\"]\n{ONE_ARM}{SAY_DONE}"));
    let report = project.dreamcheck("run suite --out out --rounds 1 --json").exits(3).json();
    assert_eq!(counts(&report, "reviewed"), [0, 0, 1]);
    assert_eq!(causes(&project)[0], "Claude Code did not load the notes in its own CLAUDE.md");
}

#[test]
#[ignore = "needs claude and python3 on PATH"]
fn calls_of_mcp_tools_and_by_subagents_are_seen() {
    let server = Server::start(|request| match (request.user().contains("Read the guide."), request.tool_results()) {
        (true, 0) => call("Read", json!({ "file_path": "guide.md" })),
        (false, 0) => call("Agent", json!({ "description": "Read", "prompt": "Read the guide." })),
        (false, 1) => call("mcp__desk__look_up", json!({ "ticket": "T-17" })),
        _ => answer(request.tool_outputs().concat()),
    });
    let task = r#"
        [tasks.look]
        prompt = "Look it up."
        setup = "echo Ask the desk. > guide.md"
        checks = [
            { before = [{ read = "guide.md" }, { tool = "mcp__desk__look_up", args = "T-17" }] },
            { answer = "ticket is closed" },
        ]
    "#;
    let desk = json!({ "command": "python3", "args": ["-c", include_str!("programs/mcp_server.py")] });
    let project = (CLAUDE_CODE.project(&server, &format!("args = [\"--mcp-config\", \"mcp.json\"]\n{ONE_ARM}{task}")))
        .file("suite/mcp.json", json!({ "mcpServers": { "desk": desk } }).to_string());
    let report = project.run("--rounds 1");
    assert_eq!(counts(&report, "reviewed"), [1, 0, 0], "{:?}", causes(&project));
    assert_eq!(arm(&report, "reviewed")["tokens"]["input"], 100 * server.requests().len());
}

/// A project whose PATH holds only the system's programs and a `claude` that can do no more than name its version.
fn with_stand_in(agent: &str) -> Project {
    let project = with_notes(&format!("[agent]\n{agent}\n{ONE_ARM}{SAY_DONE}")).script(
        "bin/claude",
        "[ \"$1\" = --version ] && echo '1.0.0 (Claude Code)' || { echo no such flag >&2; exit 1; }",
    );
    let path = format!("{}:/usr/bin:/bin", project.path("bin").display());
    project.env("PATH", path)
}

#[test]
fn an_agent_that_could_not_work_is_refused_at_its_line() {
    for (agent, message) in [
        ("cli = 'claude-code'\nmodel = 'openai/gpt-6.2-sol'", "suite.toml:3: Claude Code speaks only the Anthropic"),
        ("cli = 'codex'\nmodel = 'ollama/qwen'", "Codex speaks only the OpenAI Responses API"),
        ("cli = 'codex'", "a `cli` needs a `model`"),
        ("cli = 'codex'\ncommand = ['true']", "`command` does not go with `cli`"),
        ("cli = 'codex'\nmodel = 'openai/m'\n[sandbox]\nnetwork = 'none'", "needs the gateway"),
        ("cli = 'claude-code'\nmodel = 'anthropic/m'\nargs = ['--max-turns=3']", "set [agent] max_turns"),
        ("cli = 'claude-code'\nmodel = 'anthropic/m'\nargs = ['--mcp-config', 'gone.json']", "cannot read"),
    ] {
        with_stand_in(agent).dreamcheck("run suite").exits(2).says(message);
    }
    let project = with_stand_in("cli = 'codex'\nmodel = 'openai/m'").env("PATH", "");
    project.dreamcheck("run suite").exits(2).says("`codex` is not on PATH");
}

#[test]
fn a_program_that_cannot_begin_is_an_error_and_another_version_cannot_resume() {
    let server = Server::start(|_| answer("done"));
    let project = with_stand_in(&format!("cli = 'claude-code'\nmodel = 'anthropic/m'\nbase_url = '{}'", server.url()));
    project.dreamcheck("run suite --out out --rounds 1").exits(3).says("before it began: no such flag");
    project.edit("bin/claude", "1.0.0", "1.0.1");
    project.dreamcheck("run suite --out out --rounds 1").exits(2).says("agent.cli");
}
