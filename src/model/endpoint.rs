//! A provider's base URL, API key and HTTP client.

use std::borrow::Cow;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Url, redirect};

use super::{ModelSpec, Provider};
use crate::secrets::{self, KeyIn, mask};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const OLLAMA_PORT: u16 = 11434;
const ANTHROPIC_KEY: &str = "ANTHROPIC_API_KEY";
const ANTHROPIC_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const ANTHROPIC_HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";

/// It is displayed as its origin alone, because the rest of a URL can hold credentials.
#[derive(derive_more::Display)]
#[display("{}", base.origin().ascii_serialization())]
pub struct Endpoint {
    client: Client,
    /// Ends in the API's version, so that `chat/completions` or `messages` can follow.
    base: Url,
    headers: HeaderMap,
    key: Option<ApiKey>,
    provider: Provider,
}

struct ApiKey {
    variable: String,
    value: String,
}

impl Endpoint {
    pub fn new(spec: &ModelSpec) -> Result<Self> {
        let provider = spec.name.provider();
        let base = base_url(spec)?;
        let key = key(spec, variable)?;
        let headers = headers(provider, &base, key.as_ref())?;
        Ok(Self { client: client(&base)?, base, headers, key, provider })
    }

    /// `path` is relative to the API's version, and may begin with `../`.
    pub fn request(&self, method: Method, path: &str, query: Option<&str>) -> RequestBuilder {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        if query.is_some() {
            url.set_query(Some(&self.base.query().into_iter().chain(query).join("&")));
        }
        self.client.request(method, url).headers(self.headers.clone())
    }

    pub fn secret(&self) -> Option<&str> {
        self.key.as_ref().map(|key| key.value.as_str())
    }

    /// What this address charges as a multiple of the list price. OpenAI's regional ones charge a tenth more.
    pub fn markup(&self) -> Option<f64> {
        self.base.host_str()?.ends_with(".api.openai.com").then_some(1.1)
    }

    /// What to do about a key that was refused with these words.
    pub fn key_advice(&self, refusal: &str) -> String {
        match &self.key {
            _ if refusal.contains("workspace-id") => "set ANTHROPIC_WORKSPACE_ID to the workspace to use".into(),
            Some(key) => format!("check the key in {}", key.variable),
            None => "no key was sent; name the variable that holds one in `api_key_env`".into(),
        }
    }

    /// What to do about a model or path that was not found.
    pub fn name_advice(&self) -> &'static str {
        match self.provider {
            Provider::OpenAi | Provider::OpenAiCompatible if self.base.path() == "/" => {
                "check the model's name, and whether the base URL should end in /v1"
            }
            Provider::OpenAi => "check the model's name; a server with only Chat Completions needs openai-compatible/",
            _ => "check the model's name and the base URL",
        }
    }

    pub fn hide_key<'a>(&self, text: &'a str, place: KeyIn) -> Cow<'a, str> {
        secrets::hide_key(text, self.secret(), place)
    }
}

/// An environment variable, unless it is blank.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn base_url(spec: &ModelSpec) -> Result<Url> {
    let provider = spec.name.provider();
    let usual = |name, default: &str| variable(name).unwrap_or_else(|| default.into());
    let written = match (&spec.base_url, provider) {
        (Some(url), _) => url.trim().to_owned(),
        (None, Provider::Anthropic) => usual("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
        (None, Provider::OpenAi) => usual("OPENAI_BASE_URL", "https://api.openai.com/v1"),
        (None, Provider::OpenRouter) => "https://openrouter.ai/api/v1".into(),
        (None, Provider::Ollama) => usual("OLLAMA_HOST", "127.0.0.1"),
        (None, _) => bail!("{} needs a base URL: set `base_url` in the suite, or pass --base-url", spec.name),
    };
    let written = if provider == Provider::Ollama { ollama_host(written) } else { written };
    let parsed = Url::parse(&written).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = parsed.with_context(|| {
        format!("the base URL of {} is not an http or https address, such as http://localhost:8000/v1", spec.name)
    })?;
    // These two base URLs conventionally leave out `/v1`, but people often write it, so both forms are accepted.
    if matches!(provider, Provider::Anthropic | Provider::Ollama) {
        let root = url.path().trim_end_matches('/').trim_end_matches("/v1");
        url.set_path(&format!("{root}/v1"));
    }
    Ok(url)
}

/// Ollama lets its address leave out the scheme, and then the host or the port.
fn ollama_host(written: String) -> String {
    if written.contains("://") {
        return written;
    }
    let (authority, path) = written.split_once('/').unwrap_or((&written, ""));
    match authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()) {
        Some(("", port)) => format!("http://127.0.0.1:{port}/{path}"),
        Some(_) => format!("http://{written}"),
        None => format!("http://{authority}:{OLLAMA_PORT}/{path}"),
    }
}

fn key(spec: &ModelSpec, variable: fn(&str) -> Option<String>) -> Result<Option<ApiKey>> {
    let (names, required): (&[&str], bool) = match (&spec.api_key_env, spec.name.provider()) {
        (Some(name), _) => {
            // Whatever is not a variable's name may be the key itself, so it is never quoted.
            let is_name =
                name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && mask(name, &[]) == name.as_str();
            ensure!(is_name, "`api_key_env` takes the name of an environment variable, such as MY_KEY, not the key");
            (&[name.as_str()], true)
        }
        (None, Provider::Anthropic) => (&[ANTHROPIC_KEY, ANTHROPIC_TOKEN], true),
        (None, Provider::OpenAi) => (&["OPENAI_API_KEY"], true),
        (None, Provider::OpenRouter) => (&["OPENROUTER_API_KEY"], true),
        (None, Provider::Ollama) => (&["OLLAMA_API_KEY"], false),
        (None, _) => (&[], false),
    };
    let key = names.iter().find_map(|name| Some(ApiKey { variable: (*name).to_owned(), value: variable(name)? }));
    ensure!(key.is_some() || !required, "{} needs a key: set {}", spec.name, names[0]);
    Ok(key)
}

fn headers(provider: Provider, base: &Url, key: Option<&ApiKey>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let mut set = |header: &str, value: &str, source: &str| {
        let unsendable = || format!("{source} holds a character that cannot be sent");
        let header = HeaderName::try_from(header).with_context(unsendable)?;
        let mut value = HeaderValue::from_str(value).with_context(unsendable)?;
        value.set_sensitive(true);
        headers.insert(header, value);
        anyhow::Ok(())
    };
    match key {
        Some(key) if provider == Provider::Anthropic && key.variable != ANTHROPIC_TOKEN => {
            set("x-api-key", &key.value, &key.variable)?;
        }
        Some(key) => set(AUTHORIZATION.as_str(), &format!("Bearer {}", key.value), &key.variable)?,
        None => {}
    }
    if let Some(key) = key.filter(|_| base.host_str().is_some_and(|host| host.ends_with(".azure.com"))) {
        set("api-key", &key.value, &key.variable)?;
    }
    let optional: &[_] = match provider {
        Provider::OpenAi => &[("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")],
        Provider::Anthropic => &[("anthropic-workspace-id", "ANTHROPIC_WORKSPACE_ID")],
        _ => &[],
    };
    for (header, name) in optional {
        if let Some(value) = variable(name) {
            set(header, &value, name)?;
        }
    }
    let custom = variable(ANTHROPIC_HEADERS).filter(|_| provider == Provider::Anthropic).unwrap_or_default();
    for (header, value) in custom.lines().filter_map(|line| line.split_once(':')) {
        set(header.trim(), value.trim(), ANTHROPIC_HEADERS)?;
    }
    Ok(headers)
}

fn client(base: &Url) -> Result<Client> {
    let builder = Client::builder()
        .user_agent(concat!("dreamcheck/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        // Redirects are not followed, because one would carry `x-api-key` to another host.
        .redirect(redirect::Policy::none())
        // Certificates are loaded only for https, because that takes longer than a whole scripted trial.
        .tls_built_in_root_certs(base.scheme() == "https");
    let builder = if is_this_machine(base) { builder.no_proxy() } else { builder };
    builder.build().context("cannot set up an HTTP client")
}

fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(model: &str, base_url: Option<&str>) -> ModelSpec {
        ModelSpec { base_url: base_url.map(Into::into), ..model.parse::<crate::model::ModelName>().unwrap().into() }
    }

    #[test]
    fn base_urls_are_read_as_people_write_them() {
        for (model, written, base) in [
            ("anthropic/m", "http://localhost:1", "http://localhost:1/v1"),
            ("anthropic/m", "http://localhost:1/proxy/v1/", "http://localhost:1/proxy/v1"),
            ("ollama/m", "localhost", "http://localhost:11434/v1"),
            ("ollama/m", ":5000", "http://127.0.0.1:5000/v1"),
            ("ollama/m", "[::1]", "http://[::1]:11434/v1"),
            ("ollama/m", "127.0.0.1:5000/v1", "http://127.0.0.1:5000/v1"),
            ("openai-compatible/m", " http://localhost:1/v1beta/openai ", "http://localhost:1/v1beta/openai"),
        ] {
            assert_eq!(base_url(&spec(model, Some(written))).unwrap().as_str(), base);
        }
        assert!(base_url(&spec("openai-compatible/m", Some("localhost:8000"))).is_err());
    }

    #[test]
    fn paths_keep_the_query_of_the_base_url() {
        let spec = spec("openai-compatible/m", Some("http://localhost:1/v1/?version=2"));
        let endpoint = Endpoint::new(&spec).unwrap();
        let url = |path, query| endpoint.request(Method::GET, path, query).build().unwrap().url().to_string();
        assert_eq!(url("messages", Some("beta=true")), "http://localhost:1/v1/messages?version=2&beta=true");
        assert_eq!(url("../api/chat", None), "http://localhost:1/api/chat?version=2");
        assert_eq!(endpoint.to_string(), "http://localhost:1");
    }

    #[test]
    fn a_compatible_server_is_never_sent_another_providers_key() {
        assert!(key(&spec("openai-compatible/m", None), |_| Some("secret".into())).unwrap().is_none());
    }

    #[test]
    fn a_key_written_in_place_of_its_variable_is_not_quoted() {
        for written in ["sk-made-up".to_owned(), format!("gsk_{}", "MadeUp42".repeat(3))] {
            let spec = ModelSpec { api_key_env: Some(written.clone()), ..spec("openai/m", None) };
            assert!(!key(&spec, |_| None).err().unwrap().to_string().contains(&written));
        }
    }

    #[test]
    fn this_machine_is_known_by_any_of_its_names() {
        for (host, here) in [("localhost", true), ("127.0.0.2", true), ("[::1]", true), ("localhost.example", false)] {
            assert_eq!(is_this_machine(&format!("http://{host}:1").parse().unwrap()), here, "{host}");
        }
    }
}
