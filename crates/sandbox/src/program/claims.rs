//! The files that a suite has a use of its own for: checks, solutions, workspaces, notes and its other commands.
//!
//! These may hold the answers, so a word in a program that happens to match one does not show it to that program.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::modules;
use super::script::is_code;

#[derive(Clone, Debug, Default)]
pub struct Claims {
    /// The files and folders that the suite names.
    named: BTreeSet<PathBuf>,
    /// What those load.
    loaded: BTreeSet<PathBuf>,
}

impl Claims {
    /// Every claim but those on a folder that holds the suite, or one of the program's `files`.
    pub fn of(suite: &Path, claimed: &[PathBuf], files: &[PathBuf]) -> Self {
        let is_around = |path: &PathBuf| suite.starts_with(path) || files.iter().any(|file| file.starts_with(path));
        let named = claimed.iter().filter_map(|path| super::existing(path)).filter(|path| !is_around(path));
        let mut claims = Self { named: named.collect(), ..Self::default() };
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
