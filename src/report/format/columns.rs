//! Plain text that fits a terminal: wrapped paragraphs and aligned tables.

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use itertools::Itertools;
use textwrap::{Options, WordSeparator, WordSplitter};

use crate::report::grids::{Column, Holds};
use crate::text::printable;

const WIDTH: usize = 80;
const GAP: &str = "   ";
const NAME_WIDTH: usize = 36;

/// Wraps untrusted text after a prefix. With a prefix, later lines have a hanging indent.
pub fn paragraph(prefix: &str, text: &str) -> String {
    let hanging = if prefix.is_empty() { String::new() } else { " ".repeat(prefix.chars().count().max(4)) };
    let options = Options::new(WIDTH).initial_indent(prefix).subsequent_indent(&hanging);
    let options = options.word_splitter(WordSplitter::NoHyphenation).word_separator(WordSeparator::AsciiSpace);
    textwrap::fill(&one_line(text), options) + "\n"
}

fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// A long name loses its middle, since its end is what tells it from its neighbours.
fn shortened(name: &str) -> String {
    let name = one_line(name);
    if measure_text_width(&name) <= NAME_WIDTH {
        return name;
    }
    let reversed = |text: &str| text.chars().rev().collect::<String>();
    let end = reversed(&truncate_str(&reversed(&name), NAME_WIDTH / 2, ""));
    format!("{}…{end}", truncate_str(&name, NAME_WIDTH / 2 - 1, ""))
}

/// Columns that do not fit go into a further table, beside the first column again.
pub fn table(columns: &[Column]) -> String {
    let columns: Vec<_> = columns.iter().map(padded).collect();
    let [first, rest @ ..] = &columns[..] else { return String::new() };
    let start = || first.iter().map(|cell| format!("  {cell}")).collect::<Vec<_>>();
    let mut tables = Vec::new();
    let mut lines = start();
    for (index, column) in rest.iter().enumerate() {
        if index > 0 && measure_text_width(&lines[0]) + GAP.len() + measure_text_width(&column[0]) > WIDTH {
            tables.push(std::mem::replace(&mut lines, start()));
        }
        for (line, cell) in lines.iter_mut().zip(column) {
            line.extend([GAP, cell]);
        }
    }
    // The last of several tables drops its empty rows, because they would only repeat a name.
    if !tables.is_empty() {
        let filled = lines.into_iter().zip(start()).filter(|(line, name)| line.trim_end() != name.trim_end());
        lines = filled.map(|(line, _)| line).collect();
    }
    tables.push(lines);
    let text = |lines: &Vec<String>| lines.iter().map(|line| line.trim_end().to_owned() + "\n").collect::<String>();
    tables.iter().map(text).join("\n")
}

/// The heading and the cells, all of one width.
fn padded(column: &Column) -> Vec<String> {
    let cells: Vec<_> = [&column.heading].into_iter().chain(&column.cells).map(|cell| shortened(cell)).collect();
    let width = cells.iter().map(|cell| measure_text_width(cell)).max().unwrap_or_default();
    let align = if column.holds == Holds::Figures { Alignment::Right } else { Alignment::Left };
    cells.iter().map(|cell| pad_str(cell, width, align, None).into_owned()).collect()
}
