//! `--against REV`: a suite's arms give way to its notes as they are on disk, and as they were at a commit.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use dreamcheck_sandbox::git;
use itertools::{Itertools, iproduct};

use super::Suite;
use super::arms::notes_of;
use super::schema::{ArmTable, NotesTable, SuiteFile};
use super::toml_file::{TomlKey, expand};
use crate::either::{OneOrMany, TextOr};
use crate::notes::Source;

const BASE: &str = "base";
const HEAD: &str = "head";

pub(super) fn commit(suite: &Path, revision: &str) -> Result<String> {
    git::commit_of(suite, revision).with_context(|| {
        format!("--against {revision} names no commit in the suite's repository; in a shallow checkout, fetch it first")
    })
}

/// Gives the paths that the suite's own arms named, which trials must still not see. `folders` are the scenarios'.
pub(super) fn rewrite(suite: &mut SuiteFile, commit: &str, folders: &[&Path], top: &TomlKey) -> Result<Vec<PathBuf>> {
    let compare = suite.compare.get_or_insert_default();
    let only = suite.arms.keys().exactly_one().ok();
    let name = compare.against.as_ref().or(only).map_or("old", String::as_str).to_owned();
    let no_arm = || {
        top.key("arms")
            .error(format_args!("--against takes the notes of the arm `{name}`; add it, or set [compare] against"))
    };
    let arm = suite.arms.get(&name).ok_or_else(no_arm)?;

    // Copies that git does not track are the same at every revision, and would let any change pass.
    let paths = || iproduct!(folders, notes_of(arm)).map(|(folder, notes)| expand(folder, notes.path().as_ref()));
    top.key("arms").key(&name).key("notes").ensure(
        paths().any(|path| git::has(&path, commit) || git::is_in_reach(&path, commit)),
        "--against needs notes that git tracks; name the project's own, such as \
         notes = { path = \"../CLAUDE.md\", place = \"CLAUDE.md\" }",
    )?;
    let side = |at: Option<&str>| {
        let notes = notes_of(arm).iter().map(|notes| {
            let place = if let TextOr::Other(table) = notes { table.place.clone() } else { None };
            TextOr::Other(NotesTable {
                path: notes.path().to_owned(),
                at: at.map(str::to_owned),
                place,
                is_one_side: true,
            })
        });
        let (transcripts, system) = (arm.transcripts.clone(), arm.system.clone());
        ArmTable { notes: Some(OneOrMany::Many(notes.collect())), transcripts, system, ..ArmTable::default() }
    };
    let sides = [(BASE.to_owned(), side(Some(commit))), (HEAD.to_owned(), side(None))];

    let named = suite.arms.values().flat_map(|arm| {
        let sessions = arm.review.iter().flat_map(|review| &review.sessions).chain(&arm.transcripts);
        notes_of(arm).iter().map(TextOr::path).chain(sessions.flat_map(OneOrMany::as_slice).map(String::as_str))
    });
    let private =
        iproduct!(named, folders).filter_map(|(path, folder)| expand(folder, path.as_ref()).canonicalize().ok());
    let private = private.collect();
    (compare.arm, compare.against) = (Some(HEAD.into()), Some(BASE.into()));
    suite.arms = sides.into_iter().collect();
    Ok(private)
}

/// A source on one side. Absent if it was added or deleted on the other. What git does not track is the same on both.
pub(super) fn on_its_side(source: Source) -> Option<Source> {
    match &source.at {
        Some(commit) if git::has(&source.path, commit) => Some(source),
        Some(commit) if source.path.exists() && git::is_in_reach(&source.path, commit) => None,
        // A path that neither side has stays, to be reported.
        Some(_) => Some(Source { at: None, ..source }),
        None => source.path.exists().then_some(source),
    }
}

impl TextOr<NotesTable> {
    fn path(&self) -> &str {
        match self {
            Self::Text(path) | Self::Other(NotesTable { path, .. }) => path,
        }
    }
}

impl Suite {
    /// Whether `--against` found the same notes on both sides.
    pub fn is_unchanged(&self) -> bool {
        let is_same = |scenario: &super::Scenario| scenario.arms.iter().map(|arm| arm.notes.digest()).all_equal();
        self.revision.is_some() && self.scenarios.iter().all(is_same)
    }
}
