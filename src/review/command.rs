//! The user's own program as the review.

use std::io;

use anyhow::ensure;
use dreamcheck_sandbox::{Area, Cell, CellFiles, FileData, Program};

use super::{ReviewError, ReviewRequest};
use crate::agent::{WorkContext, run_program};
use crate::notes::{Files, Notes};
use crate::record::{Ending, SnapshotContent};
use crate::transcript::Session;

/// What links lead to is capped, because a link takes no room in the cell and yet is read as a whole copy.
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
        for (path, file) in store.files_for_review() {
            files.write(Area::Notes, &path, &file.bytes, file.mode | 0o600)?;
        }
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

/// What the command made of the store. As in the user's own store, a link is read as the file that it leads to.
fn left_in(cell: &CellFiles, before: &Notes) -> anyhow::Result<SnapshotContent> {
    let mut files = Files::from_iter(cell.read_all(Area::Notes)?);
    let (mut open_questions, mut linked_bytes) = (Vec::new(), 0);
    for link in cell.links(Area::Notes) {
        match cell.read(Area::Notes, &link)? {
            Some(file) => {
                linked_bytes += file.bytes.len();
                ensure!(linked_bytes <= MAX_LINKED_BYTES, "its links lead to more than {} MiB", MAX_LINKED_BYTES >> 20);
                files.insert(link, file);
            }
            None => open_questions.push(format!("Left out: the link {link}, which leads to no file in the store")),
        }
    }
    Ok(SnapshotContent { notes: before.reread(files)?, open_questions, ..SnapshotContent::default() })
}
