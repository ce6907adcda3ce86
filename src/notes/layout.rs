//! Tells a store's notes from the other files that it keeps, by the shape of its folder.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::records::is_hidden;
use super::{Files, Note, Role, Store, brain, brainpack, path};
use crate::text;

const PROSE: &[&str] = &["md", "mdc", "mdx", "markdown", "txt"];
const DATA: &[&str] = &["json", "jsonl", "yaml", "yml", "toml", "csv"];
const AGENT_MEMORY_RECORDS: [&str; 4] = ["sessions/", "proposals/", "reports/", "checkpoint.json"];

/// Names that are no part of any store: version control, environment files, and what systems and editors leave.
pub(super) fn is_ignored(name: &str) -> bool {
    matches!(
        name,
        ".git" | ".hg" | ".svn" | ".lock" | ".trash" | ".DS_Store" | "__MACOSX" | "Thumbs.db" | "desktop.ini"
    ) || name == ".env"
        || [".env.", "._", ".#"].iter().any(|start| name.starts_with(start))
        || name.ends_with('~')
}

/// The extension under which a file is delivered when its own name is withheld.
pub(super) fn neutral_extension(name: &str) -> &'static str {
    DATA.iter().find(|extension| path::has_extension(name, &[extension])).unwrap_or(&"md")
}

/// Sorts a store's files. `before` is the store that a review made them from: what was a note there stays one.
pub(super) fn read(files: Files, before: &Store) -> Result<Store> {
    let wanted = files.into_iter().filter(|(name, _)| !name.split('/').any(is_ignored));
    let files: BTreeMap<_, _> = wanted.map(|(name, bytes)| Ok((path::inside(&name)?, bytes))).collect::<Result<_>>()?;
    let state = files.get(brain::STATE).filter(|state| brain::is_state(state) || files.contains_key(brain::PROFILE));
    let mut store = match state {
        Some(state) => brain::read(state, files.get(brain::PROFILE))?,
        None => Store::default(),
    };
    let is_brain = store.is_brain();
    store.records.reserved = reserved(&files).into_iter().chain(before.records.reserved.iter().cloned()).collect();
    for (name, bytes) in files {
        let was = before.notes.get(&before.own_name(name.clone())).map(|note| note.role);
        let is_note = was == Some(Role::Plain) || !is_brain && !store.records.claims(&name) && is_text(&name, &bytes);
        if is_note {
            let text = text::decode(&bytes).with_context(|| format!("cannot read {name}"))?;
            store.notes.insert(name, Note::new(text, Role::Plain));
        } else if !store.notes.contains_key(&name) {
            store.records.keep(name, bytes);
        }
    }
    Ok(store)
}

/// Whether a file is meant as a note. One that is, but in an unknown encoding, must be refused and not passed over.
fn is_text(name: &str, bytes: &[u8]) -> bool {
    if is_hidden(name) {
        return path::has_extension(name, PROSE) || name.ends_with("rules");
    }
    let is_binary = || path::has_extension(name, &["pdf"]) || bytes.contains(&0) && text::decode(bytes).is_err();
    path::has_extension(name, PROSE) || path::has_extension(name, DATA) || !is_binary()
}

/// The files and folders that are not notes in the layouts that these files follow.
fn reserved(files: &BTreeMap<String, Vec<u8>>) -> Vec<String> {
    let has = |name: &str| files.contains_key(name);
    let has_folder = |folder: &str| files.keys().any(|name| name.starts_with(folder));
    let has_index = files.keys().any(|name| name.eq_ignore_ascii_case("index.md"));
    let has_records = has_folder("sessions/") || has_folder("proposals/") || has("checkpoint.json");
    let is_record = |name: &String| AGENT_MEMORY_RECORDS.iter().any(|record| name.starts_with(record));
    let has_no_notes_yet = has_records && files.keys().all(|name| is_record(name) || is_hidden(name));
    let mut reserved = Vec::new();
    // agent-memory/: any two of its three parts, since git and archives drop an empty folder.
    if has_no_notes_yet || [has_index, has_folder("notes/"), has_records].into_iter().filter(|&part| part).count() >= 2
    {
        reserved.extend(AGENT_MEMORY_RECORDS);
    }
    // OpenClaw's own dreaming.
    if has("MEMORY.md") && has_folder("memory/") {
        reserved.extend(["DREAMS.md", "memory/.dreams/", "memory/dreaming/"]);
    }
    if has(brainpack::MANIFEST) {
        reserved.push(brainpack::MANIFEST);
    }
    reserved.into_iter().map(String::from).chain(claude_code_sessions(files)).collect()
}

/// Claude Code keeps a project's sessions beside memory/, each with a folder of the same name.
fn claude_code_sessions(files: &BTreeMap<String, Vec<u8>>) -> Vec<String> {
    let ids = files.keys().filter_map(|name| name.strip_suffix(".jsonl")).filter(|id| !id.contains('/'));
    // Until the first memory is written, only the sessions' names tell what the folder is.
    let is_uuid = |id: &str| id.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    if !files.contains_key("memory/MEMORY.md") && !ids.clone().any(is_uuid) {
        return Vec::new();
    }
    ids.flat_map(|id| [format!("{id}.jsonl"), format!("{id}/")]).chain(["sessions-index.json".to_owned()]).collect()
}
