//! Where and how new text enters the notes, for both built-in reviews.

use crate::notes::Notes;

/// The note that takes an addition meant for `file`.
pub fn destination(notes: &Notes, file: &str) -> Result<String, String> {
    let file = file.trim().trim_start_matches("./");
    let mut paths = notes.files().map(|(path, _)| path);
    match (paths.next(), paths.next()) {
        _ if notes.get(file).is_some() => Ok(file.to_owned()),
        // A store that is one file stays one file: its agent would never load a second.
        (Some(only), None) if notes.is_loose(only) || notes.places().next().is_some() => Ok(only.to_owned()),
        _ if file.ends_with(".md") => Ok(file.to_owned()),
        _ => Err(format!("{file:?} is not a note, and a new note's name ends in .md")),
    }
}

/// `text` with `addition` on a line of its own at the end.
pub fn appended(text: &str, addition: &str) -> String {
    let line_break = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    format!("{text}{line_break}{}\n", addition.trim_end())
}

/// The notes with one file written, or deleted if nothing is left of it.
pub fn written(notes: &Notes, path: &str, text: String) -> Result<Notes, String> {
    let text = Some(text).filter(|text| !text.trim().is_empty());
    notes.edited([(path.to_owned(), text)]).map_err(|error| format!("{error:#}"))
}
