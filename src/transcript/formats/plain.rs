//! Text in no known format. It is kept whole, since nothing guarantees that a prefix such as `User:` starts a turn.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde::de::IgnoredAny;

use super::fields::iso_time;
use crate::transcript::Event;
use crate::transcript::builder::Builder;

static DATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2})?").unwrap());

/// A line that dates the session, unlike one that only mentions a date.
static HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^[#*\[ ]*(?:date|session|started|created|[0-9]{4}-)").unwrap());

pub fn read(out: &mut Builder, text: &str) {
    let mut opening = text.lines().filter(|line| !line.trim().is_empty()).take(3).peekable();
    let Some(first) = opening.peek() else { return };
    if first.trim_start().starts_with("{\"") || matches!(first.trim(), "{" | "[") || first.starts_with("[{") {
        let fault = match serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().find_map(Result::err) {
            Some(error) => format!("broken JSON ({error})"),
            None => "JSON in no known transcript format".to_owned(),
        };
        out.parsed.warnings.push(format!("it is {fault}, and was read as plain text"));
    }
    out.set_time(opening.filter(|line| HEADING.is_match(line)).find_map(date_in));
    out.push(Event::Text(text.to_owned()));
}

/// The first ISO date in a heading or a file's name.
pub fn date_in(text: &str) -> Option<Timestamp> {
    iso_time(DATE.find(text)?.as_str())
}
