//! Paths inside a store: relative, with `/` between their parts.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// The plain spelling of a path, if it names a file inside the folder that it starts from.
pub(super) fn inside(path: &str) -> Result<String> {
    let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let climbs = path.split(['/', '\\']).any(|part| part == "..");
    ensure!(!climbs && !path.starts_with(['/', '\\']), "{path:?} leaves the folder; give a path inside it");
    ensure!(!parts.is_empty(), "{path:?} names no file");
    ensure!(!path.contains(char::is_control), "{path:?} has a control character in its name; rename it");
    ensure!(!parts.iter().any(|part| part.eq_ignore_ascii_case(".git")), "{path:?} is one of git's own files");
    ensure!(
        path.len() <= MAX_PATH_BYTES && parts.iter().all(|part| part.len() <= MAX_NAME_BYTES),
        "{path:?} is too long: a path holds {MAX_PATH_BYTES} bytes, and each name in it {MAX_NAME_BYTES}"
    );
    Ok(parts.join("/"))
}

/// `path` under `folder`, which is empty for the top.
pub(super) fn join(folder: &str, path: &str) -> String {
    if folder.is_empty() { path.to_owned() } else { format!("{folder}/{path}") }
}

/// The folders above a path, from the top down.
pub(super) fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// The shortest relative path by which a link names `target`.
pub(super) fn from_link(link: &str, target: &str) -> String {
    let shared = folders_of(link).zip(folders_of(target)).take_while(|(one, other)| one == other).count();
    let up = folders_of(link).skip(shared).map(|_| "..");
    Vec::from_iter(up.chain(target.split('/').skip(shared))).join("/")
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether the name ends in one of `extensions`, in any letter case.
pub(super) fn has_extension(path: &str, extensions: &[&str]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, own)| extensions.iter().any(|one| own.eq_ignore_ascii_case(one)))
}

/// Refuses paths that cannot all be files of one folder.
pub(super) fn ensure_distinct<'a>(paths: impl Iterator<Item = &'a str>) -> Result<()> {
    let paths: Vec<&str> = paths.collect();
    let mut files = HashSet::with_capacity(paths.len());
    if let Some(repeated) = paths.iter().find(|path| !files.insert(**path)) {
        bail!("two notes would both be {repeated}; rename one");
    }
    let mut folders = paths.iter().flat_map(|path| folders_of(path));
    if let Some(both) = folders.find(|folder| files.contains(folder)) {
        bail!("{both} would be both a file and a folder; rename one");
    }
    Ok(())
}
