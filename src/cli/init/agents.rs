//! Where Claude Code and Codex keep a project's instructions, memories and sessions.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use dreamcheck_sandbox::git;
use serde_json::Value;
use walkdir::WalkDir;

use crate::agent::Cli;

/// Only this much of a session is read to find its folder, which its first rows name. Those rows can be long.
const OPENING_ROWS: usize = 20;
const OPENING_BYTES: u64 = 16 << 20;
/// Claude Code cuts a longer slug to this, and adds a hash.
const LONGEST_SLUG: usize = 200;

pub struct AgentHome {
    pub cli: Cli,
    /// Its value for `cli` in a suite.
    pub name: &'static str,
    /// An inexpensive model whose API it speaks.
    pub model: &'static str,
    /// The files and folders of a project that it loads.
    pub instructions: &'static [&'static str],
    /// The variable that moves its configuration folder, and that folder's usual name.
    config: (&'static str, &'static str),
    sessions: fn(config: &Path, project: &Path) -> Vec<PathBuf>,
}

/// Of two that a project has used equally, the later one is chosen.
pub static AGENTS: [&AgentHome; 2] = [&CODEX, &CLAUDE_CODE];

pub static CLAUDE_CODE: AgentHome = AgentHome {
    cli: Cli::ClaudeCode,
    name: "claude-code",
    model: "anthropic/claude-haiku-4-5",
    instructions: &["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules"],
    config: ("CLAUDE_CONFIG_DIR", ".claude"),
    sessions: claude_code_sessions,
};

pub static CODEX: AgentHome = AgentHome {
    cli: Cli::Codex,
    name: "codex",
    model: "openai/gpt-6.1-terra",
    instructions: &["AGENTS.md", "AGENTS.override.md"],
    config: ("CODEX_HOME", ".codex"),
    sessions: codex_sessions,
};

impl AgentHome {
    pub fn config_folder(&self) -> PathBuf {
        let (variable, usual) = self.config;
        let moved = std::env::var_os(variable).filter(|folder| !folder.is_empty());
        moved.map_or_else(|| std::env::home_dir().unwrap_or_default().join(usual), PathBuf::from)
    }

    pub fn sessions_of(&self, project: &Path) -> Vec<PathBuf> {
        (self.sessions)(&self.config_folder(), project)
    }
}

/// Claude Code's auto-memory, which all the worktrees and subfolders of a repository share.
pub fn auto_memory(project: &Path) -> Option<PathBuf> {
    let projects = CLAUDE_CODE.config_folder().join("projects");
    let owners = git::main_worktree(project).into_iter().chain([project.to_owned()]);
    owners.map(|owner| projects.join(slug(&owner)).join("memory")).find(|memory| memory.is_dir())
}

fn claude_code_sessions(config: &Path, project: &Path) -> Vec<PathBuf> {
    let own_slug = slug(project);
    // Each session's own folder is checked, because `my_app` and `my-app` have one slug and so share their logs.
    let is_anothers = |file: &Path| {
        let folder = opening_rows(file).find_map(|row| row["cwd"].as_str().map(PathBuf::from));
        folder.is_some_and(|folder| folder != project && slug(&folder) == own_slug)
    };
    let files = logs_under(WalkDir::new(config.join("projects").join(&own_slug)).max_depth(1));
    let is_subagents =
        |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"agent-"));
    files.filter(|file| !is_subagents(file) && !is_anothers(file)).collect()
}

fn codex_sessions(config: &Path, project: &Path) -> Vec<PathBuf> {
    let is_own = |file: &PathBuf| {
        opening_rows(file).find(|row| row["type"] == "session_meta").is_some_and(|row| {
            let (folder, source) = (row["payload"]["cwd"].as_str(), &row["payload"]["source"]);
            folder.is_some_and(|folder| Path::new(folder).starts_with(project)) && source.get("subagent").is_none()
        })
    };
    let folders = ["sessions", "archived_sessions"].map(|folder| WalkDir::new(config.join(folder)));
    folders.into_iter().flat_map(logs_under).filter(is_own).collect()
}

fn logs_under(folder: WalkDir) -> impl Iterator<Item = PathBuf> {
    let is_log = |file: &PathBuf| file.to_string_lossy().trim_end_matches(".zst").ends_with(".jsonl") && file.is_file();
    folder.into_iter().flatten().map(walkdir::DirEntry::into_path).filter(is_log)
}

/// Reads only the start of a file, because Codex keeps every project's sessions together and all must be opened.
fn opening_rows(path: &Path) -> impl Iterator<Item = Value> + use<> {
    let open = || -> std::io::Result<Box<dyn Read>> {
        let file = File::open(path)?;
        let is_packed = path.extension().is_some_and(|extension| extension == "zst");
        Ok(if is_packed { Box::new(zstd::Decoder::new(file)?) } else { Box::new(file) })
    };
    let lines = open().into_iter().flat_map(|file| BufReader::new(file.take(OPENING_BYTES)).split(b'\n'));
    lines.take(OPENING_ROWS).filter_map(|line| serde_json::from_slice(&line.ok()?).ok())
}

/// The name of a project's folder under `projects/`. It goes by UTF-16 units, as Claude Code's JavaScript does.
fn slug(project: &Path) -> String {
    let units: Vec<u16> = project.to_string_lossy().encode_utf16().collect();
    let plain = |&unit: &u16| char::from_u32(unit.into()).filter(char::is_ascii_alphanumeric).unwrap_or('-');
    let slug: String = units.iter().map(plain).collect();
    if slug.len() <= LONGEST_SLUG {
        return slug;
    }
    let hash = units.iter().fold(0_i32, |hash, &unit| hash.wrapping_mul(31).wrapping_add(unit.into())).unsigned_abs();
    let digits = (0..=hash.checked_ilog(36).unwrap_or(0)).rev().map(|place| hash / 36_u32.pow(place) % 36);
    format!("{}-{}", &slug[..LONGEST_SLUG], String::from_iter(digits.filter_map(|digit| char::from_digit(digit, 36))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slug_keeps_only_ascii_letters_and_digits() {
        assert_eq!(slug("/srv/My_app v1.2/é🙂".as_ref()), "-srv-My-app-v1-2----");
        let long = "a".repeat(250);
        assert_eq!(slug(format!("/{long}").as_ref()), format!("-{}-feo44x", &long[..199]));
    }
}
