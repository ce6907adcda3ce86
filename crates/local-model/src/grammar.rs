//! The grammar of a reply: a call of one of the tools, JSON that follows the schema, or plain text.

use std::sync::Arc;

use anyhow::Context;
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

use super::chat::CallForm;
use super::decoder::Decoder;
use super::vocabulary::Vocabulary;
use crate::ChatRequest;

/// Bounds for a schema that sets none, so that a model which rambles in one field still reaches the next.
const MAX_STRING_CHARS: u64 = 1200;
const MAX_ITEMS: u64 = 12;

pub struct Grammars {
    factory: ParserFactory,
    vocabulary: Arc<Vocabulary>,
}

impl Grammars {
    pub fn new(vocabulary: Arc<Vocabulary>) -> anyhow::Result<Self> {
        let mut factory = ParserFactory::new_simple(&(Arc::clone(&vocabulary) as TokEnv))?;
        factory.quiet();
        Ok(Self { factory, vocabulary })
    }

    /// A decoder that holds the reply to its grammar.
    pub fn decoder(&self, request: &ChatRequest, form: &CallForm, max_tokens: usize) -> anyhow::Result<Decoder> {
        let parser = self.factory.create_parser(TopLevelGrammar::from_lark(self.lark(request, form)));
        let parser = parser.context("it cannot follow the schema of a tool or of the reply")?;
        let closers = b"\"]},".iter().filter_map(|&byte| self.vocabulary.tok_trie().token_id(&[byte])).collect();
        Ok(Decoder::new(Matcher::new(Ok(parser)), closers, request, max_tokens))
    }

    fn lark(&self, request: &ChatRequest, form: &CallForm) -> String {
        let answer = match (&request.schema, form.opening.chars().next()) {
            (Some(schema), _) => json_rule(schema),
            // The first character settles whether this is a call, so no call escapes its schema by posing as text.
            (None, Some(first)) if !request.tools.is_empty() => format!(r"/[^\s\x{{{:x}}}](?s:.*)/", first as u32),
            (None, _) => "/(?s:.*)/".to_owned(),
        };
        let (mut start, mut rules) = ("start: answer".to_owned(), format!("answer: {answer}\n"));
        for (index, tool) in request.tools.iter().enumerate() {
            let (head, tail) = (self.literal(&form.head(&tool.name)), self.literal(&form.closing));
            start += &format!(" | {head} arguments_{index} {tail}");
            rules += &format!("arguments_{index}: {}\n", json_rule(&tool.parameters));
        }
        format!("{start}\n{rules}")
    }

    fn literal(&self, text: &str) -> String {
        let mut parts = Vec::new();
        for (text, control) in self.vocabulary.runs(text) {
            if !text.is_empty() {
                parts.push(json!(text).to_string());
            }
            parts.extend(control.map(|token| format!("<[{token}]>")));
        }
        parts.join(" ")
    }
}

/// JSON on one line. The space after a separator is what models were trained on, and joins the token after it.
fn json_rule(schema: &Value) -> String {
    let mut schema = if schema.is_object() { schema.clone() } else { json!({}) };
    bound(&mut schema);
    schema["x-guidance"] = json!({
        "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ", "coerce_one_of": true,
    });
    format!("%json {schema}")
}

fn bound(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    for (kind, least, most, limit) in
        [("string", "minLength", "maxLength", MAX_STRING_CHARS), ("array", "minItems", "maxItems", MAX_ITEMS)]
    {
        let is_kind =
            |kinds: &Value| kinds == kind || kinds.as_array().is_some_and(|kinds| kinds.contains(&json!(kind)));
        if keywords.get("type").is_some_and(is_kind) {
            let limit = limit.max(keywords.get(least).and_then(Value::as_u64).unwrap_or(0));
            keywords.entry(most).or_insert(limit.into());
        }
    }
    // Objects are closed by default, because a small model would fill an open one with keys of its own.
    if keywords.contains_key("properties") {
        keywords.entry("additionalProperties").or_insert(false.into());
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(schemas)) => schemas.values_mut().for_each(bound),
            ("anyOf" | "oneOf" | "prefixItems", Value::Array(schemas)) => schemas.iter_mut().for_each(bound),
            ("items" | "additionalProperties", schema) => bound(schema),
            _ => {}
        }
    }
}
