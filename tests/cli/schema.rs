//! `dreamcheck schema`, `dreamcheck completions` and `--help`.

use std::fs;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::project::Project;

/// Whether the schema describes every key in `value`, at any depth.
fn describes(root: &Value, schema: &Value, value: &Value) -> bool {
    if let Some(reference) = schema["$ref"].as_str() {
        return describes(root, root.pointer(&reference[1..]).unwrap(), value);
    }
    if let Some(options) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        return options.iter().any(|option| describes(root, option, value));
    }
    let part = |schema: &Value, value| schema.is_object() && describes(root, schema, value);
    match value {
        Value::Object(fields) => fields
            .iter()
            .all(|(key, value)| part(schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]), value)),
        Value::Array(items) => items.iter().all(|item| part(&schema["items"], item)),
        _ => true,
    }
}

#[test]
fn the_schema_describes_every_key_of_the_shipped_suites() {
    let project = Project::default();
    for args in ["init a", "init b --example deploy-assistant", "init c --example pitfalls"] {
        project.dreamcheck(args).exits(0);
    }
    let schema = project.dreamcheck("schema").exits(0).json();
    let files = WalkDir::new(project.path("")).into_iter().map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = files.filter(|file| file.extension().is_some_and(|extension| extension == "toml")).collect();
    assert!(files.len() > 20);
    for file in files {
        let written: Value = toml::from_str(&fs::read_to_string(&file).unwrap()).unwrap();
        assert!(describes(&schema, &schema, &written), "{}", file.display());
    }
    assert!(!describes(&schema, &schema, &json!({"tasks": {"t": {"checks": [{"not": {"anwser": "x"}}]}}})));
}

#[test]
fn completions_know_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        Project::default().dreamcheck(&format!("completions {shell}")).exits(0).says("check").says("no-early-stop");
    }
}

#[test]
fn every_command_has_examples() {
    let project = Project::default();
    let help = project.dreamcheck("--help").exits(0).says("Examples:").stdout;
    let commands = help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let commands = commands.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<_> = commands.filter(|command| !matches!(*command, "" | "help")).collect();
    assert!(commands.contains(&"init"));
    for command in commands {
        project.dreamcheck(&format!("{command} --help")).exits(0).says(&format!("Examples: dreamcheck {command}"));
    }
}
