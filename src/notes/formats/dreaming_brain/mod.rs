//! A dreaming-brain store: `profile.md`, and a `state.json` that holds its notes, sessions and history.
//!
//! Each of those notes appears here as the file `notes/ID.md`.

mod context;
mod entry;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use dreamcheck_sandbox::FileData;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

use self::context::BrainRecall;
use self::entry::{BrainNote, id_of, path_of};
use super::{Database, ReadSibling, Recall};
use crate::notes::{Files, Note, Role, Store, folder};
use crate::text;

const STATE: &str = "state.json";
const PROFILE: &str = "profile.md";
const HISTORY_LENGTH: usize = 20;

pub struct DreamingBrain;

#[derive(Deserialize)]
struct BrainState {
    version: u32,
    notes: IndexMap<String, BrainNote>,
    sessions: IndexMap<String, BrainSession>,
}

#[derive(Deserialize)]
struct BrainSession {
    text: String,
}

pub fn open(path: &Path, file: &FileData, sibling: ReadSibling<'_>) -> Result<Option<Files>> {
    if !is_state_at(path, &file.bytes) {
        return Ok(None);
    }
    let unreadable = || format!("it is a dreaming-brain state, but the {PROFILE} beside it cannot be read");
    Ok(Some([(STATE.into(), file.clone()), (PROFILE.into(), sibling(PROFILE).with_context(unreadable)?)].into()))
}

impl Database for DreamingBrain {
    fn name(&self) -> &'static str {
        "dreaming-brain"
    }

    fn file_name(&self) -> &'static str {
        STATE
    }

    fn read(&self, files: &Files) -> Result<Option<Store>> {
        let state = match files.get(STATE) {
            Some(state) if files.contains_key(PROFILE) || is_state(&state.bytes) => read_state(&state.bytes)?,
            _ => return Ok(None),
        };
        let profile = files.get(PROFILE).with_context(|| format!("there is no {PROFILE} beside {STATE}"))?;
        let profile = Note::read(profile.clone(), Role::Profile).with_context(|| format!("cannot read {PROFILE}"))?;
        let mut store = Store { notes: [(PROFILE.into(), profile)].into(), ..Store::default() };
        for (id, entry) in state.notes {
            let path = path_of(&id);
            ensure!(id == entry.id && id == id_of(&path), "{STATE} has a note with the bad id {id:?}");
            let mut note = Note::new(entry.printed(), Role::Recalled);
            if entry.searched() != BrainNote::parse(&path, &note.text).searched() {
                note.searched = Some(entry.searched());
            }
            store.notes.insert(path.clone(), note);
            store.recalled.push(path);
        }
        Ok(Some(store))
    }

    /// If the notes differ from the old ones, those go into the history.
    fn write(&self, old: Option<&[u8]>, store: &Store) -> Vec<u8> {
        let mut new = old.and_then(|state| parse(state).ok()).unwrap_or_else(|| {
            json!({ "version": 1, "revision": 0, "sessions": {}, "notes": {}, "proposals": {}, "processed": [], "history": [] })
        });
        let before = new["notes"].take();
        let entry = |path: &String| {
            let (id, text) = (id_of(path), &*store.notes[path].text);
            let is_unchanged = BrainNote::deserialize(&before[&id]).is_ok_and(|old| old.printed() == text);
            let entry = if is_unchanged { before[&id].clone() } else { json!(BrainNote::parse(path, text)) };
            (id, entry)
        };
        let notes: Map<_, _> = store.recalled.iter().map(entry).collect();
        if let Some(old) = old
            && before.as_object().is_some_and(|before| before.iter().eq(&notes))
        {
            return old.to_vec();
        }
        let past = json!({ "notes": before, "processed": new["processed"] });
        if let Some(history) = new["history"].as_array_mut() {
            history.push(past);
            history.drain(..history.len().saturating_sub(HISTORY_LENGTH));
        }
        new["notes"] = notes.into();
        new["revision"] = (new["revision"].as_u64().unwrap_or(0) + 1).into();
        serialized(&new)
    }

    fn entry_text(&self, path: &str, text: &str) -> String {
        BrainNote::parse(path, text).printed()
    }

    fn recall(&self, store: &Store) -> Recall {
        let recall = BrainRecall::new(store);
        Box::new(move |query| recall.context(query))
    }

    fn previous(&self, file: &[u8]) -> Result<Vec<u8>> {
        let mut state: Value = parse(file)?;
        let previous = state["history"].as_array_mut().and_then(Vec::pop);
        let mut previous = previous.context("it has no previous state, since no change has been accepted yet")?;
        for key in ["notes", "processed"] {
            state[key] = previous.get_mut(key).with_context(|| format!("its history lacks `{key}`"))?.take();
        }
        Ok(serialized(&state))
    }

    fn sessions(&self, path: &Path) -> Result<Option<Vec<(String, String)>>> {
        let bytes = folder::read_file(path)?.bytes;
        if !is_state_at(path, &bytes) {
            return Ok(None);
        }
        Ok(Some(read_state(&bytes)?.sessions.into_iter().map(|(id, session)| (id, session.text)).collect()))
    }

    fn with_entries_of(&self, original: &[u8], file: &[u8]) -> Option<Vec<u8>> {
        with_members_of(original, "notes", file)
    }

    fn with_sessions_of(&self, original: &[u8], file: &[u8]) -> Option<Vec<u8>> {
        with_members_of(original, "sessions", file)
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let parsed = text::decode(bytes).and_then(|text| Ok(serde_json::from_str(&text)?));
    parsed.with_context(|| format!("{STATE} is not a dreaming-brain state that can be read"))
}

fn is_state(bytes: &[u8]) -> bool {
    let has_keys = |keys: HashMap<String, IgnoredAny>| {
        ["version", "notes", "sessions", "processed"].iter().all(|key| keys.contains_key(*key))
    };
    parse(bytes).is_ok_and(has_keys)
}

/// A `state.json` beside a profile is a state even when it is damaged, so that it is refused and not taken for a note.
fn is_state_at(path: &Path, bytes: &[u8]) -> bool {
    is_state(bytes) || path.ends_with(STATE) && path.with_file_name(PROFILE).is_file()
}

fn read_state(bytes: &[u8]) -> Result<BrainState> {
    let state: BrainState = parse(bytes)?;
    ensure!(state.version == 1, "{STATE} has version {}, and only version 1 is known", state.version);
    Ok(state)
}

/// `state`, in which each member of the object `part` that `original` also has is as it is there.
fn with_members_of(original: &[u8], part: &str, state: &[u8]) -> Option<Vec<u8>> {
    let (original, mut state): (Value, Value) = (parse(original).ok()?, parse(state).ok()?);
    for (id, member) in state.get_mut(part)?.as_object_mut()? {
        if let Some(kept) = original[part].get(id) {
            member.clone_from(kept);
        }
    }
    Some(serialized(&state))
}

fn serialized(state: &Value) -> Vec<u8> {
    format!("{state:#}\n").into_bytes()
}
