//! Finds the sessions in a folder, and puts them in order.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dreamcheck_sandbox::Digest;
use walkdir::WalkDir;

use super::{Session, formats, parse};
use crate::pattern::Pattern;

const TEXT_EXTENSIONS: &[&str] = &["json", "jsonl", "ndjson", "txt", "md", "log", "zst"];
const CLUTTER_EXTENSIONS: &[&str] = &["png", "jpg", "jpeg", "gif", "webp", "ico", "pyc", "swp", "lock"];
const CLUTTER_NAMES: &[&str] = &["thumbs.db", "desktop.ini", "__macosx", ".git"];

/// A session, and the id that its agent's program gave it.
type IdentifiedSession = (Session, Option<String>);

/// Reads a file, or every session below a folder, oldest first.
pub fn load_sessions(path: &Path, planted: &[Pattern]) -> Result<Vec<Session>> {
    let mut passed_over = Vec::new();
    let mut found = Vec::new();
    for (name, file) in list(path, &mut passed_over).with_context(|| format!("cannot read {}", path.display()))? {
        match load_file(&name, &file, planted).with_context(|| format!("cannot read {}", file.display()))? {
            Some(session) => found.push(session),
            None => passed_over.push(format!("{name}: passed over, as it holds no conversation")),
        }
    }
    let mut sessions = without_repeats(found, &mut passed_over);
    let reasons: String = passed_over.iter().take(5).map(|reason| format!("\n  {reason}")).collect();
    let path = path.display();
    ensure!(!sessions.is_empty(), "{path} holds no sessions; give a transcript, or a folder of them{reasons}");
    separate_ids(&mut sessions);
    order_by_date(&mut sessions);
    sessions[0].warnings.extend(passed_over);
    Ok(sessions)
}

/// The files that may be sessions, by their path below `root`, in natural order.
fn list(root: &Path, passed_over: &mut Vec<String>) -> Result<Vec<(String, PathBuf)>> {
    if !root.metadata()?.is_dir() {
        return Ok(vec![(root.file_name().unwrap_or_default().to_string_lossy().into_owned(), root.to_owned())]);
    }
    let is_unwanted = |path: &Path| !matches!(role_of(path, false), FileRole::Read);
    let mut files = Vec::new();
    let mut walk = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let entry = match entry {
            // An error is ignored if the file would not be read: editors mark an open file with a hidden, broken link.
            Err(error) if error.depth() > 0 && error.path().is_some_and(is_unwanted) => continue,
            entry => entry?,
        };
        let name = entry.path().strip_prefix(root)?.to_string_lossy().into_owned();
        let is_folder = entry.file_type().is_dir();
        match role_of(entry.path(), is_folder) {
            FileRole::Read if is_folder => continue,
            FileRole::Read if entry.file_type().is_file() => files.push((name, entry.into_path())),
            FileRole::Read => passed_over.push(format!("{name}: passed over, as it is not a regular file")),
            FileRole::PassOver(reason) => passed_over.push(format!("{name}: passed over, as {reason}")),
            FileRole::Clutter => {}
        }
        if is_folder {
            walk.skip_current_dir();
        }
    }
    files.sort_by_cached_key(|(name, _)| natural_key(stem(name)));
    Ok(files)
}

enum FileRole {
    Read,
    PassOver(&'static str),
    Clutter,
}

fn role_of(path: &Path, is_folder: bool) -> FileRole {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_hidden = name.starts_with('.');
    let is_clutter_file = CLUTTER_EXTENSIONS.contains(&extension) || is_hidden && !TEXT_EXTENSIONS.contains(&extension);
    if CLUTTER_NAMES.contains(&&*name) || name.starts_with("._") || !is_folder && is_clutter_file {
        FileRole::Clutter
    } else if is_hidden {
        FileRole::PassOver("it is hidden")
    } else if name.ends_with('~') {
        FileRole::PassOver("it is an editor's backup")
    } else if is_folder && name == "tool-results" {
        FileRole::PassOver("it holds tool output")
    } else if name == "journal.jsonl" && path.iter().any(|folder| folder == "subagents") {
        FileRole::PassOver("it only lists subagents")
    } else if is_folder && name == "memory" && path.join("MEMORY.md").exists() {
        FileRole::PassOver("it holds notes")
    } else if name == "sessions-index.json" || name.starts_with("agent-") && name.ends_with(".meta.json") {
        FileRole::Clutter
    } else {
        FileRole::Read
    }
}

fn load_file(name: &str, path: &Path, planted: &[Pattern]) -> Result<Option<IdentifiedSession>> {
    let packed = parse::load(path)?;
    let bytes = parse::unpack(&packed)?;
    let (mut parsed, source) = parse::parse_with_text(&bytes)?;
    if parsed.transcript.events.is_empty() {
        ensure!(parsed.skipped == 0, "it holds no conversation that can be read: {}", parsed.warnings.join("; "));
        return Ok(None);
    }
    parsed.started = parsed.started.or_else(|| formats::date_in(name));
    let own_id = parsed.id.take();
    Ok(Some((Session::from_file(&id_for(name), name, parsed, source, planted), own_id)))
}

fn stem(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((rest, extension)) if TEXT_EXTENSIONS.contains(&&*extension.to_lowercase()) => stem(rest),
        _ => name,
    }
}

/// An id depends on the file's name alone, so that it stays the same while the session grows and others are added.
fn id_for(name: &str) -> String {
    let keeps = |c: char| {
        c.is_alphanumeric() || matches!(c, '-' | '_' | '.') || !c.is_ascii() && !c.is_whitespace() && !c.is_control()
    };
    let id = stem(name).replace(|c| !keeps(c), "-");
    let id = id[id.ceil_char_boundary(id.len().saturating_sub(160))..].trim_matches(['.', '-']);
    if id.is_empty() { "session" } else { id }.to_owned()
}

fn separate_ids(sessions: &mut [Session]) {
    let mut taken = HashSet::new();
    for session in sessions {
        // Ids must differ in more than letter case, since some file systems ignore it.
        while !taken.insert(session.id.to_lowercase()) {
            session.id = format!("{}-{:.6}", session.id, Digest::of([&session.original.name]).to_string());
        }
    }
}

/// Orders `2` before `10`, and ignores letter case.
fn natural_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let name = name.to_lowercase();
    let key = |run: &[u8]| {
        let number: Vec<u8> = run.iter().copied().skip_while(|&digit| digit == b'0').collect();
        if run[0].is_ascii_digit() { (number.len(), number) } else { (usize::MAX, run.to_vec()) }
    };
    name.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit()).map(key).collect()
}

/// Sorts the dated sessions among themselves. An undated one stays where its name put it.
fn order_by_date(sessions: &mut [Session]) {
    let mut dated: Vec<Session> = sessions.iter().filter(|session| session.started.is_some()).cloned().collect();
    dated.sort_by_key(|session| session.started);
    for (place, session) in sessions.iter_mut().filter(|session| session.started.is_some()).zip(dated) {
        *place = session;
    }
}

/// Keeps one of the sessions that read the same, and the longer of two copies of a session that grew in between.
fn without_repeats(found: Vec<IdentifiedSession>, passed_over: &mut Vec<String>) -> Vec<Session> {
    let mut sessions: Vec<Session> = Vec::new();
    let mut places: HashMap<Digest, usize> = HashMap::new();
    for (mut session, own_id) in found {
        let by_text = Digest::of([session.text.trim_end()]);
        let by_start = session.started.map(|time| Digest::of_value(&time));
        let by_id = own_id.map(|id| Digest::of([id]));
        let keys = || [Some(by_text), by_start, by_id].into_iter().flatten();
        let overlaps = |kept: &Session| begins_with(kept, &session) || begins_with(&session, kept);
        let Some(&place) = keys().filter_map(|key| places.get(&key)).find(|&&place| overlaps(&sessions[place])) else {
            places.extend(keys().map(|key| (key, sessions.len())));
            sessions.push(session);
            continue;
        };
        let kept = &mut sessions[place];
        if session.text.trim_end() != kept.text.trim_end() && begins_with(&session, kept) {
            std::mem::swap(kept, &mut session);
        }
        places.extend(keys().map(|key| (key, place)));
        passed_over.push(format!("{}: passed over, as it repeats {}", session.original.name, kept.original.name));
    }
    sessions
}

/// The original files are compared too, since a call is rendered differently once it has its result.
fn begins_with(whole: &Session, part: &Session) -> bool {
    whole.text.starts_with(part.text.trim_end()) || whole.original.text.starts_with(part.original.text.trim_end())
}
