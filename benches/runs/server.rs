//! A stand-in for a Chat Completions endpoint. It asks for each of its commands in turn, and then answers.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

/// How a tool's result is marked in a request, which is all that the server reads.
pub const TOOL_RESULT: &str = r#""role":"tool""#;

/// Serves on loopback until the benchmark ends.
pub fn start(commands: &[&str], answer: &str, latency: Duration) -> io::Result<SocketAddr> {
    let messages = commands.iter().enumerate().map(|(step, command)| call(step, command));
    let messages = messages.chain([json!({ "role": "assistant", "content": answer })]);
    let responses: Arc<[String]> = messages.map(|message| response(&message)).collect();
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let responses = Arc::clone(&responses);
            thread::spawn(move || serve(&socket, &responses, latency));
        }
    });
    Ok(address)
}

fn call(step: usize, command: &str) -> Value {
    let function = json!({ "name": "bash", "arguments": json!({ "command": command }).to_string() });
    json!({ "role": "assistant", "tool_calls": [{ "id": format!("call_{step}"), "type": "function", "function": function }] })
}

fn response(message: &Value) -> String {
    let finish_reason = if message["tool_calls"].is_array() { "tool_calls" } else { "stop" };
    let body = json!({
        "model": "stand-in",
        "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
        "usage": { "prompt_tokens": 100, "completion_tokens": 20 },
    });
    let body = body.to_string();
    format!("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

fn serve(mut socket: &TcpStream, responses: &[String], latency: Duration) -> io::Result<()> {
    const NOT_FOUND: &str = "HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n";
    socket.set_nodelay(true)?;
    let mut reader = BufReader::new(socket);
    loop {
        let request = read_body(&mut reader)?;
        if request.is_empty() {
            socket.write_all(NOT_FOUND.as_bytes())?;
        } else {
            thread::sleep(latency);
            socket.write_all(responses[request.matches(TOOL_RESULT).count()].as_bytes())?;
        }
    }
}

/// The body of the next request or response. A closed connection is an error.
pub fn read_body(reader: &mut impl BufRead) -> io::Result<String> {
    let mut length = 0;
    loop {
        let line = reader.by_ref().lines().next().ok_or(io::ErrorKind::UnexpectedEof)??;
        if let Some(value) = line.strip_prefix("content-length: ") {
            length = value.parse().map_err(io::Error::other)?;
        } else if line.is_empty() {
            let mut body = vec![0; length];
            reader.read_exact(&mut body)?;
            return String::from_utf8(body).map_err(io::Error::other);
        }
    }
}
