//! Finds what a model quoted. Models copy words faithfully and punctuation loosely, so only letters and digits count.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// A quote with fewer letters than this never matches, because it would be found almost anywhere.
const MIN_LETTERS: usize = 4;

/// Every place where `text` holds `quote`, from its first letter to its last.
pub fn find_all(text: &str, quote: &str) -> Vec<Range<usize>> {
    let (wanted, _) = letters(quote);
    if wanted.chars().count() < MIN_LETTERS {
        return Vec::new();
    }
    let (folded, origins) = letters(text);
    let mut found = Vec::new();
    let mut from = 0;
    while let Some(start) = folded[from..].find(&wanted).map(|offset| from + offset) {
        let last = origins[start + wanted.len() - 1];
        let range = origins[start]..text.ceil_char_boundary(last + 1);
        if splits_word(text, range.start) || splits_word(text, range.end) {
            from = folded.ceil_char_boundary(start + 1);
        } else {
            from = start + wanted.len();
            found.push(range);
        }
    }
    found
}

pub fn holds(text: &str, quote: &str) -> bool {
    !find_all(text, quote).is_empty()
}

pub fn words(text: &str) -> HashSet<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Widens a range to the sentences that it touches, leaving a line's bullet or heading mark outside.
pub fn sentences(text: &str, range: Range<usize>) -> Range<usize> {
    static MARK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\s*(?:(?:[-*+>]|#+|\d+[.)]|description:)\s+)*").unwrap());
    static STOP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[^\s.][.!?](?:\s+|$)|[。！？]").unwrap());

    let lines = lines(text, range.clone());
    let body = lines.start + MARK.find(&text[lines.clone()]).map_or(0, |mark| mark.end());
    let mut start = body.min(range.start);
    for stop in STOP.find_iter(&text[body..lines.end]) {
        if body + stop.end() <= range.start {
            start = body + stop.end();
        } else if body + stop.end() >= range.end {
            return start..(body + stop.start() + stop.as_str().trim_end().len()).max(range.end);
        }
    }
    start..lines.end
}

/// Each sentence of a text that is long enough to be quoted.
pub fn each_sentence(text: &str) -> impl Iterator<Item = &str> {
    let mut from = 0;
    let all = std::iter::from_fn(move || {
        let letter = from + text[from..].find(char::is_alphabetic)?;
        let sentence = sentences(text, letter..text.ceil_char_boundary(letter + 1));
        from = sentence.end;
        Some(&text[sentence])
    });
    all.filter(|sentence| holds(sentence, sentence))
}

/// Widens a range to the lines that it touches, without the last line break.
pub fn lines(text: &str, range: Range<usize>) -> Range<usize> {
    let start = text[..range.start].rfind('\n').map_or(0, |newline| newline + 1);
    start..text[range.end..].find('\n').map_or(text.len(), |newline| range.end + newline)
}

/// The text's letters and digits in lower case and, for each of their bytes, where its character starts in the text.
fn letters(text: &str) -> (String, Vec<usize>) {
    let (mut folded, mut origins) = (String::new(), Vec::new());
    for (origin, letter) in text.char_indices().filter(|(_, c)| c.is_alphanumeric()) {
        folded.extend(letter.to_lowercase());
        origins.resize(folded.len(), origin);
    }
    (folded, origins)
}

fn splits_word(text: &str, at: usize) -> bool {
    let in_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    in_word(text.as_bytes()[..at].last()) && in_word(text.as_bytes().get(at))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn quoted<'a>(text: &'a str, quote: &str) -> Vec<&'a str> {
        find_all(text, quote).into_iter().map(|range| &text[range]).collect()
    }

    #[test]
    fn punctuation_and_case_may_differ_but_words_may_not() {
        let wrapped = "- Run `./backup.sh\n  --days 14`.";
        assert_eq!(quoted(wrapped, "run ./backup.sh --days 14"), ["Run `./backup.sh\n  --days 14"]);
        assert_eq!(quoted("地域は東京です。", "は東京です"), ["は東京です"]);
        assert!(!holds("keep 145 days", "45 days"));
        assert!(!holds("days 14", "days 1"));
        assert!(!holds("a b", "a"));
        assert!(!holds("anything", "..."));
    }

    #[test]
    fn a_quote_grows_to_its_sentence() {
        for (text, quote, expected) in [
            ("# Jobs\n- Run `./old.sh`.\n- Rest.\n", "old.sh", "Run `./old.sh`."),
            ("Tag it. Use port 7410! Then rest.", "port 7410", "Use port 7410!"),
            ("Tag it. Use port 7410. Then rest.", "it. Use", "Tag it. Use port 7410."),
            ("2. Run make . in the root\nnext", "make", "Run make . in the root"),
            ("description: Port 7410", "7410", "Port 7410"),
            ("地域は大阪です。毎日確認する。", "大阪です", "地域は大阪です。"),
        ] {
            assert_eq!(&text[sentences(text, find_all(text, quote).remove(0))], expected);
        }
    }

    #[test]
    fn a_text_falls_into_sentences() {
        let sentences: Vec<_> = each_sentence("# Jobs\n\n1. Tag it. Ok. `./run` v1.2\n---\n- Rest.").collect();
        assert_eq!(sentences, ["Jobs", "Tag it.", "`./run` v1.2", "Rest."]);
    }

    proptest! {
        #[test]
        fn a_true_quote_is_found_and_its_sentences_contain_it(
            before in "[a-cİß東。1.#\n -]{0,20}", quote in "[a-cİß東1]{4}[a-c.\n ]{0,9}", after in "[a-c東。.\n ]{0,20}"
        ) {
            let text = format!("{before} {quote} {after}");
            let found = find_all(&text, &quote);
            prop_assert!(!found.is_empty());
            for range in found {
                let widened = sentences(&text, range.clone());
                prop_assert!(widened.start <= range.start && range.end <= widened.end && text.get(widened).is_some());
            }
        }
    }
}
