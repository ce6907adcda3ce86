//! Removes known values: a key that its provider repeats, and the paths of this machine.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::path::Path;

use super::escaped;

/// Where a provider may have repeated its key. The number is the length of the shortest key that is hidden there.
#[derive(Clone, Copy)]
pub enum KeyIn {
    Error = 4,
    Reply = 12,
}

/// A short key is left alone, since it may be a placeholder such as `ollama`, which a reply can hold by chance.
pub fn hide_key<'a>(text: &'a str, key: Option<&str>, place: KeyIn) -> Cow<'a, str> {
    match key {
        Some(key) if key.len() >= place as usize && text.contains(key) => text.replace(key, "[key]").into(),
        _ => text.into(),
    }
}

/// The folders of this machine, each with what stands for it.
#[derive(Clone, Debug, Default)]
pub struct Folders {
    /// Longest first, so that a folder is replaced before its parent.
    replacements: Vec<(String, String)>,
}

impl Folders {
    /// A folder at the top, such as `/root`, is replaced only before a `/`: alone it may be any word.
    pub fn with(self, folder: &Path, name: &str) -> Self {
        match (folder.components().count(), folder.to_str()) {
            (2, Some(folder)) => self.replacing(&format!("{folder}/"), &format!("{name}/")),
            (3.., Some(folder)) => self.replacing(folder, name),
            _ => self,
        }
    }

    fn replacing(mut self, text: &str, replacement: &str) -> Self {
        self.replacements.extend([text.to_owned(), escaped(text)].map(|text| (text, replacement.to_owned())));
        self.replacements.sort_by_key(|(text, _)| Reverse(text.len()));
        self.replacements.dedup();
        self
    }

    /// Works on plain text and on JSON alike.
    pub fn replace<'a>(&self, text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        self.replacements.iter().fold(text.into(), |text, (found, replacement)| {
            if text.contains(found) { text.replace(found, replacement).into() } else { text }
        })
    }
}
