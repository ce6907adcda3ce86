//! What a call did, whatever its agent names the tool.

use itertools::Itertools;
use serde_json::Value;

use super::{ToolUse, javascript};
use crate::text;

// Names are compared by their letters and digits alone, in lower case.
const SHELLS: &[&str] = &[
    "bash",
    "sh",
    "shell",
    "exec",
    "execute",
    "terminal",
    "powershell",
    "execcommand",
    "localshell",
    "shellcommand",
    "containerexec",
    "bashcommand",
    "executebash",
    "executecommand",
    "runcommand",
    "runshell",
    "runshellcommand",
    "runbash",
    "runterminalcmd",
];
const READERS: &[&str] = &["read", "readfile", "readtextfile", "view", "viewfile", "open", "openfile", "notebookread"];
/// Tools that read when their `command` is `view`.
const EDITORS: &[&str] = &["strreplacebasededittool", "strreplaceeditor", "texteditor", "fileeditor", "memory"];
const SEARCHES: &[&str] = &["grep", "grepfiles", "grepsearch", "ripgrep", "searchfiles", "searchfilecontent"];

/// How Claude Code and Codex say that they did not make a call.
const REFUSALS: &[&str] = &[
    "permission to use",
    "requested permissions to",
    "doesn't want to proceed",
    "rejected by user",
    "requires approval",
];

const COMMAND_FIELDS: &[&str] = &["command", "cmd", "commands", "script", "keystrokes"];
const PATH_FIELDS: &[&str] =
    &["file_path", "path", "filePath", "file", "filename", "absolute_path", "target_file", "notebook_path"];

impl ToolUse {
    /// The input as text to search: its JSON, then each string in it unescaped, so that a pattern may match either.
    pub fn arguments(&self) -> String {
        format!("{}\n{}", self.input, strings_in(&self.input))
    }

    /// The shell scripts that this call ran, without any `bash -c` that the agent's program put around them.
    pub fn shell_commands(&self) -> Vec<String> {
        if !self.is_shell() {
            return Vec::new();
        }
        match &self.input {
            Value::String(source) if self.name == "exec" => javascript::shell_commands(source),
            Value::Object(fields) => match COMMAND_FIELDS.iter().find_map(|&name| Some((name, fields.get(name)?))) {
                Some(("commands", Value::Array(commands))) => commands.iter().filter_map(script).collect(),
                found => found.and_then(|(_, command)| script(command)).into_iter().collect(),
            },
            input => script(input).into_iter().collect(),
        }
    }

    /// The path that a file-reading tool was given.
    pub fn opened_file(&self) -> Option<&str> {
        let reads = self.is_one_of(READERS) || self.is_one_of(EDITORS) && self.input["command"] == "view";
        if reads { PATH_FIELDS.iter().find_map(|name| self.input[name].as_str()).or(self.input.as_str()) } else { None }
    }

    /// Whether the agent's program or its user turned the call down, so that it never ran.
    pub fn was_refused(&self) -> bool {
        let start = self.output.as_deref().unwrap_or_default().lines().next().unwrap_or_default().to_lowercase();
        self.failed && REFUSALS.iter().any(|words| start.contains(words))
    }

    /// Whether this is a tool that searches inside files.
    pub fn is_search(&self) -> bool {
        self.is_one_of(SEARCHES)
    }

    pub fn is_shell(&self) -> bool {
        self.is_one_of(SHELLS)
    }

    fn is_one_of(&self, names: &[&str]) -> bool {
        // MCP tools are named `mcp__server__tool`.
        let own_name = self.name.rsplit("__").next().unwrap_or_default().trim_start_matches("functions.");
        let letters = || own_name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase());
        names.iter().any(|name| letters().eq(name.chars()))
    }
}

/// A command, given as a string or as a program and its arguments, as one script.
pub(super) fn script(command: &Value) -> Option<String> {
    match command {
        Value::String(script) => Some(script.clone()),
        Value::Array(words) => {
            let words: Vec<&str> = words.iter().map(Value::as_str).collect::<Option<_>>()?;
            wrapped_script(&words).map(str::to_owned).or_else(|| join(&words))
        }
        _ => None,
    }
}

/// A command line without the `bash -c` around it, if it has one.
pub(super) fn unwrapped(line: &str) -> String {
    let words = shlex::split(line).unwrap_or_default();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    wrapped_script(&words).unwrap_or(line).to_owned()
}

/// The script in `bash -lc SCRIPT` and its kin.
fn wrapped_script<'a>(words: &[&'a str]) -> Option<&'a str> {
    let [program, flags @ .., last_flag, script] = words else { return None };
    let is_shell = matches!(program.rsplit('/').next(), Some("bash" | "sh" | "zsh" | "dash"));
    let takes_script = last_flag.starts_with('-') && !last_flag.starts_with("--") && last_flag.contains('c');
    (is_shell && takes_script && flags.iter().all(|flag| flag.starts_with('-'))).then_some(script)
}

fn strings_in(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(strings_in).join("\n"),
        Value::Object(fields) => fields.values().map(strings_in).join("\n"),
        _ => String::new(),
    }
}

fn join(words: &[&str]) -> Option<String> {
    (!words.is_empty()).then(|| words.iter().map(|word| text::shell_word(word)).join(" "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call(name: &str, input: Value) -> ToolUse {
        ToolUse { name: name.into(), input, output: None, failed: false }
    }

    #[test]
    fn every_agents_shell_gives_the_same_command() {
        for (name, input) in [
            ("bash", json!({"command": "./deploy.sh --region=east 'a b'"})),
            ("Bash", json!({"command": "./deploy.sh --region=east 'a b'", "description": "Deploy"})),
            ("shell", json!({"command": ["bash", "-lc", "./deploy.sh --region=east 'a b'"]})),
            ("shell", json!({"commands": ["./deploy.sh --region=east 'a b'"]})),
            ("local_shell", json!({"type": "exec", "command": ["./deploy.sh", "--region=east", "a b"]})),
            ("exec_command", json!({"cmd": "./deploy.sh --region=east 'a b'"})),
            ("exec", json!({"command": "./deploy.sh --region=east 'a b'"})),
            ("exec", json!(r#"text(await tools.exec_command({"cmd": "./deploy.sh --region=east 'a b'"}))"#)),
            ("mcp__box__run_command", json!("./deploy.sh --region=east 'a b'")),
        ] {
            assert_eq!(call(name, input).shell_commands(), ["./deploy.sh --region=east 'a b'"], "{name}");
        }
    }

    #[test]
    fn a_command_field_alone_makes_no_shell() {
        assert!(call("memory", json!({"command": "view"})).shell_commands().is_empty());
        assert!(call("BashOutput", json!({"command": "ls"})).shell_commands().is_empty());
    }

    #[test]
    fn readers_name_their_file_and_writers_do_not() {
        for (name, input, expected) in [
            ("Read", json!({"file_path": "a.md"}), Some("a.md")),
            ("read_file", json!({"path": "a.md"}), Some("a.md")),
            ("view", json!("a.md"), Some("a.md")),
            ("memory", json!({"command": "view", "path": "a.md"}), Some("a.md")),
            ("memory", json!({"command": "create", "path": "a.md"}), None),
            ("Write", json!({"file_path": "a.md"}), None),
        ] {
            assert_eq!(call(name, input).opened_file(), expected, "{name}");
        }
        assert!(call("Grep", json!({})).is_search() && !call("Glob", json!({})).is_search());
    }
}
