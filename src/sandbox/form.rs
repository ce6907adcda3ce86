//! What a changed path is, beyond its bytes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Plain,
    Executable,
    Link(String),
}

impl Form {
    pub(super) fn at(path: &Path) -> Self {
        match fs::symlink_metadata(path) {
            Ok(found) if found.is_symlink() => {
                Self::Link(fs::read_link(path).unwrap_or_default().display().to_string())
            }
            Ok(found) if found.is_file() && found.permissions().mode() & 0o100 != 0 => Self::Executable,
            _ => Self::Plain,
        }
    }
}
