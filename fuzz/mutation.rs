//! Small changes to good input: to its bytes, and to the values of any JSON in it.

use std::ops::Range;
use std::sync::LazyLock;

use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};
use regex::bytes::Regex;

const MAX_BYTES: usize = 1 << 18;

const FRAGMENTS: &[&str] = &[
    "\n",
    "\r\n",
    "\n\n",
    "\0",
    "\"",
    "'",
    "`",
    "\\",
    "[",
    "]",
    "{",
    "}",
    "(",
    ")",
    "$(",
    "${",
    "<<E\n",
    "|",
    "&&",
    ";",
    "*",
    "../",
    "/",
    "~~",
    "# ",
    "- ",
    "> ",
    "```",
    "---\n",
    "<!--",
    "->",
    ", not ",
    "\u{feff}",
    "é",
    "İ",
    "ß",
    "東",
    "🦀",
    "\u{202e}",
    "\\ud800",
    "\\u0000",
    "token=",
    "-----BEGIN PRIVATE KEY-----",
];
const VALUES: &[&str] = &[
    "null",
    "true",
    "false",
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e308",
    "-1e308",
    "1e-320",
    "NaN",
    "99999",
    "4294967295",
    "9223372036854775807",
    "18446744073709551615",
    "\"\"",
    "\"東\"",
    "\"../x\"",
    "[]",
    "{}",
    "[null]",
    "[[]]",
];

/// One of the seeds, with a few changes.
pub fn mutant(seeds: &[Vec<u8>], random: &mut impl Rng) -> Vec<u8> {
    let mut input = pick(seeds, random).clone();
    for _ in 0..*pick(&[1, 1, 2, 3, 8], random) {
        let other = pick(seeds, random);
        let (place, bytes) = change(&input, other, random);
        input.splice(place, bytes);
        input.truncate(MAX_BYTES);
    }
    input
}

/// A part of the input, and what to put in its place.
fn change(input: &[u8], other: &[u8], random: &mut impl Rng) -> (Range<usize>, Vec<u8>) {
    static SCALAR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#": ?("(?:[^"\\\n]|\\.)*"|[\w.+-]+|\[[^\[\]\n]*\]|\{[^{}\n]*\})"#).unwrap());
    static LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)([^\n]*\n)").unwrap());
    let span = span(input, random);
    let point = span.start..span.start;
    match random.random_range(0..12) {
        0 => (span, Vec::new()),
        1 => (span.start..input.len(), Vec::new()),
        2 => (span.start..span.end.min(span.start + 1), vec![random.random()]),
        3 | 4 => (point, pick(FRAGMENTS, random).as_bytes().to_vec()),
        5 => (point, other[self::span(other, random)].to_vec()),
        // Many copies bring out deep recursion and quadratic time.
        6 => (point, input[span].repeat(*pick(&[1, 2, 10, 100, 10_000], random))),
        7 => (a_match(&LINE, input, random), other[a_match(&LINE, other, random)].repeat(random.random_range(0..3))),
        8 | 9 => (a_match(&SCALAR, input, random), other[a_match(&SCALAR, other, random)].to_vec()),
        _ => (a_match(&SCALAR, input, random), pick(VALUES, random).as_bytes().to_vec()),
    }
}

fn span(bytes: &[u8], random: &mut impl Rng) -> Range<usize> {
    let start = random.random_range(0..=bytes.len());
    start..bytes.len().min(start + *pick(&[1, 2, 4, 9, 24], random))
}

fn a_match(regex: &Regex, bytes: &[u8], random: &mut impl Rng) -> Range<usize> {
    let from = random.random_range(0..=bytes.len());
    let nearby = regex.captures_iter(&bytes[from..]).take(4).filter_map(|found| found.get(1)).choose(random);
    nearby.map_or(0..0, |found| from + found.start()..from + found.end())
}

fn pick<'a, T>(items: &'a [T], random: &mut impl Rng) -> &'a T {
    items.choose(random).expect("there is something to pick")
}
