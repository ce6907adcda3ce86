//! The `propose` review: the model reads each session beside the notes and touches nothing; code applies what holds up.
//!
//! Sessions are read one at a time, oldest first, so a later one can correct what an earlier one taught.

mod batch;
mod prompt;
mod reply;
mod schema;

use serde_json::Value;

use self::batch::Batch;
use super::excerpt::Excerpt;
use super::pages::pages;
use super::{LEAST_ROOM, Reading, ReviewError, ReviewRequest, room};
use crate::model::{Conversation, Model, ModelError, Reply, Reuse, Turn};
use crate::record::{Ending, SnapshotContent};
use crate::transcript::Session;

pub(super) async fn review(
    request: ReviewRequest<'_>,
    instructions: Option<&str>,
) -> Result<SnapshotContent, ReviewError> {
    let model = request.reviewer()?;
    let reuse = if request.sessions.len() > 1 { Reuse::Opening } else { Reuse::Nothing };
    let opening = Conversation { reuse, ..prompt::opening(instructions) };
    let mut reader = SessionReader { request, model, room: room(model, prompt::size(&opening)), opening, asked: 0 };
    let mut reading = Reading::default();
    reading.reviewed.notes = request.notes.clone();
    for session in request.sessions {
        // The room is an estimate, so a session that overflows it is read again from the start, in smaller parts.
        reading = loop {
            match reader.read(session, reading.clone()).await? {
                Some(further) => break further,
                None => reader.room = LEAST_ROOM.max(reader.room / 2),
            }
        };
    }
    reading.conclude(request.notes)
}

struct SessionReader<'a> {
    request: ReviewRequest<'a>,
    model: &'a Model,
    opening: Conversation,
    room: usize,
    asked: u64,
}

impl SessionReader<'_> {
    /// `None` when a request was too long for the model.
    async fn read(&mut self, session: &Session, mut reading: Reading) -> Result<Option<Reading>, ReviewError> {
        for excerpt in Excerpt::split(session, self.room / 2) {
            let pages = pages(&reading.reviewed.notes, self.room - excerpt.text.len());
            let schema = schema::of_reply(self.model, &reading.reviewed.notes, excerpt.text);
            let mut changes = Vec::new();
            for (page, number) in pages.iter().zip(1..) {
                let question = prompt::question(page, number, pages.len(), excerpt);
                let Some(reply) = self.ask(question, &schema).await? else { return Ok(None) };
                match reply::changes(&reply) {
                    Ok(proposed) => {
                        reading.any_read = true;
                        changes.extend(proposed.into_iter().map(|change| (number, change)));
                    }
                    Err(cause) => reading.unread.push(format!("{}: {cause}", excerpt.name())),
                }
            }
            Batch::new(excerpt, &mut reading.reviewed).apply(changes);
        }
        Ok(Some(reading))
    }

    /// `None` when the question was too long for the model, and a shorter one is worth trying.
    async fn ask(&mut self, question: String, schema: &Value) -> Result<Option<Reply>, ReviewError> {
        let ReviewRequest { meter, seed, .. } = self.request;
        self.asked += 1;
        let mut conversation = Conversation { seed: seed.wrapping_add(self.asked), ..self.opening.clone() };
        conversation.schema = Some(schema.clone());
        conversation.turns.push(Turn::User(question));
        match self.model.reply(&conversation, meter).await {
            Err(ModelError::Overflow(_)) if self.room > LEAST_ROOM => Ok(None),
            Err(ModelError::Overflow(cause)) => Err(ReviewError::Failed(cause)),
            Ok(_) if meter.clock().has_expired() => Err(ReviewError::Failed(Ending::OutOfTime.to_string())),
            reply => Ok(Some(reply?)),
        }
    }
}
