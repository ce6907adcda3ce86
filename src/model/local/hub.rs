//! Files from Hugging Face, in the cache and under the variables that its own clients use.
//!
//! Like the Python client, this learns a file's commit from a HEAD request. The `hf-hub` crate asks by a ranged GET,
//! which some mirrors answer without it.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, anyhow};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::header::RANGE;
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use tokio::io::AsyncWriteExt;

const PATIENCE: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 10;

pub struct Hub {
    endpoint: String,
    token: Option<String>,
    offline: bool,
    cache: PathBuf,
    /// Where other programs keep what they derive from a download.
    pub assets: PathBuf,
}

impl Hub {
    pub fn from_env() -> anyhow::Result<Self> {
        Self::from_variables(|name| env::var(name).ok().filter(|value| !value.is_empty()))
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> anyhow::Result<Self> {
        let path = |name| variable(name).map(PathBuf::from);
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(caches?.join("huggingface")));
        let home = home.context("there is no home folder to keep models in; set HF_HOME")?;
        let token = variable("HF_TOKEN").or_else(|| fs::read_to_string(home.join("token")).ok());
        Ok(Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned()),
            token: token.map(|token| token.trim().to_owned()),
            offline: variable("HF_HUB_OFFLINE")
                .is_some_and(|on| matches!(&*on.to_lowercase(), "1" | "on" | "yes" | "true")),
            cache: path("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")),
            assets: path("HF_ASSETS_CACHE").unwrap_or_else(|| home.join("assets")),
        })
    }

    pub fn cached(&self, repo: &str, file: &str) -> Option<PathBuf> {
        let folder = self.folder(repo);
        let commit = fs::read_to_string(folder.join("refs/main")).ok()?;
        Some(folder.join("snapshots").join(commit.trim()).join(file)).filter(|path| path.is_file())
    }

    /// The file, downloaded unless it is cached. `None` means that it is not on offer.
    pub async fn fetch(&self, repo: &str, file: &str) -> anyhow::Result<Option<PathBuf>> {
        let cached = self.cached(repo, file);
        if cached.is_some() || self.offline {
            return Ok(cached);
        }
        let url = format!("{}/{repo}/resolve/main/{file}", self.endpoint.trim_end_matches('/'));
        let advice = || format!("cannot download {file}; check the network and the disk, then run again to resume");
        let Some(commit) = self.commit(&url).await.with_context(advice)? else { return Ok(None) };
        let (snapshot, refs) = (self.folder(repo).join("snapshots").join(&commit), self.folder(repo).join("refs"));
        for folder in [&snapshot, &refs] {
            fs::create_dir_all(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
        }
        let (partial, path) = (snapshot.join(format!("{file}.partial")), snapshot.join(file));
        self.download(&url, file, &partial).await.with_context(advice)?;
        fs::rename(partial, &path)?;
        fs::write(refs.join("main"), commit)?;
        Ok(Some(path))
    }

    /// Why [`Self::fetch`] found nothing, and what to do about it.
    pub fn missing(&self, repo: &str, file: &str) -> anyhow::Error {
        if self.offline {
            anyhow!("{file} of {repo} is not downloaded yet, and HF_HUB_OFFLINE is set; unset it for one run")
        } else {
            anyhow!("Hugging Face offers no {file} in {repo}; check the name, and set HF_TOKEN if the model is gated")
        }
    }

    fn folder(&self, repo: &str) -> PathBuf {
        self.cache.join(format!("models--{}", repo.replace('/', "--")))
    }

    async fn commit(&self, url: &str) -> anyhow::Result<Option<String>> {
        // The hub names the commit; the storage host that it sends large files to does not.
        let within_hub = Policy::custom(|attempt: Attempt| {
            let stays = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
            if stays && attempt.previous().len() < MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
        });
        let response = self.request(Method::HEAD, url, within_hub)?.send().await?;
        // A repository that does not exist gets 401, so as not to reveal private ones.
        if matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) {
            return Ok(None);
        }
        let response = response.error_for_status()?;
        let commit = response.headers().get("x-repo-commit").and_then(|commit| commit.to_str().ok());
        let commit = commit.filter(|commit| !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit()));
        Ok(Some(commit.context("the server does not answer as Hugging Face does; check HF_ENDPOINT")?.to_owned()))
    }

    async fn download(&self, url: &str, name: &str, partial: &Path) -> anyhow::Result<()> {
        let mut file = tokio::fs::File::options().create(true).append(true).open(partial).await?;
        // One byte is fetched again, because a range that starts at the end is an error.
        let wanted = file.metadata().await?.len().saturating_sub(1);
        let mut request = self.request(Method::GET, url, Policy::limited(MAX_REDIRECTS))?;
        if wanted > 0 {
            request = request.header(RANGE, format!("bytes={wanted}-"));
        }
        let mut response = request.send().await?.error_for_status()?;
        let start = if response.status() == StatusCode::PARTIAL_CONTENT { wanted } else { 0 };
        file.set_len(start).await?;

        let progress = ProgressBar::new(start + response.content_length().unwrap_or(0))
            .with_style(ProgressStyle::with_template("Downloading {msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")?)
            .with_message(name.to_owned())
            .with_position(start)
            .with_finish(ProgressFinish::AndClear);
        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk).await?;
            progress.inc(chunk.len() as u64);
        }
        file.flush().await?;
        Ok(file.sync_all().await?)
    }

    /// The token goes no further than the hub: reqwest drops it on a redirect to another host.
    fn request(&self, method: Method, url: &str, redirects: Policy) -> anyhow::Result<RequestBuilder> {
        let client = Client::builder().redirect(redirects).connect_timeout(PATIENCE).read_timeout(PATIENCE).build()?;
        Ok(self.token.iter().fold(client.request(method, url), RequestBuilder::bearer_auth))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;

    /// Answers each request with the next response, and returns the requests' heads.
    async fn serve(listener: TcpListener, responses: &[&str]) -> Vec<String> {
        let mut heads = Vec::new();
        for response in responses {
            let (mut stream, mut head) = (BufReader::new(listener.accept().await.unwrap().0), String::new());
            while stream.read_line(&mut head).await.unwrap() > 2 {}
            stream.write_all(format!("HTTP/1.1 {response}").as_bytes()).await.unwrap();
            heads.push(head);
        }
        heads
    }

    #[tokio::test]
    async fn a_dropped_download_resumes_and_then_needs_no_network() {
        let (home, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let endpoint = format!("http://{}/", listener.local_addr().unwrap());
        let hub = Hub::from_variables(|name| match name {
            "HF_HOME" => Some(home.path().display().to_string()),
            "HF_ENDPOINT" => Some(endpoint.clone()),
            "HF_TOKEN" => Some("made-up".to_owned()),
            _ => None,
        })
        .unwrap();
        let found = "200 OK\r\nx-repo-commit: abc123\r\n\r\n";
        let responses = [
            "401 Unauthorized\r\n\r\n",
            found,
            "200 OK\r\ncontent-length: 7\r\n\r\nweig",
            found,
            "206 Partial Content\r\ncontent-length: 4\r\n\r\nghts",
        ];
        let client = async {
            assert_eq!(hub.fetch("owner/absent", "file").await.unwrap(), None);
            assert!(hub.fetch("owner/model", "file").await.unwrap_err().to_string().contains("run again"));
            assert_eq!(hub.cached("owner/model", "file"), None);
            hub.fetch("owner/model", "file").await.unwrap().unwrap()
        };
        let (heads, path) = tokio::join!(serve(listener, &responses), client);

        assert_eq!(path, home.path().join("hub/models--owner--model/snapshots/abc123/file"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "weights");
        assert!(heads[4].contains("range: bytes=3-") && heads[4].contains("authorization: Bearer made-up"));
        assert_eq!(hub.fetch("owner/model", "file").await.unwrap(), Some(path));
        assert_eq!(Hub { offline: true, ..hub }.fetch("owner/model", "other").await.unwrap(), None);
    }
}
