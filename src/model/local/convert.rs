//! Quantises a Transformers checkpoint into one GGUF file, with its tokenizer and chat template.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use candle_core::quantized::gguf_file::{self, Value as Entry};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{Device, Tensor};
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator, ProgressStyle};
use serde::Deserialize;
use serde_json::Value;
use tokenizers::Tokenizer;

use super::weights::Architecture;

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
    rope_theta: Option<f32>,
    #[serde(default)]
    rope_scaling: Value,
    /// Where Transformers 5 keeps the two fields above.
    #[serde(default)]
    rope_parameters: Value,
}

impl Config {
    pub fn parse(json: Value) -> anyhow::Result<Self> {
        Architecture::named(json["model_type"].as_str().unwrap_or("unnamed"))?;
        ensure!(json["quantization_config"].is_null(), "its weights are already quantised; name the original model");
        let config: Self = serde_json::from_value(json).context("cannot read config.json")?;
        if !config.rope_scaling.is_null()
            || config.rope_parameters["rope_type"].as_str().is_some_and(|kind| kind != "default")
        {
            bail!(
                "it scales its rotary embeddings, which local/ cannot convert; name a .gguf file of it, or use ollama/"
            );
        }
        Ok(config)
    }

    fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    fn metadata(&self) -> Vec<(String, Entry)> {
        let theta = self.rope_theta.or(self.rope_parameters["rope_theta"].as_f64().map(|theta| theta as f32));
        let entries = [
            ("block_count", Entry::U32(self.num_hidden_layers)),
            ("context_length", Entry::U32(self.max_position_embeddings)),
            ("attention.head_count", Entry::U32(self.num_attention_heads)),
            ("attention.head_count_kv", Entry::U32(self.kv_heads())),
            ("attention.layer_norm_rms_epsilon", Entry::F32(self.rms_norm_eps)),
        ];
        let entries = entries.into_iter().chain(theta.map(|theta| ("rope.freq_base", Entry::F32(theta))));
        entries.map(|(key, entry)| (format!("{}.{key}", self.model_type), entry)).collect()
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
    pub fn quantise(&self, destination: &Path) -> anyhow::Result<()> {
        let (metadata, tensors) = (self.metadata()?, self.tensors()?);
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
            if let Some(id) = token.as_str().or(token["content"].as_str()).and_then(|text| tokenizer.token_to_id(text))
            {
                metadata.push((format!("tokenizer.ggml.{role}_id"), Entry::U32(id)));
            }
        }
        Ok(metadata)
    }

    fn tensors(&self) -> anyhow::Result<Vec<(String, QTensor)>> {
        // SAFETY: the files are only read, and nothing rewrites a finished checkpoint in place.
        let shards = unsafe { MmapedSafetensors::multi(&self.shards) }.context("cannot read the weights")?;
        let names: Vec<_> = shards.tensors().into_iter().map(|(name, _)| name).collect();
        let progress = ProgressBar::new(names.len() as u64)
            .with_style(ProgressStyle::with_template("Quantising the model, once {wide_bar} {percent}%")?)
            .with_finish(ProgressFinish::AndClear);
        let convert = |name: &String| {
            let renamed = RENAMES.iter().fold(name.clone(), |name, (from, to)| name.replace(from, to));
            let tensor = self.arrange(&renamed, shards.load(name, &Device::Cpu)?)?;
            let kind = if tensor.rank() == 1 { GgmlDType::F32 } else { GgmlDType::Q8_0 };
            Ok((renamed, QTensor::quantize(&tensor, kind).with_context(|| format!("cannot quantise {name}"))?))
        };
        names.iter().progress_with(progress).map(convert).collect()
    }

    /// Transformers rotates the two halves of a head against each other; a Llama GGUF rotates neighbours.
    fn arrange(&self, name: &str, tensor: Tensor) -> anyhow::Result<Tensor> {
        let heads = match Architecture::named(&self.config.model_type)? {
            Architecture::Llama if name.contains(".attn_q.") => self.config.num_attention_heads as usize,
            Architecture::Llama if name.contains(".attn_k.") => self.config.kv_heads() as usize,
            _ => return Ok(tensor),
        };
        let columns = tensor.dims().get(1).copied().unwrap_or(1);
        Ok(tensor.reshape((heads, 2, (), columns))?.transpose(1, 2)?.reshape(tensor.shape())?)
    }
}
