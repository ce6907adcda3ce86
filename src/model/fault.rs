//! What a provider's refusal means: wait, give up on the trial, or stop the run.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::Regex;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{ModelError, overflow};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A rate limit or an overload: fewer requests at once will help.
    Busy,
    /// A server error or a broken connection.
    Down,
    /// No reply in the time allowed.
    Stall,
    Overflow,
    /// The model wrote a tool call that its server could not parse.
    Garbled,
    Key,
    Quota,
    NotFound,
    /// The model does not take a setting that every request has, such as a temperature.
    Setting,
    /// This one request is wrong, or against a policy.
    Rejected,
    /// The run's own budget is spent, as opposed to the provider's quota.
    Budget,
}

/// One failed attempt.
#[derive(Clone, Debug)]
pub struct Fault {
    pub cause: Cause,
    pub message: String,
    /// The wait that the provider asked for.
    pub wait: Option<Duration>,
    /// What the provider sent, with the key masked, for the gateway to pass on.
    pub response: Option<(StatusCode, String)>,
    /// The provider did not turn the request away, and so may have done the work.
    pub may_be_billed: bool,
}

impl Fault {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), wait: None, response: None, may_be_billed: false }
    }

    /// A request that was sent, and to which no reply came that could be read.
    pub fn unanswered(cause: Cause, message: impl Into<String>) -> Self {
        Self { may_be_billed: true, ..Self::new(cause, message) }
    }

    /// A successful response whose body holds no reply.
    pub fn no_reply(body: &str) -> Self {
        let fault = Self::unanswered(Cause::Down, format!("sent no reply: {}", text::excerpt(body, 200)));
        Self { response: Some((StatusCode::OK, body.to_owned())), ..fault }
    }

    /// Reads an error response, or an error inside a successful one.
    pub fn read(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or(Value::Null);
        let outer = error_in(&json).unwrap_or(&json);
        // A router such as OpenRouter wraps the error of the provider behind it, as JSON in a string or as it is.
        let raw = &outer["metadata"]["raw"];
        let inner = raw.as_str().and_then(|raw| serde_json::from_str(raw).ok()).unwrap_or_else(|| raw.clone());
        let errors = [outer, error_in(&inner).unwrap_or(&inner)];
        let words =
            |error: &Value| Some(error["message"].as_str().or(error.as_str()).or(error["detail"].as_str())?.to_owned());
        let said = errors.into_iter().filter_map(words).reduce(|outer, inner| format!("{outer}: {inner}"));
        let said = said.as_deref().unwrap_or(body);
        let wait = asked_wait(headers).or_else(|| errors.into_iter().find_map(retry_delay));
        let should_retry = headers.get("x-should-retry").and_then(|value| value.to_str().ok()?.parse().ok());
        let cause = cause(status, errors, &said.to_lowercase(), wait.is_some(), should_retry);
        // A proxy that gave up waiting has not stopped the model behind it.
        let is_unanswered = matches!(status.as_u16(), 504 | 524) || status.is_success() && error_in(&json).is_none();
        let was_begun = json["choices"][0]["message"]["content"].as_str().is_some_and(|text| !text.is_empty());
        Self {
            cause,
            message: format!("answered {}: {}", status.as_u16(), text::excerpt(said, 400)),
            wait,
            response: Some((status, body.to_owned())),
            may_be_billed: is_unanswered || was_begun || cause == Cause::Garbled,
        }
    }
}

impl From<Fault> for ModelError {
    fn from(Fault { cause, message, .. }: Fault) -> Self {
        match cause {
            Cause::Busy | Cause::Down | Cause::Stall | Cause::Rejected => Self::Outage(message),
            Cause::Key | Cause::Quota | Cause::NotFound | Cause::Setting => Self::Fatal(message),
            Cause::Overflow | Cause::Garbled => Self::Overflow(message),
            Cause::Budget => Self::Budget,
        }
    }
}

/// The error in a body or a streamed event, wherever its provider puts it.
pub fn error_in(body: &Value) -> Option<&Value> {
    let nested = [&body["error"], &body[0]["error"], &body["response"]["error"], &body["choices"][0]["error"]];
    let failed = body["type"] == "error"
        || body["type"] == "response.failed"
        || body["status"] == "failed"
        || body["choices"][0]["finish_reason"] == "error";
    nested.into_iter().find(|error| error.is_object() || error.is_string()).or(failed.then_some(body))
}

const QUOTA_CODES: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_reached",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
    "billing_error",
];
const QUOTA_WORDS: &[&str] = &["credit balance is too low", "api usage limits"];
const KEY_WORDS: &[&str] = &["api key not valid", "workspace-id", "data retention enabled"];
const GARBLED_WORDS: &[&str] =
    &["error parsing tool call", "failed to parse tool call", "xml syntax error", "failed to parse input at pos"];
const KEY_CODES: &[&str] = &["authentication_error", "permission_error", "invalid_api_key"];
const OVERFLOW_CODES: &[&str] = &["context_length_exceeded", "exceed_context_size_error", "request_too_large"];
const POLICY_CODES: &[&str] = &["invalid_prompt", "_policy", "policy_violation"];
/// A setting is named as a word, and not as part of a file's name in a request that is quoted.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let named = r"(?:temperature|effort)(?:$|[^\w./-]|\.(?:\s|$))";
    Regex::new(&format!("{named}|not support (?:tools|thinking)|think value|--jinja|enable-auto-tool-choice")).unwrap()
});
const BUSY_CODES: &[&str] = &["rate_limit_error", "rate_limit_exceeded", "slow_down", "overloaded_error"];

/// The body is trusted over the status, because a spent quota comes as 429, and an overflow sometimes as 500.
fn cause(
    status: StatusCode,
    errors: [&Value; 2],
    said: &str,
    asked_to_wait: bool,
    should_retry: Option<bool>,
) -> Cause {
    let [error, _] = errors;
    let codes =
        errors.map(|it| [&it["type"], &it["code"], &it["details"]["error_code"], &it["metadata"]["error_type"]]);
    let codes = || codes.iter().flatten().filter_map(|code| code.as_str());
    let coded = |known: &[&str]| codes().any(|code| known.iter().any(|known| code.ends_with(known)));
    let says = |words: &[&str]| words.iter().any(|words| said.contains(words));
    let daily_limit = || error["status"] == "RESOURCE_EXHAUSTED" && error["details"].to_string().contains("PerDay");
    let is_flagged = error["metadata"]["reasons"].is_array() || says(&["moderation", "flagged"]) || coded(POLICY_CODES);
    let status = match error["code"].as_u64() {
        Some(inner) if status.is_success() => inner,
        _ => status.as_u16().into(),
    };
    match status {
        _ if coded(QUOTA_CODES) || says(QUOTA_WORDS) || daily_limit() => Cause::Quota,
        402 if asked_to_wait => Cause::Busy,
        402 => Cause::Quota,
        // Both are about this request alone: a prompt that was flagged, and a thread that its client can send again.
        403 if is_flagged => Cause::Rejected,
        404 if coded(&["thread_not_found"]) => Cause::Rejected,
        401 | 403 => Cause::Key,
        _ if coded(KEY_CODES) || says(KEY_WORDS) => Cause::Key,
        300..400 | 404 => Cause::NotFound,
        _ if coded(&["model_not_found"]) || says(&["not a valid model"]) => Cause::NotFound,
        // A request that is larger than the account's limit for a minute will never be let through.
        413 if coded(BUSY_CODES) => Cause::Quota,
        429 if said.starts_with("request too large") => Cause::Quota,
        413 => Cause::Overflow,
        500 if says(GARBLED_WORDS) => Cause::Garbled,
        _ if coded(OVERFLOW_CODES) => Cause::Overflow,
        _ if !matches!(status, 429 | 503 | 529)
            && !coded(BUSY_CODES)
            && codes().chain([said]).any(overflow::is_told_by) =>
        {
            Cause::Overflow
        }
        400 if SETTING.is_match(said) => Cause::Setting,
        _ if should_retry == Some(false) => Cause::Rejected,
        429 | 503 | 529 => Cause::Busy,
        200..300 if coded(BUSY_CODES) => Cause::Busy,
        200..300 if coded(&["invalid_request_error"]) || coded(POLICY_CODES) => Cause::Rejected,
        408 | 409 => Cause::Down,
        400..500 if should_retry.is_none() => Cause::Rejected,
        _ => Cause::Down,
    }
}

/// Google's wait, such as "31s", which is in the body.
fn retry_delay(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let number = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok();
    let date = || {
        let time = httpdate::parse_http_date(header("retry-after")?).ok()?;
        Some(time.duration_since(SystemTime::now()).unwrap_or_default())
    };
    number("retry-after-ms", 0.001).or_else(|| number("retry-after", 1.0)).or_else(date)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(status: u16, headers: &[(&'static str, &str)], body: &str) -> Fault {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Fault::read(status.try_into().unwrap(), &headers, body)
    }

    #[test]
    fn the_body_outranks_the_status() {
        for (status, body, cause) in [
            (429, r#"{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}"#, Cause::Quota),
            (400, r#"{"error":{"message":"Your credit balance is too low"}}"#, Cause::Quota),
            (429, r#"{"error":{"type":"insufficient_quota"}}"#, Cause::Quota),
            (429, r#"{"error":{"code":"project_spend_limit_exceeded"}}"#, Cause::Quota),
            (429, r#"[{"error":{"status":"RESOURCE_EXHAUSTED","details":[{"id":"RequestsPerDay"}]}}]"#, Cause::Quota),
            (429, r#"[{"error":{"status":"RESOURCE_EXHAUSTED","details":[{"id":"PerMinute"}]}}]"#, Cause::Busy),
            (402, "", Cause::Quota),
            (401, "<html>", Cause::Key),
            (404, r#"{"error":"model 'x' not found"}"#, Cause::NotFound),
            (400, r#"{"error":{"code":"model_not_found"}}"#, Cause::NotFound),
            (400, r#"{"error":{"message":"prompt is too long: 9 tokens > 8"}}"#, Cause::Overflow),
            (500, r#"{"error":{"type":"exceed_context_size_error"}}"#, Cause::Overflow),
            (413, "", Cause::Overflow),
            (529, r#"{"type":"error","error":{"type":"overloaded_error"}}"#, Cause::Busy),
            (502, "<html>", Cause::Down),
            (408, "", Cause::Down),
            (503, "Too many tokens in the queue", Cause::Busy),
            (429, "Request too large for m on tokens per min (TPM)", Cause::Quota),
            (400, "bad message: cat temperature.csv", Cause::Rejected),
            (400, r#"{"error":{"message":"unknown field"}}"#, Cause::Rejected),
            (400, r#"{"error":{"message":"`temperature` is not supported"}}"#, Cause::Setting),
            (413, r#"{"error":{"message":"Request too large","code":"rate_limit_exceeded"}}"#, Cause::Quota),
            (400, "You have reached your specified API usage limits.", Cause::Quota),
            (400, "anthropic-workspace-id is required when authenticating", Cause::Key),
            (400, "your organization must have data retention enabled", Cause::Key),
            (400, r#"{"error":"invalid think value: \"xhigh\""}"#, Cause::Setting),
            (400, "The prompt is longer than the maximum model length of 8", Cause::Overflow),
            (400, "input length and `max_tokens` exceed context limit", Cause::Overflow),
            (400, "Input tokens exceed the configured limit of 8 tokens", Cause::Overflow),
            (500, r#"{"error":"error parsing tool call: raw='{'"}"#, Cause::Garbled),
            (404, r#"{"error":{"details":{"error_code":"thread_not_found"}}}"#, Cause::Rejected),
            (403, r#"{"error":{"code":403,"metadata":{"reasons":["violence"]}}}"#, Cause::Rejected),
            (400, r#"{"error":{"metadata":{"error_type":"context_length_exceeded"}}}"#, Cause::Overflow),
            (
                400,
                r#"{"error":{"metadata":{"raw":"{\"error\":{\"message\":\"prompt is too long\"}}"}}}"#,
                Cause::Overflow,
            ),
            (429, r#"{"error":{"metadata":{"raw":{"error":{"type":"insufficient_quota"}}}}}"#, Cause::Quota),
            (200, r#"{"error":{"code":429}}"#, Cause::Busy),
            (200, r#"{"choices":[{"error":{"code":402}}]}"#, Cause::Quota),
            (200, r#"{"status":"failed","error":{"code":"server_error"}}"#, Cause::Down),
            (200, r#"{"type":"response.failed","response":{"error":{"code":"insufficient_quota"}}}"#, Cause::Quota),
            (200, r#"{"type":"error","code":"rate_limit_exceeded"}"#, Cause::Busy),
        ] {
            assert_eq!(read(status, &[], body).cause, cause, "{status} {body}");
        }
    }

    #[test]
    fn headers_decide_what_the_body_leaves_open() {
        assert_eq!(read(402, &[("retry-after", "1")], "").cause, Cause::Busy);
        assert_eq!(read(500, &[("x-should-retry", "false")], "").cause, Cause::Rejected);
        assert_eq!(read(400, &[("x-should-retry", "true")], "").cause, Cause::Down);
    }

    #[test]
    fn a_wait_is_read_in_each_of_its_forms() {
        let wait = |headers: &[_]| read(429, headers, "").wait.map(|wait| wait.as_millis());
        assert_eq!(wait(&[("retry-after", "1.5")]), Some(1500));
        assert_eq!(wait(&[("retry-after", "9"), ("retry-after-ms", "250")]), Some(250));
        assert_eq!(wait(&[("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT")]), Some(0));
        let in_the_body = read(429, &[], r#"[{"error":{"details":[{},{"retryDelay":"31.5s"}]}}]"#);
        assert_eq!(in_the_body.wait, Some(Duration::from_millis(31_500)));
        for nonsense in ["-1", "soon", "NaN", "1e999"] {
            assert_eq!(wait(&[("retry-after", nonsense)]), None);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_body_gives_one_short_line(status in 200..600u16, body in "(\\{\"error\":)?[\\PC\n]{0,600}") {
            let message = read(status, &[], &body).message;
            prop_assert!(!message.contains('\n') && message.chars().count() < 420);
        }
    }
}
