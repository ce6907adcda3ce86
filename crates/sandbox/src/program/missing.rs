//! What a crash says that its program could not find.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::modules::sources_in;
use super::script::{has_code_ending, pattern};
use super::{Program, existing};

/// How Python, Node, Deno and Ruby miss a module.
static MODULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:No module named|cannot import name|Cannot find (?:module|package)|Module not found|cannot load such file --) ['"]?(?:file://)?([^\s'"]+)"#,
    )
});
/// How a shell, `env` or Python misses a program.
static PROGRAM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"([^\s:]+): command not found|\d: ([^\s:]+): not found|can't open file '([^']+)'"));
/// How anything fails to open a file. Landlock refuses one that other sandboxes leave out.
static UNOPENED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)no such file|not found|permission denied"));

impl Program {
    /// The words in which a program's output plainly says that it lacks a module or a program.
    pub fn lack_told_in(output: &str) -> Option<&str> {
        let lacks = MODULE.find_iter(output).chain(PROGRAM.find_iter(output));
        lacks.max_by_key(regex::Match::start).map(|lack| lack.as_str())
    }

    /// The files of code beside the program, and not known to be part of it, that its output may be missing.
    ///
    /// One that the suite has a use of its own for is left out, since it is hidden on purpose.
    pub fn files_missed_in(&self, output: &str) -> Vec<PathBuf> {
        let modules = Vec::from_iter(MODULE.captures_iter(output).filter_map(|found| Some(found.get(1)?.as_str())));
        let complaints = output.lines().filter(|line| UNOPENED.is_match(line));
        let paths = complaints.flat_map(paths_in).collect_vec();
        if modules.is_empty() && paths.is_empty() {
            return Vec::new();
        }
        let scripts = self.files.iter().filter(|file| has_code_ending(file) && !file.starts_with(&self.suite));
        let folders = scripts.filter_map(|script| script.parent()).chain([&*self.suite]).unique().collect_vec();
        // A shell says which file it could not source, and that need not look like code.
        let sourced = output.lines().filter_map(sourced_in).filter_map(|path| existing(Path::new(path)));
        let sourced = sourced.filter(|file| file.is_file() && folders.iter().any(|folder| file.starts_with(folder)));
        let is_missed = |file: &PathBuf| {
            modules.iter().any(|module| is_module(file, module))
                || paths.iter().any(|path| file.ends_with(relative(path)))
        };
        let missed = folders.iter().flat_map(|folder| sources_in(folder)).filter(is_missed).chain(sourced);
        missed.filter(|file| !self.files.contains(file) && !self.claims.names(file)).unique().collect()
    }
}

fn paths_in(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|c: char| c.is_whitespace() || "'\":,".contains(c));
    words.filter(|word| has_code_ending(Path::new(word)) || word.contains('/') && Path::new(word).file_name().is_some())
}

fn sourced_in(line: &str) -> Option<&str> {
    static SOURCED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\d: (?:\.: cannot open )?(/[^:]+): (?:No such file|Permission denied)"));
    Some(SOURCED.captures(line)?.get(1)?.as_str())
}

/// A path as the end of a real one: `../lib/a.sh` is `lib/a.sh`, and `/suite/bin/../a.sh` is `a.sh`.
fn relative(path: &str) -> &str {
    path.rsplit("./").next().unwrap_or(path)
}

fn is_module(file: &Path, name: &str) -> bool {
    let stem = file.with_extension("");
    let package = stem.parent().filter(|_| stem.ends_with("__init__") || stem.ends_with("index"));
    let names = [relative(name).to_owned(), name.replace('.', "/")];
    [file, &stem]
        .into_iter()
        .chain(package)
        .any(|path| names.iter().any(|name| !name.is_empty() && path.ends_with(name)))
}
