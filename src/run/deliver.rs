//! Writing an arm's memory into a trial's cell.

use std::io;

use dreamcheck_sandbox::{Area, CellFiles, FileData};

use crate::notes::DeliveredNotes;
use crate::transcript::Session;

pub fn deliver(files: &CellFiles, notes: DeliveredNotes, sessions: &[Session]) -> io::Result<DeliveredNotes> {
    for (area, texts) in [(Area::Notes, &notes.files), (Area::Workspace, &notes.placed)] {
        for (path, text) in texts {
            files.write(area, path, text.as_bytes(), FileData::usual_mode(notes.executables.contains(path)))?;
        }
    }
    for session in sessions {
        files.write(
            Area::Sessions,
            &format!("{}.txt", session.id),
            session.text.as_bytes(),
            FileData::usual_mode(false),
        )?;
    }
    files.mark();
    Ok(notes)
}
