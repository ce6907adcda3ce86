//! `dreamcheck init`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::project::{Project, counts};
use crate::support::server::{Server, answer, bash};

const TOKEN: &str = "ghp_0123456789abcdefghijklmnopqrstuvwxyz";

/// A project on whose `PATH` there are only a few tools, and the agents that a test puts in `bin/`.
fn without_agents() -> Project {
    let project = Project::default();
    let bin = project.path("bin");
    fs::create_dir(&bin).unwrap();
    for tool in ["bash", "git", "touch", "cat", "ls"] {
        symlink(which::which(tool).unwrap().canonicalize().unwrap(), bin.join(tool)).unwrap();
    }
    project.env("PATH", bin.display())
}

fn real_path(project: &Project, path: &str) -> String {
    project.path(path).canonicalize().unwrap().display().to_string()
}

fn git(project: &Project, args: &str) -> String {
    project.git("my_app", args.split(' '))
}

fn commit_all(project: &Project) {
    for args in ["init -q", "add -A", "commit -qm start"] {
        git(project, args);
    }
}

/// Where Claude Code keeps what it knows of `my_app`.
fn claude_folder(project: &Project, config: &str) -> String {
    format!("{config}/projects/{}", real_path(project, "my_app").replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
}

fn claude_session(folder: &str, prompts: &[&str]) -> String {
    let row = |prompt| format!("{}\n", json!({"type": "user", "cwd": folder, "message": {"content": prompt}}));
    prompts.iter().map(row).collect()
}

fn rollout(folder: &str, prompt: &str) -> String {
    let message = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": prompt}]});
    let meta = json!({"type": "session_meta", "payload": {"id": prompt, "cwd": folder}});
    format!("{meta}\n{}\n", json!({"type": "response_item", "payload": message}))
}

fn claude_project() -> Project {
    let project = without_agents().file("my_app/CLAUDE.md", "Deploy to us-east-1.\n").file("my_app/main.py", "");
    commit_all(&project);
    let (kept, app) = (claude_folder(&project, "../home/.claude"), real_path(&project, "my_app"));
    let (asked, secret) = ("Deploy the \"orders\" service.", format!("Log in with {TOKEN} now."));
    project
        .file(&format!("{kept}/memory/MEMORY.md"), "- [Tests](tests.md)\n")
        .file(&format!("{kept}/memory/tests.md"), "Run make test.\n")
        .file(&format!("{kept}/a.jsonl"), claude_session(&app, &["Explain the cache to me.", asked]))
        .file(&format!("{kept}/b.jsonl"), claude_session(&app, &[asked, &secret, "yes"]))
        .file(&format!("{kept}/c.jsonl"), claude_session(&app.replace("my_app", "my-app"), &["Another project."]))
        .file(&format!("{kept}/empty.jsonl"), "")
}

fn suite_at(project: &Project, folder: &str) -> Value {
    toml::from_str(&project.read(&format!("{folder}/suite.toml"))).unwrap()
}

#[test]
fn the_starter_is_sound_and_runs() {
    let project = Project::default();
    project.dreamcheck("init suite --model anthropic/claude-haiku-4-5").exits(0).says("Next: dreamcheck check suite");
    project.dreamcheck("check suite").exits(0).says("the solution passes 2 of 2 tasks");
    let server = Server::start(|request| match request.tool_results() {
        0 if request.system().contains("website") => bash("bin/site prune 60"),
        _ => answer(r#"{"changes": []}"#),
    });
    assert_eq!(counts(&project.run(&format!("--rounds 1 --base-url {}", server.url())), "old"), [1, 1, 0]);
}

#[test]
fn an_example_is_the_shipped_suite_with_its_modes_and_takes_a_model() {
    let files = |root: &Path| {
        let files = WalkDir::new(root).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
        let described = files.filter(|file| file.is_file()).map(|file| {
            let is_executable = file.metadata().unwrap().permissions().mode() & 0o100 != 0;
            (file.strip_prefix(root).unwrap().to_owned(), is_executable, fs::read_to_string(&file).unwrap())
        });
        described.collect::<Vec<_>>()
    };
    for name in ["deploy-assistant", "pitfalls"] {
        let project = Project::default();
        project.dreamcheck(&format!("init copy --example {name}")).exits(0);
        assert_eq!(
            files(&project.path("copy")),
            files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tasks").join(name))
        );
        project.dreamcheck(&format!("init hosted --example {name} --model openai/gpt-4.1")).exits(0);
        assert_eq!(suite_at(&project, "hosted")["agent"]["model"], "openai/gpt-4.1");
    }
}

#[test]
fn nothing_is_overwritten_or_half_written() {
    let project = Project::default().file("a/suite.toml", "mine").file("b/notes/own.md", "mine").file("c/README", "");
    project.dreamcheck("init a").exits(2).says("a/suite.toml");
    project.dreamcheck("init b").exits(2).says("b/notes");
    project.dreamcheck("init c/README").exits(2).says("is a file");
    assert_eq!([project.everything_in("a"), project.everything_in("b")], ["mine", "mine"]);
    project.dreamcheck("init c").exits(0);
}

#[test]
fn a_claude_code_project_becomes_a_suite_that_git_cannot_leak() {
    let project = claude_project();
    let said = project.dreamcheck("init my_app/evals --from my_app").exits(0);
    let said = said.says("auto-memory, 2 files").says("the latest 2 of 3 from Claude Code").says("empty.jsonl");
    said.says("`claude` is not on PATH").says("Next: dreamcheck check my_app/evals");

    let suite = suite_at(&project, "my_app/evals");
    let notes = json!([{"path": "snapshot/notes/CLAUDE.md", "place": "CLAUDE.md"}, "snapshot/notes/memory"]);
    assert_eq!([&suite["arms"]["old"]["notes"], &suite["arms"]["reviewed"]["notes"]], [&notes, &notes]);
    let commit = git(&project, "rev-parse HEAD");
    assert_eq!(suite["tasks"]["replace-me"]["workspace"], json!({"git": "..", "rev": commit.trim()}));
    let text = project.read("my_app/evals/suite.toml");
    let suggestions: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("# prompt = ")).collect();
    assert_eq!(suggestions, ["'Deploy the \"orders\" service.'  # asked 2 times", "\"Explain the cache to me.\""]);

    let everything = project.everything_in("my_app/evals");
    assert!(!everything.contains(TOKEN) && !everything.contains("Another project"));
    assert_eq!(git(&project, "status --porcelain --untracked-files=all"), "?? evals/suite.toml\n");
    project.dreamcheck("check my_app/evals").exits(0).says("this placeholder tests no memory");
}

#[test]
fn git_ignores_a_run_but_not_the_files_beside_one() {
    let project =
        Project::with_regions("[tasks.deploy]\nprompt = 'Which region?'\nchecks = [{ answer = 'eu-west-1' }]")
            .file("my_app/notes.md", "Mine.");
    git(&project, "init -q");
    project.dreamcheck("run suite --rounds 1 --out my_app/first").exits(0);
    assert_eq!(git(&project, "status --porcelain --untracked-files=all"), "?? notes.md\n");
    project.dreamcheck("run suite --rounds 1 --out my_app").exits(0);
    assert!(!project.path("my_app/.gitignore").exists());
}

#[test]
fn further_work_on_the_project_does_not_block_a_resume() {
    let project = claude_project();
    project.dreamcheck("init suite --from my_app").exits(0);
    let server = Server::start(|_| answer(r#"{"changes": []}"#));
    let flags = format!("--rounds 1 --base-url {}", server.url());
    project.run(&flags);
    let kept = claude_folder(&project, "../home/.claude");
    for path in ["my_app/CLAUDE.md", "my_app/main.py", &format!("{kept}/memory/tests.md"), &format!("{kept}/a.jsonl")] {
        project.write(path, "changed");
    }
    commit_all(&project);
    project.run(&flags);
}

#[test]
fn an_installed_agent_is_used_if_it_can_speak_to_the_model() {
    let project = claude_project().script("bin/claude", "echo 2.0.0");
    project.dreamcheck("init a --from my_app --sessions 1").exits(0).says("the latest 1 of 3");
    assert_eq!(suite_at(&project, "a")["agent"], json!({"cli": "claude-code", "model": "anthropic/claude-haiku-4-5"}));
    project.dreamcheck("check a").exits(1).says("Claude Code exited with status 0 before it began");
    project.dreamcheck("init b --from my_app --model ollama/small").exits(0).says("cannot use that model");
    assert_eq!(suite_at(&project, "b")["agent"], json!({"model": "ollama/small"}));
}

#[test]
fn the_agents_folders_can_be_moved() {
    let project = without_agents().file("my_app/AGENTS.md", "Use make.\n");
    let app = real_path(&project, "my_app");
    let packed = zstd::encode_all(rollout(&app, "An archived request.").as_bytes(), 1).unwrap();
    let (codex, claude) = (project.path("codex"), project.path("claude"));
    let project = project
        .file("codex/sessions/2026/03/09/rollout-a.jsonl", rollout(&app, "Run the migration."))
        .file("codex/sessions/2026/03/09/rollout-b.jsonl", rollout(&format!("{app}2"), "Another project."))
        .file("codex/archived_sessions/rollout-c.jsonl.zst", packed)
        .env("CODEX_HOME", codex.display())
        .env("CLAUDE_CONFIG_DIR", claude.display());
    project.dreamcheck("init a --from my_app").exits(0).says("the latest 2 of 2 from Codex").says("AGENTS.md");
    let sessions = project.everything_in("a/snapshot/sessions");
    assert!(sessions.contains("An archived request.") && !sessions.contains("Another project."));
    project.dreamcheck("check a").exits(0).says("openai/");

    project.write(&format!("{}/a.jsonl", claude_folder(&project, "claude")), claude_session(&app, &["Hello there."]));
    project.dreamcheck("init b --from my_app").exits(0).says("2 from Codex and 1 from Claude Code").says("AGENTS.md");
}

#[test]
fn a_trial_finds_neither_the_original_store_nor_a_secret() {
    for is_tracked in [false, true] {
        let project = without_agents()
            .file("my_app/agent-memory/index.md", "See notes/deploy.md\n")
            .file("my_app/agent-memory/notes/deploy.md", "Use us-east-1.\n")
            .file("my_app/agent-memory/sessions/monday.txt", "User: Use eu-west-1 from now on.\n")
            .file("my_app/main.py", "");
        if is_tracked {
            commit_all(&project);
        }
        project.write("my_app/.env", "KEY=1");
        project.dreamcheck("init my_app/evals --from my_app").exits(0).says("1 in agent-memory");
        assert!(!project.everything_in("my_app/evals/snapshot/notes").contains("eu-west-1"));
        let solution = "test -f main.py -a ! -e .env -a ! -e agent-memory -a ! -e evals && touch replace-me.txt";
        project.edit("my_app/evals/suite.toml", "touch replace-me.txt", solution);
        project.dreamcheck("check my_app/evals").exits(0).says("the solution passes 1 of 1");
    }
}

#[test]
fn a_stores_sessions_go_by_their_own_order_and_not_by_when_they_were_checked_out() {
    let project = without_agents().file("app/agent-memory/index.md", "Nothing yet.\n");
    for number in (1..=11).rev() {
        project.write(&format!("app/agent-memory/sessions/s{number}.txt"), format!("Session {number}."));
    }
    project.dreamcheck("init suite --from app --sessions 2").exits(0).says("the latest 2 of 11");
    let copies = ["1-s10.txt", "2-s11.txt"].map(|name| project.read(&format!("suite/snapshot/sessions/{name}")));
    assert_eq!(copies, ["Session 10.", "Session 11."]);
}

#[test]
fn codex_takes_an_override_in_place_of_the_usual_file() {
    let project = without_agents().file("app/AGENTS.md", "Use make.").file("app/AGENTS.override.md", "Use just.");
    project.dreamcheck("init suite --from app").exits(0);
    assert_eq!(project.everything_in("suite/snapshot/notes"), "Use just.");
}

#[test]
fn a_dreaming_brain_store_gives_its_notes_and_sessions() {
    let session =
        json!({"id": "s-1", "source": "a.txt", "text": "User: Send the weekly report.", "capturedAt": "2026"});
    let state = json!({"version": 1, "revision": 1, "sessions": {"s-1": session}, "notes": {}, "proposals": {},
                       "processed": [], "history": []});
    let project = without_agents().file("app/brain/state.json", state.to_string()).file("app/brain/profile.md", "Hi.");
    for (suite, from) in [("a", "app"), ("b", "app/brain")] {
        project.dreamcheck(&format!("init {suite} --from {from}")).exits(0).says("the dreaming-brain store brain");
        assert!(project.read(&format!("{suite}/suite.toml")).contains("# prompt = \"Send the weekly report.\""));
        project.dreamcheck(&format!("check {suite}")).exits(0);
    }
    assert!(suite_at(&project, "b")["tasks"]["replace-me"]["workspace"].is_null());
}

#[test]
fn notes_alone_are_reviewed_against_practice() {
    let project = without_agents().file("my_app/AGENTS.md", "Use make.\n");
    symlink("AGENTS.md", project.path("my_app/CLAUDE.md")).unwrap();
    project.dreamcheck("init my_app --from my_app").exits(0).says("practice");
    assert_eq!(suite_at(&project, "my_app")["arms"]["old"]["notes"].as_array().unwrap().len(), 1);
    project.dreamcheck("check my_app").exits(0);
}

#[test]
fn a_folder_with_nothing_to_find_says_where_it_looked() {
    let project = without_agents().file("my_app/main.py", "");
    project.dreamcheck("init suite --from my_app").exits(2).says("found no notes or sessions").says("home/.codex");
    project.dreamcheck("init suite --from missing").exits(2).says("cannot find missing");
    assert!(!project.path("suite").exists());
}
