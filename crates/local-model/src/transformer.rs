//! The transformer: one forward pass over chunks of many sequences, which reads the weights once for all of them.

use anyhow::Context;
use candle_core::quantized::QTensor;
use candle_core::{Device, Tensor};

use super::attention::{Attention, RopeAngles};
use super::kv_cache::KvCache;
use super::linear::{Linear, add};
use super::parallel;
use super::weights::Weights;

/// The context window is capped here, because a longer one takes too much memory and time on a CPU.
const MAX_CONTEXT: usize = 32_768;

/// The next tokens of one sequence.
pub struct Chunk<'a> {
    pub kv_cache: &'a mut KvCache,
    pub tokens: &'a [u32],
    /// Whether the logits of the token after them are wanted.
    pub wants_logits: bool,
}

/// One token of a pass.
struct TokenRow {
    chunk: usize,
    position: usize,
    rope_angles: RopeAngles,
}

pub struct Transformer {
    embeddings: QTensor,
    attention: Attention,
    layers: Vec<Layer>,
    norm: RmsNorm,
    output: Linear,
    width: usize,
    pub context: usize,
}

impl Transformer {
    pub fn load(weights: &Weights) -> anyhow::Result<Self> {
        let (vocabulary, width) = weights.shape("token_embd.weight")?;
        let attention = Attention::load(weights)?;
        let count = weights.count("block_count")?;
        weights.info(&format!("blk.{}.attn_q.weight", count - 1)).context("some of its layers are missing")?;
        let layers = parallel::map(count, |index| Layer::load(weights, index, width, &attention));
        let output = if weights.has("output.weight") { "output" } else { "token_embd" };
        Ok(Self {
            embeddings: weights.tensor("token_embd.weight")?,
            layers: layers.into_iter().collect::<Result<_, _>>()?,
            norm: RmsNorm::load(weights, "output_norm", width)?,
            output: Linear::load(weights, output, vocabulary, width)?,
            context: weights.count("context_length")?.min(MAX_CONTEXT),
            attention,
            width,
        })
    }

    /// How many values one page of the KV cache holds.
    pub fn page_size(&self) -> usize {
        self.attention.page_size(self.layers.len())
    }

    /// Adds each chunk to its KV cache, and returns the logits of those that want them, in order.
    pub fn forward(&self, chunks: &mut [Chunk]) -> anyhow::Result<Vec<Vec<f32>>> {
        let (mut tokens, mut rows, mut predicting) = (Vec::<u32>::new(), Vec::new(), Vec::new());
        for (index, chunk) in chunks.iter_mut().enumerate() {
            let start = chunk.kv_cache.len();
            chunk.kv_cache.extend(chunk.tokens, self.page_size());
            tokens.extend(chunk.tokens);
            let row = |position| TokenRow { chunk: index, position, rope_angles: self.attention.rope_angles(position) };
            rows.extend((start..chunk.kv_cache.len()).map(row));
            if chunk.wants_logits {
                predicting.push(rows.len() - 1);
            }
        }
        let mut state = self.embeddings.embedding(&Tensor::new(tokens, &Device::Cpu)?)?.flatten_all()?.to_vec1()?;
        for layer in &self.layers {
            layer.attend(&mut state, &self.attention, &rows, chunks)?;
            layer.feed_forward(&mut state)?;
        }
        if predicting.is_empty() {
            return Ok(Vec::new());
        }
        let last: Vec<_> =
            predicting.iter().flat_map(|row| &state[row * self.width..][..self.width]).copied().collect();
        let logits = self.output.apply(&self.norm.apply(&last))?;
        Ok(logits.chunks_exact(logits.len() / predicting.len()).map(<[f32]>::to_vec).collect())
    }
}

struct Layer {
    index: usize,
    attention_norm: RmsNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    feed_norm: RmsNorm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl Layer {
    fn load(weights: &Weights, index: usize, width: usize, attention: &Attention) -> anyhow::Result<Self> {
        let norm = |name| RmsNorm::load(weights, &format!("blk.{index}.{name}"), width);
        let linear = |name, outputs, inputs| Linear::load(weights, &format!("blk.{index}.{name}"), outputs, inputs);
        let inner = weights.shape(&format!("blk.{index}.ffn_gate.weight"))?.0;
        Ok(Self {
            index,
            attention_norm: norm("attn_norm")?,
            query: linear("attn_q", attention.query_size(), width)?,
            key: linear("attn_k", attention.key_size(), width)?,
            value: linear("attn_v", attention.key_size(), width)?,
            attention_output: linear("attn_output", width, attention.query_size())?,
            feed_norm: norm("ffn_norm")?,
            gate: linear("ffn_gate", inner, width)?,
            up: linear("ffn_up", inner, width)?,
            down: linear("ffn_down", width, inner)?,
        })
    }

    fn attend(
        &self,
        state: &mut [f32],
        attention: &Attention,
        rows: &[TokenRow],
        chunks: &mut [Chunk],
    ) -> anyhow::Result<()> {
        let normed = self.attention_norm.apply(state);
        let (mut queries, mut keys, values) =
            (self.query.apply(&normed)?, self.key.apply(&normed)?, self.value.apply(&normed)?);
        let size = attention.key_size();
        let projected = queries.chunks_exact_mut(attention.query_size()).zip(keys.chunks_exact_mut(size));
        parallel::for_each(rows.iter().zip(projected), |(row, (query, key))| {
            attention.apply_rope(query, &row.rope_angles);
            attention.apply_rope(key, &row.rope_angles);
        });
        for (row, (key, value)) in rows.iter().zip(keys.chunks_exact(size).zip(values.chunks_exact(size))) {
            attention.cache(self.index, chunks[row.chunk].kv_cache, row.position, key, value);
        }
        let places: Vec<_> = rows.iter().map(|row| (&*chunks[row.chunk].kv_cache, row.position)).collect();
        add(state, &self.attention_output.apply(&attention.attend(self.index, &queries, &places))?);
        Ok(())
    }

    fn feed_forward(&self, state: &mut [f32]) -> anyhow::Result<()> {
        const SHARE: usize = 4096;
        let normed = self.feed_norm.apply(state);
        let (gates, mut inner) = (self.gate.apply(&normed)?, self.up.apply(&normed)?);
        parallel::for_each(inner.chunks_mut(SHARE).zip(gates.chunks(SHARE)), |(values, gates)| {
            values.iter_mut().zip(gates).for_each(|(value, gate)| *value *= gate / (1.0 + (-gate).exp()));
        });
        add(state, &self.down.apply(&inner)?);
        Ok(())
    }
}

struct RmsNorm {
    gains: Vec<f32>,
    epsilon: f32,
}

impl RmsNorm {
    fn load(weights: &Weights, name: &str, width: usize) -> anyhow::Result<Self> {
        let epsilon = weights.setting("attention.layer_norm_rms_epsilon")?.to_f32()?;
        Ok(Self { gains: weights.vector(&format!("{name}.weight"), width)?, epsilon })
    }

    fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let mut normed = rows.to_vec();
        parallel::for_each(normed.chunks_exact_mut(self.gains.len()), |row| {
            let mean_square = row.iter().map(|value| value * value).sum::<f32>() / row.len() as f32;
            let scale = (mean_square + self.epsilon).sqrt().recip();
            row.iter_mut().zip(&self.gains).for_each(|(value, gain)| *value *= scale * gain);
        });
        normed
    }
}
