//! Splits JSON into rows, so that only one row at a time is ever a tree in memory.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use serde_json::value::RawValue;

/// An object whose values are not parsed yet.
pub type Object<'a> = BTreeMap<String, &'a RawValue>;

pub enum Rows<'a> {
    Lines(&'a str),
    List(Vec<&'a str>),
}

impl<'a> Rows<'a> {
    pub fn list(json: &'a str) -> Option<Self> {
        let rows: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        Some(Self::List(rows.into_iter().map(RawValue::get).collect()))
    }

    /// Objects one after another, each over several lines, as `jq` prints a log.
    pub fn indented(text: &'a str) -> Option<Self> {
        if text.trim_start().lines().next()? != "{" {
            return None;
        }
        let rows = serde_json::Deserializer::from_str(text).into_iter().map(|row| row.map(RawValue::get));
        rows.collect::<Result<_, _>>().ok().map(Self::List)
    }

    /// The list under one of an object's keys.
    pub fn under(object: &Object<'a>, name: &str) -> Option<Self> {
        Self::list(object.get(name)?.get())
    }

    /// Each row that is not blank, with its number from 1.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &'a str)> {
        let rows: Box<dyn Iterator<Item = &str>> = match self {
            // Any line may start with a byte-order mark, since files that were concatenated keep theirs.
            Self::Lines(text) => Box::new(text.split('\n').map(|line| line.trim_start_matches('\u{feff}').trim())),
            Self::List(rows) => Box::new(rows.iter().copied()),
        };
        (1..).zip(rows).filter(|(_, row)| !row.is_empty())
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Self::Lines(_) => "line",
            Self::List(_) => "item",
        }
    }
}

/// Parses a row that is an object.
pub fn parse(row: &str) -> Option<Value> {
    if row.starts_with('{') { value(row) } else { None }
}

/// Parses JSON, reading a lone surrogate as U+FFFD, since JavaScript programs truncate text in the middle of an emoji.
fn value(json: &str) -> Option<Value> {
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&crate::text::without_lone_surrogates(json))).ok()
}

/// Replaces `NaN` and `Infinity` with null, since Python writes them and JSON has neither.
pub fn without_non_finite(json: &str) -> Cow<'_, str> {
    static SUSPECT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:NaN|Infinity)\s*[,}\]]").unwrap());
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""(?:[^"\\\n]|\\.)*"?|NaN|-?Infinity"#).unwrap());
    if !SUSPECT.is_match(json) {
        return json.into();
    }
    let mut mended = String::with_capacity(json.len());
    let mut copied = 0;
    for number in TOKEN.find_iter(json).filter(|token| !token.as_str().starts_with('"')) {
        mended.extend([&json[copied..number.start()], "null"]);
        copied = number.end();
    }
    if copied == 0 { json.into() } else { (mended + &json[copied..]).into() }
}

/// The fields of a document that describe it. Lists are left out, since they hold its bulk.
pub fn header(object: &Object<'_>) -> Value {
    let describes = |(name, json): &(&String, &&RawValue)| *name == "system" || !json.get().starts_with('[');
    object.iter().filter(describes).filter_map(|(name, json)| Some((name.clone(), value(json.get())?))).collect()
}
