//! The built-in agent: a model with one shell tool.

use dreamcheck_sandbox::{Command, Exit};
use serde_json::json;

use super::tool_loop::{Toolbox, converse, transcript_of};
use super::{Agent, Assignment, Attempt, Dialogue, WorkContext, briefing, with_memory};
use crate::halt::Halt;
use crate::model::{Call, Conversation, Model, Reuse, Tool, ToolResult, Turn};
use crate::record::Ending;
use crate::text;

const TOOL: &str = "bash";
const MAX_OUTPUT_BYTES: usize = 30_000;

pub struct BuiltIn<'a> {
    conversation: Conversation,
    shell: Shell<'a>,
    model: &'a Model,
    max_turns: u32,
}

impl<'a> BuiltIn<'a> {
    pub fn start(agent: &Agent, context: WorkContext<'a>, assignment: Assignment<'_>) -> Self {
        let model = context.model.expect("a suite with the built-in agent names a model");
        // One output gets as many bytes as the window has tokens, which is about a quarter of the window.
        let shell = Shell { context, max_output_bytes: MAX_OUTPUT_BYTES.min(model.context_tokens()), over_limit: None };
        let command = json!({ "type": "string", "description": "The whole command line, as typed in a terminal." });
        let tool = Tool {
            name: TOOL.into(),
            description: "Run a shell command in the project folder.".into(),
            parameters: json!({ "type": "object", "properties": { "command": command }, "required": ["command"] }),
        };
        let system = briefing::system_prompt(assignment, agent.delivery);
        let conversation = Conversation {
            system,
            tools: vec![tool],
            seed: context.seed,
            reuse: Reuse::Everything,
            ..Conversation::default()
        };
        Self { conversation, shell, model, max_turns: agent.max_turns }
    }
}

impl Dialogue for BuiltIn<'_> {
    async fn take_turn(&mut self, prompt: &str) -> Result<Ending, Halt> {
        let Self { conversation, shell, model, max_turns } = self;
        conversation.turns.push(Turn::User(prompt.to_owned()));
        let meter = shell.context.meter;
        Ok(converse(model, conversation, shell, meter, *max_turns).await?.unwrap_or_else(Ending::from))
    }

    async fn finish(self, last_turn: Result<Ending, Halt>) -> Result<Attempt, Halt> {
        let ending = last_turn?;
        let answer = match self.conversation.turns.last() {
            Some(Turn::Assistant(reply)) if ending == Ending::Finished => Some(reply.text.clone()),
            _ => None,
        };
        Ok(Attempt { ending, answer, transcript: Some(transcript_of(self.conversation)), ..Attempt::default() })
    }
}

struct Shell<'a> {
    context: WorkContext<'a>,
    max_output_bytes: usize,
    over_limit: Option<String>,
}

impl Toolbox for Shell<'_> {
    async fn call(&mut self, call: &Call) -> Result<ToolResult, Halt> {
        let result = |output, failed| ToolResult { call_id: call.id.clone(), output, failed };
        let (TOOL, Some(script)) = (call.name.as_str(), call.arguments["command"].as_str()) else {
            return Ok(result(format!("The only tool is {TOOL}, and it takes one string, \"command\"."), true));
        };
        let WorkContext { cell, meter, .. } = self.context;
        let command = with_memory(Command::shell(script).merged(), cell);
        let output = cell.run(command, meter.clock().expired()).await?;

        let mut shown = text::clip(&text::decode_lossy(&output.stdout), self.max_output_bytes).into_owned();
        let failed = !output.exit.success();
        if failed {
            shown = format!("{}\nThe command {}.", shown.trim_end(), output.exit).trim_start().to_owned();
        } else if shown.is_empty() {
            shown = "Done, with no output.".into();
        }
        if let Exit::OverLimit(_) = output.exit {
            self.over_limit = Some(format!("a command {}", output.exit));
        }
        Ok(result(shown, failed))
    }

    fn broken(&self) -> Option<String> {
        self.over_limit.clone()
    }
}
