//! Numbers as they are written: in groups of thousands, with a sign, or two to a range.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::edges::in_word;
use super::typography::EN_DASH;

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
/// The signs and abbreviations that follow an amount, with or without a space.
const UNIT: &str = r"(?:[%€]|(?i-u:[kmgt]i?b|[kmg]bps|[kmg]?hz|[nm]?s|min|h|[kcm]m|[km]g|px)(?-u:\b)|°[CF]?)";

/// An expression for words, in which an amount may end in more zeros and have its unit with or without a space.
///
/// Zeros are free only after `0.`, a currency or before a unit, since `3.1` and `3.10` are different versions.
pub fn with_any_spelling(words: &str, exactly: impl Fn(&str) -> String) -> String {
    static AMOUNT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"([0-9]+(?:\.[0-9]+)*)(?: ?({UNIT}))?")).unwrap());
    let (mut source, mut done) = (String::new(), 0);
    for amount in AMOUNT.captures_iter(words) {
        let (number, unit) = (amount.get(1).expect("it is not optional"), amount.get(2));
        let (before, digits) = (&words[..number.start()], number.as_str());
        if before.ends_with(|c| in_word(c) || "._".contains(c)) || !leaves_room_for_a_sign(before.trim_end_matches('-'))
        {
            continue;
        }
        source += &exactly(&words[done..number.end()]);
        done = unit.map_or(number.end(), |unit| unit.start());
        if digits.matches('.').count() == 1
            && (digits.starts_with("0.") || before.ends_with(CURRENCIES) || unit.is_some())
        {
            source += "0*";
        }
        if unit.is_some() {
            source += r"\s*";
        }
    }
    source + &exactly(&words[done..])
}

/// The separators inside each number that is grouped in thousands, in order.
pub fn separators(text: &str) -> Vec<Range<usize>> {
    static GROUPED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[0-9]+(?:[,_'\u{a0}\u{2007}\u{2009}\u{200a}\u{202f}][0-9]+)+").unwrap());
    let is_separator = |c: char| !c.is_ascii_digit();
    let is_one_number = |found: &regex::Match<'_>| {
        let mut lengths = found.as_str().split(is_separator).map(str::len);
        !found.as_str().starts_with('0')
            && lengths.next().is_some_and(|first| first <= 3)
            && lengths.all(|length| length == 3)
            && !is_among_fields(&text[..found.start()], &text[found.end()..])
    };
    let inside = GROUPED.find_iter(text).filter(is_one_number).flat_map(|found| {
        let separators = found.as_str().match_indices(is_separator);
        separators.map(move |(place, separator)| found.start() + place..found.start() + place + separator.len())
    });
    inside.collect()
}

/// Whether the digits belong to something longer, as in `a,1,500`, `[1,500]`, `f(1,500)`, `0.1,500` and `v1_500`.
fn is_among_fields(before: &str, after: &str) -> bool {
    let follows_a_word = |mark| before.strip_suffix(mark).is_some_and(|before| before.ends_with(in_word));
    before.ends_with(in_word)
        || before.ends_with([',', '[', '{'])
        || ['(', '.', '_'].into_iter().any(follows_a_word)
        || after.strip_prefix(',').is_some_and(|after| after.starts_with(in_word))
}

/// Whether the text starts with a number, or an amount of money.
pub fn starts_with_amount(text: &str) -> bool {
    text.strip_prefix(CURRENCIES).unwrap_or(text).starts_with(|c: char| c.is_ascii_digit())
}

/// Whether the text starts with the `.00` that leaves an amount as it is. A lone `.0` may be part of a version.
pub fn starts_with_no_cents(text: &str) -> bool {
    text.strip_prefix(".00").is_some_and(|rest| !rest.strip_prefix('.').unwrap_or(rest).starts_with(in_word))
}

/// Whether a number that follows the text is negative.
pub fn ends_with_minus(text: &str) -> bool {
    text.strip_suffix(CURRENCIES).unwrap_or(text).strip_suffix(['-', EN_DASH]).is_some_and(leaves_room_for_a_sign)
}

/// Whether a hyphen after the text would be a sign, and no part of a name, a range or a dash.
pub fn leaves_room_for_a_sign(text: &str) -> bool {
    !text.ends_with(|c| in_word(c) || "-%°)]".contains(c))
}

/// Whether the word is two numbers with a hyphen between them, such as `5-10` or `0.5-2s`.
pub fn is_range(word: &str) -> bool {
    static RANGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^-?[0-9]+(\.[0-9]+)?-(0|[1-9][0-9]*)(\.[0-9]+)?[a-zA-Z]*$").unwrap());
    RANGE.is_match(word)
}

/// Whether the word is a whole number and what it counts, such as `45-day`.
pub fn is_measure(word: &str) -> bool {
    word.split_once('-').is_some_and(|(number, unit)| {
        number.parse::<u64>().is_ok() && unit.chars().all(|c| c.is_alphabetic() || c == '-')
    })
}

/// Whether a comma between these texts is a decimal one, as in `10,5 %`. With no unit, `10,5` may be a list.
pub fn is_decimal_comma(before: &str, after: &str) -> bool {
    static FRACTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("^[0-9]{{1,2}} ?{UNIT}")).unwrap());
    FRACTION.is_match(after) && last_number(before).is_some()
}

/// Whether a slash after the text is that of a fraction. After more digits it offers a choice, as in `80/443`.
pub fn is_numerator(text: &str) -> bool {
    last_number(text).is_some_and(|digits| digits.len() == 1)
}

/// The digits that end the text, unless they are the last part of a name, a path or a list.
fn last_number(text: &str) -> Option<&str> {
    let before = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_part = before.ends_with(|c| in_word(c) || ",./-_".contains(c));
    Some(&text[before.len()..]).filter(|digits| !digits.is_empty() && !is_part)
}

/// Whether the text starts with a number that a `v` may stand before. `v2` is a name, and `0.5` may be an amount.
pub fn starts_with_version(text: &str) -> bool {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(0\.[0-9]+|[1-9][0-9]*)\.[0-9]").unwrap());
    VERSION.is_match(text)
}

/// Whether a `T` between these texts parts a date from its time.
pub fn is_timestamp(before: &str, after: &str) -> bool {
    static DATE: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]{4}-[0-9]{2}-[0-9]{2}$").unwrap());
    after.starts_with(|c: char| c.is_ascii_digit()) && DATE.is_match(before)
}

/// Whether a colon between these texts is that of a time of day.
pub fn is_time(before: &str, after: &str) -> bool {
    let hour = before.chars().rev().take_while(|&c| in_word(c) || c == '.').take(3).collect::<Vec<_>>();
    let minute = after.chars().take_while(char::is_ascii_digit).take(3);
    (1..=2).contains(&hour.len()) && hour.iter().all(char::is_ascii_digit) && minute.count() == 2
}
