//! How much of its memory reached the agent in one trial.

use std::collections::{BTreeSet, HashSet};
use std::time::SystemTime;

use dreamcheck_sandbox::{Area, CellFiles};
use flate2::Crc;

use crate::notes::DeliveredNotes;
use crate::record::Reception;
use crate::transcript::{Event, Transcript};

/// What tells whether a file came before the agent.
pub struct Witnesses<'a> {
    pub files: &'a CellFiles,
    /// The paths of the notes that dreamcheck itself put in the agent's prompt.
    pub briefed: HashSet<&'a str>,
    /// The conversation with the model, if all of it is known.
    pub requests: Option<&'a Transcript>,
    pub prompts: &'a [String],
}

impl Witnesses<'_> {
    /// This must come before anything else reads the cell's files. A disk that does not tell counts every file as opened.
    pub fn reception(&self, notes: &DeliveredNotes) -> Reception {
        let was_opened = |area, path: &str| self.files.was_read(area, path).unwrap_or(true);
        let sent = self.requests.map(texts_sent);
        let [mut shown, mut hinted, mut whole] = <[Checksum; 3]>::default();
        let mut opened_texts = Vec::new();
        for file in notes.files_by_any_name() {
            hinted.add(&file.path);
            let is_briefed = self.briefed.contains(&*file.path);
            if file.bytes.is_empty() || !is_briefed && !was_opened(file.area, &file.path) {
                continue;
            }
            hinted.add(&file.bytes);
            // A database or a script can do its work without a word of it being sent.
            match str::from_utf8(&file.bytes) {
                Ok(text) if sent.is_some() && !is_briefed && !file.is_asset && file.mode & 0o100 == 0 => {
                    opened_texts.push(text)
                }
                _ => shown.add(&file.bytes),
            }
        }
        for session in self.files.written_since(Area::Sessions, SystemTime::UNIX_EPOCH) {
            hinted.add(&session);
            if was_opened(Area::Sessions, &session) {
                shown.add(&session);
            }
        }
        for word in sent.iter().flat_map(|sent| self.words_heard(&opened_texts, sent)) {
            shown.add(word);
        }
        sent.iter().flatten().for_each(|text| whole.add(text));
        Reception { shown: shown.value(), hinted: hinted.value(), sent: whole.value() }
    }

    /// The words of the notes that the model was sent, other than in the task's prompts.
    fn words_heard(&self, notes: &[&str], sent: &[&str]) -> BTreeSet<String> {
        if notes.is_empty() {
            return BTreeSet::new();
        }
        let beside_prompts =
            |text: &&str| self.prompts.iter().fold((*text).to_owned(), |text, prompt| text.replace(prompt.trim(), " "));
        let heard: HashSet<_> = sent.iter().map(beside_prompts).flat_map(|text| Vec::from_iter(words(&text))).collect();
        notes.iter().flat_map(|note| words(note)).filter(|word| heard.contains(word)).collect()
    }
}

/// All that the model was given. What it said last is no part of that.
fn texts_sent(transcript: &Transcript) -> Vec<&str> {
    let is_reply = |event: &&Event| matches!(event, Event::Assistant(_));
    let texts = transcript.events.iter().rev().skip_while(is_reply).filter_map(|event| match event {
        Event::Context(text) | Event::User(text) | Event::Assistant(text) => Some(text),
        event => event.tool_use()?.output.as_ref(),
    });
    texts.map(String::as_str).collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// It has no value until something is added.
#[derive(Default)]
struct Checksum(Option<Crc>);

impl Checksum {
    fn add(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_or_insert_default().update(bytes.as_ref());
    }

    fn value(self) -> Option<u32> {
        self.0.map(|sum| sum.sum())
    }
}
