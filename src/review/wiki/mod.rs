//! The `wiki` review: analyzers edit the notes in parallel, one session each, and then one organizer tidies them.

mod editor;

use std::sync::{Mutex, OnceLock};

use futures_util::{StreamExt, stream};

use self::editor::Editor;
use super::excerpt::Excerpt;
use super::pages::{pages, pieces};
use super::{LEAST_ROOM, Reading, ReviewError, ReviewRequest, room};
use crate::agent::converse;
use crate::halt::Halt;
use crate::model::{Conversation, Model, Reuse, Turn};
use crate::notes::Notes;
use crate::record::{Ending, Proposal, SnapshotContent};
use crate::text;
use crate::transcript::Session;

const ANALYZER: &str = include_str!("../prompts/wiki-analyzer.md");
const ORGANIZER: &str = include_str!("../prompts/wiki-organizer.md");
const DEFAULT_ANALYZERS: usize = 20;
const MAX_TURNS: u32 = 40;

pub(super) async fn review(
    request: ReviewRequest<'_>,
    prompt: Option<&str>,
    analyzers: Option<usize>,
) -> Result<SnapshotContent, ReviewError> {
    let model = request.reviewer()?;
    let instructions = prompt.unwrap_or(ANALYZER).trim();
    let draft = Mutex::new(SnapshotContent::from(request.notes.clone()));
    let wiki =
        Wiki { request, model, instructions, room: room(model, instructions.len()), draft, halt: OnceLock::new() };

    let work: Vec<_> = request.sessions.iter().zip(1..).map(|(session, lane)| wiki.analyze(session, lane)).collect();
    // Every analyzer runs to its end, so that no request is dropped before it is charged.
    let results: Vec<_> =
        stream::iter(work).buffer_unordered(analyzers.unwrap_or(DEFAULT_ANALYZERS).max(1)).collect().await;
    let mut endings = results.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    let has_edits = wiki.draft.lock().expect("an edit does not panic").proposals.iter().any(Proposal::is_applied);
    let any_read = has_edits || endings.iter().any(|(_, ending)| *ending == Ending::Finished);
    if any_read {
        endings.push(("the organizer".into(), wiki.organize().await?));
    }
    if endings.iter().any(|(_, ending)| *ending == Ending::OutOfTime) {
        return Err(ReviewError::Failed(Ending::OutOfTime.to_string()));
    }

    let unfinished = endings.iter().filter(|(_, ending)| *ending != Ending::Finished);
    let unread = unfinished.map(|(who, ending)| format!("{who}: {ending}")).collect();
    let mut reviewed = wiki.draft.into_inner().expect("an edit does not panic");
    reviewed.open_questions = conflicts(&reviewed.notes);
    Reading { reviewed, unread, any_read }.conclude(request.notes)
}

struct Wiki<'a> {
    request: ReviewRequest<'a>,
    model: &'a Model,
    /// The analyzers' system prompt.
    instructions: &'a str,
    room: usize,
    draft: Mutex<SnapshotContent>,
    /// Once one analyzer is halted the review is void, so no other starts.
    halt: OnceLock<Halt>,
}

/// What came of one editor's conversation.
enum Pass {
    Ended(Ending),
    /// It overflowed the model's context, and is worth trying again in this much room.
    TooLong(usize),
}

impl Wiki<'_> {
    /// The parts of one session go in order, since a later one may correct an earlier one.
    async fn analyze(&self, session: &Session, lane: u64) -> Result<Vec<(String, Ending)>, Halt> {
        let (mut endings, mut room, mut bytes_read) = (Vec::new(), self.room, 0);
        'split: loop {
            let mut end = 0;
            // Half of the room stays free for what an analyzer reads and writes.
            for part in Excerpt::split(session, room / 3) {
                end += part.text.len();
                if end <= bytes_read {
                    continue;
                }
                match self.edit(Some(part), room, lane).await? {
                    Pass::Ended(ending) => endings.push((part.name(), ending)),
                    Pass::TooLong(less) => {
                        room = less;
                        continue 'split;
                    }
                }
                bytes_read = end;
            }
            return Ok(endings);
        }
    }

    async fn organize(&self) -> Result<Ending, Halt> {
        let mut room = self.room;
        loop {
            match self.edit(None, room, 0).await? {
                Pass::Ended(ending) => return Ok(ending),
                Pass::TooLong(less) => room = less,
            }
        }
    }

    /// One editor's conversation: an analyzer's if there is an excerpt, or else the organizer's.
    async fn edit(&self, excerpt: Option<Excerpt<'_>>, room: usize, lane: u64) -> Result<Pass, Halt> {
        let ReviewRequest { meter, seed, .. } = self.request;
        if let Some(halt) = self.halt.get() {
            return Err(halt.clone());
        }
        if meter.clock().has_expired() {
            return Ok(Pass::Ended(Ending::OutOfTime));
        }
        let mut editor = Editor::new(&self.draft, excerpt, room / 6);
        let notes = overview(&editor.notes(), room / 6);
        let (instructions, opening) = match excerpt {
            Some(excerpt) => (self.instructions, format!("{notes}\n{excerpt}")),
            None => (ORGANIZER.trim(), notes),
        };
        let opening_bytes = opening.len();
        let mut conversation = Conversation {
            system: instructions.to_owned(),
            tools: editor.tools(),
            turns: vec![Turn::User(opening)],
            seed: seed.wrapping_add(lane),
            reuse: Reuse::Everything,
            ..Conversation::default()
        };
        let ending = converse(self.model, &mut conversation, &mut editor, meter, MAX_TURNS).await;
        Ok(match ending.map_err(|halt| self.halt.get_or_init(|| halt).clone())? {
            // Only a long opening is retried in less room. After a short one, the editor's own turns overflowed.
            Err(_) if room.min(opening_bytes) > LEAST_ROOM => {
                Pass::TooLong(opening_bytes.min(room / 2).max(LEAST_ROOM))
            }
            ending => Pass::Ended(ending.unwrap_or_else(Ending::from)),
        })
    }
}

/// Shows a small wiki whole, which saves its editors a round of reading, and a large one as a list of its files.
fn overview(notes: &Notes, max_bytes: usize) -> String {
    if notes.size() <= max_bytes
        && let [page] = &pages(notes, max_bytes)[..]
    {
        return format!("The whole wiki:\n{page}");
    }
    let names: String = notes.files().map(|(path, _)| format!("{path}\n")).collect();
    let count = notes.files().count();
    let shown = pieces(&names, max_bytes)[0];
    let rest = if shown.len() < names.len() { "Search to find the others.\n" } else { "" };
    format!("The wiki has {}:\n{shown}{rest}", text::count(count as u64, "file"))
}

fn conflicts(notes: &Notes) -> Vec<String> {
    let lines = notes.files().flat_map(|(path, text)| text.lines().map(move |line| (path, line)));
    let flagged = lines.filter(|(_, line)| line.contains("CONFLICT:"));
    flagged.map(|(path, line)| format!("{path}: {}", line.trim())).collect()
}
