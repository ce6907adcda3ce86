//! The `propose` review: the model reads each session beside the notes and touches nothing; code applies what holds up.
//!
//! Sessions are read one at a time, oldest first, so a later one can correct what an earlier one taught.

mod batch;
mod prompt;
mod reply;
mod schema;

use serde_json::Value;

use self::batch::Batch;
use self::reply::Change;
use super::excerpt::Excerpt;
use super::pages::pages;
use super::{LEAST_ROOM, Request, Reviewed, Stop, concluded, room};
use crate::agent::Ending;
use crate::model::{Conversation, Model, ModelError, Turn};
use crate::notes::Notes;
use crate::transcript::Session;

pub(super) async fn review(request: Request<'_>, instructions: Option<&str>) -> Result<Reviewed, Stop> {
    let model = request.reviewer()?;
    let opening = prompt::opening(instructions);
    let mut reader = Reader { request, model, room: room(model, prompt::size(&opening)), opening, asked: 0 };
    let mut all = Reading::of(request.notes);
    for session in request.sessions {
        let reading = reader.read_to_fit(session, &all.reviewed.notes).await?;
        all.reviewed.notes = reading.reviewed.notes;
        all.reviewed.proposals.extend(reading.reviewed.proposals);
        all.reviewed.open_questions.extend(reading.reviewed.open_questions);
        all.unread.extend(reading.unread);
        all.any_read |= reading.any_read;
    }
    concluded(request, all.reviewed, all.unread, all.any_read)
}

struct Reader<'a> {
    request: Request<'a>,
    model: &'a Model,
    opening: Conversation,
    room: usize,
    asked: u64,
}

struct Reading {
    reviewed: Reviewed,
    /// What was passed over because the reply to it was of no use, and why.
    unread: Vec<String>,
    any_read: bool,
}

impl Reading {
    fn of(notes: &Notes) -> Self {
        Self { reviewed: Reviewed { notes: notes.clone(), ..Reviewed::default() }, unread: Vec::new(), any_read: false }
    }
}

enum Answer {
    Changes(Vec<Change>),
    Unusable(String),
    TooLong,
}

impl Reader<'_> {
    /// The room is an estimate, so a session that overflows it is read again in smaller parts.
    async fn read_to_fit(&mut self, session: &Session, notes: &Notes) -> Result<Reading, Stop> {
        loop {
            match self.read(session, notes).await? {
                Some(reading) => return Ok(reading),
                None => self.room = LEAST_ROOM.max(self.room / 2),
            }
        }
    }

    /// `None` when a request was too long for the model.
    async fn read(&mut self, session: &Session, notes: &Notes) -> Result<Option<Reading>, Stop> {
        let mut reading = Reading::of(notes);
        for excerpt in Excerpt::split(session, self.room / 2) {
            let pages = pages(&reading.reviewed.notes, self.room - excerpt.text().len());
            let schema = schema::of_reply(self.model, &reading.reviewed.notes, excerpt.text());
            let mut changes = Vec::new();
            for (page, number) in pages.iter().zip(1..) {
                match self.ask(prompt::question(page, number, pages.len(), excerpt), &schema).await? {
                    Answer::Changes(proposed) => {
                        reading.any_read = true;
                        changes.extend(proposed.into_iter().map(|change| (number, change)));
                    }
                    Answer::Unusable(cause) => reading.unread.push(format!("{}: {cause}", excerpt.name())),
                    Answer::TooLong => return Ok(None),
                }
            }
            Batch::new(excerpt, &mut reading.reviewed).apply(changes);
        }
        Ok(Some(reading))
    }

    async fn ask(&mut self, question: String, schema: &Value) -> Result<Answer, Stop> {
        let Request { meter, seed, .. } = self.request;
        self.asked += 1;
        let mut conversation = Conversation { seed: seed.wrapping_add(self.asked), ..self.opening.clone() };
        conversation.schema = Some(schema.clone());
        conversation.turns.push(Turn::User(question));
        let reply = match self.model.reply(&conversation, meter).await {
            Err(ModelError::Overflow(_)) if self.room > LEAST_ROOM => return Ok(Answer::TooLong),
            Err(ModelError::Overflow(cause)) => return Err(Stop::Failed(cause)),
            reply => reply?,
        };
        if meter.clock().has_expired() {
            return Err(Stop::Failed(Ending::OutOfTime.to_string()));
        }
        Ok(reply::changes(&reply).map_or_else(Answer::Unusable, Answer::Changes))
    }
}
