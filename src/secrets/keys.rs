//! Masking that can be undone by whoever has the keys, for what a run saves and reads back.
//!
//! A key becomes `[masked:TAG]`, where the tag is a short fingerprint of it. The same rules serve text and raw JSON.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use dreamcheck_sandbox::Digest;
use itertools::Itertools;
use regex::{Captures, Regex};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::escaped;
use super::mask::{by_shape, certain, merged, replace, spare};
use super::plain::Plain;
use crate::pattern::Pattern;

const OPENING: &str = "[masked:";
static MASKED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[masked:[0-9a-f]{8}\]").unwrap());
/// What marks a value as an example of a key.
static EXAMPLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i-u)your[_-]|example|xxxxx|changeme|[_-]here$").unwrap());

/// A shorter key is masked only after its name, since it could be anything.
const FEWEST_BYTES: usize = 8;
/// A key that a quotation cut short is known by this many of its first or last bytes.
const END_BYTES: usize = 16;

/// The keys that are known, as JSON spells them. Clones are cheap.
#[derive(Clone, Debug, Default)]
pub struct Keys(Arc<Known>);

#[derive(Clone, Debug, Default)]
struct Known {
    by_mask: HashMap<String, String>,
    /// Those that are masked wherever they stand, and not only after a name.
    distinctive: Vec<String>,
    finder: OnceLock<Option<Finder>>,
    /// What a suite plants to test a review is no key.
    planted: Vec<Pattern>,
}

impl Keys {
    pub fn sparing(planted: Vec<Pattern>) -> Self {
        Self(Arc::new(Known { planted, ..Known::default() }))
    }

    /// Masks this value wherever it stands.
    pub fn add(&mut self, key: &str) {
        self.remember(key);
        let known = Arc::make_mut(&mut self.0);
        // A quote could only match JSON's own, so a key that has one is looked for as JSON spells it.
        known
            .distinctive
            .extend([escaped(key)].into_iter().chain((!key.contains(['"', '\\'])).then(|| key.to_owned())));
        known.finder.take();
    }

    /// Adds whatever has the shape of a key in this text.
    pub fn add_those_in(&mut self, text: &str) {
        let json = serde_json::Value::from(text).to_string();
        let plain = Plain::of(&json);
        for found in merged(by_shape(&plain.text)) {
            let written = &json[plain.origin(found.clone())];
            self.remember_written(written);
            if is_distinctive(&plain.text[found.clone()]) && !written.contains('\\') {
                self.add(&plain.text[found]);
            }
        }
        // A mention with a colour code inside it is put back with that code.
        if plain.text != json {
            let mentions = self.finder().into_iter().flat_map(|finder| finder.find(&plain.text, false));
            let written: Vec<_> = mentions.map(|found| &json[plain.origin(found)]).collect();
            written.into_iter().for_each(|key| self.remember_written(key));
        }
    }

    /// Lets this value be put back, and masks nothing more.
    pub fn remember(&mut self, value: &str) {
        self.remember_written(&escaped(value));
    }

    fn remember_written(&mut self, written: &str) {
        Arc::make_mut(&mut self.0).by_mask.insert(mask_of(written), written.to_owned());
    }

    /// Masks the known keys, all that has the shape of one, and every other mention of those.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let plain = Plain::of(text);
        let shaped = merged(by_shape(&plain.text));
        let values = shaped.iter().map(|found| &plain.text[found.clone()]).filter(|value| is_distinctive(value));
        let seen_here = Finder::new(values.map(str::to_owned).collect());
        let mentions = self.finder().into_iter().chain(&seen_here).flat_map(|finder| finder.find(&plain.text, true));
        let found = merged(mentions.chain(shaped));
        replace(text, &plain, spare(&plain.text, found, &self.0.planted), mask_of)
    }

    /// Masks only what can be put back, and what can be nothing but a key. This is for text that must come back whole.
    pub fn mask_known<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_each(text, false)
    }

    /// As [`Self::mask_known`], and also the keys that a review has written, which nobody can put back.
    pub fn mask_notes<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_each(text, true)
    }

    fn mask_each<'a>(&self, text: &'a str, with_new: bool) -> Cow<'a, str> {
        let plain = Plain::of(text);
        let is_known = |found: &Range<usize>| self.0.by_mask.contains_key(&mask_of(&text[plain.origin(found.clone())]));
        let is_real = |found: &Range<usize>| !EXAMPLE.is_match(&plain.text[found.clone()]);
        let is_new = |found: &Range<usize>| with_new && is_real(found) && is_distinctive(&plain.text[found.clone()]);
        let shaped = if with_new || !self.0.by_mask.is_empty() { merged(by_shape(&plain.text)) } else { Vec::new() };
        let mentions = self.finder().into_iter().flat_map(|finder| finder.find(&plain.text, false));
        let shaped = shaped.into_iter().filter(|found| is_known(found) || is_new(found));
        let found = shaped.chain(mentions).chain(certain(&plain.text).filter(is_real));
        // Keys that overlap are not joined, since nobody would know the whole.
        let mut found: Vec<_> = found.sorted_by_key(|found| (found.start, Reverse(found.end))).collect();
        found.dedup_by(|next, kept| next.start < kept.end);
        replace(text, &plain, spare(&plain.text, found, &self.0.planted), mask_of)
    }

    /// Whether a file that is not text holds a key. It cannot be masked without damage.
    pub fn are_in(&self, bytes: &[u8]) -> bool {
        let text = String::from_utf8_lossy(bytes);
        self.mask_known(&text) != text
    }

    /// A value that was read from a log, with each known key put back.
    pub fn unmask<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        let json = serde_json::to_string(&value).unwrap_or_default();
        let key = |mask: &Captures<'_>| self.0.by_mask.get(&mask[0]).map_or(&mask[0], String::as_str).to_owned();
        match MASKED.replace_all(&json, key) {
            Cow::Owned(unmasked) => serde_json::from_str(&unmasked).unwrap_or(value),
            Cow::Borrowed(_) => value,
        }
    }

    fn finder(&self) -> Option<&Finder> {
        self.0.finder.get_or_init(|| Finder::new(self.0.distinctive.clone())).as_ref()
    }
}

/// Whether a key in this text is still masked.
pub fn holds_a_mask(text: &str) -> bool {
    text.contains(OPENING) && MASKED.is_match(text)
}

/// The text with masks that nobody can undo.
pub fn without_tags(text: &str) -> Cow<'_, str> {
    MASKED.replace_all(text, "[masked]")
}

/// Whether a value is unlike ordinary words, numbers and dates. Masking "postgres" everywhere would garble a run.
pub fn is_distinctive(value: &str) -> bool {
    let is_number = value.chars().all(|c| c.is_ascii_digit() || ".-:".contains(c));
    let is_word = is_number || value.chars().all(char::is_alphabetic);
    value.len() >= if is_word { 20 } else { FEWEST_BYTES }
}

fn mask_of(written: &str) -> String {
    format!("{OPENING}{:08x}]", Digest::of([written]).seed() as u32)
}

/// Finds keys whole, and by either end.
#[derive(Clone, Debug)]
struct Finder {
    keys: Vec<String>,
    /// What each pattern is of which key. Keys that end alike share a pattern, so that many tokens stay fast.
    parts: Vec<(Part, usize)>,
    patterns: AhoCorasick,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Part {
    Whole,
    Head,
    Tail,
}

impl Part {
    fn of(self, key: &str) -> &str {
        match self {
            Self::Whole => key,
            Self::Head => &key[..END_BYTES],
            Self::Tail => &key[key.len() - END_BYTES..],
        }
    }
}

impl Finder {
    fn new(mut keys: Vec<String>) -> Option<Self> {
        keys.retain(|key| key.len() >= FEWEST_BYTES);
        keys.sort_unstable();
        keys.dedup();
        keys.first()?;
        let parts = (0..keys.len()).flat_map(|key| [Part::Whole, Part::Head, Part::Tail].map(|part| (part, key)));
        // Part of a key is masked only if it is one word, so that no escape is cut and no URL's host is lost.
        let has_ends =
            |key: &str| key.len() > END_BYTES && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_+=.".contains(c));
        let parts = parts.filter(|&(part, key)| part == Part::Whole || has_ends(&keys[key]));
        let parts: Vec<_> = parts.unique_by(|&(part, key)| (part, part.of(&keys[key]))).collect();
        let patterns = AhoCorasick::new(parts.iter().map(|&(part, key)| part.of(&keys[key]))).ok()?;
        Some(Self { keys, parts, patterns })
    }

    fn find<'a>(&'a self, text: &'a str, in_part: bool) -> impl Iterator<Item = Range<usize>> + 'a {
        fn shared(one: impl Iterator<Item = u8>, other: impl Iterator<Item = u8>) -> usize {
            one.zip(other).take_while(|(one, other)| one == other).count()
        }
        self.patterns.find_overlapping_iter(text).filter_map(move |found| {
            let (part, key) = self.parts[found.pattern().as_usize()];
            let (key, Range { start, end }) = (&self.keys[key], found.range());
            let found = match part {
                Part::Whole => start..end,
                _ if !in_part => return None,
                // Of the keys that begin alike, the one that shares the most with the text sorts next to it.
                Part::Head => {
                    let next = self.keys.partition_point(|key| key.as_str() < &text[start..]);
                    let nearest = self.keys[next.saturating_sub(1)..].iter().take(2);
                    start
                        ..text.floor_char_boundary(
                            start + nearest.map(|key| shared(text[start..].bytes(), key.bytes())).max()?,
                        )
                }
                Part::Tail => end - shared(text[..end].bytes().rev(), key.bytes().rev())..end,
            };
            // In JSON, a match must not begin inside an escape, nor be the name of a field.
            let splits_json = text[..found.start].ends_with('\\') && !text[..found.start].ends_with("\\\\")
                || text[found.end..].starts_with("\":") && key.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            (!splits_json).then_some(found)
        })
    }
}
