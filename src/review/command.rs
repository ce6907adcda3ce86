//! The user's own program as the review.

use super::{Request, Reviewed, Stop};
use crate::agent::{Ending, Stage, run_program};
use crate::sandbox::{Area, Cell, Command, Program};

pub(super) async fn review(request: Request<'_>, program: &Program) -> Result<Reviewed, Stop> {
    let cell = request.sandbox.open_for(program).await?;
    let reviewed = run_in(&cell, request, program).await;
    cell.close().await;
    reviewed
}

async fn run_in(cell: &Cell, request: Request<'_>, program: &Program) -> Result<Reviewed, Stop> {
    let Request { notes, sessions, planted, model, meter, seed, .. } = request;
    {
        let _untimed = meter.clock().pause();
        for (path, bytes) in notes.with_records_masked(planted).store_files() {
            cell.write(Area::Notes, &path, &bytes)?;
        }
        for session in sessions {
            cell.write(Area::Sessions, &session.original.name, session.original.text.as_bytes())?;
        }
    }
    let ran = run_program(Stage { cell, model, meter, seed }, Command::program(program)).await?;
    if ran.ending != Ending::Finished {
        return Err(Stop::Failed(ran.ending.to_string()));
    }
    let left = cell.files(Area::Notes).map_err(anyhow::Error::from).and_then(|files| notes.reread(files));
    let notes = left.map_err(|error| Stop::Failed(format!("the command left notes that cannot be read: {error:#}")))?;
    Ok(Reviewed { notes, ..Reviewed::default() })
}
