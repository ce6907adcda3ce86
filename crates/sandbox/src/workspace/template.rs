//! A workspace's pristine copy in the scratch folder. Trials start from this, so that all start alike even if the
//! original is edited during the run, and none ever touches the original.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::io::{Read, Write};
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Workspace, WorkspaceSource};
use crate::editable;
use crate::git::{self, Tracked};
use crate::limits::MIB;
use crate::tree::{self, FILE_TIME, Stamp};

/// A workspace this large is overlaid, because a copy for each worker costs too much. A smaller one is copied, because
/// an overlay needs a new supervisor for each trial.
const LARGE_ENTRIES: usize = 20_000;
const LARGE_BYTES: u64 = 256 * MIB;
/// Git LFS never writes a longer pointer.
const LONGEST_POINTER: u64 = 1024;

pub struct Template {
    pub root: PathBuf,
    entries: BTreeMap<PathBuf, Stamp>,
    /// About how much disk a copy takes.
    pub bytes: u64,
    /// The folders that Python imports the original from.
    pub import_folders: BTreeSet<PathBuf>,
}

impl Template {
    pub fn make(workspace: &Workspace, root: PathBuf) -> Result<Self> {
        fs::create_dir(&root)?;
        let entries = match &*workspace.source {
            WorkspaceSource::Folder { root: original, entries, fresh_history } => {
                let all: Vec<_> = entries.iter().map(|(path, stamp)| (path.as_path(), stamp)).collect();
                copy_all(original, &root, &all)
                    .with_context(|| format!("cannot copy the workspace {}", original.display()))?;
                let rewritten = rewrite(workspace, &root)?;
                if *fresh_history {
                    with_history(&root, false)?
                } else {
                    entries.iter().cloned().chain(rewritten).collect()
                }
            }
            WorkspaceSource::Git { repository, files } => {
                check_out(repository, files, &root)
                    .with_context(|| format!("cannot check out {}", repository.display()))?;
                rewrite(workspace, &root)?;
                with_history(&root, true)?
            }
        };
        let bytes = entries.values().map(|stamp| stamp.size.next_multiple_of(4096)).sum();
        let (_, original) = workspace.identity();
        let import_folders = if entries.is_empty() { BTreeSet::new() } else { editable::folders_in(&original) };
        Ok(Self { root, entries, bytes, import_folders })
    }

    pub fn is_large(&self) -> bool {
        self.entries.len() >= LARGE_ENTRIES || self.bytes >= LARGE_BYTES
    }

    pub fn get(&self, path: &Path) -> Option<&Stamp> {
        self.entries.get(path)
    }

    pub fn link_targets(&self, path: &Path) -> Vec<PathBuf> {
        let links = self.under(path).filter(|(_, stamp)| stamp.kind.is_symlink()).map(|(link, _)| link);
        let target = |link| Some(self.root.join(link).canonicalize().ok()?.strip_prefix(&self.root).ok()?.to_owned());
        links.chain([path]).filter_map(target).collect()
    }

    /// The path and all that lies under it, each folder before its contents.
    pub fn under<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Stamp)> {
        let from_there = self.entries.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        from_there.map(|(inner, stamp)| (inner.as_path(), stamp)).take_while(move |(inner, _)| inner.starts_with(path))
    }
}

/// Copies entries, each folder listed before its contents. A folder that is there already gets its mode and time back.
pub fn copy_all(from: &Path, to: &Path, entries: &[(&Path, &Stamp)]) -> io::Result<()> {
    let (folders, files): (Vec<_>, Vec<_>) = entries.iter().copied().partition(|(_, stamp)| stamp.kind.is_dir());
    for (path, _) in &folders {
        fs::create_dir_all(to.join(path))?;
    }
    tree::in_parallel(&files, |(path, stamp)| {
        tree::copy(&from.join(path), &to.join(path), stamp).map_err(|error| tree::naming(path, error))
    })?;
    // Folders get their time and mode last, since filling one changes the time and may need more rights than the mode.
    for (path, stamp) in folders.iter().rev() {
        let folder = File::open(to.join(path))?;
        folder.set_modified(stamp.modified)?;
        folder.set_permissions(Permissions::from_mode(stamp.mode))?;
    }
    Ok(())
}

/// Gives files the other contents that the workspace has for them, and keeps their modes and times.
fn rewrite(workspace: &Workspace, root: &Path) -> io::Result<Vec<(PathBuf, Stamp)>> {
    let mut rewritten = Vec::new();
    for (path, bytes) in &*workspace.contents {
        let Some(original) = Stamp::at(&root.join(path)) else { continue };
        // The file is made anew, since it may be one that cannot be written to.
        fs::remove_file(root.join(path))?;
        let mut file = File::create_new(root.join(path))?;
        file.write_all(bytes)?;
        file.set_permissions(Permissions::from_mode(original.mode))?;
        file.set_modified(original.modified)?;
        rewritten.push((path.clone(), Stamp::of(&file.metadata()?)));
    }
    Ok(rewritten)
}

fn check_out(repository: &Path, files: &[Tracked], root: &Path) -> Result<()> {
    let mut links = Vec::new();
    git::read(repository, files, |file, content| {
        let path = root.join(&file.path);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        if file.is_link() {
            let mut target = Vec::new();
            content.read_to_end(&mut target)?;
            links.push((target, path));
            return Ok(());
        }
        let mut copy = File::options().write(true).create_new(true).mode(file.mode & 0o777).open(path)?;
        let mut start = Vec::new();
        content.take(LONGEST_POINTER).read_to_end(&mut start)?;
        match git::large_file(&repository.join(&file.submodule), &start) {
            Some(large) => io::copy(content, &mut io::sink()).and(io::copy(&mut File::open(large)?, &mut copy))?,
            None => io::copy(&mut start.chain(content), &mut copy)?,
        };
        Ok(copy.set_modified(*FILE_TIME)?)
    })?;
    // Links are made last, so that no file is written through one.
    Ok(links.iter().try_for_each(|(target, path)| std::os::unix::fs::symlink(OsStr::from_bytes(target), path))?)
}

/// Starts a history in `root` and lists all that is there afterwards.
fn with_history(root: &Path, ignored_too: bool) -> Result<BTreeMap<PathBuf, Stamp>> {
    git::start_history(root, ignored_too).context("cannot give the workspace a fresh git history")?;
    let mut entries = BTreeMap::new();
    let visit = |path: &Path, metadata: &fs::Metadata| {
        entries.insert(path.to_owned(), Stamp::of(metadata));
        true
    };
    tree::walk(root, visit, |_, error| Err(error))?;
    Ok(entries)
}
