//! The agents under test. Each takes an [`Assignment`] in a [`WorkContext`] and makes an [`Attempt`].

mod briefing;
mod built_in;
mod cli;
mod command;
mod dialogue;
mod hosted;
mod stated_usage;
mod tool_loop;

use std::sync::Arc;

pub use briefing::Delivery;
pub use cli::{Cli, CliOptions, Installed};
use dreamcheck_sandbox::{Area, Cell, Command, Program};
pub use hosted::run_program;
pub use tool_loop::{Toolbox, converse};

use self::built_in::BuiltIn;
use self::cli::CliSession;
use self::command::CommandAgent;
use self::dialogue::{Dialogue, take_turns};
use crate::halt::Halt;
use crate::model::{Charge, Meter, Model, Spend};
use crate::notes::DeliveredNotes;
use crate::predicate::Caller;
use crate::record::Ending;
use crate::transcript::{Transcript, Usage};

#[derive(Clone)]
pub struct Agent {
    pub kind: AgentKind,
    /// How many replies the model may give to one user turn.
    pub max_turns: u32,
    pub delivery: Delivery,
}

#[derive(Clone)]
pub enum AgentKind {
    BuiltIn,
    Cli(Installed),
    Command(Program),
}

/// Where a piece of work happens, and what it is charged to.
#[derive(Clone, Copy)]
pub struct WorkContext<'a> {
    pub cell: &'a Cell,
    pub model: Option<&'a Arc<Model>>,
    pub meter: &'a Meter,
    pub seed: u64,
}

impl WorkContext<'_> {
    /// What these tokens cost on the work's model. With no model, the cost is unknown.
    fn charge_for(self, tokens: Usage) -> Charge {
        self.model.map_or(Spend { tokens: Some(tokens), ..Spend::UNKNOWN }.into(), |model| model.charge_for(tokens))
    }
}

/// Everything that an agent is told. Nothing here names the arm, so that the agent is blind to it.
#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub id: &'a str,
    pub system: &'a str,
    pub prompts: &'a [String],
    pub notes: &'a DeliveredNotes,
    /// Whether the cell holds raw sessions to search.
    pub has_sessions: bool,
}

#[derive(Default)]
pub struct Attempt {
    pub ending: Ending,
    pub answer: Option<String>,
    /// Absent when the agent's steps could not be seen.
    pub transcript: Option<Transcript>,
    /// The transcript is the gateway's, and so has all that the model was sent.
    pub is_from_gateway: bool,
    /// What a command printed on each user turn but the last.
    pub earlier_answers: Vec<String>,
    /// What the reader of a report should know, such as notes that the agent's program cut off.
    pub warnings: Vec<String>,
}

impl Agent {
    /// What to call the agent, unless it is the built-in one.
    pub fn name(&self) -> Option<&'static str> {
        match &self.kind {
            AgentKind::BuiltIn => None,
            AgentKind::Cli(cli) => Some(cli.title()),
            AgentKind::Command(_) => Some("command"),
        }
    }

    /// The program that is the agent, unless it is the built-in one.
    pub fn program(&self) -> Option<&Program> {
        match &self.kind {
            AgentKind::BuiltIn => None,
            AgentKind::Cli(cli) => Some(cli.program()),
            AgentKind::Command(program) => Some(program),
        }
    }

    pub fn caller(&self) -> Caller {
        match &self.kind {
            AgentKind::BuiltIn => Caller::Model,
            AgentKind::Cli(_) => Caller::CodingAgent,
            AgentKind::Command(_) => Caller::Program,
        }
    }

    pub async fn attempt(&self, context: WorkContext<'_>, assignment: Assignment<'_>) -> Result<Attempt, Halt> {
        let (prompts, clock) = (assignment.prompts, context.meter.clock());
        match &self.kind {
            AgentKind::BuiltIn => take_turns(BuiltIn::start(self, context, assignment), prompts, clock).await,
            AgentKind::Cli(installed) => {
                take_turns(CliSession::start(self, installed, context, assignment).await?, prompts, clock).await
            }
            AgentKind::Command(program) => {
                take_turns(CommandAgent::start(program, context, assignment).await?, prompts, clock).await
            }
        }
    }
}

/// The command, told where the cell's notes and sessions are.
pub fn with_memory(command: Command, cell: &Cell) -> Command {
    command.env("DREAMCHECK_NOTES", cell.path(Area::Notes)).env("DREAMCHECK_SESSIONS", cell.path(Area::Sessions))
}
