//! A chat model that runs in this process, on the CPU, with continuous batching and a prefix cache.
//!
//! `source` finds the weights and `convert` quantises them once. For each request `chat` writes the prompt and
//! `grammar` says what may follow it; `engine` then steps all requests together through `transformer`.

mod attention;
mod chat;
mod convert;
mod decoder;
mod engine;
mod grammar;
mod hub;
mod kv_cache;
mod linear;
mod parallel;
mod request;
mod source;
#[cfg(test)]
mod tests;
mod transformer;
#[cfg(target_arch = "x86_64")]
mod vnni;
mod vocabulary;
mod weighted_sum;
mod weights;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Weak};

use anyhow::Context;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use self::chat::ChatTemplate;
use self::decoder::Decoder;
use self::engine::Engine;
use self::grammar::Grammars;
pub use self::request::{ChatRequest, Completion, CompletionError, FinishReason, Function, FunctionCall, Message};
use self::source::ModelSource;
use self::transformer::Transformer;
use self::vocabulary::Vocabulary;
use self::weights::Weights;

/// A prompt that leaves less room than this for the reply does not fit.
const MIN_REPLY_TOKENS: usize = 128;
const MAX_REPLY_TOKENS: usize = 1024;

/// Callers that name the same model share its weights and its batches.
static LOADED: Mutex<BTreeMap<String, Weak<LocalModel>>> = Mutex::const_new(BTreeMap::new());

/// Called during a slow load with the step's label, the amount done and the total.
pub type OnProgress = Arc<dyn Fn(&str, u64, u64) + Send + Sync>;

pub struct LocalModel {
    vocabulary: Arc<Vocabulary>,
    template: ChatTemplate,
    grammars: Grammars,
    engine: Engine,
    context: usize,
}

impl LocalModel {
    /// Loads a Hugging Face repository, a folder or a `.gguf` file, downloading and quantising it if need be.
    pub async fn load(name: &str, on_progress: OnProgress) -> anyhow::Result<Arc<Self>> {
        let mut loaded = LOADED.lock().await;
        if let Some(model) = loaded.get(name).and_then(Weak::upgrade) {
            return Ok(model);
        }
        let path = ModelSource::parse(name, on_progress)?.gguf().await?;
        let read = move || Self::read(&path).with_context(|| format!("cannot use {}", path.display()));
        let model = Arc::new(spawn_blocking(read).await??);
        loaded.insert(name.to_owned(), Arc::downgrade(&model));
        Ok(model)
    }

    /// Whether loading needs no download. It reads no weights, and fails on a name that could never load.
    pub fn is_cached(name: &str) -> anyhow::Result<bool> {
        ModelSource::parse(name, Arc::new(|_, _, _| ()))?.is_cached()
    }

    pub fn context_tokens(&self) -> usize {
        self.context
    }

    /// Dropping the future cancels the request.
    pub async fn complete(self: &Arc<Self>, request: ChatRequest) -> Result<Completion, CompletionError> {
        let (model, tools) = (Arc::clone(self), request.tools.clone());
        let (prompt, decoder) =
            spawn_blocking(move || model.prepare(&request)).await.map_err(anyhow::Error::from)??;
        let prompt_tokens = prompt.len() as u64;
        let decoded = self.engine.complete(prompt, decoder).await?;
        let text = self.vocabulary.decode(&decoded.tokens);
        let call = self.template.form.read(&text, &tools);
        Ok(Completion {
            text: if call.is_some() { String::new() } else { text },
            call,
            finish: decoded.finish,
            prompt_tokens,
            completion_tokens: decoded.tokens.len() as u64,
            work: decoded.work,
            cached_prefill: decoded.cached_prefill,
        })
    }

    fn read(path: &Path) -> anyhow::Result<Self> {
        let weights = Weights::open(path)?;
        let transformer = Transformer::load(&weights)?;
        let vocabulary = Arc::new(Vocabulary::load(&weights)?);
        Ok(Self {
            template: ChatTemplate::load(&weights, &vocabulary)?,
            grammars: Grammars::new(Arc::clone(&vocabulary))?,
            context: transformer.context,
            engine: Engine::start(transformer)?,
            vocabulary,
        })
    }

    /// The prompt's tokens, and the decoder of its reply.
    fn prepare(&self, request: &ChatRequest) -> Result<(Vec<u32>, Decoder), CompletionError> {
        let limit = self.context.saturating_sub(MIN_REPLY_TOKENS);
        let text = self.template.prompt(request, &self.vocabulary)?;
        let prompt = self.vocabulary.encode_within(&text, limit)?.ok_or(CompletionError::PromptTooLong(limit))?;
        let max_tokens = MAX_REPLY_TOKENS.min(self.context - prompt.len());
        Ok((prompt, self.grammars.decoder(request, &self.template.form, max_tokens)?))
    }
}
