//! The requests that are let through. Others are refused, since the key could read files or start work billed later.

use std::io::{self, Read};

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_ENCODING, HeaderMap};
use hyper::{Method, Request, StatusCode};
use serde_json::Value;

use crate::model::upstream::{MAX_BODY_BYTES, decode};
use crate::model::wire::Wire;

/// How the names of the headers start that are passed on. Coding agents choose their protocol and their cache by them.
const TO_PROVIDER: &[&str] = &[
    "anthropic-",
    "openai-beta",
    "x-openai-",
    "x-codex-",
    "session",
    "thread-id",
    "originator",
    "user-agent",
    "accept",
];
pub const TO_PROGRAM: &[&str] =
    &["x-codex-", "x-reasoning-", "x-models-", "openai-model", "request-id", "x-request-id"];

/// `accept-*` is never passed on, since the gateway must be able to read the reply.
pub fn passing(headers: &HeaderMap, starts: &[&str]) -> HeaderMap {
    let passes = |name: &str| starts.iter().any(|start| name.starts_with(start)) && !name.starts_with("accept-");
    headers
        .iter()
        .filter(|(name, _)| passes(name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// A body without its compression. One that unpacks past the limit is cut there, and so is no JSON.
fn unpacked(body: Bytes, headers: &HeaderMap) -> io::Result<Bytes> {
    let reader: Box<dyn Read> = match headers.get(CONTENT_ENCODING).map(|encoding| encoding.as_bytes()) {
        Some(b"gzip") => Box::new(flate2::read::GzDecoder::new(&*body)),
        Some(b"zstd") => Box::new(zstd::Decoder::new(&*body)?),
        _ => return Ok(body),
    };
    let mut plain = Vec::new();
    reader.take(MAX_BODY_BYTES as u64).read_to_end(&mut plain)?;
    Ok(plain.into())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// A turn of a conversation: metered and recorded.
    Turn(Wire),
    /// Metered, with its usage in this format.
    Paid(Wire),
    Free,
}

impl Route {
    fn find(method: &Method, path: &str) -> Option<Self> {
        let is_model =
            |id: &str| !id.contains("..") && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@".contains(c));
        Some(match (method.as_str(), path) {
            ("POST", "messages") => Self::Turn(Wire::Messages),
            ("POST", "responses") => Self::Turn(Wire::Responses),
            ("POST", "chat/completions") => Self::Turn(Wire::Chat),
            ("POST", "embeddings") => Self::Paid(Wire::Chat),
            ("POST", "responses/compact") => Self::Paid(Wire::Responses),
            ("POST", "messages/count_tokens" | "responses/input_tokens") | ("GET", "models") => Self::Free,
            ("GET", _) if path.strip_prefix("models/").is_some_and(is_model) => Self::Free,
            _ => return None,
        })
    }

    pub fn wire(self) -> Option<Wire> {
        match self {
            Self::Turn(wire) | Self::Paid(wire) => Some(wire),
            Self::Free => None,
        }
    }
}

/// A program's request that has passed the gateway's checks.
pub struct Ask {
    pub route: Route,
    pub method: Method,
    /// What follows `/v1/`.
    pub path: String,
    pub query: Option<String>,
    /// Only the headers that may go on to the provider.
    pub headers: HeaderMap,
    pub bytes: Bytes,
    pub json: Value,
}

impl Ask {
    pub async fn read(request: Request<Incoming>, token: &str) -> Result<Self, (StatusCode, String)> {
        let (head, body) = request.into_parts();
        let given = ["authorization", "x-api-key"].into_iter().filter_map(|name| head.headers.get(name)?.to_str().ok());
        if !given.filter_map(|value| value.split(' ').next_back()).any(|given| given == token) {
            return Err((StatusCode::UNAUTHORIZED, "send the key in ANTHROPIC_API_KEY or OPENAI_API_KEY".into()));
        }
        let path = head.uri.path().trim_start_matches("/v1").trim_matches('/').to_owned();
        let route = Route::find(&head.method, &path)
            .ok_or_else(|| (StatusCode::NOT_FOUND, format!("the gateway does not serve {} /v1/{path}", head.method)))?;
        let too_large = |_| (StatusCode::PAYLOAD_TOO_LARGE, format!("a request may hold {} MiB", MAX_BODY_BYTES >> 20));
        let bytes = Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(too_large)?.to_bytes();
        let bytes = unpacked(bytes, &head.headers).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        let json = serde_json::from_str(&decode(&bytes)).unwrap_or(Value::Null);
        if head.method == Method::POST && !json.is_object() {
            return Err((StatusCode::BAD_REQUEST, "the body is not a JSON object".into()));
        }
        if json["background"] == true {
            return Err((StatusCode::BAD_REQUEST, "a background response cannot be metered; ask without it".into()));
        }
        let headers = passing(&head.headers, TO_PROVIDER);
        Ok(Self { route, method: head.method, path, query: head.uri.query().map(Into::into), headers, bytes, json })
    }

    pub fn is_streamed(&self) -> bool {
        self.json["stream"] == true
    }

    /// Whether a Chat Completions stream is to end with a chunk of usage and no choices.
    pub fn wants_usage(&self) -> bool {
        self.json["stream_options"]["include_usage"] == true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_else_is_reached_through_a_models_name() {
        assert_eq!(Route::find(&Method::GET, "models/meta/llama-3.1:8b"), Some(Route::Free));
        for path in ["files", "models/../files", "models/%2e%2e/files", "models/.\\./files"] {
            assert_eq!(Route::find(&Method::GET, path), None, "{path}");
        }
        assert_eq!(Route::find(&Method::DELETE, "models/m"), None);
    }
}
