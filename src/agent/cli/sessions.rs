//! The sessions that a program saves in its configuration folder.

use std::io;
use std::time::Duration;

use anyhow::Result;
use dreamcheck_sandbox::{Area, Cell};

use super::{Profile, rows};
use crate::transcript::{self, Aside, Event, LoadedNotes, Parsed, Transcript};

const WATCH_INTERVAL: Duration = Duration::from_millis(40);

/// A trial's session, with those of its subagents inside it.
pub struct Saved {
    pub transcript: Transcript,
    pub loaded: Vec<LoadedNotes>,
    /// Of the program that wrote it.
    pub version: Option<String>,
}

impl Saved {
    pub fn read(profile: &Profile, cell: &Cell) -> Result<Option<Self>> {
        let files = files(profile, cell)?;
        let version = files
            .iter()
            .flat_map(|(_, bytes)| rows(&bytes.bytes))
            .find_map(|row| row["version"].as_str().or(row["payload"]["cli_version"].as_str()).map(Into::into));
        let mut sessions =
            files.iter().map(|(_, bytes)| transcript::parse(&bytes.bytes)).collect::<Result<Vec<_>>>()?;
        sessions.retain(|session| session.format.records_tools() && session.started.is_some());
        sessions.sort_by_key(|session| session.started);
        let mut sessions = sessions.into_iter();
        let Some(Parsed { transcript, loaded, .. }) = sessions.next() else { return Ok(None) };
        let subagents = sessions.map(|session| session.transcript);
        Ok(Some(Self { transcript: weave(transcript, subagents, profile.delegates), loaded, version }))
    }
}

/// Puts each subagent's steps after the call that started it, so that `before` sees them in order.
fn weave(main: Transcript, mut subagents: impl Iterator<Item = Transcript>, delegates: &[&str]) -> Transcript {
    let mut woven = Transcript { events: Vec::new(), ..main };
    let include = |woven: &mut Transcript, subagent: Transcript| {
        woven.usage = woven.usage.map(|usage| usage + subagent.usage.unwrap_or_default());
        woven.events.extend(subagent.events.into_iter().map(|event| Event::Aside(Aside::Subagent, event.into())));
    };
    for event in main.events {
        let delegated = event.tool_use().is_some_and(|call| !call.failed && delegates.contains(&call.name.as_str()));
        woven.events.push(event);
        if delegated && let Some(subagent) = subagents.next() {
            include(&mut woven, subagent);
        }
    }
    subagents.for_each(|subagent| include(&mut woven, subagent));
    woven
}

/// In order of path.
fn files(profile: &Profile, cell: &Cell) -> io::Result<Vec<(String, dreamcheck_sandbox::FileData)>> {
    let folder = format!("{}/{}/", profile.executable, profile.sessions);
    let mut files = cell.files().read_all(Area::Exchange)?;
    files.retain(|(path, _)| path.starts_with(&folder) && path.ends_with(".jsonl"));
    Ok(files)
}

/// Follows the first session as the program writes it.
pub struct Watch<'a> {
    profile: &'a Profile,
    cell: &'a Cell,
    path: Option<String>,
    /// Its length at the last look.
    length: usize,
}

impl<'a> Watch<'a> {
    pub fn new(profile: &'a Profile, cell: &'a Cell) -> Self {
        Self { profile, cell, path: None, length: 0 }
    }

    /// Whether the session has grown into one of which `is_so`.
    pub fn look(&mut self, is_so: impl Fn(&[u8]) -> bool) -> bool {
        // The program makes and removes files meanwhile, so a failed look is only a look too early.
        if self.path.is_none() {
            let files = files(self.profile, self.cell).unwrap_or_default();
            self.path = files.into_iter().next().map(|(path, _)| path);
        }
        let session = self.path.as_ref().and_then(|path| self.cell.read(Area::Exchange, path).ok()?);
        session.is_some_and(|session| {
            std::mem::replace(&mut self.length, session.len()) != session.len() && is_so(&session)
        })
    }

    pub async fn until(&mut self, is_so: impl Fn(&[u8]) -> bool) {
        while !self.look(&is_so) {
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::{ToolUse, Usage};

    fn calling(tools: &[&str]) -> Transcript {
        let call = |name: &&str| ToolUse { name: (*name).into(), input: ().into(), output: None, failed: false };
        let usage = Some(Usage { input: 10, ..Usage::default() });
        Transcript { events: tools.iter().map(call).map(Event::Tool).collect(), usage, model: None }
    }

    #[test]
    fn a_subagents_calls_follow_the_call_that_started_it() {
        let subagents = [calling(&["Read"]), calling(&["Grep"])];
        let woven = weave(calling(&["Agent", "Bash"]), subagents.into_iter(), &["Agent"]);
        assert_eq!(woven.tool_uses().map(|call| &call.name).collect::<Vec<_>>(), ["Agent", "Read", "Bash", "Grep"]);
        assert_eq!(woven.usage.unwrap().input, 30);
    }
}
