//! Where notes come from: a file, a folder or an archive, as it is now or as it was.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dreamcheck_sandbox::git;

use super::loose::{self, Loose};
use super::{Files, Note, Role, Store, brain, brainpack, folder, layout, path};
use crate::text;

const PREVIOUS: &str = "previous";
/// How many of the commits that touched a source `"previous"` looks through for a change to its notes.
const MAX_COMMITS: usize = 1000;
const NOT_COMMITTED: &str = "\"previous\" needs a dreaming-brain store, or notes that are committed to git";
const NO_EARLIER_STATE: &str =
    "git has no earlier state of them; to compare with no notes, leave `notes` out of the arm";

/// One entry of an arm's `notes`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    pub path: PathBuf,
    /// A git revision, or `"previous"`.
    pub at: Option<String>,
    /// Where it goes in the workspace, instead of the notes folder.
    pub place: Option<String>,
}

enum Contents {
    File(Vec<u8>),
    Folder(Files),
}

enum Found {
    File(String),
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
    let is_only_source = sources.len() == 1;
    let mut all = Store::default();
    let mut files = Vec::new();
    for source in sources {
        let mut add = || match source.find()? {
            Found::Store(store) => all.merge(source.placed(store)?, is_only_source),
            Found::File(text) => source.loose(text).map(|file| files.push(file)),
        };
        add().with_context(|| format!("cannot use the notes at {}", source.path.display()))?;
    }
    loose::add(&mut all, &files, is_only_source)?;
    Ok(all)
}

impl Source {
    fn find(&self) -> Result<Found> {
        match self.at.as_deref() {
            Some(PREVIOUS) => self.previous(),
            revision => self.recognise(contents(&self.path, revision)?, revision),
        }
    }

    fn recognise(&self, contents_then: Contents, revision: Option<&str>) -> Result<Found> {
        let profile = self.path.with_file_name(brain::PROFILE);
        let files = match contents_then {
            Contents::Folder(files) => files,
            Contents::File(bytes) if brainpack::is_archive(&bytes) => brainpack::unpack(&bytes)?,
            Contents::File(bytes)
                if brain::is_state(&bytes) || self.path.ends_with(brain::STATE) && profile.is_file() =>
            {
                let Ok(Contents::File(profile)) = contents(&profile, revision) else {
                    bail!("it is a dreaming-brain state, but the {} beside it cannot be read", brain::PROFILE);
                };
                vec![(brain::STATE.to_owned(), bytes), (brain::PROFILE.to_owned(), profile)]
            }
            Contents::File(bytes) => return text::decode(&bytes).map(Found::File),
        };
        layout::read(files, &Store::default()).map(Found::Store)
    }

    /// The notes before their last change, by the store's own history or else by git's.
    fn previous(&self) -> Result<Found> {
        let now = self.recognise(contents(&self.path, None)?, None)?;
        if let Found::Store(store) = &now
            && let Some(state) = store.records.get(brain::STATE).filter(|_| store.is_brain())
        {
            let mut files = store.records.files();
            files.insert(brain::STATE.to_owned(), brain::undo(state)?);
            files.insert(brain::PROFILE.to_owned(), store.notes[brain::PROFILE].text.as_bytes().to_vec());
            return layout::read(files.into_iter().collect(), &Store::default()).map(Found::Store);
        }
        let commits = git::changes_to(&self.path, MAX_COMMITS).context(NOT_COMMITTED)?;
        ensure!(!commits.is_empty(), NOT_COMMITTED);
        for commit in &commits {
            let then = contents(&self.path, Some(commit.as_str())).context(NO_EARLIER_STATE)?;
            let then = self.recognise(then, Some(commit.as_str()))?;
            if !then.says_the_same(&now) {
                return Ok(then);
            }
        }
        ensure!(commits.len() == MAX_COMMITS, NO_EARLIER_STATE);
        bail!("they are the same in the last {MAX_COMMITS} commits that touched them; name a revision in `at`")
    }

    fn loose(&self, text: String) -> Result<Loose> {
        let name = path::inside(&self.path.file_name().unwrap_or_default().to_string_lossy())?;
        let place = self.place.as_deref().map(place_of_file).transpose()?;
        Ok(Loose { name, note: Note { place, ..Note::new(text, Role::Plain) } })
    }

    fn placed(&self, mut store: Store) -> Result<Store> {
        let Some(place) = self.place.as_deref() else { return Ok(store) };
        if let Some(profile) = store.notes.get_mut(brain::PROFILE).filter(|note| note.role == Role::Profile) {
            profile.place = Some(place_of_file(place)?);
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

fn place_of_file(place: &str) -> Result<String> {
    ensure!(!place.ends_with('/') && place != ".", "for one file, `place` must end in a name, such as \"CLAUDE.md\"");
    path::inside(place).context("bad `place`")
}

fn contents(path: &Path, revision: Option<&str>) -> Result<Contents> {
    let Some(revision) = revision else {
        return if path.is_dir() {
            folder::read(path).map(Contents::Folder)
        } else {
            folder::read_file(path).map(Contents::File)
        };
    };
    let mut files =
        Vec::from_iter(git::export(path, revision)?.into_iter().map(|(path, file)| (path, file.bytes.to_vec())));
    match files.as_slice() {
        [] => bail!("git has no such file or folder at {revision}"),
        [(name, _)] if path.is_file() || !path.exists() && path.ends_with(name) => {
            Ok(Contents::File(files.remove(0).1))
        }
        _ => {
            folder::follow_links(path, &mut files);
            Ok(Contents::Folder(files))
        }
    }
}

impl Found {
    /// Files such as `CLAUDE.local.md` are kept out of git on purpose, and are no change to commit.
    fn says_the_same(&self, other: &Self) -> bool {
        fn shared(store: &Store) -> impl Iterator<Item = (&String, &Note)> {
            store.notes.iter().filter(|(path, _)| !path.contains(".local."))
        }
        match (self, other) {
            (Self::File(one), Self::File(other)) => one == other,
            (Self::Store(one), Self::Store(other)) => shared(one).eq(shared(other)),
            _ => false,
        }
    }
}

impl Store {
    pub(super) fn insert(&mut self, path: String, note: Note) -> Result<()> {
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
