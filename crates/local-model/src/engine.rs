//! Continuous batching, on the thread that owns the transformer. Each step is one forward pass over every sequence,
//! and no sequence prefills a prefix that another has computed or is about to.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use half::f16;
use tokio::sync::oneshot;

use super::decoder::Decoder;
use super::kv_cache::{KvCache, PAGE_TOKENS, PrefixCache, common_prefix};
use super::transformer::{Chunk, Transformer};
use crate::FinishReason;

/// The tokens in one step: enough that it is bound by arithmetic and not by reading the weights.
const STEP_TOKENS: usize = 96;
const MAX_ACTIVE: usize = 32;
/// The bounds on the KV cache. One request may always use the whole context.
const KV_CACHE_BYTES: usize = 3 << 30;
const KV_CACHE_TOKENS: usize = 32_768;
/// A sequence waits for another's prefill only if they share this many tokens, since fewer are not worth a step.
const WORTH_WAITING: usize = 16;

pub struct Decoded {
    pub tokens: Vec<u32>,
    pub finish: FinishReason,
    /// The request's share of the computing.
    pub work: Duration,
    /// The prefill time that the prefix cache saved it.
    pub cached_prefill: Duration,
}

/// The thread ends when this is dropped.
pub struct Engine(mpsc::Sender<Sequence>);

impl Engine {
    pub fn start(transformer: Transformer) -> anyhow::Result<Self> {
        let (sender, inbox) = mpsc::channel();
        let page_bytes = transformer.page_size() * size_of::<f16>();
        let scheduler = Scheduler {
            transformer,
            page_limit: (KV_CACHE_BYTES / page_bytes).min(KV_CACHE_TOKENS / PAGE_TOKENS),
            waiting: VecDeque::new(),
            active: Vec::new(),
            prefix_cache: PrefixCache::default(),
            prefill_time: Duration::ZERO,
            prefill_tokens: 0,
        };
        thread::Builder::new().name("local-model".to_owned()).spawn(move || scheduler.serve(&inbox))?;
        Ok(Self(sender))
    }

    pub async fn complete(&self, prompt: Vec<u32>, mut decoder: Decoder) -> anyhow::Result<Decoded> {
        let (answer, answered) = oneshot::channel();
        let (prompt_length, mut tokens) = (prompt.len(), prompt);
        tokens.extend(decoder.forced()?);
        let (kv_cache, work) = (KvCache::default(), Duration::ZERO);
        let sequence = Sequence { tokens, prompt_length, kv_cache, decoder, work, reused: 0, answer };
        self.0.send(sequence).ok().context("its thread has stopped")?;
        answered.await.context("its thread has stopped")?
    }
}

struct Sequence {
    /// The prompt and the reply so far. `kv_cache` covers a prefix of them.
    tokens: Vec<u32>,
    prompt_length: usize,
    kv_cache: KvCache,
    decoder: Decoder,
    work: Duration,
    /// Prompt tokens that it took from other requests.
    reused: usize,
    answer: oneshot::Sender<anyhow::Result<Decoded>>,
}

impl Sequence {
    fn pending(&self) -> usize {
        self.tokens.len() - self.kv_cache.len()
    }

    fn is_decoding(&self) -> bool {
        self.kv_cache.len() >= self.prompt_length
    }

    /// The last token is never taken from the cache, since computing it is what yields the logits.
    fn reusable(&self) -> &[u32] {
        &self.tokens[..self.tokens.len() - 1]
    }

    fn is_about_to_prefill_for(&self, other: &Self) -> bool {
        common_prefix(&self.tokens, other.reusable()) >= other.kv_cache.len() + WORTH_WAITING
    }

    fn pages_at_most(&self) -> usize {
        (self.tokens.len() + self.decoder.tokens_left).div_ceil(PAGE_TOKENS)
    }
}

struct Scheduler {
    transformer: Transformer,
    page_limit: usize,
    waiting: VecDeque<Sequence>,
    /// Oldest first.
    active: Vec<Sequence>,
    prefix_cache: PrefixCache,
    /// The totals of all prefill so far, whose ratio gives the time that a reused token saves.
    prefill_time: Duration,
    prefill_tokens: usize,
}

impl Scheduler {
    fn serve(mut self, inbox: &mpsc::Receiver<Sequence>) {
        loop {
            if self.active.is_empty() && self.waiting.is_empty() {
                let Ok(sequence) = inbox.recv() else { return };
                self.waiting.push_back(sequence);
            }
            self.waiting.extend(inbox.try_iter());
            self.waiting.retain(|sequence| !sequence.answer.is_closed());
            self.active.retain(|sequence| !sequence.answer.is_closed());
            while let Some(sequence) = self.waiting.pop_front_if(|next| has_room(&self.active, next, self.page_limit)) {
                self.active.push(sequence);
            }
            self.reuse_prefixes();
            self.prefix_cache.trim(self.active.iter().map(|sequence| &sequence.kv_cache), self.page_limit);
            if let Err(error) = self.step() {
                for sequence in self.active.drain(..) {
                    let _ = sequence.answer.send(Err(anyhow!("{error:#}")));
                }
            }
        }
    }

    fn reuse_prefixes(&mut self) {
        for index in 0..self.active.len() {
            let sequence = &self.active[index];
            if sequence.is_decoding() {
                continue;
            }
            let caches = self.active.iter().map(|other| &other.kv_cache).chain(self.prefix_cache.iter());
            let best = caches.max_by_key(|kv_cache| kv_cache.covers(sequence.reusable()));
            if let Some(best) = best.filter(|best| best.covers(sequence.reusable()) > sequence.kv_cache.len()) {
                let known = best.part_for(sequence.reusable());
                let sequence = &mut self.active[index];
                sequence.reused += known.len().saturating_sub(sequence.kv_cache.len());
                sequence.kv_cache = known;
            }
        }
    }

    /// How many tokens each sequence computes in this step. Decoding always advances; prefill shares what is left.
    fn plan(&self) -> Vec<usize> {
        let replies: usize = self.active.iter().filter(|sequence| sequence.is_decoding()).map(Sequence::pending).sum();
        let mut spare = STEP_TOKENS.saturating_sub(replies);
        let share = |(index, sequence): (usize, &Sequence)| {
            if sequence.is_decoding() {
                return sequence.pending();
            }
            if self.active[..index].iter().any(|earlier| earlier.is_about_to_prefill_for(sequence)) {
                return 0;
            }
            let count = sequence.pending().min(spare);
            spare -= count;
            count
        };
        self.active.iter().enumerate().map(share).collect()
    }

    fn step(&mut self) -> anyhow::Result<()> {
        let (plan, started) = (self.plan(), Instant::now());
        let mut chunks = Vec::new();
        for (sequence, &count) in self.active.iter_mut().zip(&plan).filter(|(_, count)| **count > 0) {
            let (wants_logits, start) = (count == sequence.pending(), sequence.kv_cache.len());
            let tokens = &sequence.tokens[start..][..count];
            chunks.push(Chunk { kv_cache: &mut sequence.kv_cache, tokens, wants_logits });
        }
        if chunks.is_empty() {
            return Ok(());
        }
        let mut logits = self.transformer.forward(&mut chunks)?.into_iter();
        let per_token = started.elapsed() / plan.iter().sum::<usize>() as u32;
        for (mut sequence, count) in std::mem::take(&mut self.active).into_iter().zip(plan) {
            sequence.work += per_token * count as u32;
            if count >= WORTH_WAITING {
                self.prefill_time += per_token * count as u32;
                self.prefill_tokens += count;
            }
            if sequence.pending() == 0
                && let Some(logits) = logits.next()
            {
                self.decode(sequence, &logits);
            } else {
                self.active.push(sequence);
            }
        }
        Ok(())
    }

    /// Extends the reply, then either answers the request or keeps it for the next step.
    fn decode(&mut self, mut sequence: Sequence, logits: &[f32]) {
        let Some(ending) = sequence.decoder.decode(logits, &mut sequence.tokens).transpose() else {
            return self.active.push(sequence);
        };
        let tokens = sequence.tokens.split_off(sequence.prompt_length);
        self.prefix_cache.put(sequence.kv_cache);
        let cached_prefill = self.prefill_time.mul_f64(sequence.reused as f64 / self.prefill_tokens.max(1) as f64);
        let decoded = ending.map(|finish| Decoded { tokens, finish, work: sequence.work, cached_prefill });
        // A failure to send is ignored, because the caller may have left since the step began.
        let _ = sequence.answer.send(decoded);
    }
}

/// Whether every request could write its longest reply within the limit. Pages that they will share count once.
fn has_room(active: &[Sequence], next: &Sequence, page_limit: usize) -> bool {
    let own_pages = |(index, sequence): (usize, &Sequence)| {
        let shared = active[..index].iter().map(|earlier| common_prefix(&earlier.tokens, sequence.reusable())).max();
        sequence.pages_at_most() - shared.unwrap_or(0) / PAGE_TOKENS
    };
    let pages = || active.iter().chain([next]).enumerate().map(own_pages).sum::<usize>();
    active.is_empty() || (active.len() < MAX_ACTIVE && pages() <= page_limit)
}
