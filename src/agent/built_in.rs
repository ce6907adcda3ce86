//! The built-in agent: a model with one shell tool.

use std::sync::OnceLock;

use dreamcheck_sandbox::{Area, Command, Exit};
use serde_json::json;

use super::{Agent, Assignment, Attempt, Toolbox, WorkContext, briefing, converse, transcript_of};
use crate::halt::Halt;
use crate::model::{Call, Conversation, Tool, ToolResult, Turn};
use crate::record::Ending;
use crate::text;

const TOOL: &str = "bash";
const MAX_OUTPUT_BYTES: usize = 30_000;

pub async fn attempt(agent: &Agent, context: WorkContext<'_>, assignment: Assignment<'_>) -> Result<Attempt, Halt> {
    let model = context.model.expect("a suite with the built-in agent names a model");
    // A token is about four bytes, so one output takes at most a quarter of a small model's window.
    let shell =
        Shell { context, max_output_bytes: MAX_OUTPUT_BYTES.min(model.context_tokens()), over_limit: OnceLock::new() };
    let mut conversation = Conversation {
        system: briefing::system_prompt(assignment, agent.delivery),
        tools: vec![Tool {
            name: TOOL.into(),
            description: "Run a shell command in the project folder.".into(),
            parameters: json!({
                "type": "object",
                "properties": {
                    "command": { "type": "string", "description": "The whole command line, as typed in a terminal." },
                },
                "required": ["command"],
            }),
        }],
        seed: context.seed,
        ..Conversation::default()
    };

    let mut ending = Ending::Finished;
    for prompt in assignment.prompts {
        conversation.turns.push(Turn::User(prompt.clone()));
        ending = converse(model, &mut conversation, &shell, context.meter, agent.max_turns)
            .await?
            .unwrap_or_else(Ending::from);
        if ending != Ending::Finished {
            break;
        }
    }
    let answer = match conversation.turns.last() {
        Some(Turn::Assistant(reply)) if ending == Ending::Finished => Some(reply.text.clone()),
        _ => None,
    };
    Ok(Attempt { ending, answer, transcript: Some(transcript_of(conversation)), warnings: Vec::new() })
}

struct Shell<'a> {
    context: WorkContext<'a>,
    max_output_bytes: usize,
    over_limit: OnceLock<String>,
}

impl Toolbox for Shell<'_> {
    async fn call(&self, call: &Call) -> Result<ToolResult, Halt> {
        let result = |output, failed| ToolResult { call_id: call.id.clone(), output, failed };
        let script = call.arguments["command"].as_str().filter(|_| call.name == TOOL);
        let Some(script) = script else {
            return Ok(result(format!("The only tool is {TOOL}, and it takes one string, \"command\"."), true));
        };
        let WorkContext { cell, meter, .. } = self.context;
        let command = Command::shell(script)
            .merged()
            .env("DREAMCHECK_NOTES", cell.path(Area::Notes))
            .env("DREAMCHECK_SESSIONS", cell.path(Area::Sessions));
        let output = cell.run(command, meter.clock().expired()).await?;

        let mut shown = text::clip(&text::decode_lossy(&output.stdout), self.max_output_bytes).into_owned();
        let failed = !output.exit.success();
        if failed {
            shown = format!("{}\nThe command {}.", shown.trim_end(), output.exit).trim_start().to_owned();
        } else if shown.is_empty() {
            shown = "Done, with no output.".into();
        }
        if let Exit::OverLimit(_) = output.exit {
            self.over_limit.get_or_init(|| format!("a command {}", output.exit));
        }
        Ok(result(shown, failed))
    }

    fn broken(&self) -> Option<String> {
        self.over_limit.get().cloned()
    }
}
