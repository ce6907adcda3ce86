//! Files from Hugging Face, in the cache and under the variables that its own clients use.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, anyhow, bail};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFClientBuilder, HFError, HFResult};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::OnProgress;

/// An empty variable counts as unset, because `hf-hub` would take it as the current folder, or as an address.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_offline() -> bool {
    variable("HF_HUB_OFFLINE").is_some_and(|on| matches!(&*on.to_lowercase(), "1" | "on" | "yes" | "true"))
}

/// The folder `name` under `HF_HOME`, unless the variable `moved_by` puts it elsewhere.
fn folder(name: &str, moved_by: &str) -> anyhow::Result<PathBuf> {
    let path = |name| variable(name).map(PathBuf::from);
    let caches = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let home = path("HF_HOME").or_else(|| Some(caches?.join("huggingface")));
    path(moved_by).or_else(|| Some(home?.join(name))).context("there is no home folder to keep models in; set HF_HOME")
}

/// Where programs keep what they derive from a download.
pub fn assets_folder() -> anyhow::Result<PathBuf> {
    folder("assets", "HF_ASSETS_CACHE")
}

fn cache_folder() -> anyhow::Result<PathBuf> {
    folder("hub", "HF_HUB_CACHE")
}

pub fn cached(repo: &str, file: &str) -> Option<PathBuf> {
    let folder = cache_folder().ok()?.join(format!("models--{}", repo.replace('/', "--")));
    let commit = fs::read_to_string(folder.join("refs/main")).ok()?;
    Some(folder.join("snapshots").join(commit.trim()).join(file)).filter(|path| path.is_file())
}

/// The file, downloaded unless it is cached. `None` means that it is not on offer.
pub async fn fetch(repo: &str, file: &str, on_progress: &OnProgress) -> anyhow::Result<Option<PathBuf>> {
    let cached = cached(repo, file);
    if cached.is_some() || is_offline() {
        return Ok(cached);
    }
    let fetched = match download(repo, file, HFClient::builder(), on_progress).await? {
        // An expired token is refused even for a public file. `hf-hub` sends none if it is given one that no header can hold.
        Err(HFError::AuthRequired { .. } | HFError::RepoNotFound { .. }) => {
            download(repo, file, HFClient::builder().token("\n"), on_progress).await?
        }
        fetched => fetched,
    };
    match fetched {
        // A refusal counts as not found, because the Hub answers 401 for a missing repository to hide private ones.
        Err(HFError::EntryNotFound { .. } | HFError::RepoNotFound { .. }) => Ok(None),
        Err(HFError::AuthRequired { .. } | HFError::Forbidden { .. }) => Ok(None),
        fetched => fetched
            .map(Some)
            .with_context(|| format!("cannot download {file}; check the network, the disk and HF_ENDPOINT")),
    }
}

async fn download(
    repo: &str,
    file: &str,
    client: HFClientBuilder,
    on_progress: &OnProgress,
) -> anyhow::Result<HFResult<PathBuf>> {
    let (owner, name) = hf_hub::split_id(repo);
    let alive = Arc::new(Notify::new());
    let download = Download { file: file.to_owned(), on_progress: on_progress.clone(), alive: alive.clone() };
    let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
    let client = client.endpoint(endpoint).cache_dir(cache_folder()?).build();
    let model = client.context("cannot reach Hugging Face; check HF_ENDPOINT")?.model(owner, name);
    // `hf-hub` has no timeout, and would wait for ever on a connection that has gone quiet.
    let stalled = async { while timeout(Duration::from_secs(60), alive.notified()).await.is_ok() {} };
    tokio::select! {
        fetched = model.download_file().filename(file).progress(download).send() => Ok(fetched),
        () = stalled => bail!("cannot download {file}: nothing came for a minute; check the network"),
    }
}

/// Why [`fetch`] found nothing, and what to do about it.
pub fn missing(repo: &str, file: &str) -> anyhow::Error {
    if is_offline() {
        anyhow!("{file} of {repo} is not downloaded yet, and HF_HUB_OFFLINE is set; unset it for one run")
    } else {
        anyhow!(
            "Hugging Face offers no {file} in {repo}; check the name and, if the model is gated, that HF_TOKEN is set and has not expired"
        )
    }
}

struct Download {
    file: String,
    on_progress: OnProgress,
    alive: Arc<Notify>,
}

impl ProgressHandler for Download {
    fn on_progress(&self, event: &ProgressEvent) {
        self.alive.notify_one();
        let label = |total: u64| format!("Downloading {} ({} MB)", self.file, total.div_ceil(1_000_000));
        let tell = |done, total| (self.on_progress)(&label(total), done, total);
        match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                for file in files {
                    tell(file.bytes_completed, file.total_bytes);
                }
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress { bytes_completed, total_bytes, .. }) => {
                tell(*bytes_completed, *total_bytes);
            }
            _ => {}
        }
    }
}
