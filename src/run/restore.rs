//! A saved trial's workspace, rebuilt in a fresh cell.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Context;
use dreamcheck_sandbox::{Area, Cell, CellFiles, ChangeKind, Command, FileData, FileKind};
use itertools::chain;

use crate::halt::Halt;
use crate::predicate;
use crate::record::{Content, Evidence, SavedChange};

/// What could not be put back in a rebuilt trial.
#[derive(Clone, Default)]
pub struct Gaps {
    /// The files that only a placeholder stands for, so that a script can be seen to need one.
    pub placeholders: Vec<(Area, String)>,
    /// The folders of a build's output that were not kept whole, and so are left for a script to build again.
    pub outputs: Vec<String>,
    pub has_server: bool,
}

/// The topmost folder of a build's output, or cache, that a path lies in.
pub fn output_folder(path: &str) -> Option<&str> {
    Path::new(path).ancestors().skip(1).filter(|folder| predicate::is_generated(folder)).last()?.to_str()
}

/// Makes the agent's changes again.
pub async fn restore(cell: &Cell, evidence: &Evidence) -> Result<Gaps, Halt> {
    let Evidence { changes, leftovers, .. } = evidence;
    let is_unsaved = |saved: &&SavedChange| !saved.is_whole();
    let outputs: BTreeSet<_> =
        changes.iter().filter(is_unsaved).filter_map(|saved| output_folder(&saved.change.path)).collect();
    let is_restored = |path: &str| output_folder(path).is_none_or(|folder| !outputs.contains(folder));
    let changes: Vec<_> = changes.iter().filter(|saved| is_restored(&saved.change.path)).collect();
    remove(cell, chain!(changes.iter().map(|saved| &saved.change.path), &leftovers.removed_folders)).await?;
    for_each(cell, "mkdir -p --", leftovers.empty_folders.iter().filter(|path| is_restored(path))).await?;

    let unsaved = changes.iter().copied().filter(is_unsaved).map(|saved| (Area::Workspace, saved.change.path.clone()));
    let outside = [(Area::Home, &leftovers.home), (Area::Temporary, &leftovers.temporary)].into_iter();
    let outside: Vec<_> =
        outside.flat_map(|(area, paths)| paths.iter().map(move |path| (area, path.clone()))).collect();
    let placeholders = unsaved.chain(outside.clone()).collect();
    let (mut files, mut links) = (Vec::new(), Vec::new());
    for saved in changes.into_iter().filter(|saved| saved.change.kind != ChangeKind::Removed) {
        match &saved.file_kind {
            FileKind::Link(target) => links.extend([target, &saved.change.path]),
            _ => files.push(saved.clone()),
        }
    }
    cell.with_files(move |cell| write(cell, &files, &outside)).await?;
    for_each(cell, r#"-n 2 bash -c 'mkdir -p -- "$(dirname -- "$1")" && ln -s -- "$0" "$1"'"#, links).await?;
    Ok(Gaps {
        placeholders,
        outputs: outputs.into_iter().map(str::to_owned).collect(),
        has_server: leftovers.has_server,
    })
}

/// The files keep the order of their times, and the latest gets the present one.
fn write(cell: &CellFiles, files: &[SavedChange], outside: &[(Area, String)]) -> anyhow::Result<()> {
    const PLACEHOLDER: &[u8] = b"\n";
    let (now, latest) = (SystemTime::now(), files.iter().filter_map(|saved| saved.modified).max());
    for saved in files {
        let (path, bytes) = (&saved.change.path, saved.content.as_ref().map(Content::bytes).transpose()?);
        cell.write(Area::Workspace, path, bytes.as_deref().unwrap_or(PLACEHOLDER), saved.mode())?;
        let age = latest.zip(saved.modified).map(|(latest, own)| latest.duration_since(own).unsigned_abs());
        cell.set_modified(Area::Workspace, path, now - age.unwrap_or_default())?;
    }
    Ok(outside.iter().try_for_each(|(area, path)| cell.write(*area, path, PLACEHOLDER, FileData::usual_mode(false)))?)
}

/// Removes workspace paths from inside the cell, where no link can lead to anything but the trial's own.
pub async fn remove(cell: &Cell, paths: impl IntoIterator<Item = &String>) -> Result<(), Halt> {
    for_each(cell, "rm -rf --", paths).await
}

async fn for_each(cell: &Cell, command: &str, words: impl IntoIterator<Item = &String>) -> Result<(), Halt> {
    let words: String = words.into_iter().flat_map(|word| [word, "\0"]).collect();
    if words.is_empty() {
        return Ok(());
    }
    let output = cell.run(Command::shell(&format!("xargs -0 {command}")).stdin(words), std::future::pending()).await?;
    Ok(output.exit.success().then_some(()).context("a saved workspace could not be rebuilt")?)
}
