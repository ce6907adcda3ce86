//! From a model's name to a GGUF file on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, anyhow, bail, ensure};
use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use super::convert::{Checkpoint, Config};
use crate::{OnProgress, hub};

const WEIGHTS: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";

static HUB_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(\w[\w.-]*/\w[\w.-]*)(?:/(\w[\w.-]*\.gguf))?$").expect("the pattern is valid"));

pub struct ModelSource {
    /// Where quantised copies are kept.
    assets: PathBuf,
    on_progress: OnProgress,
    location: Location,
    /// The model's file, if it is in GGUF already and not in the layout of the Transformers library.
    gguf: Option<String>,
}

enum Location {
    Folder(PathBuf),
    Repo(String),
}

impl ModelSource {
    pub fn parse(name: &str, on_progress: OnProgress) -> anyhow::Result<Self> {
        let path = Path::new(name);
        let (location, gguf) = if path.is_dir() {
            (Location::Folder(path.canonicalize()?), None)
        } else if path.is_file() {
            (Location::Folder(PathBuf::new()), Some(name))
        } else if let Some(parts) = HUB_NAME.captures(name).filter(|parts| !parts[1].ends_with(".gguf")) {
            (Location::Repo(parts[1].to_owned()), parts.get(2).map(|file| file.as_str()))
        } else {
            bail!("there is no file or folder {name:?}, and a Hugging Face model is named OWNER/NAME");
        };
        let assets = hub::assets_folder()?.join("dreamcheck");
        Ok(Self { assets, on_progress, location, gguf: gguf.map(str::to_owned) })
    }

    pub fn is_cached(&self) -> anyhow::Result<bool> {
        let Location::Repo(repo) = &self.location else { return Ok(true) };
        Ok(self.ready()?.is_some() || (self.gguf.is_none() && hub::cached(repo, WEIGHTS).is_some()))
    }

    pub async fn gguf(&self) -> anyhow::Result<PathBuf> {
        if let Some(path) = self.ready()? {
            return Ok(path);
        }
        // The lock makes a second process wait and reuse the result, so that it does not download and quantise too.
        let (folder, on_progress) = (self.assets.clone(), self.on_progress.clone());
        let _lock = spawn_blocking(move || lock(&folder)).await??;
        if let Some(file) = &self.gguf {
            return self.require(file).await;
        }
        let path = self.quantised_path()?;
        if !path.is_file() {
            let (checkpoint, partial) = (self.checkpoint().await?, path.with_extension("partial"));
            let written =
                spawn_blocking(move || checkpoint.quantise(&partial, &on_progress).map(|()| partial)).await??;
            fs::rename(written, &path)?;
        }
        Ok(path)
    }

    fn ready(&self) -> anyhow::Result<Option<PathBuf>> {
        Ok(match (&self.gguf, &self.location) {
            (Some(file), Location::Folder(folder)) => Some(folder.join(file)),
            (Some(file), Location::Repo(repo)) => hub::cached(repo, file),
            (None, _) => Some(self.quantised_path()?).filter(|path| path.is_file()),
        })
    }

    /// A folder's copy is named after its files' sizes and times, so that changed weights are quantised anew.
    fn quantised_path(&self) -> anyhow::Result<PathBuf> {
        let name = match &self.location {
            Location::Repo(repo) => repo.replace('/', "--"),
            Location::Folder(folder) => {
                let mut stamps = BTreeMap::new();
                for entry in fs::read_dir(folder)? {
                    let path = entry?.path();
                    if let Some(about) = path.metadata().ok().filter(fs::Metadata::is_file) {
                        stamps.insert(path, (about.len(), about.modified()?));
                    }
                }
                format!("folder-{:.16x}", Sha256::digest(format!("{stamps:?}")))
            }
        };
        Ok(self.assets.join(format!("{name}.q8_0.gguf")))
    }

    /// The small files come first, so that a model that cannot run is refused before its weights are downloaded.
    async fn checkpoint(&self) -> anyhow::Result<Checkpoint> {
        let config = Config::parse(read_json(&self.require("config.json").await?)?)?;
        let tokenizer = fs::read_to_string(self.require("tokenizer.json").await?)?;
        let tokenizer_config: Value = read_json(&self.require("tokenizer_config.json").await?)?;
        // A model with several templates lists them by name.
        let written = &tokenizer_config["chat_template"];
        let default = written.as_array().and_then(|listed| listed.iter().find(|entry| entry["name"] == "default"));
        let template = match default.map_or(written, |default| &default["template"]).as_str() {
            Some(template) => template.to_owned(),
            None => {
                let path = self.find("chat_template.jinja").await?;
                fs::read_to_string(path.context("it has no chat template; choose an instruction-tuned model")?)?
            }
        };
        Ok(Checkpoint { config, tokenizer, tokenizer_config, template, shards: self.shards().await? })
    }

    async fn shards(&self) -> anyhow::Result<Vec<PathBuf>> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: BTreeMap<String, String>,
        }

        if let Some(whole) = self.find(WEIGHTS).await? {
            return Ok(vec![whole]);
        }
        let index: Index = read_json(&self.find(SHARD_INDEX).await?.ok_or_else(|| self.missing(WEIGHTS))?)?;
        let mut shards = Vec::new();
        for name in index.weight_map.into_values().collect::<BTreeSet<_>>() {
            ensure!(!name.contains('/'), "{SHARD_INDEX} names a file outside the model: {name:?}");
            shards.push(self.require(&name).await?);
        }
        Ok(shards)
    }

    async fn find(&self, file: &str) -> anyhow::Result<Option<PathBuf>> {
        match &self.location {
            Location::Folder(folder) => Ok(Some(folder.join(file)).filter(|path| path.is_file())),
            Location::Repo(repo) => hub::fetch(repo, file, &self.on_progress).await,
        }
    }

    async fn require(&self, file: &str) -> anyhow::Result<PathBuf> {
        self.find(file).await?.ok_or_else(|| self.missing(file))
    }

    fn missing(&self, file: &str) -> anyhow::Error {
        match &self.location {
            Location::Folder(folder) => anyhow!("{} has no {file}", folder.display()),
            Location::Repo(repo) => hub::missing(repo, file),
        }
    }
}

fn lock(folder: &Path) -> anyhow::Result<File> {
    let file = fs::create_dir_all(folder)
        .and_then(|()| File::create(folder.join("lock")))
        .with_context(|| format!("cannot write to {}; set HF_HOME to a folder that is yours", folder.display()))?;
    file.lock()?;
    Ok(file)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    serde_json::from_slice(&fs::read(path)?).with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use candle_core::{Device, safetensors};
    use serde_json::json;

    use super::*;
    use crate::LocalModel;
    use crate::tests::{SMALL, asking, silent};

    /// Qwen2 is Llama with its rotary pairs in another order, so the same weights must give the same answer.
    #[tokio::test]
    #[ignore = "downloads a model"]
    async fn a_folder_of_shards_loads_as_qwen2() -> anyhow::Result<()> {
        let (folder, assets, original) =
            (tempfile::tempdir()?, tempfile::tempdir()?, ModelSource::parse(SMALL, silent())?);
        original.gguf().await?;
        for file in ["config.json", "tokenizer.json", "tokenizer_config.json"] {
            let text = fs::read_to_string(original.require(file).await?)?;
            fs::write(folder.path().join(file), text.replace(r#"_type": "llama""#, r#"_type": "qwen2""#))?;
        }
        let tensors = safetensors::load(original.require(WEIGHTS).await?, &Device::Cpu)?;
        let (first, second): (HashMap<_, _>, _) = tensors.into_iter().partition(|(name, _)| name.contains("mlp"));
        let mut shard_of = BTreeMap::new();
        for (file, shard) in [("1.safetensors", first), ("2.safetensors", second)] {
            safetensors::save(&shard, folder.path().join(file))?;
            shard_of.extend(shard.into_keys().map(|name| (name, file)));
        }
        fs::write(folder.path().join(SHARD_INDEX), json!({ "weight_map": shard_of }).to_string())?;

        let mut source = ModelSource::parse(&folder.path().to_string_lossy(), silent())?;
        source.assets = assets.path().to_owned();
        let gguf = source.gguf().await?;
        let model = LocalModel::load(&gguf.to_string_lossy(), silent()).await?;
        let generated = model.complete(asking("What is the capital of France?")).await?;
        assert_eq!(generated.text, "The capital of France is Paris.");

        assert_eq!(source.ready()?, Some(gguf));
        fs::write(folder.path().join("2.safetensors"), "newer weights")?;
        assert_eq!(source.ready()?, None);
        Ok(())
    }
}
