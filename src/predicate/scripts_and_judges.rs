//! What is left of a ruling once the trial has been read: scripts to run, and questions for the judge.

use std::time::Duration;

use dreamcheck_sandbox::{Cell, Command, Exit, with_last_words};

use super::Judge;
use crate::model::ModelError;
use crate::record::{Ruling, Truth};

pub enum Pending {
    Ruled(Ruling),
    Script(String),
    Judge { question: String, material: String },
    Not(Box<Self>),
    Any(Vec<Self>),
    All(Vec<Self>),
    Before(Box<Self>, Box<Self>),
}

impl Pending {
    /// Fails only when the judge meets something that must stop the run.
    pub async fn settle(self, cell: &Cell, timeout: Duration, judge: Option<Judge<'_>>) -> Result<Ruling, ModelError> {
        let settle = |part: Self| Box::pin(part.settle(cell, timeout, judge));
        Ok(match self {
            Self::Ruled(ruling) => ruling,
            Self::Script(script) => run_script(&script, cell, timeout).await,
            Self::Judge { question, material } => match judge {
                Some(judge) => judge.ask(&question, &material).await?,
                None => Ruling::new(Truth::Unknown, "no judge was asked"),
            },
            Self::Not(part) => settle(*part).await?.negated(),
            Self::Any(parts) => Ruling::any(Self::settle_each(parts, cell, timeout, judge).await?),
            Self::All(parts) => Ruling::all(Self::settle_each(parts, cell, timeout, judge).await?),
            Self::Before(first, second) => Ruling::before(settle(*first).await?, settle(*second).await?),
        })
    }

    /// Settles the parts one after another, since a script may depend on the one before.
    pub async fn settle_each(
        parts: Vec<Self>,
        cell: &Cell,
        timeout: Duration,
        judge: Option<Judge<'_>>,
    ) -> Result<Vec<Ruling>, ModelError> {
        let mut rulings = Vec::new();
        for part in parts {
            rulings.push(Box::pin(part.settle(cell, timeout, judge)).await?);
        }
        Ok(rulings)
    }
}

async fn run_script(script: &str, cell: &Cell, timeout: Duration) -> Ruling {
    let output = match cell.run(Command::shell(script).with_suite().merged(), tokio::time::sleep(timeout)).await {
        Ok(output) => output,
        Err(error) => return Ruling::new(Truth::Unknown, format!("the script could not start: {error}")),
    };
    let truth = match output.exit {
        // These statuses give no verdict. They mean "try again", "cannot run", "not found" and "killed".
        Exit::Code(75 | 126 | 127 | 129..=159) => Truth::Unknown,
        Exit::Code(code) => Truth::from(code == 0),
        _ => Truth::Unknown,
    };
    Ruling::new(truth, with_last_words(&format!("the script {}", output.exit), &output.stdout))
}
