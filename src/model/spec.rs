//! Which model a suite asks for.

use std::str::FromStr;

use derive_more::Display;
use itertools::Itertools;
use schemars::JsonSchema;
use serde_with::{DeserializeFromStr, SerializeDisplay};

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Hash)]
#[display(rename_all = "lowercase")]
pub enum Provider {
    Local,
    Anthropic,
    OpenAi,
    Ollama,
    OpenRouter,
    #[display("openai-compatible")]
    OpenAiCompatible,
}

impl Provider {
    const ALL: [Self; 6] =
        [Self::Local, Self::Anthropic, Self::OpenAi, Self::Ollama, Self::OpenRouter, Self::OpenAiCompatible];
}

/// PROVIDER/NAME, such as anthropic/claude-haiku-4-5.
#[derive(Clone, Debug, Display, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr, JsonSchema)]
#[display("{provider}/{name}")]
#[schemars(with = "String", extend("pattern" = format!("^({})/.", Provider::ALL.iter().join("|"))))]
pub struct ModelName {
    provider: Provider,
    name: String,
}

impl ModelName {
    pub fn provider(&self) -> Provider {
        self.provider
    }

    /// What the provider calls the model.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Another of this provider's models.
    pub fn sibling(&self, name: &str) -> Self {
        if name.trim().is_empty() {
            self.clone()
        } else {
            Self { provider: self.provider, name: name.trim().to_owned() }
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is not a model: write PROVIDER/NAME, such as anthropic/claude-haiku-4-5, where PROVIDER is one of {all}",
    all = Provider::ALL.iter().join(", ")
)]
pub struct BadModelName(String);

impl FromStr for ModelName {
    type Err = BadModelName;

    fn from_str(text: &str) -> Result<Self, BadModelName> {
        let (prefix, name) = text.split_once('/').unwrap_or_default();
        let provider = Provider::ALL.into_iter().find(|known| known.to_string().eq_ignore_ascii_case(prefix.trim()));
        match (provider, name.trim()) {
            (None, _) | (_, "") => Err(BadModelName(text.to_owned())),
            (Some(provider), name) => Ok(Self { provider, name: name.to_owned() }),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelSpec {
    pub name: ModelName,
    pub base_url: Option<String>,
    /// The variable that holds the key, in place of the provider's usual one.
    pub api_key_env: Option<String>,
    pub temperature: Option<f64>,
    pub effort: Option<String>,
    pub max_output_tokens: Option<u32>,
    /// Where a `local/` folder or file is looked for first.
    pub folder: Option<std::path::PathBuf>,
}

impl ModelSpec {
    pub fn is_in_process(&self) -> bool {
        self.name.provider() == Provider::Local
    }

    /// What the in-process model loads: a path beside the suite if there is one, or else the name as it is.
    pub fn local_name(&self) -> String {
        match self.folder.as_ref().map(|folder| folder.join(self.name.name())) {
            Some(path) if path.exists() => path.display().to_string(),
            _ => self.name.name().to_owned(),
        }
    }
}

impl From<ModelName> for ModelSpec {
    fn from(name: ModelName) -> Self {
        Self {
            name,
            base_url: None,
            api_key_env: None,
            temperature: None,
            effort: None,
            max_output_tokens: None,
            folder: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_slash_ends_the_provider() {
        let model: ModelName = "OpenRouter/meta/llama:free".parse().unwrap();
        assert_eq!((model.provider(), model.name()), (Provider::OpenRouter, "meta/llama:free"));
        assert_eq!(model.to_string(), "openrouter/meta/llama:free");
    }

    #[test]
    fn a_name_needs_both_parts() {
        for text in ["", "gpt-6-luna", "openai/", "openai/ ", "/x", "gemini/x"] {
            let message = text.parse::<ModelName>().unwrap_err().to_string();
            assert!(message.contains("PROVIDER/NAME") && message.contains("openai-compatible"), "{message}");
        }
    }
}
