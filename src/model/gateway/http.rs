//! Responses, in shapes that both vendors' SDKs read.

use std::convert::Infallible;

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::model::ModelError;

pub type HttpResponse = hyper::Response<BoxBody<Bytes, Infallible>>;

/// Sends a program its response. A failure to send is ignored, because the program may have stopped listening.
pub struct Responder {
    sender: oneshot::Sender<HttpResponse>,
    headers: HeaderMap,
}

impl Responder {
    pub fn new(sender: oneshot::Sender<HttpResponse>) -> Self {
        Self { sender, headers: HeaderMap::new() }
    }

    pub fn with_headers(self, headers: HeaderMap) -> Self {
        Self { headers, ..self }
    }

    pub fn send(self, mut response: HttpResponse) {
        response.headers_mut().extend(self.headers);
        let _ = self.sender.send(response);
    }

    /// Begins a stream of server-sent events, which ends when the returned function is dropped.
    pub fn stream(self) -> impl Fn(String) {
        // Unbounded, so that a slow reader is not timed as a slow provider. A stream's size has its own limit.
        let (sender, mut events) = mpsc::unbounded_channel();
        let frames = futures_util::stream::poll_fn(move |context| events.poll_recv(context));
        self.send(response(StatusCode::OK, "text/event-stream", StreamBody::new(frames).boxed()));
        move |event| drop(sender.send(Ok(Frame::data(Bytes::from(event)))))
    }
}

pub fn json(status: StatusCode, body: String) -> HttpResponse {
    response(status, "application/json", Full::from(body).boxed())
}

pub fn error(status: StatusCode, message: &str) -> HttpResponse {
    json(status, error_body(message))
}

pub fn model_error(cause: &ModelError) -> HttpResponse {
    let status = match cause {
        ModelError::Budget => StatusCode::PAYMENT_REQUIRED,
        ModelError::Fatal(_) | ModelError::Overflow(_) => StatusCode::BAD_REQUEST,
        ModelError::Outage(_) => StatusCode::BAD_GATEWAY,
    };
    error(status, &cause.to_string())
}

pub fn error_event(cause: &ModelError) -> String {
    format!("event: error\ndata: {}\n\n", error_body(&cause.to_string()))
}

fn error_body(message: &str) -> String {
    json!({ "type": "error", "error": { "type": "gateway_error", "message": format!("dreamcheck: {message}") } })
        .to_string()
}

fn response(status: StatusCode, content_type: &'static str, body: BoxBody<Bytes, Infallible>) -> HttpResponse {
    let mut response = HttpResponse::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    if !status.is_success() {
        // SDKs are told not to retry, because the gateway has, and their waits would count as working time.
        response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    }
    response
}
