//! Python packages that are installed in place. They point at the user's checkout, and a trial must import its own copy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::tree;

/// The folders of the workspace at `root`, relative to it, that some Python of the user's imports from.
pub fn folders_in(root: &Path) -> BTreeSet<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).filter_map(|folder| Some(folder.parent()?.to_owned()));
    let prefixes = on_path.chain(env::home_dir().map(|home| home.join(".local"))).chain([root.join(".venv")]);
    let versions = prefixes.filter(|prefix| !["/", "/usr"].map(Path::new).contains(&prefix.as_path()));
    let versions = versions.flat_map(|prefix| tree::entries(&prefix.join("lib")));
    let pythons = versions.filter(|version| version.file_name().as_encoded_bytes().starts_with(b"python"));
    let installed = pythons.flat_map(|python| tree::entries(&python.path().join("site-packages")));
    let folders = installed.flat_map(|entry| import_folders(&entry.path()));
    folders.filter_map(|folder| Some(folder.canonicalize().ok()?.strip_prefix(root).ok()?.to_owned())).collect()
}

/// A `.pth` file lists folders to import from. The finder that setuptools writes instead maps packages to their own.
fn import_folders(file: &Path) -> Vec<PathBuf> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let text = || fs::read_to_string(file).unwrap_or_default();
    if name.ends_with(".pth") {
        text().lines().filter(|line| line.starts_with('/')).map(PathBuf::from).collect()
    } else if name.starts_with("__editable__") && name.ends_with("finder.py") {
        let text = text();
        let quoted = text.lines().filter(|line| line.starts_with("MAPPING")).flat_map(|line| line.split('\''));
        quoted.filter(|word| word.starts_with('/')).filter_map(|path| Some(Path::new(path).parent()?.into())).collect()
    } else {
        Vec::new()
    }
}
