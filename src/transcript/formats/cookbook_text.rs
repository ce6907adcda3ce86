//! A Managed Agents session as the dreaming cookbook exports it, in labelled text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::TranscriptFormat;
use super::fields::iso_time;
use super::injected::user_text;
use crate::transcript::builder::{Builder, CallResult};

/// The fields of the built-in tools. Only these end a multi-line value, so that `try:` in a script starts no field.
const FIELDS: &[&str] = &[
    "command",
    "restart",
    "timeout_ms",
    "file_path",
    "content",
    "old_string",
    "new_string",
    "replace_all",
    "view_range",
    "pattern",
    "path",
];

#[derive(Clone, Copy)]
enum Label<'a> {
    User,
    Agent,
    Call(&'a str),
    Result(&'a str),
    FailedResult(&'a str),
    /// A message between threads, or an event.
    Other(&'a str),
    PrimaryThread,
    SubThread,
    AboutTheFile,
}

/// Reads the text if it is such an export, and says whether it was.
pub fn read(out: &mut Builder, text: &str) -> bool {
    let Some((heading, rest)) = text.trim_start().split_once('\n') else { return false };
    let Some(heading) = heading.strip_prefix("SESSION ") else { return false };
    if !text.contains("\n=== primary thread") {
        return false;
    }
    out.parsed.format = TranscriptFormat::Cookbook;
    out.set_id(heading.split([':', ' ']).next());
    out.set_time(heading.rsplit_once("created ").and_then(|(_, time)| iso_time(time.trim_end().trim_end_matches(')'))));

    let (mut open, mut body) = (Label::AboutTheFile, String::new());
    for line in rest.lines() {
        if let Some(next) = label(line.trim_end()) {
            record(out, open, body.trim_end());
            open = next;
            body.clear();
        } else {
            body.push_str(line.strip_prefix(' ').filter(|line| label(line).is_some()).unwrap_or(line));
            body.push('\n');
        }
    }
    record(out, open, body.trim_end());
    true
}

fn label(line: &str) -> Option<Label<'_>> {
    static OTHER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:THREAD MESSAGE (?:SENT|RECEIVED).*:$|EVENT [a-z_.]+(?::|$))").unwrap());
    let between = |before: &str, after: &str| line.strip_prefix(before)?.strip_suffix(after);
    Some(match line {
        "USER:" => Label::User,
        "AGENT:" => Label::Agent,
        _ if let Some(tool) = between("TOOL CALL ", ":") => Label::Call(tool),
        _ if let Some(tool) = between("TOOL RESULT (", "):") => Label::Result(tool),
        _ if let Some(tool) = between("TOOL RESULT (", ") [error]:") => Label::FailedResult(tool),
        _ if between("=== primary thread", "===").is_some() => Label::PrimaryThread,
        _ if between("=== sub-thread", "===").is_some() => Label::SubThread,
        _ if line.starts_with("NOTE ABOUT THIS FILE:") => Label::AboutTheFile,
        _ if OTHER.is_match(line) => Label::Other(line),
        _ => return None,
    })
}

fn record(out: &mut Builder, label: Label<'_>, body: &str) {
    let result = |tool, failed| CallResult { id: None, name: Some(tool), output: body.to_owned(), failed };
    match label {
        Label::User => user_text(out, body),
        Label::Agent => out.assistant(body),
        Label::Call(tool) => out.call(None, tool, input(body)),
        Label::Result(tool) => out.result(result(tool, None)),
        Label::FailedResult(tool) => out.result(result(tool, Some(true))),
        Label::Other(line) => out.context(format!("{line}\n{body}").trim_end()),
        Label::PrimaryThread | Label::SubThread => {
            out.in_subagent = matches!(label, Label::SubThread);
            out.context(body);
        }
        // Text under no label is kept as context, since nobody is known to have said it.
        Label::AboutTheFile => out.context(body),
    }
}

/// Fields are `name: value`, or `name:` with the value on the lines below.
fn input(body: &str) -> Value {
    let mut fields: Vec<(&str, Vec<&str>)> = Vec::new();
    let mut in_long_value = false;
    for line in body.lines() {
        match (field(line), fields.last_mut()) {
            (Some((name, value)), _) if !in_long_value || FIELDS.contains(&name) => {
                in_long_value = value.is_none();
                fields.push((name, value.into_iter().collect()));
            }
            (_, Some((_, lines))) => lines.push(line),
            (_, None) => return body.into(),
        }
    }
    let object: Map<_, _> = fields.iter().map(|(name, lines)| ((*name).to_owned(), lines.join("\n").into())).collect();
    // If a name occurs twice, one was part of a value, so the split is wrong and the body is kept whole.
    if object.len() < fields.len() { body.into() } else { object.into() }
}

fn field(line: &str) -> Option<(&str, Option<&str>)> {
    let (name, rest) = line.split_once(':')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
    (is_name && (rest.is_empty() || rest.starts_with(' ')))
        .then(|| (name, rest.strip_prefix(' ').filter(|value| !value.trim().is_empty())))
}
