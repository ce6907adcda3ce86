//! The one loop over a task's user turns, for every kind of agent.

use super::Attempt;
use crate::halt::Halt;
use crate::model::{Clock, without_reasoning};
use crate::record::Ending;

/// An agent that has been started on a task.
pub trait Dialogue {
    /// Gives it one user turn, and waits until it has answered or given up.
    async fn take_turn(&mut self, prompt: &str) -> Result<Ending, Halt>;

    /// Stops it and gathers what it did. This is also called after a halt, so that what it spent is charged.
    async fn finish(self, last_turn: Result<Ending, Halt>) -> Result<Attempt, Halt>;
}

pub async fn take_turns(mut agent: impl Dialogue, prompts: &[String], clock: &Clock) -> Result<Attempt, Halt> {
    let mut last_turn = Ok(Ending::Finished);
    for prompt in prompts {
        last_turn = agent.take_turn(prompt).await;
        if last_turn != Ok(Ending::Finished) {
            break;
        }
    }
    let attempt = clock.untimed(agent.finish(last_turn)).await?;
    // A program passes on whatever its server left in a reply.
    Ok(Attempt { answer: attempt.answer.as_deref().map(without_reasoning), ..attempt })
}
