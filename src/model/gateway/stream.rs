//! A provider's server-sent events, one at a time.

use std::collections::VecDeque;

use reqwest::Response;
use serde_json::Value;

use crate::model::fault::{Cause, Fault, error_in};
use crate::model::upstream::{Upstream, broken, check_size};
use crate::secrets::KeyIn;

pub struct SseEvent {
    /// As it came, but for the key.
    pub text: String,
    /// Data that is not JSON is kept as a string.
    pub data: Value,
}

impl SseEvent {
    fn new(text: String) -> Self {
        let data = text.lines().filter_map(|line| line.strip_prefix("data:")).collect::<Vec<_>>().join("\n");
        Self { data: serde_json::from_str(&data).unwrap_or_else(|_| data.trim().into()), text }
    }

    pub fn is_last(&self) -> bool {
        let kind = self.data["type"].as_str();
        self.data == "[DONE]" || matches!(kind, Some("message_stop" | "response.completed" | "response.incomplete"))
    }

    pub fn is_keep_alive(&self) -> bool {
        self.data == "" || matches!(self.data["type"].as_str(), Some("ping" | "keepalive"))
    }

    /// Whether this only says that a reply is on its way.
    fn is_preamble(&self) -> bool {
        self.is_keep_alive() || matches!(self.data["type"].as_str(), Some("response.created" | "response.in_progress"))
    }
}

pub struct SseParser {
    response: Response,
    splitter: Splitter,
    ready: VecDeque<SseEvent>,
    received: usize,
}

impl SseParser {
    /// Waits for the reply to begin. Until it has, a failure can be retried without the program knowing.
    pub async fn open(upstream: &Upstream, response: Response) -> Result<Self, Fault> {
        let mut events = Self { response, splitter: Splitter::default(), ready: VecDeque::new(), received: 0 };
        let mut opening = Vec::new();
        while opening.last().is_none_or(SseEvent::is_preamble) {
            let event = events.next(upstream).await?.ok_or_else(|| Fault::new(Cause::Down, "sent an empty stream"))?;
            if let Some(fault) = events.fault_in(upstream, &event) {
                return Err(fault);
            }
            opening.push(event);
        }
        events.ready = opening.into_iter().chain(events.ready).collect();
        Ok(events)
    }

    pub async fn next(&mut self, upstream: &Upstream) -> Result<Option<SseEvent>, Fault> {
        let event = |bytes: Vec<u8>| {
            SseEvent::new(upstream.endpoint.hide_key(&String::from_utf8_lossy(&bytes), KeyIn::Reply).into_owned())
        };
        while self.ready.is_empty() {
            let Some(chunk) = self.response.chunk().await.map_err(broken)? else {
                // Some servers leave out the blank line after their last event.
                return Ok(self.splitter.rest().map(event));
            };
            self.received += chunk.len();
            check_size(self.received)?;
            self.ready.extend(self.splitter.feed(&chunk).into_iter().map(event));
        }
        Ok(self.ready.pop_front())
    }

    pub fn fault_in(&self, upstream: &Upstream, event: &SseEvent) -> Option<Fault> {
        error_in(&event.data).map(|_| upstream.fault(&self.response, &event.data.to_string()))
    }
}

/// Cuts bytes into events at blank lines, wherever the chunks happen to end.
#[derive(Default)]
struct Splitter {
    partial: Vec<u8>,
}

impl Splitter {
    fn feed(&mut self, chunk: &[u8]) -> Vec<Vec<u8>> {
        let mut events = Vec::new();
        for line in chunk.split_inclusive(|&byte| byte == b'\n') {
            self.partial.extend_from_slice(line);
            if self.partial.ends_with(b"\n\n") || self.partial.ends_with(b"\n\r\n") {
                events.push(std::mem::take(&mut self.partial));
            }
        }
        events
    }

    fn rest(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.partial)).filter(|rest| !rest.is_empty())
    }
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
            let mut splitter = Splitter::default();
            let events = bytes.as_bytes().chunks(chunk_size).flat_map(|chunk| splitter.feed(chunk));
            let read: Vec<_> = events.map(|event| SseEvent::new(String::from_utf8(event).unwrap()).data).collect();
            prop_assert_eq!(read, sent);
        }
    }
}
