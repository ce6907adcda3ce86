//! Codex: its configuration, its flags and its events.

use anyhow::Result;
use dreamcheck_sandbox::{Cell, Command};
use serde_json::{Value, json};

use super::{Launch, Profile, REQUEST_TIMEOUT_MS, TurnResult, project_file, rows};
use crate::agent::Assignment;
use crate::halt::Halt;
use crate::model::Provider;
use crate::record::Ending;
use crate::text;

/// Codex reads a subscription login only from a file, whose content the user passes in under this name.
const LOGIN_VARIABLE: &str = "CODEX_AUTH_JSON";
/// The endings that notes can cause are known by these words, because its events have no error codes.
const FAILURES: &[&str] = &["context window", "max_output_tokens", "content_filter"];

pub const PROFILE: Profile = Profile {
    title: "Codex",
    executable: "codex",
    package: "@openai/codex",
    api: (Provider::OpenAi, "OpenAI Responses"),
    flags: &["exec", "--json", "--skip-git-repo-check"],
    reserved: &[("--model", "model"), ("-m", "model")],
    config_variable: "CODEX_HOME",
    instructions: "AGENTS.md",
    project_folder: ".agents/",
    sessions: "sessions",
    delegates: &["spawn_agent"],
    memory_index: None,
    tool_rounds: Some(tool_rounds),
    inspect: |options| Ok(Vec::from_iter(login(options.passed_in))),
    version_in: |row| row["payload"]["cli_version"].as_str(),
    project_instructions,
    configure,
    turn,
    reply,
};

/// The content of its `auth.json`.
fn login(passed_in: &[String]) -> Option<String> {
    passed_in.iter().find(|name| *name == LOGIN_VARIABLE).and_then(|name| std::env::var(name).ok())
}

fn project_instructions(cell: &Cell, _: Assignment<'_>) -> Vec<String> {
    project_file(cell, "AGENTS.override.md").or_else(|| project_file(cell, "AGENTS.md")).into_iter().collect()
}

fn configure(launch: &Launch<'_>) -> Result<Command> {
    let mut config = json!({
        "approval_policy": "never",
        // The trial is confined already, and Codex's own sandbox cannot start inside that one.
        "sandbox_mode": "danger-full-access",
        // Nothing is loaded from above the workspace.
        "project_root_markers": [],
        // A login shell resets PATH, and so loses the user's toolchains.
        "allow_login_shell": false,
        "web_search": "disabled",
        "analytics": { "enabled": false },
        "features": {
            "memories": false,
            "plugins": false,
            "apps": false,
            "hooks": false,
            "unbounded_connection_retries": false,
        },
    });
    if !launch.system.is_empty() {
        config["developer_instructions"] = launch.system.into();
    }
    if let Some(effort) = launch.installed.effort() {
        config["model_reasoning_effort"] = effort.into();
    }
    if let Some((model, gateway)) = launch.model {
        config["model"] = model.into();
        config["model_provider"] = "gateway".into();
        // Its own retries are off, because the gateway retries with the trial's clock stopped.
        config["model_providers"]["gateway"] = json!({
            "name": "gateway",
            "base_url": format!("{}/v1", gateway.url()),
            "env_key": "OPENAI_API_KEY",
            "wire_api": "responses",
            "request_max_retries": 0,
            "stream_max_retries": 0,
            "stream_idle_timeout_ms": REQUEST_TIMEOUT_MS,
        });
    } else if let Some(login) = launch.installed.inspected.first() {
        launch.write("auth.json", login)?;
    }
    launch.write("config.toml", &toml::to_string(&config)?)?;
    Ok(launch.command())
}

fn turn(command: Command, session: Option<&str>) -> Command {
    // `--color` is here to end any list of values that the suite's arguments left open.
    command.args(["--color=never"]).args(session.into_iter().flat_map(|id| ["resume", id])).args(["-"])
}

fn reply(events: &[Value]) -> Option<Result<TurnResult, Halt>> {
    let last = events.iter().rfind(|event| event["type"] == "turn.completed" || event["type"] == "turn.failed")?;
    if last["type"] == "turn.failed" {
        let cause = format!("Codex says: {}", text::excerpt(last["error"]["message"].as_str()?, 300));
        return Some(match cause {
            _ if FAILURES.iter().any(|words| cause.contains(words)) => Ok(Ending::Failed(cause).into()),
            _ if cause.contains("401 Unauthorized") => Err(Halt::Fatal(cause)),
            _ => Err(Halt::Error(cause)),
        });
    }
    let message = events.iter().map(|event| &event["item"]).rfind(|item| item["type"] == "agent_message");
    Some(Ok(TurnResult {
        answer: Some(message.and_then(|message| message["text"].as_str()).unwrap_or_default().into()),
        session: events.iter().find_map(|event| event["thread_id"].as_str()).map(Into::into),
        ..Ending::Finished.into()
    }))
}

/// Counts each group of calls that has outputs as one reply, since a reply's calls are all saved before their outputs.
fn tool_rounds(session: &[u8]) -> u32 {
    let latest_first = rows(session).rev().take_while(|row| row["payload"]["type"] != "task_started");
    let (mut rounds, mut answered) = (0, false);
    for row in latest_first.filter(|row| row["type"] == "response_item") {
        let kind = row["payload"]["type"].as_str().unwrap_or_default();
        if kind.ends_with("_output") {
            answered = true;
        } else if kind.ends_with("_call") && std::mem::take(&mut answered) {
            rounds += 1;
        }
    }
    rounds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_notes_can_cause_is_a_failure() {
        let failing = |message| reply(&[json!({ "type": "turn.failed", "error": { "message": message } })]).unwrap();
        for message in [
            "Codex ran out of room in the model's context window.",
            "Incomplete response returned, reason: max_output_tokens",
        ] {
            assert!(matches!(failing(message), Ok(TurnResult { ending: Ending::Failed(_), .. })));
        }
        assert!(matches!(failing("Quota exceeded. Check your plan and billing details."), Err(Halt::Error(_))));
        assert!(matches!(failing("unexpected status 401 Unauthorized: bad key"), Err(Halt::Fatal(_))));
    }

    #[test]
    fn parallel_calls_are_one_round_and_each_user_turn_starts_afresh() {
        let rounds = |kinds: &str| {
            let row = |kind| format!("{}\n", json!({ "type": "response_item", "payload": { "type": kind } }));
            tool_rounds(kinds.split(' ').map(row).collect::<String>().as_bytes())
        };
        assert_eq!(rounds("f_call f_call f_call_output f_call_output message"), 1);
        assert_eq!(rounds("f_call f_call_output reasoning f_call f_call_output f_call"), 2);
        assert_eq!(rounds("f_call f_call_output task_started message"), 0);
    }
}
