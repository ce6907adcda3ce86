//! Passes one request on to the provider, and its reply back.

use bytes::Bytes;
use hyper::header::CONTENT_TYPE;
use hyper::{HeaderMap, Method, StatusCode};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::assembly::Assembly;
use super::http::{self, Responder};
use super::route::{self, Ask, Route};
use super::stream::SseParser;
use super::{GRACE, Shared};
use crate::model::ModelError;
use crate::model::billing::{Invoice, Order};
use crate::model::fault::{Cause, Fault};
use crate::model::upstream::{Accepted, Upstream, unless_stalled};
use crate::model::wire::{Wire, items};

enum Relayed<'a> {
    Whole { text: String, json: Value },
    Stream(Wire, Box<SseParser<'a>>),
}

struct Relay<'a> {
    shared: &'a Shared,
    upstream: &'a Upstream,
    ask: Ask,
}

pub async fn relay(shared: &Shared, upstream: &Upstream, ask: Ask, responder: Responder) {
    let relay = Relay { shared, upstream, ask };
    let _pause = shared.meter.clock().pause();
    let mut accepted = match relay.obtain().await {
        Ok(accepted) => accepted,
        Err(fault) => return responder.send(relay.refuse(fault)),
    };
    relay.count_time(accepted.started);
    let ((headers, relayed), invoice) = (&mut accepted.value, accepted.invoice.take());
    let responder = responder.with_headers(std::mem::take(headers));
    match relayed {
        Relayed::Whole { text, json } => responder.send(match relay.settle(invoice, json) {
            Ok(()) => http::json(StatusCode::OK, std::mem::take(text)),
            Err(error) => http::model_error(&error),
        }),
        Relayed::Stream(wire, events) => {
            relay.stream(*wire, events, invoice, accepted.started, responder.stream()).await
        }
    }
}

impl Relay<'_> {
    fn model(&self) -> &str {
        self.ask.json["model"].as_str().unwrap_or(self.shared.model.name().name())
    }

    /// Absent for a request that is free.
    fn order(&self) -> Option<Order<'_>> {
        let Ask { route, json: request, bytes, .. } = &self.ask;
        Some(Order { wire: route.wire()?, model: self.model(), request, bytes: bytes.len() })
    }

    /// Whether the gateway asks for a usage chunk that the program did not ask for, and so must not be sent.
    fn adds_usage(&self) -> bool {
        self.ask.route == Route::Turn(Wire::Chat) && self.ask.is_streamed() && !self.ask.wants_usage()
    }

    fn body(&self) -> Bytes {
        if !self.adds_usage() {
            return self.ask.bytes.clone();
        }
        let mut json = self.ask.json.clone();
        let mut options = json["stream_options"].as_object().cloned().unwrap_or_default();
        options.insert("include_usage".into(), true.into());
        json["stream_options"] = options.into();
        json.to_string().into()
    }

    /// Retries until the provider answers. Once the program has ended, only the attempt in flight is waited for.
    async fn obtain(&self) -> Result<Accepted<'_, (HeaderMap, Relayed<'_>)>, Fault> {
        let (body, in_flight) = (self.body(), Mutex::new(()));
        let attempt = || async {
            let _in_flight = in_flight.lock().await;
            self.attempt(body.clone()).await
        };
        let over = async {
            self.shared.closing.cancelled().await;
            drop(timeout(GRACE, in_flight.lock()).await);
        };
        tokio::select! {
            biased;
            outcome = self.upstream.send_with_retries(self.order(), &self.shared.meter, attempt) => outcome,
            () = over => Err(self.upstream.explain(Fault::new(Cause::Down, "had not answered when the program ended"))),
        }
    }

    async fn attempt(&self, body: Bytes) -> Result<(HeaderMap, Relayed<'_>), Fault> {
        let Ask { method, path, query, headers, route, .. } = &self.ask;
        let mut request = self.upstream.endpoint.request(method.clone(), path, query.as_deref());
        request = request.headers(route.wire().map(Wire::headers).unwrap_or_default()).headers(headers.clone());
        if method == Method::POST {
            request = request.header(CONTENT_TYPE, "application/json").body(body);
        }
        let response = self.upstream.send(request).await?;
        let headers = route::passing(response.headers(), route::TO_PROGRAM);
        let is_json =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if let Route::Turn(wire) = *route
            && self.ask.is_streamed()
            && !is_json
        {
            return Ok((headers, Relayed::Stream(wire, Box::new(SseParser::open(self.upstream, response).await?))));
        }
        let (text, json) = self.upstream.read(response).await?;
        match route {
            Route::Turn(wire) if wire.reply(&json).is_none() => Err(Fault::no_reply(&text)),
            _ => Ok((headers, Relayed::Whole { text, json })),
        }
    }

    /// The last event waits until the reply is charged, so that the budget check of the next request counts it.
    async fn stream(
        &self,
        wire: Wire,
        events: &mut SseParser<'_>,
        invoice: Option<Invoice<'_>>,
        started: Instant,
        send: impl Fn(String),
    ) {
        let mut assembly = Assembly::new(wire);
        let over = async {
            self.shared.closing.cancelled().await;
            sleep(GRACE).await;
        };
        let ending = tokio::select! {
            ending = self.pass_on(events, &mut assembly, started, &send) => Some(ending),
            () = over => None,
        };
        let reply = assembly.finish();
        let Some(Ok(last)) = ending else {
            invoice.map(|invoice| invoice.settle_unfinished(&reply));
            if let Some(Err(fault)) = ending {
                send(http::error_event(&self.note(self.upstream.explain(fault))));
            }
            return;
        };
        send(self.settle(invoice, &reply).map_or_else(|error| http::error_event(&error), |()| last));
    }

    /// Passes events on as they come, and returns the last.
    async fn pass_on(
        &self,
        events: &mut SseParser<'_>,
        assembly: &mut Assembly,
        started: Instant,
        send: &impl Fn(String),
    ) -> Result<String, Fault> {
        while let Some(event) = unless_stalled(&self.shared.meter, events.next_content(send)).await? {
            self.count_time(started);
            assembly.add(&event.data);
            events.check(&event)?;
            if event.is_last() {
                return Ok(event.text);
            }
            let only_usage = event.data["usage"].is_object() && items(&event.data["choices"]).is_empty();
            if !(only_usage && self.adds_usage()) {
                send(event.text);
            }
        }
        if assembly.has_stopped() { Ok(String::new()) } else { Err(Fault::new(Cause::Down, "ended its stream early")) }
    }

    /// Adds a request's time to the clock, unless the program has ended and so is no longer waiting for it.
    fn count_time(&self, started: Instant) {
        if !self.shared.closing.is_cancelled() {
            self.shared.meter.clock().add_since(started);
        }
    }

    /// Charges, checks and records a reply.
    fn settle(&self, invoice: Option<Invoice<'_>>, reply: &Value) -> Result<(), ModelError> {
        let Some((order @ Order { wire, .. }, invoice)) = self.order().zip(invoice) else { return Ok(()) };
        invoice.settle(reply);
        let mut record = self.shared.record.lock().unwrap();
        if self.ask.route == Route::Turn(wire) {
            record.asked.insert(self.model().to_owned());
            record.request(wire, &self.ask.json);
            // A reply that comes after the program has ended is left out, because its tool calls never ran.
            if !self.shared.closing.is_cancelled() {
                record.reply(wire, reply);
            }
        }
        let vetted = self.upstream.vet(order, reply, &self.shared.meter);
        if let Err(error) = &vetted {
            record.stop(error.clone());
        }
        vetted
    }

    /// Gives the program the provider's own error, which it may know how to act on.
    fn refuse(&self, mut fault: Fault) -> http::HttpResponse {
        let response = fault.response.take();
        let error = self.note(fault);
        match response {
            Some((status, body)) if status.is_client_error() || status.is_server_error() => http::json(status, body),
            _ => http::model_error(&error),
        }
    }

    /// Records a fault, either as a setback that the program may recover from or as the end of the trial.
    fn note(&self, fault: Fault) -> ModelError {
        let mut record = self.shared.record.lock().unwrap();
        let is_main = self.ask.route != Route::Free && self.model() == self.shared.model.name().name();
        let (cause, error) = (fault.cause, ModelError::from(fault));
        match cause {
            // A refused side request does not stop the trial: programs try for extras, such as a model to write titles.
            Cause::NotFound | Cause::Setting | Cause::Rejected if !is_main => {
                if self.ask.route != Route::Free && !record.has_turns() {
                    record.setback(error.clone());
                }
            }
            Cause::Overflow | Cause::Garbled | Cause::Setting | Cause::Rejected => record.setback(error.clone()),
            Cause::Down if self.ask.route == Route::Free => record.setback(error.clone()),
            _ => record.stop(error.clone()),
        }
        error
    }
}
