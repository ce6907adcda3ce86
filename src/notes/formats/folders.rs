//! Stores that are folders of notes, with another program's files among them.

use crate::notes::records::is_hidden;
use crate::notes::{Files, classify, path};

fn has_folder(files: &Files, folder: &str) -> bool {
    files.keys().any(|name| name.starts_with(folder))
}

fn is_uuid(id: &str) -> bool {
    id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

/// `index.md` and `notes/`, beside sessions, proposals, reports and a checkpoint.
pub fn agent_memory(files: &Files) -> Vec<String> {
    const RECORDS: [&str; 4] = ["sessions/", "proposals/", "reports/", "checkpoint.json"];
    let has_index = files.keys().any(|name| name.eq_ignore_ascii_case("index.md"));
    let has_records =
        has_folder(files, "sessions/") || has_folder(files, "proposals/") || files.contains_key("checkpoint.json");
    let is_no_note = |name: &String| RECORDS.iter().any(|record| name.starts_with(record)) || is_hidden(name);
    let has_no_notes_yet = has_records && files.keys().all(is_no_note);
    // Any two of its three parts will do, since git and archives drop an empty folder.
    let parts = [has_index, has_folder(files, "notes/"), has_records].into_iter().filter(|&has| has).count();
    if has_no_notes_yet || parts >= 2 { RECORDS.map(String::from).into() } else { Vec::new() }
}

/// `sessions/` beside a database or beside no prose, where it cannot be a topic of the notes.
pub fn program_store(files: &Files) -> Vec<String> {
    let others = || files.keys().filter(|name| !name.starts_with("sessions/"));
    let is_own = others().any(|name| classify::is_database(name)) || !others().any(|name| classify::is_prose(name));
    if is_own && has_folder(files, "sessions/") { vec!["sessions/".into()] } else { Vec::new() }
}

/// The sessions that an agent keeps in a hidden folder, such as `.codex/sessions/` or `.claude/projects/`.
pub fn hidden_sessions(files: &Files) -> Vec<String> {
    let reserved = |name: &String| {
        if let Some(session) = name.strip_suffix(".jsonl").filter(|session| is_uuid(path::file_name(session))) {
            return vec![name.clone(), format!("{session}/")];
        }
        let mut folders = name.match_indices('/').map(|(end, _)| &name[..end]);
        let found =
            folders.find(|folder| is_hidden(folder) && matches!(path::file_name(folder), "sessions" | ".sessions"));
        Vec::from_iter(found.map(|folder| format!("{folder}/")))
    };
    let is_outside_notes = |name: &&String| is_hidden(name) && !classify::is_prose(name);
    files.keys().filter(is_outside_notes).flat_map(reserved).collect()
}

/// `MEMORY.md` and `memory/`, beside what OpenClaw's own dreaming writes.
pub fn openclaw(files: &Files) -> Vec<String> {
    const DREAMS: [&str; 3] = ["DREAMS.md", "memory/.dreams/", "memory/dreaming/"];
    let is_own = files.contains_key("MEMORY.md") && has_folder(files, "memory/");
    if is_own { DREAMS.map(String::from).into() } else { Vec::new() }
}

/// `memory/`, beside the project's sessions, each with a folder of the same name.
pub fn claude_code(files: &Files) -> Vec<String> {
    let ids = files.keys().filter_map(|name| name.strip_suffix(".jsonl")).filter(|id| !id.contains('/'));
    // Until the first memory is written, only the sessions' names tell what the folder is.
    if !files.contains_key("memory/MEMORY.md") && !ids.clone().any(is_uuid) {
        return Vec::new();
    }
    ids.flat_map(|id| [format!("{id}.jsonl"), format!("{id}/")]).chain(["sessions-index.json".to_owned()]).collect()
}
