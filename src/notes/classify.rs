//! Tells a store's notes from the other files that it keeps.

use anyhow::{Context, Result};

use super::records::is_hidden;
use super::{Files, Note, Role, Store, formats, path};
use crate::{secrets, text};

const PROSE: &[&str] = &["md", "mdc", "mdx", "markdown", "txt"];
const DATA: &[&str] = &["json", "jsonl", "yaml", "yml", "toml", "csv"];

/// Names that are no part of any store: version control, environment files, and what systems and editors leave.
pub(super) fn is_ignored(name: &str) -> bool {
    matches!(
        name,
        ".git" | ".hg" | ".svn" | ".lock" | ".trash" | ".DS_Store" | "__MACOSX" | "Thumbs.db" | "desktop.ini"
    ) || secrets::is_env_file(name)
        || ["._", ".#"].iter().any(|start| name.starts_with(start))
        || name.ends_with('~')
}

/// The extension under which a file is delivered when its own name is withheld.
pub(super) fn neutral_extension(name: &str) -> &'static str {
    DATA.iter().find(|extension| path::has_extension(name, &[extension])).unwrap_or(&"md")
}

/// Tells a store's notes from its records. `before` is the store that a review made them from: what was a note there stays one.
pub(super) fn read(files: Files, before: &Store) -> Result<Store> {
    let wanted = files.into_iter().filter(|(name, _)| !name.split('/').any(is_ignored));
    let files: Files = wanted.map(|(name, file)| Ok((path::inside(&name)?, file))).collect::<Result<_>>()?;
    let database = formats::DATABASES.iter().find_map(|database| database.read(&files).transpose()).transpose()?;
    let has_database = database.is_some();
    let mut store = database.unwrap_or_default();
    let reserved = formats::RESERVED.iter().flat_map(|reserved| reserved(&files));
    store.records.reserved = reserved.chain(before.records.reserved.iter().cloned()).collect();
    for (name, file) in files {
        let was = before.notes.get(&before.own_name(name.clone())).map(|note| note.role);
        if was == Some(Role::Plain) || !has_database && !store.records.claims(&name) && is_text(&name, &file.bytes) {
            let note = Note::read(file, Role::Plain).with_context(|| format!("cannot read {name}"))?;
            store.notes.insert(name, note);
        } else if !store.notes.contains_key(&name) {
            store.records.files.insert(name, file);
        }
    }
    Ok(store)
}

pub(super) fn is_document(name: &str) -> bool {
    path::has_extension(name, PROSE) || path::has_extension(name, DATA)
}

/// Whether a file is meant as a note. One that is, but in an unknown encoding, must be refused and not passed over.
fn is_text(name: &str, bytes: &[u8]) -> bool {
    if is_hidden(name) {
        return path::has_extension(name, PROSE) || name.ends_with("rules");
    }
    let is_binary = || path::has_extension(name, &["pdf"]) || bytes.contains(&0) && text::decode(bytes).is_err();
    is_document(name) || !is_binary()
}
