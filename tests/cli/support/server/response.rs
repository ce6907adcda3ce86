//! What a script answers, and how it goes over the connection.

use std::io::{self, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use dreamcheck::transcript::Usage;
use serde_json::{Value, json};

use super::{Request, formats};

#[derive(Clone, Debug)]
pub struct Response {
    kind: Kind,
    pub(super) text: String,
    calls: Vec<Call>,
    pub(super) reasoning: Option<String>,
    pub(super) usage: Option<Usage>,
    pub(super) model: Option<String>,
    pub(super) cut_off: bool,
    headers: String,
    delay: Duration,
    break_stream: Option<Duration>,
}

#[derive(Clone, Debug)]
enum Kind {
    Reply,
    Status(u16),
    HangUp,
}

#[derive(Clone, Debug)]
enum Call {
    Shell(String),
    Named(String, Value),
}

/// A final answer. Like every reply, it reports 100 tokens in and 20 out unless told otherwise.
pub fn answer(text: impl ToString) -> Response {
    Response {
        kind: Kind::Reply,
        text: text.to_string(),
        calls: Vec::new(),
        reasoning: None,
        usage: Some(Usage { input: 100, output: 20, ..Usage::default() }),
        model: None,
        cut_off: false,
        headers: String::new(),
        delay: Duration::ZERO,
        break_stream: None,
    }
}

/// A call of the agent's shell tool, whether that is the built-in agent's, Claude Code's or Codex's.
pub fn bash(command: impl ToString) -> Response {
    Response { calls: vec![Call::Shell(command.to_string())], ..answer("") }
}

pub fn call(tool: &str, arguments: Value) -> Response {
    answer("").and_call(tool, arguments)
}

/// Any status and body. A body that is not JSON is sent as an error's message.
pub fn status(code: u16, body: impl ToString) -> Response {
    Response { kind: Kind::Status(code), ..answer(body) }
}

/// Closes the connection without a word.
pub fn hang_up() -> Response {
    Response { kind: Kind::HangUp, ..answer("") }
}

impl Response {
    pub fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        self.calls.push(Call::Named(tool.into(), arguments));
        self
    }

    /// Adds reasoning that carries this opaque signature.
    pub fn reasoning(self, signature: &str) -> Self {
        Self { reasoning: Some(signature.into()), ..self }
    }

    /// `input` leaves out cached tokens.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Some(Usage { input, output, ..self.usage.unwrap_or_default() }), ..self }
    }

    pub fn cached(self, cache_read: u64, cache_write: u64) -> Self {
        Self { usage: Some(Usage { cache_read, cache_write, ..self.usage.unwrap_or_default() }), ..self }
    }

    pub fn without_usage(self) -> Self {
        Self { usage: None, ..self }
    }

    /// Answers as this model, not as the one that was asked for.
    pub fn model(self, model: &str) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// Says that the output limit was reached.
    pub fn cut_off(self) -> Self {
        Self { cut_off: true, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Sends half of a stream, stays silent for so long, and drops the connection.
    pub fn break_stream(self, silence: Duration) -> Self {
        Self { break_stream: Some(silence), ..self }
    }

    /// Each call's id, tool and arguments. Equal requests get equal ids.
    pub(super) fn calls(&self, request: &Request) -> Vec<(String, String, Value)> {
        let resolve = |(index, call): (usize, &Call)| {
            let (tool, arguments) = match call {
                Call::Named(tool, arguments) => (tool.as_str(), arguments.clone()),
                Call::Shell(command) if request.tools().contains(&"Bash") => ("Bash", json!({ "command": command })),
                Call::Shell(command)
                    if request.header("user-agent").is_some_and(|agent| agent.starts_with("codex")) =>
                {
                    ("exec_command", json!({ "cmd": command }))
                }
                Call::Shell(command) => ("bash", json!({ "command": command })),
            };
            (format!("call_{}_{index}", request.messages().len()), tool.to_owned(), arguments)
        };
        self.calls.iter().enumerate().map(resolve).collect()
    }

    /// An error ends the connection.
    pub(super) fn write(&self, request: &Request, mut socket: &TcpStream) -> io::Result<()> {
        thread::sleep(self.delay);
        let (code, content_type, mut parts) = match self.kind {
            Kind::HangUp => return Err(io::ErrorKind::ConnectionAborted.into()),
            Kind::Status(code) => {
                let message = |_| json!({ "error": { "message": self.text } }).to_string();
                let body = serde_json::from_str::<serde::de::IgnoredAny>(&self.text)
                    .map_or_else(message, |_| self.text.clone());
                (code, "application/json", vec![body])
            }
            Kind::Reply if request.body["stream"] == true => (200, "text/event-stream", formats::events(request, self)),
            Kind::Reply => (200, "application/json", vec![formats::whole(request, self).to_string()]),
        };
        let length: usize = parts.iter().map(String::len).sum();
        if self.break_stream.is_some() || request.method == "HEAD" {
            parts.truncate(parts.len() / 2);
        }
        let head = format!("HTTP/1.1 {code} Scripted\r\ncontent-type: {content_type}\r\ncontent-length: {length}\r\n");
        socket.write_all(format!("{head}{}\r\n{}", self.headers, parts.concat()).as_bytes())?;
        self.break_stream.map_or(Ok(()), |silence| {
            thread::sleep(silence);
            Err(io::ErrorKind::ConnectionAborted.into())
        })
    }
}
