//! Text as a terminal would show it, since a colour code can stand before a key or inside one.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// A colour code, raw or escaped, or a space that is not the usual one.
static DISGUISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\x1b|\\+(?:u001[bB]|x1[bB]|033|e))(?:\[[0-9;:?]*[A-Za-z]|\(B)|[\u{a0}\u{2007}\u{202f}]").unwrap()
});

pub struct Plain<'a> {
    pub text: Cow<'a, str>,
    /// After each disguise, its end in the plain text and in the original.
    shifts: Vec<(usize, usize)>,
}

impl<'a> Plain<'a> {
    pub fn of(original: &'a str) -> Self {
        let (mut text, mut shifts, mut copied) = (String::new(), Vec::new(), 0);
        for found in DISGUISE.find_iter(original) {
            text.push_str(&original[copied..found.start()]);
            if !found.as_str().is_ascii() {
                text.push(' ');
            }
            copied = found.end();
            shifts.push((text.len(), copied));
        }
        Self { text: if shifts.is_empty() { original.into() } else { (text + &original[copied..]).into() }, shifts }
    }

    /// Where a part of the plain text is in the original. It neither starts nor ends with a colour code.
    pub fn origin(&self, part: Range<usize>) -> Range<usize> {
        let shifted = |place: usize, shifts: usize| match self.shifts[..shifts].last() {
            Some((plain, original)) => original + (place - plain),
            None => place,
        };
        let up_to = |place: usize| self.shifts.partition_point(|&(end, _)| end <= place);
        // A space that is kept is longer in the original, so a part that ends in one takes all of it.
        let is_after_a_space = self.text[..part.end].ends_with(' ');
        shifted(part.start, up_to(part.start))..shifted(part.end, up_to(part.end - usize::from(!is_after_a_space)))
    }
}
