//! The loop of replies and tool calls, for the built-in agent and for reviews that use tools.

use crate::halt::Halt;
use crate::model::{Call, Conversation, Finish, Meter, Model, ModelError, ToolResult, Turn};
use crate::record::Ending;
use crate::transcript::{Event, ToolUse, Transcript};

pub trait Toolbox: Send + Sync {
    /// Carries out one call. A bad call gives a failed result and not an error, so that the model can try again.
    fn call(&mut self, call: &Call) -> impl Future<Output = Result<ToolResult, Halt>> + Send;

    /// Why the conversation cannot go on, if a call has ruined it.
    fn broken(&self) -> Option<String>;
}

/// The conversation no longer fits the model's context.
pub struct Overflow(String);

impl From<Overflow> for Ending {
    fn from(Overflow(cause): Overflow) -> Self {
        Self::Failed(cause)
    }
}

/// Lets the model work until it answers without calling a tool, adding every turn to `conversation`.
pub async fn converse(
    model: &Model,
    conversation: &mut Conversation,
    toolbox: &mut impl Toolbox,
    meter: &Meter,
    max_turns: u32,
) -> Result<Result<Ending, Overflow>, Halt> {
    let out_of_time = || meter.clock().has_expired();
    for _ in 0..max_turns {
        let mut reply = match model.reply(conversation, meter).await {
            Err(ModelError::Overflow(cause)) => return Ok(Err(Overflow(cause))),
            reply => reply?,
        };
        let ending = match reply.finish {
            _ if out_of_time() => Some(Ending::OutOfTime),
            Finish::CutOff => {
                Some(Ending::Failed("the reply reached the model's output limit; see max_output_tokens".into()))
            }
            Finish::Refused => Some(Ending::Failed("the model refused".into())),
            Finish::Complete => reply.calls.is_empty().then_some(Ending::Finished),
        };
        if let Some(ending) = ending {
            // The reply's calls are dropped, because they were never made and must not count as having run.
            reply.calls.clear();
            conversation.turns.push(Turn::Assistant(reply));
            return Ok(Ok(ending));
        }

        let (mut results, mut ending) = (Vec::new(), None);
        for call in &reply.calls {
            results.push(toolbox.call(call).await?);
            ending = toolbox.broken().map(Ending::Failed).or(out_of_time().then_some(Ending::OutOfTime));
            if ending.is_some() {
                break;
            }
        }
        reply.calls.truncate(results.len());
        conversation.turns.extend([Turn::Assistant(reply), Turn::Results(results)]);
        if let Some(ending) = ending {
            return Ok(Ok(ending));
        }
    }
    Ok(Ok(Ending::OutOfTurns))
}

pub fn transcript_of(conversation: Conversation) -> Transcript {
    let mut events = vec![Event::Context(conversation.system)];
    let mut calls = Vec::new();
    for turn in conversation.turns {
        match turn {
            Turn::User(text) => events.push(Event::User(text)),
            Turn::Assistant(reply) => {
                if !reply.text.is_empty() {
                    events.push(Event::Assistant(reply.text));
                }
                calls = reply.calls;
            }
            Turn::Results(results) => events.extend(calls.drain(..).zip(results).map(|(call, result)| {
                let ToolResult { output, failed, .. } = result;
                Event::Tool(ToolUse { name: call.name, input: call.arguments, output: Some(output), failed })
            })),
        }
    }
    Transcript { events, ..Transcript::default() }
}
