//! Some programs log what was said as a message, as an event, or as both in either order.

use std::collections::HashMap;

use crate::transcript::Event;
use crate::transcript::builder::Builder;

const COMPARED_CHARACTERS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum RowOrigin {
    Message,
    Event,
}

#[derive(Default)]
pub struct Mirror {
    /// How many copies have no twin yet. The key is their origin, whether the user spoke, and their opening words.
    unpaired: HashMap<(RowOrigin, bool, String), usize>,
}

impl Mirror {
    /// Drops the events from `start` on if a row of the other origin has said the same.
    pub fn drop_second_copy(&mut self, out: &mut Builder, start: usize, origin: RowOrigin) {
        let Some((from_user, text)) = out.events()[start..].iter().find_map(speech) else { return };
        let words = opening_words(text);
        let other = if origin == RowOrigin::Message { RowOrigin::Event } else { RowOrigin::Message };
        if let Some(waiting @ 1..) = self.unpaired.get_mut(&(other, from_user, words.clone())) {
            *waiting -= 1;
            out.drop_repeated(start);
        } else {
            *self.unpaired.entry((origin, from_user, words)).or_default() += 1;
        }
    }
}

fn speech(event: &Event) -> Option<(bool, &str)> {
    match event {
        Event::User(text) => Some((true, text)),
        Event::Assistant(text) => Some((false, text)),
        Event::Aside(_, event) => speech(event),
        _ => None,
    }
}

/// The start of a text without image and citation markup, since only one of the two copies may have that.
fn opening_words(text: &str) -> String {
    let is_image = |line: &str| ["[image]", "<image", "</image"].iter().any(|mark| line.starts_with(mark));
    let words = text.split("<oai-mem-citation>").next().unwrap_or_default().lines().filter(|line| !is_image(line));
    words.flat_map(str::chars).filter(|c| !c.is_whitespace()).take(COMPARED_CHARACTERS).collect()
}
