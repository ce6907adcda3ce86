//! The built-in agent's system prompt: the suite's own, then the notes.

use std::collections::BTreeMap;
use std::sync::Arc;

use dreamcheck_sandbox::Area;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Assignment;
use crate::notes::DeliveredNotes;

/// How many of the assets in its workspace an agent is told of by name.
const MOST_NAMED: usize = 20;

/// Which notes the agent has in front of it when it starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// The index or, with none, every note.
    #[default]
    Index,
    /// Every note.
    All,
    /// None: the agent is told where they are.
    Files,
}

impl Delivery {
    /// The path and text of each note that the agent starts with.
    pub fn of(self, notes: &DeliveredNotes) -> Vec<(&str, &str)> {
        fn texts(files: &BTreeMap<String, Arc<str>>) -> impl Iterator<Item = (&str, &str)> {
            files.iter().map(|(path, text)| (path.as_str(), &**text))
        }
        match self {
            Self::Index => texts(&notes.placed).chain(notes.opening()).collect(),
            Self::All => texts(&notes.placed).chain(texts(&notes.files)).collect(),
            Self::Files => texts(&notes.placed).collect(),
        }
    }

    /// The bytes of text in those notes.
    pub fn size_of(self, notes: &DeliveredNotes) -> usize {
        self.of(notes).iter().map(|(_, text)| text.len()).sum()
    }
}

/// Folders are named by their variables and not their paths, so that equal notes make equal prompts in any cell.
pub fn system_prompt(assignment: Assignment<'_>, delivery: Delivery) -> String {
    let notes = assignment.notes;
    let mut parts = vec![assignment.system.trim().to_owned()];
    let opening = delivery.of(notes);
    let shown: Vec<_> = opening.iter().filter(|(_, text)| !text.trim().is_empty()).collect();
    if !shown.is_empty() {
        parts.push("Your notes from earlier sessions:".into());
        parts.extend(shown.iter().map(|(path, text)| format!("<note file=\"{path}\">\n{}\n</note>", text.trim())));
    }
    if opening.len() < notes.placed.len() + notes.files.len() || notes.assets_in(Area::Notes).next().is_some() {
        parts.push("The folder $DREAMCHECK_NOTES holds your notes as files. Read those that bear on the task.".into());
    }
    let placed = notes.assets_in(Area::Workspace).take(MOST_NAMED).join(", ");
    if !placed.is_empty() {
        parts.push(format!("Your notes include these files in the workspace: {placed}"));
    }
    if assignment.has_sessions {
        parts.push(
            "The folder $DREAMCHECK_SESSIONS holds your earlier sessions. Search it for what bears on the task.".into(),
        );
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}
