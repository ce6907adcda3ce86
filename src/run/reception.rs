//! How much of its memory reached the agent in one trial.

use std::collections::HashSet;

use dreamcheck_sandbox::CellFiles;
use flate2::Crc;

use crate::notes::{DeliveredFile, DeliveredNotes};
use crate::record::Reception;
use crate::transcript::{Event, Transcript};

/// A shorter word tells nothing of where it came from, unless it has a digit.
const SHORTEST_WORD: usize = 4;

/// What tells whether a file came before the agent.
pub struct Witnesses<'a> {
    pub files: &'a CellFiles,
    /// The paths of the notes that dreamcheck itself put in the agent's prompt.
    pub briefed: HashSet<&'a str>,
    /// All that a program said to its model, if that went through the gateway.
    pub requests: Option<&'a Transcript>,
    /// The task's prompts, whose words are no sign of a note.
    pub asked: &'a str,
}

impl Witnesses<'_> {
    /// This must come before anything else reads the cell's files. A disk that does not tell counts every file as opened.
    pub fn reception(&self, notes: &DeliveredNotes) -> Reception {
        let heard = self.requests.map(|requests| self.words_sent(requests));
        let is_heard = |file: &DeliveredFile| match (&heard, str::from_utf8(&file.bytes)) {
            (Some(heard), Ok(text)) if !file.is_asset => {
                words(text).next().is_none() || words(text).any(|word| heard.contains(&word))
            }
            _ => true,
        };
        let (mut shown, mut hinted) = (None, None);
        for file in notes.all_files() {
            add(&mut hinted, &[file.path.as_bytes()]);
            let was_opened = || self.files.was_read(file.area, &file.path).unwrap_or(true);
            let is_briefed = self.briefed.contains(&*file.path);
            if !file.bytes.is_empty() && (is_briefed || was_opened()) {
                let reached = if is_briefed || is_heard(file) { &mut shown } else { &mut hinted };
                add(reached, &[file.path.as_bytes(), &file.bytes]);
            }
        }
        Reception { shown: shown.map(|sum| sum.sum()), hinted: hinted.map(|sum| sum.sum()) }
    }

    fn words_sent(&self, requests: &Transcript) -> HashSet<String> {
        let texts = requests.events.iter().filter_map(|event| match event {
            Event::Context(text) | Event::User(text) => Some(text),
            event => event.tool_use()?.output.as_ref(),
        });
        let asked: HashSet<_> = words(self.asked).collect();
        texts.flat_map(|text| words(text)).filter(|word| !asked.contains(word)).collect()
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let is_telling = |word: &&str| word.len() >= SHORTEST_WORD || word.contains(char::is_numeric);
    text.split(|c: char| !c.is_alphanumeric()).filter(is_telling).map(str::to_lowercase)
}

fn add(sum: &mut Option<Crc>, parts: &[&[u8]]) {
    let sum = sum.get_or_insert_default();
    parts.iter().for_each(|part| sum.update(part));
}
