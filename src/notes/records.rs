//! What a store keeps beside its notes: sessions, proposals, checkpoints, attachments. Only review commands see it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::brain;
use crate::pattern::Pattern;
use crate::transcript::mask_file;

/// Larger files are not bookkeeping, and stay out of a run's log.
const MAX_SAVED_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Records {
    /// The files, and the folders (ending in `/`), that the store's layout keeps for itself.
    pub reserved: BTreeSet<String>,
    #[serde(serialize_with = "save", deserialize_with = "read_back")]
    files: BTreeMap<String, Arc<[u8]>>,
}

impl Records {
    pub fn is_empty(&self) -> bool {
        self.reserved.is_empty() && self.files.is_empty()
    }

    /// Whether a note at this path would be taken for a record.
    pub fn claims(&self, path: &str) -> bool {
        let reserves = |name: &String| if name.ends_with('/') { path.starts_with(name) } else { path == name };
        self.files.contains_key(path) || self.reserved.iter().any(reserves)
    }

    pub fn keep(&mut self, path: String, bytes: Vec<u8>) {
        self.files.insert(path, bytes.into());
    }

    pub fn get(&self, path: &str) -> Option<&[u8]> {
        self.files.get(path).map(|bytes| &**bytes)
    }

    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        self.files.iter().map(|(path, bytes)| (path.clone(), bytes.to_vec())).collect()
    }

    /// Adds the records of another store. Of two hidden files with one name, such as `.gitignore`, the first stays.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.reserved.extend(other.reserved);
        for (path, bytes) in other.files {
            if *self.files.entry(path.clone()).or_insert_with(|| bytes.clone()) != bytes && !is_hidden(&path) {
                bail!("an earlier source also holds {path}; rename one");
            }
        }
        Ok(())
    }

    pub fn mask(&mut self, planted: &[Pattern]) {
        for (path, bytes) in &mut self.files {
            *bytes = masked(path, bytes, planted);
        }
    }

    /// Takes from `original` what masking replaced, in the files that a review has not changed otherwise.
    pub fn unmask(&mut self, original: &Self) {
        for (path, bytes) in &mut self.files {
            let Some(whole) = original.files.get(path) else { continue };
            if masked(path, bytes, &[]) == masked(path, whole, &[]) {
                *bytes = whole.clone();
            } else if path == brain::STATE
                && let Some(state) = brain::with_entries_of(whole, "sessions", bytes)
            {
                *bytes = state.into();
            }
        }
    }

    /// Takes from `original` what saving left out or masked.
    pub fn restore(&mut self, original: &Self) {
        self.unmask(original);
        for (path, bytes) in original.files.iter().filter(|(path, bytes)| !is_bookkeeping(path, bytes)) {
            self.files.entry(path.clone()).or_insert_with(|| bytes.clone());
        }
    }
}

pub(super) fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.'))
}

/// Whether a record is text that the next night's review builds on. Sessions are large, private and never changed.
fn is_bookkeeping(path: &str, bytes: &[u8]) -> bool {
    let is_session = path.starts_with("sessions/") || path.ends_with(".jsonl");
    let wanted = path == brain::STATE || !is_session && !is_hidden(path) && bytes.len() <= MAX_SAVED_BYTES;
    wanted && str::from_utf8(bytes).is_ok()
}

/// The notes inside a dreaming-brain state stay as they are, or masking would pass for a review's change.
fn masked(path: &str, bytes: &Arc<[u8]>, planted: &[Pattern]) -> Arc<[u8]> {
    match mask_file(bytes, planted) {
        Some(state) if path == brain::STATE => brain::with_entries_of(bytes, "notes", &state).unwrap_or(state).into(),
        Some(file) => file.into(),
        None => bytes.clone(),
    }
}

/// A dreaming-brain state holds whole sessions, with any credentials that were in them.
fn save<S: Serializer>(files: &BTreeMap<String, Arc<[u8]>>, serializer: S) -> Result<S::Ok, S::Error> {
    let saved = files.iter().filter(|(path, bytes)| is_bookkeeping(path, bytes));
    serializer
        .collect_map(saved.map(|(path, bytes)| (path, String::from_utf8_lossy(&masked(path, bytes, &[])).into_owned())))
}

fn read_back<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, Arc<[u8]>>, D::Error> {
    let texts = BTreeMap::<String, String>::deserialize(deserializer)?;
    Ok(texts.into_iter().map(|(path, text)| (path, text.into_bytes().into())).collect())
}
