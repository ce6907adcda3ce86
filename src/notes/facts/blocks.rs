//! The structure of a Markdown note.

/// Whether a line opens a heading, list item or table row, rather than continuing the line above.
pub(in crate::notes) fn starts_block(line: &str) -> bool {
    let line = line.trim_start();
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    line.starts_with(['#', '|'])
        || ["- ", "* ", "+ ", "• "].iter().any(|bullet| line.starts_with(bullet))
        || after_number.len() < line.len() && (after_number.starts_with(". ") || after_number.starts_with(") "))
}
