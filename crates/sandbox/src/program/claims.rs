//! The files that a suite has a use of its own for: checks, solutions, workspaces, notes and its other commands.
//!
//! These may hold the answers, so a word in a program that happens to match one does not show it to that program.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

use super::script::{Script, is_code, pattern, source_of};
use super::{existing, modules};

#[derive(Clone, Debug, Default)]
pub struct Claims {
    /// The files and folders that the suite's TOML files name.
    named: BTreeSet<PathBuf>,
    /// What those load.
    loaded: BTreeSet<PathBuf>,
}

impl Claims {
    /// Every claim but those of the command line `argv`, and those on a folder that holds one of its `files`.
    pub fn of(suite: &Path, argv: &[String], files: &[PathBuf]) -> Self {
        let (mut claims, own) = (Self::default(), words_in(&format!("{argv:?}")));
        let is_around = |path: &PathBuf| suite.starts_with(path) || files.iter().any(|file| file.starts_with(path));
        let mut pending = Vec::from_iter(settings_in(suite));
        while let Some(file) = pending.pop() {
            let (Some(text), Some(folder)) = (source_of(&file), file.parent()) else { continue };
            let words = words_in(&text);
            let paths = words.difference(&own).flat_map(|word| [folder.join(word), suite.join(word)]);
            for path in paths.filter_map(|path| existing(&path)).filter(|path| !is_around(path)) {
                let scenario = path.join("scenario.toml");
                if claims.named.insert(path) && scenario.is_file() {
                    pending.push(scenario);
                }
            }
        }
        let scripts = Vec::from_iter(claims.named.iter().filter(|path| is_code(path)).cloned());
        claims.loaded = modules::find(&scripts, "", suite, &claims).files;
        claims
    }

    pub fn names(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.named.contains(path))
    }

    pub fn needs(&self, file: &Path) -> bool {
        self.names(file) || self.loaded.contains(file)
    }
}

/// A suite's file may have any name, so every TOML file in its folder is read.
fn settings_in(suite: &Path) -> impl Iterator<Item = PathBuf> {
    let files = WalkDir::new(suite).max_depth(1).into_iter().flatten().map(walkdir::DirEntry::into_path);
    files.filter(|file| file.extension().is_some_and(|ending| ending == "toml") && !file.ends_with("pyproject.toml"))
}

/// The words that may be paths in the suite. A folder's name in a sentence is not one, since a prompt may hold any.
fn words_in(text: &str) -> BTreeSet<String> {
    static SIGNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r#"DREAMCHECK_SUITE[}"'\\]*/([\w./@+-]+)"#, r#"[=\[,]\s*["']([^"'\n]+)["']"#, r"([\w@+-]*[./][\w./@+-]+)"]
            .map(pattern)
    });
    let script = Script::new(text);
    let paths = SIGNS.iter().flat_map(|sign| sign.captures_iter(script.text())).map(|found| found[1].to_owned());
    let imports =
        script.imports().into_iter().filter_map(|import| Some(format!("{}.py", import.path.split('/').next()?)));
    paths.chain(imports).collect()
}
