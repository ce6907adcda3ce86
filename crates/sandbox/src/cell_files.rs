//! A cell's folders, as seen from outside it.

use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use crate::area::AreaFolder;
use crate::tree::{self, Stamp};
use crate::wire::WorkerPaths;
use crate::workspace::{Changes, WorkingCopy};
use crate::{Area, ChangeKind, FileChange, FileData, FileKind, SandboxKind, limits, times};

/// A cell's files. Its methods block, so they are reached through [`Cell::with_files`](crate::Cell::with_files).
pub struct CellFiles {
    pub(crate) kind: SandboxKind,
    pub(crate) paths: WorkerPaths,
    pub(crate) workspace: WorkingCopy,
}

impl CellFiles {
    pub(crate) fn folder(&self, area: Area) -> AreaFolder {
        let outside = match area {
            Area::Workspace => self.workspace.root.clone(),
            _ => self.paths.trial().join(area.name()),
        };
        let read_limit = if area == Area::Notes { limits::STORE_BYTES } else { limits::READ_BYTES };
        AreaFolder { outside, inside: self.path(area), read_limit }
    }

    /// Where a program inside finds the area.
    pub fn path(&self, area: Area) -> PathBuf {
        self.paths.inside(self.kind).join(area.name())
    }

    /// Writes a file and the folders above it, all with the same modification time in every trial.
    pub fn write(&self, area: Area, path: &str, bytes: &[u8], mode: u32) -> io::Result<()> {
        let path = Path::new(path);
        self.folder(area).write(path, bytes, mode).map_err(|error| tree::naming(path, error))
    }

    /// Makes a folder, as [`Self::write`] does a file.
    pub fn make_folder(&self, area: Area, path: &str) -> io::Result<()> {
        let path = Path::new(path);
        self.folder(area).make_folder(path).map_err(|error| tree::naming(path, error))
    }

    /// Makes a symbolic link in which `target` is written, as [`Self::write`] does a file.
    pub fn make_link(&self, area: Area, path: &str, target: &str) -> io::Result<()> {
        let path = Path::new(path);
        self.folder(area).make_link(path, target.as_ref()).map_err(|error| tree::naming(path, error))
    }

    /// Reads a regular file. Anything else, such as a pipe or a link that leads out of the area, is `None`.
    pub fn read(&self, area: Area, path: &str) -> io::Result<Option<FileData>> {
        self.folder(area).read(Path::new(path))
    }

    /// The content of every regular file in the area, in order of path.
    pub fn read_all(&self, area: Area) -> io::Result<Vec<(String, FileData)>> {
        self.folder(area).files()
    }

    /// Forgets that a file has been read, so that [`Self::was_read`] speaks of what comes next.
    pub fn watch(&self, area: Area, path: &str) {
        if let Ok(file) = self.folder(area).open(path.as_ref()) {
            times::forget(&file.into()).ok();
        }
    }

    /// Whether a file has been read since it was written or watched. `None`: it is gone, or this disk does not tell.
    pub fn was_read(&self, area: Area, path: &str) -> Option<bool> {
        let file = self.folder(area).open(path.as_ref()).ok().filter(|_| *times::IS_KEPT)?;
        times::was_read(&file.into()).ok()
    }

    /// The regular files in the area that have been written since a moment, in order of path.
    pub fn written_since(&self, area: Area, moment: SystemTime) -> Vec<String> {
        self.paths_in(area, |file| file.is_file() && file.modified().is_ok_and(|modified| modified >= moment))
    }

    /// Every symbolic link in the area, in order of path.
    pub fn links(&self, area: Area) -> Vec<String> {
        self.paths_in(area, Metadata::is_symlink)
    }

    /// The path in the area that one of [`Self::links`] names, unless it names one outside.
    pub fn link_target(&self, area: Area, link: &str) -> Option<PathBuf> {
        self.folder(area).link_target(link.as_ref())
    }

    /// Every folder in the area, in order of path.
    pub fn folders(&self, area: Area) -> Vec<String> {
        self.paths_in(area, Metadata::is_dir)
    }

    fn paths_in(&self, area: Area, is_wanted: impl Fn(&Metadata) -> bool) -> Vec<String> {
        let mut paths = Vec::new();
        tree::walk_readable(&self.folder(area).outside, |path, metadata| {
            if is_wanted(metadata) {
                paths.push(path.to_string_lossy().into_owned());
            }
            true
        });
        paths.sort();
        paths
    }

    /// Makes the workspace as it is now the state that [`Self::changes`] compares with.
    pub fn mark(&self) {
        self.workspace.mark();
    }

    /// How the workspace differs from the marked state.
    pub fn changes(&self) -> Changes {
        self.workspace.changes()
    }

    /// A workspace file as it was at the mark. It is an error if the setup wrote it, and it was too large to keep.
    pub fn original(&self, path: &str) -> io::Result<Option<FileData>> {
        let template = AreaFolder { outside: self.workspace.template().root.clone(), ..self.folder(Area::Workspace) };
        self.workspace.marked_file(path.as_ref()).unwrap_or_else(|| template.read(path.as_ref()))
    }

    /// Where the workspace's links at, above or under a path led at first, if that is inside the workspace.
    pub fn link_targets(&self, path: &str) -> Vec<PathBuf> {
        self.workspace.template().link_targets(path.as_ref())
    }

    pub(crate) fn python_path(&self) -> Option<OsString> {
        let folders = &self.workspace.template().import_folders;
        let inside = folders.iter().map(|folder| self.path(Area::Workspace).join(folder));
        (!folders.is_empty()).then(|| std::env::join_paths(inside).ok())?
    }

    /// What one of [`Self::changes`] left in the workspace.
    pub fn kind_of(&self, change: &FileChange) -> FileKind {
        // A removed path is not looked at, since its folder may have become a link that leads out.
        if change.kind == ChangeKind::Removed {
            return FileKind::Plain;
        }
        let path = self.workspace.root.join(&change.path);
        match Stamp::at(&path) {
            Some(stamp) if stamp.kind.is_symlink() => {
                FileKind::Link(fs::read_link(path).unwrap_or_default().display().to_string())
            }
            Some(stamp) if stamp.kind.is_file() && stamp.mode & 0o100 != 0 => FileKind::Executable,
            _ => FileKind::Plain,
        }
    }
}
