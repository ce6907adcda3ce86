//! The transformer: one forward pass over pieces of many sequences, which reads the weights once for all of them.

use anyhow::Context;
use candle_core::quantized::QTensor;
use candle_core::{Device, Tensor};

use super::attention::{Attention, Rotation};
use super::linear::{Linear, add};
use super::memory::Memory;
use super::parallel;
use super::weights::Weights;

/// Longer contexts take more memory and time than a processor can spare.
const MAX_CONTEXT: usize = 32_768;

/// The next tokens of one sequence.
pub struct Piece<'a> {
    pub memory: &'a mut Memory,
    pub tokens: &'a [u32],
    /// Whether the scores of the token after them are wanted.
    pub predict: bool,
}

/// One token of a pass.
struct Row {
    piece: usize,
    position: usize,
    rotation: Rotation,
}

pub struct Network {
    embeddings: QTensor,
    attention: Attention,
    layers: Vec<Layer>,
    norm: Norm,
    output: Linear,
    width: usize,
    context: usize,
}

impl Network {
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
            norm: Norm::load(weights, "output_norm", width)?,
            output: Linear::load(weights, output, vocabulary, width)?,
            context: weights.count("context_length")?.min(MAX_CONTEXT),
            attention,
            width,
        })
    }

    pub fn context(&self) -> usize {
        self.context
    }

    /// The numbers in one page of memory.
    pub fn page_size(&self) -> usize {
        self.attention.page_size(self.layers.len())
    }

    /// Adds each piece to its memory, and returns the next token's scores for those that predict, in order.
    pub fn read(&self, pieces: &mut [Piece]) -> anyhow::Result<Vec<Vec<f32>>> {
        let (mut tokens, mut rows, mut predicting) = (Vec::<u32>::new(), Vec::new(), Vec::new());
        for (index, piece) in pieces.iter_mut().enumerate() {
            let start = piece.memory.len();
            piece.memory.extend(piece.tokens, self.page_size());
            tokens.extend(piece.tokens);
            let row = |position| Row { piece: index, position, rotation: self.attention.rotation(position) };
            rows.extend((start..piece.memory.len()).map(row));
            predicting.extend(piece.predict.then(|| rows.len() - 1));
        }
        let mut state = self.embeddings.embedding(&Tensor::new(tokens, &Device::Cpu)?)?.flatten_all()?.to_vec1()?;
        for layer in &self.layers {
            layer.attend(&mut state, &self.attention, &rows, pieces)?;
            layer.feed_forward(&mut state)?;
        }
        if predicting.is_empty() {
            return Ok(Vec::new());
        }
        let last: Vec<_> =
            predicting.iter().flat_map(|row| &state[row * self.width..][..self.width]).copied().collect();
        let scores = self.output.apply(&self.norm.apply(&last))?;
        Ok(scores.chunks_exact(scores.len() / predicting.len()).map(<[f32]>::to_vec).collect())
    }
}

struct Layer {
    index: usize,
    attention_norm: Norm,
    query: Linear,
    key: Linear,
    value: Linear,
    merge: Linear,
    feed_norm: Norm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl Layer {
    fn load(weights: &Weights, index: usize, width: usize, attention: &Attention) -> anyhow::Result<Self> {
        let norm = |name| Norm::load(weights, &format!("blk.{index}.{name}"), width);
        let linear = |name, outputs, inputs| Linear::load(weights, &format!("blk.{index}.{name}"), outputs, inputs);
        let inner = weights.shape(&format!("blk.{index}.ffn_gate.weight"))?.0;
        Ok(Self {
            index,
            attention_norm: norm("attn_norm")?,
            query: linear("attn_q", attention.query_size(), width)?,
            key: linear("attn_k", attention.key_size(), width)?,
            value: linear("attn_v", attention.key_size(), width)?,
            merge: linear("attn_output", width, attention.query_size())?,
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
        rows: &[Row],
        pieces: &mut [Piece],
    ) -> anyhow::Result<()> {
        let normed = self.attention_norm.apply(state);
        let (mut queries, mut keys, values) =
            (self.query.apply(&normed)?, self.key.apply(&normed)?, self.value.apply(&normed)?);
        let size = attention.key_size();
        let projected = queries.chunks_exact_mut(attention.query_size()).zip(keys.chunks_exact_mut(size));
        parallel::for_each(rows.iter().zip(projected), |(row, (query, key))| {
            attention.rotate(query, &row.rotation);
            attention.rotate(key, &row.rotation);
        });
        for (row, (key, value)) in rows.iter().zip(keys.chunks_exact(size).zip(values.chunks_exact(size))) {
            attention.remember(self.index, pieces[row.piece].memory, row.position, key, value);
        }
        let places: Vec<_> = rows.iter().map(|row| (&*pieces[row.piece].memory, row.position)).collect();
        add(state, &self.merge.apply(&attention.attend(self.index, &queries, &places))?);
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

/// Root-mean-square normalisation.
struct Norm {
    gains: Vec<f32>,
    epsilon: f32,
}

impl Norm {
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
