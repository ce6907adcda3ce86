//! Every request to a provider, from the built-in agent or the gateway, is retried, charged and checked here.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::endpoint::Endpoint;
use super::fault::{Cause, Fault, error_in};
use super::notice::{OnNotice, Waits};
use super::prices::Bill;
use super::throttle::{Permit, Throttle};
use super::wire::Wire;
use super::{Meter, ModelError, ModelName, ModelSpec, Prices, Spend};
use crate::secrets::KeyIn;
use crate::text::without_lone_surrogates;

/// With jitter the waits come to about 13 s.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_jitter()
    .with_min_delay(Duration::from_millis(125))
    .with_max_delay(Duration::from_millis(2500))
    .with_max_times(7);
/// Extra retries for a request that was refused while others of ours were in flight, since that is no outage.
const SPARE_DELAYS: [Duration; 8] = [Duration::from_secs(1); 8];
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const LONGEST_SILENCE: Duration = Duration::from_secs(600);
/// The most that a request or a reply may hold.
pub const MAX_BODY_BYTES: usize = 64 << 20;

pub struct Upstream {
    pub endpoint: Endpoint,
    waits: Waits,
    model: ModelName,
    prices: Prices,
    throttle: Throttle,
    /// For each model name that was asked for, the version that its first reply named.
    versions: Mutex<HashMap<String, String>>,
}

/// An attempt that the provider accepted.
pub struct Accepted<'a, T> {
    pub value: T,
    pub started: Instant,
    /// Held so that the throttle counts a stream as in flight until it ends.
    _permit: Permit<'a>,
}

impl Upstream {
    pub fn new(spec: &ModelSpec, prices: &Prices, on_notice: OnNotice) -> anyhow::Result<Self> {
        Ok(Self {
            endpoint: Endpoint::new(spec)?,
            waits: Waits::new(on_notice),
            model: spec.name.clone(),
            prices: prices.clone(),
            throttle: Throttle::default(),
            versions: Mutex::default(),
        })
    }

    /// Makes attempts until one is accepted or retrying is of no use. The caller pauses the meter's clock,
    /// and adds to it only the accepted attempt's time.
    pub async fn send_with_retries<T, Attempt: Future<Output = Result<T, Fault>>>(
        &self,
        meter: &Meter,
        attempt: impl Fn() -> Attempt,
    ) -> Result<Accepted<'_, T>, Fault> {
        let crowded_out = AtomicBool::new(false);
        let once = || async {
            let permit = self.throttle.enter().await;
            meter.authorise().map_err(|error| Fault::new(Cause::Budget, error.to_string()))?;
            let started = Instant::now();
            let outcome = unless_stalled(meter, attempt()).await;
            match &outcome {
                Ok(_) => permit.succeeded(),
                Err(fault) => crowded_out.store(fault.cause == Cause::Busy && permit.pushed_back(), Ordering::Relaxed),
            }
            Ok(Accepted { value: outcome?, started, _permit: permit })
        };
        let mut stalled_before = false;
        let worth_retrying = |fault: &Fault| match fault.cause {
            Cause::Stall => !std::mem::replace(&mut stalled_before, true),
            Cause::Busy | Cause::Down => fault.wait.is_none_or(|wait| wait <= LONGEST_WAIT),
            _ => false,
        };
        let mut spare = SPARE_DELAYS.into_iter();
        let delay = |fault: &Fault, backoff: Option<Duration>| {
            let usual = backoff.or_else(|| if crowded_out.load(Ordering::Relaxed) { spare.next() } else { None })?;
            let wait = fault.wait.unwrap_or(usual);
            self.waits.begin(wait, &format!("{} {}", self.model, fault.message));
            Some(wait)
        };
        once.retry(BACKOFF).when(worth_retrying).adjust(delay).await.map_err(|fault| self.explain(fault))
    }

    /// Sends a request, and returns the response if its status is a success.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let mut response = request.send().await.map_err(broken)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let body = read_body(&mut response).await.unwrap_or_default();
        Err(self.fault(&response, &body))
    }

    /// Reads a whole reply, as text without the key and as JSON.
    pub async fn read(&self, mut response: Response) -> Result<(String, Value), Fault> {
        let body = read_body(&mut response).await?;
        let text = self.endpoint.hide_key(&body, KeyIn::Reply);
        match serde_json::from_str(&text) {
            Ok(json) if error_in(&json).is_none() => Ok((text.into_owned(), json)),
            _ => Err(self.fault(&response, &body)),
        }
    }

    pub fn fault(&self, response: &Response, body: &str) -> Fault {
        // The JSON is serialised again, so that no escape such as `\/` hides the key from the mask.
        let plain = serde_json::from_str::<Value>(body).map_or_else(|_| body.to_owned(), |json| json.to_string());
        Fault::read(response.status(), response.headers(), &self.endpoint.hide_key(&plain, KeyIn::Error))
    }

    /// Says in a fault's message where it came from and what to do next.
    pub fn explain(&self, mut fault: Fault) -> Fault {
        let advice = match (fault.cause, fault.wait) {
            (Cause::Budget, _) => return fault,
            (Cause::Key, _) => format!(" ({})", self.endpoint.key_advice()),
            (Cause::NotFound, _) => format!(" ({})", self.endpoint.name_advice()),
            (Cause::Quota, _) => " (the account's quota or credit is spent)".into(),
            (_, Some(wait)) if wait > LONGEST_WAIT => format!(" (it asks for a wait of {} s)", wait.as_secs()),
            _ => String::new(),
        };
        fault.message = format!("{} at {} {}{advice}", self.model, self.endpoint, fault.message);
        fault
    }

    pub fn charge(&self, meter: &Meter, name: &str, bill: Option<Bill>) -> Spend {
        let spend = bill.map_or(Spend::UNKNOWN, |bill| self.prices.bill(self.model.provider(), name, bill));
        meter.charge(spend);
        spend
    }

    /// Charges a failed attempt if its body states usage, as that of a response which failed part way does.
    pub fn charge_fault(&self, meter: &Meter, name: &str, wire: Wire, fault: &Fault) {
        let body = fault.response.as_ref().and_then(|(_, body)| serde_json::from_str::<Value>(body).ok());
        if let Some(bill) = body.and_then(|body| wire.bill(body.get("response").unwrap_or(&body))) {
            self.charge(meter, name, Some(bill));
        }
    }

    /// Refuses a reply that would spoil the comparison: one from another version, or to part of the prompt.
    pub fn vet(&self, meter: &Meter, name: &str, request: &Value, reply: &Value) -> Result<(), ModelError> {
        if let Some(version) = reply["model"].as_str().filter(|version| !version.is_empty()) {
            let first = self.pin_version(name, version);
            if first != version {
                return Err(ModelError::Fatal(format!(
                    "{name} answered as {first} and now as {version}, so its trials cannot be compared; \
                     name one exact version and start a new run"
                )));
            }
        }
        if let (Some(messages), Some(tokens)) =
            (request["messages"].as_array(), reply["usage"]["prompt_tokens"].as_u64())
            && meter.prompts.was_cut(messages, tokens)
        {
            return Err(ModelError::Outage(format!(
                "{} cut the prompt short: it read only {tokens} tokens; give the server a larger context window \
                 (for Ollama, OLLAMA_CONTEXT_LENGTH)",
                self.endpoint
            )));
        }
        Ok(())
    }

    pub fn version(&self, name: &str) -> Option<String> {
        self.versions.lock().unwrap().get(name).cloned()
    }

    /// Pins the version unless one is pinned already, and returns the pinned one.
    pub fn pin_version(&self, name: &str, version: &str) -> String {
        self.versions.lock().unwrap().entry(name.to_owned()).or_insert_with(|| version.to_owned()).clone()
    }
}

/// Gives up on the provider after the work's own time limit, or after `LONGEST_SILENCE` if that is shorter.
pub async fn unless_stalled<T>(meter: &Meter, reply: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let limit = meter.clock().limit().min(LONGEST_SILENCE);
    let stalled = |_| Fault::new(Cause::Stall, format!("sent nothing for {} s", limit.as_secs_f64()));
    timeout(limit, reply).await.map_err(stalled)?
}

async fn read_body(response: &mut Response) -> Result<String, Fault> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        body.extend_from_slice(&chunk);
        check_size(body.len())?;
    }
    Ok(decode(&body))
}

/// JSON as text in which a broken character is U+FFFD, since a reply that holds one is still an answer.
pub fn decode(json: &[u8]) -> String {
    without_lone_surrogates(&String::from_utf8_lossy(json)).into_owned()
}

pub fn check_size(bytes: usize) -> Result<(), Fault> {
    if bytes > MAX_BODY_BYTES {
        return Err(Fault::new(Cause::Rejected, format!("sent more than {} MiB", MAX_BODY_BYTES >> 20)));
    }
    Ok(())
}

pub fn broken(error: reqwest::Error) -> Fault {
    let what = if error.is_connect() { "cannot be reached" } else { "broke the connection" };
    let error = anyhow::Error::from(error.without_url());
    Fault::new(Cause::Down, format!("{what}: {}", error.root_cause()))
}
