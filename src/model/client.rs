//! A model that is ready to answer.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use bytes::Bytes;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::billing::Order;
use super::endpoint::Endpoint;
use super::fault::{Cause, Fault};
#[cfg(feature = "local")]
use super::local::Local;
use super::price_table::listing;
use super::upstream::{Accepted, Upstream};
use super::wire::{Wire, chat, ollama, optional};
use super::{
    Charge, Conversation, Finish, Meter, ModelError, ModelName, ModelSpec, Notice, OnNotice, Prices, Provider, Reply,
    Spend, StandIn,
};
use crate::transcript::Usage;

/// Assumed where neither the price table nor the server gives the window.
const USUAL_CONTEXT_TOKENS: usize = 32_000;

pub struct Model {
    name: ModelName,
    prices: Prices,
    context_tokens: usize,
    backend: Backend,
}

enum Backend {
    Remote(Box<Remote>),
    #[cfg(feature = "local")]
    Local(Local),
    StandIn(StandIn),
}

/// What is known of a model before any request.
pub enum Readiness {
    HasKey,
    NeedsNoKey,
    Downloaded,
    NotDownloaded,
}

impl Model {
    /// Checks the key or the download without any request. [`connect`](Self::connect) would meet the same errors.
    pub fn readiness(spec: &ModelSpec) -> Result<Readiness> {
        Ok(match spec.name.provider() {
            #[cfg(feature = "local")]
            Provider::Local if dreamcheck_local_model::LocalModel::is_cached(spec.name.name())? => {
                Readiness::Downloaded
            }
            #[cfg(feature = "local")]
            Provider::Local => Readiness::NotDownloaded,
            #[cfg(not(feature = "local"))]
            Provider::Local => return Err(not_built_in(spec)),
            _ if Endpoint::new(spec)?.secret().is_some() => Readiness::HasKey,
            _ => Readiness::NeedsNoKey,
        })
    }

    /// Loads the model or sets up its connection, with no request that is paid for.
    pub async fn connect(spec: &ModelSpec, prices: &Prices, on_notice: OnNotice) -> Result<Arc<Self>> {
        if let Some(warning) = prices.staleness(&spec.name, jiff::Timestamp::now()) {
            on_notice(Notice::Sentence(&format!("warning: {warning}")));
        }
        let (backend, context_tokens) = match spec.name.provider() {
            #[cfg(feature = "local")]
            Provider::Local => {
                let local = Local::load(spec, on_notice).await?;
                let context_tokens = local.model.context_tokens();
                (Backend::Local(local), context_tokens)
            }
            #[cfg(not(feature = "local"))]
            Provider::Local => return Err(not_built_in(spec)),
            _ => Remote::connect(spec, prices, on_notice).await?,
        };
        Ok(Arc::new(Self { name: spec.name.clone(), prices: prices.clone(), context_tokens, backend }))
    }

    /// A stand-in under this name. It needs no key, loads nothing and sends nothing.
    pub fn stand_in_for(name: &ModelName) -> Arc<Self> {
        let (prices, backend) = (Prices::default(), Backend::StandIn(StandIn::default()));
        Arc::new(Self { name: name.clone(), prices, context_tokens: USUAL_CONTEXT_TOKENS, backend })
    }

    pub fn stand_in(&self) -> Option<&StandIn> {
        if let Backend::StandIn(stand_in) = &self.backend { Some(stand_in) } else { None }
    }

    /// The next turn. Retries as needed, charges the meter, and keeps waiting time off its clock.
    pub async fn reply(&self, conversation: &Conversation, meter: &Meter) -> Result<Reply, ModelError> {
        Ok(self.exchange(conversation, meter).await?.0)
    }

    /// The next turn, and what it was charged.
    pub(super) async fn exchange(
        &self,
        conversation: &Conversation,
        meter: &Meter,
    ) -> Result<(Reply, Spend), ModelError> {
        let _pause = meter.clock().pause();
        match &self.backend {
            Backend::Remote(remote) => remote.ask(conversation, meter).await,
            #[cfg(feature = "local")]
            Backend::Local(model) => {
                meter.authorise()?;
                let (reply, usage, work) = model.reply(conversation).await?;
                let charge = self.charge_for(usage);
                let spend = charge.spend;
                meter.charge(charge);
                meter.clock().add(work);
                Ok((reply, spend))
            }
            Backend::StandIn(stand_in) => {
                let text = stand_in.reply(conversation.schema.as_ref())?;
                Ok((Reply { text, calls: Vec::new(), finish: Finish::Complete, raw: Value::Null }, Spend::NOTHING))
            }
        }
    }

    pub fn name(&self) -> &ModelName {
        &self.name
    }

    pub fn is_priced(&self) -> bool {
        self.prices.covers(self.name())
    }

    /// What this usage would cost on this model, for tokens that the gateway did not meter.
    pub fn charge_for(&self, usage: Usage) -> Charge {
        self.prices.charge(self.name.clone(), usage.into())
    }

    /// The key, for masking.
    pub fn secret(&self) -> Option<&str> {
        self.upstream()?.endpoint.secret()
    }

    pub fn context_tokens(&self) -> usize {
        self.context_tokens
    }

    /// The version that the provider's replies name. A reply from any other version stops the run.
    pub fn version(&self) -> Option<String> {
        self.upstream()?.vetting.version(self.name().name())
    }

    /// Holds a resumed run to the version that it began with.
    pub fn pin_version(&self, version: &str) {
        if let Some(upstream) = self.upstream() {
            upstream.vetting.pin_version(self.name().name(), version);
        }
    }

    /// The connection to the provider, unless the model runs in process.
    pub(super) fn upstream(&self) -> Option<&Upstream> {
        if let Backend::Remote(remote) = &self.backend { Some(&remote.upstream) } else { None }
    }
}

#[cfg(not(feature = "local"))]
fn not_built_in(spec: &ModelSpec) -> anyhow::Error {
    anyhow::anyhow!(
        "{} runs in process, and this build has no `local` feature; reinstall with it, or use ollama/",
        spec.name
    )
}

/// A model behind an HTTP API.
struct Remote {
    spec: ModelSpec,
    upstream: Upstream,
    wire: Wire,
    /// The refusals that a request got past by leaving a part out. Later requests leave it out from the start.
    refusals: Mutex<Vec<Fault>>,
}

impl Remote {
    /// Also returns the size of the context window, in tokens.
    async fn connect(spec: &ModelSpec, prices: &Prices, on_notice: OnNotice) -> Result<(Backend, usize)> {
        let (provider, name) = (spec.name.provider(), spec.name.name());
        let upstream = Upstream::new(spec, prices, on_notice)?;
        let usual = listing(provider, name).map_or(USUAL_CONTEXT_TOKENS, |listing| listing.context_tokens);
        let (wire, context_tokens) = match provider {
            Provider::Anthropic => (Wire::Messages, usual),
            Provider::OpenAi => (Wire::Responses, usual),
            Provider::Ollama => match ollama::load(&upstream, name).await? {
                Some(window) => (Wire::Ollama { window }, window),
                None => (Wire::Chat, ollama::DEFAULT_WINDOW),
            },
            _ => (Wire::Chat, usual),
        };
        Ok((
            Backend::Remote(Box::new(Self { spec: spec.clone(), upstream, wire, refusals: Mutex::default() })),
            context_tokens,
        ))
    }

    async fn ask(&self, conversation: &Conversation, meter: &Meter) -> Result<(Reply, Spend), ModelError> {
        let mut request = self.wire.request(&self.spec, conversation);
        // OpenRouter is asked for the host that it chose first, since hosts run one model with different weights.
        if self.spec.name.provider() == Provider::OpenRouter
            && let Some(host) = self.upstream.vetting.host(self.spec.name.name())
        {
            request["provider"]["order"] = json!([host]);
        }
        let needs_a_limit = self.wire == Wire::Messages;
        for fault in self.refusals.lock().unwrap().iter() {
            optional::drop_refused(&mut request, fault, needs_a_limit);
        }
        let mut refusals = Vec::new();
        let (reply, answer, spend) = loop {
            match self.send(&request, meter).await {
                Ok(sent) => break sent?,
                Err(fault)
                    if fault.cause == Cause::Garbled
                        && !conversation.tools.is_empty()
                        && matches!(self.wire, Wire::Chat | Wire::Ollama { .. }) =>
                {
                    return Ok((chat::garbled_call(), Spend::UNKNOWN));
                }
                Err(fault) if optional::drop_refused(&mut request, &fault, needs_a_limit) => refusals.push(fault),
                Err(fault) => return Err(fault.into()),
            }
        };
        self.remember(refusals, meter);
        if !matches!(self.wire, Wire::Ollama { .. }) || !ollama::dropped_a_call(&request, &answer) {
            return Ok((reply, spend));
        }
        let (second, _, more) = self.send(&ollama::for_a_call(request, &conversation.tools), meter).await??;
        Ok((ollama::call_in(&second).unwrap_or(reply), spend + more))
    }

    /// An overflow is not remembered, since it is about one request's length.
    fn remember(&self, refusals: Vec<Fault>, meter: &Meter) {
        let mut known = self.refusals.lock().unwrap();
        for fault in refusals.into_iter().filter(|fault| fault.cause != Cause::Overflow) {
            if known.iter().all(|earlier| earlier.message != fault.message) {
                meter
                    .warn(format!("a setting was lowered or left out for {}, since {}", self.spec.name, fault.message));
                known.push(fault);
            }
        }
    }

    /// The inner error is that of a reply which came, and cannot be trusted.
    async fn send(&self, request: &Value, meter: &Meter) -> Result<Result<(Reply, Value, Spend), ModelError>, Fault> {
        let (upstream, wire) = (&self.upstream, self.wire);
        let body = Bytes::from(request.to_string());
        let order = Order { wire, model: self.spec.name.name(), request, bytes: body.len() };
        let attempt = || async {
            let post = upstream.endpoint.request(Method::POST, wire.path(), None).headers(wire.headers());
            let response = upstream.send(post.header(CONTENT_TYPE, "application/json").body(body.clone())).await?;
            let (text, answer) = upstream.read(response).await?;
            Ok((wire.reply(&answer).ok_or_else(|| Fault::no_reply(&text))?, answer))
        };
        let Accepted { value: (reply, answer), started, invoice, .. } =
            upstream.send_with_retries(Some(order), meter, attempt).await?;
        match (wire, ollama::work(&answer)) {
            (Wire::Ollama { .. }, Some(work)) => meter.clock().add(work),
            _ => meter.clock().add_since(started),
        }
        let spend = invoice.map(|invoice| invoice.settle(&answer)).unwrap_or_default();
        Ok(upstream.vet(order, &answer, meter).map(|()| (reply, answer, spend)))
    }
}
