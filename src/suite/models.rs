//! Which model plays which part.

use std::path::{Path, PathBuf};

use dreamcheck_sandbox::Network;

use super::Overrides;
use super::schema::AgentTable;
use crate::model::{ModelName, ModelSpec};

/// The agent's model, and the rule by which reviewers and judges borrow from it.
pub struct Models {
    pub agent: Option<ModelSpec>,
    network: Network,
    folder: PathBuf,
}

impl Models {
    pub fn new(table: &AgentTable, overrides: &Overrides, network: Network, folder: &Path) -> Self {
        let written = table.model.clone().map(|name| ModelSpec {
            name,
            base_url: table.base_url.clone(),
            api_key_env: table.api_key_env.clone(),
            temperature: table.temperature.map(|temperature| temperature.0),
            effort: table.effort.clone(),
            max_output_tokens: table.max_output_tokens.map(|tokens| tokens.0),
            folder: Some(folder.to_owned()),
        });
        let mut agent = match (&overrides.model, written) {
            (None, written) => written,
            (Some(name), Some(written)) if name.provider() == written.name.provider() => {
                Some(ModelSpec { name: name.clone(), ..written })
            }
            // Another provider takes none of the written settings, so that its key never goes to the first one's address.
            (Some(name), _) => Some(name.clone().into()),
        };
        if let (Some(agent), Some(base_url)) = (&mut agent, &overrides.base_url) {
            agent.base_url = Some(base_url.clone());
        }
        Self { agent, network, folder: folder.to_owned() }
    }

    /// A program's model. With no network there is no gateway, and so none.
    pub fn through_gateway(&self, model: Option<ModelSpec>) -> Option<ModelSpec> {
        if self.network == Network::None { None } else { model }
    }

    /// The agent's model unless another is named. One from the same provider shares its address and key.
    pub fn other(
        &self,
        name: Option<&ModelName>,
        base_url: &Option<String>,
        key: &Option<String>,
    ) -> Option<ModelSpec> {
        let borrowed = match (name, &self.agent) {
            (None, agent) => agent.clone()?,
            (Some(name), Some(agent)) if *name == agent.name => agent.clone(),
            (Some(name), Some(agent)) if name.provider() == agent.name.provider() => ModelSpec {
                name: name.clone(),
                temperature: None,
                effort: None,
                max_output_tokens: None,
                ..agent.clone()
            },
            (Some(name), _) => ModelSpec { folder: Some(self.folder.clone()), ..name.clone().into() },
        };
        Some(match base_url {
            Some(_) => ModelSpec { base_url: base_url.clone(), api_key_env: key.clone(), ..borrowed },
            None => ModelSpec { api_key_env: key.clone().or(borrowed.api_key_env), ..borrowed },
        })
    }
}
