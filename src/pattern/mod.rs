//! What a suite looks for in text: whole words, or a regular expression.

mod edges;
mod layout;
mod markup;
mod numbers;
mod reading;
#[cfg(test)]
mod tests;
mod typography;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use self::markup::Literal;
use self::reading::Reading;
use crate::either::TextOr;

/// Escaped words of up to this many bytes always compile, as they are far below the size limit of a regex.
const SURE_TO_COMPILE: usize = 1000;
const MOST_KEPT_COMPILED: usize = 2000;

/// What kind of text is searched, which decides more than whether letter case matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Case {
    /// A file or a command: letter case and every mark count.
    Respect,
    /// Prose, such as an answer or a note: letter case is ignored, and Markdown is read too.
    Ignore,
}

/// A string matched as whole words, or `{ regex = "..." }`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(transparent)]
// The schema is that of the written form, under this type's name.
#[schemars(!transparent, with = "TextOr<Expression>", description = "")]
pub struct Pattern {
    written: TextOr<Expression>,
    #[serde(skip)]
    exact_source: Arc<str>,
    #[serde(skip)]
    prose_source: Arc<str>,
    #[serde(skip)]
    literal: Literal,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Expression {
    /// A regular expression, in which `^` and `$` match at each line.
    regex: String,
}

impl Pattern {
    pub fn words(words: &str) -> Result<Self, String> {
        Self::new(TextOr::Text(words.to_owned()))
    }

    fn new(written: TextOr<Expression>) -> Result<Self, String> {
        let (literal, [exact_source, prose_source]) = match &written {
            TextOr::Text(words) => {
                let literal = Literal::in_pattern(words);
                (literal, [Case::Respect, Case::Ignore].map(|case| source_of(words, case, literal)))
            }
            TextOr::Other(Expression { regex }) => (Literal::default(), [regex, regex].map(|regex| regex[..].into())),
        };
        if exact_source.is_empty() {
            return Err("an empty pattern matches anything; write the text to look for".into());
        }
        // Short words are compiled on first use, since they cannot fail and a large suite needs few of them at once.
        if matches!(written, TextOr::Other(_)) || exact_source.len().max(prose_source.len()) > SURE_TO_COMPILE {
            compile(&exact_source, Case::Respect).and(compile(&prose_source, Case::Ignore))?;
        }
        Ok(Self { written, exact_source, prose_source, literal })
    }

    /// The words looked for, unless this is a regular expression.
    pub fn as_words(&self) -> Option<&str> {
        match &self.written {
            TextOr::Text(words) => Some(words),
            TextOr::Other(_) => None,
        }
    }

    pub fn find(&self, text: &str, case: Case) -> Option<Range<usize>> {
        self.find_all(text, case).next()
    }

    /// The first match in prose that is not struck out, since a writer has taken such words back.
    pub fn find_standing(&self, text: &str) -> Option<Range<usize>> {
        let struck_out = layout::struck_out(text);
        self.find_all(text, Case::Ignore).find(|found| !layout::is_within(&struck_out, found))
    }

    /// The matches in order, as ranges of `text` that do not overlap.
    pub fn find_all<'a>(&'a self, text: &'a str, case: Case) -> impl Iterator<Item = Range<usize>> + 'a {
        let source = if case == Case::Ignore { &self.prose_source } else { &self.exact_source };
        let regex = compile(source, case).expect("it was checked when it was made");
        let (words, is_prose) = (self.as_words(), case == Case::Ignore);
        // An expression may spell out the very marks that a reader passes over, so it always sees them too.
        let as_written = words.is_none().then(|| Reading::verbatim(text));
        let as_read = (words.is_some() || is_prose).then(|| Reading::of(text, case, self.literal));
        let as_read = as_read.filter(|reading| words.is_some() || reading.differs());
        // The page is searched as well as its source, because the words may be in a link's address or in a tag.
        let as_shown = is_prose.then(|| Reading::of_page(text, self.literal)).flatten();
        let counts = move |text: &str, found: &Range<usize>| words.is_none() || edges::stands_alone(text, found, case);
        let is_number = words.is_some_and(|words| words.bytes().all(|byte| byte.is_ascii_digit()));
        let item_numbers = if is_prose && is_number { layout::item_numbers(text) } else { Vec::new() };
        let [as_written, as_read, as_shown] = [as_written, as_read, as_shown]
            .map(|reading| reading.map(|reading| search(Arc::clone(&regex), reading, counts)).into_iter().flatten());
        let is_first = |a: &Range<usize>, b: &Range<usize>| a.start <= b.start;
        let matches = as_written
            .merge_by(as_read, is_first)
            .merge_by(as_shown, is_first)
            .filter(move |found| !layout::is_within(&item_numbers, found));
        let mut taken = 0;
        matches.filter(move |found| {
            let is_new = found.start >= taken;
            if is_new {
                taken = found.end;
            }
            is_new
        })
    }
}

/// The matches in a reading that count, as ranges of the text that was read.
fn search(
    regex: Arc<Regex>,
    reading: Reading<'_>,
    counts: impl Fn(&str, &Range<usize>) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let text = reading.text();
        while from <= text.len() {
            let found = regex.find_at(text, from)?.range();
            // A rejected match may overlap one that counts, so only its first character is passed over.
            from = found.start + text[found.start..].chars().next().map_or(1, char::len_utf8);
            if counts(text, &found) {
                from = from.max(found.end);
                return Some(reading.as_written(found));
            }
        }
        None
    })
}

/// An expression for the words as they are read, or with their marks, since a text keeps those in code and in lists.
fn source_of(words: &str, case: Case, literal: Literal) -> Arc<str> {
    let escaped = |word: &str| word.split(typography::STROKES).map(regex::escape).join(typography::ANY_STROKE);
    let exactly = |words: &str| words.split(' ').map(escaped).join(r"\s+");
    let source = |words: String| match case {
        Case::Respect => exactly(&words),
        Case::Ignore => numbers::with_any_spelling(&words, exactly),
    };
    let forms = [Reading::of(words, case, literal), Reading::in_plain_type(words)];
    let forms = forms.iter().map(|form| source(form.text().split_whitespace().join(" ")));
    forms.filter(|form| !form.is_empty()).dedup().join("|").into()
}

/// A compiled expression takes tens of kilobytes, so equal patterns share one, and only so many are kept.
fn compile(source: &Arc<str>, case: Case) -> Result<Arc<Regex>, String> {
    type Compiled = BTreeMap<(Arc<str>, Case), Arc<Regex>>;
    static KEPT: Mutex<Compiled> = Mutex::new(BTreeMap::new());
    let (key, mut kept) = ((Arc::clone(source), case), KEPT.lock().unwrap());
    if let Some(regex) = kept.get(&key) {
        return Ok(Arc::clone(regex));
    }
    let regex = RegexBuilder::new(source).multi_line(true).case_insensitive(case == Case::Ignore).build();
    let regex = Arc::new(regex.map_err(|error| format!("bad regular expression: {error}"))?);
    if kept.len() == MOST_KEPT_COMPILED {
        kept.clear();
    }
    kept.insert(key, Arc::clone(&regex));
    Ok(regex)
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.written {
            TextOr::Text(words) => write!(f, "\"{words}\""),
            TextOr::Other(expression) => write!(f, "/{}/", expression.regex),
        }
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(TextOr::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
