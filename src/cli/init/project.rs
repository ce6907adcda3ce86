//! A project's notes and sessions, found and copied.
//!
//! The originals change whenever the agent works, and a run whose inputs have changed cannot be resumed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::agents::{self, Agent, CLAUDE_CODE, CODEX};
use super::{Files, SUITE_FILE, sessions};
use crate::notes::{self, Notes, Source};
use crate::sandbox::git;
use crate::text::{count, excerpt};
use crate::transcript::Session;

/// The folder of a suite that holds the copies.
pub const SNAPSHOT: &str = "snapshot";

pub struct Project {
    pub root: PathBuf,
    /// The coding agent that was used here last.
    pub agent: Option<&'static Agent>,
    /// The commit that is checked out, if git tracks the project.
    pub commit: Option<String>,
    pub notes: Vec<CopiedNotes>,
    pub sessions: Vec<Session>,
    /// What would give a trial another copy of the notes or sessions, or a secret.
    pub hidden: Vec<PathBuf>,
    /// What was found and what was passed over, each under a label.
    pub account: Vec<(&'static str, String)>,
}

pub struct CopiedNotes {
    pub original: Source,
    /// Inside the suite.
    pub path: PathBuf,
    files: Files,
}

impl Project {
    pub fn read(path: &Path, most_sessions: usize) -> Result<Self> {
        let root = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
        ensure!(root.is_dir(), "--from {} is a file; name the project's folder", path.display());
        let logs = [&CODEX, &CLAUDE_CODE].map(|agent| (agent, agent.sessions_of(&root)));
        let memory = agents::auto_memory(&root);
        let traces = logs.iter().map(|(agent, files)| {
            let has_notes = agent.instructions.iter().any(|name| root.join(name).exists())
                || agent.cli == CLAUDE_CODE.cli && memory.is_some();
            (*agent, (files.iter().filter_map(|file| sessions::modified(file)).max(), has_notes))
        });
        let agent = traces.filter(|(_, trace)| *trace != (None, false)).max_by_key(|(_, trace)| *trace);
        let mut project = Self {
            agent: agent.map(|(agent, _)| agent),
            commit: git::head(&root),
            notes: Vec::new(),
            sessions: Vec::new(),
            hidden: Vec::new(),
            account: Vec::new(),
            root,
        };
        project.add_instructions();
        if let Some(memory) = memory.filter(|_| project.agent.is_some_and(|agent| agent.cli == CLAUDE_CODE.cli)) {
            project.add_notes(&memory, None, "Claude Code's auto-memory");
        }
        let logs = logs.into_iter().map(|(agent, files)| (agent.cli.title(), files));
        let kept = project.add_stores(most_sessions)?;
        project.add_sessions(logs.chain([("agent-memory", kept)]), most_sessions);
        project.hide_environment_files();
        ensure!(
            !project.notes.is_empty() || !project.sessions.is_empty(),
            "found no notes or sessions for {}: no CLAUDE.md, AGENTS.md, dreaming-brain store or agent-memory folder \
             there, and nothing of it in {} or {}; name the folder that the agent works in, or leave out --from{}",
            project.root.display(),
            CLAUDE_CODE.config_folder().display(),
            CODEX.config_folder().display(),
            String::from_iter(project.account.iter().map(|(label, text)| format!("\n  {label} {text}"))),
        );
        Ok(project)
    }

    /// The copies, in a folder that git ignores.
    pub fn snapshot(&self) -> Files {
        let ignore = (Path::new(SNAPSHOT).join(".gitignore"), b"# Sessions and notes can hold secrets.\n*\n".to_vec());
        let width = self.sessions.len().to_string().len();
        // The number keeps the order of sessions that have no date.
        let sessions = self.sessions.iter().zip(1..).map(|(session, number): (_, usize)| {
            let path = format!("{SNAPSHOT}/sessions/{number:0width$}-{}", session.original.name);
            (path.into(), session.original.text.as_bytes().to_vec())
        });
        let notes = self.notes.iter().flat_map(|notes| notes.files.clone());
        [ignore].into_iter().chain(notes).chain(sessions).collect()
    }

    /// The agent's own instruction files. Another agent's count only where they are imported, or are all there is.
    fn add_instructions(&mut self) {
        let Some(agent) = self.agent else { return };
        for name in agent.instructions {
            self.add_notes(&self.root.join(name), Some(name), name);
        }
        let own: Vec<_> = self.notes.iter().flat_map(|notes| &notes.files).map(|(_, text)| text.clone()).collect();
        let others = [&CLAUDE_CODE, &CODEX].into_iter().filter(|other| other.cli != agent.cli);
        for name in others.flat_map(|other| other.instructions) {
            let path = self.root.join(name);
            if fs::read(&path).is_ok_and(|text| own.contains(&text)) {
                self.hidden.push(path);
            } else if own.is_empty()
                || own.iter().any(|text| String::from_utf8_lossy(text).contains(&format!("@{name}")))
            {
                self.add_notes(&path, Some(name), name);
            }
        }
    }

    /// Takes the dreaming-brain stores and agent-memory folders, and gives the session files of the latter.
    fn add_stores(&mut self, most_sessions: usize) -> Result<Vec<PathBuf>> {
        let folders = WalkDir::new(&self.root).max_depth(2).sort_by_file_name().into_iter();
        let folders =
            folders.filter_entry(|entry| entry.depth() == 0 || !entry.path().join(SUITE_FILE).exists()).flatten();
        let mut session_files = Vec::new();
        for folder in folders.filter(|entry| entry.file_type().is_dir()).map(walkdir::DirEntry::into_path) {
            let has = |names: &[&str]| names.iter().all(|name| folder.join(name).exists());
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            if has(&["state.json", "profile.md"]) {
                self.add_notes(&folder, None, &format!("the dreaming-brain store {name}"));
                let kept = notes::store_sessions(&folder)?.unwrap_or_default();
                let latest = &kept[kept.len().saturating_sub(most_sessions)..];
                let taken = format!("the latest {} of {} in {name}", latest.len(), kept.len());
                self.account.extend((!kept.is_empty()).then_some(("sessions", taken)));
                // The ids come from a file, and are not fit to name one.
                self.sessions.extend(latest.iter().map(|(_, text)| Session::from_text("captured", text, &[])));
            } else if name.ends_with("agent-memory") || has(&["index.md", "notes", "sessions"]) {
                self.add_notes(&folder, None, &format!("the agent-memory folder {name}"));
                let files = WalkDir::new(folder.join("sessions")).into_iter().flatten();
                let files = files.filter(|file| file.file_type().is_file());
                let files = files.filter(|file| !file.file_name().as_encoded_bytes().starts_with(b"."));
                session_files.extend(files.map(walkdir::DirEntry::into_path));
            } else {
                continue;
            }
            self.hidden.push(folder);
        }
        Ok(session_files)
    }

    fn add_notes(&mut self, path: &Path, place: Option<&str>, title: &str) {
        if !path.exists() {
            return;
        }
        let original = Source { path: path.to_owned(), at: None, place: place.map(String::from) };
        match self.copy(original) {
            Ok(copy) if copy.files.is_empty() => {}
            Ok(copy) => {
                let files =
                    if path.is_dir() { format!(", {}", count(copy.files.len() as u64, "file")) } else { "".into() };
                self.account.push(("notes", format!("{title}{files}")));
                self.notes.push(copy);
            }
            Err(error) => self.account.push(("left out", format!("{error:#}"))),
        }
    }

    fn copy(&self, original: Source) -> Result<CopiedNotes> {
        let earlier = self.notes.iter().map(|notes| notes.original.clone());
        // The suite must be able to load them as one set.
        Notes::load(&earlier.chain([original.clone()]).collect::<Vec<_>>())?;
        let name = original.place.as_ref().map_or(original.path.file_name().unwrap_or_default(), AsRef::as_ref);
        let path = Path::new(SNAPSHOT).join("notes").join(name);
        ensure!(
            self.notes.iter().all(|notes| notes.path != path),
            "{} has another store's name",
            original.path.display()
        );
        if original.path.is_file() {
            return Ok(CopiedNotes { files: vec![(path.clone(), fs::read(&original.path)?)], original, path });
        }
        let notes = Notes::load(&[Source { place: None, ..original.clone() }])?;
        // A dreaming-brain store is one state file. Of any other, only the notes proper are needed.
        let files = match notes::store_sessions(&original.path)? {
            Some(_) => notes.store_files(),
            None => notes.files().map(|(name, text)| (name.to_owned(), text.into())).collect(),
        };
        let files = files.into_iter().map(|(name, content)| (path.join(name), content)).collect();
        Ok(CopiedNotes { original, path, files })
    }

    fn add_sessions(&mut self, sources: impl Iterator<Item = (&'static str, Vec<PathBuf>)>, most: usize) {
        let (found, files): (Vec<_>, Vec<_>) = sources
            .filter(|(_, files)| !files.is_empty())
            .map(|(title, files)| (format!("{} from {title}", files.len()), files))
            .unzip();
        let mut passed_over = Vec::new();
        let latest = sessions::latest(files.concat(), most, |error| passed_over.push(format!("{error:#}")));
        if !latest.is_empty() {
            self.account.push(("sessions", format!("the latest {} of {}", latest.len(), found.join(" and "))));
        }
        if let Some(first) = passed_over.first() {
            let files = count(passed_over.len() as u64, "file");
            self.account.push(("left out", format!("{files} with no session to read: {}", excerpt(first, 400))));
        }
        self.sessions.extend(latest);
    }

    /// Without git, the whole folder is the workspace, secrets and all.
    fn hide_environment_files(&mut self) {
        let files = WalkDir::new(&self.root).max_depth(3).sort_by_file_name().into_iter();
        let is_secret = |name: &str| (name == ".env" || name.starts_with(".env.")) && !name.ends_with("example");
        if self.commit.is_none() {
            let files = files.flatten().filter(|file| is_secret(&file.file_name().to_string_lossy()));
            self.hidden.extend(files.map(walkdir::DirEntry::into_path).filter(|file| file.is_file()));
        }
    }
}
