//! What one trial is given of the notes.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use dreamcheck_sandbox::{Area, FileData};

use super::formats::{self, Recall};
use super::{DeliveredNode, Notes, Role, Store, layout, path};

/// In order of preference.
const INDEXES: [&str; 4] = ["index.md", "_index.md", "MEMORY.md", "memory/MEMORY.md"];
/// What coding agents load whole, whether or not there is an index.
const INSTRUCTIONS: [&str; 5] =
    ["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md", "AGENTS.override.md"];
/// What a database recalls for the task.
const CONTEXT: &str = "context.md";

/// The notes of one trial. The text of each is in `files` or in `placed`, never both.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeliveredNotes {
    /// The trial's notes folder.
    pub files: BTreeMap<String, Arc<str>>,
    /// Files for its workspace.
    pub placed: BTreeMap<String, Arc<str>>,
    /// The one of `files` that is a guide to the others.
    pub index: Option<String>,
    /// What is written for the trial: those notes, and the assets.
    pub written: Arc<Vec<DeliveredFile>>,
    /// What its links lead to, under their names.
    pub linked: Arc<[DeliveredFile]>,
    /// Its empty folders and links.
    pub nodes: Arc<[DeliveredNode]>,
}

#[derive(Clone, derive_more::Debug, PartialEq, Eq)]
pub struct DeliveredFile {
    /// The notes folder or the workspace.
    pub area: Area,
    pub path: String,
    #[debug(skip)]
    pub bytes: Arc<[u8]>,
    pub mode: u32,
    /// It is no note, so no prompt holds it.
    pub is_asset: bool,
}

impl DeliveredFile {
    /// Its owner may always write it, since a database is opened for writing even to be read.
    fn new(path: &str, place: Option<&str>, FileData { bytes, mode }: FileData, is_asset: bool) -> Self {
        let (area, path) = place.map_or((Area::Notes, path), |place| (Area::Workspace, place));
        Self { area, path: path.to_owned(), bytes, mode: mode | 0o600, is_asset }
    }
}

impl DeliveredNotes {
    /// The regular files.
    pub fn all_files(&self) -> impl Iterator<Item = &DeliveredFile> {
        self.written.iter()
    }

    /// The same, and again under each name that a link gives them.
    pub fn files_by_any_name(&self) -> impl Iterator<Item = &DeliveredFile> {
        self.all_files().chain(&*self.linked)
    }

    /// The paths of the assets in the notes folder or the workspace.
    pub fn assets_in(&self, area: Area) -> impl Iterator<Item = &str> {
        self.all_files().filter(move |file| file.is_asset && file.area == area).map(|file| file.path.as_str())
    }

    /// Whether there is a script, an asset, an empty folder or a link.
    pub fn is_more_than_text(&self) -> bool {
        !self.nodes.is_empty() || self.all_files().any(|file| file.is_asset || file.mode & 0o100 != 0)
    }

    /// The `files` that an agent starts with: the index and any standing instructions or, with no index, all.
    pub fn opening(&self) -> impl Iterator<Item = (&str, &str)> {
        let opens = |path: &str| self.index.as_ref().is_none_or(|index| path == index || is_instructions(path));
        self.files.iter().map(|(path, text)| (path.as_str(), &**text)).filter(move |(path, _)| opens(path))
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
pub(super) struct DeliveryCache {
    fixed: DeliveredNotes,
    recall: Option<Recall>,
    /// Where in the workspace the context goes, instead of the notes folder.
    context_place: Option<String>,
    /// By query: a suite has few, and repeats each many times.
    contexts: Mutex<HashMap<String, Arc<str>>>,
}

impl DeliveryCache {
    fn new(store: &Store) -> Self {
        let (mut fixed, mut written, mut linked) = (DeliveredNotes::default(), Vec::new(), Vec::new());
        let standing = standing_layout(store);
        let nodes =
            standing.iter().map(|(path, node)| DeliveredNode::new(path, node.target.as_deref(), node.place.as_deref()));
        fixed.nodes = nodes.collect();
        let mut add =
            |path, file| if layout::is_linked(&standing, path) { linked.push(file) } else { written.push(file) };
        for (path, note) in store.notes.iter().filter(|(_, note)| note.role == Role::Plain) {
            add(path, DeliveredFile::new(path, note.place.as_deref(), note.handed_over(path), false));
            match &note.place {
                Some(place) => fixed.placed.insert(place.clone(), note.text.clone()),
                None => fixed.files.insert(path.clone(), note.text.clone()),
            };
        }
        for (path, asset) in &store.assets {
            if let Some(file) = asset.handed_over(path, &store.planted) {
                add(path, DeliveredFile::new(path, asset.place.as_deref(), file, true));
            }
        }
        (fixed.written, fixed.linked) = (written.into(), linked.into());
        let named = |index: &&str| fixed.files.keys().find(|path| path.eq_ignore_ascii_case(index)).cloned();
        fixed.index = INDEXES.iter().find_map(named);
        Self {
            fixed,
            recall: formats::database_of(store).map(|database| database.recall(store)),
            context_place: store.profile().and_then(|profile| profile.place.clone()),
            contexts: Mutex::default(),
        }
    }

    fn context(&self, query: &str) -> Option<Arc<str>> {
        let recall = self.recall.as_ref()?;
        let mut contexts = self.contexts.lock().expect("recalling does not panic");
        Some(contexts.entry(query.to_owned()).or_insert_with(|| recall(query).into()).clone())
    }
}

/// A link to a record, or between the notes folder and the workspace, would lead nowhere, so its copy is delivered.
fn standing_layout(store: &Store) -> layout::Layout {
    let notes = store.notes.iter().filter(|(_, note)| note.role == Role::Plain);
    let notes = notes.map(|(path, note)| (path.clone(), (Some(&note.file.bytes), note.place.is_some())));
    let assets = store.assets.iter().map(|(path, asset)| (path.clone(), (asset.bytes.as_ref(), asset.place.is_some())));
    layout::standing(&store.layout_for_trials(), &notes.chain(assets).collect())
}

impl Notes {
    /// What a trial is given for a task whose prompt is `query`. The bytes are shared, not copied.
    pub fn delivery(&self, query: &str) -> DeliveredNotes {
        let deliveries = self.0.deliveries.get_or_init(|| Box::new(DeliveryCache::new(self.store())));
        let mut delivery = deliveries.fixed.clone();
        if let Some(context) = deliveries.context(query) {
            let place = deliveries.context_place.as_deref();
            let (files, path) = match place {
                Some(place) => (&mut delivery.placed, place),
                // The agent starts with the context, so beside another source's index it goes into that.
                None => (&mut delivery.files, delivery.index.as_deref().unwrap_or(CONTEXT)),
            };
            let text = files.get(path).map_or_else(|| context.clone(), |text| format!("{text}\n{context}").into());
            let file = DeliveredFile::new(path, place, FileData::plain(text.clone()), false);
            let written = Arc::make_mut(&mut delivery.written);
            written.retain(|other| (other.area, &other.path) != (file.area, &file.path));
            written.push(file);
            files.insert(path.to_owned(), text);
        }
        delivery
    }
}
