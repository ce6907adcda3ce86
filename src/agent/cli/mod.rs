//! Claude Code and Codex as the agent: the real programs, each trial with a configuration folder of its own.

mod claude_code;
mod codex;
mod installed;
mod loading;
mod sessions;

use std::path::PathBuf;

use dreamcheck_sandbox::{Area, Cell, Command, Exit};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::installed::{CliOptions, Installed};
use self::loading::Loading;
use self::sessions::Saved;
use super::{Agent, Assignment, Attempt, Hosted, Ran, WorkContext, stated_usage};
use crate::halt::Halt;
use crate::model::{Clock, Gateway, Provider};
use crate::record::Ending;
use crate::text;
use crate::transcript::Event;

/// The gateway holds a request for as long as its provider pushes back, and the trial has a limit of its own.
const PATIENCE_MS: u32 = 24 * 60 * 60 * 1000;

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
    /// The text of the workspace's files that it loads when it starts.
    project_instructions: fn(&Cell, Assignment<'_>) -> Vec<String>,
    /// Writes its configuration, and gives the command that uses it.
    configure: fn(&Launch<'_>) -> anyhow::Result<Command>,
    /// Completes that command for a user turn, in a new session or the one with this id.
    turn: fn(Command, Option<&str>) -> Command,
    /// What its events say of a user turn. `None`: it died before saying.
    reply: fn(&[Value]) -> Option<Result<Reply, Halt>>,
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
        let path = format!("{}/{name}", self.installed.profile().executable);
        self.cell.write(Area::Exchange, &path, content.as_bytes())?;
        Ok(self.cell.path(Area::Exchange).join(path))
    }

    fn command(&self) -> Command {
        let profile = self.installed.profile();
        let folder = self.cell.path(Area::Exchange).join(profile.executable);
        Command::program(self.installed.program()).env(profile.config_variable, folder)
    }
}

/// How a user turn ended.
#[derive(Debug, PartialEq)]
struct Reply {
    ending: Ending,
    answer: Option<String>,
    session: Option<String>,
    warnings: Vec<String>,
}

impl From<Ending> for Reply {
    fn from(ending: Ending) -> Self {
        Self { ending, answer: None, session: None, warnings: Vec::new() }
    }
}

pub async fn attempt(
    agent: &Agent,
    installed: &Installed,
    context: WorkContext<'_>,
    assignment: Assignment<'_>,
) -> Result<Attempt, Halt> {
    let (profile, cell) = (installed.profile(), context.cell);
    let loading = Loading::plan(profile, cell, assignment, agent.delivery);
    let mut hosted = Hosted::open(context).await?;
    let launch = Launch {
        model: context.model.map(|model| model.name().name()).zip(hosted.gateway()),
        system: assignment.system.trim(),
        max_turns: agent.max_turns,
        memory: loading.memory.clone(),
        installed,
        cell,
    };
    if !loading.briefing.is_empty() {
        launch.write(profile.instructions, &loading.briefing)?;
    }
    let command = (profile.configure)(&launch)?;

    let turns = Turns { profile, cell, clock: context.meter.clock(), max_turns: agent.max_turns };
    let reply = turns.take_all(&mut hosted, &command, assignment.prompts).await;
    cell.stop_processes().await?;
    let saved = Saved::read(profile, cell);
    if let (None, Ok(Some(saved))) = (context.model, &saved)
        && let Some(usage) = saved.transcript.usage
    {
        context.meter.charge(stated_usage::price(usage, None));
    }
    let other_models = hosted.gateway().and_then(Gateway::other_models);
    let (Reply { ending, answer, mut warnings, .. }, _) = hosted.close(reply).await?;
    warnings.extend(other_models);

    let unconfirmed =
        || Halt::Error(format!("{} {ending} and saved no session to confirm its notes by", profile.title));
    let Saved { mut transcript, loaded, version } = saved?.ok_or_else(unconfirmed)?;
    installed.confirm_version(version.as_deref())?;
    warnings.extend(loading.confirm(&loaded)?);
    // What the agent had in front of it belongs in its transcript, which is where facts are traced.
    let opening = loaded.into_iter().map(|notes| notes.text).chain([assignment.system.trim().to_owned()]);
    let is_shown = |text: &str| {
        transcript.events.iter().any(|event| matches!(event, Event::Context(shown) if shown.contains(text.trim())))
    };
    let unseen: Vec<_> = opening.filter(|text| !text.is_empty() && !is_shown(text)).map(Event::Context).collect();
    transcript.events.splice(..0, unseen);
    Ok(Attempt { ending, answer, transcript: Some(transcript), warnings })
}

struct Turns<'a> {
    profile: &'a Profile,
    cell: &'a Cell,
    clock: &'a Clock,
    max_turns: u32,
}

impl Turns<'_> {
    /// Starts the program once for each user turn, always in the same session.
    async fn take_all(&self, hosted: &mut Hosted<'_>, command: &Command, prompts: &[String]) -> Result<Reply, Halt> {
        let mut last = Reply::from(Ending::Finished);
        for prompt in prompts {
            let command = (self.profile.turn)(command.clone(), last.session.as_deref()).stdin(prompt.as_bytes());
            let mut reply = self.take(hosted, command).await?;
            reply.warnings.retain(|warning| !last.warnings.contains(warning));
            reply.warnings.append(&mut last.warnings);
            last = reply;
            if last.ending != Ending::Finished {
                break;
            }
        }
        Ok(last)
    }

    async fn take(&self, hosted: &mut Hosted<'_>, command: Command) -> Result<Reply, Halt> {
        let Some(count) = self.profile.tool_rounds else { return self.read(hosted.run(command).await?) };
        let mut watch = sessions::Watch::new(self.profile, self.cell);
        let is_spent = |session: &[u8]| count(session) >= self.max_turns;
        let ran = tokio::select! {
            ran = hosted.run(command) => Some(ran?),
            () = watch.until(is_spent) => None,
        };
        match ran {
            // It can finish between two looks, and luck must not decide the outcome.
            Some(ran) if !watch.look(is_spent) => self.read(ran),
            // A call that the time limit cut short is saved like any other, and so looks like a spent turn.
            _ if self.clock.has_expired() => Ok(Ending::OutOfTime.into()),
            _ => Ok(Ending::OutOfTurns.into()),
        }
    }

    fn read(&self, Ran { ending, output }: Ran) -> Result<Reply, Halt> {
        if !matches!(output.exit, Exit::Code(_)) {
            return Ok(ending.into());
        }
        let events: Vec<_> = rows(&output.stdout).collect();
        if events.is_empty() {
            let what_happened = format!("{} {} before it began", self.profile.title, output.exit);
            return Err(Halt::Error(dreamcheck_sandbox::with_last_words(&what_happened, &output.stderr)));
        }
        (self.profile.reply)(&events).unwrap_or_else(|| match ending {
            Ending::Finished => Err(Halt::Error(format!("{} ended without a result", self.profile.title))),
            crash => Ok(crash.into()),
        })
    }
}

/// The lines that are JSON objects.
fn rows(output: &[u8]) -> impl DoubleEndedIterator<Item = Value> {
    output.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).filter(Value::is_object)
}

fn project_file(cell: &Cell, path: &str) -> Option<String> {
    Some(text::decode_lossy(&cell.read(Area::Workspace, path).ok()??))
}
