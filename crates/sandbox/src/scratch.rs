//! The folder that holds all of a run's temporary files.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::tree;

const PREFIX: &str = "dreamcheck-trials-";

/// The usual temporary folder of macOS is passed over, since a path under it is too long for a Unix socket.
pub fn parent() -> PathBuf {
    let usual = std::env::temp_dir();
    let is_macos_own = usual.starts_with("/var/folders") && usual.ends_with("T");
    if is_macos_own { "/tmp".into() } else { usual }
}

pub fn path(temporary: &Path, run_id: &str) -> PathBuf {
    temporary.join(format!("{PREFIX}{run_id}"))
}

/// Makes the folder, which counts as in use for as long as the returned file is open.
pub fn create(path: &Path) -> io::Result<File> {
    DirBuilder::new().mode(0o700).create(path)?;
    let folder = File::open(path)?;
    // A failure is harmless: where locks do not work, no other run can take one, so none sweeps this folder.
    folder.lock().ok();
    Ok(folder)
}

/// Removes the folder, and any beside it whose run was killed together with its keeper.
pub fn remove(path: &Path) -> io::Result<()> {
    remove_quickly(path)?;
    for entry in fs::read_dir(path.parent().unwrap_or(path))?.flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|folder| folder.is_dir() && folder.uid() == nix::unistd::geteuid().as_raw());
        // An empty folder is spared, since its run may have made it and not yet locked it.
        if is_ours
            && fs::read_dir(entry.path()).is_ok_and(|mut inside| inside.next().is_some())
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            tree::remove(&entry.path()).ok();
        }
    }
    Ok(())
}

/// Removes the top three levels on many threads, since on a file system that discards each freed block, removal is
/// nearly all waiting. Those levels hold the workers' own folders and the top of each workspace.
fn remove_quickly(path: &Path) -> io::Result<()> {
    const THREADS: usize = 32;
    let mut levels: [Vec<PathBuf>; 3] = Default::default();
    tree::walk_readable(path, |inner, metadata| {
        let depth = inner.iter().count();
        if metadata.is_dir() {
            levels[depth - 1].push(path.join(inner));
        }
        depth < levels.len()
    });
    for folders in levels.iter().rev() {
        tree::on_threads(THREADS, folders, |folder| tree::remove(folder)).ok();
    }
    tree::remove(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abandoned_folders_are_swept_and_no_others() {
        let temporary = tempfile::tempdir().unwrap();
        let [own, running, abandoned] = ["a", "b", "c"].map(|id| path(temporary.path(), id));
        let unrelated = temporary.path().join("dreamcheck-notes");
        let _locks = [&own, &running].map(|folder| create(folder).unwrap());
        for folder in [&own, &running, &abandoned, &unrelated] {
            fs::create_dir_all(folder.join("inside")).unwrap();
        }
        remove(&own).unwrap();
        assert_eq!([own, running, abandoned, unrelated].map(|folder| folder.exists()), [false, true, false, true]);
    }
}
