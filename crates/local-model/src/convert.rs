//! Quantises a Transformers checkpoint into one GGUF file, with its tokenizer and chat template.

use std::f32::consts::TAU;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use candle_core::quantized::gguf_file::{self, Value as Entry};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{Device, Tensor};
use serde::Deserialize;
use serde_json::Value;
use tokenizers::Tokenizer;

use super::attention::{DEFAULT_ROPE_BASE, frequencies};
use super::weights::Architecture;
use crate::OnProgress;

/// The parts of a tensor's name in Transformers, and in GGUF.
const RENAMES: [(&str, &str); 13] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    hidden_size: u32,
    head_dim: Option<u32>,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    /// Where Transformers 5 keeps the two fields above.
    rope_parameters: Option<Rope>,
}

#[derive(Deserialize)]
struct Rope {
    rope_type: Option<String>,
    rope_theta: Option<f32>,
    #[serde(flatten)]
    scaling: Option<RopeScaling>,
}

/// How Llama 3 scales its lowest RoPE frequencies to reach a longer context.
#[derive(Deserialize)]
struct RopeScaling {
    factor: f32,
    low_freq_factor: f32,
    high_freq_factor: f32,
    original_max_position_embeddings: f32,
}

impl RopeScaling {
    fn slowdown(&self, frequency: f32) -> f32 {
        let rotations = self.original_max_position_embeddings * frequency / TAU;
        let kept =
            ((rotations - self.low_freq_factor) / (self.high_freq_factor - self.low_freq_factor)).clamp(0.0, 1.0);
        (kept + (1.0 - kept) / self.factor).recip()
    }
}

impl Config {
    pub fn parse(json: Value) -> anyhow::Result<Self> {
        Architecture::named(json["model_type"].as_str().unwrap_or("unnamed"))?;
        ensure!(json["quantization_config"].is_null(), "its weights are already quantised; name the original model");
        let config: Self = serde_json::from_value(json).context("cannot read config.json")?;
        let is_known = |rope: &Rope| rope.scaling.is_some() || rope.rope_type.as_deref() == Some("default");
        ensure!(config.rope().is_none_or(is_known), "local/ lacks its kind of position scaling; use ollama/ for it");
        Ok(config)
    }

    fn rope(&self) -> Option<&Rope> {
        self.rope_parameters.as_ref().or(self.rope_scaling.as_ref())
    }

    fn rope_base(&self) -> f32 {
        self.rope().and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(DEFAULT_ROPE_BASE)
    }

    fn slowdowns(&self) -> Option<Vec<f32>> {
        let scaling = self.rope()?.scaling.as_ref()?;
        let head_size = self.head_dim.or(self.hidden_size.checked_div(self.num_attention_heads))?;
        Some(frequencies(self.rope_base(), head_size as usize).map(|frequency| scaling.slowdown(frequency)).collect())
    }

    fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    fn metadata(&self) -> Vec<(String, Entry)> {
        let entries = [
            ("block_count", Entry::U32(self.num_hidden_layers)),
            ("context_length", Entry::U32(self.max_position_embeddings)),
            ("attention.head_count", Entry::U32(self.num_attention_heads)),
            ("attention.head_count_kv", Entry::U32(self.kv_heads())),
            ("attention.layer_norm_rms_epsilon", Entry::F32(self.rms_norm_eps)),
            ("rope.freq_base", Entry::F32(self.rope_base())),
        ];
        entries.map(|(key, entry)| (format!("{}.{key}", self.model_type), entry)).into()
    }
}

pub struct Checkpoint {
    pub config: Config,
    pub tokenizer: String,
    pub tokenizer_config: Value,
    pub template: String,
    pub shards: Vec<PathBuf>,
}

impl Checkpoint {
    pub fn quantise(&self, destination: &Path, on_progress: &OnProgress) -> anyhow::Result<()> {
        let (metadata, tensors) = (self.metadata()?, self.tensors(on_progress)?);
        let metadata: Vec<_> = metadata.iter().map(|(key, entry)| (key.as_str(), entry)).collect();
        let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
        let write = || {
            let mut file = BufWriter::new(File::create(destination)?);
            gguf_file::write(&mut file, &metadata, &tensors)?;
            anyhow::Ok(file.into_inner()?.sync_all()?)
        };
        write().with_context(|| format!("cannot write {}", destination.display()))
    }

    fn metadata(&self) -> anyhow::Result<Vec<(String, Entry)>> {
        let mut metadata = self.config.metadata();
        for (key, text) in [
            ("general.architecture", &self.config.model_type),
            ("tokenizer.huggingface.json", &self.tokenizer),
            ("tokenizer.chat_template", &self.template),
        ] {
            metadata.push((key.to_owned(), Entry::String(text.clone())));
        }
        let tokenizer: Tokenizer = serde_json::from_str(&self.tokenizer).context("cannot read tokenizer.json")?;
        for role in ["bos_token", "eos_token"] {
            let token = &self.tokenizer_config[role];
            let spelling = token.as_str().or(token["content"].as_str());
            if let Some(id) = spelling.and_then(|spelling| tokenizer.token_to_id(spelling)) {
                metadata.push((format!("tokenizer.ggml.{role}_id"), Entry::U32(id)));
            }
        }
        Ok(metadata)
    }

    fn tensors(&self, on_progress: &OnProgress) -> anyhow::Result<Vec<(String, QTensor)>> {
        // SAFETY: the files are only read, and nothing rewrites a finished checkpoint in place.
        let shards = unsafe { MmapedSafetensors::multi(&self.shards) }.context("cannot read the weights")?;
        let names: Vec<_> = shards.tensors().into_iter().map(|(name, _)| name).collect();
        let convert = |(name, done): (&String, u64)| {
            on_progress("Quantising the model, once", done, names.len() as u64);
            let renamed = RENAMES.iter().fold(name.clone(), |name, (from, to)| name.replace(from, to));
            let tensor = self.permute(&renamed, shards.load(name, &Device::Cpu)?)?;
            let kind = if tensor.rank() == 1 { GgmlDType::F32 } else { GgmlDType::Q8_0 };
            Ok((renamed, QTensor::quantize(&tensor, kind).with_context(|| format!("cannot quantise {name}"))?))
        };
        let mut tensors = names.iter().zip(1..).map(convert).collect::<anyhow::Result<Vec<_>>>()?;
        if let Some(slowdowns) = self.config.slowdowns() {
            let slowdowns = QTensor::quantize(&Tensor::new(slowdowns, &Device::Cpu)?, GgmlDType::F32)?;
            tensors.push(("rope_freqs.weight".to_owned(), slowdowns));
        }
        Ok(tensors)
    }

    /// Permutes Llama's query and key rows, since RoPE pairs a head's halves in Transformers and neighbours in GGUF.
    fn permute(&self, name: &str, tensor: Tensor) -> anyhow::Result<Tensor> {
        let heads = match Architecture::named(&self.config.model_type)? {
            Architecture::Llama if name.contains(".attn_q.") => self.config.num_attention_heads as usize,
            Architecture::Llama if name.contains(".attn_k.") => self.config.kv_heads() as usize,
            _ => return Ok(tensor),
        };
        let columns = tensor.dims().get(1).copied().unwrap_or(1);
        Ok(tensor.reshape((heads, 2, (), columns))?.transpose(1, 2)?.reshape(tensor.shape())?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scaled(rope_scaling: Value) -> anyhow::Result<Config> {
        Config::parse(json!({
            "model_type": "llama", "num_hidden_layers": 1, "num_attention_heads": 1, "hidden_size": 64,
            "max_position_embeddings": 131_072, "rms_norm_eps": 1e-5, "rope_theta": 500_000, "rope_scaling": rope_scaling,
        }))
    }

    #[test]
    fn llama_3_slows_only_its_long_waves() {
        let config = scaled(json!({
            "rope_type": "llama3", "factor": 32, "low_freq_factor": 1, "high_freq_factor": 4,
            "original_max_position_embeddings": 8192,
        }));
        let slowdowns = config.unwrap().slowdowns().unwrap();
        assert_eq!((slowdowns.len(), slowdowns[14], slowdowns[18]), (32, 1.0, 32.0));
        assert!((slowdowns[16] - 3.292).abs() < 0.001, "{}", slowdowns[16]);
    }

    #[test]
    fn other_scalings_are_refused() {
        assert!(scaled(json!({ "type": "yarn", "factor": 4 })).is_err());
        assert_eq!(scaled(Value::Null).unwrap().slowdowns(), None);
    }
}
