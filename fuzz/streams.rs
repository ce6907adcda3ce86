//! A provider's event stream, on its way through the gateway in each API.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use dreamcheck::model::{Budget, BudgetUse, Clock, Gateway, Ledger, Model, ModelName, ModelSpec, Prices};
use dreamcheck::model::{Charge, Meter, MeterEvent};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::Target;

const MODEL: &str = "claude-haiku-4-5";
/// A stream that fails before its first event is retried, with waits.
const OPENING: &[u8] = b"data: {}\n\n";

const STREAMS: [&str; 3] = [
    r#"data: {"model":"claude-haiku-4-5","choices":[{"index":0,"delta":{"role":"assistant","content":"Hi"}}]}

data: {"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":"c","function":{"name":"bash","arguments":"{\"a\""}}]}}]}

data: {"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]},"finish_reason":"tool_calls"}]}

data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4}}}

data: [DONE]

"#,
    r#"event: message_start
data: {"type":"message_start","message":{"role":"assistant","content":[],"usage":{"input_tokens":9,"cache_read_input_tokens":4,"cache_creation_input_tokens":1}}}

data: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}

data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Hi"}}

data: {"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"c","name":"bash","input":{}}}

data: {"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"a\":1}"}}

data: {"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":2}}

data: {"type":"message_stop"}

"#,
    r#"data: {"type":"response.output_item.done","output_index":0,"item":{"type":"function_call","call_id":"c","name":"bash","arguments":"{}"}}

data: {"type":"response.completed","response":{"status":"completed","output":[],"usage":{"input_tokens":9,"output_tokens":2,"input_tokens_details":{"cached_tokens":4}}}}

"#,
];

pub fn streams(runtime: &Runtime) -> Result<Target<'_>> {
    let stream = Arc::new(Mutex::new(Bytes::new()));
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let name: ModelName = format!("openai-compatible/{MODEL}").parse().expect("a valid name");
    let spec = ModelSpec { base_url: Some(format!("http://{}/v1", listener.local_addr()?)), ..name.into() };
    runtime.spawn(provide(listener, Arc::clone(&stream)));
    let client = reqwest::Client::builder().no_proxy().build()?;

    // A panic on one of the gateway's own tasks would otherwise pass for a dropped connection.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1);
    }));
    Ok(Target::new(STREAMS, move |input| {
        *stream.lock().unwrap() = [OPENING, input].concat().into();
        let paths = ["chat/completions", "messages", "responses"];
        paths.map(|path| runtime.block_on(relay(&spec, &client, path)).unwrap()).contains(&true)
    }))
}

/// Whether the gateway took the stream for a whole reply.
async fn relay(spec: &ModelSpec, client: &reqwest::Client, path: &str) -> Result<bool> {
    let ledger = Ledger::new(Budget { usd: 1.0, unpriced_tokens: u64::MAX, is_users_cap: false }, BudgetUse::default());
    let meter = Meter::new(ledger, Clock::start(Duration::from_secs(60)), |event| {
        let (MeterEvent::Sending(_, Charge { spend, .. }) | MeterEvent::Charged(_, Charge { spend, .. })) = event;
        assert!(spend.cost_usd.is_none_or(|cost| cost >= 0.0 && cost.is_finite()), "{spend:?}");
    });
    let model = Model::connect(spec, &Prices::default(), std::sync::Arc::new(|_| ())).await?;
    let gateway = Gateway::open(model, TcpListener::bind("127.0.0.1:0").await?, meter, 0);
    let history = if path == "responses" { "input" } else { "messages" };
    let question = json!({ "model": MODEL, "stream": true, history: [{ "role": "user", "content": "Hi" }] });
    let request = client.post(format!("{}/v1/{path}", gateway.url())).bearer_auth(gateway.token()).json(&question);
    if let Ok(response) = request.header("connection", "close").send().await {
        response.bytes().await.ok();
    }
    Ok(gateway.close().await.error.is_none())
}

async fn provide(listener: TcpListener, stream: Arc<Mutex<Bytes>>) {
    while let Ok((socket, _)) = listener.accept().await {
        let body = stream.lock().unwrap().clone();
        let respond = service_fn(move |request: Request<Incoming>| {
            let response =
                Response::builder().header("content-type", "text/event-stream").body(Full::new(body.clone()));
            async move {
                request.into_body().collect().await.ok();
                Ok::<_, Infallible>(response.expect("the header is valid"))
            }
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), respond));
    }
}
