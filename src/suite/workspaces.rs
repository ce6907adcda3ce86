//! Tasks' workspaces, and what of the experiment must be kept out of them.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use dreamcheck_sandbox::{LeaveOut, Workspace};

use super::keys::WorkspaceKeys;
use super::schema::{GitTable, ScenarioFile};
use super::toml_file::TomlKey;
use super::used_files::{files_named_in, is_run};
use crate::either::TextOr;
use crate::predicate::Predicate;

/// How far below a workspace's top earlier runs are looked for.
const RUN_DEPTH: usize = 4;

/// Opens each workspace once, however many tasks share it.
pub struct Workspaces {
    /// Left out of any workspace that holds them.
    private: BTreeSet<PathBuf>,
    /// What the suite's checks and reviews are made of. Left out of a workspace that holds the suite itself.
    own: Vec<PathBuf>,
    suite: PathBuf,
    placed: Vec<String>,
    opened: HashMap<(PathBuf, Option<String>), Workspace>,
    pub keys: WorkspaceKeys,
}

impl Workspaces {
    pub fn new(suite: &Path, private: &[PathBuf], own: Vec<PathBuf>, placed: Vec<String>, keys: WorkspaceKeys) -> Self {
        let private = private.iter().cloned().chain([suite.to_owned()]).collect();
        Self { private, own, suite: suite.to_owned(), placed, opened: HashMap::new(), keys }
    }

    /// Takes note of a scenario's own files, before any workspace is opened.
    pub fn keep_out(&mut self, folder: &Path, file: &ScenarioFile) {
        self.private.extend([folder.to_owned(), folder.join("scenario.toml")]);
        let checks = file
            .tasks
            .values()
            .flat_map(|task| task.checks.iter().chain(task.mistakes.values()).chain(&task.source_checks));
        self.own.extend(checks.flat_map(Predicate::scripts).flat_map(|script| files_named_in(script, &self.suite)));
    }

    pub fn open(&mut self, written: &TextOr<GitTable>, folder: &Path, place: &TomlKey) -> Result<Workspace> {
        let (path, rev) = match written {
            TextOr::Text(path) => (place.existing(folder, path)?, None),
            TextOr::Other(GitTable { git, rev }) => {
                (place.existing(folder, git)?, Some(rev.as_deref().unwrap_or("HEAD")))
            }
        };
        let key = (path.clone(), rev.map(str::to_owned));
        if !self.opened.contains_key(&key) {
            let leave_out = LeaveOut { paths: self.left_out_of(&path, path == folder), placed: self.placed.clone() };
            let workspace =
                rev.map_or_else(|| Workspace::folder(&path, &leave_out), |rev| Workspace::git(&path, rev, &leave_out));
            let workspace = workspace.and_then(|workspace| self.keys.with_placeholders(workspace));
            self.opened.insert(key.clone(), place.blame(workspace)?);
        }
        Ok(self.opened[&key].clone())
    }

    fn left_out_of(&self, root: &Path, holds_the_suite: bool) -> Vec<PathBuf> {
        let private = self.private.range(root.to_owned()..).take_while(|path| path.starts_with(root));
        let own = self.own.iter().filter(|path| holds_the_suite && path.starts_with(root));
        let mut paths: Vec<_> = private.chain(own).filter(|path| *path != root).cloned().collect();
        holds_only_runs(root, RUN_DEPTH, &mut paths);
        paths
    }
}

/// Adds the runs under a folder to `found`, with the folders that hold nothing else, so that a new run changes no
/// workspace. Says whether the folder itself is such a one.
fn holds_only_runs(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> bool {
    if is_run(folder) {
        return true;
    }
    let (mut runs, mut others) = (0, 0);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_searched = depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".git";
        if is_searched && holds_only_runs(&entry.path(), depth - 1, found) {
            found.push(entry.path());
            runs += 1;
        } else {
            others += 1;
        }
    }
    runs > 0 && others == 0
}
