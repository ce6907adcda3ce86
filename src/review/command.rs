//! The user's own program as the review.

use std::io;

use dreamcheck_sandbox::{Area, Cell, CellFiles, FileData, Program};

use super::{ReviewError, ReviewRequest};
use crate::agent::{WorkContext, run_program};
use crate::notes::{Notes, Tree};
use crate::record::{Ending, SnapshotContent};
use crate::transcript::Session;

/// What links lead to is capped, because a link takes no room in the cell and yet is logged as a whole copy.
const MAX_LINKED_BYTES: usize = 256 << 20;

pub(super) async fn review(request: ReviewRequest<'_>, program: &Program) -> Result<SnapshotContent, ReviewError> {
    let cell = request.sandbox.open_for(program).await?;
    let reviewed = run_in(&cell, request, program).await;
    cell.close().await;
    reviewed
}

async fn run_in(cell: &Cell, request: ReviewRequest<'_>, program: &Program) -> Result<SnapshotContent, ReviewError> {
    let ReviewRequest { notes, sessions, model, meter, seed, .. } = request;
    let (store, sessions) = (notes.clone(), sessions.to_vec());
    let write_inputs = move |files: &CellFiles| -> io::Result<()> {
        let mut given = store.files_for_review();
        let nodes = store.lay_out(&mut given);
        for (path, file) in given {
            files.write(Area::Notes, &path, &file.bytes, file.mode | 0o600)?;
        }
        nodes.iter().try_for_each(|node| node.make(files))?;
        for Session { original, .. } in &sessions {
            files.write(Area::Sessions, &original.name, original.text.as_bytes(), FileData::usual_mode(false))?;
        }
        Ok(())
    };
    meter.clock().untimed(cell.with_files(write_inputs)).await?;
    let ending = run_program(WorkContext { cell, model, meter, seed }, program).await?;
    if ending != Ending::Finished {
        return Err(ReviewError::Failed(ending.to_string()));
    }
    let before = notes.clone();
    let left = meter.clock().untimed(cell.with_files(move |files| left_in(files, &before))).await;
    left.map_err(|error| ReviewError::Failed(format!("the command left notes that cannot be read: {error:#}")))
}

/// What the command made of the store.
fn left_in(cell: &CellFiles, before: &Notes) -> anyhow::Result<SnapshotContent> {
    let (files, folders) =
        (cell.read_all(Area::Notes)?.into_iter().collect(), cell.folders(Area::Notes).into_iter().collect());
    let mut tree = Tree { files, folders, ..Tree::default() };
    let with_target = |link: String| (link.clone(), cell.link_target(Area::Notes, &link).unwrap_or_default());
    let links = cell.links(Area::Notes).into_iter().map(with_target).collect();
    let given = before.size() + before.assets().map(|(_, bytes)| bytes.len()).sum::<usize>();
    let stuck = tree.follow(links, given.max(MAX_LINKED_BYTES))?;
    let left_out = |link| format!("Left out: the link {link}, which leads to no file in the store");
    let open_questions = stuck.into_iter().map(left_out).collect();
    Ok(SnapshotContent { notes: before.reread_tree(tree)?, open_questions, ..SnapshotContent::default() })
}
