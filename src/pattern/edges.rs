//! Whether a match is whole, or a piece of a longer word or number.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::char::is_combining_mark;

use super::typography::STROKES;
use super::{Case, numbers};

/// A word is followed only so far from a match, which keeps a search linear in a text that is one long word.
const LONGEST_WORD: usize = 40;
/// These end the name of a file. Another dotted name may be a member, as `logger.info` is in `self.logger.info`.
const EXTENSIONS: [&str; 14] =
    ["cfg", "conf", "csv", "ini", "json", "lock", "md", "py", "sh", "sql", "toml", "txt", "yaml", "yml"];

pub fn stands_alone(text: &str, found: &Range<usize>, case: Case) -> bool {
    let (before, inside, after) = (&text[..found.start], &text[found.clone()], &text[found.end..]);
    !begins_earlier(before, inside, text, case) && !goes_on(inside, after, text, case)
}

fn begins_earlier(before: &str, inside: &str, text: &str, case: Case) -> bool {
    if let Some(rest) = inside.strip_prefix(STROKES) {
        // A sign or a long option starts a word, while a pattern such as `-cold` asks for the end of one.
        let starts_a_word = rest.starts_with(STROKES) || numbers::starts_with_amount(rest);
        return before.ends_with('-') || starts_a_word && !numbers::leaves_room_for_a_sign(before);
    }
    if numbers::starts_with_amount(inside) && numbers::ends_with_minus(before) {
        return true;
    }
    let (mut earlier, is_digit) = (before.chars(), |c: char| c.is_ascii_digit());
    let Some(mark) = earlier.next_back() else { return false };
    let earlier = earlier.as_str();
    let onward = &text[before.len()..];
    match mark {
        // A pattern such as `.csv` asks for the end of a name, but `.env` is a name of its own.
        _ if inside.eq_ignore_ascii_case(".env") => in_word(mark),
        _ if !inside.starts_with(in_word) => mark.is_ascii_digit() && inside.starts_with('.') && is_decimal(inside),
        '-' => earlier.ends_with(in_word) && !numbers::is_range(word_at(text, earlier.len())),
        '_' => earlier.trim_end_matches('_').ends_with(in_word),
        '.' if earlier.ends_with(in_word) && starts_with_file_name(inside, onward) => true,
        // A point starts a fraction, unless it ends a word or an ellipsis.
        '.' => inside.starts_with(is_digit) && !earlier.ends_with(|c: char| c.is_alphabetic() || ".)".contains(c)),
        ':' => case == Case::Ignore && numbers::is_time(earlier, onward),
        ',' => case == Case::Ignore && numbers::is_decimal_comma(earlier, onward),
        '/' => case == Case::Ignore && inside.starts_with(is_digit) && numbers::is_numerator(earlier),
        'v' | 'V' if numbers::starts_with_version(inside) => earlier.ends_with(in_word),
        _ => in_word(mark),
    }
}

fn goes_on(inside: &str, after: &str, text: &str, case: Case) -> bool {
    let mut later = after.chars();
    let Some(mark) = later.next().filter(|_| inside.ends_with(in_word)) else { return false };
    let (later, place) = (later.as_str(), text.len() - after.len());
    let last_word = inside.rsplit(|c| !in_word(c) && !".:".contains(c)).next().unwrap_or(inside);
    match mark {
        '-' => {
            let word = word_at(text, place);
            let is_count =
                case == Case::Ignore && numbers::is_measure(word) && word.split('-').next() == Some(last_word);
            later.starts_with(in_word) && !numbers::is_range(word) && !is_count
        }
        '_' => later.trim_start_matches('_').starts_with(in_word),
        // A name with a dot of its own is whole, so `deploy` is in `deploy.sh` and `deploy.sh` is not in `deploy.sh.bak`.
        '.' => {
            inside.ends_with(|c: char| c.is_ascii_digit()) && is_decimal(after) && !numbers::starts_with_no_cents(after)
                || last_word.contains('.') && later.starts_with(char::is_lowercase)
        }
        ':' => case == Case::Ignore && !last_word.contains(':') && numbers::is_time(&text[..place], later),
        ',' => case == Case::Ignore && numbers::is_decimal_comma(&text[..place], later),
        'T' => !numbers::is_timestamp(inside, later),
        // A letter with these marks is another name, as `C++` and `F#` are. In code, `i++` still holds `i`.
        '+' | '#' => {
            let is_letter = |c: char| c.is_uppercase() || case == Case::Ignore && c.is_lowercase();
            last_word.len() == 1 && last_word.starts_with(is_letter) && (mark == '#' || later.starts_with('+'))
        }
        // `can` is not in `can't`, though `Ann` is in `Ann's`.
        '\'' => {
            inside.ends_with(['n', 'N'])
                && later.strip_prefix(['t', 'T']).is_some_and(|rest| !rest.starts_with(in_word))
        }
        _ => in_word(mark),
    }
}

/// Whether the match starts with the name of a file, and not with a call such as `response.json()`.
fn starts_with_file_name(inside: &str, onward: &str) -> bool {
    let name = inside.split(|c| !in_word(c) && !"-._".contains(c)).next().unwrap_or(inside);
    let is_known = |extension: &str| EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension));
    name.rsplit_once('.').is_some_and(|(_, extension)| is_known(extension)) && !onward[name.len()..].starts_with('(')
}

/// Whether a digit follows the point that the text starts with.
fn is_decimal(text: &str) -> bool {
    text[1..].starts_with(|c: char| c.is_ascii_digit())
}

/// The word around a place, with its hyphens and its inner dots.
fn word_at(text: &str, place: usize) -> &str {
    fn reach(characters: impl Iterator<Item = char>) -> usize {
        characters.take(LONGEST_WORD).take_while(|&c| in_word(c) || "-._".contains(c)).map(char::len_utf8).sum()
    }
    text[place - reach(text[..place].chars().rev())..place + reach(text[place..].chars())].trim_matches(['.', '_'])
}

/// Letters of scripts that are written without spaces do not count, since such text has no word boundaries.
pub fn in_word(c: char) -> bool {
    static UNSPACED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]").unwrap()
    });
    c.is_ascii_alphanumeric()
        || (c.is_alphanumeric() || is_combining_mark(c)) && !UNSPACED.is_match(c.encode_utf8(&mut [0; 4]))
}
