//! A source as it was: at a git revision, or before its last change.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dreamcheck_sandbox::git;

use super::source::{Contents, Loaded};
use super::{Files, Item, Setting, Source, Store, Tree, folder, formats, layout};

const PREVIOUS: &str = "previous";
/// How many of the commits that touched a source `"previous"` looks through for a change to its notes.
const MAX_COMMITS: usize = 1000;
const NOT_COMMITTED: &str = "\"previous\" needs a dreaming-brain store, or notes that are committed to git";
const NO_EARLIER_STATE: &str =
    "git has no earlier state of them; to compare with no notes, leave `notes` out of the arm";

/// The source in the state that its `at` names.
pub(super) fn find(source: &Source, setting: &Setting) -> Result<Loaded> {
    match source.at.as_deref() {
        None => source.read(None, setting),
        Some(PREVIOUS) => previous(source, setting),
        Some(revision) => at(source, revision, source.read(None, setting).ok().as_ref(), setting),
    }
}

/// The notes before their last change, by the store's own history or else by git's.
fn previous(source: &Source, setting: &Setting) -> Result<Loaded> {
    let now = source.read(None, setting)?;
    if let Loaded::Store(store) = &now
        && let Some(database) = formats::database_of(store)
    {
        let mut files = store.files();
        if let Some(file) = files.get_mut(database.file_name()) {
            file.bytes = database.previous(&file.bytes)?.into();
        }
        return source.classified(files.into(), setting);
    }
    let commits = git::changes_to(&source.path, MAX_COMMITS).context(NOT_COMMITTED)?;
    ensure!(!commits.is_empty(), NOT_COMMITTED);
    for commit in &commits {
        let then = at(source, commit, Some(&now), setting).context(NO_EARLIER_STATE)?;
        if !says_the_same(&then, &now) {
            return Ok(then);
        }
    }
    ensure!(commits.len() == MAX_COMMITS, NO_EARLIER_STATE);
    bail!("they are the same in the last {MAX_COMMITS} commits that touched them; name a revision in `at`")
}

/// An empty folder, or a file that git ignores, has no history. It is taken as it is `now`, so that its lack does not
/// pass for a change. A binary file is refused, since it may be the memory itself.
fn at(source: &Source, revision: &str, now: Option<&Loaded>, setting: &Setting) -> Result<Loaded> {
    let mut then = source.read(Some(revision), setting)?;
    if let (Loaded::Store(then), Some(Loaded::Store(now))) = (&mut then, now)
        && source.path.is_dir()
    {
        let is_untracked = |name: &str| layout::under(&now.records.files, name).next().is_none();
        for (name, node) in now.layout.iter().filter(|(name, node)| node.target.is_none() && is_untracked(name)) {
            then.layout.entry(name.clone()).or_insert_with(|| node.clone());
        }
        for name in git::ignored(&source.path)? {
            match (now.notes.get(&name), now.assets.get(&name)) {
                _ if then.holds(&name) => {}
                (Some(note), _) => then.put(name, Item::Note(note.clone())),
                (_, Some(asset)) if asset.is_text() => then.put(name, Item::Asset(asset.clone())),
                (_, Some(_)) => bail!("git ignores {name}; name a copy of the store as it was, in place of `at`"),
                _ => {}
            }
        }
    }
    Ok(then)
}

/// Files such as `CLAUDE.local.md` are not compared, since they are kept out of git on purpose.
fn says_the_same(one: &Loaded, other: &Loaded) -> bool {
    fn shared(store: &Store) -> impl PartialEq {
        let notes = store.notes.iter().filter(|(path, _)| !path.contains(".local."));
        let assets = store.assets.iter().filter(|(path, _)| !path.contains(".local."));
        let notes = Vec::from_iter(notes.map(|(path, note)| (path, note.as_given())));
        (notes, Vec::from_iter(assets.map(|(path, asset)| (path, asset.digest))))
    }
    match (one, other) {
        (Loaded::File(Item::Note(one), _), Loaded::File(Item::Note(other), _)) => one.text == other.text,
        (Loaded::File(Item::Asset(one), journals), Loaded::File(Item::Asset(other), others)) => {
            let written = |journals: &[(_, Item)]| {
                let assets = journals.iter().filter_map(|(_, item)| item.asset().filter(|asset| asset.size > 0));
                Vec::from_iter(assets.map(|asset| asset.digest))
            };
            one.digest == other.digest && written(journals) == written(others)
        }
        (Loaded::Store(one), Loaded::Store(other)) => shared(one) == shared(other),
        _ => false,
    }
}

pub(super) fn contents(path: &Path, revision: &str) -> Result<Contents> {
    let mut files = git::export(path, revision)?;
    match files.as_slice() {
        [] => bail!("git has no such file or folder at {revision}"),
        [(name, _)] if path.is_file() || !path.exists() && path.ends_with(name) => {
            Ok(Contents::File(files.remove(0).1))
        }
        _ => tree(Files::from_iter(files), git::links(path, revision)?).map(Contents::Folder),
    }
}

fn tree(files: Files, links: Vec<(String, PathBuf)>) -> Result<Tree> {
    let mut tree = Tree::from(files);
    match tree.follow(links, folder::MAX_BYTES as usize)?.first() {
        Some(stuck) => bail!("{stuck} was a link that led outside the folder, or nowhere"),
        None => Ok(tree),
    }
}
