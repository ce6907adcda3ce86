//! The files of a store: its notes, with their text view, and the records beside them.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use dreamcheck_sandbox::FileData;
use serde::{Deserialize, Serialize};

pub use super::records::Records;
use super::records::is_hidden;
use super::{Files, classify, formats, path};
use crate::text;

#[derive(Clone, Debug, Default)]
pub struct Store {
    pub notes: BTreeMap<String, Note>,
    /// The paths of the [`Role::Recalled`] notes, in their database's own order.
    pub recalled: Vec<String>,
    /// The workspace folder that new notes go to, when the whole store is placed there.
    pub place: Option<String>,
    pub records: Records,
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
    /// The user's name for a file that goes by a neutral one here.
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
        let bytes: Arc<[u8]> = if *self.file.bytes == *self.text.as_bytes() {
            text.clone().into()
        } else {
            text::encode_like(&self.file.bytes, &text).into()
        };
        Self { file: FileData::new(bytes, self.file.mode), text, ..self.clone() }
    }

    /// All that an agent could notice of the note, apart from [`Self::is_script`].
    pub(super) fn as_given(&self) -> (&str, Role, Option<&str>) {
        (&self.text, self.role, self.place.as_deref())
    }

    /// A document or a rules file is no script whatever its mode, since some file systems mark every file as executable.
    pub(super) fn is_script(&self, path: &str) -> bool {
        self.file.is_executable() && !classify::is_document(path) && !is_hidden(path)
    }
}

impl Store {
    pub(super) fn user_name<'a>(&'a self, path: &'a str) -> &'a str {
        self.notes.get(path).and_then(|note| note.kept_as.as_deref()).unwrap_or(path)
    }

    /// The path of the note that the user calls `name`.
    pub(super) fn own_name(&self, name: String) -> String {
        if self.notes.contains_key(&name) {
            return name;
        }
        let renamed = self.notes.iter().find(|(_, note)| note.kept_as.as_ref() == Some(&name));
        renamed.map_or(name, |(path, _)| path.clone())
    }

    pub(super) fn place_of_new(&self, path: &str) -> Option<String> {
        self.place.as_ref().map(|folder| path::join(folder, path))
    }

    pub(super) fn profile(&self) -> Option<&Note> {
        self.notes.values().find(|note| note.role == Role::Profile)
    }

    /// The whole store under the user's names, with `file_of` each note.
    pub(super) fn files(&self, file_of: impl Fn(&Note) -> FileData) -> Files {
        let mut files = self.records.files.clone();
        for (path, note) in self.notes.iter().filter(|(_, note)| note.role != Role::Recalled) {
            files.insert(self.user_name(path).to_owned(), file_of(note));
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

    /// Gives each file the encoding, line endings and mode that it has in `original`. A sandbox and a log keep only
    /// the text, and whether the file is executable.
    pub(super) fn take_encodings_from(&mut self, original: &Self) {
        let mode = |old: &FileData, new: &FileData| {
            if old.is_executable() == new.is_executable() { old.mode } else { new.mode }
        };
        for (path, note) in &mut self.notes {
            if let Some(old) = original.notes.get(path) {
                note.file = FileData::new(old.with_text(note.text.clone()).file.bytes, mode(&old.file, &note.file));
            }
        }
        for (path, file) in &mut self.records.files {
            if let Some(old) = original.records.files.get(path) {
                file.mode = mode(old, file);
            }
        }
    }
}
