//! Plain text that fits a terminal: wrapped paragraphs and aligned tables.

use console::{Alignment, measure_text_width, pad_str, truncate_str};

use crate::text::printable;

pub const WIDTH: usize = 80;
const INDENT: &str = "  ";
const GAP: &str = "   ";

/// Wraps text that may hold anything. Lines after the first are indented further if the first is.
pub fn paragraph(text: &str, indented: bool) -> String {
    let (first, rest) = if indented { (INDENT, "    ") } else { ("", "") };
    let options = textwrap::Options::new(WIDTH).initial_indent(first).subsequent_indent(rest);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&printable(text).replace(['\n', '\t'], " "), options) + "\n"
}

/// A name from a suite, on one line of at most `width` columns.
pub fn label(name: &str, width: usize) -> String {
    truncate_str(&printable(name).replace(['\n', '\t'], " "), width, "…").into_owned()
}

pub struct Column {
    pub align: Alignment,
    /// The heading first.
    pub cells: Vec<String>,
}

impl Column {
    pub fn new(align: Alignment, heading: impl Into<String>, cells: impl IntoIterator<Item = String>) -> Self {
        Self { align, cells: [heading.into()].into_iter().chain(cells).collect() }
    }

    pub fn width(&self) -> usize {
        self.cells.iter().map(|cell| measure_text_width(cell)).max().unwrap_or_default()
    }
}

/// How much of a line is left for one more column.
pub fn room_after(columns: &[Column]) -> usize {
    WIDTH.saturating_sub(INDENT.len() + columns.iter().map(|column| column.width() + GAP.len()).sum::<usize>())
}

/// Columns that do not fit go into a further table, under the first column again.
pub fn table(columns: &[Column]) -> String {
    let [first, rest @ ..] = columns else { return String::new() };
    let mut groups = vec![vec![first]];
    let mut room = room_after(&columns[..1]);
    for column in rest {
        if column.width() > room && groups.last().is_some_and(|group| group.len() > 1) {
            groups.push(vec![first]);
            room = room_after(&columns[..1]);
        }
        room = room.saturating_sub(column.width() + GAP.len());
        groups.last_mut().expect("there is a first group").push(column);
    }
    groups.iter().map(|group| lines(group)).collect::<Vec<_>>().join("\n")
}

fn lines(columns: &[&Column]) -> String {
    let widths: Vec<_> = columns.iter().map(|column| column.width()).collect();
    let line = |row: usize| {
        let cells =
            columns.iter().zip(&widths).map(|(column, &width)| pad_str(&column.cells[row], width, column.align, None));
        format!("{INDENT}{}", cells.collect::<Vec<_>>().join(GAP)).trim_end().to_owned() + "\n"
    };
    (0..columns[0].cells.len()).map(line).collect()
}
