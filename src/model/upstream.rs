//! Every request to a provider, from the built-in agent or the gateway, is retried, charged and checked here.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::billing::{Billing, Invoice, Order};
use super::endpoint::Endpoint;
use super::fault::{Cause, Fault, error_in};
use super::notice::{OnNotice, Waits};
use super::throttle::{Permit, Throttle};
use super::vetting::Vetting;
use super::{Meter, ModelError, ModelName, ModelSpec, Prices};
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
    billing: Billing,
    throttle: Throttle,
    pub vetting: Vetting,
}

/// An attempt that the provider accepted.
pub struct Accepted<'a, T> {
    pub value: T,
    pub started: Instant,
    /// Absent for a request that is free.
    pub invoice: Option<Invoice<'a>>,
    /// Held so that the throttle counts a stream as in flight until it ends.
    _permit: Permit<'a>,
}

impl Upstream {
    pub fn new(spec: &ModelSpec, prices: &Prices, on_notice: OnNotice) -> anyhow::Result<Self> {
        let endpoint = Endpoint::new(spec)?;
        Ok(Self {
            billing: Billing::new(&spec.name, prices, endpoint.markup()),
            endpoint,
            waits: Waits::new(on_notice),
            model: spec.name.clone(),
            throttle: Throttle::default(),
            vetting: Vetting::default(),
        })
    }

    /// Makes attempts until one is accepted or retrying is of no use. The caller pauses the meter's clock,
    /// and adds to it only the accepted attempt's time.
    pub async fn send_with_retries<'a, T, Attempt: Future<Output = Result<T, Fault>>>(
        &'a self,
        order: Option<Order<'a>>,
        meter: &Meter,
        attempt: impl Fn() -> Attempt,
    ) -> Result<Accepted<'a, T>, Fault> {
        let crowded_out = AtomicBool::new(false);
        let once = || async {
            let permit = self.throttle.enter().await;
            let admitted = match order {
                Some(order) => self.billing.open(order, meter).await.map(Some),
                None => meter.authorise().map(|()| None),
            };
            let mut invoice = admitted.map_err(|error| Fault::new(Cause::Budget, error.to_string()))?;
            let started = Instant::now();
            match unless_stalled(meter, attempt()).await {
                Ok(value) => {
                    permit.succeeded();
                    invoice.iter_mut().for_each(|invoice| invoice.accept(meter));
                    Ok(Accepted { value, started, invoice, _permit: permit })
                }
                Err(fault) => {
                    crowded_out.store(fault.cause == Cause::Busy && permit.pushed_back(), Ordering::Relaxed);
                    if fault.cause == Cause::Garbled {
                        meter.clock().add_since(started);
                    }
                    invoice.into_iter().for_each(|invoice| invoice.fail(&fault));
                    Err(fault)
                }
            }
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
            (Cause::Key, _) => format!(" ({})", self.endpoint.key_advice(&fault.message)),
            (Cause::NotFound, _) => format!(" ({})", self.endpoint.name_advice()),
            (Cause::Quota, _) => " (the account's quota or credit is spent)".into(),
            (_, Some(wait)) if wait > LONGEST_WAIT => format!(" (it asks for a wait of {} s)", wait.as_secs()),
            _ => String::new(),
        };
        fault.message = format!("{} at {} {}{advice}", self.model, self.endpoint, fault.message);
        fault
    }

    /// Refuses a reply that would spoil the comparison.
    pub fn vet(&self, order: Order<'_>, reply: &Value, meter: &Meter) -> Result<(), ModelError> {
        self.vetting.vet(order, reply, &self.endpoint, meter)
    }
}

/// Gives up on the provider after the work's own time limit, or after `LONGEST_SILENCE` if that is shorter.
pub async fn unless_stalled<T>(meter: &Meter, reply: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let limit = meter.clock().limit().min(LONGEST_SILENCE);
    let stalled = |_| Fault::unanswered(Cause::Stall, format!("sent nothing for {} s", limit.as_secs_f64()));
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
        return Err(Fault::unanswered(Cause::Rejected, format!("sent more than {} MiB", MAX_BODY_BYTES >> 20)));
    }
    Ok(())
}

pub fn broken(error: reqwest::Error) -> Fault {
    let was_sent = !error.is_connect();
    let what = if was_sent { "broke the connection" } else { "cannot be reached" };
    let error = anyhow::Error::from(error.without_url());
    Fault { may_be_billed: was_sent, ..Fault::new(Cause::Down, format!("{what}: {}", error.root_cause())) }
}
