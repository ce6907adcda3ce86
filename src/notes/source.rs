//! Where notes come from: a file, a folder or an archive, as it is now or as it was.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Files, Note, Role, Store, brain, brainpack, delivery, folder, layout, path};
use crate::text;

const PREVIOUS: &str = "previous";

/// One entry of an arm's `notes`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    pub path: PathBuf,
    /// A git revision, or `"previous"`.
    pub at: Option<String>,
    /// Where it goes in the workspace, instead of the notes folder.
    pub place: Option<String>,
}

enum Found {
    File { name: String, text: String },
    Store(Store),
}

/// The id and text of each session kept inside a dreaming-brain store, oldest first. `None` for any other path.
pub fn store_sessions(path: &Path) -> Result<Option<Vec<(String, String)>>> {
    let state = if path.is_dir() { path.join(brain::STATE) } else { path.to_owned() };
    if !state.is_file() || !state.ends_with(brain::STATE) {
        return Ok(None);
    }
    let read = || {
        let bytes = folder::read_file(&state)?;
        let is_brain = brain::is_state(&bytes) || state.with_file_name(brain::PROFILE).is_file();
        is_brain.then(|| brain::sessions(&bytes)).transpose()
    };
    read().with_context(|| format!("cannot read the sessions in {}", state.display()))
}

pub(super) fn load(sources: &[Source]) -> Result<Store> {
    let mut all = Store::default();
    let mut loose = Vec::new();
    for source in sources {
        let mut add = || match source.find()? {
            Found::Store(store) => all.merge(source.placed(store)?, sources.len() == 1),
            Found::File { name, text } => {
                let place = source.place.as_deref().map(|place| place_of_file(place, &name)).transpose()?;
                loose.push((name, Note { place, ..Note::new(text, Role::Plain) }));
                Ok(())
            }
        };
        add().with_context(|| format!("cannot use the notes at {}", source.path.display()))?;
    }
    let names: Vec<String> = loose.iter().map(|(name, _)| name.clone()).collect();
    let keeps_name =
        |name: &String| sources.len() > 1 && (delivery::is_loaded_by_name(name) || is_linked(name, &all, &loose));
    let kept: Vec<bool> = names.iter().map(keeps_name).collect();
    for ((name, note), keeps_name) in loose.into_iter().zip(kept) {
        let is_shared = all.notes.contains_key(&name) || names.iter().filter(|other| **other == name).count() > 1;
        let path = match &note.place {
            Some(place) => place.clone(),
            None if keeps_name => name.clone(),
            None => neutral_name(&name, &all),
        };
        let kept_as = (path != name && !(is_shared && note.place.is_some())).then_some(name);
        all.insert(path, Note { kept_as, ..note })?;
    }
    Ok(all)
}

fn place_of_file(place: &str, name: &str) -> Result<String> {
    ensure!(
        !place.ends_with('/') && place != ".",
        "`place` needs a file's name, such as {:?}",
        path::join(place.trim_end_matches('/'), name)
    );
    path::inside(place).context("bad `place`")
}

/// Whether a note refers to the file, so that renaming it would break the link.
fn is_linked(name: &str, store: &Store, loose: &[(String, Note)]) -> bool {
    let wiki_link = format!("[[{}]]", name.trim_end_matches(".md"));
    let others = loose.iter().filter(|(other, _)| other != name).map(|(_, note)| note);
    store.notes.values().chain(others).any(|note| note.text.contains(name) || note.text.contains(&wiki_link))
}

/// A name that cannot tell the agent its arm, as `old.md` or `CLAUDE.reviewed.md` would.
fn neutral_name(name: &str, store: &Store) -> String {
    let extension = layout::neutral_extension(name);
    let numbered = (2..).map(|number| format!("notes-{number}.{extension}"));
    let mut names = std::iter::once(format!("notes.{extension}")).chain(numbered);
    names.find(|name| !store.notes.contains_key(name)).expect("the numbers do not run out")
}

impl Source {
    fn find(&self) -> Result<Found> {
        match self.at.as_deref() {
            None => find_at(&self.path, None),
            Some(PREVIOUS) => self.previous(),
            Some(revision) => find_at(&self.path, Some(revision)),
        }
    }

    fn previous(&self) -> Result<Found> {
        if let Found::Store(store) = find_at(&self.path, None)?
            && let Some(state) = store.records.get(brain::STATE).filter(|_| store.is_brain())
        {
            let mut files = super::Notes::from(store.draft()).store_files();
            files.push((brain::STATE.to_owned(), brain::undo(state)?));
            return layout::read(files, &Store::default()).map(Found::Store);
        }
        bail!("it keeps no history")
    }

    fn placed(&self, mut store: Store) -> Result<Store> {
        let Some(place) = self.place.as_deref() else { return Ok(store) };
        if let Some(profile) = store.notes.get_mut(brain::PROFILE).filter(|note| note.role == Role::Profile) {
            profile.place = Some(place_of_file(place, "CLAUDE.md")?);
            return Ok(store);
        }
        let folder =
            if matches!(place, "." | "./") { String::new() } else { path::inside(place).context("bad `place`")? };
        ensure!(
            !path::has_extension(&folder, &["md"]),
            "these notes are a folder, and `place` names a file; name one file in `path`, or a folder in `place`"
        );
        for (name, note) in &mut store.notes {
            note.place = Some(path::join(&folder, name));
        }
        store.place = Some(folder);
        Ok(store)
    }
}

fn find_at(path: &Path, revision: Option<&str>) -> Result<Found> {
    let as_store = |files| layout::read(files, &Store::default()).map(Found::Store);
    let bytes = match contents(path, revision)? {
        Contents::Folder(files) => return as_store(files),
        Contents::File(bytes) => bytes,
    };
    if brainpack::is_archive(&bytes) {
        return as_store(brainpack::unpack(&bytes)?);
    }
    let profile = path.with_file_name(brain::PROFILE);
    if brain::is_state(&bytes) || path.ends_with(brain::STATE) && profile.is_file() {
        let Contents::File(profile) = contents(&profile, revision).context("cannot read the profile.md beside it")?
        else {
            bail!("the profile.md beside it is a folder");
        };
        return as_store(vec![(brain::STATE.to_owned(), bytes), (brain::PROFILE.to_owned(), profile)]);
    }
    let name = path::inside(&path.file_name().unwrap_or_default().to_string_lossy())?;
    Ok(Found::File { name, text: text::decode(&bytes)? })
}

enum Contents {
    File(Vec<u8>),
    Folder(Files),
}

fn contents(path: &Path, revision: Option<&str>) -> Result<Contents> {
    match revision {
        None if path.is_dir() => folder::read(path).map(Contents::Folder),
        None => folder::read_file(path).map(Contents::File),
        Some(revision) => bail!("cannot read the revision {revision}"),
    }
}

impl Store {
    fn insert(&mut self, path: String, note: Note) -> Result<()> {
        ensure!(!self.notes.contains_key(&path), "two sources hold {path}; rename one, or leave one out");
        self.notes.insert(path, note);
        Ok(())
    }

    fn merge(&mut self, other: Self, is_only_source: bool) -> Result<()> {
        for (path, note) in other.notes {
            self.insert(path, note)?;
        }
        self.recalled.extend(other.recalled);
        self.place = other.place.filter(|_| is_only_source);
        self.records.merge(other.records)
    }
}
