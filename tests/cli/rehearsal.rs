//! `check` starting the agent and the review against a stand-in.

use std::net::TcpListener;

use crate::support::project::{Finished, Project};
use crate::support::server::{Server, answer};

const TASK: &str = "[tasks.go]\nprompt = 'Where?'\nchecks = [{ answer = 'Lisbon' }]\nsolution = 'echo Lisbon'\n";
const MODEL: &str = "model = 'anthropic/claude-haiku-4-5'";
const ASK: &str = r#"
import glob, json, os, sys, urllib.request
def notes():
    return " ".join(open(path).read() for path in glob.glob(os.environ["DREAMCHECK_NOTES"] + "/*.md"))
def ask(path="messages", **body):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": notes()}], **body}).encode()
    url, key = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]
    return json.load(urllib.request.urlopen(urllib.request.Request(f"{url}/{path}", body, {"x-api-key": key})))
"#;

/// `rest` goes on from the `[agent]` table. No provider has a key.
fn with_agent(rest: &str, code: &str) -> Project {
    let arms = "[arms.old]\n[arms.reviewed]\nnotes = 'notes'";
    Project::with_suite(&format!("[agent]\ncommand = ['python3', 'agent.py']\n{rest}\n{TASK}{arms}\n"))
        .file("suite/agent.py", format!("{ASK}{code}\n"))
        .file("suite/notes/home.md", "Berlin")
        .env("ANTHROPIC_API_KEY", "")
        .env("OPENAI_API_KEY", "")
}

fn with_review(code: &str, agent: &str) -> Project {
    let project = with_agent("", agent).file("suite/review.py", code);
    project.edit(
        "suite/suite.toml",
        "notes = 'notes'",
        "notes = 'notes'\nreview = { command = ['python3', 'review.py'] }",
    );
    project
}

fn check(project: &Project) -> Finished {
    project.dreamcheck("check suite")
}

#[test]
#[ignore = "needs python3 on PATH"]
fn a_program_that_fails_before_any_request_is_a_problem_with_its_last_words() {
    check(&with_agent(MODEL, "sys.exit('no settings')"))
        .exits(1)
        .says("PROBLEM agent: it failed before")
        .says("no settings");
    check(&with_review("import not_installed", "")).exits(1).says("review of reviewed").says("named 'not_installed'");
}

#[test]
#[ignore = "needs python3 on PATH"]
fn the_stand_in_needs_no_key_and_nothing_reaches_the_provider() {
    let server = Server::start(|_| answer("unexpected"));
    let project = with_agent(&format!("{MODEL}\nbase_url = '{}'", server.url()), "print(ask()['content'][0]['text'])");
    check(&project).exits(0).says("agent: it ran to its end against a stand-in");
    assert!(server.requests().is_empty() && !project.path("reports").exists());
    let local = with_agent("model = 'local/owner/absent'", "ask('chat/completions')");
    check(&local).exits(0).says("against a stand-in");
    check(&with_agent("model = 'local/owner/absent'", "ask()")).exits(1).says("speaks only Chat Completions");
}

#[test]
#[ignore = "needs python3 on PATH"]
fn a_failure_after_a_reply_is_a_note_unless_something_is_missing() {
    check(&with_agent(MODEL, "json.loads(ask()['content'][0]['text'])")).exits(0).says("after a stand-in's reply");
    check(&with_agent(MODEL, "sys.exit(os.system(ask()['content'][0]['text']) > 0)")).exits(0).says("not found");
    check(&with_agent(MODEL, "ask()\nimport not_installed")).exits(1).says("lacks a module");
}

#[test]
#[ignore = "needs python3 on PATH"]
fn a_program_that_never_stops_asking_is_stopped() {
    check(&with_agent(MODEL, "while True: ask()")).exits(0).says("stopped after 50 requests");
    check(&with_agent("timeout = '1s'", "while True: pass")).exits(1).says("ran out of time");
}

#[test]
#[ignore = "needs python3 on PATH"]
fn the_network_and_the_users_files_are_withheld_even_when_granted() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let connect =
        format!("import socket; socket.create_connection(('127.0.0.1', {}))", listener.local_addr().unwrap().port());
    check(&with_agent("[sandbox]\nnetwork = 'all'", &connect)).exits(0).says("without the network");
    assert!(listener.accept().is_err());
    check(&with_agent("[sandbox]\nnetwork = 'all'", "import not_installed")).exits(1);

    let write = "open(os.path.dirname(__file__) + '/cache/kept', 'w')";
    let project = with_agent("[sandbox]\nwrite = ['cache']", write).file("suite/cache/kept", "as it was");
    check(&project).exits(0).says("without the right to change");
    assert_eq!(project.read("suite/cache/kept"), "as it was");
}

#[test]
#[ignore = "needs python3 on PATH"]
fn nothing_is_started_where_the_network_cannot_be_closed() {
    with_review("raise", "raise").dreamcheck("check suite --no-sandbox").exits(0).says("agent: not started");
}

#[test]
#[ignore = "needs python3 on PATH"]
fn the_agent_is_given_what_the_review_wrote() {
    let open = |mode: &str| format!("import os; open(os.environ['DREAMCHECK_NOTES'] + '/new.md', '{mode}')");
    check(&with_review(&(open("w") + ".write('Lisbon')"), &(open("r") + ".read()")))
        .exits(0)
        .says("agent: it ran to its end");
}

#[test]
#[ignore = "needs Python with anthropic and openai"]
fn the_official_sdks_read_every_reply() {
    let code = r#"
import anthropic, openai, pydantic
class Part(pydantic.BaseModel):
    size: int
class Plan(pydantic.BaseModel):
    name: str
    part: Part
    steps: list[str]
a, o, said = anthropic.Anthropic(), openai.OpenAI(), dict(model="m", messages=[{"role": "user", "content": notes()}])
assert a.messages.create(max_tokens=9, **said).content[0].text
with a.messages.stream(max_tokens=9, **said) as stream:
    assert stream.get_final_text()
assert a.messages.parse(max_tokens=9, output_format=Plan, **said).parsed_output.name
assert a.messages.count_tokens(**said).input_tokens
assert o.responses.create(model="m", input=notes()).output_text
with o.responses.stream(model="m", input=notes()) as stream:
    assert stream.get_final_response().output_text
assert o.responses.parse(model="m", input=notes(), text_format=Plan).output_parsed.name
assert o.chat.completions.parse(response_format=Plan, **said).choices[0].message.parsed.name
assert json.loads(o.chat.completions.create(response_format={"type": "json_object"}, **said).choices[0].message.content) == {}
assert [chunk for chunk in o.chat.completions.create(stream=True, **said)]
assert [len(row.embedding) for row in o.embeddings.create(model="e", input=["a", "b"], dimensions=8).data] == [8, 8]
"#;
    check(&with_agent(MODEL, code)).exits(0).says("it ran to its end against a stand-in");
}

#[test]
#[ignore = "needs claude and codex on PATH"]
fn the_real_coding_agents_run_to_their_end_with_a_model_or_a_login() {
    for (cli, model) in [("claude-code", "anthropic/claude-sonnet-5-6"), ("codex", "openai/gpt-6.2-sol")] {
        let with = |rest: &str| {
            let project = with_agent(rest, "").file("suite/system.md", "Be brief. ".repeat(20_000));
            let agent = format!("cli = '{cli}'\nsystem = {{ file = 'system.md' }}");
            project.edit("suite/suite.toml", "command = ['python3', 'agent.py']", &agent);
            check(&project)
        };
        with(&format!("model = '{model}'")).exits(0).says("it ran to its end against a stand-in");
        with("[sandbox]\nnetwork = 'all'").exits(0).says("it ran to its end against a stand-in");
        with(&format!("model = '{model}'\nargs = ['--no-such-flag']")).exits(1).says("before it began");
    }
}
