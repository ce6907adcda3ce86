//! A text as a person reads it, with the way back to the text as it was written.

use std::borrow::Cow;
use std::ops::Range;

use super::markup::{self, Literal};
use super::{Case, layout, numbers, typography};

pub struct Reading<'a> {
    text: Cow<'a, str>,
    /// What each pass over the text replaced, in order of place.
    passes: Vec<Vec<Replaced>>,
}

struct Replaced {
    before: Range<usize>,
    after: Range<usize>,
}

impl<'a> Reading<'a> {
    pub fn verbatim(text: &'a str) -> Self {
        Self { text: text.into(), passes: Vec::new() }
    }

    /// With every mark and separator still in place.
    pub fn in_plain_type(text: &'a str) -> Self {
        Self::verbatim(text).replacing(typography::plain_characters)
    }

    pub fn of(text: &'a str, case: Case, literal: Literal) -> Self {
        Self::verbatim(text).read(case, literal)
    }

    /// Prose as a page shows it, if it has links, HTML or block quotes.
    pub fn of_page(text: &'a str, literal: Literal) -> Option<Self> {
        let page = Self::verbatim(text).dropping(layout::link_marks).replacing(layout::shown);
        page.differs().then(|| page.read(Case::Ignore, literal))
    }

    fn read(self, case: Case, literal: Literal) -> Self {
        // Numbers come before spaces, because a narrow space groups digits and an ordinary one does not.
        let reading = self.replacing(typography::plain_characters);
        let reading = reading.dropping(numbers::separators).replacing(typography::plain_spaces);
        match case {
            Case::Respect => reading,
            Case::Ignore => reading.dropping(|text| markup::marks(text, literal)),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn differs(&self) -> bool {
        !self.passes.is_empty()
    }

    /// Where a range of the reading was written, without anything that was dropped just outside it.
    pub fn as_written(&self, range: Range<usize>) -> Range<usize> {
        self.passes.iter().rev().fold(range, |Range { start, end }, pass| {
            let last_before = |place| pass[..pass.partition_point(|replaced| replaced.after.start < place)].last();
            let past =
                |replaced: &Replaced, place: usize| replaced.before.end + place.saturating_sub(replaced.after.end);
            let start = match last_before(start + 1) {
                Some(replaced) if start < replaced.after.end => replaced.before.start,
                Some(replaced) => past(replaced, start),
                None => start,
            };
            start..last_before(end).map_or(end, |replaced| past(replaced, end)).max(start)
        })
    }

    fn dropping(self, find: impl FnOnce(&str) -> Vec<Range<usize>>) -> Self {
        self.replacing(|text| find(text).into_iter().map(|range| (range, "")).collect())
    }

    /// `find` gives ranges in order, each with its replacement. A text that has none is not copied.
    fn replacing<T: AsRef<str>>(mut self, find: impl FnOnce(&str) -> Vec<(Range<usize>, T)>) -> Self {
        let replacements = find(&self.text);
        if replacements.is_empty() {
            return self;
        }
        let (mut text, mut copied) = (String::with_capacity(self.text.len()), 0);
        let pass = replacements.into_iter().map(|(before, replacement)| {
            text.push_str(&self.text[copied..before.start]);
            let start = text.len();
            text.push_str(replacement.as_ref());
            copied = before.end;
            Replaced { before, after: start..text.len() }
        });
        self.passes.push(pass.collect());
        self.text = (text + &self.text[copied..]).into();
        self
    }
}
