//! Walking, copying and removing trees of files, without following links.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};
use std::{iter, thread};

use crate::digest::Digest;

/// The modification time of every file that dreamcheck makes in a cell, so that a timestamp cannot give the arm away.
pub static FILE_TIME: LazyLock<SystemTime> = LazyLock::new(|| SystemTime::now() - Duration::from_secs(60));

pub const FOLDER_MODE: u32 = 0o755;
/// How many links one path may lead through, as on Linux.
pub const MOST_LINKS: usize = 40;

/// A file's metadata. A file whose stamp has not changed is taken to be unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub kind: fs::FileType,
    pub mode: u32,
    pub size: u64,
    pub modified: SystemTime,
    changed: (i64, i64),
    inode: u64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            kind: metadata.file_type(),
            mode: metadata.mode() & 0o777,
            size: metadata.len(),
            modified: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            inode: metadata.ino(),
        }
    }

    pub fn at(path: &Path) -> Option<Self> {
        fs::symlink_metadata(path).ok().as_ref().map(Self::of)
    }
}

/// Visits all that lies under `root` by its relative path, a folder before its contents, and enters the folders for
/// which `visit` says so. What vanishes meanwhile is passed over; `unreadable` decides about other errors.
pub fn walk(
    root: &Path,
    mut visit: impl FnMut(&Path, &Metadata) -> bool,
    unreadable: impl Fn(&Path, io::Error) -> io::Result<()>,
) -> io::Result<()> {
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let listed = fs::read_dir(root.join(&folder)).and_then(|entries| {
            for entry in entries {
                let entry = entry?;
                let metadata = match entry.metadata() {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                    metadata => metadata?,
                };
                let path = folder.join(entry.file_name());
                if visit(&path, &metadata) && metadata.is_dir() {
                    folders.push(path);
                }
            }
            Ok(())
        });
        listed.or_else(|error| unreadable(&root.join(&folder), error))?;
    }
    Ok(())
}

/// As [`walk`], for a trial's folders, in which anything may have been made unreadable.
pub fn walk_readable(root: &Path, visit: impl FnMut(&Path, &Metadata) -> bool) {
    walk(root, visit, |_, _| Ok(())).expect("every error is passed over");
}

/// The entries of a folder, without any that cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Puts the path into an error.
pub fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Removes whatever is at `path`, read-only folders included.
pub fn remove(path: &Path) -> io::Result<()> {
    let Some(stamp) = Stamp::at(path) else { return Ok(()) };
    if !stamp.kind.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        let unlock = |folder: &Path| fs::set_permissions(folder, Permissions::from_mode(0o700)).is_ok();
        unlock(path);
        walk_readable(path, |inner, metadata| metadata.is_dir() && unlock(&path.join(inner)));
        fs::remove_dir_all(path)
    })
}

/// Leaves an empty folder at `path`. One that is there is kept, since freeing its block can mean waiting for the disk.
pub fn make_empty(path: &Path) -> io::Result<()> {
    if !is_folder(path) {
        remove(path)?;
        fs::create_dir(path)?;
    }
    fs::set_permissions(path, Permissions::from_mode(FOLDER_MODE))?;
    fs::read_dir(path)?.try_for_each(|entry| remove(&entry?.path()))
}

/// Canonicalises all but the last component, which may be a link that must not be resolved.
pub fn in_real_folder(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

/// A real folder, not a link to one.
pub fn is_folder(path: &Path) -> bool {
    Stamp::at(path).is_some_and(|stamp| stamp.kind.is_dir())
}

/// Copies a file, with its mode and time, or a link.
pub fn copy(from: &Path, to: &Path, stamp: &Stamp) -> io::Result<()> {
    if stamp.kind.is_symlink() {
        return std::os::unix::fs::symlink(fs::read_link(from)?, to);
    }
    let mut copy = File::create_new(to)?;
    io::copy(&mut File::open(from)?, &mut copy)?;
    copy.set_permissions(Permissions::from_mode(stamp.mode))?;
    copy.set_modified(stamp.modified)
}

pub fn reset_time(path: &Path) -> io::Result<()> {
    File::open(path)?.set_modified(*FILE_TIME)
}

/// Fingerprints a file's bytes and whether it can be run, or where a link points.
pub fn content(path: &Path, stamp: &Stamp) -> io::Result<Digest> {
    if stamp.kind.is_symlink() {
        return Ok(Digest::of([b"link", fs::read_link(path)?.as_os_str().as_bytes()]));
    }
    if !stamp.kind.is_file() {
        return Ok(Digest::of([if stamp.kind.is_dir() { "folder" } else { "special" }]));
    }
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    let mut rest = file.take(stamp.size);
    let mut failure = None;
    let chunks = iter::from_fn(|| {
        let size = rest.limit().min(1 << 20);
        let mut chunk = Vec::with_capacity(size as usize);
        failure = rest.by_ref().take(size).read_to_end(&mut chunk).err();
        (failure.is_none() && !chunk.is_empty()).then_some(chunk)
    });
    let label = if stamp.mode & 0o100 == 0 { "file" } else { "program" };
    let digest = Digest::of(iter::once(label.into()).chain(chunks));
    failure.map_or(Ok(digest), Err)
}

/// Maps over the items on every core, or on this thread if they are few.
pub fn in_parallel<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> io::Result<U> + Sync) -> io::Result<Vec<U>> {
    const FEW: usize = 256;
    let threads = if items.len() <= FEW { 1 } else { thread::available_parallelism().map_or(1, usize::from) };
    on_threads(threads, items, work)
}

pub fn on_threads<T: Sync, U: Send>(
    threads: usize,
    items: &[T],
    work: impl Fn(&T) -> io::Result<U> + Sync,
) -> io::Result<Vec<U>> {
    let work_through = |share: &[T]| share.iter().map(&work).collect::<io::Result<Vec<U>>>();
    let share = items.len().div_ceil(threads);
    if share == items.len() {
        return work_through(items);
    }
    thread::scope(|scope| {
        let workers: Vec<_> = items.chunks(share).map(|share| scope.spawn(|| work_through(share))).collect();
        let mut results = Vec::with_capacity(items.len());
        for worker in workers {
            results.extend(worker.join().expect("file work does not panic")?);
        }
        Ok(results)
    })
}

/// A path to an open folder, which works even when the folder lies in another mount namespace.
pub fn through(folder: BorrowedFd) -> PathBuf {
    format!("/proc/self/fd/{}/.", folder.as_raw_fd()).into()
}
