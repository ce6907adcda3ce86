//! What is left of a ruling once the trial has been read: scripts to run, and questions for the judge.

use std::sync::Arc;

use super::Material;
use crate::halt::Halt;
use crate::record::Ruling;

pub enum Pending {
    Ruled(Ruling),
    Script(String),
    Judge(String, Arc<Material>),
    Not(Box<Self>),
    Any(Vec<Self>),
    All(Vec<Self>),
    Before(Box<Self>, Box<Self>),
}

/// Runs scripts and asks questions. Either fails only when it meets something that must stop the trial.
pub trait Examiner: Send {
    fn run(&mut self, script: &str) -> impl Future<Output = Result<Ruling, Halt>> + Send;
    fn ask(&mut self, question: &str, material: &Material) -> impl Future<Output = Result<Ruling, Halt>> + Send;
}

impl Pending {
    pub async fn settle(&self, examiner: &mut impl Examiner) -> Result<Ruling, Halt> {
        Ok(match self {
            Self::Ruled(ruling) => ruling.clone(),
            Self::Script(script) => examiner.run(script).await?,
            Self::Judge(question, material) => examiner.ask(question, material).await?,
            Self::Not(part) => Box::pin(part.settle(examiner)).await?.negated(),
            Self::Any(parts) => Ruling::any(Self::settle_each(parts, examiner).await?),
            Self::All(parts) => Ruling::all(Self::settle_each(parts, examiner).await?),
            Self::Before(first, second) => {
                Ruling::before(Box::pin(first.settle(examiner)).await?, Box::pin(second.settle(examiner)).await?)
            }
        })
    }

    /// Settles the parts one after another, since a script may depend on the one before.
    pub async fn settle_each(parts: &[Self], examiner: &mut impl Examiner) -> Result<Vec<Ruling>, Halt> {
        let mut rulings = Vec::new();
        for part in parts {
            rulings.push(Box::pin(part.settle(examiner)).await?);
        }
        Ok(rulings)
    }

    pub fn is_ruled(&self) -> bool {
        matches!(self, Self::Ruled(_))
    }
}
