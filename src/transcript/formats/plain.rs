//! Text in no known format. Prefixes such as `User:` are a habit that nothing enforces, so the text is kept whole.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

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
    let Some(first_line) = opening.peek() else { return };
    if first_line.trim_start().starts_with("{\"")
        || matches!(first_line.trim(), "{" | "[")
        || first_line.starts_with("[{")
    {
        let warning =
            match serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>().find_map(Result::err) {
                Some(error) => format!("it is broken JSON ({error}), and was read as plain text"),
                None => "it is JSON in no known transcript format, and was read as plain text".to_owned(),
            };
        out.parsed.warnings.push(warning);
    }
    out.set_time(opening.filter(|line| HEADING.is_match(line)).find_map(date_in));
    out.push(Event::Text(text.to_owned()));
}

/// The first ISO date in a heading or a file's name.
pub fn date_in(text: &str) -> Option<Timestamp> {
    iso_time(DATE.find(text)?.as_str())
}
