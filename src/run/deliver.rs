//! Writing an arm's memory into a trial's cell.

use std::io;

use dreamcheck_sandbox::{Area, CellFiles, FileData};

use crate::notes::DeliveredNotes;
use crate::transcript::Session;

pub fn deliver(files: &CellFiles, notes: DeliveredNotes, sessions: &[Session]) -> io::Result<DeliveredNotes> {
    notes.nodes.iter().try_for_each(|node| node.make(files))?;
    for file in notes.all_files() {
        files.write(file.area, &file.path, &file.bytes, file.mode)?;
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
    // Marking has read the files in the workspace.
    notes.all_files().filter(|file| file.area == Area::Workspace).for_each(|file| files.watch(file.area, &file.path));
    Ok(notes)
}
