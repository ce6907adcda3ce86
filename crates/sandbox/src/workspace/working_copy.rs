//! One cell's workspace, and how it differs from the template.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use itertools::Itertools;

use super::template::{Template, copy_all};
use crate::FileData;
use crate::digest::Digest;
use crate::pool::lock;
use crate::tree::{self, Stamp};

/// This file never counts as a change, because even `git status` rewrites it.
const GIT_INDEX: &str = ".git/index";

/// How much of what a setup wrote is kept, to show later what the agent changed in it.
const MARKED_BYTES: u64 = 8 << 20;

/// How a workspace differs from its marked state. Each list is in order of path.
#[derive(Debug, Default)]
pub struct Changes {
    pub files: Vec<FileChange>,
    /// The folders that were removed, and the empty ones that were added, which `files` does not imply.
    pub folders: Vec<FileChange>,
}

/// A file or link in the workspace that is not as it was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Removed,
}

/// The paths that may differ from the template, each with what is there now.
type Touched = BTreeMap<PathBuf, Option<Stamp>>;

/// A file as it was at the mark.
struct Marked {
    stamp: Stamp,
    /// Absent if it could not be read.
    digest: Option<Digest>,
    /// Absent for a link, and past [`MARKED_BYTES`].
    file: Option<FileData>,
}

enum Backing {
    /// Every entry as it was when copied, by its path.
    Copy(HashMap<OsString, Stamp>),
    /// The overlay's upper folder, which holds all that was touched.
    Overlay(PathBuf),
}

pub struct WorkingCopy {
    pub root: PathBuf,
    template: Arc<Template>,
    backing: Backing,
    /// What differed from the template at the mark.
    marked: Mutex<BTreeMap<PathBuf, Option<Marked>>>,
}

impl WorkingCopy {
    /// A copy that is yet to be made, by [`WorkingCopy::refresh`].
    pub fn new(root: PathBuf, template: Arc<Template>) -> Self {
        Self { root, template, backing: Backing::Copy(HashMap::new()), marked: Mutex::default() }
    }

    pub fn overlaid(root: PathBuf, upper: PathBuf, template: Arc<Template>) -> Self {
        Self { root, template, backing: Backing::Overlay(upper), marked: Mutex::default() }
    }

    pub fn template(&self) -> &Template {
        &self.template
    }

    pub fn is_of(&self, template: &Arc<Template>) -> bool {
        Arc::ptr_eq(&self.template, template)
    }

    /// The disk that it takes before the trial has done anything.
    pub fn bytes(&self) -> u64 {
        if matches!(self.backing, Backing::Copy(_)) { self.template.bytes } else { 0 }
    }

    /// Makes it equal to the template. If it is a copy of that template already, only what was touched is restored.
    pub fn refresh(&mut self, template: Arc<Template>) -> io::Result<()> {
        self.marked = Mutex::default();
        if let Backing::Copy(copied) = &self.backing {
            let worth_mending = self.is_of(&template) && !copied.is_empty();
            self.template = Arc::clone(&template);
            if !worth_mending || self.mend().is_err() {
                tree::make_empty(&self.root)?;
                self.backing = Backing::Copy(HashMap::new());
                self.restore(template.under("".as_ref()).collect())?;
            }
        }
        tree::reset_time(&self.root)
    }

    fn mend(&mut self) -> io::Result<()> {
        // A link in the workspace's place must not be followed.
        if !tree::is_folder(&self.root) {
            return Err(io::ErrorKind::NotFound.into());
        }
        fs::set_permissions(&self.root, Permissions::from_mode(tree::FOLDER_MODE))?;
        let touched = self.touched();
        // The deepest paths go first, so that none leads through a link that took a folder's place.
        for (path, now) in touched.iter().rev() {
            let is_folder = |stamp: &Stamp| stamp.kind.is_dir();
            let stays = self.template.get(path).is_some_and(is_folder) && now.as_ref().is_some_and(is_folder);
            if now.is_some() && !stays {
                tree::remove(&self.root.join(path))?;
            }
        }
        // Each path's folder is restored too, because restoring the path changes the folder's time.
        let paths: BTreeSet<&Path> = touched.keys().flat_map(|path| path.ancestors().take(2)).collect();
        let template = Arc::clone(&self.template);
        self.restore(paths.into_iter().filter_map(|path| Some((path, template.get(path)?))).collect())
    }

    /// Copies entries from the template and records their new stamps.
    fn restore(&mut self, entries: Vec<(&Path, &Stamp)>) -> io::Result<()> {
        copy_all(&self.template.root, &self.root, &entries)?;
        if let Backing::Copy(copied) = &mut self.backing {
            let stamp = |(path, _): &(&Path, _)| Some((path.as_os_str().to_owned(), Stamp::at(&self.root.join(path))?));
            copied.extend(entries.iter().filter_map(stamp));
        }
        Ok(())
    }

    fn touched(&self) -> Touched {
        match &self.backing {
            Backing::Copy(copied) => self.touched_in_copy(copied),
            Backing::Overlay(upper) => self.touched_in_overlay(upper),
        }
    }

    fn touched_in_copy(&self, copied: &HashMap<OsString, Stamp>) -> Touched {
        let mut touched = Touched::new();
        let mut found = HashSet::with_capacity(copied.len());
        // The root is checked first, since a trial can remove its workspace or put a link in its place.
        if tree::is_folder(&self.root) {
            tree::walk_readable(&self.root, |path, metadata| {
                let (before, now) = (copied.get_key_value(path.as_os_str()), Stamp::of(metadata));
                found.extend(before.map(|(path, _)| path));
                if before.is_none_or(|(_, before)| *before != now) {
                    touched.insert(path.to_owned(), Some(now));
                }
                true
            });
        }
        if found.len() < copied.len() {
            touched.extend(copied.keys().filter(|path| !found.contains(path)).map(|path| (path.into(), None)));
        }
        touched
    }

    /// Looks only into the folders that the upper layer has, so the cost follows the changes and not the workspace.
    fn touched_in_overlay(&self, upper: &Path) -> Touched {
        let mut touched = Touched::new();
        let mut folders = Vec::new();
        tree::walk_readable(upper, |path, metadata| {
            // The stamp comes from the merged folder, because in the upper layer a removed entry is a whiteout file.
            let now = Stamp::at(&self.root.join(path));
            if metadata.is_dir() {
                folders.push(path.to_owned());
            } else {
                touched.extend(self.template.under(path).map(|(inner, _)| (inner.to_owned(), None)));
            }
            touched.insert(path.to_owned(), now);
            true
        });
        // Listings are compared too, since a folder that was removed and made again is opaque and has no whiteouts.
        for folder in folders {
            let names = |root: &Path| -> BTreeSet<OsString> {
                tree::entries(&root.join(&folder)).map(|entry| entry.file_name()).collect()
            };
            if self.template.get(&folder).is_some_and(|stamp| stamp.kind.is_dir()) {
                for name in names(&self.template.root).difference(&names(&self.root)) {
                    touched.extend(self.template.under(&folder.join(name)).map(|(inner, _)| (inner.to_owned(), None)));
                }
            }
        }
        touched
    }

    pub fn mark(&self) {
        let mut room = MARKED_BYTES;
        let mut mark = |path: &Path, stamp: Stamp| {
            let path = self.root.join(path);
            let bytes = (stamp.kind.is_file() && stamp.size <= room / 4).then(|| fs::read(&path).ok()).flatten();
            room -= bytes.as_ref().map_or(0, |_| stamp.size);
            let file = bytes.map(|bytes| FileData::new(bytes, stamp.mode));
            Marked { stamp, digest: tree::content(&path, &stamp).ok(), file }
        };
        // The files nearest the top get the room first, since installed packages lie deeper.
        let touched = self.touched().into_iter().sorted_by_key(|(path, _)| path.iter().count());
        let marked = touched.map(|(path, now)| (now.filter(is_file).map(|stamp| mark(&path, stamp)), path));
        *lock(&self.marked) = marked.map(|(marked, path)| (path, marked)).collect();
    }

    /// The file at the mark, unless it was as in the template.
    pub fn marked_file(&self, path: &Path) -> Option<io::Result<Option<FileData>>> {
        let kept = |marked: &Marked| marked.file.clone().ok_or_else(|| io::Error::other("it was not kept"));
        Some(lock(&self.marked).get(path)?.as_ref().map(kept).transpose())
    }

    pub fn changes(&self) -> Changes {
        let marked = lock(&self.marked);
        let mut touched = self.touched();
        // Marked paths are compared too: a file that setup made and the agent removed differs only from the mark.
        for path in marked.keys() {
            touched.entry(path.clone()).or_insert(None);
        }
        touched.remove(Path::new(GIT_INDEX));
        let change = |path: &Path, kind| FileChange { path: path.to_string_lossy().into_owned(), kind };
        let mut changes = Changes::default();
        for (path, now) in &touched {
            let kind = self.compare(path, marked.get(path), now.filter(is_file));
            changes.files.extend(kind.map(|kind| change(path, kind)));
            let was_folder = match self.template.get(path) {
                Some(stamp) => stamp.kind.is_dir(),
                None => marked.get(path).is_some_and(Option::is_none),
            };
            match now {
                None if was_folder => changes.folders.push(change(path, ChangeKind::Removed)),
                Some(now)
                    if now.kind.is_dir() && !was_folder && tree::entries(&self.root.join(path)).next().is_none() =>
                {
                    changes.folders.push(change(path, ChangeKind::Added));
                }
                _ => {}
            }
        }
        changes
    }

    fn compare(&self, path: &Path, marked: Option<&Option<Marked>>, now: Option<Stamp>) -> Option<ChangeKind> {
        let before = match marked {
            Some(marked) => marked.as_ref().map(|marked| marked.stamp),
            None => self.template.get(path).copied().filter(is_file),
        };
        let (before, now) = match (before, now) {
            (None, None) => return None,
            (None, Some(_)) => return Some(ChangeKind::Added),
            (Some(_), None) => return Some(ChangeKind::Removed),
            (Some(before), Some(now)) => (before, now),
        };
        let same_content = || {
            let content = match marked {
                Some(marked) => marked.as_ref().and_then(|marked| marked.digest),
                None => tree::content(&self.template.root.join(path), &before).ok(),
            };
            content.is_some() && content == tree::content(&self.root.join(path), &now).ok()
        };
        let same = before == now || before.size == now.size && same_content();
        (!same).then_some(ChangeKind::Modified)
    }
}

fn is_file(stamp: &Stamp) -> bool {
    !stamp.kind.is_dir()
}
