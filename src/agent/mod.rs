//! The agents under test. Each takes an [`Assignment`] on a [`WorkContext`] and makes an [`Attempt`].

mod briefing;
mod built_in;
mod cli;
mod command;
mod hosted;
mod stated_usage;
mod tool_loop;

use std::sync::Arc;

pub use briefing::Delivery;
pub use cli::{Cli, CliOptions, Installed};
use dreamcheck_sandbox::{Area, Cell, Program};
pub use hosted::{Hosted, Ran, run_program};
pub use tool_loop::{Toolbox, converse, transcript_of};

use crate::halt::Halt;
use crate::model::{Meter, Model, Spend};
use crate::notes::DeliveredNotes;
use crate::record::Ending;
use crate::transcript::{Session, Transcript, Usage};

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

/// Everything that an agent is told. Nothing here names the arm.
#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub id: &'a str,
    pub system: &'a str,
    pub prompts: &'a [String],
    pub notes: &'a DeliveredNotes,
    /// Raw sessions to search.
    pub sessions: &'a [Session],
}

pub struct Attempt {
    pub ending: Ending,
    pub answer: Option<String>,
    /// Absent when the agent's steps could not be seen.
    pub transcript: Option<Transcript>,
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

    /// Puts the trial's own copy of the notes in place. It is no part of the agent's time or changes.
    pub fn furnish(&self, cell: &Cell, assignment: Assignment<'_>) -> std::io::Result<()> {
        for (area, files) in [(Area::Notes, &assignment.notes.files), (Area::Workspace, &assignment.notes.placed)] {
            files.iter().try_for_each(|(path, text)| cell.write(area, path, text.as_bytes()))?;
        }
        let mut sessions = assignment.sessions.iter();
        sessions
            .try_for_each(|session| cell.write(Area::Sessions, &format!("{}.txt", session.id), session.text.as_bytes()))
    }

    /// What the notes in front of the agent added to its requests so far, at about four bytes a token.
    pub fn carrying_cost(&self, context: WorkContext<'_>, assignment: Assignment<'_>) -> Spend {
        let bytes: usize = self.delivery.of(assignment.notes).iter().map(|(_, text)| text.len()).sum();
        let tokens = Usage { input: bytes as u64 / 4 * context.meter.charges().max(1), ..Usage::default() };
        stated_usage::price(tokens, context.model.map(|model| &**model))
    }

    pub async fn attempt(&self, context: WorkContext<'_>, assignment: Assignment<'_>) -> Result<Attempt, Halt> {
        match &self.kind {
            AgentKind::BuiltIn => built_in::attempt(self, context, assignment).await,
            AgentKind::Cli(installed) => cli::attempt(self, installed, context, assignment).await,
            AgentKind::Command(program) => command::attempt(program, context, assignment).await,
        }
    }
}
