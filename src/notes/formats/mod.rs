//! The kinds of store that are more than a folder of notes.

mod brainpack;
mod dreaming_brain;
mod folders;

use std::path::Path;

use anyhow::Result;
use dreamcheck_sandbox::FileData;

use super::{Files, Store};

/// For each format: if the files are in it, the files and folders (ending in `/`) among them that are no notes.
pub(super) const RESERVED: &[fn(&Files) -> Vec<String>] = &[
    folders::agent_memory,
    folders::program_store,
    folders::hidden_sessions,
    folders::openclaw,
    folders::claude_code,
    brainpack::manifest,
];

/// For each format: the whole store, if this one file stands for one.
pub(super) const OPENERS: &[OpenFile] = &[brainpack::open, dreaming_brain::open];

pub(super) const DATABASES: &[&dyn Database] = &[&dreaming_brain::DreamingBrain];

type OpenFile = fn(&Path, &FileData, ReadSibling<'_>) -> Result<Option<Files>>;
/// Reads the file of this name that lies beside another, at the same revision.
type ReadSibling<'a> = &'a dyn Fn(&str) -> Option<FileData>;

/// A store that keeps its notes as entries of one file, and recalls some of them for each task.
pub(super) trait Database {
    fn name(&self) -> &'static str;

    /// The file that holds the entries.
    fn file_name(&self) -> &'static str;

    /// The profile and the entries as notes, if the files are such a store.
    fn read(&self, files: &Files) -> Result<Option<Store>>;

    /// The file, with the store's recalled notes as its entries.
    fn write(&self, old: Option<&[u8]>, store: &Store) -> Vec<u8>;

    /// What a review wrote at `path`, as the text of an entry.
    fn entry_text(&self, path: &str, text: &str) -> String;

    fn recall(&self, store: &Store) -> Recall;

    /// The file as it was before its last change.
    fn previous(&self, file: &[u8]) -> Result<Vec<u8>>;

    /// The id and text of each session that the file at `path` holds, oldest first. `None` if it is not this database.
    fn sessions(&self, path: &Path) -> Result<Option<Vec<(String, String)>>>;

    /// `file`, with those of its entries that `original` also has as they are there.
    fn with_entries_of(&self, original: &[u8], file: &[u8]) -> Option<Vec<u8>>;

    /// The same for its sessions.
    fn with_sessions_of(&self, original: &[u8], file: &[u8]) -> Option<Vec<u8>>;
}

/// Gives the text that an agent starts with, for a task with this prompt.
pub(super) type Recall = Box<dyn Fn(&str) -> String + Send + Sync>;

/// A placebo or a partly applied diff has entries and no file, and any database can recall those.
pub(super) fn database_of(store: &Store) -> Option<&'static dyn Database> {
    if store.recalled.is_empty() && store.profile().is_none() {
        return None;
    }
    let has_its_file = DATABASES.iter().find(|database| store.records.files.contains_key(database.file_name()));
    has_its_file.or(DATABASES.first()).copied()
}

/// The database whose file would have this path in a store.
pub(super) fn database_at(path: &str) -> Option<&'static dyn Database> {
    DATABASES.iter().find(|database| database.file_name() == path).copied()
}
