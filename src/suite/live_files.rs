//! The suite's programs, scripts and data. Trials use them in place, so an edit during a run would mix two experiments.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::Suite;
use super::used_files::files_named_in;
use crate::review::Method;

type Version = Option<(SystemTime, u64)>;

pub struct LiveFiles(Vec<(PathBuf, Version)>);

impl LiveFiles {
    /// Files that trials may write themselves are left out, which without a sandbox is all of them.
    pub fn of(suite: &Suite) -> Self {
        let reviews = suite.scenarios[0].arms.iter().filter_map(|arm| arm.review.as_ref());
        let reviewers = reviews
            .filter_map(|review| if let Method::Command(program) = &review.method { Some(program) } else { None });
        let programs = suite.agent.program().into_iter().chain(reviewers).flat_map(|program| program.files().cloned());
        let tasks = suite.scenarios.iter().flat_map(|scenario| &scenario.tasks);
        let scripts = tasks.flat_map(|task| task.check_scripts().chain(task.hooks()));
        let used = |script| files_named_in(script, &suite.folder).chain(suite.helpers_of(script));
        let named: BTreeSet<_> = programs.chain(scripts.flat_map(used)).chain(suite.granted_files()).collect();

        let policy = &suite.sandbox;
        let is_fixed = |path: &PathBuf| {
            !policy.unconfined && !policy.write.iter().chain(&policy.hidden).any(|other| path.starts_with(other))
        };
        let entries = named.iter().filter(|path| path.starts_with(&suite.folder)).flat_map(WalkDir::new).flatten();
        let files = entries.map(walkdir::DirEntry::into_path).filter(|path| path.is_file()).filter(is_fixed);
        Self(files.map(|path| (path.clone(), stamp(&path))).collect())
    }

    /// A file that has been written to since.
    pub fn edited(&self) -> Option<&Path> {
        self.0.iter().find(|(path, before)| stamp(path) != *before).map(|(path, _)| path.as_path())
    }
}

fn stamp(path: &Path) -> Version {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
