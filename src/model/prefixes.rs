//! How much of a request repeats the start of earlier ones, and so could come from a cache that they filled.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hasher};

use serde_json::Value;

/// The parts of a request that make its prompt, in the order in which providers cache them.
const PARTS: [&str; 5] = ["tools", "system", "instructions", "messages", "input"];
const BLOCK_BYTES: usize = 64;

/// A fingerprint of each request up to the end of each block of its text.
#[derive(Default)]
pub struct Prefixes(HashSet<u64>);

impl Prefixes {
    /// Adds a request, and gives the share of its text that is repeated.
    pub fn add(&mut self, request: &Value) -> f64 {
        let mut text = Vec::new();
        PARTS.iter().for_each(|part| gather(&request[part], &mut text));
        let mut hasher = DefaultHasher::new();
        let repeated = text.chunks(BLOCK_BYTES).filter(|block| {
            hasher.write(block);
            !self.0.insert(hasher.finish())
        });
        repeated.map(<[u8]>::len).sum::<usize>() as f64 / text.len().max(1) as f64
    }
}

/// Only the words count, since a cache mark moves from request to request, and turns a text into a list of parts.
fn gather(value: &Value, text: &mut Vec<u8>) {
    match value {
        Value::String(string) => text.extend(string.bytes()),
        Value::Array(items) => items.iter().for_each(|item| gather(item, text)),
        Value::Object(fields) => {
            let words = fields.iter().filter(|(name, _)| !matches!(name.as_str(), "cache_control" | "type"));
            words.for_each(|(_, field)| gather(field, text));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_common_start_is_repeated() {
        let request =
            |notes: &str, session: &str| json!({ "system": notes.repeat(640), "input": session.repeat(1920) });
        let mut prefixes = Prefixes::default();
        let shares =
            [("a", "b"), ("a", "c"), ("d", "c"), ("a", "b")].map(|(one, other)| prefixes.add(&request(one, other)));
        assert_eq!(shares, [0.0, 0.25, 0.0, 1.0]);
    }
}
