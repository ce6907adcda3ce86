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

use super::mask::{by_shape, certain, merged, replace, spare};
use super::plain::Plain;
use crate::pattern::Pattern;

const OPENING: &str = "[masked:";
static MASKED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[masked:[0-9a-f]{8}\]").unwrap());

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
            Arc::make_mut(&mut self.0).by_mask.insert(mask_of(written), written.to_owned());
            if is_distinctive(&plain.text[found.clone()]) && !written.contains('\\') {
                self.add(&plain.text[found]);
            }
        }
        // A mention with a colour code inside it is put back with that code.
        if plain.text != json {
            let mentions = self.finder().into_iter().flat_map(|finder| finder.find(&plain.text, false));
            let written: Vec<_> = mentions.map(|found| &json[plain.origin(found)]).collect();
            Arc::make_mut(&mut self.0).by_mask.extend(written.into_iter().map(|key| (mask_of(key), key.to_owned())));
        }
    }

    /// Lets this value be put back, and masks nothing more.
    pub fn remember(&mut self, value: &str) {
        let written = escaped(value);
        Arc::make_mut(&mut self.0).by_mask.insert(mask_of(&written), written);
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
        let plain = Plain::of(text);
        let is_known = |found: &Range<usize>| self.0.by_mask.contains_key(&mask_of(&text[plain.origin(found.clone())]));
        let shaped = if self.0.by_mask.is_empty() { Vec::new() } else { merged(by_shape(&plain.text)) };
        let mentions = self.finder().into_iter().flat_map(|finder| finder.find(&plain.text, false));
        let found = shaped.into_iter().filter(is_known).chain(mentions).chain(certain(&plain.text));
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

/// Whether a value is unlike ordinary words and numbers. Masking "postgres" everywhere would garble a run.
pub fn is_distinctive(value: &str) -> bool {
    let is_word = value.chars().all(char::is_alphabetic) || value.chars().all(|c| c.is_ascii_digit() || c == '.');
    value.len() >= if is_word { 20 } else { FEWEST_BYTES }
}

fn mask_of(written: &str) -> String {
    format!("{OPENING}{:08x}]", Digest::of([written]).seed() as u32)
}

fn escaped(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    json[1..json.len() - 1].to_owned()
}

/// Finds keys by both of their ends.
#[derive(Clone, Debug)]
struct Finder {
    keys: Vec<String>,
    /// The head of each key, then its tail.
    ends: AhoCorasick,
}

impl Finder {
    fn new(mut keys: Vec<String>) -> Option<Self> {
        keys.retain(|key| key.len() >= FEWEST_BYTES);
        keys.sort_unstable();
        keys.dedup();
        keys.first()?;
        let ends = keys.iter().map(String::as_bytes).flat_map(|key| {
            let length = key.len().min(END_BYTES);
            [&key[..length], &key[key.len() - length..]]
        });
        Some(Self { ends: AhoCorasick::new(ends).ok()?, keys })
    }

    fn find<'a>(&'a self, text: &'a str, in_part: bool) -> impl Iterator<Item = Range<usize>> + 'a {
        let shared = |one: &mut dyn Iterator<Item = char>, other: &mut dyn Iterator<Item = char>| {
            one.zip(other).take_while(|(one, other)| one == other).map(|(c, _)| c.len_utf8()).sum::<usize>()
        };
        self.ends.find_overlapping_iter(text).filter_map(move |end| {
            let key = &self.keys[end.pattern().as_usize() / 2];
            let found = match end.pattern().as_usize() % 2 {
                0 => end.start()..end.start() + shared(&mut text.get(end.start()..)?.chars(), &mut key.chars()),
                _ => end.end() - shared(&mut text.get(..end.end())?.chars().rev(), &mut key.chars().rev())..end.end(),
            };
            // Part of a key is masked only if it is one word, so that no escape is cut and no URL's host is lost.
            let is_part = in_part && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_+=.".contains(c));
            // In JSON, a match must not begin inside an escape, nor be the name of a field.
            let splits_json = text[..found.start].ends_with('\\') && !text[..found.start].ends_with("\\\\")
                || text[found.end..].starts_with("\":") && key.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            ((found.len() == key.len() || is_part) && !splits_json).then_some(found)
        })
    }
}
