//! Which changes are only caches, and so leave a folder `unchanged`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use dreamcheck_sandbox::{CellFiles, ChangeKind};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use itertools::Itertools;

use crate::record::SavedChange;
use crate::text;

/// The caches that running a test leaves, which count as ignored even in a workspace with no `.gitignore`.
const CACHES: &[&str] = &["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"];

/// Folders that builds write to again and again. They count as caches if git ignores them.
const OUTPUTS: &[&str] = &["build", "coverage", "dist", "next", "out", "target", "tox"];

/// The workspace's `.gitignore` files as they were at the start, so that an agent cannot hide a change by adding to them.
pub struct Ignored<'a> {
    files: &'a CellFiles,
    by_folder: HashMap<PathBuf, Gitignore>,
}

impl<'a> Ignored<'a> {
    pub fn in_workspace(files: &'a CellFiles) -> Self {
        Self { files, by_folder: HashMap::new() }
    }

    /// Only what lies below `named` can be a cache, since naming an ignored path is asking about it. An ignored file that
    /// was there before, such as `.env` or a database, is no cache unless its folder is known for one.
    pub fn is_cache(&mut self, saved: &SavedChange, named: &Path) -> bool {
        let (path, is_new) = (Path::new(&saved.change.path), saved.change.kind == ChangeKind::Added);
        let below: Vec<_> = path.ancestors().take_while(|inner| *inner != named).collect();
        let may_be_one = is_new || below.iter().skip(1).any(|folder| is_generated(folder));
        below.iter().any(|inner| {
            CACHES.iter().any(|cache| inner.ends_with(cache)) || may_be_one && self.is_ignored(inner, *inner != path)
        })
    }

    fn is_ignored(&mut self, path: &Path, is_folder: bool) -> bool {
        let mut nearest_first = path.ancestors().skip(1).map(|folder| {
            let rules = self.by_folder.entry(folder.to_owned()).or_insert_with(|| rules_in(self.files, folder));
            let verdict = rules.matched(path.strip_prefix(folder).unwrap_or(path), is_folder);
            (!verdict.is_none()).then(|| verdict.is_ignore())
        });
        nearest_first.find_map(|verdict| verdict) == Some(true)
    }
}

/// Whether the folder is named like one that tools fill, and would fill again.
pub fn is_generated(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.contains("cache") || OUTPUTS.contains(&name.trim_start_matches('.'))
}

fn rules_in(files: &CellFiles, folder: &Path) -> Gitignore {
    let read = |name| Some(text::decode_lossy(&files.original(&folder.join(name).to_string_lossy()).ok()??.bytes));
    let mut rules = GitignoreBuilder::new(".");
    for line in [".git/info/exclude", ".gitignore"].into_iter().filter_map(read).join("\n").lines() {
        // Git too passes over a line that is no pattern.
        rules.add_line(None, line).ok();
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
