//! What answers in a model's place when `check` starts a program: one short reply to whatever is asked.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::ModelError;
use super::wire::items;

/// How deep an example goes, since a schema may refer to itself.
const DEEPEST: u32 = 12;

#[derive(Default)]
pub struct StandIn {
    requests: AtomicU32,
}

impl StandIn {
    /// All that it ever says.
    pub const WORD: &str = "stand-in";
    /// A program that asks more often is stopped, since it may be waiting for a reply that makes sense.
    pub const MOST_REQUESTS: u32 = 50;

    pub fn was_asked(&self) -> bool {
        self.requests.load(Ordering::Relaxed) > 0
    }

    /// The text of a reply, which is JSON if there is a schema.
    pub(super) fn reply(&self, schema: Option<&Value>) -> Result<String, ModelError> {
        if self.requests.fetch_add(1, Ordering::Relaxed) >= Self::MOST_REQUESTS {
            return Err(ModelError::Budget);
        }
        Ok(schema.map_or(Self::WORD.into(), |schema| example(schema, schema, DEEPEST).to_string()))
    }
}

/// A small value of the shape that a JSON schema describes.
fn example(schema: &Value, root: &Value, depth: u32) -> Value {
    let Some(depth) = depth.checked_sub(1) else { return Value::Null };
    let inner = |schema| example(schema, root, depth);
    if let Some(fixed) = schema.get("const").or(schema["enum"].get(0)) {
        return fixed.clone();
    }
    let referred = schema["$ref"].as_str().and_then(|path| root.pointer(path.trim_start_matches('#')));
    if let Some(other) = referred.or_else(|| ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].get(0))) {
        return inner(other);
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("string") => StandIn::WORD.into(),
        Some("integer" | "number") => schema.get("minimum").cloned().unwrap_or(json!(0)),
        Some("boolean") => false.into(),
        Some("null") => Value::Null,
        Some("array") if schema["minItems"].as_u64() > Some(0) => json!([inner(&schema["items"])]),
        Some("array") => json!([]),
        _ => {
            let required = items(&schema["required"]).iter().filter_map(Value::as_str);
            required.map(|name| (name, inner(&schema["properties"][name]))).collect()
        }
    }
}
