//! A provider's server-sent events, one at a time.

use std::collections::VecDeque;

use itertools::Itertools;
use reqwest::Response;
use serde_json::Value;

use crate::model::fault::{Cause, Fault, error_in};
use crate::model::upstream::{Upstream, broken, check_size, decode};
use crate::secrets::KeyIn;

pub struct SseEvent {
    /// The event as it came, with the API key masked.
    pub text: String,
    /// Data that is not JSON is kept as a string.
    pub data: Value,
}

impl SseEvent {
    fn new(text: String) -> Self {
        let data = text.lines().filter_map(|line| line.strip_prefix("data:")).join("\n");
        Self { data: serde_json::from_str(&data).unwrap_or_else(|_| data.trim().into()), text }
    }

    pub fn is_last(&self) -> bool {
        let kind = self.data["type"].as_str();
        self.data == "[DONE]" || matches!(kind, Some("message_stop" | "response.completed" | "response.incomplete"))
    }

    fn is_keep_alive(&self) -> bool {
        self.data == "" || matches!(self.data["type"].as_str(), Some("ping" | "keepalive"))
    }

    /// Whether this only says that a reply is on its way.
    fn is_preamble(&self) -> bool {
        self.is_keep_alive()
            || matches!(self.data["type"].as_str(), Some("message_start" | "response.created" | "response.in_progress"))
    }
}

pub struct SseParser<'a> {
    upstream: &'a Upstream,
    response: Response,
    /// The bytes of an event that has not ended yet.
    partial: Vec<u8>,
    ready: VecDeque<SseEvent>,
    received: usize,
}

impl<'a> SseParser<'a> {
    /// Waits for the reply to begin. Until it has, a failure can be retried without the program knowing.
    pub async fn open(upstream: &'a Upstream, response: Response) -> Result<Self, Fault> {
        let mut events = Self { upstream, response, partial: Vec::new(), ready: VecDeque::new(), received: 0 };
        let mut opening = Vec::new();
        while opening.last().is_none_or(SseEvent::is_preamble) {
            let event = events.next().await?.ok_or_else(|| Fault::unanswered(Cause::Down, "sent an empty stream"))?;
            events.check(&event)?;
            opening.push(event);
        }
        events.ready = opening.into_iter().chain(events.ready).collect();
        Ok(events)
    }

    /// The next event other than a keep-alive. Those go to `pass_on`, so that they cannot hide a stalled stream.
    pub async fn next_content(&mut self, pass_on: impl Fn(String)) -> Result<Option<SseEvent>, Fault> {
        loop {
            match self.next().await? {
                Some(event) if event.is_keep_alive() => pass_on(event.text),
                event => return Ok(event),
            }
        }
    }

    async fn next(&mut self) -> Result<Option<SseEvent>, Fault> {
        let event =
            |bytes: Vec<u8>| SseEvent::new(self.upstream.endpoint.hide_key(&decode(&bytes), KeyIn::Reply).into_owned());
        while self.ready.is_empty() {
            let Some(chunk) = self.response.chunk().await.map_err(broken)? else {
                // Some servers leave out the blank line after their last event.
                return Ok((!self.partial.is_empty()).then(|| event(std::mem::take(&mut self.partial))));
            };
            self.received += chunk.len();
            check_size(self.received)?;
            self.ready.extend(split(&mut self.partial, &chunk).into_iter().map(event));
        }
        Ok(self.ready.pop_front())
    }

    /// Fails if the event reports an error.
    pub fn check(&self, event: &SseEvent) -> Result<(), Fault> {
        match error_in(&event.data) {
            Some(_) => Err(self.upstream.fault(&self.response, &event.data.to_string())),
            None => Ok(()),
        }
    }
}

/// Appends `chunk` to `partial`, and takes out each event that a blank line has ended.
fn split(partial: &mut Vec<u8>, chunk: &[u8]) -> Vec<Vec<u8>> {
    let mut events = Vec::new();
    for line in chunk.split_inclusive(|&byte| byte == b'\n') {
        partial.extend_from_slice(line);
        if partial.ends_with(b"\n\n") || partial.ends_with(b"\n\r\n") {
            events.push(std::mem::take(partial));
        }
    }
    events
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn events_are_the_same_however_the_bytes_arrive(
            texts in prop::collection::vec("[\\PC\n]{0,20}", 0..6),
            newline in "\r?\n",
            chunk_size in 1..50usize,
        ) {
            let sent: Vec<_> = texts.iter().map(|text| json!({ "text": text })).collect();
            let bytes: String = sent.iter().map(|data| format!("event: e{newline}data: {data}{newline}{newline}")).collect();
            let mut partial = Vec::new();
            let events = bytes.as_bytes().chunks(chunk_size).flat_map(|chunk| split(&mut partial, chunk));
            let read: Vec<_> = events.map(|event| SseEvent::new(String::from_utf8(event).unwrap()).data).collect();
            prop_assert_eq!(read, sent);
        }
    }
}
