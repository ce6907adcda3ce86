//! Notes as the log keeps them: their text, masked bookkeeping, and which files are executable.
//!
//! Bytes are never saved, because secrets are found and redacted in text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use dreamcheck_sandbox::FileData;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::notes::Notes;
use crate::notes::store::{Note, Records, Role, Store};

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct SavedStore {
    notes: BTreeMap<String, SavedNote>,
    #[serde(skip_serializing_if = "is_default")]
    recalled: Vec<String>,
    place: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    records: SavedRecords,
    #[serde(skip_serializing_if = "is_default")]
    executable: BTreeSet<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct SavedNote {
    text: Arc<str>,
    #[serde(skip_serializing_if = "is_default")]
    role: Role,
    place: Option<String>,
    kept_as: Option<String>,
    searched: Option<String>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct SavedRecords {
    reserved: BTreeSet<String>,
    files: BTreeMap<String, String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub fn serialize<S: Serializer>(notes: &Notes, serializer: S) -> Result<S::Ok, S::Error> {
    let Store { notes, recalled, place, records } = notes.store();
    let mut saved = SavedStore { recalled: recalled.clone(), place: place.clone(), ..SavedStore::default() };
    saved.records.reserved.clone_from(&records.reserved);
    for (path, note) in notes {
        let Note { file, text, role, place, kept_as, searched } = note.clone();
        if file.is_executable() {
            saved.executable.insert(path.clone());
        }
        saved.notes.insert(path.clone(), SavedNote { text, role, place, kept_as, searched });
    }
    for (path, file) in records.bookkeeping() {
        if file.is_executable() {
            saved.executable.insert(path.clone());
        }
        saved.records.files.insert(path.clone(), String::from_utf8_lossy(&file.bytes).into_owned());
    }
    saved.serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Notes, D::Error> {
    let SavedStore { notes, recalled, place, records, executable } = SavedStore::deserialize(deserializer)?;
    let file = |path: &String, text: Arc<str>| FileData::new(text, FileData::usual_mode(executable.contains(path)));
    let notes = notes.into_iter().map(|(path, SavedNote { text, role, place, kept_as, searched })| {
        let note = Note { file: file(&path, text.clone()), text, role, place, kept_as, searched };
        (path, note)
    });
    let files = records.files.iter().map(|(path, text)| (path.clone(), file(path, text.as_str().into()))).collect();
    Ok(Store { notes: notes.collect(), recalled, place, records: Records { reserved: records.reserved, files } }.into())
}
