//! A project's notes and sessions, found and copied.
//!
//! They are copied because the originals change whenever the agent works, and a run whose inputs have changed cannot
//! be resumed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dreamcheck_sandbox::git;
use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use super::agents::{self, AGENTS, AgentHome, CLAUDE_CODE, CODEX};
use super::{SUITE_FILE, SuiteFiles, plain_file, sessions};
use crate::notes::{self, Notes, Source};
use crate::secrets;
use crate::text::{count, excerpt};
use crate::transcript::{Session, load_sessions};

/// The folder of a suite that holds the copies.
pub const SNAPSHOT: &str = "snapshot";

pub struct Project {
    pub root: PathBuf,
    /// The coding agent that was used here last.
    pub agent: Option<&'static AgentHome>,
    /// The commit that is checked out, if git tracks the project.
    pub commit: Option<String>,
    pub notes: Vec<CopiedNotes>,
    pub sessions: Vec<Session>,
    /// Paths to hide from trials, because they hold another copy of the notes or sessions, or a secret.
    pub hidden: Vec<PathBuf>,
    /// What was found and what was passed over, each under a label.
    pub account: Vec<(&'static str, String)>,
}

pub struct CopiedNotes {
    pub original: Source,
    /// Inside the suite.
    pub path: PathBuf,
    files: SuiteFiles,
}

impl Project {
    pub fn read(path: &Path, most_sessions: usize) -> Result<Self> {
        let root = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
        ensure!(root.is_dir(), "--from {} is a file; name the project's folder", path.display());
        let logs = AGENTS.map(|agent| (agent, agent.sessions_of(&root)));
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
        if let Some(memory) = memory
            && project.agent.is_some_and(|agent| agent.cli == CLAUDE_CODE.cli)
        {
            project.add_notes(&memory, None, "Claude Code's auto-memory");
        }
        project.add_stores(most_sessions);
        project.add_logs(logs, most_sessions);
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
    pub fn snapshot(&self) -> SuiteFiles {
        let ignore =
            (Path::new(SNAPSHOT).join(".gitignore"), plain_file(b"# Sessions and notes can hold secrets.\n*\n"));
        let width = self.sessions.len().to_string().len();
        // The number keeps the order of sessions that have no date.
        let sessions = self.sessions.iter().zip(1..).map(|(session, number): (_, usize)| {
            let path = format!("{SNAPSHOT}/sessions/{number:0width$}-{}", session.original.name);
            (path.into(), plain_file(session.original.text.as_bytes()))
        });
        let notes = self.notes.iter().flat_map(|notes| notes.files.clone());
        [ignore].into_iter().chain(notes).chain(sessions).collect()
    }

    /// The agent's own instruction files. Another agent's count only where they are imported, or are all there is.
    fn add_instructions(&mut self) {
        let Some(agent) = self.agent else { return };
        let is_overridden = |name: &str| name == "AGENTS.md" && self.root.join("AGENTS.override.md").exists();
        for name in Vec::from_iter(agent.instructions.iter().filter(|name| !is_overridden(name))) {
            self.add_notes(&self.root.join(name), Some(name), name);
        }
        let own: Vec<_> =
            self.notes.iter().flat_map(|notes| &notes.files).map(|(_, file)| file.bytes.to_vec()).collect();
        let others = AGENTS.into_iter().filter(|other| other.cli != agent.cli);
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

    /// The dreaming-brain stores and agent-memory folders, with the sessions that they keep.
    fn add_stores(&mut self, most_sessions: usize) {
        let is_a_suite = |entry: &DirEntry| entry.depth() > 0 && entry.path().join(SUITE_FILE).exists();
        let entries = WalkDir::new(&self.root).max_depth(2).sort_by_file_name().into_iter();
        let entries = entries.filter_entry(|entry| !is_a_suite(entry)).flatten();
        for folder in entries.filter(|entry| entry.file_type().is_dir()).map(DirEntry::into_path) {
            let has = |names: &[&str]| names.iter().all(|name| folder.join(name).exists());
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let (title, kept) = if has(&["state.json", "profile.md"]) {
                (format!("the dreaming-brain store {name}"), sessions::captured(&folder))
            } else if name.ends_with("agent-memory") || has(&["index.md", "notes", "sessions"]) {
                let kept =
                    if has(&["sessions"]) { load_sessions(&folder.join("sessions"), &[]) } else { Ok(Vec::new()) };
                (format!("the agent-memory folder {name}"), kept)
            } else {
                continue;
            };
            self.add_notes(&folder, None, &title);
            match kept {
                Ok(kept) => {
                    let latest = &kept[kept.len().saturating_sub(most_sessions)..];
                    self.add_sessions(latest, &format!("{} in {name}", kept.len()));
                }
                Err(error) => self.account.push(("left out", format!("{error:#}"))),
            }
            self.hidden.push(folder);
        }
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
        let is_taken = self.notes.iter().any(|notes| notes.path == path);
        ensure!(!is_taken, "{} has another store's name", original.path.display());
        if original.path.is_file() {
            return Ok(CopiedNotes {
                files: vec![(path.clone(), plain_file(&fs::read(&original.path)?))],
                original,
                path,
            });
        }
        let notes = Notes::load(&[Source { place: None, ..original.clone() }])?;
        // A dreaming-brain store is copied whole, because it is one state file. Of any other, what a trial gets.
        let mut files = notes.store_files();
        if notes::store_sessions(&original.path)?.is_none() {
            let texts = notes.files().map(|(name, text)| (name, text.as_bytes()));
            let as_kept = |(name, bytes): (&str, &[u8])| {
                (name.to_owned(), files.remove(name).unwrap_or_else(|| plain_file(bytes)))
            };
            files = texts.chain(notes.assets()).map(as_kept).collect();
        }
        let files = files.into_iter().map(|(name, content)| (path.join(name), content)).collect();
        Ok(CopiedNotes { original, path, files })
    }

    fn add_logs(&mut self, logs: [(&AgentHome, Vec<PathBuf>); AGENTS.len()], most_sessions: usize) {
        let used = logs.iter().filter(|(_, files)| !files.is_empty());
        let found = used.map(|(agent, files)| format!("{} from {}", files.len(), agent.cli.title())).join(" and ");
        let (latest, passed_over) = sessions::latest(logs.map(|(_, files)| files).concat(), most_sessions);
        self.add_sessions(&latest, &found);
        if let Some(first) = passed_over.first() {
            let files = count(passed_over.len() as u64, "file");
            self.account.push(("left out", format!("{files} with no session to read: {}", excerpt(first, 400))));
        }
    }

    fn add_sessions(&mut self, latest: &[Session], out_of: &str) {
        if !latest.is_empty() {
            self.account.push(("sessions", format!("the latest {} of {out_of}", latest.len())));
            self.sessions.extend_from_slice(latest);
        }
    }

    /// Without git, `.env` files are hidden, because the whole folder is then the workspace.
    fn hide_environment_files(&mut self) {
        let files = WalkDir::new(&self.root).max_depth(3).sort_by_file_name().into_iter();
        let is_secret = |name: &str| secrets::is_env_file(name) && !name.ends_with("example");
        if self.commit.is_none() {
            let files = files.flatten().filter(|file| is_secret(&file.file_name().to_string_lossy()));
            self.hidden.extend(files.map(DirEntry::into_path).filter(|file| file.is_file()));
        }
    }
}
