//! The model that reads a fact whose state is not plain.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::OnceCell;

use crate::model::{Model, ModelSpec, Prices};

/// It is connected only when it is first asked, so that plain facts need no key and no download.
pub struct FactJudge {
    /// The `[judge]`, if the suite has one and a fact that could need it.
    pub named: Option<ModelSpec>,
    /// Otherwise the agent's model, then the reviews'.
    borrowed: Vec<ModelSpec>,
    connected: OnceCell<Arc<Model>>,
}

impl FactJudge {
    pub(super) fn new(named: Option<ModelSpec>, borrowed: Vec<ModelSpec>) -> Self {
        Self { borrowed: if named.is_some() { Vec::new() } else { borrowed }, named, connected: OnceCell::new() }
    }

    /// The first of its models that has its key, or why there is none.
    pub fn spec(&self) -> Result<&ModelSpec, String> {
        let mut why = "the suite has no model to ask; add [judge] model".into();
        for spec in self.named.iter().chain(&self.borrowed) {
            match Model::readiness(spec) {
                Ok(_) => return Ok(spec),
                Err(error) => why = format!("{} could not be asked: {error:#}", spec.name),
            }
        }
        Err(why)
    }

    /// Connects [`spec`](Self::spec), once.
    pub async fn connect(&self, spec: &ModelSpec, prices: &Prices) -> Result<&Arc<Model>> {
        self.connected.get_or_try_init(|| Model::connect(spec, prices, Arc::new(|_| ()))).await
    }
}
