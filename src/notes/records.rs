//! What a store keeps beside its notes: sessions, proposals, checkpoints. Only review commands see it.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use dreamcheck_sandbox::FileData;

use super::{Files, formats};
use crate::pattern::Pattern;
use crate::transcript::mask_file;

/// Larger files are not bookkeeping, and stay out of a run's log.
const MAX_SAVED_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default)]
pub struct Records {
    /// The files, and the folders (ending in `/`), that the store's format keeps for itself.
    pub reserved: BTreeSet<String>,
    /// The same for what the suite reads as sessions.
    pub sessions: BTreeSet<String>,
    pub files: Files,
    /// The files that reviews wrote, which a log keeps even if they are not bookkeeping.
    pub written: BTreeSet<String>,
    /// The files that reviews removed.
    pub removed: BTreeSet<String>,
}

impl Records {
    /// Whether a note at this path would be taken for a record.
    pub fn claims(&self, path: &str) -> bool {
        self.files.contains_key(path) || covers(&self.reserved, path) || covers(&self.sessions, path)
    }

    /// The files that a run's log keeps, masked: a database holds whole sessions, with any credentials in them.
    pub fn logged(&self) -> impl Iterator<Item = (&String, FileData)> {
        let kept =
            self.files.iter().filter(|(path, file)| self.written.contains(*path) || self.is_bookkeeping(path, file));
        kept.map(|(path, file)| (path, FileData::new(masked(path, &file.bytes, &[]), file.mode)))
    }

    /// Takes note of what a review command did to `before`.
    pub fn succeed(&mut self, before: &Self, planted: &[Pattern]) {
        let is_written = |(path, file): &(&String, &FileData)| {
            let is_as_given =
                |old: &FileData| old.bytes == file.bytes || masked(path, &old.bytes, planted) == file.bytes;
            !self.is_session(path)
                && (before.written.contains(*path) || !before.files.get(*path).is_some_and(is_as_given))
        };
        self.written = self.files.iter().filter(is_written).map(|(path, _)| path.clone()).collect();
        let earlier = before.files.keys().chain(&before.removed);
        self.removed = earlier.filter(|path| !self.files.contains_key(*path)).cloned().collect();
    }

    /// Sessions are large and private, so no log keeps them.
    fn is_session(&self, path: &str) -> bool {
        let is_named = path.starts_with("sessions/") || path.ends_with(".jsonl") && !path.starts_with("memory/");
        formats::database_at(path).is_none() && (is_named || covers(&self.sessions, path))
    }

    /// Whether a record is text that the next night's review builds on.
    fn is_bookkeeping(&self, path: &str, FileData { bytes, .. }: &FileData) -> bool {
        let is_small = !self.is_session(path) && !is_hidden(path) && bytes.len() <= MAX_SAVED_BYTES;
        (is_small || formats::database_at(path).is_some()) && str::from_utf8(bytes).is_ok()
    }

    /// Adds the records of another store. Of two hidden files with one name, such as `.gitignore`, the first stays.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.reserved.extend(other.reserved);
        self.sessions.extend(other.sessions);
        for (path, file) in other.files {
            if self.files.entry(path.clone()).or_insert_with(|| file.clone()).bytes != file.bytes && !is_hidden(&path) {
                bail!("an earlier source also holds {path}; rename one");
            }
        }
        Ok(())
    }

    pub fn mask(&mut self, planted: &[Pattern]) {
        for (path, FileData { bytes, .. }) in &mut self.files {
            *bytes = masked(path, bytes, planted);
        }
    }

    /// Takes from `original` what masking replaced, in the files that a review has not changed otherwise.
    pub fn unmask(&mut self, original: &Self) {
        for (path, FileData { bytes, .. }) in &mut self.files {
            let Some(FileData { bytes: whole, .. }) = original.files.get(path) else { continue };
            if masked(path, bytes, &[]) == masked(path, whole, &[]) {
                *bytes = whole.clone();
            } else if let Some(database) = formats::database_at(path)
                && let Some(state) = database.with_sessions_of(whole, bytes)
            {
                *bytes = state.into();
            }
        }
    }

    /// Takes from `original` what saving left out or masked.
    pub fn restore(&mut self, original: &Self) {
        self.unmask(original);
        self.sessions.clone_from(&original.sessions);
        let kept = original.files.iter().filter(|(path, _)| !self.removed.contains(*path));
        for (path, file) in kept.filter(|(path, file)| !original.is_bookkeeping(path, file)) {
            self.files.entry(path.clone()).or_insert_with(|| file.clone());
        }
    }
}

pub(super) fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.'))
}

/// Whether the path is one of the files, or in one of the folders.
fn covers(names: &BTreeSet<String>, path: &str) -> bool {
    names.contains(path) || path.match_indices('/').any(|(end, _)| names.contains(&path[..=end]))
}

/// The entries of a database stay as they are, or masking would pass for a review's change.
fn masked(path: &str, bytes: &Arc<[u8]>, planted: &[Pattern]) -> Arc<[u8]> {
    let Some(file) = mask_file(bytes, planted) else { return bytes.clone() };
    formats::database_at(path).and_then(|database| database.with_entries_of(bytes, &file)).unwrap_or(file).into()
}
