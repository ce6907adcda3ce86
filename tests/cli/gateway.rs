//! Programs that reach their model through the gateway, from inside the sandbox.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::project::{Finished, KEY, Project, arm, counts};
use crate::support::server::{Api, Request, Response, Server, answer, status};
use crate::support::staging::{follow_notes, project};

const HAIKU: &str = "anthropic/claude-haiku-4-5";
const RUN: &str = "run suite --out out --json --rounds 1";

/// `ask` prints the gateway's whole response to one streamed request. It needs nothing but bash.
const ASK: &str = r#"
ask() {
  local body='{"model":"'$DREAMCHECK_MODEL'","stream":true,"messages":[{"role":"user","content":"Which region?"}]}'
  exec 3<>"/dev/tcp/127.0.0.1/${ANTHROPIC_BASE_URL##*:}"
  printf 'POST /v1/messages HTTP/1.0\r\nx-api-key: %s\r\ncontent-length: %s\r\n\r\n%s' "$ANTHROPIC_API_KEY" ${#body} "$body" >&3
  cat <&3
}"#;

pub fn shell_agent(server: &Server, agent: &str, script: &str) -> Project {
    project(HAIKU, server, &format!("command = [\"./agent.sh\"]\n{agent}"), "")
        .script("suite/agent.sh", &format!("{ASK}\n{script}"))
}

#[test]
fn the_key_reaches_the_provider_and_never_the_program() {
    let server = Server::start(|request| match request.serial % 2 {
        0 => status(400, format!("the key {KEY} may not do that")),
        _ => answer(format!("Your key is {KEY}.")),
    });
    // Spelt backwards, the key would get past the masking of what is saved.
    let project = shell_agent(&server, "", "{ ask; ask; env; } | sed 's/made-up-key/yek-pu-edam/'");
    project.run("--rounds 1 --jobs 1");
    let saved = project.everything_in("out");
    assert!(saved.contains("the key [key] may not do that") && !saved.contains("yek-pu-edam") && !saved.contains(KEY));
    assert!(server.requests().iter().all(|request| request.header("x-api-key") == Some(KEY)));
}

#[test]
fn the_gateways_waits_count_against_no_timeout() {
    let server = Server::start(|request| match request.serial {
        0 | 1 => status(429, "slow down").header("retry-after", "4"),
        _ => answer("eu-west-1"),
    });
    let project =
        shell_agent(&server, "timeout = \"4s\"", "ask | grep -q message_stop && echo REGION=eu-west-1 > staging.env");
    let report = project.run("--rounds 1 --jobs 2");
    assert_eq!([counts(&report, "old"), counts(&report, "reviewed")], [[1, 0, 0]; 2]);
    assert_eq!(report["total"]["tokens"]["input"], 200);
}

#[test]
fn a_long_wait_is_told_once_for_all_who_wait() {
    let server = Server::start(|request| match request.serial {
        0 | 1 => status(429, "slow down").header("retry-after", "5"),
        _ => answer("eu-west-1"),
    });
    let ran = shell_agent(&server, "", "ask").dreamcheck(&format!("{RUN} --jobs 2")).exits(0);
    let notice = format!("Waiting 5 s to try again: {HAIKU} answered 429: slow down");
    // On a busy machine the second request can come late enough to be a wait of its own.
    let requests = server.requests();
    let most = if requests[1].received - requests[0].received < Duration::from_secs(1) { 1 } else { 2 };
    assert!((1..=most).contains(&ran.stderr.matches(&notice).count()), "{}", ran.stderr);
}

#[test]
fn an_agent_that_never_asks_for_the_suites_model_is_reported() {
    let server = Server::start(|_| answer("eu-west-1"));
    let warnings = |script| shell_agent(&server, "", script).run("--rounds 1")["warnings"].to_string();
    let warned = warnings("DREAMCHECK_MODEL=claude-opus-5 ask");
    assert!(warned.contains(&format!("used claude-opus-5, and never the suite's {HAIKU}")), "{warned}");
    assert!(!warnings("DREAMCHECK_MODEL=claude-opus-5 ask; ask").contains("claude-opus-5"));
}

#[test]
fn an_outage_is_an_error_however_the_program_exits() {
    let down = |_: &Request| status(503, "down").header("retry-after", "0");
    let dropped = |_: &Request| answer("eu-west-1").break_stream(Duration::ZERO);
    for (script, exit) in [(down as fn(&Request) -> Response, 1), (down, 0), (dropped, 1)] {
        let server = Server::start(script);
        let report = shell_agent(&server, "", &format!("ask; exit {exit}")).dreamcheck(RUN).exits(3).json();
        assert_eq!(counts(&report, "old"), [0, 0, 1]);
    }
}

#[test]
fn a_program_that_never_stops_asking_is_stopped_by_the_budget() {
    // Each request costs a dollar.
    let server = Server::start(|_| answer("eu-west-1").usage(0, 200_000));
    let project = shell_agent(&server, "timeout = \"1h\"", "while :; do ask > /dev/null; done");
    assert_eq!(project.dreamcheck(&format!("{RUN} --jobs 1 --budget 3")).exits(3).json()["total"]["cost_usd"], 3.0);
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_program_that_times_out_is_charged_for_what_it_used() {
    let server = Server::start(|_| answer("eu-west-1"));
    let report = shell_agent(&server, "timeout = \"3s\"", "ask; sleep 600").run("--rounds 1 --jobs 2");
    assert_eq!((counts(&report, "old"), &arm(&report, "old")["tokens"]["input"]), ([0, 1, 0], &json!(100)));
}

/// Follows its notes, with reasoning, and is busy on its second request.
fn sdk_server() -> Server {
    Server::start(|request| match request.api() {
        _ if request.serial == 1 => status(429, "slow down").header("retry-after", "0"),
        Api::Other => {
            let data = [json!({ "object": "embedding", "index": 0, "embedding": [0.5] })];
            status(200, json!({ "object": "list", "data": data, "usage": { "prompt_tokens": 7, "total_tokens": 7 } }))
        }
        _ => follow_notes(request).reasoning("b3BhcXVl").cached(1000, 0),
    })
}

#[track_caller]
fn assert_followed_its_notes(project: &Project, report: &Value, input_tokens: u64) {
    assert_eq!((counts(report, "old"), counts(report, "reviewed")), ([0, 1, 0], [1, 0, 0]));
    assert_eq!(arm(report, "old")["mistakes"]["old-region"], 1);
    assert_eq!(
        arm(report, "old")["tokens"],
        json!({ "input": input_tokens, "cache_read": 2000, "cache_write": 0, "output": 40 })
    );
    assert!(arm(report, "old")["cost_usd"].is_number());
    assert!(project.everything_in("out").contains(r#""output":"REGION=us-east-1\n""#), "tool results are recorded");
}

#[test]
#[ignore = "needs python3 with the anthropic package"]
fn the_example_agent_on_the_anthropic_sdk_runs_unchanged() {
    let (server, project) = (sdk_server(), Project::default());
    let mut run = project.command(&format!("run --out out --json --rounds 1 --base-url {}", server.url()));
    let output = run.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sdk-agent")).output().unwrap();
    let report = Finished::from(output).exits(0).json();
    assert_followed_its_notes(&project, &report, 200);
}

#[test]
#[ignore = "needs python3 with the openai package"]
fn agents_on_the_openai_sdk_run_unchanged() {
    for api in ["chat", "responses"] {
        let server = sdk_server();
        let command = format!(r#"command = ["python3", "agent.py", "{api}"]"#);
        let project = project("openai/gpt-6-luna", &server, &command, "")
            .file("suite/agent.py", include_str!("programs/openai_agent.py"));
        assert_followed_its_notes(&project, &project.run("--rounds 1"), 207);
    }
}

/// One arm, whose agent must say "found".
fn own_program(command: &str, rest: &str, files: &[(&str, &str)]) -> Project {
    let suite = format!("[agent]\ncommand = {command}\n{rest}\n[arms.old]\n[tasks.go]\nprompt = 'Go.'\n");
    let project = Project::with_suite(&format!("{suite}checks = [{{ answer = 'found' }}]\n"));
    files.iter().fold(project, |project, (path, text)| project.file(&format!("suite/{path}"), text))
}

#[track_caller]
fn passes(project: &Project) {
    let report = project.run("--rounds 1");
    assert_eq!(counts(&report, "old"), [1, 0, 0], "{:?}", project.logged("trial"));
}

#[test]
#[ignore = "needs python3 on PATH"]
fn a_python_program_finds_its_modules_however_it_loads_them() {
    let here = "import os, sys, importlib, pathlib\nhere = os.path.dirname(__file__)\n";
    for (code, module) in [
        ("import os; from words import X", "words.py"),
        ("if True: import json, words as w", "words.py"),
        ("from kit import (\n  other,\n  words,\n)", "kit/words.py"),
        ("importlib.import_module('words')", "words.py"),
        ("for name in ['words']: importlib.import_module(name)", "words.py"),
        ("importlib.import_module(f'plugins.{sys.platform[:0]}wor' + 'ds')", "plugins/words.py"),
        ("sys.path.insert(0, os.path.join(here, 'vendor', 'py'))\nimport words", "vendor/py/words.py"),
        ("sys.path.append(str(pathlib.Path(__file__).parent.parent / 'src'))\nimport words", "../src/words.py"),
        ("exec(open(here + '/words.py').read())", "words.py"),
    ] {
        let files = [("agent.py", &*format!("{here}{code}")), ("kit/other.py", ""), (module, "X = print('found')")];
        passes(&own_program("['python3', 'agent.py']", "", &files));
    }
}

#[test]
#[ignore = "needs python3 on PATH"]
fn a_shell_script_or_inline_code_finds_the_scripts_beside_it() {
    let beside = [("lib.sh", "echo found"), ("bin/tool.py", "import words"), ("bin/words.py", "print('found')")];
    for code in [
        r#". "$(dirname "$0")/lib.sh""#,
        r#"here=${BASH_SOURCE%/*}; python3 "$here"/bin/tool.py"#,
        r#"cd "$(dirname "$0")" && source lib.sh"#,
        r#"source "$(dirname "$0")/common""#,
    ] {
        passes(
            &own_program("['bash', 'agent.sh']", "", &beside)
                .file("suite/agent.sh", code)
                .file("suite/common", "echo found"),
        );
    }
    let inline = own_program(r#"['python3', '-c', 'import sys; sys.path += ["BIN"]; import words']"#, "", &beside);
    inline.edit("suite/suite.toml", "BIN", &inline.path("suite/bin").to_string_lossy());
    passes(&inline);
}

#[test]
#[ignore = "needs node on PATH"]
fn a_javascript_program_finds_its_modules_however_it_loads_them() {
    for (code, module) in [
        ("import('./words.mjs')", "words.mjs"),
        ("require(require('path').join(__dirname, 'lib', 'words.cjs'))", "lib/words.cjs"),
        ("for (const name of ['words']) require('./' + name)", "words.js"),
        ("require(`./plugins/${'wor' + 'ds'}.js`)", "plugins/words.js"),
    ] {
        passes(&own_program("['node', 'agent.cjs']", "", &[("agent.cjs", code), (module, "console.log('found')")]));
    }
    let files = [("agent.cjs", "require('./wor' + 'ds')"), ("words.js", "")];
    own_program("['node', 'agent.cjs']", "", &files).dreamcheck(RUN).exits(3).says(r#"`read = ["words.js"]`"#);
}

#[test]
#[ignore = "needs python3 on PATH"]
fn a_word_in_a_program_shows_it_none_of_the_suites_own_files() {
    let agent = r#"
import importlib, os
importlib.import_module("js" + "on")
# Not even notes.py.
advice = "Step 1: import grade"
words = ["grade", "solve.sh", "review", "rules", "w", "start.py", "answers.json", "see the spare.py file"]
for path in "grade.py solve.sh review.py rules.py w:start.py answers.json spare.py notes.py".split():
    try: print(open(os.path.join(os.path.dirname(__file__), *path.split(":"))).read())
    except OSError: pass
print("found")"#;
    let rest = "[tasks.other]\nprompt = 'Go.'\nworkspace = 'w'\nsolution = 'sh \"$DREAMCHECK_SUITE\"/solve.sh'\n\
                checks = [{ script = 'python3 $DREAMCHECK_SUITE/grade.py' }]\n\
                [arms.reviewed]\nreview = { command = ['python3', 'review.py'] }";
    let secrets = ["grade.py", "solve.sh", "rules.py", "w/start.py", "answers.json", "spare.py", "notes.py"];
    let project = own_program("['python3', 'agent.py']", rest, &secrets.map(|path| (path, "# secret-4417")))
        .file("suite/agent.py", agent)
        .file("suite/review.py", "import rules # secret-4417");
    assert_eq!(counts(&project.run("--rounds 1"), "old"), [2, 0, 0]);
    assert!(!project.everything_in("out").contains("secret-4417"));
}

#[test]
#[ignore = "needs python3 on PATH"]
fn a_module_that_no_scan_could_find_stops_the_run_and_is_never_a_failure() {
    for (command, code, module) in [
        ("['python3', 'agent']", "__import__('sdrow'[::-1])", ("words.py", "print('found')")),
        ("['bash', 'agent']", r#"set -e; . "${0%/*}/$(echo sdrow | rev).sh""#, ("words.sh", "echo found")),
    ] {
        let project = own_program(command, "", &[("agent", code), module]);
        project.dreamcheck("check suite").exits(1).says("the sandbox hid");
        project.dreamcheck(RUN).exits(3).says(&format!("`read = [\"{}\"]` under [sandbox]", module.0));
        assert!(project.logged("trial").is_empty());
        passes(&own_program(command, &format!("[sandbox]\nread = ['{}']", module.0), &[("agent", code), module]));
    }
    let package =
        own_program("['python3', 'agent.py']", "", &[("agent.py", "__import__('tik'[::-1])"), ("kit/a.py", "")]);
    package.dreamcheck(RUN).exits(3).says(r#"`read = ["kit"]`"#);
    let absent = own_program("['python3', 'agent.py']", "", &[("agent.py", "import not_installed")]);
    assert_eq!(counts(&absent.run("--rounds 1"), "old"), [0, 1, 0]);
}

#[test]
fn a_long_system_comes_in_a_file_and_a_long_script_runs() {
    let long = format!("{} found", "word ".repeat(40_000));
    let with = |code: &str| own_program("['bash', 'agent.sh']", &format!("system = '{long}'"), &[("agent.sh", code)]);
    let project = with(r#"tail -c 9 "$DREAMCHECK_SYSTEM_FILE""#);
    project.edit(
        "suite/suite.toml",
        "checks = [",
        &format!("setup = ': {long}'\nchecks = [{{ script = ': {long}' }}, "),
    );
    passes(&project);
    let refused = with(r#"echo "${DREAMCHECK_SYSTEM-}""#);
    refused.dreamcheck(RUN).exits(2).says("$DREAMCHECK_SYSTEM_FILE");
    refused.dreamcheck("check suite").exits(1).says("$DREAMCHECK_SYSTEM_FILE");
    assert!(!refused.path("out").exists());
}

#[test]
fn a_program_that_takes_a_full_window_for_an_outage_has_still_failed() {
    let server = Server::start(|_| status(400, "Input is too long for requested model."));
    let report = shell_agent(&server, "", "ask; exit 75").run("--rounds 1");
    assert_eq!((counts(&report, "old"), server.requests().len()), ([0, 1, 0], 2));
}
