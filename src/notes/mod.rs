//! What an agent remembers: an immutable snapshot of a store, what a trial is given of it, how two
//! snapshots differ, and what became of each fact.

mod brain;
mod brainpack;
mod delivery;
mod diff;
mod facts;
mod folder;
mod layout;
mod loose;
mod path;
mod placebo;
mod records;
mod source;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail, ensure};
use dreamcheck_sandbox::Digest;
use serde::{Deserialize, Serialize};

pub use self::delivery::DeliveredNotes;
pub use self::diff::{Change, apply, diff};
pub use self::facts::{Fact, FactFinding, FactState, NoteLine};
use self::records::Records;
pub use self::source::{Source, store_sessions};
use crate::pattern::Pattern;

/// Files by their path inside a store.
type Files = Vec<(String, Vec<u8>)>;

/// The most text that the notes of one arm may hold.
const MAX_NOTES_BYTES: usize = 64 << 20;

/// A snapshot of one or more stores. Clones share it, and it holds no path of this machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Notes(Arc<Store>);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Store {
    notes: BTreeMap<String, Note>,
    /// The notes of a dreaming-brain store in its own order, which breaks ties between them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    recalled: Vec<String>,
    /// The workspace folder that new notes go to, when the whole store is placed there.
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<String>,
    #[serde(skip_serializing_if = "Records::is_empty")]
    records: Records,
    #[serde(skip)]
    digest: OnceLock<Digest>,
    #[serde(skip)]
    prepared: OnceLock<Box<delivery::Prepared>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Note {
    text: Arc<str>,
    #[serde(skip_serializing_if = "Role::is_plain")]
    role: Role,
    /// Where it goes in the workspace, instead of the notes folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<String>,
    /// The user's name for a file that goes by a neutral one here.
    #[serde(skip_serializing_if = "Option::is_none")]
    kept_as: Option<String>,
    /// What a dreaming-brain query is matched against, in the rare note whose printed form leaves that ambiguous.
    #[serde(skip_serializing_if = "Option::is_none")]
    searched: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    /// Delivered as the file that it is.
    #[default]
    Plain,
    /// Opens the context of a dreaming-brain store.
    Profile,
    /// Joins that context when it matches the task.
    Recalled,
}

impl Role {
    fn is_plain(&self) -> bool {
        *self == Self::Plain
    }
}

impl Note {
    fn new(text: impl Into<Arc<str>>, role: Role) -> Self {
        Self { text: text.into(), role, ..Self::default() }
    }

    /// Everything about the note that an agent could notice.
    fn as_given(&self) -> (&str, Role, Option<&str>) {
        (&self.text, self.role, self.place.as_deref())
    }
}

impl Notes {
    /// Reads the sources as one set of notes. Two that hold the same path are an error.
    pub fn load(sources: &[Source]) -> Result<Self> {
        source::load(sources)?.checked()
    }

    /// Equal for notes that give every task the same delivery.
    pub fn digest(&self) -> Digest {
        *self.0.digest.get_or_init(|| {
            let notes: Vec<_> = self.0.notes.iter().map(|(path, note)| (path, note.as_given())).collect();
            Digest::of_value(&(notes, &self.0.recalled))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.notes.is_empty()
    }

    /// Bytes of notes proper.
    pub fn size(&self) -> usize {
        self.files().map(|(_, text)| text.len()).sum()
    }

    /// The path and text of each note, without the sessions and bookkeeping that a store keeps beside them.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.notes.iter().map(|(path, note)| (path.as_str(), &*note.text))
    }

    /// The text of one of [`files`](Self::files).
    pub fn get(&self, path: &str) -> Option<&str> {
        self.0.notes.get(path).map(|note| &*note.text)
    }

    /// What the user calls one of [`files`](Self::files): a file given on its own goes by a neutral name there.
    pub fn user_name<'a>(&'a self, path: &'a str) -> &'a str {
        self.0.notes.get(path).and_then(|note| note.kept_as.as_deref()).unwrap_or(path)
    }

    /// The workspace paths that these notes fill.
    pub fn places(&self) -> impl Iterator<Item = &str> {
        self.0.notes.values().filter_map(|note| note.place.as_deref())
    }

    /// These notes with files written or, for `None`, deleted. One bad edit refuses them all.
    pub fn edited(&self, edits: impl IntoIterator<Item = (String, Option<String>)>) -> Result<Self> {
        let mut store = self.0.draft();
        for (path, text) in edits {
            let path = store.own_name(path::inside(&path)?);
            match text {
                Some(text) => store.write(path, &text)?,
                None => store.delete(&path)?,
            }
        }
        store.checked()
    }

    /// The same notes, with credentials masked in the sessions and all else that the store keeps beside them.
    pub fn with_records_masked(&self, planted: &[Pattern]) -> Self {
        let mut store = self.0.draft();
        store.records.mask(planted);
        store.into()
    }

    /// The whole store as the user keeps it, for a review command or for the user to adopt.
    pub fn store_files(&self) -> Files {
        let mut files = self.0.records.files();
        for (path, note) in self.0.notes.iter().filter(|(_, note)| note.role != Role::Recalled) {
            files.insert(self.user_name(path).to_owned(), note.text.as_bytes().to_vec());
        }
        if self.0.is_brain() {
            let state = brain::write_state(files.remove(brain::STATE), &self.0);
            files.insert(brain::STATE.to_owned(), state);
        }
        files.into_iter().collect()
    }

    /// The notes in what a review command made of [`store_files`](Self::store_files).
    pub fn reread(&self, files: Files) -> Result<Self> {
        let mut store = layout::read(files, &self.0)?;
        store.place.clone_from(&self.0.place);
        for (name, mut note) in std::mem::take(&mut store.notes) {
            let path = self.0.own_name(name.clone());
            match self.0.notes.get(&path).filter(|_| self.user_name(&path) == name) {
                Some(before) => note = Note { place: before.place.clone(), kept_as: before.kept_as.clone(), ..note },
                None => note.place = store.place_of_new(&path),
            }
            ensure!(store.notes.insert(path, note).is_none(), "two notes would be delivered as {name}; rename one");
        }
        store.checked()
    }

    /// What a review made of `original`, with the credentials that were masked in its records put back.
    pub fn unmasked_from(&self, original: &Self) -> Self {
        let mut store = self.0.draft();
        store.records.unmask(&original.0.records);
        store.into()
    }

    /// Notes read back from a run's log, with the records that a log leaves out or masks taken from `original`.
    pub fn restored_from(&self, original: &Self) -> Self {
        let mut store = self.0.draft();
        store.records.restore(&original.0.records);
        store.into()
    }
}

impl Store {
    /// A copy to change, without what was worked out from the original.
    fn draft(&self) -> Self {
        Self {
            notes: self.notes.clone(),
            recalled: self.recalled.clone(),
            place: self.place.clone(),
            records: self.records.clone(),
            ..Self::default()
        }
    }

    fn is_brain(&self) -> bool {
        !self.recalled.is_empty() || self.notes.get(brain::PROFILE).is_some_and(|note| note.role == Role::Profile)
    }

    /// The path of the note that the user calls `name`.
    fn own_name(&self, name: String) -> String {
        if self.notes.contains_key(&name) {
            return name;
        }
        let renamed = self.notes.iter().find(|(_, note)| note.kept_as.as_ref() == Some(&name));
        renamed.map_or(name, |(path, _)| path.clone())
    }

    fn place_of_new(&self, path: &str) -> Option<String> {
        self.place.as_ref().map(|folder| path::join(folder, path))
    }

    fn write(&mut self, path: String, text: &str) -> Result<()> {
        ensure!(!text.contains('\0'), "{path} would hold a NUL byte, and notes are text");
        ensure!(!self.records.claims(&path), "{path} belongs to the store's own records, not to its notes");
        let mut note = self.notes.get(&path).cloned().unwrap_or_else(|| {
            let role = if self.is_brain() { Role::Recalled } else { Role::Plain };
            Note { role, place: self.place_of_new(&path), ..Note::default() }
        });
        let text = if note.role == Role::Recalled { brain::as_note(&path, text) } else { text.replace("\r\n", "\n") };
        if note.role == Role::Recalled && *note.text != text {
            note.searched = None;
            self.recalled.retain(|other| *other != path);
            self.recalled.push(path.clone());
        }
        note.text = text.into();
        self.notes.insert(path, note);
        Ok(())
    }

    fn delete(&mut self, path: &str) -> Result<()> {
        match self.notes.remove(path).map(|note| note.role) {
            Some(Role::Profile) => bail!("{path} cannot be deleted: a dreaming-brain store needs it"),
            Some(Role::Recalled) => self.recalled.retain(|other| other != path),
            Some(Role::Plain) | None => {}
        }
        Ok(())
    }

    /// Refuses notes that could not be written out for a trial.
    fn checked(self) -> Result<Notes> {
        let notes = Notes::from(self);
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

impl From<Store> for Notes {
    fn from(store: Store) -> Self {
        Self(Arc::new(store))
    }
}
