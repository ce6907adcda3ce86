//! A file's content and mode, and the kinds of entry that a trial can leave.

use std::sync::Arc;

/// A regular file's bytes and permission bits. Clones share the bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileData {
    pub bytes: Arc<[u8]>,
    pub mode: u32,
}

impl FileData {
    pub fn usual_mode(is_executable: bool) -> u32 {
        if is_executable { 0o755 } else { 0o644 }
    }

    /// All but the permission bits of `mode` are dropped.
    pub fn new(bytes: impl Into<Arc<[u8]>>, mode: u32) -> Self {
        Self { bytes: bytes.into(), mode: mode & 0o777 }
    }

    pub fn plain(bytes: impl Into<Arc<[u8]>>) -> Self {
        Self::new(bytes, Self::usual_mode(false))
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileKind {
    Plain,
    Executable,
    Link(String),
}
