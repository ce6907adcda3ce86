//! A request, read the same way in each API.

use std::collections::BTreeMap;
use std::io::{self, BufRead};
use std::time::Instant;

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Chat,
    Messages,
    Responses,
    /// Embeddings, token counts and the like, which a script answers with `status(200, json)`.
    Other,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// How many requests came before this one.
    pub serial: usize,
    pub received: Instant,
    pub method: String,
    /// Without the query.
    pub path: String,
    pub body: Value,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
}

impl Request {
    pub(super) fn read(reader: &mut impl BufRead) -> io::Result<Option<Self>> {
        let head: Vec<_> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some((method, target)) = head.first().and_then(|line| line.split_once(' ')) else { return Ok(None) };
        let headers = head[1..].iter().filter_map(|line| line.split_once(':'));
        let headers: BTreeMap<_, _> =
            headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        Ok(Some(Self {
            serial: 0,
            received: Instant::now(),
            method: method.into(),
            path: target.split([' ', '?']).next().unwrap_or_default().into(),
            body: serde_json::from_slice(&body).unwrap_or_default(),
            headers,
        }))
    }

    pub fn api(&self) -> Api {
        match self.path.rsplit('/').next() {
            Some("completions") => Api::Chat,
            Some("messages") => Api::Messages,
            Some("responses") => Api::Responses,
            _ => Api::Other,
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    /// The messages or input items.
    pub fn messages(&self) -> &[Value] {
        items(self.body.get("messages").unwrap_or(&self.body["input"]))
    }

    /// Every system and developer prompt.
    pub fn system(&self) -> String {
        let top_level = [&self.body["system"], &self.body["instructions"]];
        join(top_level.into_iter().chain(self.contents("system")).chain(self.contents("developer")))
    }

    /// Everything that the user said, without tool results.
    pub fn user(&self) -> String {
        join(self.contents("user").chain(self.body.get("input").filter(|input| input.is_string())))
    }

    /// The number of tool results, which tells a script how far the conversation has come.
    pub fn tool_results(&self) -> usize {
        self.tool_outputs().len()
    }

    pub fn tool_outputs(&self) -> Vec<String> {
        let blocks = self.contents("user").flat_map(items).filter(|block| block["type"] == "tool_result");
        let outputs = self.messages().iter().filter_map(|item| item.get("output"));
        self.contents("tool")
            .chain(blocks.map(|block| &block["content"]))
            .chain(outputs)
            .map(|output| join([output]))
            .collect()
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        items(&self.body["tools"])
            .iter()
            .filter_map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str())
            .collect()
    }

    /// The JSON Schema that the reply is to follow.
    pub fn schema(&self) -> Option<&Value> {
        let places = ["/response_format/json_schema/schema", "/output_config/format/schema", "/text/format/schema"];
        places.into_iter().find_map(|place| self.body.pointer(place))
    }

    fn contents(&self, role: &str) -> impl Iterator<Item = &Value> {
        self.messages().iter().filter(move |message| message["role"] == role).map(|message| &message["content"])
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of contents, each a string or a list of parts.
fn join<'a>(contents: impl IntoIterator<Item = &'a Value>) -> String {
    let parts =
        |content: &'a Value| items(content).iter().filter_map(|part| part["text"].as_str()).chain(content.as_str());
    contents.into_iter().flat_map(parts).collect::<Vec<_>>().join("\n")
}
