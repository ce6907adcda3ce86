//! The user's own program as the review.

use anyhow::ensure;
use dreamcheck_sandbox::{Area, Cell, Command, Program};

use super::{ReviewError, ReviewRequest, Reviewed};
use crate::agent::{WorkContext, run_program};
use crate::notes::Notes;
use crate::record::Ending;

/// Links take no room on disk, and each becomes a copy.
const MAX_LINKED_BYTES: usize = 256 << 20;

pub(super) async fn review(request: ReviewRequest<'_>, program: &Program) -> Result<Reviewed, ReviewError> {
    let cell = request.sandbox.open_for(program).await?;
    let reviewed = run_in(&cell, request, program).await;
    cell.close().await;
    reviewed
}

async fn run_in(cell: &Cell, request: ReviewRequest<'_>, program: &Program) -> Result<Reviewed, ReviewError> {
    let ReviewRequest { notes, sessions, planted, model, meter, seed, .. } = request;
    {
        let _untimed = meter.clock().pause();
        for (path, bytes) in notes.with_records_masked(planted).store_files() {
            cell.write(Area::Notes, &path, &bytes)?;
        }
        for session in sessions {
            cell.write(Area::Sessions, &session.original.name, session.original.text.as_bytes())?;
        }
    }
    let ran = run_program(WorkContext { cell, model, meter, seed }, Command::program(program)).await?;
    if ran.ending != Ending::Finished {
        return Err(ReviewError::Failed(ran.ending.to_string()));
    }
    left_in(cell, notes)
        .map_err(|error| ReviewError::Failed(format!("the command left notes that cannot be read: {error:#}")))
}

/// What the command made of the store. As in the user's own store, a link is read as the file that it leads to.
fn left_in(cell: &Cell, before: &Notes) -> anyhow::Result<Reviewed> {
    let (mut files, mut open_questions, mut linked_bytes) = (cell.files().read_all(Area::Notes)?, Vec::new(), 0);
    for link in cell.files().links(Area::Notes) {
        match cell.read(Area::Notes, &link)? {
            Some(bytes) => {
                linked_bytes += bytes.len();
                ensure!(linked_bytes <= MAX_LINKED_BYTES, "its links lead to more than {} MiB", MAX_LINKED_BYTES >> 20);
                files.push((link, dreamcheck_sandbox::FileData::plain(bytes)));
            }
            None => open_questions.push(format!("Left out: the link {link}, which leads to no file in the store")),
        }
    }
    Ok(Reviewed {
        notes: before.reread(files.into_iter().map(|(path, file)| (path, file.bytes.to_vec())).collect())?,
        open_questions,
        ..Reviewed::default()
    })
}
