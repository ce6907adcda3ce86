//! Values that several formats spell alike.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::transcript::Usage;

/// The first of the named fields that is set, or null.
pub fn first<'a>(object: &'a Value, names: &[&str]) -> &'a Value {
    names.iter().map(|name| &object[name]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

/// The items of a list; anything else that is set counts as a list of one.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        other => std::slice::from_ref(other),
    }
}

/// The text of a string or of content parts. Other data is kept as JSON.
pub fn text(content: &Value) -> String {
    joined_text(items(content)).unwrap_or_else(|| content.to_string())
}

/// The text of content parts, one to a line, if every part has text.
pub fn joined_text(parts: &[Value]) -> Option<String> {
    Some(parts.iter().map(part_text).collect::<Option<Vec<_>>>()?.join("\n"))
}

/// The text of one content part, or a placeholder for an attachment.
pub fn part_text(part: &Value) -> Option<&str> {
    match part["type"].as_str() {
        Some("image" | "image_url" | "input_image") => Some("[image]"),
        Some("audio" | "input_audio") => Some("[audio]"),
        Some("document" | "file" | "input_file") => Some("[file]"),
        Some("encrypted_content") => Some(""),
        Some("refusal") => part["refusal"].as_str(),
        Some(kind) if kind.to_ascii_lowercase().ends_with("text") => part["text"].as_str(),
        None if part.as_object().is_some_and(|fields| fields.len() == 1) => part["text"].as_str(),
        _ => part.as_str(),
    }
}

/// A call's arguments, which many formats give as JSON inside a string.
pub fn arguments(value: &Value) -> Value {
    let decoded = value.as_str().and_then(|text| serde_json::from_str(text).ok());
    decoded.filter(Value::is_object).unwrap_or_else(|| value.clone())
}

/// An ISO 8601 time, taken as UTC if it has no offset, or seconds or milliseconds since 1970.
pub fn time(value: &Value) -> Option<Timestamp> {
    if let Some(text) = value.as_str() {
        return iso_time(text);
    }
    let number = value.as_f64().filter(|&number| number > 0.0)?;
    Timestamp::from_second(if number > 1e11 { number / 1e3 } else { number } as i64).ok()
}

pub fn iso_time(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse().ok()?).ok())
}

/// Token counts under any provider's names.
pub fn usage(counts: &Value) -> Option<Usage> {
    let count = |names: &[&str]| first(counts, names).as_u64();
    let prompt = count(&["input_tokens", "prompt_tokens", "total_prompt_tokens", "inputTokens", "input"]);
    let output = count(&["output_tokens", "completion_tokens", "total_completion_tokens", "outputTokens", "output"]);
    prompt.or(output)?;

    // OpenAI, Codex and ATIF count cached tokens within the prompt; Anthropic and OpenClaw count them beside it.
    let details = first(counts, &["prompt_tokens_details", "input_tokens_details", "extra"]);
    let read_within = count(&["cached_input_tokens", "cached_tokens", "total_cached_tokens"]);
    let read_within = read_within.or(details["cached_tokens"].as_u64());
    let written =
        first(details, &["cache_write_tokens", "cache_creation_input_tokens", "total_cache_creation_input_tokens"]);
    let written_within = count(&["cache_write_input_tokens"]).or(written.as_u64());
    let read_beside = count(&["cache_read_input_tokens", "cacheReadInputTokens", "cacheRead"]);
    let written_beside = count(&["cache_creation_input_tokens", "cacheCreationInputTokens", "cacheWrite"]);
    Some(Usage {
        input: prompt.unwrap_or(0).saturating_sub(read_within.unwrap_or(0)).saturating_sub(written_within.unwrap_or(0)),
        cache_read: read_within.or(read_beside).unwrap_or(0),
        cache_write: written_within.or(written_beside).unwrap_or(0),
        output: output.unwrap_or(0),
    })
}
