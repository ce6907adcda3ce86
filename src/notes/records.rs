//! What a store keeps beside its notes: sessions, proposals, checkpoints, attachments. Only review commands see it.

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
    pub files: Files,
}

impl Records {
    /// Whether a note at this path would be taken for a record.
    pub fn claims(&self, path: &str) -> bool {
        let reserves = |name: &String| if name.ends_with('/') { path.starts_with(name) } else { path == name };
        self.files.contains_key(path) || self.reserved.iter().any(reserves)
    }

    /// The files that a run's log keeps, masked: a database holds whole sessions, with any credentials in them.
    pub fn bookkeeping(&self) -> impl Iterator<Item = (&String, FileData)> {
        let kept = self.files.iter().filter(|(path, file)| is_bookkeeping(path, &file.bytes));
        kept.map(|(path, file)| (path, FileData::new(masked(path, &file.bytes, &[]), file.mode)))
    }

    /// Adds the records of another store. Of two hidden files with one name, such as `.gitignore`, the first stays.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.reserved.extend(other.reserved);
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
        for (path, file) in original.files.iter().filter(|(path, file)| !is_bookkeeping(path, &file.bytes)) {
            self.files.entry(path.clone()).or_insert_with(|| file.clone());
        }
    }
}

pub(super) fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.'))
}

/// Whether a record is text that the next night's review builds on. Sessions are large, private and never changed.
fn is_bookkeeping(path: &str, bytes: &[u8]) -> bool {
    let is_session = path.starts_with("sessions/") || path.ends_with(".jsonl");
    let wanted =
        formats::database_at(path).is_some() || !is_session && !is_hidden(path) && bytes.len() <= MAX_SAVED_BYTES;
    wanted && str::from_utf8(bytes).is_ok()
}

/// The entries of a database stay as they are, or masking would pass for a review's change.
fn masked(path: &str, bytes: &Arc<[u8]>, planted: &[Pattern]) -> Arc<[u8]> {
    let Some(file) = mask_file(bytes, planted) else { return bytes.clone() };
    formats::database_at(path).and_then(|database| database.with_entries_of(bytes, &file)).unwrap_or(file).into()
}
