//! Decodes one reply token by token, within its grammar and its token limit.

use anyhow::Context;
use llguidance::Matcher;
use llguidance::toktrie::SimpleVob;
use rand::SeedableRng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand_chacha::ChaCha8Rng;

use crate::{ChatRequest, FinishReason};

/// Min-p sampling. Tokens below this share of the top probability are never drawn, since one derails a small model.
const MIN_P: f32 = 0.05;
/// JSON that is still open this close to the token limit is closed by the shortest way.
const CLOSING_TOKENS: usize = 96;

pub struct Decoder {
    matcher: Matcher,
    /// The tokens that end a JSON string, array, object or member, in that order.
    closers: Vec<u32>,
    temperature: f32,
    random: ChaCha8Rng,
    /// How many more tokens the reply may have.
    pub tokens_left: usize,
}

impl Decoder {
    pub fn new(matcher: Matcher, closers: Vec<u32>, request: &ChatRequest, max_tokens: usize) -> Self {
        // Each turn of a conversation has its own stream, so that one seed does not repeat its numbers.
        let mut random = ChaCha8Rng::seed_from_u64(request.seed);
        random.set_stream(request.messages.len() as u64);
        Self { matcher, closers, temperature: request.temperature, random, tokens_left: max_tokens }
    }

    /// The tokens that the grammar leaves no choice about. They need no logits, so one step computes them all.
    pub fn forced(&mut self) -> anyhow::Result<Vec<u32>> {
        let mut tokens = self.matcher.compute_ff_tokens();
        tokens.truncate(self.tokens_left);
        self.accept(&tokens)?;
        Ok(tokens)
    }

    /// Appends the next token and any that must follow it, and says how the reply ended if it did.
    pub fn decode(&mut self, logits: &[f32], tokens: &mut Vec<u32>) -> anyhow::Result<Option<FinishReason>> {
        if self.ending().is_none() {
            let token = self.choose(logits)?;
            self.accept(&[token])?;
            tokens.push(token);
        }
        if self.ending().is_none() {
            tokens.extend(self.forced()?);
        }
        Ok(self.ending())
    }

    fn choose(&mut self, logits: &[f32]) -> anyhow::Result<u32> {
        let allowed = self.matcher.compute_mask()?;
        if self.tokens_left <= CLOSING_TOKENS
            && !self.matcher.is_accepting()?
            && let Some(&closer) = self.closers.iter().find(|&&closer| allowed.is_allowed(closer))
        {
            return Ok(closer);
        }
        self.sample(logits, &allowed)
    }

    fn sample(&mut self, logits: &[f32], allowed: &SimpleVob) -> anyhow::Result<u32> {
        let mut candidates = Vec::new();
        allowed.iter_set_entries(|token| candidates.extend(logits.get(token).map(|&logit| (token as u32, logit))));
        let (best, highest) =
            *candidates.iter().max_by(|left, right| left.1.total_cmp(&right.1)).context("no token fits the schema")?;
        if self.temperature <= 0.0 {
            return Ok(best);
        }
        let lowest = highest + self.temperature * MIN_P.ln();
        candidates.retain(|&(_, logit)| logit >= lowest);
        let odds = WeightedIndex::new(candidates.iter().map(|(_, logit)| ((logit - highest) / self.temperature).exp()))
            .context("its logits are not numbers, so its weights may be damaged")?;
        Ok(candidates[odds.sample(&mut self.random)].0)
    }

    fn accept(&mut self, tokens: &[u32]) -> anyhow::Result<()> {
        self.tokens_left -= tokens.len();
        self.matcher.consume_tokens(tokens)
    }

    fn ending(&self) -> Option<FinishReason> {
        if self.matcher.is_stopped() {
            Some(FinishReason::Stop)
        } else {
            (self.tokens_left == 0).then_some(FinishReason::Length)
        }
    }
}
