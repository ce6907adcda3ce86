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
    /// With its level, from 1. An underlined heading is two lines.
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
    for (event, range) in Parser::new(body).into_offset_iter() {
        let (kind, last) = match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => (LineKind::Code, range.end - 1),
            Event::Start(Tag::Heading { level, .. }) => (LineKind::Heading(level as usize), range.end - 1),
            Event::Start(Tag::Item) => (LineKind::Item, range.start),
            _ => continue,
        };
        rest[line_at(range.start)..=line_at(last)].iter_mut().for_each(|line| line.kind = kind);
    }
    lines
}

/// Notes often hold rows with no table header, and `•` bullets, which CommonMark takes for running text.
fn kind_on_its_own(line: &str) -> LineKind {
    match line.trim_start() {
        "" => LineKind::Blank,
        line if line.starts_with('|') => LineKind::Row,
        line if line.starts_with("• ") => LineKind::Item,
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
        let note = "---\n- a\n---\n# T\n- b\n  more\n\n~~~\n# c\n```\n\n~~~\n| d |\n\nU\n--\n";
        let kinds = Vec::from_iter(lines(note).into_iter().map(|line| line.kind));
        let body = [Heading(1), Item, Text, Blank, Code, Code, Code, Code, Code, Row, Blank, Heading(2), Heading(2)];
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
