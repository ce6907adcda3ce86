//! Decodes one reply token by token, within its grammar and its room.

use anyhow::Context;
use llguidance::Matcher;
use llguidance::toktrie::SimpleVob;
use rand::SeedableRng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand_chacha::ChaCha8Rng;

use crate::FinishReason;

/// Min-p sampling. A token less likely than this share of the likeliest is never drawn: one such slip derails a small model.
const MIN_P: f32 = 0.05;
/// JSON that is still open this close to the end of its room is closed by the shortest way.
const CLOSING_TOKENS: usize = 96;

pub struct Sampler {
    temperature: f32,
    random: ChaCha8Rng,
}

impl Sampler {
    /// Each turn of a conversation draws its own numbers from the one seed.
    pub fn new(temperature: f32, seed: u64, turn: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(turn);
        Self { temperature, random }
    }

    fn draw(&mut self, logits: &[f32], allowed: &SimpleVob) -> anyhow::Result<u32> {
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
}

/// What a reply may say.
pub struct Constraint {
    pub matcher: Matcher,
    /// The tokens that end a JSON string, array, object or member, in that order.
    pub closers: Vec<u32>,
}

pub struct Decoder {
    constraint: Constraint,
    sampler: Sampler,
    room: usize,
    written: usize,
}

impl Decoder {
    pub fn new(constraint: Constraint, sampler: Sampler, room: usize) -> Self {
        Self { constraint, sampler, room, written: 0 }
    }

    pub fn room(&self) -> usize {
        self.room
    }

    /// The tokens that the grammar leaves no choice about. They need no logits, so one step computes them all.
    pub fn forced(&mut self) -> anyhow::Result<Vec<u32>> {
        let mut tokens = self.constraint.matcher.compute_ff_tokens();
        tokens.truncate(self.room - self.written);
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
        let allowed = self.constraint.matcher.compute_mask()?;
        if self.room - self.written <= CLOSING_TOKENS
            && !self.constraint.matcher.is_accepting()?
            && let Some(&closer) = self.constraint.closers.iter().find(|&&closer| allowed.is_allowed(closer))
        {
            return Ok(closer);
        }
        self.sampler.draw(logits, &allowed)
    }

    fn accept(&mut self, tokens: &[u32]) -> anyhow::Result<()> {
        self.written += tokens.len();
        self.constraint.matcher.consume_tokens(tokens)
    }

    fn ending(&self) -> Option<FinishReason> {
        if self.constraint.matcher.is_stopped() {
            Some(FinishReason::Stop)
        } else {
            (self.written == self.room).then_some(FinishReason::Length)
        }
    }
}
