//! The paths that a suite has a use of its own for. They may hold the answers, so they are kept from its commands.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use dreamcheck_sandbox::Program;
use regex::Regex;
use toml::Value;

use super::toml_file::TomlFile;

/// All that the suites in a folder name, but for what the command line `argv` names too.
pub fn claimed_in(suite: &Path, argv: &[String]) -> Vec<PathBuf> {
    let own = BTreeSet::from_iter(argv.iter().flat_map(|word| paths_in(word)));
    // A suite's file may have any name, so every TOML file in its folder is read.
    let files = fs::read_dir(suite).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_suite =
        |file: &PathBuf| file.extension().is_some_and(|ending| ending == "toml") && !file.ends_with("pyproject.toml");
    let suites = Vec::from_iter(files.filter(is_suite).filter_map(|file| read(&file)));
    let scenarios = suites.iter().filter_map(|(_, table)| table.get("scenarios")).flat_map(strings_in);
    let scenarios = Vec::from_iter(scenarios.filter_map(|folder| read(&suite.join(folder).join("scenario.toml"))));

    let mut claimed = BTreeSet::new();
    for (folder, table) in suites.iter().chain(&scenarios) {
        let words = BTreeSet::from_iter(strings_in(table).into_iter().flat_map(paths_in));
        claimed.extend(words.difference(&own).flat_map(|word| [folder.join(word), suite.join(word)]));
    }
    claimed.into_iter().collect()
}

fn read(file: &Path) -> Option<(PathBuf, Value)> {
    let source = TomlFile::read(file).ok()?;
    let table = source.parse().ok()?;
    Some((source.folder, table))
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Table(table) => table.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

/// A value, and its words that may be paths. A folder's name in a sentence is not one, since a prompt may hold any.
fn paths_in(text: &str) -> impl Iterator<Item = String> {
    static SIGNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r#"DREAMCHECK_SUITE[}"']*/([\w./@+-]+)"#, r#"[=\[,]\s*["']([^"'\n]+)["']"#, r"([\w@+-]*[./][\w./@+-]+)"]
            .map(|sign| Regex::new(sign).expect("a valid pattern"))
    });
    let words = SIGNS.iter().flat_map(|sign| sign.captures_iter(text)).map(|found| found[1].to_owned());
    words.chain([text.to_owned()]).chain(Program::imports_in(text))
}

/// Finds one of the suite's commands.
pub fn program(argv: &[String], suite: &Path) -> anyhow::Result<Program> {
    Program::resolve_among(argv, suite, &claimed_in(suite, argv))
}
