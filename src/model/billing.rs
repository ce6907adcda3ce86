//! From a provider's replies, or the lack of them, to charges.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::Value;

use super::bill::Bill;
use super::fault::Fault;
use super::meter::InFlight;
use super::wire::{self, Wire};
use super::{Charge, Meter, ModelError, ModelName, Prices, Spend};
use crate::transcript::Usage;

/// No tokenizer makes more tokens than this of ordinary text or code.
const FEWEST_BYTES_PER_TOKEN: usize = 2;
/// The longest reply that is assumed of a request with no limit, until a longer one has been seen.
const LONG_REPLY_TOKENS: u64 = 4096;
/// Tokens do not follow bytes exactly, so a work's own cache is taken to explain this much more than its share.
const CACHE_TOLERANCE: f64 = 1.2;

/// A request that costs money.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub wire: Wire,
    /// The model that it names.
    pub model: &'a str,
    pub request: &'a Value,
    pub bytes: usize,
}

impl Order<'_> {
    fn answered_as(self, reply: &Value) -> Option<String> {
        reply["model"].as_str().filter(|&name| name != self.model).map(str::to_owned)
    }
}

pub struct Billing {
    model: ModelName,
    prices: Prices,
    /// What this address charges as a multiple of the list price.
    markup: Option<f64>,
    /// By the name of each model that was asked for.
    peaks: Mutex<HashMap<String, Peaks>>,
}

/// The most that any one request has used so far. A server may add to a prompt what the request does not show.
#[derive(Clone, Copy, Default)]
struct Peaks {
    prompt: u64,
    output: u64,
    token_usd: Option<f64>,
}

/// An order that has been sent.
pub struct Invoice<'a> {
    billing: &'a Billing,
    order: Order<'a>,
    in_flight: InFlight,
    repeated_share: Option<f64>,
}

impl Billing {
    pub fn new(model: &ModelName, prices: &Prices, markup: Option<f64>) -> Self {
        Self { model: model.clone(), prices: prices.clone(), markup, peaks: Mutex::default() }
    }

    /// Waits until the budget lets the order be sent.
    pub async fn open<'a>(&'a self, order: Order<'a>, meter: &Meter) -> Result<Invoice<'a>, ModelError> {
        let in_flight = meter.admit(&self.charge(order, self.at_worst(order, Bill::default()))).await?;
        Ok(Invoice { billing: self, order, in_flight, repeated_share: None })
    }

    /// A bill that was never finished, with the most that the request could have used besides.
    fn at_worst(&self, order: Order<'_>, begun: Bill) -> Bill {
        let peaks = self.peaks.lock().unwrap().get(order.model).copied().unwrap_or_default();
        let prompt = peaks.prompt.max((order.bytes / FEWEST_BYTES_PER_TOKEN) as u64);
        let output = wire::output_limit(order.request).unwrap_or(peaks.output.max(LONG_REPLY_TOKENS));
        let uncounted = Usage {
            cache_write: if begun.usage.prompt() > 0 { 0 } else { prompt },
            output: output.saturating_sub(begun.usage.output),
            ..Usage::default()
        };
        Bill { uncounted: Some(uncounted), dearest_token_usd: peaks.token_usd, ..begun }
    }

    fn charge(&self, order: Order<'_>, bill: Bill) -> Charge {
        let markup = [bill.markup, self.markup].into_iter().flatten().reduce(|one, other| one * other);
        self.prices.charge(self.model.sibling(order.model), Bill { markup, ..bill })
    }

    fn keep_peaks(&self, order: Order<'_>, Bill { usage, cost_usd, .. }: &Bill) {
        let mut all = self.peaks.lock().unwrap();
        let peaks = all.entry(order.model.to_owned()).or_default();
        peaks.prompt = peaks.prompt.max(usage.prompt());
        peaks.output = peaks.output.max(usage.output);
        let token_usd = cost_usd.map(|cost| cost / usage.total().max(1) as f64);
        peaks.token_usd = peaks.token_usd.into_iter().chain(token_usd).reduce(f64::max);
    }
}

impl Invoice<'_> {
    /// The provider has taken the request, and so may have cached it.
    pub fn accept(&mut self, meter: &Meter) {
        self.repeated_share = meter.repeated_share(self.order.request);
    }

    /// Charges a whole reply.
    pub fn settle(self, reply: &Value) -> Spend {
        let Self { billing, order, .. } = self;
        let Some(mut bill) = order.wire.bill(reply) else { return self.settle_unfinished(reply) };
        billing.keep_peaks(order, &bill);
        bill.answered_as = order.answered_as(reply);
        bill.inherited_reads = self.repeated_share.and_then(|share| {
            let (own, read) = (bill.usage.prompt() as f64 * share, bill.usage.cache_read);
            (read as f64 > own * CACHE_TOLERANCE).then(|| read - own as u64)
        });
        self.post(bill)
    }

    /// Charges a reply that has no counts, or only its first.
    pub fn settle_unfinished(self, reply: &Value) -> Spend {
        let begun = Bill { cost_usd: None, ..self.order.wire.bill(reply).unwrap_or_default() };
        let answered_as = self.order.answered_as(reply);
        let bill = self.billing.at_worst(self.order, Bill { answered_as, ..begun });
        self.post(bill)
    }

    /// Settles an attempt that failed. One that may have been billed for an unknown amount is left to count at its worst.
    pub fn fail(self, fault: &Fault) {
        let body = fault.response.as_ref().and_then(|(_, body)| serde_json::from_str::<Value>(body).ok());
        let body = body.as_ref().map(|body| body.get("response").unwrap_or(body));
        match body.filter(|body| self.order.wire.bill(body).is_some()) {
            Some(counted) => _ = self.settle(counted),
            None if fault.may_be_billed => {}
            None => self.in_flight.waive(),
        }
    }

    fn post(self, bill: Bill) -> Spend {
        let charge = self.billing.charge(self.order, bill);
        let spend = charge.spend;
        self.in_flight.settle(charge);
        spend
    }
}
