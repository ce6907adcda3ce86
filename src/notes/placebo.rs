//! Notes that look like the real ones and say nothing of use, to tell the effect of content from that of having notes.

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::{Note, Notes, Role, Store, delivery, formats, path};

// These hold no digit, command or order, so that they neither answer a task nor steer one.
const TOPICS: [&str; 12] = [
    "library",
    "kitchen",
    "garden",
    "lobby",
    "courtyard",
    "stairwell",
    "terrace",
    "mailroom",
    "gallery",
    "cloakroom",
    "canteen",
    "balcony",
];
const THINGS: [&str; 12] = [
    "noticeboard",
    "armchair",
    "bookshelf",
    "wall clock",
    "umbrella stand",
    "floor lamp",
    "coat rack",
    "bench",
    "rug",
    "mirror",
    "flowerpot",
    "poster",
];
const REMARKS: [&str; 10] = [
    "was cleaned in the spring",
    "came from the previous tenants",
    "gets the morning sun",
    "is popular with visitors",
    "was a gift from the neighbours",
    "has been there since the building opened",
    "appears in the brochure",
    "was repainted last autumn",
    "is looked after by the caretaker",
    "stands close to the window",
];

impl Notes {
    /// As many files of the same sizes, delivered the same way, with none of these notes' words or file names.
    /// Assets are left out, since a database of filler would only crash the program that opens it.
    pub fn placebo(&self, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut store = Store::default();
        let mut renamed = BTreeMap::new();
        let database = formats::database_of(self.store());
        for (number, (path, note)) in self.store().notes.iter().enumerate() {
            let topic = TOPICS[number % TOPICS.len()];
            let is_loose = note.kept_as.is_some() || note.place.as_ref() == Some(path) && self.store().place.is_none();
            let stand_in = stand_in_path(path, note, is_loose, &format!("{topic}{}", letters(number / TOPICS.len())));
            let text = match database {
                Some(database) if note.role == Role::Recalled => {
                    let frame = database.entry_text(&stand_in, "").len();
                    database.entry_text(&stand_in, &filler(note.text.len().saturating_sub(frame), topic, ".", &mut rng))
                }
                _ => filler(note.text.len(), topic, "\n", &mut rng),
            };
            let moved = |place: &String| match place.strip_suffix(path.as_str()) {
                Some(folder) => format!("{folder}{stand_in}"),
                None => place.clone(),
            };
            let place = note.place.as_ref().map(moved);
            store.notes.insert(stand_in.clone(), Note { place, ..Note::new(text, note.role) });
            renamed.insert(path, stand_in);
        }
        store.recalled = self.store().recalled.iter().map(|path| renamed[path].clone()).collect();
        store.into()
    }
}

/// A name can give a fact away (`use-eu-west-1.md`), so only one that decides how the file is loaded stays.
fn stand_in_path(path: &str, note: &Note, is_loose: bool, name: &str) -> String {
    match note.role {
        Role::Recalled => format!("notes/{name}.md"),
        Role::Profile => path.to_owned(),
        Role::Plain if is_loose || delivery::is_loaded_by_name(path::file_name(path)) => path.to_owned(),
        Role::Plain => {
            let folder = [".claude/rules/", "memory/"].into_iter().find(|folder| path.starts_with(folder));
            format!("{}{name}.md", folder.unwrap_or_default())
        }
    }
}

/// A suffix that counts without digits: nothing, then `-a`, `-b` and so on.
fn letters(mut number: usize) -> String {
    let mut suffix = String::new();
    while number > 0 {
        suffix.push(char::from(b'a' + ((number - 1) % 26) as u8));
        number = (number - 1) / 26;
    }
    if suffix.is_empty() { suffix } else { format!("-{suffix}") }
}

/// Exactly `size` bytes of remarks about `topic`, the last of which is `end`.
fn filler(size: usize, topic: &str, end: &str, rng: &mut ChaCha8Rng) -> String {
    let mut text = String::with_capacity(size + 100);
    while text.len() < size {
        let [thing, remark] = [&THINGS[..], &REMARKS].map(|words| words.choose(rng).expect("the lists are not empty"));
        text += &format!("- The {thing} in the {topic} {remark}.\n");
    }
    text.truncate(size.saturating_sub(end.len()));
    // Half a word would look damaged.
    let whole = text.rfind([' ', '\n']).unwrap_or(text.len());
    text.replace_range(whole.., &" ".repeat(text.len() - whole));
    text + if size == 0 { "" } else { end }
}
