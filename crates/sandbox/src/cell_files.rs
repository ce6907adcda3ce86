//! A cell's folders, as seen from outside it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::area::AreaFolder;
use crate::tree::{self, Stamp};
use crate::wire::WorkerPaths;
use crate::workspace::WorkingCopy;
use crate::{Area, ChangeKind, FileChange, FileData, FileKind, SandboxKind, limits};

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

    /// Reads a regular file. Anything else, such as a pipe or a link that leads out of the area, is `None`.
    pub fn read(&self, area: Area, path: &str) -> io::Result<Option<FileData>> {
        self.folder(area).read(Path::new(path))
    }

    /// Every regular file in the area, in order of path.
    pub fn read_all(&self, area: Area) -> io::Result<Vec<(String, FileData)>> {
        self.folder(area).files()
    }

    /// Every symbolic link in the area, in order of path.
    pub fn links(&self, area: Area) -> Vec<String> {
        let mut links = Vec::new();
        tree::walk_readable(&self.folder(area).outside, |path, metadata| {
            if metadata.is_symlink() {
                links.push(path.to_string_lossy().into_owned());
            }
            true
        });
        links.sort();
        links
    }

    /// Makes the workspace as it is now the state that [`Self::changes`] compares with.
    pub fn mark(&self) {
        self.workspace.mark();
    }

    /// The workspace's files and links that differ from the marked state, in order of path.
    pub fn changes(&self) -> Vec<FileChange> {
        self.workspace.changes()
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
