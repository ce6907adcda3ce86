//! Stores that are more than text: databases, scripts and file names.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::project::{Finished, KEY, Project, counts, wait_until};
use crate::support::server::{Server, answer};

const TASK: &str = "[tasks.city]\nprompt = 'Which city?'\nchecks = [{ answer = 'Lisbon' }]\n";
const REVIEWED: &str = "notes = 'store'\nreview = { command = ['./review.sh'], once = true, cost_usd = 0.05 }";
/// It takes a missing database for an empty one, as real memory systems do.
const RECALL: &str = "tr -dc '[:print:]' <memory.db; true";

/// The agent's script runs in its notes folder.
fn project(old: &str, reviewed: &str, agent: &str) -> Project {
    let suite = format!("[agent]\ncommand = ['./agent.sh']\n[arms.old]\n{old}\n[arms.reviewed]\n{reviewed}\n{TASK}");
    Project::with_suite(&suite).script("suite/agent.sh", &format!("cd \"$DREAMCHECK_NOTES\"\n{agent}"))
}

fn database(text: &str) -> Vec<u8> {
    [b"\0\xff", text.as_bytes()].concat()
}

/// A store whose database says `city`, and a review that runs in it.
fn reviewed(city: &str, review: &str, agent: &str) -> Project {
    project("notes = 'store'", REVIEWED, agent)
        .script("suite/review.sh", &format!("cd \"$DREAMCHECK_NOTES\"\n{review}"))
        .file("suite/store/memory.db", database(city))
        .file("suite/store/meta.json", "{}")
}

/// Whether the task passed under the old and the reviewed notes.
fn passes(project: &Project) -> [bool; 2] {
    let report = project.run("--rounds 1");
    ["old", "reviewed"].map(|arm| counts(&report, arm) == [1, 0, 0])
}

#[test]
fn a_review_that_changes_only_a_database_helps_and_is_shown() {
    let project = reviewed("Berlin", r"printf '\0\377Lisbon' >memory.db", RECALL);
    assert_eq!(project.run("")["comparisons"][0]["verdict"], "helps");
    project.dreamcheck("review suite --out night").exits(0).says("memory.db: changed, 8 bytes");
}

#[test]
fn a_dump_of_what_the_database_already_said_is_no_gain() {
    let project = reviewed("Lisbon", "echo Lisbon >dump.md", &format!("cat *.md; {RECALL}"));
    assert_eq!(passes(&project), [true, true]);
}

#[test]
fn a_lone_file_keeps_a_name_that_a_program_needs_and_that_tells_no_arm() {
    for (old, new, agent) in [
        ("a/memory.jsonl", "b/memory.jsonl", "cat memory.*"),
        ("a/facts.md", "b/facts.md", "cat facts.md"),
        ("memory.jsonl", "reviewed.jsonl", "cat memory.jsonl"),
        ("a/memory.jsonl", "b/memory.jsonl", "cat notes.jsonl"),
        ("a/AGENTS.md", "b/AGENTS.md", "cp notes.md AGENTS.md && cat AGENTS.md"),
        ("a/facts.md", "b/facts.md", "cat notes.*"),
        ("old.jsonl", "new.jsonl", "cat notes.*"),
    ] {
        let project = project(&format!("notes = '{old}'"), &format!("notes = '{new}'"), agent)
            .file(&format!("suite/{old}"), "Berlin")
            .file(&format!("suite/{new}"), "Lisbon");
        assert_eq!(passes(&project), [false, true], "{old}, {new}: {agent}");
    }
}

#[test]
fn a_lone_database_arrives_writable_with_its_journal() {
    let agent = "ls -l memory.db | grep -q ^-rw && cat memory.db-wal";
    let project = project("placebo = 'reviewed'", "notes = 'memory.db'", agent)
        .file("suite/memory.db", database("Berlin"))
        .file("suite/memory.db-wal", "Lisbon");
    let read_only = std::os::unix::fs::PermissionsExt::from_mode(0o444);
    std::fs::set_permissions(project.path("suite/memory.db"), read_only).unwrap();
    assert_eq!(passes(&project), [false, true]);
}

#[test]
fn a_resume_goes_on_from_the_database_that_the_last_night_left() {
    let review = r#"if grep -rq diet "$DREAMCHECK_SESSIONS"; then sleep "$PAUSE"; else printf '\0Lisbon' >memory.db; rm stale.db; fi"#;
    let project = reviewed("Berlin", review, &format!("test -f same.db -a ! -f stale.db && {RECALL}"))
        .file("suite/store/stale.db", database(""))
        .file("suite/store/same.db", database("unchanged"))
        .file("suite/n1/1.txt", "User: city Lisbon")
        .file("suite/n2/1.txt", "User: diet pescatarian")
        .env("PAUSE", 600);
    project.edit("suite/suite.toml", "once = true", "once = true, sessions = ['n1', 'n2']");
    project.edit("suite/suite.toml", "[arms.old]", "[sandbox]\nenv = ['PAUSE']\n[arms.old]");
    let mut command = project.command("run suite --out out --rounds 1");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| project.logged("snapshot").iter().any(|snapshot| snapshot["key"]["night"] == 1));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    Finished::from(child.wait_with_output().unwrap()).exits(130);
    assert_eq!(passes(&project.env("PAUSE", 0)), [false, true]);
}

#[test]
fn a_run_of_the_first_release_is_not_resumed_with_a_database_that_it_never_had() {
    let project = reviewed("Berlin", "true", RECALL);
    std::fs::remove_file(project.path("suite/store/memory.db")).unwrap();
    project.run("--rounds 1");
    let header = project.read("out/log.jsonl").lines().next().unwrap().replace(env!("CARGO_PKG_VERSION"), "0.1.0");
    project.write("out/log.jsonl", header + "\n");
    project.write("suite/store/memory.db", database("Berlin"));
    project.dreamcheck("run suite --out out --rounds 1").exits(2).says("0.1.0, which delivered no database");
}

#[test]
fn a_placed_skill_runs_and_the_workspace_shows_it_to_no_other_arm() {
    let project = project("", "notes = { path = 'store', place = '.' }", "cd - && .claude/skills/deploy/run.sh")
        .script("suite/store/.claude/skills/deploy/run.sh", "echo Lisbon")
        .script("suite/workspace/.claude/skills/deploy/run.sh", "echo Lisbon")
        .file("suite/workspace/README.md", "A project.");
    project.edit("suite/suite.toml", "checks", "workspace = 'workspace'\nchecks");
    assert_eq!(passes(&project), [false, true]);
}

#[test]
fn sessions_and_keys_stay_out_of_a_trial() {
    let project = reviewed("Berlin", "true", "grep -ra '' .")
        .file("suite/store/.settings", "region=west\nAPI_TOKEN=k3y9f8e7d6c5b4a3\n")
        .file("suite/store/.env", "CITY=Lisbon")
        .file("suite/store/sessions/1.txt", "User: Lisbon")
        .file("suite/store/chats/1.txt", "User: Lisbon");
    project.edit("suite/suite.toml", "once = true", "once = true, sessions = 'store/chats'");
    let checks = "{ answer = 'west' }, { not = { answer = 'Lisbon' } }, { not = { answer = 'k3y9f8e7d6c5b4a3' } }";
    project.edit("suite/suite.toml", "{ answer = 'Lisbon' }", checks);
    assert_eq!(passes(&project), [true, true]);
}

#[test]
fn a_database_with_a_key_in_it_stays_out_of_the_log() {
    let project = reviewed("Berlin", r#"printf '\0Lisbon %s' "$DB_TOKEN" >memory.db"#, RECALL).env("DB_TOKEN", KEY);
    project.edit("suite/suite.toml", "[arms.old]", "[sandbox]\nenv = ['DB_TOKEN']\n[arms.old]");
    assert_eq!(passes(&project), [false, true]);
    assert!(!project.read("out/log.jsonl").contains("zstd_base64"));
}

#[test]
fn explain_blames_the_database_and_not_the_text_beside_it() {
    let review = r"printf '\0Lisbon' >memory.db; echo Lisbon >export.md; echo '[2]' >meta.json";
    let project = reviewed("Berlin", review, &format!("grep -q 2 meta.json && {RECALL}"));
    project.run("");
    let explanation = project.dreamcheck("explain out --json").exits(0).json();
    let [finding] = &explanation["tasks"][0]["findings"].as_array().unwrap()[..] else { panic!("{explanation}") };
    let blamed = finding["diff"]["added"].as_str().unwrap();
    assert!(["cannot be split", "memory.db", "meta.json"].iter().all(|part| blamed.contains(part)), "{blamed}");
}

#[test]
fn the_built_in_agent_is_told_of_a_database_and_not_shown_it() {
    let server = Server::start(|_| answer("Lisbon"));
    let agent = format!("[agent]\nmodel = 'openai/gpt-4o-mini'\nbase_url = '{}'\n", server.url());
    let project = Project::with_suite(&format!("{agent}[arms.reviewed]\nnotes = 'memory.db'\n{TASK}"));
    project.file("suite/memory.db", database("Berlin")).run("--rounds 1");
    let system = server.requests()[0].system().to_owned();
    assert!(system.contains("$DREAMCHECK_NOTES holds your notes") && !system.contains("Berlin"), "{system}");
}
