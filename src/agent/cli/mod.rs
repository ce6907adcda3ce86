//! Claude Code and Codex as the agent: the real programs, each trial with a configuration folder of its own.

mod claude_code;
mod codex;
mod installed;
mod loading;
mod saved;
mod session;

use std::path::PathBuf;

use dreamcheck_sandbox::{Area, Cell, Command};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::installed::{CliOptions, Installed};
pub use self::session::CliSession;
use super::Assignment;
use crate::halt::Halt;
use crate::model::{Gateway, Provider};
use crate::record::Ending;
use crate::text;

/// The program's own request timeout is a day, because the gateway holds a request while its provider pushes back.
const REQUEST_TIMEOUT_MS: u32 = 24 * 60 * 60 * 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cli {
    ClaudeCode,
    Codex,
}

impl Cli {
    pub fn title(self) -> &'static str {
        self.profile().title
    }

    pub fn executable(self) -> &'static str {
        self.profile().executable
    }

    fn profile(self) -> &'static Profile {
        match self {
            Self::ClaudeCode => &claude_code::PROFILE,
            Self::Codex => &codex::PROFILE,
        }
    }
}

/// All that differs from one program to the other.
struct Profile {
    title: &'static str,
    executable: &'static str,
    package: &'static str,
    /// The provider whose API it speaks, and what that API is called.
    api: (Provider, &'static str),
    /// These come before the suite's own arguments, which can therefore override them.
    flags: &'static [&'static str],
    /// Flags that would contradict a key of `[agent]`, each with that key.
    reserved: &'static [(&'static str, &'static str)],
    /// The variable that moves its configuration folder.
    config_variable: &'static str,
    /// The name of its instruction files, in that folder and in a project.
    instructions: &'static str,
    /// Where a project keeps the skills and rules that it loads when it needs them.
    project_folder: &'static str,
    /// Where in its configuration folder it saves sessions.
    sessions: &'static str,
    /// The tools that start a subagent.
    delegates: &'static [&'static str],
    /// The index that it loads from a folder of memories, if it has such a thing.
    memory_index: Option<&'static str>,
    /// What its configuration needs from the suite's arguments and from this machine, found once at load.
    inspect: fn(&CliOptions<'_>) -> anyhow::Result<Vec<String>>,
    /// Its version, if this row of a saved session gives it.
    version_in: fn(&Value) -> Option<&str>,
    /// The text of the workspace's files that it loads when it starts.
    project_instructions: fn(&Cell, Assignment<'_>) -> Vec<String>,
    /// Writes its configuration, and gives the command that uses it.
    configure: fn(&Launch<'_>) -> anyhow::Result<Command>,
    /// Completes that command for a user turn, in a new session or the one with this id.
    turn: fn(Command, Option<&str>) -> Command,
    /// What its events say of a user turn. `None`: it died before saying.
    reply: fn(&[Value]) -> Option<Result<TurnResult, Halt>>,
    /// For a program with no turn limit: how many replies to the latest user turn called tools, by its saved session.
    tool_rounds: Option<fn(&[u8]) -> u32>,
}

/// What a program's configuration is made from.
struct Launch<'a> {
    installed: &'a Installed,
    cell: &'a Cell,
    /// Absent under a subscription login.
    model: Option<(&'a str, &'a Gateway)>,
    system: &'a str,
    max_turns: u32,
    /// The folder that it is to keep its memories in.
    memory: PathBuf,
}

impl Launch<'_> {
    /// Writes a file into the configuration folder, and gives its path there.
    fn write(&self, name: &str, content: &str) -> std::io::Result<PathBuf> {
        let path = format!("{}/{name}", self.installed.profile.executable);
        self.cell.write(Area::Exchange, &path, content.as_bytes())?;
        Ok(self.cell.path(Area::Exchange).join(path))
    }

    fn command(&self) -> Command {
        let profile = self.installed.profile;
        let folder = self.cell.path(Area::Exchange).join(profile.executable);
        Command::program(self.installed.program()).env(profile.config_variable, folder)
    }
}

/// How a user turn ended.
#[derive(Debug, Default, PartialEq)]
struct TurnResult {
    ending: Ending,
    answer: Option<String>,
    session: Option<String>,
    warnings: Vec<String>,
}

impl From<Ending> for TurnResult {
    fn from(ending: Ending) -> Self {
        Self { ending, ..Self::default() }
    }
}

/// The lines that are JSON objects.
fn rows(output: &[u8]) -> impl DoubleEndedIterator<Item = Value> {
    output.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).filter(Value::is_object)
}

fn project_file(cell: &Cell, path: &str) -> Option<String> {
    Some(text::decode_lossy(&cell.read(Area::Workspace, path).ok()??))
}
