//! The structure of a Markdown note, line by line.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

pub struct Line<'a> {
    /// With its line ending.
    pub text: &'a str,
    pub kind: LineKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    FrontMatter,
    /// A fenced block, with its fences.
    Code,
    /// With its level, from 1.
    Heading(usize),
    /// The first line of a list item.
    Item,
    Row,
    Text,
    Blank,
}

impl LineKind {
    /// Whether the line opens a heading, list item or table row, rather than continuing the line above.
    pub fn starts_block(self) -> bool {
        matches!(self, Self::Heading(_) | Self::Item | Self::Row)
    }
}

/// The front matter with its two `---` lines, and the body. The first is empty if the note has none.
pub fn split_front_matter(note: &str) -> (&str, &str) {
    let mut lines = note.split_inclusive('\n');
    let mut end = lines.next().filter(|first| first.trim_end() == "---").map_or(0, str::len);
    if end > 0 {
        for line in lines {
            end += line.len();
            if line.starts_with("---") {
                return note.split_at(end);
            }
        }
    }
    ("", note)
}

pub fn lines(note: &str) -> Vec<Line<'_>> {
    let (front_matter, body) = split_front_matter(note);
    let mut lines = Vec::from_iter(note.split_inclusive('\n').map(|text| Line { text, kind: kind_on_its_own(text) }));
    let (head, rest) = lines.split_at_mut(front_matter.lines().count());
    head.iter_mut().for_each(|line| line.kind = LineKind::FrontMatter);

    let breaks = Vec::from_iter(body.match_indices('\n').map(|(offset, _)| offset));
    let line_at = |offset| breaks.partition_point(|&line_break| line_break < offset);
    // Tags are hidden from the parser, which would take all that follows `<rules>` for HTML.
    for (event, range) in Parser::new(&body.replace('<', "_")).into_offset_iter() {
        // A fence that never closes is taken for a slip, so that it does not swallow the rest of the note.
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) = event
            && let block = &mut rest[line_at(range.start)..=line_at(range.end - 1)]
            && matches!(block, [_, .., last] if last.text.trim_end().ends_with(['`', '~']))
        {
            block.iter_mut().for_each(|line| line.kind = LineKind::Code);
        }
    }
    lines
}

/// Outside code, a line's own mark decides. Notes are full of `##Title`, lists that start at 3, and rows with no table
/// header, all of which CommonMark would take for running text.
fn kind_on_its_own(line: &str) -> LineKind {
    let line = line.trim_start();
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = after_number.len() < line.len() && [". ", ") "].iter().any(|mark| after_number.starts_with(mark));
    match line.chars().next() {
        None => LineKind::Blank,
        Some('#') => LineKind::Heading(line.len() - line.trim_start_matches('#').len()),
        Some('|') => LineKind::Row,
        _ if is_numbered || ["- ", "* ", "+ ", "• "].iter().any(|bullet| line.starts_with(bullet)) => LineKind::Item,
        _ => LineKind::Text,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::LineKind::*;
    use super::*;

    #[test]
    fn only_what_is_outside_code_and_front_matter_is_structure() {
        let note = "---\n- a\n---\n<rules>\n# T\n3. b\n\n~~~\n# c\n```\n\n~~~\n| d |\n```\n##U\n";
        let kinds = Vec::from_iter(lines(note).into_iter().map(|line| line.kind));
        let body = [Text, Heading(1), Item, Blank, Code, Code, Code, Code, Code, Row, Text, Heading(2)];
        assert_eq!(kinds, [&[FrontMatter; 3][..], &body].concat());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_lines_are_the_whole_note(note in "(- |1\\. |> |#| |\t|\\||```|~~~|---|=|a|é|\r|\n){0,40}") {
            prop_assert_eq!(String::from_iter(lines(&note).iter().map(|line| line.text)), note);
        }
    }
}
