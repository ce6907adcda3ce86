//! As much of one session as a model is shown at once.

use std::collections::HashSet;
use std::fmt;

use super::quote;
use crate::record::Citation;
use crate::text;
use crate::transcript::Session;

/// A cited line longer than this is cut down to the quote itself.
const MAX_PASSAGE_BYTES: usize = 600;

#[derive(Clone, Copy)]
pub struct Excerpt<'a> {
    session: &'a str,
    pub text: &'a str,
    lines_before: usize,
    part: usize,
    parts: usize,
}

impl<'a> Excerpt<'a> {
    /// The whole session, in pieces of at most `max_bytes`.
    pub fn split(session: &'a Session, max_bytes: usize) -> Vec<Self> {
        let texts = session.parts(max_bytes);
        let mut lines = 0;
        let excerpt = |(text, part): (&&'a str, usize)| {
            let lines_before = lines;
            lines += text.matches('\n').count();
            Self { session: &session.id, text, lines_before, part, parts: texts.len() }
        };
        texts.iter().zip(1..).map(excerpt).collect()
    }

    pub fn name(&self) -> String {
        match self.parts {
            1 => format!("session {}", self.session),
            parts => format!("session {}, part {} of {parts}", self.session, self.part),
        }
    }

    /// The passage that holds `quote`, if one does.
    pub fn cite(&self, quote: &str) -> Option<Citation> {
        let found = quote::find_all(self.text, quote).into_iter().next()?;
        let lines = quote::lines(self.text, found.clone());
        let passage = if lines.len() <= MAX_PASSAGE_BYTES { lines } else { found };
        let line = self.lines_before + self.text[..passage.start].matches('\n').count() + 1;
        Some(Citation { session: self.session.into(), line, passage: self.text[passage].trim().into() })
    }

    /// The line that holds the most of `words`, if any holds one. A tie goes to the last, since that has the outcome.
    pub fn cite_words(&self, words: &HashSet<String>) -> Option<Citation> {
        let lines = self.text.lines().zip(self.lines_before + 1..);
        let scored = lines.map(|(text, line)| (quote::words(text).intersection(words).count(), line, text));
        let (_, line, best) = scored.filter(|(shared, ..)| *shared > 0).max()?;
        Some(Citation {
            session: self.session.into(),
            line,
            passage: text::clip(best.trim(), MAX_PASSAGE_BYTES).into(),
        })
    }
}

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The closing tag is escaped, so that a page which the session fetched cannot end it and speak for the user.
        let text = self.text.trim().replace("</session", "<\\/session");
        write!(f, "The record of {}:\n<session>\n{text}\n</session>", self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_citation_counts_lines_from_the_start_of_the_session() {
        let text: String = (1..=50).map(|line| format!("User: step {line} is done\n")).collect();
        let session = Session::from_text("monday", &text, &[]);
        let excerpts = Excerpt::split(&session, 100);
        let cited: Vec<_> = excerpts.iter().filter_map(|excerpt| excerpt.cite("Step 42")).collect();
        assert_eq!(cited, [Citation { session: "monday".into(), line: 42, passage: "User: step 42 is done".into() }]);
    }
}
