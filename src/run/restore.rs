//! A saved trial's workspace, rebuilt in a fresh cell.

use anyhow::Context;
use dreamcheck_sandbox::{Area, Cell, CellFiles, ChangeKind, Command, FileData, FileKind};
use itertools::chain;

use super::examiner::Gaps;
use crate::halt::Halt;
use crate::record::{Content, Evidence};

/// Makes the agent's changes again. A file whose content the log lacks gets a placeholder, so that a script can be
/// seen to need it.
pub async fn restore(cell: &Cell, evidence: &Evidence) -> Result<Gaps, Halt> {
    let Evidence { changes, leftovers, .. } = evidence;
    remove(cell, chain!(changes.iter().map(|saved| &saved.change.path), &leftovers.removed_folders)).await?;
    for_each(cell, "mkdir -p --", &leftovers.empty_folders).await?;

    let (mut written, mut links) = (Vec::new(), Vec::new());
    for saved in changes.iter().filter(|saved| saved.change.kind != ChangeKind::Removed) {
        let path = &saved.change.path;
        if let FileKind::Link(target) = &saved.file_kind {
            links.extend([target, path]);
        } else {
            let bytes = saved.content.as_ref().map(Content::bytes).transpose()?;
            written.push((Area::Workspace, path.clone(), bytes, saved.file_kind == FileKind::Executable));
        }
    }
    written.extend(leftovers.home.iter().map(|path| (Area::Home, path.clone(), None, false)));
    let unsaved = written.iter().filter(|(.., bytes, _)| bytes.is_none());
    let placeholders = unsaved.map(|(area, path, ..)| (*area, path.clone())).collect();
    let write = move |files: &CellFiles| {
        written.iter().try_for_each(|(area, path, bytes, is_executable)| {
            files.write(*area, path, bytes.as_deref().unwrap_or(b"\n"), FileData::usual_mode(*is_executable))
        })
    };
    cell.with_files(write).await?;
    for_each(cell, r#"-n 2 bash -c 'mkdir -p -- "$(dirname -- "$1")" && ln -s -- "$0" "$1"'"#, links).await?;
    Ok(Gaps { placeholders, has_server: leftovers.has_server })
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
