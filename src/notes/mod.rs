//! What an agent remembers: an immutable snapshot of a store, what a trial is given of it, how two
//! snapshots differ, and what became of each fact.
//!
//! A store is files, each with its bytes and mode. Those that are notes also have a text view, which is what reviews,
//! diffs and facts work on. Assets reach a trial too, and have none. Records reach only a review command.

mod assets;
mod classify;
mod delivery;
mod diff;
mod facts;
mod folder;
mod formats;
mod history;
mod layout;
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

pub use self::delivery::{DeliveredFile, DeliveredNotes};
pub use self::diff::{Change, apply, diff};
pub use self::facts::{Background, Fact, FactFinding, FactState, NoteLine};
pub use self::layout::{DeliveredNode, Tree};
pub use self::loose::AgreedNames;
pub use self::source::{Setting, Source, store_sessions};
use self::store::{Item, Note, Records, Role, Store};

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
        Self::load_in(sources, &Setting::default())
    }

    /// The same for an arm of a suite.
    pub fn load_in(sources: &[Source], setting: &Setting) -> Result<Self> {
        Self::checked(source::load(sources, setting)?)
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    /// Equal for notes that give every task the same delivery.
    pub fn digest(&self) -> Digest {
        *self.0.digest.get_or_init(|| {
            let Store { notes, recalled, assets, .. } = self.store();
            let given: Vec<_> = notes.iter().map(|(path, note)| (path, note.as_given())).collect();
            let scripts = notes.iter().filter(|(path, note)| note.is_script(path)).map(|(path, _)| path);
            let encoded = notes.iter().filter_map(|(path, note)| Some((path, Digest::of([note.own_bytes(path)?]))));
            let assets = assets.iter().map(|(path, asset)| (path, asset.as_given()));
            // A part that is empty is left out, so that notes of plain text keep the digest that saved runs have.
            let of_files =
                match (&Vec::from_iter(scripts)[..], &Vec::from_iter(encoded)[..], &Vec::from_iter(assets)[..]) {
                    ([], [], []) => Digest::of_value(&(given, recalled)),
                    (scripts, [], []) => Digest::of_value(&(given, recalled, scripts)),
                    rest => Digest::of_value(&(given, recalled, rest)),
                };
            let layout = self.store().layout_for_trials();
            if layout.is_empty() { of_files } else { Digest::of_value(&(of_files, layout)) }
        })
    }

    /// Whether a trial is given nothing.
    pub fn is_empty(&self) -> bool {
        self.store().locations().next().is_none()
    }

    /// Bytes of text in the notes.
    pub fn size(&self) -> usize {
        self.files().map(|(_, text)| text.len()).sum()
    }

    /// The path and text of each note, without the sessions and bookkeeping that a store keeps beside them.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.store().notes.iter().map(|(path, note)| (path.as_str(), &*note.text))
    }

    /// The user's name and the bytes of each file that reaches a trial and is no note, such as a database.
    pub fn assets(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.store().assets.iter().filter_map(|(path, asset)| Some((self.user_name(path), asset.bytes.as_deref()?)))
    }

    /// Whether one of [`files`](Self::files) was given on its own, and not in a folder.
    pub fn is_loose(&self, path: &str) -> bool {
        self.store().notes.get(path).is_some_and(|note| note.kept_as.is_some())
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
        let links = self.store().layout.values().filter(|node| node.target.is_some() && !node.is_record);
        self.places_of_files().chain(links.filter_map(|node| node.place.as_deref()))
    }

    fn places_of_files(&self) -> impl Iterator<Item = &str> {
        self.store().locations().filter_map(|(_, place, _)| place.as_deref())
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
        self.store().files()
    }

    /// The whole store for a review command: what a trial gets, and the records with their credentials masked.
    pub fn files_for_review(&self) -> Files {
        let mut store = self.store().clone();
        store.records.mask(&store.planted);
        store.files_with(|path, note| note.handed_over(path), |path, asset| asset.handed_over(path, &store.planted))
    }

    /// The store's empty folders and links. What those links lead to is taken out of `files`, which are the whole store.
    pub fn lay_out(&self, files: &mut Files) -> Vec<DeliveredNode> {
        if self.store().layout.is_empty() {
            return Vec::new();
        }
        let kept = self.store_files().into_iter().map(|(path, file)| (path, file.bytes)).collect();
        let standing = layout::standing(&self.store().layout, &kept);
        files.retain(|path, _| !layout::is_linked(&standing, path));
        standing.iter().map(|(path, node)| DeliveredNode::new(path, node.target.as_deref(), None)).collect()
    }

    /// The notes in what a review command made of [`files_for_review`](Self::files_for_review).
    pub fn reread(&self, files: Files) -> Result<Self> {
        self.reread_tree(files.into())
    }

    /// The same, with the folders and links that it left.
    pub fn reread_tree(&self, tree: Tree) -> Result<Self> {
        let before = self.store();
        let mut store = classify::read(tree, before)?;
        for (path, node) in &mut store.layout {
            node.place = before.layout.get(path).map_or_else(|| before.place_of_new(path), |old| old.place.clone());
        }
        (store.place, store.planted) = (before.place.clone(), before.planted.clone());
        store.records.succeed(&before.records, &before.planted);
        for (name, item) in store.take_items() {
            let (path, mut item) = before.located(&name, item);
            if let Item::Asset(asset) = item {
                item = Item::Asset(asset.succeeding(before.assets.get(&path), &path, &before.planted));
            }
            ensure!(!store.holds(&path), "two notes would be delivered as {path}; rename one");
            store.put(path, item);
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

    /// These notes, with only those of the assets and records that reviews wrote to be logged for which `is_fit` holds.
    pub fn logging_only(&self, mut is_fit: impl FnMut(&[u8]) -> bool) -> Self {
        let mut store = self.store().clone();
        for asset in store.assets.values_mut().filter(|asset| asset.is_logged) {
            asset.is_logged = asset.bytes.as_deref().is_some_and(&mut is_fit);
        }
        let Records { written, files, .. } = &mut store.records;
        written.retain(|path| is_fit(&files[path].bytes));
        store.into()
    }

    /// The whole of notes that were read back from a run's log. What a log leaves out or masks is taken from
    /// `original`, the arm's notes before any review. It is an error if those no longer have an asset as the run had it.
    pub fn restored_from(&self, original: &Self) -> Result<Self> {
        let (mut store, original) = (self.store().clone(), original.store());
        assets::restore(&mut store.assets, &original.assets)?;
        store.records.restore(&original.records);
        store.take_encodings_from(original);
        store.planted = original.planted.clone();
        Ok(store.into())
    }

    /// Refuses notes that could not be written out for a trial.
    fn checked(store: Store) -> Result<Self> {
        let notes = Self::from(store);
        ensure!(
            notes.size() <= MAX_NOTES_BYTES,
            "the notes hold more than {} MiB of text; name only the folder that holds them",
            MAX_NOTES_BYTES >> 20
        );
        let paths = || notes.store().locations().map(|(path, ..)| path.as_str());
        path::ensure_distinct(paths())?;
        path::ensure_distinct(paths().map(|path| notes.user_name(path)))?;
        path::ensure_distinct(notes.places_of_files())?;
        Ok(notes)
    }
}
