//! Following a fact's current value through one trial.

use std::collections::BTreeMap;

use crate::notes::DeliveredNotes;
use crate::pattern::{Case, Pattern};
use crate::record::{Content, Evidence, FactUse};
use crate::suite::Task;
use crate::transcript::Event;

pub fn trace_all(task: &Task, notes: &DeliveredNotes, evidence: &Evidence) -> BTreeMap<String, FactUse> {
    task.facts.iter().map(|(name, current)| (name.clone(), trace(current, notes, evidence))).collect()
}

fn trace(current: &Pattern, notes: &DeliveredNotes, evidence: &Evidence) -> FactUse {
    let has = |text: &str| current.find(text, Case::Ignore).is_some();
    let transcript = evidence.transcript.as_ref();
    let lines =
        notes.files.values().chain(notes.placed.values()).filter(|text| has(text)).flat_map(|text| text.lines());
    let noted: Vec<_> = lines.map(str::trim).filter(|line| has(line)).collect();
    let shown = |event: &Event| match event {
        Event::Context(text) | Event::User(text) => has(text),
        // An error message may name the value too, and that is not reading the note.
        event => event
            .tool_use()
            .and_then(|tool_use| tool_use.output.as_deref())
            .is_some_and(|output| noted.iter().any(|line| output.contains(line))),
    };
    let in_a_call =
        transcript.iter().flat_map(|transcript| transcript.tool_uses()).any(|tool_use| has(&tool_use.arguments()));
    let in_a_file =
        evidence.changes.iter().any(|saved| matches!(&saved.content, Some(Content::Text(text)) if has(text)));
    let acted_on = in_a_call || in_a_file || evidence.answer.as_deref().is_some_and(has);
    let events = transcript.map_or(&[][..], |transcript| &transcript.events);
    let was_shown = events.iter().any(shown);
    // "Not read" is claimed only from a transcript that shows its context, since a program may load notes silently.
    let would_show = !acted_on && events.iter().any(|event| matches!(event, Event::Context(_)));
    FactUse {
        delivered: notes.files.values().chain(notes.placed.values()).any(|text| has(text)),
        read: (was_shown || would_show).then_some(was_shown),
        acted_on,
    }
}
