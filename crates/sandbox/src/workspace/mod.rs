//! The files that a trial starts with: described once, copied once into a template, and from there to each cell.

mod template;
mod working_copy;

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

pub(super) use self::template::Template;
pub(super) use self::working_copy::WorkingCopy;
pub use self::working_copy::{ChangeKind, Changes, FileChange};
use super::git::{self, Tracked};
use super::probe::CANARY_PREFIX;
use super::tree::{self, Stamp};
use crate::digest::Digest;

/// What must not be copied into a workspace.
#[derive(Clone, Debug, Default)]
pub struct LeaveOut {
    /// The suite's own files, notes, sessions and runs.
    pub paths: Vec<PathBuf>,
    /// What any arm places, relative to the workspace.
    pub placed: Vec<String>,
}

impl LeaveOut {
    /// The paths to leave out that lie under `root`, relative to `root`.
    fn under(&self, root: &Path) -> Vec<PathBuf> {
        let relative = |path: PathBuf| Some(path.strip_prefix(root).ok()?.to_owned());
        let mut left_out = Vec::new();
        for path in &self.paths {
            let spellings = [Some(path.clone()), tree::in_real_folder(path), path.canonicalize().ok()];
            left_out.extend(spellings.into_iter().flatten().filter_map(relative));
        }
        for path in self.placed.iter().map(Path::new) {
            left_out.push(path.components().filter(|&part| part != Component::CurDir).collect());
            // A link's target goes too: CLAUDE.md often leads to AGENTS.md, which would give every arm the same notes.
            if root.join(path).is_symlink() {
                left_out.extend(root.join(path).canonicalize().ok().and_then(relative));
            }
        }
        left_out.retain(|path| path.file_name().is_some());
        left_out
    }
}

/// A description of the files that a trial starts with. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Workspace {
    source: Arc<WorkspaceSource>,
    /// Files that a trial finds with other contents than their own.
    contents: Arc<BTreeMap<PathBuf, Vec<u8>>>,
    digest: Digest,
}

#[derive(Debug)]
enum WorkspaceSource {
    Folder { root: PathBuf, entries: Vec<(PathBuf, Stamp)>, fresh_history: bool },
    Git { repository: PathBuf, files: Vec<Tracked> },
}

impl Workspace {
    pub fn empty() -> Self {
        let source = WorkspaceSource::Folder { root: PathBuf::new(), entries: Vec::new(), fresh_history: false };
        Self { contents: Arc::default(), source: Arc::new(source), digest: Digest::of(["empty"]) }
    }

    /// A folder, with its modes, times and links. If its git history could hold something that is left out, or lies
    /// elsewhere as a worktree's does, a fresh history takes its place.
    pub fn folder(path: &Path, leave_out: &LeaveOut) -> Result<Self> {
        let cannot_read = || format!("cannot read the workspace {}", path.display());
        let root = path.canonicalize().with_context(cannot_read)?;
        ensure!(root.is_dir(), "the workspace {} is not a folder", path.display());
        let left_out = leave_out.under(&root);
        let could_leak = |history: &Path, is_folder: bool| {
            let repository = history.parent().unwrap_or(history);
            !is_folder || left_out.iter().any(|path| path.starts_with(repository))
        };
        let fresh_history =
            Stamp::at(&root.join(".git")).is_some_and(|stamp| could_leak(".git".as_ref(), stamp.kind.is_dir()));

        let mut entries = Vec::new();
        let visit = |path: &Path, metadata: &Metadata| {
            let name = path.file_name().unwrap_or_default();
            let keep = (metadata.is_dir() || metadata.is_file() || metadata.is_symlink())
                && !left_out.iter().any(|left_out| left_out.as_os_str() == path.as_os_str())
                && !name.as_bytes().starts_with(CANARY_PREFIX.as_bytes())
                && (name != ".git" || !could_leak(path, metadata.is_dir()));
            if keep {
                entries.push((path.to_owned(), Stamp::of(metadata)));
            }
            keep
        };
        tree::walk(&root, visit, |path, error| Err(tree::naming(path, error))).with_context(cannot_read)?;
        entries.sort_by(|(left, _), (right, _)| left.as_os_str().cmp(right.as_os_str()));

        let parts = tree::in_parallel(&entries, |(path, stamp)| {
            // `.git` is left out of the fingerprint, because even `git status` rewrites files there.
            if path.iter().any(|part| part == ".git") {
                return Ok(None);
            }
            let content = tree::content(&root.join(path), stamp).map_err(|error| tree::naming(path, error))?;
            Ok(Some((Digest::of([path.as_os_str().as_bytes()]), content)))
        });
        let parts: Vec<_> = parts.with_context(cannot_read)?.into_iter().flatten().collect();
        let digest = Digest::of_value(&(parts, root.join(".git").exists()));
        Ok(Self {
            contents: Arc::default(),
            source: Arc::new(WorkspaceSource::Folder { root, entries, fresh_history }),
            digest,
        })
    }

    /// The files that a revision tracks, as the one commit of a fresh history.
    pub fn git(repo: &Path, rev: &str, leave_out: &LeaveOut) -> Result<Self> {
        let repository =
            repo.canonicalize().with_context(|| format!("cannot find the repository {}", repo.display()))?;
        let left_out = leave_out.under(&repository);
        let mut files = git::list(&repository, rev, Path::new(""))?;
        files.retain(|file| !left_out.iter().any(|left_out| file.path.starts_with(left_out)));
        let parts = files.iter().flat_map(|file| {
            [file.path.as_os_str().as_bytes().to_vec(), format!("{:o} {}", file.mode, file.object).into_bytes()]
        });
        Ok(Self {
            contents: Arc::default(),
            digest: Digest::of(parts),
            source: Arc::new(WorkspaceSource::Git { repository, files }),
        })
    }

    /// The regular files that `is_wanted` chooses by their paths, or that a link which it chooses leads to, with
    /// their own contents.
    pub fn read(&self, is_wanted: impl Fn(&Path) -> bool) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let mut read = Vec::new();
        match &*self.source {
            WorkspaceSource::Folder { root, entries, .. } => {
                let real_root = root.canonicalize()?;
                let links = entries.iter().filter(|(path, stamp)| !stamp.kind.is_file() && is_wanted(path));
                let linked: Vec<_> = links.filter_map(|(path, _)| root.join(path).canonicalize().ok()).collect();
                let is_wanted = |path| is_wanted(path) || linked.iter().any(|target| *target == real_root.join(path));
                for (path, _) in entries.iter().filter(|(path, stamp)| stamp.kind.is_file() && is_wanted(path)) {
                    read.push((path.clone(), fs::read(root.join(path)).map_err(|error| tree::naming(path, error))?));
                }
            }
            WorkspaceSource::Git { repository, files } => {
                let wanted: Vec<_> =
                    files.iter().filter(|file| !file.is_link() && is_wanted(&file.path)).cloned().collect();
                git::read(repository, &wanted, |file, content| {
                    let mut bytes = Vec::new();
                    content.read_to_end(&mut bytes)?;
                    read.push((file.path.clone(), bytes));
                    Ok(())
                })?;
            }
        }
        Ok(read)
    }

    /// The same workspace, with other contents in some of its files. A history that has one of them gives way to a fresh
    /// one. The fingerprint stays that of the original.
    pub fn with_contents(self, contents: BTreeMap<PathBuf, Vec<u8>>) -> Self {
        let source = match &*self.source {
            WorkspaceSource::Folder { root, entries, fresh_history: false }
                if root.join(".git").exists() && git::has_ever_tracked(root, contents.keys()) =>
            {
                let entries = entries.iter().filter(|(path, _)| !path.starts_with(".git")).cloned().collect();
                Arc::new(WorkspaceSource::Folder { root: root.clone(), entries, fresh_history: true })
            }
            _ => self.source,
        };
        Self { source, contents: Arc::new(contents), ..self }
    }

    /// Fingerprints the names and contents, and nothing that differs from one checkout to the next.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Equal for workspaces that can share a template. Folders with the same files may still differ in their history.
    pub(super) fn identity(&self) -> (Digest, PathBuf) {
        let (WorkspaceSource::Folder { root, .. } | WorkspaceSource::Git { repository: root, .. }) = &*self.source;
        (self.digest, root.clone())
    }
}
