//! Claude Code: its settings, its flags and its events.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use dreamcheck_sandbox::{Area, Cell, Command};
use serde_json::{Value, json};

use super::{Launch, Profile, REQUEST_TIMEOUT_MS, TurnResult, project_file};
use crate::agent::Assignment;
use crate::halt::Halt;
use crate::model::Provider;
use crate::record::Ending;
use crate::text;

/// The tools that work inside the trial. Any other that needs permission, such as web search, is refused.
const TOOLS: &[&str] = &["Bash", "Read", "Edit", "Write", "NotebookEdit", "Glob", "Grep", "Agent", "Skill"];
/// What it would load from each folder above the workspace. These are excluded, because they belong to no arm.
const STRAYS: &[&str] = &["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**"];

pub const PROFILE: Profile = Profile {
    title: "Claude Code",
    executable: "claude",
    package: "@anthropic-ai/claude-code",
    api: (Provider::Anthropic, "Anthropic Messages"),
    // "user" is the trial's own configuration folder. "local", which is left out, would be the real user's.
    flags: &[
        "--print",
        "--output-format=stream-json",
        "--verbose",
        "--setting-sources=user,project",
        "--permission-mode=dontAsk",
        "--strict-mcp-config",
    ],
    reserved: &[
        ("--model", "model"),
        ("--max-turns", "max_turns"),
        ("--effort", "effort"),
        ("--append-system-prompt", "system"),
        ("--append-system-prompt-file", "system"),
    ],
    config_variable: "CLAUDE_CONFIG_DIR",
    instructions: "CLAUDE.md",
    project_folder: ".claude/",
    sessions: "projects",
    delegates: &["Agent", "Task"],
    memory_index: Some("MEMORY.md"),
    tool_rounds: None,
    inspect: |options| mcp_servers(options.args, options.suite),
    version_in: |row| row["version"].as_str(),
    project_instructions,
    configure,
    turn: |command, session| command.args(session.map(|id| format!("--resume={id}"))),
    reply,
};

fn project_instructions(cell: &Cell, assignment: Assignment<'_>) -> Vec<String> {
    let mut found: Vec<_> =
        ["CLAUDE.md", ".claude/CLAUDE.md"].iter().filter_map(|path| project_file(cell, path)).collect();
    if found.is_empty() {
        found.extend(project_file(cell, "AGENTS.md"));
    }
    let imports: BTreeSet<_> = (found.iter().flat_map(|text| text.split_whitespace()))
        .filter_map(|word| Some(word.strip_prefix('@')?.trim_start_matches("./").to_owned()))
        .collect();
    let is_standing_rule = |path: &str, text: &str| {
        path.starts_with(".claude/rules/") && path.ends_with(".md") && !text.contains("paths:")
    };
    let placed = assignment.notes.placed.iter();
    let placed = placed.filter(|(path, text)| imports.contains(*path) || is_standing_rule(path, text));
    found.extend(placed.map(|(_, text)| text.to_string()));
    found
}

fn configure(launch: &Launch<'_>) -> Result<Command> {
    let Launch { installed, cell, .. } = launch;
    let workspace = cell.path(Area::Workspace);
    let strays = workspace.ancestors().skip(1).flat_map(|folder| STRAYS.iter().map(|name| folder.join(name)));
    let servers = installed.inspected.iter().map(|server| format!("mcp__{server}"));
    let settings = json!({
        "autoMemoryDirectory": launch.memory,
        "claudeMdExcludes": strays.collect::<Vec<_>>(),
        "disableAllHooks": true,
        "permissions": { "allow": TOOLS.iter().map(|&tool| tool.to_owned()).chain(servers).collect::<Vec<_>>() },
    });
    launch.write("settings.json", &settings.to_string())?;

    let mut command = (launch.command())
        .args([format!("--max-turns={}", launch.max_turns)])
        .args(installed.effort().map(|effort| format!("--effort={effort}")))
        .env("CLAUDE_CODE_TMPDIR", cell.path(Area::Home))
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
        // It would otherwise change to another model after a refusal or an overload.
        .env("CLAUDE_CODE_NO_MODEL_FALLBACK", "1")
        .env("CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK", "1");
    if !launch.system.is_empty() {
        command = command.args(["--append-system-prompt-file"]).args([launch.write("system.txt", launch.system)?]);
    }
    Ok(match launch.model {
        // Its own retries are off, because the gateway retries with the trial's clock stopped.
        Some((model, _)) => (command.args([format!("--model={model}")]))
            .env("CLAUDE_CODE_MAX_RETRIES", "0")
            .env("API_TIMEOUT_MS", REQUEST_TIMEOUT_MS.to_string()),
        None => command,
    })
}

fn reply(events: &[Value]) -> Option<Result<TurnResult, Halt>> {
    let result = events.iter().rfind(|event| event["type"] == "result")?;
    let denied = result["permission_denials"].as_array().into_iter().flatten();
    let denied: BTreeSet<_> = denied.filter_map(|denial| denial["tool_name"].as_str()).collect();
    let warn = |tool| format!("Claude Code was not permitted a call of {tool}; see --allowedTools for [agent] args");
    Some(ending(result).map(|ending| TurnResult {
        answer: if ending == Ending::Finished { result["result"].as_str().map(Into::into) } else { None },
        session: result["session_id"].as_str().map(Into::into),
        warnings: denied.into_iter().map(warn).collect(),
        ending,
    }))
}

/// Several fields are read, because an API error, a refusal and the output limit share one subtype and reason.
fn ending(result: &Value) -> Result<Ending, Halt> {
    let said = result["result"].as_str().or(result["errors"][0].as_str()).or(result["subtype"].as_str());
    let cause = format!("Claude Code says: {}", text::excerpt(said.unwrap_or_default(), 300));
    match result["terminal_reason"].as_str() {
        _ if result["is_error"] != true => Ok(Ending::Finished),
        _ if result["subtype"] == "error_max_turns" => Ok(Ending::OutOfTurns),
        _ if result["stop_reason"] == "refusal" => Ok(Ending::Failed("the model refused".into())),
        Some("prompt_too_long" | "blocking_limit" | "budget_exhausted") => Ok(Ending::Failed(cause)),
        _ if cause.contains("output token maximum") => Ok(Ending::Failed(cause)),
        _ if matches!(result["api_error_status"].as_u64(), Some(401 | 403)) => Err(Halt::Fatal(cause)),
        _ => Err(Halt::Error(cause)),
    }
}

/// The servers in each `--mcp-config`. They are needed because a permission for MCP tools must name their server.
fn mcp_servers(args: &[String], suite: &Path) -> Result<Vec<String>> {
    let mut servers = Vec::new();
    let mut flag = "";
    for argument in args {
        let mut value = argument.as_str();
        if argument.starts_with('-') {
            (flag, value) = argument.split_once('=').unwrap_or((argument, ""));
        }
        if flag == "--mcp-config" && !value.is_empty() {
            let is_inline = value.trim_start().starts_with('{');
            let config = if is_inline { value.to_owned() } else { text::read(&suite.join(value))? };
            let config: Value = serde_json::from_str(&config).context("what --mcp-config names is not JSON")?;
            let names = config["mcpServers"].as_object().into_iter().flat_map(|servers| servers.keys());
            servers.extend(names.map(|name| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")));
        }
    }
    Ok(servers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_notes_can_cause_is_a_failure() {
        let ending = |reason: &str, more: Value| {
            let mut result = json!({ "subtype": "success", "is_error": true, "terminal_reason": reason });
            result.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            ending(&result)
        };
        assert_eq!(ending("completed", json!({ "is_error": false })), Ok(Ending::Finished));
        assert_eq!(ending("max_turns", json!({ "subtype": "error_max_turns" })), Ok(Ending::OutOfTurns));
        let too_long = "API Error: Claude's response exceeded the 128000 output token maximum.";
        for (reason, more) in [
            ("prompt_too_long", json!({ "api_error_status": 400 })),
            ("api_error", json!({ "stop_reason": "refusal" })),
            ("api_error", json!({ "result": too_long })),
        ] {
            assert!(matches!(ending(reason, more), Ok(Ending::Failed(_))));
        }
        assert!(matches!(ending("api_error", json!({ "api_error_status": 529 })), Err(Halt::Error(_))));
        assert!(matches!(ending("api_error", json!({ "result": "Connection error." })), Err(Halt::Error(_))));
        assert!(matches!(ending("api_error", json!({ "api_error_status": 401 })), Err(Halt::Fatal(_))));
    }

    #[test]
    fn servers_are_found_in_every_spelling_of_the_flag() {
        let config = |name: &str| json!({ "mcpServers": { name: {} } }).to_string();
        let args =
            ["--mcp-config", &config("a"), &config("b.c"), "--add-dir", "x", &format!("--mcp-config={}", config("d"))];
        assert_eq!(mcp_servers(&args.map(String::from), Path::new("")).unwrap(), ["a", "b_c", "d"]);
    }
}
