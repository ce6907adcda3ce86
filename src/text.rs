//! Text on its way in from files and out to people.

use std::borrow::Cow;
use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::{Captures, Regex};
use similar::{Algorithm, DiffTag, capture_diff_slices};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Reads a file that a person wrote. Bytes that are not text are an error, never a guess.
pub fn read(path: &Path) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over {} MiB; is it the right file?", MAX_FILE_BYTES >> 20);
        decode(&bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Decodes UTF-8, or UTF-16 that has its byte-order mark, with `\n` for every line ending.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        let line = text.split(['\u{fffd}', '\0']).next().unwrap_or_default().matches('\n').count() + 1;
        bail!("line {line} is not UTF-8 text; save the file as UTF-8");
    }
    Ok(with_line_feeds(text).replace("\r\n", "\n"))
}

/// `text` in the encoding of `model`, an earlier version of it. Each line that `model` has too keeps its line ending,
/// and a new line takes that of the first.
pub fn encode_like(model: &[u8], text: &str) -> Vec<u8> {
    let (old, encoding, _) = encoding_rs::UTF_8.decode(model);
    let line_break = if ends_lines_with_returns(&old) { '\r' } else { '\n' };
    let (old, new) = (Vec::from_iter(old.split_inclusive(line_break)), Vec::from_iter(text.split_inclusive('\n')));
    let ending = old.first().map(|first| &first[first.trim_end_matches(['\r', '\n']).len()..]);
    let ending = ending.filter(|ending| !ending.is_empty()).unwrap_or("\n");
    let normalised = Vec::from_iter(old.iter().map(|line| line.replace("\r\n", "\n").replace(line_break, "\n")));

    let mut encoded = String::from(if encoding_rs::Encoding::for_bom(model).is_some() { "\u{feff}" } else { "" });
    for step in capture_diff_slices(Algorithm::Patience, &Vec::from_iter(normalised.iter().map(String::as_str)), &new) {
        match step.tag() {
            DiffTag::Equal => encoded += &old[step.old_range()].concat(),
            _ => encoded += &new[step.new_range()].concat().replace('\n', ending),
        }
    }
    match encoding.name() {
        "UTF-16LE" => encoded.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => encoded.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => encoded.into_bytes(),
    }
}

pub fn with_line_feeds(text: Cow<'_, str>) -> Cow<'_, str> {
    if ends_lines_with_returns(&text) { text.replace('\r', "\n").into() } else { text }
}

/// A carriage return ends a line only in a file with no other line ending. Elsewhere it is a progress bar's.
fn ends_lines_with_returns(text: &str) -> bool {
    let body = text.trim_end();
    !body.contains('\n') && body.contains('\r')
}

/// As [`decode`], for what a program wrote: bad bytes become U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n")
}

/// JSON with U+FFFD for each half of a surrogate pair that stands alone, since most parsers refuse those.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})").unwrap()
    });
    let mend = |found: &Captures<'_>| if found.get(1).is_some() { r"\ufffd" } else { &found[0] }.to_owned();
    if json.contains(r"\u") { ESCAPE.replace_all(json, mend) } else { json.into() }
}

/// Spells out the characters that would move a terminal's cursor, restyle it or reverse its text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// The text on one line of at most `limit` characters. A short last word is never cut, since a key's first
/// characters would escape masking.
pub fn excerpt(text: &str, limit: usize) -> String {
    const LONGEST_UNCUT: usize = 32;
    let mut characters = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        if line.pop().is_some_and(|cut| cut.is_ascii_graphic()) {
            let kept = line.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "-_+".contains(c)).len();
            if kept > 0 && line.len() - kept < LONGEST_UNCUT {
                line.truncate(kept);
            }
        }
        line.truncate(line.trim_end().len());
        line.push('…');
    }
    line
}

/// The start and the end of a long text, saying how much is left out between them.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let (head, tail) = (text.floor_char_boundary(max_bytes / 2), text.ceil_char_boundary(text.len() - max_bytes / 2));
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..]).into()
}

/// A word as it would be typed into a shell. Unlike `shlex`, this leaves `--region=east` unquoted.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_=+./:,@%".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// "1 round", "2 rounds".
pub fn count(number: impl Into<u64>, noun: &str) -> String {
    match number.into() {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_line_endings_make_no_difference() {
        let utf16: Vec<u8> = "\u{feff}région\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["région\nb".as_bytes(), "\u{feff}région\r\nb".as_bytes(), &utf16] {
            assert_eq!(decode(bytes).unwrap(), "région\nb");
        }
    }

    #[test]
    fn an_edit_keeps_the_line_endings_of_the_lines_that_it_leaves() {
        assert_eq!(encode_like(b"a\r\nb\nc\n", "a\nb\nd\n"), b"a\r\nb\nd\r\n");
        assert_eq!(encode_like(b"a\rb\r", "a\nc\n"), b"a\rc\r");
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        assert_eq!(
            decode(b"a\nr\xe9gion").unwrap_err().to_string(),
            "line 2 is not UTF-8 text; save the file as UTF-8"
        );
    }

    #[test]
    fn terminal_controls_are_spelt_out() {
        assert_eq!(printable("a\x1b[2J\r\tb\n"), "a\\u{1b}[2J\\r\tb\n");
    }

    #[test]
    fn an_excerpt_is_one_short_line() {
        assert_eq!(excerpt(" a\n b ", 3), "a b");
        assert_eq!(excerpt("é é é", 4), "é é…");
        assert_eq!(excerpt("TOKEN=q7Lm-2Xw9", 12), "TOKEN=…");
    }
}
