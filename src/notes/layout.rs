//! A store's empty folders and symbolic links.
//!
//! What a link leads to is also among the store's files under the link's name, so prompts, facts and diffs need not
//! know of links. A link is delivered in place of those copies for as long as they equal its target.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use dreamcheck_sandbox::{Area, CellFiles, FileData};
use serde::{Deserialize, Serialize};

use super::folder::MAX_FILES;
use super::{Files, Store, classify, formats, path};

/// A store as it lies in a folder.
#[derive(Default)]
pub struct Tree {
    /// With those that are reached through a link.
    pub files: Files,
    pub folders: BTreeSet<String>,
    /// The path in the store that each link names.
    pub links: BTreeMap<String, String>,
}

/// By path in the store.
pub type Layout = BTreeMap<String, Node>;

/// An empty folder or a link. Its spelling is part of the fingerprint of notes, and of the log.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    /// The path in the store that a link names.
    pub target: Option<String>,
    /// Where it goes in the workspace, instead of the notes folder.
    pub place: Option<String>,
    /// Only a review command gets it.
    pub is_record: bool,
}

/// An empty folder or a link, as it is to be made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeliveredNode {
    pub area: Area,
    pub path: String,
    /// What is written in a link. It is relative, so that it holds wherever the store is put.
    pub link: Option<String>,
}

impl DeliveredNode {
    pub(super) fn new(path: &str, target: Option<&str>, place: Option<&str>) -> Self {
        let link = target.map(|target| path::from_link(path, target));
        let (area, path) = place.map_or((Area::Notes, path), |place| (Area::Workspace, place));
        Self { area, path: path.to_owned(), link }
    }

    pub fn make(&self, cell: &CellFiles) -> io::Result<()> {
        match &self.link {
            Some(target) => cell.make_link(self.area, &self.path, target),
            None => cell.make_folder(self.area, &self.path),
        }
    }
}

impl From<Files> for Tree {
    fn from(files: Files) -> Self {
        Self { files, ..Self::default() }
    }
}

impl Tree {
    /// Adds links, given with the path that each names, and up to `most_bytes` of copies of what they lead to.
    /// Gives back those that lead to nothing in the store.
    pub fn follow(&mut self, mut links: Vec<(String, PathBuf)>, most_bytes: usize) -> Result<Vec<String>> {
        links.retain(|(name, _)| !name.split('/').any(classify::is_ignored));
        let mut bytes = 0;
        // A folder is copied only once it holds no link that is still to be added.
        while let Some(index) = links.iter().position(|(_, target)| {
            target.to_str().is_some_and(|target| self.holds(target))
                && !links.iter().any(|(other, _)| Path::new(other).starts_with(target))
        }) {
            let (name, target) = links.remove(index);
            let target = target.to_string_lossy().into_owned();
            let copies = under(&self.files, &target).map(|(rest, file)| (format!("{name}{rest}"), file.clone()));
            let copies: Vec<(String, FileData)> = copies.collect();
            bytes += copies.iter().map(|(_, file)| file.bytes.len()).sum::<usize>();
            ensure!(bytes <= most_bytes, "its links lead to more than {} MiB", most_bytes >> 20);
            self.files.extend(copies);
            ensure!(self.files.len() <= MAX_FILES, "its links lead to more than {MAX_FILES} files");
            self.links.insert(name, target);
        }
        Ok(links.into_iter().map(|(name, _)| name).collect())
    }

    fn holds(&self, path: &str) -> bool {
        under(&self.files, path).next().is_some() || self.folders.contains(path) || self.links.contains_key(path)
    }

    /// Its links, and the folders that hold nothing but what makes git keep them.
    pub(super) fn layout(&self) -> Result<Layout> {
        let is_for_git = |file: &&String| classify::is_git_setting(file);
        let kept_by_git = self.files.keys().filter(is_for_git).filter_map(|file| path::folders_of(file).last());
        let folders = self.folders.iter().map(String::as_str).chain(kept_by_git).map(|folder| (folder, None));
        let nodes = folders.chain(self.links.iter().map(|(link, target)| (link.as_str(), Some(target.clone()))));
        let mut nodes: BTreeMap<_, _> = nodes.filter(|(name, _)| !name.split('/').any(classify::is_ignored)).collect();
        nodes.retain(|name, _| !path::folders_of(name).any(|folder| self.links.contains_key(folder)));

        let files = self.files.keys().filter(|file| !is_for_git(file) && !file.split('/').any(classify::is_ignored));
        let filled = files.map(String::as_str).chain(nodes.keys().copied()).flat_map(path::folders_of);
        let filled = BTreeSet::from_iter(filled);
        nodes.retain(|name, target| target.is_some() || !filled.contains(name));
        nodes.into_iter().map(|(name, target)| Ok((path::inside(name)?, Node { target, ..Node::default() }))).collect()
    }
}

impl Store {
    /// Takes the layout, once the records are known.
    pub(super) fn lay_out(&mut self, mut layout: Layout) {
        let has_database = formats::database_of(self).is_some();
        for (path, node) in &mut layout {
            node.is_record = has_database || self.records.claims(path) || self.records.claims(&format!("{path}/"));
        }
        self.layout = layout;
    }

    /// Without the records, and the folders that an edit or another source has filled.
    pub(super) fn layout_for_trials(&self) -> Layout {
        let is_empty =
            |folder| under(&self.notes, folder).next().is_none() && under(&self.assets, folder).next().is_none();
        let nodes =
            self.layout.iter().filter(|(path, node)| !node.is_record && (node.target.is_some() || is_empty(path)));
        nodes.map(|(path, node)| (path.clone(), node.clone())).collect()
    }
}

/// The part of a layout that is still true of `files`, which edits may have changed since it was read.
pub(super) fn standing<T: PartialEq>(layout: &Layout, files: &BTreeMap<String, T>) -> Layout {
    let stands = |(path, node): &(&String, &Node)| {
        let is_true = match &node.target {
            Some(target) => {
                let exists = under(files, target).next().is_some() || under(layout, target).next().is_some();
                exists && under(files, path).eq(under(files, target)) && under(layout, path).count() == 1
            }
            None => !files.contains_key(*path),
        };
        is_true && !path::folders_of(path).any(|folder| files.contains_key(folder))
    };
    layout.iter().filter(stands).map(|(path, node)| (path.clone(), node.clone())).collect()
}

/// Whether a file is reached through one of the links, and so is not written itself.
pub(super) fn is_linked(layout: &Layout, file: &str) -> bool {
    path::folders_of(file).chain([file]).any(|path| layout.get(path).is_some_and(|node| node.target.is_some()))
}

/// What lies at or below `top`, each with the rest of its path.
pub(super) fn under<'a, T>(paths: &'a BTreeMap<String, T>, top: &'a str) -> impl Iterator<Item = (&'a str, &'a T)> {
    let later = paths.range(top.to_owned()..).map_while(move |(path, value)| Some((path.strip_prefix(top)?, value)));
    later.filter(|(rest, _)| rest.is_empty() || rest.starts_with('/'))
}
