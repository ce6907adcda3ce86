//! Where notes come from: a file, a folder or an archive, as it is now or as it was.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dreamcheck_sandbox::FileData;

use super::loose::{self, AgreedNames, Loose};
use super::store::{Asset, Item, JOURNALS};
use super::{Role, Store, Tree, classify, folder, formats, history, path};
use crate::pattern::Pattern;

/// One entry of an arm's `notes`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    pub path: PathBuf,
    /// A git revision, or `"previous"`.
    pub at: Option<String>,
    /// Where it goes in the workspace, instead of the notes folder.
    pub place: Option<String>,
}

/// What the rest of a suite means for the reading of an arm's notes.
#[derive(Clone, Debug, Default)]
pub struct Setting {
    pub names: AgreedNames,
    /// The files and folders that the suite reads as sessions. Inside a store they are its records.
    pub sessions: Vec<PathBuf>,
    /// The planted facts, which the masking of secrets must leave alone.
    pub planted: Arc<[Pattern]>,
}

pub(super) enum Contents {
    File(FileData),
    Folder(Tree),
}

pub(super) enum Loaded {
    /// A file, and its journals by their suffix.
    File(Item, Vec<(&'static str, Item)>),
    Store(Store),
}

/// The id and text of each session kept inside a store's database, oldest first. `None` for any other path.
pub fn store_sessions(path: &Path) -> Result<Option<Vec<(String, String)>>> {
    let sessions = formats::DATABASES.iter().find_map(|database| {
        let file = if path.is_dir() { path.join(database.file_name()) } else { path.to_owned() };
        if !file.is_file() || !file.ends_with(database.file_name()) {
            return None;
        }
        database.sessions(&file).with_context(|| format!("cannot read the sessions in {}", file.display())).transpose()
    });
    sessions.transpose()
}

pub(super) fn load(sources: &[Source], setting: &Setting) -> Result<Store> {
    let is_only_source = sources.len() == 1;
    let mut all = Store { planted: setting.planted.clone(), ..Store::default() };
    let mut files = Vec::new();
    for source in sources {
        let mut add = || match history::find(source, setting)? {
            Loaded::Store(store) => all.merge(source.placed(store)?, is_only_source),
            Loaded::File(item, journals) => source.loose(item, journals).map(|file| files.push(file)),
        };
        add().with_context(|| format!("cannot use the notes at {}", source.path.display()))?;
    }
    loose::add(&mut all, &files, &setting.names, is_only_source)?;
    Ok(all)
}

impl Source {
    /// Its path, and those at which a database there would keep its latest writes.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let journals = JOURNALS.iter().map(|suffix| self.path.with_file_name(self.name() + suffix));
        [self.path.clone()].into_iter().chain(journals.filter(|journal| journal.is_file()))
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The source as it is on disk, or as git had it.
    pub(super) fn read(&self, revision: Option<&str>, setting: &Setting) -> Result<Loaded> {
        let file_at = |path: &Path| match contents(path, revision) {
            Ok(Contents::File(file)) => Some(file),
            _ => None,
        };
        let sibling = |name: &str| file_at(&self.path.with_file_name(name));
        let file = match contents(&self.path, revision)? {
            Contents::Folder(tree) => return self.classified(tree, setting),
            Contents::File(file) => file,
        };
        if let Some(files) = formats::OPENERS.iter().find_map(|open| open(&self.path, &file, &sibling).transpose()) {
            return self.classified(files?.into(), setting);
        }
        let item = classify::item(&self.name(), file)?;
        // A database keeps its journal beside the file itself, and not beside a link to it.
        let real = Self { path: self.path.canonicalize().unwrap_or_else(|_| self.path.clone()), ..Self::default() };
        let journal = |suffix: &str| file_at(&real.path.with_file_name(real.name() + suffix));
        let journals = loose::journals_of(&item, |suffix| Some(Item::Asset(Asset::new(journal(suffix)?))));
        Ok(Loaded::File(item, journals))
    }

    pub(super) fn classified(&self, tree: Tree, setting: &Setting) -> Result<Loaded> {
        let root = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let inside =
            |sessions: &PathBuf| Some(sessions.canonicalize().ok()?.strip_prefix(&root).ok()?.to_str()?.into());
        let sessions = setting.sessions.iter().filter_map(inside).filter(|name: &String| !name.is_empty());
        let mut known = Store::default();
        known.records.sessions =
            sessions.map(|name| if tree.files.contains_key(&name) { name } else { name + "/" }).collect();
        classify::read(tree, &known).map(Loaded::Store)
    }

    fn loose(&self, item: Item, journals: Vec<(&'static str, Item)>) -> Result<Loose> {
        let place = self.place.as_deref().map(place_of_file).transpose()?;
        Ok(Loose { name: path::inside(&self.name())?, place, item, journals })
    }

    fn placed(&self, mut store: Store) -> Result<Store> {
        let Some(place) = self.place.as_deref() else { return Ok(store) };
        if let Some(profile) = store.notes.values_mut().find(|note| note.role == Role::Profile) {
            profile.place = Some(place_of_file(place)?);
            return Ok(store);
        }
        let folder =
            if matches!(place, "." | "./") { String::new() } else { path::inside(place).context("bad `place`")? };
        ensure!(
            !path::has_extension(&folder, &["md"]),
            "these notes are a folder, and `place` names a file; name one file in `path`, or a folder in `place`"
        );
        for (name, item) in store.take_items() {
            let place = path::join(&folder, &name);
            store.put(name, item.at(Some(place), None));
        }
        store.layout.iter_mut().for_each(|(name, node)| node.place = Some(path::join(&folder, name)));
        store.place = Some(folder);
        Ok(store)
    }
}

fn place_of_file(place: &str) -> Result<String> {
    ensure!(!place.ends_with('/') && place != ".", "for one file, `place` must end in a name, such as \"CLAUDE.md\"");
    path::inside(place).context("bad `place`")
}

fn contents(path: &Path, revision: Option<&str>) -> Result<Contents> {
    match revision {
        Some(revision) => history::contents(path, revision),
        None if path.is_dir() => folder::read(path).map(Contents::Folder),
        None => folder::read_file(path).map(Contents::File),
    }
}

impl Store {
    fn merge(&mut self, mut other: Self, is_only_source: bool) -> Result<()> {
        // Two folders may have the same settings, such as those of an editor.
        other.assets.retain(|path, asset| self.assets.get(path) != Some(asset));
        for (path, item) in other.take_items() {
            self.insert(path, item)?;
        }
        self.layout.extend(other.layout);
        self.recalled.extend(other.recalled);
        self.place = if is_only_source { other.place } else { None };
        self.records.merge(other.records)
    }
}
