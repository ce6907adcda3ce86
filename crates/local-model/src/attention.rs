//! Causal attention over a paged KV cache, with RoPE.
//!
//! Each token is worked out alone and in a fixed order, so its result is the same however its prompt was split,
//! shared or batched.

use std::ops::Range;

use anyhow::ensure;
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::kv_cache::{KvCache, PAGE_TOKENS};
use super::parallel;
use super::weighted_sum::add_rows;
use super::weights::{Architecture, Weights};

pub const DEFAULT_ROPE_BASE: f32 = 10_000.0;

pub struct Attention {
    heads: usize,
    kv_heads: usize,
    head_size: usize,
    architecture: Architecture,
    /// Radians per position, for each pair of a head's dimensions.
    frequencies: Vec<f32>,
}

/// The sine and cosine by which one position turns each pair of dimensions.
pub struct RopeAngles(Vec<(f32, f32)>);

impl Attention {
    pub fn load(weights: &Weights) -> anyhow::Result<Self> {
        let heads = weights.count("attention.head_count")?;
        let kv_heads = weights.count("attention.head_count_kv").unwrap_or(heads);
        let head_size = weights.shape("blk.0.attn_q.weight")?.0 / heads;
        ensure!(head_size > 0 && heads.is_multiple_of(kv_heads), "its attention heads do not fit its tensors");
        let scaling =
            weights.setting("rope.scaling.type").map_or(Ok("none"), |kind| kind.to_string().map(|kind| &**kind))?;
        ensure!(
            scaling == "none",
            "it uses {scaling:?} position scaling, which local/ lacks; use ollama/ for this one"
        );

        let base = weights.setting("rope.freq_base").map_or(Ok(DEFAULT_ROPE_BASE), |base| base.to_f32())?;
        let pairs = head_size / 2;
        let slowdowns = weights.optional_vector("rope_freqs.weight", pairs)?.unwrap_or_else(|| vec![1.0; pairs]);
        let frequencies = frequencies(base, head_size).zip(slowdowns).map(|(usual, by)| usual / by).collect();
        Ok(Self { heads, kv_heads, head_size, architecture: weights.architecture, frequencies })
    }

    pub fn query_size(&self) -> usize {
        self.heads * self.head_size
    }

    pub fn key_size(&self) -> usize {
        self.kv_heads * self.head_size
    }

    pub fn page_size(&self, layers: usize) -> usize {
        layers * 2 * self.key_size() * PAGE_TOKENS
    }

    /// Where a page keeps one head's keys, a row for each dimension, and its values, a row for each position.
    fn location(&self, layer: usize, kv_head: usize) -> (Range<usize>, Range<usize>) {
        let size = self.head_size * PAGE_TOKENS;
        let start = (layer * self.kv_heads + kv_head) * 2 * size;
        (start..start + size, start + size..start + 2 * size)
    }

    pub fn rope_angles(&self, position: usize) -> RopeAngles {
        RopeAngles(self.frequencies.iter().map(|frequency| (position as f32 * frequency).sin_cos()).collect())
    }

    pub fn apply_rope(&self, heads: &mut [f32], rope_angles: &RopeAngles) {
        let (stride, gap) = match self.architecture {
            Architecture::Llama => (2, 1),
            Architecture::Qwen2 => (1, self.head_size / 2),
        };
        for head in heads.chunks_exact_mut(self.head_size) {
            for (pair, (sin, cos)) in rope_angles.0.iter().enumerate() {
                let (first, second) = (pair * stride, pair * stride + gap);
                (head[first], head[second]) =
                    (head[first] * cos - head[second] * sin, head[first] * sin + head[second] * cos);
            }
        }
    }

    pub fn cache(&self, layer: usize, kv_cache: &mut KvCache, position: usize, key: &[f32], value: &[f32]) {
        let (page, slot, size) = (kv_cache.page_mut(position), position % PAGE_TOKENS, self.head_size);
        let mut halves = vec![f16::ZERO; key.len()];
        halves.convert_from_f32_slice(key);
        for (head, (key, value)) in halves.chunks_exact(size).zip(value.chunks_exact(size)).enumerate() {
            let (keys, values) = self.location(layer, head);
            page[keys].chunks_exact_mut(PAGE_TOKENS).zip(key).for_each(|(row, key)| row[slot] = *key);
            page[values][slot * size..][..size].convert_from_f32_slice(value);
        }
    }

    /// Attends from each row of `queries`, which stands at a position in a KV cache.
    pub fn attend(&self, layer: usize, queries: &[f32], rows: &[(&KvCache, usize)]) -> Vec<f32> {
        let size = self.head_size;
        // The work is split by head, so that the pages which the rows share stay in the processor's cache.
        let by_head = parallel::map(self.heads, |head| {
            let location = self.location(layer, head / (self.heads / self.kv_heads));
            let mut mixed = vec![0.0; rows.len() * size];
            for (row, (&(kv_cache, position), mixed)) in rows.iter().zip(mixed.chunks_exact_mut(size)).enumerate() {
                let query = &queries[(row * self.heads + head) * size..][..size];
                attend_one(query, kv_cache, position + 1, &location, mixed);
            }
            mixed
        });
        let mut result = Vec::with_capacity(queries.len());
        for row in 0..rows.len() {
            by_head.iter().for_each(|mixed| result.extend_from_slice(&mixed[row * size..][..size]));
        }
        result
    }
}

pub fn frequencies(base: f32, head_size: usize) -> impl Iterator<Item = f32> {
    (0..head_size / 2).map(move |pair| base.powf(-2.0 * pair as f32 / head_size as f32))
}

fn attend_one(
    query: &[f32],
    kv_cache: &KvCache,
    length: usize,
    location: &(Range<usize>, Range<usize>),
    mixed: &mut [f32],
) {
    let pages = &kv_cache.pages()[..length.div_ceil(PAGE_TOKENS)];
    let mut scores = vec![0.0; pages.len() * PAGE_TOKENS];
    for (page, scores) in pages.iter().zip(scores.chunks_exact_mut(PAGE_TOKENS)) {
        add_rows(query, &page[location.0.clone()], scores);
    }
    // The rest of the last page is left out, because it holds later tokens or another sequence's.
    scores.truncate(length);
    let total = exponentiate(&mut scores, (query.len() as f32).sqrt().recip());
    for (page, shares) in pages.iter().zip(scores.chunks(PAGE_TOKENS)) {
        add_rows(shares, &page[location.1.clone()], mixed);
    }
    mixed.iter_mut().for_each(|value| *value /= total);
}

/// Computes a softmax's numerators in place, and returns its denominator.
fn exponentiate(scores: &mut [f32], scale: f32) -> f32 {
    let highest = scores.iter().copied().fold(f32::MIN, f32::max);
    scores.iter_mut().for_each(|score| *score = ((*score - highest) * scale).exp());
    scores.iter().sum()
}
