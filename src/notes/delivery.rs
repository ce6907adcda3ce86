//! What one trial is given of the notes.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use dreamcheck_sandbox::Digest;
use serde::{Deserialize, Serialize};

use super::brain::{self, Recall};
use super::{Notes, Role, Store, path};

/// In order of preference.
const INDEXES: [&str; 4] = ["index.md", "_index.md", "MEMORY.md", "memory/MEMORY.md"];
/// What coding agents load whole, whether or not there is an index.
const INSTRUCTIONS: [&str; 5] =
    ["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md", "AGENTS.override.md"];
/// The output of a dreaming-brain store's `context`.
const CONTEXT: &str = "context.md";

/// The notes of one trial. Each is in `files` or in `placed`, never both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeliveredNotes {
    /// The trial's notes folder.
    pub files: BTreeMap<String, Arc<str>>,
    /// Files for its workspace.
    pub placed: BTreeMap<String, Arc<str>>,
    /// The one of `files` that is a guide to the others.
    pub index: Option<String>,
}

impl DeliveredNotes {
    /// The `files` that an agent starts with: the index and any standing instructions or, with no index, all.
    pub fn opening(&self) -> impl Iterator<Item = (&str, &str)> {
        let opens = |path: &str| self.index.as_ref().is_none_or(|index| path == index || is_instructions(path));
        self.files.iter().map(|(path, text)| (path.as_str(), &**text)).filter(move |(path, _)| opens(path))
    }

    pub fn digest(&self) -> Digest {
        Digest::of_value(self)
    }
}

fn is_instructions(path: &str) -> bool {
    INSTRUCTIONS.contains(&path) || path.starts_with(".claude/rules/") && path::has_extension(path, &["md"])
}

/// Whether a file would reach the agent differently under another name.
pub(super) fn is_loaded_by_name(name: &str) -> bool {
    is_instructions(name) || INDEXES.iter().any(|index| index.eq_ignore_ascii_case(name))
}

/// The work that all deliveries of one snapshot share.
#[derive(Debug)]
pub(super) struct Prepared {
    fixed: DeliveredNotes,
    recall: Option<Recall>,
    /// By query: a suite has few, and repeats each many times.
    contexts: Mutex<HashMap<String, Arc<str>>>,
}

impl Prepared {
    fn new(store: &Store) -> Self {
        let mut fixed = DeliveredNotes::default();
        for (path, note) in store.notes.iter().filter(|(_, note)| note.role == Role::Plain) {
            match &note.place {
                Some(place) => fixed.placed.insert(place.clone(), note.text.clone()),
                None => fixed.files.insert(path.clone(), note.text.clone()),
            };
        }
        let named = |index: &&str| fixed.files.keys().find(|path| path.eq_ignore_ascii_case(index)).cloned();
        fixed.index = INDEXES.iter().find_map(named);
        Self { fixed, recall: store.is_brain().then(|| Recall::new(store)), contexts: Mutex::default() }
    }

    fn context(&self, query: &str) -> Option<Arc<str>> {
        let recall = self.recall.as_ref()?;
        let mut contexts = self.contexts.lock().expect("recalling does not panic");
        Some(contexts.entry(query.to_owned()).or_insert_with(|| recall.context(query).into()).clone())
    }
}

impl Notes {
    /// What a trial is given for a task whose prompt is `query`. The texts are shared, not copied.
    pub fn delivery(&self, query: &str) -> DeliveredNotes {
        let prepared = self.0.prepared.get_or_init(|| Box::new(Prepared::new(&self.0)));
        let mut delivery = prepared.fixed.clone();
        if let Some(context) = prepared.context(query) {
            let (files, path) = match self.0.notes.get(brain::PROFILE).and_then(|profile| profile.place.as_deref()) {
                Some(place) => (&mut delivery.placed, place),
                // The agent starts with the context, so beside another source's index it goes into that.
                None => (&mut delivery.files, delivery.index.as_deref().unwrap_or(CONTEXT)),
            };
            let text = files.get(path).map_or_else(|| context.clone(), |text| format!("{text}\n{context}").into());
            files.insert(path.to_owned(), text);
        }
        delivery
    }
}
