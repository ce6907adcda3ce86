//! What a suite looks for in text: whole words, or a regular expression.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};

use itertools::Itertools;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::either::TextOr;

/// Escaped words of up to this many bytes always compile, as they are far below the size limit of a regex.
const SURE_TO_COMPILE: usize = 1000;
const MOST_KEPT_COMPILED: usize = 2000;

/// Whether letter case matters: it does in files and commands, and not in prose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Case {
    Respect,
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
    source: Arc<str>,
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
        let source = match &written {
            TextOr::Text(words) => words.split_whitespace().map(either_form).join(r"\s+"),
            TextOr::Other(expression) => expression.regex.clone(),
        };
        if source.is_empty() {
            return Err("an empty pattern matches anything; write the text to look for".into());
        }
        let source: Arc<str> = source.into();
        // Short words are compiled on first use, since they cannot fail and a large suite needs few of them at once.
        if matches!(written, TextOr::Other(_)) || source.len() > SURE_TO_COMPILE {
            compile(&source, Case::Respect).and(compile(&source, Case::Ignore))?;
        }
        Ok(Self { written, source })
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

    pub fn find_all<'a>(&'a self, text: &'a str, case: Case) -> impl Iterator<Item = Range<usize>> + 'a {
        let regex = compile(&self.source, case).expect("it was checked when it was made");
        let mut from = 0;
        std::iter::from_fn(move || {
            while from <= text.len() {
                let found = regex.find_at(text, from)?.range();
                // A rejected match may overlap one that counts, so only its first character is passed over.
                from = found.start + text[found.start..].chars().next().map_or(1, char::len_utf8);
                if self.as_words().is_none() || stands_alone(text, &found) {
                    from = from.max(found.end);
                    return Some(found);
                }
            }
            None
        })
    }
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

/// Matches a word in NFC or NFD, since an accented letter is one character in some files and two in others.
fn either_form(word: &str) -> String {
    let forms = [word.to_owned(), word.nfc().collect(), word.nfd().collect()].map(|form| regex::escape(&form));
    if word.is_ascii() { forms[0].clone() } else { format!("(?:{})", forms.join("|")) }
}

fn stands_alone(text: &str, found: &Range<usize>) -> bool {
    let inside = &text[found.clone()];
    !runs_on(inside.chars().next(), text[..found.start].chars().rev())
        && !runs_on(inside.chars().next_back(), text[found.end..].chars())
}

/// Whether the word that ends in `edge` goes on into the text beside it.
fn runs_on(edge: Option<char>, mut beside: impl Iterator<Item = char>) -> bool {
    let (Some(edge), Some(next)) = (edge, beside.next()) else { return false };
    match next {
        // A dot between digits continues a number, so 1.5 is not found in 1.5.2.
        '.' => edge.is_ascii_digit() && beside.next().is_some_and(|c| c.is_ascii_digit()),
        // An underscore joins words, but around one it is Markdown emphasis.
        '_' => in_word(edge) && beside.find(|&c| c != '_').is_some_and(in_word),
        _ => in_word(edge) && in_word(next),
    }
}

/// Letters of scripts that are written without spaces do not count, since such text has no word boundaries.
fn in_word(c: char) -> bool {
    static UNSPACED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]").unwrap()
    });
    c.is_ascii_alphanumeric()
        || (c.is_alphanumeric() || is_combining_mark(c)) && !UNSPACED.is_match(c.encode_utf8(&mut [0; 4]))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_match_whole_words() {
        for (words, text, expected) in [
            ("eu-west-1", "REGION=eu-west-1\n", true),
            ("eu-west-1", "It is eu-west-1.", true),
            ("eu-west-1", "_eu-west-1_", true),
            ("eu-west-1", "eu-west-10", false),
            ("eu-west-1", "eu-west-10 or eu-west-1", true),
            ("REGION", "AWS_REGION", false),
            ("1.5", "1.5.2", false),
            ("5", "1.5", false),
            ("ship-", "ship-2.0", true),
            ("--force", "push --force", true),
            ("a a", "ba a a", true),
            ("make test", "make\n  test", true),
            ("caf", "café", false),
            ("café", "cafe\u{301}", true),
            ("cafe", "cafe\u{301}", false),
            ("東京", "地域は東京です", true),
            ("eu-west-1", "地域はeu-west-1です", true),
        ] {
            let found = Pattern::words(words).unwrap().find(text, Case::Respect);
            assert_eq!(found.is_some(), expected, "{words} in {text}");
        }
    }

    #[test]
    fn case_matters_only_when_asked() {
        let pattern = Pattern::words("Zürich").unwrap();
        assert_eq!(pattern.find("in ZÜRICH", Case::Ignore), Some(3..10));
        assert_eq!(pattern.find("in ZÜRICH", Case::Respect), None);
    }
}
