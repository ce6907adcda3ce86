//! The `propose` review: the model reads each session beside the notes and touches nothing; code applies what holds up.
//!
//! Sessions are read one at a time, oldest first, so a later one can correct what an earlier one taught.

mod batch;
mod prompt;
mod reply;
mod schema;

use serde_json::Value;

use self::batch::Batch;
use self::reply::ProposedChange;
use super::excerpt::Excerpt;
use super::pages::pages;
use super::{LEAST_ROOM, ReviewError, ReviewRequest, Reviewed, concluded, room};
use crate::model::{Conversation, Model, ModelError, Turn};
use crate::notes::Notes;
use crate::record::Ending;
use crate::transcript::Session;

pub(super) async fn review(request: ReviewRequest<'_>, instructions: Option<&str>) -> Result<Reviewed, ReviewError> {
    let model = request.reviewer()?;
    let opening = prompt::opening(instructions);
    let mut reader = SessionReader { request, model, room: room(model, prompt::size(&opening)), opening, asked: 0 };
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

struct SessionReader<'a> {
    request: ReviewRequest<'a>,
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

enum PartOutcome {
    Changes(Vec<ProposedChange>),
    Unusable(String),
    TooLong,
}

impl SessionReader<'_> {
    /// The room is an estimate, so a session that overflows it is read again in smaller parts.
    async fn read_to_fit(&mut self, session: &Session, notes: &Notes) -> Result<Reading, ReviewError> {
        loop {
            match self.read(session, notes).await? {
                Some(reading) => return Ok(reading),
                None => self.room = LEAST_ROOM.max(self.room / 2),
            }
        }
    }

    /// `None` when a request was too long for the model.
    async fn read(&mut self, session: &Session, notes: &Notes) -> Result<Option<Reading>, ReviewError> {
        let mut reading = Reading::of(notes);
        for excerpt in Excerpt::split(session, self.room / 2) {
            let pages = pages(&reading.reviewed.notes, self.room - excerpt.text().len());
            let schema = schema::of_reply(self.model, &reading.reviewed.notes, excerpt.text());
            let mut changes = Vec::new();
            for (page, number) in pages.iter().zip(1..) {
                match self.ask(prompt::question(page, number, pages.len(), excerpt), &schema).await? {
                    PartOutcome::Changes(proposed) => {
                        reading.any_read = true;
                        changes.extend(proposed.into_iter().map(|change| (number, change)));
                    }
                    PartOutcome::Unusable(cause) => reading.unread.push(format!("{}: {cause}", excerpt.name())),
                    PartOutcome::TooLong => return Ok(None),
                }
            }
            Batch::new(excerpt, &mut reading.reviewed).apply(changes);
        }
        Ok(Some(reading))
    }

    async fn ask(&mut self, question: String, schema: &Value) -> Result<PartOutcome, ReviewError> {
        let ReviewRequest { meter, seed, .. } = self.request;
        self.asked += 1;
        let mut conversation = Conversation { seed: seed.wrapping_add(self.asked), ..self.opening.clone() };
        conversation.schema = Some(schema.clone());
        conversation.turns.push(Turn::User(question));
        let reply = match self.model.reply(&conversation, meter).await {
            Err(ModelError::Overflow(_)) if self.room > LEAST_ROOM => return Ok(PartOutcome::TooLong),
            Err(ModelError::Overflow(cause)) => return Err(ReviewError::Failed(cause)),
            reply => reply?,
        };
        if meter.clock().has_expired() {
            return Err(ReviewError::Failed(Ending::OutOfTime.to_string()));
        }
        Ok(reply::changes(&reply).map_or_else(PartOutcome::Unusable, PartOutcome::Changes))
    }
}
