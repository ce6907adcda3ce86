//! `--against REV`: a suite's arms give way to its notes as they are on disk, and as they were at a commit.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use dreamcheck_sandbox::git;
use itertools::{Itertools, chain, iproduct};

use super::Suite;
use super::arms::notes_of;
use super::schema::{ArmTable, NotesTable, SuiteFile};
use super::toml_file::{TomlFile, expand};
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
pub(super) fn rewrite(
    suite: &mut SuiteFile,
    commit: &str,
    folders: &[&Path],
    source: &TomlFile,
) -> Result<Vec<PathBuf>> {
    let top = source.top();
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
        paths().any(|path| git::has(&path, commit) || git::can_track(&path, commit)),
        "--against needs notes that git tracks; name the project's own, such as \
         notes = { path = \"../CLAUDE.md\", place = \"CLAUDE.md\" }",
    )?;
    if let Some(step) = paths().find_map(|path| Some(git::changed_on_the_way(&path, commit)?.to_owned())) {
        let step = step.display();
        bail!(
            "--against cannot follow {step}, a link or submodule that has changed; name it, and no file inside, in `notes`"
        );
    }

    // Notes that have since been struck from the arm's list were there in the base.
    let earlier = git::export(&source.file(), commit)
        .ok()
        .and_then(|files| toml::from_slice::<SuiteFile>(&files.first()?.1.bytes).ok());
    let listed_then = earlier.iter().filter_map(|suite| suite.arms.get(&name)).flat_map(notes_of);
    let was_there = |notes: &&TextOr<NotesTable>| {
        folders.iter().all(|folder| git::has(&expand(folder, notes.path().as_ref()), commit))
    };
    let in_the_base = chain(notes_of(arm), listed_then.filter(was_there)).unique_by(|notes| notes.path());
    let side = |listed: Vec<&TextOr<NotesTable>>, at: Option<&str>| {
        let notes = listed.into_iter().map(|notes| {
            let place = if let TextOr::Other(table) = notes { table.place.clone() } else { None };
            TextOr::Other(NotesTable {
                path: notes.path().to_owned(),
                at: at.map(str::to_owned),
                place,
                may_be_absent: true,
            })
        });
        let (transcripts, system) = (arm.transcripts.clone(), arm.system.clone());
        ArmTable { notes: Some(OneOrMany::Many(notes.collect())), transcripts, system, ..ArmTable::default() }
    };
    let sides = [
        (BASE.to_owned(), side(in_the_base.collect(), Some(commit))),
        (HEAD.to_owned(), side(notes_of(arm).iter().collect(), None)),
    ];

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
        Some(commit) if source.path.exists() && git::can_track(&source.path, commit) => None,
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
