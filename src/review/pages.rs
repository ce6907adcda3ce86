//! The notes as a model is shown them: whole, on as many pages as that takes.

use crate::notes::Notes;

/// At least one page. Each holds at most `max_bytes` of notes, and a long note runs on over several.
pub fn pages(notes: &Notes, max_bytes: usize) -> Vec<String> {
    let mut pages = Vec::new();
    let mut page = String::new();
    for (path, text) in notes.files() {
        for piece in pieces(text, max_bytes) {
            let shown = shown(path, piece);
            if !page.is_empty() && page.len() + shown.len() > max_bytes {
                pages.push(std::mem::take(&mut page));
            }
            page += &shown;
        }
    }
    pages.push(if page.is_empty() { "There are no notes yet.\n".into() } else { page });
    pages
}

pub fn shown(path: &str, text: &str) -> String {
    format!("<note file=\"{path}\">\n{}\n</note>\n", text.trim_end())
}

/// At least one piece, ending at line breaks where it can.
pub fn pieces(mut text: &str, max_bytes: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    while text.len() > max_bytes {
        let fits = text.floor_char_boundary(max_bytes).max(text.ceil_char_boundary(1));
        let (piece, rest) = text.split_at(text[..fits].rfind('\n').map_or(fits, |newline| newline + 1));
        pieces.push(piece);
        text = rest;
    }
    pieces.push(text);
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn pieces_fit_and_lose_nothing(text in "[ab東\n]{0,60}", max_bytes in 3..20usize) {
            let pieces = pieces(&text, max_bytes);
            prop_assert!(pieces.iter().all(|piece| piece.len() <= max_bytes));
            prop_assert_eq!(pieces.concat(), text);
        }
    }
}
