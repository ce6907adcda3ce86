//! The sessions that a program saves in its configuration folder.

use std::io;
use std::time::Duration;

use anyhow::Result;
use dreamcheck_sandbox::{Area, Cell, CellFiles, FileData};

use super::{Profile, rows};
use crate::transcript::{self, Aside, Event, LoadedNotes, Parsed, Transcript};

const WATCH_INTERVAL: Duration = Duration::from_millis(40);

/// A trial's session, with those of its subagents inside it.
pub struct Saved {
    pub transcript: Transcript,
    pub loaded: Vec<LoadedNotes>,
    /// The version of the program that wrote it.
    pub version: Option<String>,
}

impl Saved {
    pub fn read(profile: &Profile, cell: &CellFiles) -> Result<Option<Self>> {
        let files = files(profile, cell)?;
        let mut all_rows = files.iter().flat_map(|(_, file)| rows(&file.bytes));
        let version = all_rows.find_map(|row| (profile.version_in)(&row).map(Into::into));
        let mut sessions = files.iter().map(|(_, file)| transcript::parse(&file.bytes)).collect::<Result<Vec<_>>>()?;
        sessions.retain(|session| session.format.records_tools() && session.started.is_some());
        sessions.sort_by_key(|session| session.started);
        let mut sessions = sessions.into_iter();
        let Some(Parsed { transcript, loaded, .. }) = sessions.next() else { return Ok(None) };
        let subagents = sessions.map(|session| session.transcript);
        Ok(Some(Self { transcript: weave(transcript, subagents, profile.delegates), loaded, version }))
    }
}

/// Puts each subagent's steps after the call that started it, so that the `before` predicate sees them in order.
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
    for subagent in subagents {
        include(&mut woven, subagent);
    }
    woven
}

/// The saved session files, in order of path.
fn files(profile: &Profile, cell: &CellFiles) -> io::Result<Vec<(String, FileData)>> {
    let folder = format!("{}/{}/", profile.executable, profile.sessions);
    let mut files = cell.read_all(Area::Exchange)?;
    files.retain(|(path, _)| path.starts_with(&folder) && path.ends_with(".jsonl"));
    Ok(files)
}

/// Polls the first session, as the program writes it, for a condition.
pub struct Watch<'a, F> {
    profile: &'static Profile,
    cell: &'a Cell,
    condition: F,
    /// The session's path, and its length at the last poll.
    seen: Option<(String, usize)>,
}

impl<'a, F: Fn(&[u8]) -> bool + Copy + Send + 'static> Watch<'a, F> {
    pub fn new(profile: &'static Profile, cell: &'a Cell, condition: F) -> Self {
        Self { profile, cell, condition, seen: None }
    }

    /// Whether the session has grown into one that meets the condition.
    pub async fn holds(&mut self) -> bool {
        let (profile, condition, seen) = (self.profile, self.condition, self.seen.clone());
        let poll = move |cell: &CellFiles| {
            let (path, length) = seen.or_else(|| Some((files(profile, cell).ok()?.into_iter().next()?.0, 0)))?;
            let session = cell.read(Area::Exchange, &path).ok()??.bytes;
            Some((session.len() != length && condition(&session), (path, session.len())))
        };
        // A poll that fails is ignored, since the program makes and removes files meanwhile.
        let Some((holds, seen)) = self.cell.with_files(poll).await else { return false };
        self.seen = Some(seen);
        holds
    }

    pub async fn until_it_holds(&mut self) {
        while !self.holds().await {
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
