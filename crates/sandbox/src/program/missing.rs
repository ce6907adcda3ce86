//! What a crash says that its program could not find.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::modules::sources_in;
use super::script::{is_code, pattern};
use super::{Program, existing};

/// How Python, Node, Deno and Ruby miss a module.
static MODULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        "(?:No module named|cannot import name|Cannot find (?:module|package)|Module not found|cannot load such file --)",
        r#" ['"]?(?:file://)?([^\s'"]+)"#
    ))
});
/// How a shell, `env`, Python or Node misses a program.
static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\S+: command not found|(?:\d|exec): \S+: not found|(?:env: \S+|\d: \S+\.sh): No such file",
        r"|can't open file \S+|spawn\w* \S+ ENOENT"
    ))
});
/// How anything fails to open a file. Landlock refuses one that other sandboxes leave out.
static UNOPENED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)no such file|not found|permission denied"));
/// How a shell fails to source a file, which need not look like code.
static SOURCED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\d: (?:\.: cannot open )?(/[^:\n]+): (?:No such file|Permission denied)"));

impl Program {
    /// The words in which a program's output plainly says that it lacks a module or a program.
    pub fn lack_told_in(output: &str) -> Option<&str> {
        let lacks = MODULE.find_iter(output).chain(PROGRAM.find_iter(output));
        lacks.max_by_key(regex::Match::start).map(|lack| lack.as_str())
    }

    /// The code beside the program that its output may be missing: each file, with the path that would show it.
    ///
    /// What the suite has a use of its own for is hidden on purpose, and is left out unless the program sources it.
    pub fn files_missed_in(&self, output: &str) -> Vec<(PathBuf, PathBuf)> {
        let scripts = self.files.iter().filter(|file| is_code(file));
        let homes = scripts.filter_map(|script| script.parent()).chain([&*self.suite]).unique().collect_vec();
        let beside = |path: &str| {
            let files = homes.iter().filter_map(|home| existing(&home.join(path)));
            files.filter(|file| file.is_file() && homes.iter().any(|home| file.starts_with(home))).collect_vec()
        };
        let is_named = |file: &PathBuf| file.file_name().is_some_and(|name| self.mentions(&name.to_string_lossy()));
        let sourced =
            captures(&SOURCED, output).flat_map(beside).filter(|file| !self.claims.names(file) || is_named(file));
        let words = output
            .lines()
            .filter(|line| UNOPENED.is_match(line))
            .flat_map(|line| line.split([' ', '\'', '"', ':', ',']));
        let unopened = words.flat_map(beside).filter(|file| is_code(file) && !self.claims.names(file));
        let modules = captures(&MODULE, output).unique().cartesian_product(&homes).flat_map(|(name, home)| {
            let files = sources_in(home).filter(|file| !self.claims.names(file));
            files.filter_map(move |file| Some((file.clone(), module_around(&file, home, name)?.to_owned())))
        });
        let missed = sourced.chain(unopened).map(|file| (file.clone(), file)).chain(modules);
        let missed = missed.filter(|(file, _)| !self.files.contains(file)).unique();
        missed.map(|(file, shown)| (file, self.name_of(&shown).to_owned())).collect()
    }
}

fn captures<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = &'a str> {
    pattern.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// The file itself, or the package under `home` that it is in, if that is the module of this name.
fn module_around<'a>(file: &'a Path, home: &Path, name: &str) -> Option<&'a Path> {
    let names = [name.rsplit("./").next().unwrap_or(name).to_owned(), name.replace('.', "/")];
    let has_name = |path: &Path| names.iter().any(|name| !name.is_empty() && path.ends_with(name));
    file.ancestors().take_while(|path| *path != home).find(|path| has_name(path) || has_name(&path.with_extension("")))
}
