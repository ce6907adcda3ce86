//! Lets a folder of an overlaid workspace be renamed, as it can be in a copied one.
//!
//! An unprivileged overlay refuses to rename a folder that lies in its lower layer. So before each rename of a folder,
//! that folder is made anew in the upper layer.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::notify::Syscall;
use crate::tree;

pub const CALLS: &[i64] = &[
    libc::SYS_renameat,
    libc::SYS_renameat2,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
];

pub fn before_rename(call: &Syscall, workspace: &Path) -> io::Result<()> {
    let (folder, path) = match call.number {
        libc::SYS_renameat | libc::SYS_renameat2 => (call.arguments[0] as i32, call.arguments[1]),
        _ => (libc::AT_FDCWD, call.arguments[0]),
    };
    // A path that leads nowhere is left for the call itself to refuse.
    let Ok(source) = call.string(path).and_then(|path| call.resolve(folder, path.as_ref(), false)) else {
        return Ok(());
    };
    if !source.parent().is_some_and(|parent| parent.starts_with(workspace)) || !tree::is_folder(&source) {
        return Ok(());
    }
    let aside = source.with_file_name(format!(".renaming-{}", call.thread));
    // Whatever was moved is moved back, even after an error, so that a full disk fails the call and loses nothing.
    let moved = move_entry(&source, &aside);
    moved.and(move_entry(&aside, &source))
}

/// Moves a folder entry by entry if it cannot be renamed whole.
fn move_entry(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if matches!(error.kind(), ErrorKind::CrossesDevices | ErrorKind::DirectoryNotEmpty) => {}
        renamed => return renamed,
    }
    let metadata = from.metadata()?;
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        move_entry(&entry.path(), &to.join(entry.file_name()))?;
    }
    File::open(to)?.set_modified(metadata.modified()?)?;
    fs::set_permissions(to, metadata.permissions())?;
    fs::remove_dir(from)
}
