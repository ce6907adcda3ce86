//! Lets a folder of an overlaid workspace be renamed, as it can be in a copied one.
//!
//! An unprivileged overlay refuses to rename a folder that lies in its lower layer. So before each rename of a folder,
//! that folder is made anew in the upper layer.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::notify::Syscall;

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
    let source = call.resolve(folder, call.string(path)?.as_ref(), false)?;
    if source.parent().is_some_and(|parent| parent.starts_with(workspace)) && source.symlink_metadata()?.is_dir() {
        let aside = source.with_file_name(format!(".renaming-{}", call.thread));
        move_entry(&source, &aside)?;
        fs::rename(aside, source)?;
    }
    Ok(())
}

/// Moves a folder entry by entry if it cannot be renamed whole.
fn move_entry(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        renamed => return renamed,
    }
    let metadata = from.metadata()?;
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        move_entry(&entry.path(), &to.join(entry.file_name()))?;
    }
    File::open(to)?.set_modified(metadata.modified()?)?;
    fs::set_permissions(to, metadata.permissions())?;
    fs::remove_dir(from)
}
