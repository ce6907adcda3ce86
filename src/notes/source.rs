//! Where notes come from: a file, a folder or an archive, as it is now or as it was.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dreamcheck_sandbox::{FileData, git};

use super::loose::{self, Loose};
use super::{Files, Note, Role, Store, classify, folder, formats, path};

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
    File(FileData),
    Folder(Files),
}

enum Loaded {
    File(Note),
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

pub(super) fn load(sources: &[Source]) -> Result<Store> {
    let is_only_source = sources.len() == 1;
    let mut all = Store::default();
    let mut files = Vec::new();
    for source in sources {
        let mut add = || match source.find()? {
            Loaded::Store(store) => all.merge(source.placed(store)?, is_only_source),
            Loaded::File(note) => source.loose(note).map(|file| files.push(file)),
        };
        add().with_context(|| format!("cannot use the notes at {}", source.path.display()))?;
    }
    loose::add(&mut all, &files, is_only_source)?;
    Ok(all)
}

impl Source {
    fn find(&self) -> Result<Loaded> {
        match self.at.as_deref() {
            Some(PREVIOUS) => self.previous(),
            revision => self.recognise(contents(&self.path, revision)?, revision),
        }
    }

    fn recognise(&self, contents_then: Contents, revision: Option<&str>) -> Result<Loaded> {
        let sibling = |name: &str| match contents(&self.path.with_file_name(name), revision) {
            Ok(Contents::File(file)) => Some(file),
            _ => None,
        };
        let files = match contents_then {
            Contents::Folder(files) => files,
            Contents::File(file) => {
                match formats::OPENERS.iter().find_map(|open| open(&self.path, &file, &sibling).transpose()) {
                    Some(files) => files?,
                    None => return Note::read(file, Role::Plain).map(Loaded::File),
                }
            }
        };
        classify::read(files, &Store::default()).map(Loaded::Store)
    }

    /// The notes before their last change, by the store's own history or else by git's.
    fn previous(&self) -> Result<Loaded> {
        let now = self.recognise(contents(&self.path, None)?, None)?;
        if let Loaded::Store(store) = &now
            && let Some(database) = formats::database_of(store)
        {
            let mut files = store.files(|note| note.file.clone());
            if let Some(file) = files.get_mut(database.file_name()) {
                file.bytes = database.previous(&file.bytes)?.into();
            }
            return classify::read(files, &Store::default()).map(Loaded::Store);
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

    fn loose(&self, note: Note) -> Result<Loose> {
        let name = path::inside(&self.path.file_name().unwrap_or_default().to_string_lossy())?;
        let place = self.place.as_deref().map(place_of_file).transpose()?;
        Ok(Loose { name, note: Note { place, ..note } })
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
    let mut files = git::export(path, revision)?;
    match files.as_slice() {
        [] => bail!("git has no such file or folder at {revision}"),
        [(name, _)] if path.is_file() || !path.exists() && path.ends_with(name) => {
            Ok(Contents::File(files.remove(0).1))
        }
        _ => {
            let mut files = Files::from_iter(files);
            folder::follow_links(path, &mut files);
            Ok(Contents::Folder(files))
        }
    }
}

impl Loaded {
    /// Files such as `CLAUDE.local.md` are not compared, since they are kept out of git on purpose.
    fn says_the_same(&self, other: &Self) -> bool {
        fn shared(store: &Store) -> impl Iterator<Item = (&String, (&str, Role, Option<&str>))> {
            store.notes.iter().filter(|(path, _)| !path.contains(".local.")).map(|(path, note)| (path, note.as_given()))
        }
        match (self, other) {
            (Self::File(one), Self::File(other)) => one.text == other.text,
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
        self.place = if is_only_source { other.place } else { None };
        self.records.merge(other.records)
    }
}
