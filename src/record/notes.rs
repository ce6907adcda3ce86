//! Notes as the log keeps them: their text, masked bookkeeping, a list of the assets, and those that a review wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use dreamcheck_sandbox::{Digest, FileData};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::notes::Notes;
use crate::notes::store::{Asset, Layout, Note, Records, Role, Store};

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
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    assets: BTreeMap<String, SavedAsset>,
    #[serde(skip_serializing_if = "is_default")]
    layout: Layout,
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
    /// Present if it is delivered with other bytes than those of its text.
    content: Option<SavedBytes>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
struct SavedAsset {
    digest: Digest,
    size: usize,
    mode: u32,
    place: Option<String>,
    kept_as: Option<String>,
    content: Option<SavedBytes>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Spelling", into = "Spelling")]
struct SavedBytes(Arc<[u8]>);

/// Text stays text, because that is where the log finds and redacts keys.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Spelling {
    Text(String),
    ZstdBase64(String),
}

impl From<SavedBytes> for Spelling {
    fn from(SavedBytes(bytes): SavedBytes) -> Self {
        match str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => Self::Text(text.to_owned()),
            _ => {
                let packed = zstd::encode_all(&*bytes, 0).expect("packing in memory does not fail");
                Self::ZstdBase64(BASE64_STANDARD.encode(packed))
            }
        }
    }
}

impl TryFrom<Spelling> for SavedBytes {
    type Error = anyhow::Error;

    fn try_from(spelling: Spelling) -> anyhow::Result<Self> {
        let bytes = match spelling {
            Spelling::Text(text) => text.into_bytes(),
            Spelling::ZstdBase64(encoded) => zstd::decode_all(&*BASE64_STANDARD.decode(encoded)?)?,
        };
        Ok(Self(bytes.into()))
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct SavedRecords {
    reserved: BTreeSet<String>,
    files: BTreeMap<String, String>,
    /// What reviews wrote.
    #[serde(skip_serializing_if = "is_default")]
    written: BTreeMap<String, SavedBytes>,
    #[serde(skip_serializing_if = "is_default")]
    removed: BTreeSet<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub fn serialize<S: Serializer>(notes: &Notes, serializer: S) -> Result<S::Ok, S::Error> {
    let Store { notes, recalled, place, assets, records, layout, .. } = notes.store();
    let mut saved = SavedStore { recalled: recalled.clone(), place: place.clone(), ..SavedStore::default() };
    saved.layout.clone_from(layout);
    saved.records.reserved.clone_from(&records.reserved);
    saved.records.removed.clone_from(&records.removed);
    for (path, note) in notes {
        let Note { file, text, role, place, kept_as, searched } = note.clone();
        if file.is_executable() {
            saved.executable.insert(path.clone());
        }
        let content = note.own_bytes(path).map(|_| SavedBytes(file.bytes));
        saved.notes.insert(path.clone(), SavedNote { text, role, place, kept_as, searched, content });
    }
    for (path, asset) in assets {
        let Asset { bytes, digest, size, mode, is_logged, place, kept_as } = asset.clone();
        let content = bytes.filter(|_| is_logged).map(SavedBytes);
        saved.assets.insert(path.clone(), SavedAsset { digest, size, mode, place, kept_as, content });
    }
    for (path, file) in records.logged() {
        if file.is_executable() {
            saved.executable.insert(path.clone());
        }
        if records.written.contains(path) {
            saved.records.written.insert(path.clone(), SavedBytes(file.bytes));
        } else {
            saved.records.files.insert(path.clone(), String::from_utf8_lossy(&file.bytes).into_owned());
        }
    }
    saved.serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Notes, D::Error> {
    let SavedStore { notes, recalled, place, records, executable, assets, layout } =
        SavedStore::deserialize(deserializer)?;
    let file = |path: &String, bytes: Arc<[u8]>| FileData::new(bytes, FileData::usual_mode(executable.contains(path)));
    let notes = notes.into_iter().map(|(path, SavedNote { text, role, place, kept_as, searched, content })| {
        let bytes = content.map_or_else(|| text.clone().into(), |content| content.0);
        let note = Note { file: file(&path, bytes), text, role, place, kept_as, searched };
        (path, note)
    });
    let assets = assets.into_iter().map(|(path, SavedAsset { digest, size, mode, place, kept_as, content })| {
        let (is_logged, bytes) = (content.is_some(), content.map(|content| content.0));
        (path, Asset { bytes, digest, size, mode, is_logged, place, kept_as })
    });
    let SavedRecords { reserved, files, written, removed } = records;
    let texts = files.iter().map(|(path, text)| (path, text.as_bytes().into()));
    let files = texts.chain(written.iter().map(|(path, content)| (path, content.0.clone())));
    let files = files.map(|(path, bytes)| (path.clone(), file(path, bytes))).collect();
    let records = Records { reserved, files, written: written.into_keys().collect(), removed, ..Records::default() };
    Ok(Store { notes: notes.collect(), recalled, place, assets: assets.collect(), records, layout, ..Store::default() }
        .into())
}
