//! What an agent remembers: an immutable snapshot of a store, what a trial is given of it, how two
//! snapshots differ, and what became of each fact.
//!
//! A store is files, each with its bytes and mode. Those that are notes also have a text view, which is what reviews,
//! diffs and facts work on.

mod classify;
mod delivery;
mod diff;
mod facts;
mod folder;
mod formats;
mod loose;
mod path;
mod placebo;
mod records;
mod source;
pub(crate) mod store;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use dreamcheck_sandbox::{Digest, FileData};

pub use self::delivery::DeliveredNotes;
pub use self::diff::{Change, apply, diff};
pub use self::facts::{Background, Fact, FactFinding, FactState, NoteLine};
pub use self::source::{Source, store_sessions};
use self::store::{Note, Role, Store};
use crate::pattern::Pattern;

/// Files by their path inside a store.
pub type Files = BTreeMap<String, FileData>;

/// The most text that the notes of one arm may hold.
const MAX_NOTES_BYTES: usize = 64 << 20;

/// A snapshot of one or more stores. Clones share it, and it holds no path of this machine.
#[derive(Clone, Debug, Default)]
pub struct Notes(Arc<CachedStore>);

/// A store, with what has been worked out from it so far.
#[derive(derive_more::Debug, Default)]
struct CachedStore {
    store: Store,
    digest: OnceLock<Digest>,
    #[debug(skip)]
    deliveries: OnceLock<Box<delivery::DeliveryCache>>,
}

impl From<Store> for Notes {
    fn from(store: Store) -> Self {
        Self(Arc::new(CachedStore { store, ..CachedStore::default() }))
    }
}

impl Notes {
    /// Reads the sources as one set of notes. Two that hold the same path are an error.
    pub fn load(sources: &[Source]) -> Result<Self> {
        Self::checked(source::load(sources)?)
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    /// Equal for notes that give every task the same delivery.
    pub fn digest(&self) -> Digest {
        *self.0.digest.get_or_init(|| {
            let Store { notes, recalled, .. } = self.store();
            let given: Vec<_> = notes.iter().map(|(path, note)| (path, note.as_given())).collect();
            let scripts = notes.iter().filter(|(path, note)| note.is_script(path)).map(|(path, _)| path);
            match &Vec::from_iter(scripts)[..] {
                [] => Digest::of_value(&(given, recalled)),
                scripts => Digest::of_value(&(given, recalled, scripts)),
            }
        })
    }

    pub fn is_empty(&self) -> bool {
        self.store().notes.is_empty()
    }

    /// Bytes of text in the notes.
    pub fn size(&self) -> usize {
        self.files().map(|(_, text)| text.len()).sum()
    }

    /// The path and text of each note, without the sessions and bookkeeping that a store keeps beside them.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.store().notes.iter().map(|(path, note)| (path.as_str(), &*note.text))
    }

    /// The text of one of [`files`](Self::files).
    pub fn get(&self, path: &str) -> Option<&str> {
        self.store().notes.get(path).map(|note| &*note.text)
    }

    /// What the user calls one of [`files`](Self::files): a file given on its own goes by a neutral name there.
    pub fn user_name<'a>(&'a self, path: &'a str) -> &'a str {
        self.store().user_name(path)
    }

    /// The workspace paths that these notes fill.
    pub fn places(&self) -> impl Iterator<Item = &str> {
        self.store().notes.values().filter_map(|note| note.place.as_deref())
    }

    /// These notes with files written or, for `None`, deleted. One bad edit refuses them all.
    pub fn edited(&self, edits: impl IntoIterator<Item = (String, Option<String>)>) -> Result<Self> {
        let mut store = self.store().clone();
        for (path, text) in edits {
            let path = store.own_name(path::inside(&path)?);
            match text {
                Some(text) => store.write(path, &text)?,
                None => store.delete(&path)?,
            }
        }
        Self::checked(store)
    }

    /// The whole store as the user keeps it.
    pub fn store_files(&self) -> Files {
        self.store().files(|note| note.file.clone())
    }

    /// The whole store for a review command: notes as their text view, and all else with its credentials masked.
    pub fn files_for_review(&self, planted: &[Pattern]) -> Files {
        let mut store = self.store().clone();
        store.records.mask(planted);
        store.files(|note| FileData::new(note.text.clone(), note.file.mode))
    }

    /// The notes in what a review command made of [`files_for_review`](Self::files_for_review).
    pub fn reread(&self, files: Files) -> Result<Self> {
        let before = self.store();
        let mut store = classify::read(files, before)?;
        store.place.clone_from(&before.place);
        for (name, mut note) in std::mem::take(&mut store.notes) {
            let path = before.own_name(name.clone());
            match before.notes.get(&path) {
                Some(old) if before.user_name(&path) == name => {
                    note = Note { place: old.place.clone(), kept_as: old.kept_as.clone(), ..note }
                }
                _ => note.place = store.place_of_new(&path),
            }
            ensure!(store.notes.insert(path, note).is_none(), "two notes would be delivered as {name}; rename one");
        }
        store.take_encodings_from(before);
        Self::checked(store)
    }

    /// What a review made of `original`, with the credentials that were masked in its records put back.
    pub fn unmasked_from(&self, original: &Self) -> Self {
        let mut store = self.store().clone();
        store.records.unmask(&original.store().records);
        store.into()
    }

    /// Notes read back from a run's log, with all that a log leaves out or masks taken from `original`.
    pub fn restored_from(&self, original: &Self) -> Self {
        let mut store = self.store().clone();
        store.records.restore(&original.store().records);
        store.take_encodings_from(original.store());
        store.into()
    }

    /// Refuses notes that could not be written out for a trial.
    fn checked(store: Store) -> Result<Self> {
        let notes = Self::from(store);
        ensure!(
            notes.size() <= MAX_NOTES_BYTES,
            "the notes hold more than {} MiB of text; name only the folder that holds them",
            MAX_NOTES_BYTES >> 20
        );
        path::ensure_distinct(notes.files().map(|(path, _)| path))?;
        path::ensure_distinct(notes.files().map(|(path, _)| notes.user_name(path)))?;
        path::ensure_distinct(notes.places())?;
        Ok(notes)
    }
}
