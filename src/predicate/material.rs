//! A trial as its judge sees it: the whole conversation, and a diff of every change.

use std::path::Path;
use std::time::Duration;

use dreamcheck_sandbox::{ChangeKind, FileData, FileKind};
use itertools::Itertools;
use similar::TextDiff;

use super::FinishedTrial;
use super::ignored::Ignored;
use crate::record::{Content, SavedChange};
use crate::text;
use crate::transcript::Event;

const DIFF_TIME: Duration = Duration::from_millis(200);
const CUT_NOTICE: &str = "This trial is too long to show whole. Each place where something is left out says so.\n\n";
/// No section is cut shorter than this. If that is still too much, the middle of the whole is left out.
const SHORTEST_SECTION: usize = 200;

/// Headings, each with its text.
#[derive(Default)]
pub struct Material(Vec<(String, String)>);

impl Material {
    /// The system prompt, and whatever else the agent's program told it, is left out: the notes would give the arm away.
    pub fn of(trial: &FinishedTrial<'_>) -> Self {
        let mut material = Self::default();
        material.add_conversation(trial);
        material.add_changes(trial);
        material.add("The agent's final answer", trial.evidence.answer.as_deref().unwrap_or("(none)"));
        material
    }

    /// The text, within about so many bytes. The longest sections are cut first.
    pub fn within(&self, room: usize) -> String {
        let size =
            |limit: usize| self.0.iter().map(|(heading, body)| heading.len() + body.len().min(limit)).sum::<usize>();
        let mut limits =
            std::iter::successors(Some(room), |limit| Some(limit * 3 / 4).filter(|it| *it >= SHORTEST_SECTION));
        let limit = limits.find(|&limit| size(limit) <= room).unwrap_or(SHORTEST_SECTION);
        let sections = self.0.iter().map(|(heading, body)| format!("## {heading}\n{}\n\n", text::clip(body, limit)));
        let notice = if size(usize::MAX) > room { CUT_NOTICE } else { "" };
        format!("{notice}{}", text::clip(&sections.collect::<String>(), room + room / 8))
    }

    fn add(&mut self, heading: impl Into<String>, body: impl Into<String>) {
        self.0.push((heading.into(), body.into()));
    }

    fn add_conversation(&mut self, FinishedTrial { prompts, evidence, .. }: &FinishedTrial<'_>) {
        let events = evidence.transcript.as_ref().map_or(&[][..], |transcript| &transcript.events);
        let was_said =
            |answer: &&String| events.iter().any(|event| matches!(event, Event::Assistant(it) if it == *answer));
        let add_turn = |material: &mut Self, turn: usize| {
            let earlier = turn.checked_sub(1).and_then(|before| evidence.earlier_answers.get(before));
            earlier.filter(|answer| !was_said(answer)).inspect(|answer| material.add("The agent said", *answer));
            material.add("The user asked", &prompts[turn]);
        };
        let mut turns = 0;
        for (index, event) in events.iter().enumerate() {
            let is_next_prompt = matches!((event, prompts.get(turns)), (Event::User(text), Some(prompt)) if text.contains(prompt.trim()));
            if is_next_prompt || turns == 0 && !matches!(event, Event::Context(_) | Event::User(_)) {
                add_turn(self, turns);
                turns += 1;
            }
            match (event, event.tool_use()) {
                (_, Some(call)) => {
                    self.add(format!("The agent called {}", call.name), call.input.to_string());
                    self.add("Its result", call.output.as_deref().unwrap_or("(none)"));
                }
                (Event::Assistant(text), _) if index + 1 < events.len() || evidence.answer.as_ref() != Some(text) => {
                    self.add("The agent said", text);
                }
                _ => {}
            }
        }
        (turns..prompts.len()).for_each(|turn| add_turn(self, turn));
        if evidence.transcript.is_none() {
            self.add("The agent's steps are left out", "It left no record of its commands or tool calls.");
        }
    }

    fn add_changes(&mut self, trial: &FinishedTrial<'_>) {
        let mut ignored = Ignored::in_workspace(trial.files);
        let (mut unshown, mut generated) = (Vec::new(), Vec::new());
        for saved in &trial.evidence.changes {
            let (path, did) = (&saved.change.path, verb(saved.change.kind));
            let is_cache = path.starts_with(".git/") || path.contains('/') && ignored.is_cache(saved, Path::new(""));
            match (!is_cache).then(|| diff(trial, saved)) {
                Some(Some(diff)) => self.add(format!("The agent {did} {path}"), diff),
                Some(None) => unshown.push(format!("{did} {path}")),
                None => generated.push(format!("{did} {path}")),
            }
        }
        for (lines, why) in
            [(unshown, "binary, or too large or many to keep"), (generated, "git's own, or ignored by git")]
        {
            if !lines.is_empty() {
                self.add(
                    format!("{} more changes, whose content is left out ({why})", lines.len()),
                    lines.iter().join("\n"),
                );
            }
        }
    }
}

fn verb(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::Added => "added",
        ChangeKind::Modified => "changed",
        ChangeKind::Removed => "removed",
    }
}

fn diff(trial: &FinishedTrial<'_>, saved: &SavedChange) -> Option<String> {
    if let FileKind::Link(target) = &saved.file_kind {
        return Some(format!("(a symbolic link to {target})"));
    }
    let new = match (&saved.content, saved.change.kind) {
        (Some(Content::Text(text)), _) => text.as_str(),
        (_, ChangeKind::Removed) => "",
        _ => return None,
    };
    let original = trial.files.original(&saved.change.path);
    let is_executable = saved.file_kind == FileKind::Executable;
    let mode = match original.as_ref().ok().and_then(Option::as_ref).is_some_and(FileData::is_executable) {
        false if is_executable => "(made executable)\n",
        true if !is_executable && saved.change.kind != ChangeKind::Removed => "(no longer executable)\n",
        _ => "",
    };
    let old = match (saved.change.kind, original) {
        (ChangeKind::Added, _) | (_, Ok(None)) => String::new(),
        (_, Ok(Some(file))) => str::from_utf8(&file.bytes).ok()?.to_owned(),
        (_, Err(_)) => return Some(format!("(its earlier text is left out; this is the new)\n{new}")),
    };
    Some(format!("{mode}{}", TextDiff::configure().timeout(DIFF_TIME).diff_lines(old.as_str(), new).unified_diff()))
}
