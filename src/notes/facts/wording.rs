//! Decides a fact's state from the values that the notes mention.

use super::{Finding, State, cite};
use crate::pattern::{Case, Pattern};

pub(super) fn assess<'a>(
    current: &Pattern,
    outdated: Option<&Pattern>,
    texts: impl Iterator<Item = (&'a str, &'a str)>,
) -> Finding {
    let (mut new, mut old) = (Vec::new(), Vec::new());
    for (path, text) in texts {
        new.extend(current.find_all(text, Case::Ignore).map(|range| (path, text, range)));
        old.extend(outdated.iter().flat_map(|old| old.find_all(text, Case::Ignore)).map(|range| (path, text, range)));
    }
    let state = match (new.is_empty(), old.is_empty()) {
        (true, true) => State::Lost,
        (true, false) => State::Stale,
        (false, true) => State::Replaced,
        (false, false) => State::Unclear,
    };
    Finding { state, lines: cite(new.into_iter().chain(old)) }
}
