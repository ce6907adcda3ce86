//! The files of a store: its notes, with their text view, its assets, and the records beside them.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use dreamcheck_sandbox::FileData;
use serde::{Deserialize, Serialize};

pub use super::assets::{Asset, Assets};
pub use super::layout::Layout;
pub use super::records::Records;
use super::{Files, classify, formats, path};
use crate::pattern::Pattern;
use crate::text;

/// What a database adds to its name for the file of its latest writes, without which it is out of date or damaged.
pub(super) const JOURNALS: [&str; 3] = ["-wal", "-journal", ".wal"];

#[derive(Clone, Debug, Default)]
pub struct Store {
    pub notes: BTreeMap<String, Note>,
    /// The paths of the [`Role::Recalled`] notes, in their database's own order.
    pub recalled: Vec<String>,
    /// The workspace folder that new notes go to, when the whole store is placed there.
    pub place: Option<String>,
    pub assets: Assets,
    pub records: Records,
    pub layout: Layout,
    /// The planted facts, which the masking of secrets must leave alone.
    pub planted: Arc<[Pattern]>,
}

/// A file that reaches a trial.
#[derive(Clone)]
pub(super) enum Item {
    Note(Note),
    Asset(Asset),
}

impl Item {
    pub fn note(&self) -> Option<&Note> {
        if let Self::Note(note) = self { Some(note) } else { None }
    }

    pub fn asset(&self) -> Option<&Asset> {
        if let Self::Asset(asset) = self { Some(asset) } else { None }
    }

    pub fn at(self, place: Option<String>, kept_as: Option<String>) -> Self {
        match self {
            Self::Note(note) => Self::Note(Note { place, kept_as, ..note }),
            Self::Asset(asset) => Self::Asset(Asset { place, kept_as, ..asset }),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// The bytes and mode that the user keeps it with.
    pub file: FileData,
    /// The file decoded, with `\n` for every line ending.
    pub text: Arc<str>,
    pub role: Role,
    /// Where it goes in the workspace, instead of the notes folder.
    pub place: Option<String>,
    /// The user's name for a file that was given on its own.
    pub kept_as: Option<String>,
    /// What a query is matched against, in the rare recalled note whose text leaves that ambiguous.
    pub searched: Option<String>,
}

/// Its spelling is part of every fingerprint of notes, and of the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Delivered as the file that it is.
    #[default]
    Plain,
    /// Opens the context that a database builds for each task.
    Profile,
    /// An entry of that database, which joins the context when it matches the task.
    Recalled,
}

impl Note {
    pub fn new(text: impl Into<Arc<str>>, role: Role) -> Self {
        let text = text.into();
        Self { file: FileData::plain(text.clone()), text, role, place: None, kept_as: None, searched: None }
    }

    pub(super) fn read(file: FileData, role: Role) -> Result<Self> {
        let mut note = Self::new(text::decode(&file.bytes)?, role);
        // Most files equal their text, and then share its memory.
        if note.file.bytes != file.bytes {
            note.file.bytes = file.bytes;
        }
        note.file.mode = file.mode;
        Ok(note)
    }

    /// The note with another text, saved in the same encoding, line endings and mode.
    pub(super) fn with_text(&self, text: impl Into<Arc<str>>) -> Self {
        let text = text.into();
        let bytes: Arc<[u8]> = if text == self.text {
            self.file.bytes.clone()
        } else if *self.file.bytes == *self.text.as_bytes() {
            text.clone().into()
        } else {
            text::encode_like(&self.file.bytes, &text).into()
        };
        Self { file: FileData::new(bytes, self.file.mode), text, ..self.clone() }
    }

    /// All that an agent could notice of the note, apart from [`Self::is_script`] and [`Self::own_bytes`].
    pub(super) fn as_given(&self) -> (&str, Role, Option<&str>) {
        (&self.text, self.role, self.place.as_deref())
    }

    pub(super) fn is_script(&self, path: &str) -> bool {
        self.file.is_executable() && classify::may_be_script(path)
    }

    /// The bytes that it is delivered with, if they are not those of its text.
    pub fn own_bytes(&self, path: &str) -> Option<&[u8]> {
        Some(&*self.file.bytes).filter(|bytes| !classify::is_document(path) && *bytes != self.text.as_bytes())
    }

    /// The file as a trial or a review command gets it.
    pub(super) fn handed_over(&self, path: &str) -> FileData {
        let bytes = if classify::is_document(path) { self.text.clone().into() } else { self.file.bytes.clone() };
        if classify::may_be_script(path) { FileData::new(bytes, self.file.mode) } else { FileData::plain(bytes) }
    }
}

impl Store {
    /// The path, place and user's name of each note and asset.
    pub(super) fn locations(&self) -> impl Iterator<Item = (&String, &Option<String>, &Option<String>)> {
        let notes = self.notes.iter().map(|(path, note)| (path, &note.place, &note.kept_as));
        notes.chain(self.assets.iter().map(|(path, asset)| (path, &asset.place, &asset.kept_as)))
    }

    /// The place and user's name of one of them.
    fn location(&self, path: &str) -> Option<(&Option<String>, &Option<String>)> {
        let note = self.notes.get(path).map(|note| (&note.place, &note.kept_as));
        note.or_else(|| self.assets.get(path).map(|asset| (&asset.place, &asset.kept_as)))
    }

    pub(super) fn holds(&self, path: &str) -> bool {
        self.location(path).is_some()
    }

    pub(super) fn put(&mut self, path: String, item: Item) {
        match item {
            Item::Note(note) => _ = self.notes.insert(path, note),
            Item::Asset(asset) => _ = self.assets.insert(path, asset),
        }
    }

    pub(super) fn insert(&mut self, path: String, item: Item) -> Result<()> {
        ensure!(!self.holds(&path), "two sources hold {path}; rename one, or leave one out");
        self.put(path, item);
        Ok(())
    }

    /// Takes out every note and asset.
    pub(super) fn take_items(&mut self) -> impl Iterator<Item = (String, Item)> + use<> {
        let notes = std::mem::take(&mut self.notes).into_iter().map(|(path, note)| (path, Item::Note(note)));
        notes.chain(std::mem::take(&mut self.assets).into_iter().map(|(path, asset)| (path, Item::Asset(asset))))
    }

    pub(super) fn user_name<'a>(&'a self, path: &'a str) -> &'a str {
        self.location(path).and_then(|(_, kept_as)| kept_as.as_deref()).unwrap_or(path)
    }

    /// The path of the file that the user calls `name`.
    pub(super) fn own_name(&self, name: String) -> String {
        if self.holds(&name) {
            return name;
        }
        let renamed = self.locations().find(|(.., kept_as)| kept_as.as_ref() == Some(&name));
        renamed.map_or(name, |(path, ..)| path.clone())
    }

    /// The path for what a review command left as `name`, and the item placed. A new journal follows its database.
    pub(super) fn located(&self, name: &str, item: Item) -> (String, Item) {
        let known = [""].into_iter().chain(JOURNALS).find_map(|suffix| {
            let stem = name.strip_suffix(suffix)?;
            let path = self.own_name(stem.to_owned());
            let (place, kept_as) = self.location(&path).filter(|_| self.user_name(&path) == stem)?;
            let suffixed = |name: &String| format!("{name}{suffix}");
            Some((suffixed(&path), place.as_ref().map(suffixed), kept_as.as_ref().map(suffixed)))
        });
        let (path, place, kept_as) = known.unwrap_or_else(|| (name.to_owned(), self.place_of_new(name), None));
        (path, item.at(place, kept_as))
    }

    /// A new file goes where the whole store does or, among several sources, where the rest of its folder does.
    pub(super) fn place_of_new(&self, path: &str) -> Option<String> {
        let of_its_folder = || {
            let folder = &path[..=path.find('/')?];
            let (other, place, _) = self.locations().find(|(other, ..)| other.starts_with(folder))?;
            Some(format!("{}{path}", place.as_ref()?.strip_suffix(other.as_str())?))
        };
        self.place.as_ref().map(|folder| path::join(folder, path)).or_else(of_its_folder)
    }

    pub(super) fn profile(&self) -> Option<&Note> {
        self.notes.values().find(|note| note.role == Role::Profile)
    }

    /// The whole store as the user keeps it.
    pub(super) fn files(&self) -> Files {
        self.files_with(|_, note| note.file.clone(), |_, asset| asset.file())
    }

    /// The whole store under the user's names, with these files for each note and asset.
    pub(super) fn files_with(
        &self,
        of_note: impl Fn(&str, &Note) -> FileData,
        of_asset: impl Fn(&str, &Asset) -> Option<FileData>,
    ) -> Files {
        let mut files = self.records.files.clone();
        for (path, note) in self.notes.iter().filter(|(_, note)| note.role != Role::Recalled) {
            files.insert(self.user_name(path).to_owned(), of_note(path, note));
        }
        for (path, asset) in &self.assets {
            files.extend(of_asset(path, asset).map(|file| (self.user_name(path).to_owned(), file)));
        }
        if let Some(database) = formats::database_of(self) {
            let old = files.get(database.file_name());
            let bytes = database.write(old.map(|old| &*old.bytes), self);
            let file = FileData::new(bytes, old.map_or(FileData::usual_mode(false), |old| old.mode));
            files.insert(database.file_name().to_owned(), file);
        }
        files
    }

    pub(super) fn write(&mut self, path: String, text: &str) -> Result<()> {
        ensure!(!text.contains('\0'), "{path} would hold a NUL byte, and notes are text");
        ensure!(!self.records.claims(&path), "{path} belongs to the store's own records, not to its notes");
        ensure!(!self.assets.contains_key(&path), "{path} is not a note, and only a review command can change it");
        let database = formats::database_of(self);
        let old = self.notes.get(&path).cloned().unwrap_or_else(|| {
            let role = if database.is_some() { Role::Recalled } else { Role::Plain };
            Note { place: self.place_of_new(&path), ..Note::new("", role) }
        });
        let mut note = match database {
            Some(database) if old.role == Role::Recalled => old.with_text(database.entry_text(&path, text)),
            _ => old.with_text(text.replace("\r\n", "\n")),
        };
        if note.role == Role::Recalled && note.text != old.text {
            note.searched = None;
            self.recalled.retain(|other| *other != path);
            self.recalled.push(path.clone());
        }
        self.notes.insert(path, note);
        Ok(())
    }

    pub(super) fn delete(&mut self, path: &str) -> Result<()> {
        match formats::database_of(self).zip(self.notes.remove(path).map(|note| note.role)) {
            Some((database, Role::Profile)) => bail!("{path} cannot be deleted: a {} store needs it", database.name()),
            Some((_, Role::Recalled)) => self.recalled.retain(|other| other != path),
            _ => {}
        }
        Ok(())
    }

    /// Gives each document the encoding, line endings and mode that it has in `original`, and each other file the mode.
    /// A sandbox and a log keep only a document's text.
    pub(super) fn take_encodings_from(&mut self, original: &Self) {
        let mode = |old: &FileData, new: &FileData| {
            if old.is_executable() == new.is_executable() { old.mode } else { new.mode }
        };
        for (path, note) in &mut self.notes {
            if let Some(old) = original.notes.get(path) {
                note.file = if classify::is_document(path) {
                    old.with_text(note.text.clone()).file
                } else {
                    let mode = if classify::may_be_script(path) { mode(&old.file, &note.file) } else { old.file.mode };
                    FileData::new(note.file.bytes.clone(), mode)
                };
            }
        }
        for (path, file) in &mut self.records.files {
            if let Some(old) = original.records.files.get(path) {
                file.mode = mode(old, file);
            }
        }
    }
}
