//! Which model a suite asks for.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Provider {
    Local,
    Anthropic,
    OpenAi,
    Ollama,
    OpenRouter,
    OpenAiCompatible,
}

impl Provider {
    const ALL: [Self; 6] =
        [Self::Local, Self::Anthropic, Self::OpenAi, Self::Ollama, Self::OpenRouter, Self::OpenAiCompatible];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::Ollama => "ollama",
            Self::OpenRouter => "openrouter",
            Self::OpenAiCompatible => "openai-compatible",
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// `PROVIDER/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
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
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is not a model: write PROVIDER/NAME, such as anthropic/claude-haiku-4-5, where PROVIDER is one of {all}",
    all = Provider::ALL.map(Provider::as_str).join(", ")
)]
pub struct BadModelName(String);

impl FromStr for ModelName {
    type Err = BadModelName;

    fn from_str(text: &str) -> Result<Self, BadModelName> {
        let (prefix, name) = text.split_once('/').unwrap_or_default();
        let provider = Provider::ALL.into_iter().find(|known| known.as_str().eq_ignore_ascii_case(prefix.trim()));
        match (provider, name.trim()) {
            (None, _) | (_, "") => Err(BadModelName(text.to_owned())),
            (Some(provider), name) => Ok(Self { provider, name: name.to_owned() }),
        }
    }
}

impl TryFrom<String> for ModelName {
    type Error = BadModelName;

    fn try_from(text: String) -> Result<Self, BadModelName> {
        text.parse()
    }
}

impl From<ModelName> for String {
    fn from(name: ModelName) -> Self {
        name.to_string()
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.provider, self.name)
    }
}

impl JsonSchema for ModelName {
    fn schema_name() -> Cow<'static, str> {
        "ModelName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "PROVIDER/NAME, such as anthropic/claude-haiku-4-5.",
            "type": "string",
            "pattern": format!("^({})/.", Provider::ALL.map(Provider::as_str).join("|")),
        })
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
    /// Where a `local/` folder or file is looked for first.
    pub folder: Option<std::path::PathBuf>,
}

impl ModelSpec {
    /// The in-process model has no price, and sends no bill.
    pub fn is_in_process(&self) -> bool {
        self.name.provider() == Provider::Local
    }

    /// What the in-process model loads: a path beside the suite if there is one, or else the name as it is.
    pub fn local_name(&self) -> String {
        let beside_suite =
            self.folder.as_ref().map(|folder| folder.join(self.name.name())).filter(|path| path.exists());
        beside_suite.map_or_else(|| self.name.name().to_owned(), |path| path.display().to_string())
    }
}

impl From<ModelName> for ModelSpec {
    fn from(name: ModelName) -> Self {
        Self { name, base_url: None, api_key_env: None, temperature: None, effort: None, folder: None }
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
