//! Reviews: a pass over sessions and notes that yields new notes.

mod command;
mod excerpt;
mod index;
mod index_summary;
mod pages;
mod propose;
mod quote;
mod sourcing;
mod wiki;
mod writing;

use std::sync::Arc;

use dreamcheck_sandbox::{Program, Sandbox};

pub use self::sourcing::SourcedChange;
use crate::halt::Halt;
use crate::model::{Meter, Model};
use crate::notes::Notes;
use crate::record::SnapshotContent;
use crate::transcript::Session;

/// A `prompt` takes the place of the instructions for reading a session.
#[derive(Clone)]
pub enum Method {
    /// The model proposes changes, and code checks and applies them.
    Propose { prompt: Option<String> },
    /// Analyzers edit the notes in parallel, one session each, and then an organizer tidies them.
    Wiki { prompt: Option<String>, analyzers: Option<usize> },
    /// The user's own program edits a copy of the store.
    Command(Program),
}

/// One night's review.
#[derive(Clone, Copy)]
pub struct ReviewRequest<'a> {
    pub method: &'a Method,
    pub notes: &'a Notes,
    /// Oldest first.
    pub sessions: &'a [Session],
    /// It may be absent only if the review is a command.
    pub model: Option<&'a Arc<Model>>,
    pub sandbox: &'a Sandbox,
    pub meter: &'a Meter,
    pub seed: u64,
}

/// Why a review has no new notes to show.
enum ReviewError {
    /// The review's own fault, which counts against it.
    Failed(String),
    Halted(Halt),
}

impl<E: Into<Halt>> From<E> for ReviewError {
    fn from(error: E) -> Self {
        Self::Halted(error.into())
    }
}

/// The reviewed notes or, with the cause, the old ones if the review failed. A halt is never the review's fault.
pub async fn review(request: ReviewRequest<'_>) -> Result<(SnapshotContent, Option<String>), Halt> {
    let result = match request.method {
        Method::Propose { prompt } => propose::review(request, prompt.as_deref()).await,
        Method::Wiki { prompt, analyzers } => wiki::review(request, prompt.as_deref(), *analyzers).await,
        Method::Command(program) => command::review(request, program).await,
    };
    match result {
        Ok(reviewed) => Ok((reviewed, None)),
        Err(ReviewError::Failed(cause)) => Ok((request.notes.clone().into(), Some(cause))),
        Err(ReviewError::Halted(halt)) => Err(halt),
    }
}

impl<'a> ReviewRequest<'a> {
    fn reviewer(&self) -> Result<&'a Model, Halt> {
        self.model.map(|model| &**model).ok_or_else(|| Halt::Fatal("this review needs a model".into()))
    }
}

/// How many bytes of sessions and notes go into one request.
fn room(model: &Model, instruction_bytes: usize) -> usize {
    /// The room is capped, because models read less carefully, and some cost more, long before a large window is full.
    const MOST: usize = 300_000;
    // A token is three or four bytes, so two bytes a token leave space for the reply.
    model.context_tokens().saturating_mul(2).saturating_sub(instruction_bytes).clamp(LEAST_ROOM, MOST)
}

/// A request that overflows with this little room is not split further.
const LEAST_ROOM: usize = 1024;

/// What a built-in review has made of the sessions so far.
#[derive(Clone, Default)]
struct Reading {
    reviewed: SnapshotContent,
    /// What was passed over because the reply to it was of no use, and why.
    unread: Vec<String>,
    any_read: bool,
}

impl Reading {
    /// The reviewed notes with their index brought up to date. A review that could use none of its replies has failed.
    fn conclude(self, before: &Notes) -> Result<SnapshotContent, ReviewError> {
        let Self { mut reviewed, unread, any_read } = self;
        if !any_read && let Some(cause) = unread.first() {
            return Err(ReviewError::Failed(cause.clone()));
        }
        reviewed.open_questions.extend(unread.iter().map(|cause| format!("Not fully reviewed: {cause}")));
        let notes =
            index::refreshed(before, reviewed.notes).map_err(|error| ReviewError::Failed(format!("{error:#}")))?;
        Ok(SnapshotContent { notes, ..reviewed })
    }
}

#[cfg(test)]
fn notes_of(files: &[(&str, &str)]) -> Notes {
    Notes::default().edited(files.iter().map(|(path, text)| (path.to_string(), Some(text.to_string())))).unwrap()
}
