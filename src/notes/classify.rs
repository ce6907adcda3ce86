//! Sorts a store's files into notes, assets and records.

use anyhow::{Context, Result};
use dreamcheck_sandbox::FileData;

use super::records::is_hidden;
use super::store::{Asset, Item};
use super::{Files, MAX_NOTES_BYTES, Note, Role, Store, Tree, formats, path};
use crate::{secrets, text};

const PROSE: &[&str] = &["md", "mdc", "mdx", "markdown", "txt"];
const DATA: &[&str] = &["json", "jsonl", "yaml", "yml", "toml", "csv"];
const DATABASE: &[&str] = &["db", "sqlite", "sqlite3", "duckdb"];

/// These are about the store's repository, and under `place` they would replace the workspace's own.
pub(super) fn is_git_setting(path: &str) -> bool {
    matches!(path::file_name(path), ".gitignore" | ".gitattributes" | ".gitkeep")
}

/// Names that are no part of any store: version control, files of keys, and what systems and editors leave.
pub(super) fn is_ignored(name: &str) -> bool {
    matches!(name, ".git" | ".hg" | ".svn" | ".envrc" | ".netrc" | ".ssh")
        || matches!(name, ".lock" | ".trash" | ".DS_Store" | "__MACOSX" | "__pycache__" | "Thumbs.db" | "desktop.ini")
        || secrets::is_env_file(name)
        || ["._", ".#"].iter().any(|start| name.starts_with(start))
        || name.starts_with('.') && name.ends_with(".swp")
        || name.ends_with('~')
}

/// The extension under which a file is delivered when its own name is withheld.
pub(super) fn neutral_extension(name: &str, is_note: bool) -> &'static str {
    let (known, other) = if is_note { (DATA, "md") } else { (DATABASE, "bin") };
    known.iter().find(|extension| path::has_extension(name, &[extension])).unwrap_or(&other)
}

/// `before` is the store that a review made the files from: what was a note there stays one while it is text.
pub(super) fn read(tree: Tree, before: &Store) -> Result<Store> {
    let layout = tree.layout()?;
    let wanted = tree.files.into_iter().filter(|(name, _)| !name.split('/').any(is_ignored));
    let files: Files = wanted.map(|(name, file)| Ok((path::inside(&name)?, file))).collect::<Result<_>>()?;
    let database = formats::DATABASES.iter().find_map(|database| database.read(&files).transpose()).transpose()?;
    let has_database = database.is_some();
    let mut store = database.unwrap_or_default();
    let reserved = formats::RESERVED.iter().flat_map(|reserved| reserved(&files));
    store.records.reserved = reserved.chain(before.records.reserved.iter().cloned()).collect();
    store.records.sessions.clone_from(&before.records.sessions);
    for (name, file) in files {
        let path = before.own_name(name.clone());
        let was_note = before.notes.get(&path).is_some_and(|note| note.role == Role::Plain);
        let is_record = has_database || store.records.claims(&name) || is_git_setting(&name);
        if was_note || before.assets.contains_key(&path) || !is_record {
            let is_listed = was_note || !is_hidden(&name) || is_hidden_note(&name);
            let item = if is_listed { item(&name, file) } else { Ok(Item::Asset(Asset::new(file))) };
            store.put(name.clone(), item.with_context(|| format!("cannot read {name}"))?);
        } else if !store.notes.contains_key(&name) {
            store.records.files.insert(name, file);
        }
    }
    store.lay_out(layout);
    Ok(store)
}

/// A document in an unknown encoding is refused, since as an asset it would silently miss the agent's prompt.
pub(super) fn item(name: &str, file: FileData) -> Result<Item> {
    let is_bulk = file.bytes.len() > MAX_NOTES_BYTES || path::has_extension(name, &["pdf"]);
    if path::has_extension(name, PROSE) || !is_bulk && (path::has_extension(name, DATA) || is_text(&file.bytes)) {
        Note::read(file, Role::Plain).map(Item::Note)
    } else {
        Ok(Item::Asset(Asset::new(file)))
    }
}

pub(super) fn is_text(bytes: &[u8]) -> bool {
    // Most binary files have a NUL and no UTF-16 mark, and this spares decoding them.
    let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    (is_utf16 || !bytes.contains(&0)) && text::decode(bytes).is_ok()
}

pub(super) fn is_database(name: &str) -> bool {
    path::has_extension(name, DATABASE)
}

/// Whether a file is written for a reader, and not for a program.
pub(super) fn is_prose(name: &str) -> bool {
    path::has_extension(name, PROSE) || path::has_extension(name, &["rst", "org", "adoc"]) || is_hidden_note(name)
}

/// Whether a note is delivered as its text view. Any other may be a program's, and keeps its bytes.
pub(super) fn is_document(name: &str) -> bool {
    path::has_extension(name, PROSE) || is_hidden_note(name)
}

/// Whether a note's mode counts. That of a document or of data does not, since some file systems mark every file as
/// executable.
pub(super) fn may_be_script(name: &str) -> bool {
    !is_document(name) && !path::has_extension(name, DATA)
}

fn is_hidden_note(name: &str) -> bool {
    is_hidden(name) && (path::has_extension(name, PROSE) || name.ends_with("rules"))
}
