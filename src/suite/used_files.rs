//! The suite's own files that its scripts and trials use in place.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use dreamcheck_sandbox::Program;
use walkdir::{DirEntry, WalkDir};

use super::Suite;
use crate::record::{LOG_FILE, LOG_START};
use crate::secrets;

const VARIABLE: &str = "DREAMCHECK_SUITE";
/// What tools make in a suite. It differs between two checkouts of one suite, so it is no part of the experiment.
const GENERATED: [&str; 6] = ["__pycache__", ".pytest_cache", "node_modules", "site-packages", ".git", ".DS_Store"];

impl Suite {
    /// The files that a script uses without naming them: the code that its files load, and the data that code names.
    pub(super) fn helpers_of(&self, script: &str) -> BTreeSet<PathBuf> {
        if !script.contains(VARIABLE) {
            return BTreeSet::new();
        }
        let named = Vec::from_iter(files_named_in(script, &self.folder));
        let mut helpers = self.own_files_under(&Program::used_by(script, &named, VARIABLE, &self.folder));
        helpers.retain(|file| !named.iter().any(|named| file.starts_with(named)));
        helpers
    }

    /// The files that `[sandbox] read` shows to trials.
    pub(super) fn granted_files(&self) -> BTreeSet<PathBuf> {
        self.own_files_under(&self.sandbox.read)
    }

    /// The suite's folder is never taken whole, since reports and the logs of jobs are written there too.
    fn own_files_under<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> BTreeSet<PathBuf> {
        let apart = self.inputs_and_runs.iter().chain(&self.sandbox.write);
        let apart = Vec::from_iter(apart.filter(|other| !self.folder.starts_with(other)));
        let is_own = |entry: &DirEntry| {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
            let is_made = entry.file_type().is_dir() && (is_run(path) || path.join("pyvenv.cfg").exists());
            let is_local = is_made || GENERATED.contains(&&*name) || secrets::is_env_file(&name);
            !is_local && !apart.iter().any(|other| path.starts_with(other))
        };
        let is_inside = |path: &&PathBuf| {
            path.starts_with(&self.folder)
                && **path != self.folder
                && !path.ancestors().take_while(|folder| *folder != self.folder).any(is_run)
        };
        let walks = paths.into_iter().filter(is_inside).map(WalkDir::new);
        let entries = walks.flat_map(|walk| walk.into_iter().filter_entry(is_own)).flatten();
        entries.map(DirEntry::into_path).filter(|path| path.is_file()).collect()
    }
}

pub fn is_run(folder: &Path) -> bool {
    let mut start = [0; LOG_START.len()];
    let log = folder.join(LOG_FILE);
    log.is_file() && File::open(log).and_then(|mut log| log.read_exact(&mut start)).is_ok() && start == LOG_START
}

/// The suite's files and folders that a script may use: those that it names, if it reaches into the suite at all.
pub fn files_named_in<'a>(script: &'a str, suite: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
    let words = script.split(|c: char| c.is_whitespace() || "\"';|&()<>=".contains(c));
    let changes_folder = script.contains("cd ") || script.contains(" -C ");
    let mut follows_variable = false;
    let named = words.filter_map(move |word| {
        let after_variable = word.split_once(VARIABLE).map(|(_, rest)| rest.trim_start_matches('}'));
        let rest = after_variable.or((follows_variable && word.starts_with('/')).then_some(word));
        follows_variable = after_variable == Some("");
        rest.map(|rest| rest.trim_start_matches('/')).or((changes_folder && script.contains(VARIABLE)).then_some(word))
    });
    let is_inside = |path: &&Path| {
        path.file_name().is_some()
            && path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    };
    named.map(Path::new).filter(is_inside).map(|path| suite.join(path)).filter(|path| path.exists())
}
