//! A cell's folders, read and written from outside. A trial controls what is in them, so no link is trusted.

use std::ffi::{OsStr, OsString};
use std::fs::{File, FileTimes};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open, openat, readlinkat};
use nix::sys::stat::{Mode, UtimensatFlags, mkdirat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{UnlinkatFlags, symlinkat, unlinkat};

use super::FileData;
use super::limits::MIB;
use super::tree::{self, FILE_TIME, MOST_LINKS};
use super::wire::WorkerPaths;

const READ: OFlag = OFlag::O_RDONLY.union(OFlag::O_NOFOLLOW).union(OFlag::O_NONBLOCK).union(OFlag::O_CLOEXEC);
const ENTER: OFlag = READ.union(OFlag::O_DIRECTORY);

/// One of a cell's folders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Workspace,
    Notes,
    Sessions,
    Home,
    /// `TMPDIR`, and under namespaces `/tmp` too.
    Temporary,
    /// For files that pass between dreamcheck and a program: its configuration, transcript and usage.
    Exchange,
}

impl Area {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Workspace => "workspace",
            Self::Notes => "notes",
            Self::Sessions => "sessions",
            Self::Home => "home",
            Self::Temporary => WorkerPaths::TMP,
            Self::Exchange => "exchange",
        }
    }
}

/// An area, with its path outside the cell and inside it.
pub struct AreaFolder {
    pub outside: PathBuf,
    pub inside: PathBuf,
    /// The largest file, or set of files, that is read back out of it.
    pub read_limit: u64,
}

impl AreaFolder {
    /// The file, or `None` when no regular file inside the area has that name.
    pub fn read(&self, path: &Path) -> io::Result<Option<FileData>> {
        let file = match self.open(path) {
            Ok(file) => File::from(file),
            // Missing, a link that leads out, or a socket.
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP | Errno::ENXIO | Errno::EOPNOTSUPP) => return Ok(None),
            Err(error) => return Err(tree::naming(path, error.into())),
        };
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Ok(None);
        }
        if metadata.len() > self.read_limit {
            return Err(tree::naming(path, too_large(self.read_limit)));
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(metadata.len()).read_to_end(&mut bytes)?;
        Ok(Some(FileData::new(bytes, metadata.permissions().mode())))
    }

    /// Opens one name at a time, following links as the trial would for as long as they stay in the area.
    pub fn open(&self, path: &Path) -> nix::Result<OwnedFd> {
        let mut opened = vec![open(&self.outside, ENTER, Mode::empty())?];
        let mut pending = Vec::new();
        let mut next_path = Some(path.to_owned());
        for _ in 0..MOST_LINKS {
            let Some(path) = next_path.take() else { return opened.pop().ok_or(Errno::ENOENT) };
            let mut relative = path.as_path();
            if path.is_absolute() {
                opened.truncate(1);
                relative = path.strip_prefix(&self.inside).or(Err(Errno::ENOENT))?;
            }
            pending.extend(relative.iter().rev().map(OsString::from));
            while let Some(name) = pending.pop() {
                let folder = opened.last().ok_or(Errno::ENOENT)?;
                if name == ".." {
                    opened.pop();
                } else if name != "." {
                    match openat(folder, name.as_os_str(), READ, Mode::empty()) {
                        Err(Errno::ELOOP) => {
                            next_path = Some(readlinkat(folder, name.as_os_str())?.into());
                            break;
                        }
                        entry => opened.push(entry?),
                    }
                }
            }
        }
        Err(Errno::ELOOP)
    }

    /// Writes a file in place of any file or link of that name, and makes the folders above it.
    pub fn write(&self, path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
        let (folder, name) = self.make_parent(path)?;
        let create = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let create = || openat(&folder, name, create, Mode::from_bits_truncate(mode as libc::mode_t));
        let mut file = File::from(match create() {
            Err(Errno::EEXIST) => unlinkat(&folder, name, UnlinkatFlags::NoRemoveDir).and_then(|()| create())?,
            file => file?,
        });
        file.write_all(bytes)?;
        file.set_times(FileTimes::new().set_modified(*FILE_TIME).set_accessed(*FILE_TIME))?;
        folder.set_modified(*FILE_TIME)
    }

    /// Makes a folder and those above it.
    pub fn make_folder(&self, path: &Path) -> io::Result<()> {
        let (folder, name) = self.make_parent(path)?;
        File::from(enter_or_make(folder.as_fd(), name.as_ref())?).set_modified(*FILE_TIME)?;
        folder.set_modified(*FILE_TIME)
    }

    /// Makes a symbolic link in place of any file or link of that name, and the folders above it.
    pub fn make_link(&self, path: &Path, target: &Path) -> io::Result<()> {
        let (folder, name) = self.make_parent(path)?;
        let create = || symlinkat(target, &folder, name);
        match create() {
            Err(Errno::EEXIST) => unlinkat(&folder, name, UnlinkatFlags::NoRemoveDir).and_then(|()| create())?,
            made => made?,
        }
        let time = TimeSpec::from(FILE_TIME.duration_since(UNIX_EPOCH).unwrap_or_default());
        utimensat(&folder, name, &time, &time, UtimensatFlags::NoFollowSymlink)?;
        folder.set_modified(*FILE_TIME)
    }

    /// The folder that is to hold `path`, and the name in it.
    fn make_parent<'a>(&self, path: &'a Path) -> io::Result<(File, &'a OsStr)> {
        let plain = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let (true, Some(parent), Some(name)) = (plain, path.parent(), path.file_name()) else {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a path inside the folder"));
        };
        let mut folder = File::from(open(&self.outside, ENTER, Mode::empty())?);
        for part in parent {
            let inner = enter_or_make(folder.as_fd(), part.as_ref())?;
            folder.set_modified(*FILE_TIME)?;
            folder = inner.into();
        }
        Ok((folder, name))
    }

    /// The path in the area that a link names, unless it names one outside.
    pub fn link_target(&self, link: &Path) -> Option<PathBuf> {
        let written = std::fs::read_link(self.outside.join(link)).ok()?;
        Some(link_target(&self.inside.join(link), &written).strip_prefix(&self.inside).ok()?.to_owned())
    }

    /// Every regular file, in order of path.
    pub fn files(&self) -> io::Result<Vec<(String, FileData)>> {
        let mut paths = Vec::new();
        let mut total = 0_u64;
        if tree::is_folder(&self.outside) {
            let visit = |path: &Path, metadata: &std::fs::Metadata| {
                if metadata.is_file() {
                    total = total.saturating_add(metadata.len());
                    paths.push(path.to_owned());
                }
                true
            };
            tree::walk(&self.outside, visit, |_, error| Err(error))?;
        }
        if total > self.read_limit {
            return Err(too_large(self.read_limit));
        }
        paths.sort();
        let read = |path: &PathBuf| Ok(self.read(path)?.map(|file| (path.to_string_lossy().into_owned(), file)));
        paths.iter().map(read).filter_map(Result::transpose).collect()
    }
}

/// The whole path that is `written` in a link, with no `..` in it. No link on the way is followed.
pub fn link_target(link: &Path, written: &Path) -> PathBuf {
    let mut target = PathBuf::new();
    for part in link.with_file_name("").join(written).components() {
        if part == Component::ParentDir { _ = target.pop() } else { target.push(part) }
    }
    target
}

fn enter_or_make(parent: BorrowedFd, name: &Path) -> nix::Result<OwnedFd> {
    match mkdirat(parent, name, Mode::from_bits_truncate(0o755)) {
        Ok(()) | Err(Errno::EEXIST) => openat(parent, name, ENTER, Mode::empty()),
        Err(error) => Err(error),
    }
}

fn too_large(limit: u64) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("larger than the limit of {} MiB", limit / MIB))
}
