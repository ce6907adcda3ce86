//! An open GGUF file.

use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use candle_core::Device;
use candle_core::quantized::QTensor;
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::gguf_file::{Content, TensorInfo, Value};

#[derive(Clone, Copy)]
pub enum Architecture {
    Llama,
    Qwen2,
}

impl Architecture {
    pub fn named(name: &str) -> anyhow::Result<Self> {
        match name {
            "llama" => Ok(Self::Llama),
            "qwen2" => Ok(Self::Qwen2),
            _ => bail!("its architecture is {name:?}, and local/ runs only llama and qwen2; use ollama/ for this one"),
        }
    }
}

pub struct Weights {
    pub content: Content,
    pub architecture: Architecture,
    /// The architecture's name, which starts the key of each setting.
    prefix: String,
    file: File,
}

impl Weights {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let file = File::open(path)?;
        let content =
            Content::read(&mut BufReader::new(&file)).context("it is not a GGUF file that local/ can read")?;
        let prefix = content.metadata.get("general.architecture").context("it names no architecture")?.to_string()?;
        Ok(Self { architecture: Architecture::named(prefix)?, prefix: prefix.clone(), content, file })
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.content.metadata.get(key)?.to_string().ok().map(String::as_str)
    }

    pub fn token(&self, role: &str) -> Option<u32> {
        self.content.metadata.get(&format!("tokenizer.ggml.{role}_token_id"))?.to_u32().ok()
    }

    pub fn setting(&self, key: &str) -> anyhow::Result<&Value> {
        self.content.metadata.get(&format!("{}.{key}", self.prefix)).with_context(|| format!("it does not state {key}"))
    }

    pub fn count(&self, key: &str) -> anyhow::Result<usize> {
        let count = self.setting(key)?.to_u64()?;
        ensure!(count > 0, "its {key} is zero");
        Ok(count as usize)
    }

    pub fn has(&self, name: &str) -> bool {
        self.content.tensor_infos.contains_key(name)
    }

    pub fn info(&self, name: &str) -> anyhow::Result<&TensorInfo> {
        self.content.tensor_infos.get(name).with_context(|| format!("it has no tensor {name}"))
    }

    /// A matrix's outputs and inputs.
    pub fn shape(&self, name: &str) -> anyhow::Result<(usize, usize)> {
        Ok(self.info(name)?.shape.dims2()?)
    }

    /// Reads at an offset and never seeks, so that several threads may read at once.
    pub fn bytes(&self, name: &str) -> anyhow::Result<Vec<u8>> {
        let info = self.info(name)?;
        let size = info.shape.elem_count() / info.ggml_dtype.block_size() * info.ggml_dtype.type_size();
        let start = self.content.tensor_data_offset.saturating_add(info.offset);
        let is_whole = start.saturating_add(size as u64) <= self.file.metadata()?.len();
        ensure!(is_whole, "the file is cut short; delete it and fetch it again");
        let mut bytes = vec![0; size];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes)
    }

    pub fn tensor(&self, name: &str) -> anyhow::Result<QTensor> {
        let info = self.info(name)?;
        Ok(qtensor_from_ggml(info.ggml_dtype, &self.bytes(name)?, info.shape.dims().to_vec(), &Device::Cpu)?)
    }

    pub fn vector(&self, name: &str, length: usize) -> anyhow::Result<Vec<f32>> {
        let vector = self.tensor(name)?.dequantize(&Device::Cpu)?.to_vec1()?;
        ensure!(vector.len() == length, "its tensor {name} does not fit the others");
        Ok(vector)
    }

    pub fn optional_vector(&self, name: &str, length: usize) -> anyhow::Result<Option<Vec<f32>>> {
        self.has(name).then(|| self.vector(name, length)).transpose()
    }
}
