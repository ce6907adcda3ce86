//! The kinds of store that are more than a folder of notes. Nothing outside this module names one.

mod brainpack;
mod dreaming_brain;
mod folders;

use std::fmt::Debug;
use std::path::Path;

use anyhow::Result;
use dreamcheck_sandbox::FileData;

use super::{Files, Store};

/// Where two could claim a store, the first does.
pub(super) const FORMATS: &[&dyn StoreFormat] = &[
    &folders::AgentMemory,
    &folders::OpenClawWorkspace,
    &folders::ClaudeCodeProject,
    &brainpack::Brainpack,
    &dreaming_brain::DreamingBrain,
];

/// Reads the file of this name that lies beside another, at the same revision.
pub(super) type ReadSibling<'a> = &'a dyn Fn(&str) -> Option<FileData>;

/// Each default is the answer for a plain folder.
pub(super) trait StoreFormat: Sync {
    /// If the files are in this format: the files, and the folders (ending in `/`), that are no notes.
    fn reserved(&self, _files: &Files) -> Vec<String> {
        Vec::new()
    }

    /// The whole store, if this one file stands for one.
    fn open_file(&self, _path: &Path, _file: &FileData, _sibling: ReadSibling<'_>) -> Result<Option<Files>> {
        Ok(None)
    }

    fn database(&self) -> Option<&dyn Database> {
        None
    }
}

/// A store that keeps its notes as entries of one file, and recalls some of them for each task.
pub(super) trait Database {
    fn name(&self) -> &'static str;

    /// The file that holds the entries.
    fn file_name(&self) -> &'static str;

    /// The profile and the entries as notes, if the files are such a store.
    fn read(&self, files: &Files) -> Result<Option<Store>>;

    /// Whether the store's profile and recalled notes are this database's.
    fn owns(&self, store: &Store) -> bool;

    /// The file, with the store's recalled notes as its entries.
    fn write(&self, old: Option<&[u8]>, store: &Store) -> Vec<u8>;

    /// What a review wrote at `path`, as the text of an entry.
    fn entry_text(&self, path: &str, text: &str) -> String;

    fn recall(&self, store: &Store) -> Box<dyn Recall>;

    /// The file as it was before its last change.
    fn previous(&self, file: &[u8]) -> Result<Vec<u8>>;

    /// The id and text of each session that the file at `path` holds, oldest first. `None` if it is not this database.
    fn sessions(&self, path: &Path) -> Result<Option<Vec<(String, String)>>>;

    /// `file`, with those of its entries that `original` also has as they are there.
    fn with_entries_of(&self, original: &[u8], file: &[u8]) -> Option<Vec<u8>>;

    /// The same for its sessions.
    fn with_sessions_of(&self, original: &[u8], file: &[u8]) -> Option<Vec<u8>>;
}

pub(super) trait Recall: Debug + Send + Sync {
    /// The text that an agent starts with, for a task whose prompt is `query`.
    fn context(&self, query: &str) -> String;
}

pub(super) fn databases() -> impl Iterator<Item = &'static dyn Database> {
    FORMATS.iter().filter_map(|format| format.database())
}

pub(super) fn database_of(store: &Store) -> Option<&'static dyn Database> {
    databases().find(|database| database.owns(store))
}

/// The database whose file would have this path in a store.
pub(super) fn database_at(path: &str) -> Option<&'static dyn Database> {
    databases().find(|database| database.file_name() == path)
}
