//! The model behind `local/...`, which runs in this process.
//!
//! `source` finds the weights and `convert` quantises them once. For each request `chat` writes the prompt and
//! `grammar` says what may follow it; `engine` then steps all requests together through `network`.

mod attention;
mod chat;
mod convert;
mod engine;
mod grammar;
mod hub;
mod linear;
mod memory;
mod mix;
mod network;
mod parallel;
mod source;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod vnni;
mod vocabulary;
mod weights;
mod writer;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Context;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use self::chat::Chat;
use self::engine::Engine;
use self::grammar::Grammars;
use self::network::Network;
use self::source::Source;
use self::vocabulary::Vocabulary;
use self::weights::Weights;
use self::writer::{Sampler, Writer};
use super::{Call, Conversation, Finish, ModelError, Reply};
use crate::transcript::Usage;

const DEFAULT_TEMPERATURE: f64 = 0.3;
/// A prompt that leaves less room than this for the reply does not fit.
const MIN_REPLY_TOKENS: usize = 128;
const MAX_REPLY_TOKENS: usize = 1024;

/// An agent and a review that name the same model share its weights and its batches.
static LOADED: Mutex<BTreeMap<String, Weak<Loaded>>> = Mutex::const_new(BTreeMap::new());

pub struct LocalModel {
    loaded: Arc<Loaded>,
    temperature: f32,
}

#[derive(Debug)]
pub struct Generated {
    pub reply: Reply,
    /// The whole prompt counts as input, however much of it had been computed before.
    pub usage: Usage,
    /// This request's share of the computing time, without its time in the queue.
    pub work: Duration,
}

impl LocalModel {
    /// Loads a Hugging Face repository, a folder or a `.gguf` file, downloading and quantising it if need be.
    pub async fn load(name: &str, temperature: Option<f64>) -> anyhow::Result<Self> {
        let mut known = LOADED.lock().await;
        let loaded = match known.get(name).and_then(Weak::upgrade) {
            Some(loaded) => loaded,
            None => Arc::new(Loaded::named(name).await.with_context(|| format!("cannot load local/{name}"))?),
        };
        known.insert(name.to_owned(), Arc::downgrade(&loaded));
        Ok(Self { loaded, temperature: temperature.unwrap_or(DEFAULT_TEMPERATURE) as f32 })
    }

    /// Whether loading needs no download. It reads no weights, and fails on a name that could never load.
    pub fn is_cached(name: &str) -> anyhow::Result<bool> {
        Source::parse(name)?.is_cached()
    }

    pub fn context_tokens(&self) -> usize {
        self.loaded.context
    }

    /// Dropping the future cancels the request.
    pub async fn reply(&self, conversation: &Conversation) -> Result<Generated, ModelError> {
        let (loaded, owned) = (Arc::clone(&self.loaded), conversation.clone());
        let sampler = Sampler::new(self.temperature, conversation.seed, conversation.turns.len() as u64);
        let (prompt, writer) =
            spawn_blocking(move || loaded.prepare(&owned, sampler)).await.map_err(|error| fatal(error.into()))??;
        let input = prompt.len() as u64;
        let written = self.loaded.engine.complete(prompt, writer).await.map_err(fatal)?;
        Ok(Generated {
            reply: self.loaded.read_reply(conversation, &written.tokens, written.finish),
            usage: Usage { input, output: written.tokens.len() as u64, ..Usage::default() },
            // Notes that stay the same are read once for all rounds, and must not look quicker for it.
            work: written.work + if is_opening(conversation) { written.spared } else { Duration::ZERO },
        })
    }
}

struct Loaded {
    vocabulary: Arc<Vocabulary>,
    chat: Chat,
    grammars: Grammars,
    engine: Engine,
    context: usize,
}

impl Loaded {
    async fn named(name: &str) -> anyhow::Result<Self> {
        let path = Source::parse(name)?.gguf().await?;
        spawn_blocking(move || Self::read(&path).with_context(|| format!("cannot use {}", path.display()))).await?
    }

    fn read(path: &Path) -> anyhow::Result<Self> {
        let weights = Weights::open(path)?;
        let network = Network::load(&weights)?;
        let vocabulary = Arc::new(Vocabulary::load(&weights)?);
        Ok(Self {
            chat: Chat::load(&weights, &vocabulary)?,
            grammars: Grammars::new(Arc::clone(&vocabulary))?,
            context: network.context(),
            engine: Engine::start(network)?,
            vocabulary,
        })
    }

    fn prepare(&self, conversation: &Conversation, sampler: Sampler) -> Result<(Vec<u32>, Writer), ModelError> {
        let limit = self.context.saturating_sub(MIN_REPLY_TOKENS);
        let text = self.chat.prompt(conversation, &self.vocabulary).map_err(fatal)?;
        let prompt = self.vocabulary.encode_within(&text, limit).map_err(fatal)?.ok_or_else(|| {
            ModelError::Overflow(format!("the prompt is longer than the {limit} tokens that this model can read"))
        })?;
        let room = MAX_REPLY_TOKENS.min(self.context - prompt.len());
        let rules = self.grammars.rules(conversation, self.chat.call_form()).map_err(fatal)?;
        Ok((prompt, Writer::new(rules, sampler, room)))
    }

    fn read_reply(&self, conversation: &Conversation, tokens: &[u32], finish: Finish) -> Reply {
        let text = self.vocabulary.decode(tokens);
        match self.chat.call_form().read(&text, &conversation.tools) {
            Some((name, arguments)) => {
                let call = Call { id: format!("call_{}", conversation.turns.len()), name, arguments };
                Reply { text: String::new(), calls: vec![call], finish, raw: Value::Null }
            }
            None => Reply { text, calls: Vec::new(), finish, raw: Value::Null },
        }
    }
}

/// Whether no earlier request of this conversation has paid for reading its prompt.
///
/// A question with a schema stands alone: the turns before it are worked examples, which the model never wrote.
fn is_opening(conversation: &Conversation) -> bool {
    conversation.turns.len() == 1 || conversation.schema.is_some()
}

fn fatal(error: anyhow::Error) -> ModelError {
    ModelError::Fatal(format!("the local model failed: {error:#}"))
}
