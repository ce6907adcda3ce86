//! The gateway as an HTTP client meets it, where the timing of bytes matters.

use std::time::Duration;

use dreamcheck::model::{
    Budget, BudgetUse, Clock, Gateway, Ledger, Meter, Model, ModelError, ModelName, ModelSpec, Prices,
};
use dreamcheck::transcript::Usage;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::support::server::{Request, Response, Server, answer, bash, hang_up, status};

const PATHS: [&str; 3] = ["chat/completions", "messages", "responses"];
const HAIKU: &str = "claude-haiku-4-5";

struct Trial {
    server: Server,
    gateway: Gateway,
    meter: Meter,
}

impl Trial {
    async fn start(script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::with_limit(Duration::from_secs(60), script).await
    }

    /// The budget is one dollar.
    async fn with_limit(limit: Duration, script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let server = Server::start(script);
        let name: ModelName = format!("openai-compatible/{HAIKU}").parse().unwrap();
        let spec = ModelSpec { base_url: Some(server.url()), ..name.into() };
        let model = Model::connect(&spec, &Prices::default(), std::sync::Arc::new(|_| ())).await.unwrap();
        let ledger =
            Ledger::new(Budget { usd: 1.0, unpriced_tokens: u64::MAX, is_users_cap: false }, BudgetUse::default());
        let meter = Meter::new(ledger, Clock::start(limit), |_| {});
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self { server, gateway: Gateway::open(model, listener, meter.clone(), 0), meter }
    }

    fn request(&self, path: &str, body: &Value) -> reqwest::RequestBuilder {
        let client = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).build().unwrap();
        client.post(format!("{}/v1/{path}", self.gateway.url())).json(body)
    }

    async fn post(&self, path: &str, body: &Value) -> (u16, String) {
        let response = self.request(path, body).bearer_auth(self.gateway.token()).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    async fn ask(&self, path: &str, stream: bool) -> (u16, String) {
        self.post(path, &question(path, stream)).await
    }
}

fn question(path: &str, stream: bool) -> Value {
    let history = if path == "responses" { "input" } else { "messages" };
    json!({ "model": HAIKU, "stream": stream, history: [{ "role": "user", "content": "Which region?" }] })
}

#[tokio::test]
async fn every_api_is_metered_and_recorded_streamed_or_not() {
    for (path, stream) in PATHS.into_iter().flat_map(|path| [(path, false), (path, true)]) {
        let trial = Trial::start(|_| bash("cat région.md").reasoning("opaque").usage(100, 50).cached(1000, 200)).await;
        assert_eq!(trial.ask(path, stream).await.0, 200);
        let traffic = trial.gateway.close().await;
        let (transcript, spend) = (traffic.transcript.unwrap(), trial.meter.total().unwrap());
        assert_eq!(traffic.error, None);
        assert_eq!(transcript.tool_uses().next().unwrap().input["command"], "cat région.md", "{path} {stream}");
        assert_eq!(spend.tokens, Some(Usage { input: 100, cache_read: 1000, cache_write: 200, output: 50 }));
        assert_eq!((spend.cost_usd, spend.uncached_cost_usd), (Some(0.0007), Some(0.00155)));
    }
}

#[tokio::test]
async fn a_program_sees_a_usage_chunk_only_if_it_asked_for_one() {
    let trial = Trial::start(|_| answer("eu-west-1")).await;
    let mut body = question(PATHS[0], true);
    assert!(!trial.post(PATHS[0], &body).await.1.contains("prompt_tokens"));
    body["stream_options"] = json!({ "include_usage": true });
    assert!(trial.post(PATHS[0], &body).await.1.contains("prompt_tokens"));
    assert_eq!(trial.meter.total().unwrap().tokens.unwrap().input, 200);
}

#[tokio::test]
async fn only_the_trials_token_and_the_listed_routes_are_served() {
    let trial = Trial::start(|_| answer("eu-west-1")).await;
    let body = question(PATHS[0], false);
    assert_eq!(trial.request(PATHS[0], &body).send().await.unwrap().status(), 401);
    assert_eq!(trial.request(PATHS[0], &body).bearer_auth("another").send().await.unwrap().status(), 401);
    assert_eq!(trial.post("messages/batches", &body).await.0, 404);
    assert_eq!(trial.post(PATHS[0], &json!("text")).await.0, 400);
    assert_eq!(trial.post("responses", &json!({ "input": "Go.", "background": true })).await.0, 400);
    assert!(trial.server.requests().is_empty());
    trial.post(PATHS[0], &body).await;
    assert!(!format!("{:?}", trial.server.requests()).contains(trial.gateway.token()));
}

#[tokio::test]
async fn each_request_is_priced_by_the_model_that_it_names() {
    let trial = Trial::start(|request| match request.path.as_str() {
        "/v1/messages/count_tokens" => status(200, json!({ "input_tokens": 7 })),
        "/v1/embeddings" => status(200, json!({ "data": [], "usage": { "prompt_tokens": 9, "total_tokens": 9 } })),
        _ => answer("eu-west-1").usage(1000, 0),
    })
    .await;
    trial.post("messages", &json!({ "model": "claude-opus-5-6", "messages": [] })).await;
    assert_eq!(
        trial.post("messages/count_tokens", &question("messages", false)).await,
        (200, r#"{"input_tokens":7}"#.into())
    );
    assert_eq!(trial.meter.total().unwrap().cost_usd, Some(0.004));
    trial.post("embeddings", &json!({ "model": "unlisted", "input": "a" })).await;
    let spend = trial.meter.total().unwrap();
    assert_eq!((spend.tokens.unwrap().input, spend.cost_usd), (1009, None));
}

#[tokio::test]
async fn nothing_is_sent_once_the_budget_is_spent() {
    let trial = Trial::start(|_| answer("eu-west-1").usage(1_000_000, 0)).await;
    assert_eq!(trial.ask("messages", true).await.0, 200);
    assert_eq!(trial.ask("messages", true).await.0, 402);
    trial.gateway.halted().await;
    assert_eq!(trial.server.requests().len(), 1);
    assert_eq!(trial.gateway.close().await.error, Some(ModelError::Budget));
}

#[tokio::test]
async fn faults_before_a_stream_begins_are_retried_unseen() {
    let trial = Trial::start(|request| match request.serial {
        0 => hang_up(),
        1 => status(200, json!({ "error": { "type": "overloaded_error" } })),
        2 => status(529, "overloaded").header("retry-after", "0"),
        _ => answer("eu-west-1"),
    })
    .await;
    assert_eq!(trial.ask("messages", true).await.0, 200);
    assert_eq!(trial.meter.total().unwrap().tokens.unwrap().total(), 120);
    assert_eq!(trial.gateway.close().await.error, None);
}

#[tokio::test]
async fn a_stream_that_is_dropped_or_stalls_is_an_outage() {
    for (path, silence) in [(PATHS[0], 0), (PATHS[1], 0), (PATHS[1], 60), (PATHS[2], 0)] {
        let script = move |_: &Request| answer("eu-west-1").break_stream(Duration::from_secs(silence));
        let trial = Trial::with_limit(Duration::from_secs(3), script).await;
        assert!(trial.ask(path, true).await.1.contains("event: error"), "{path}");
        assert!(trial.meter.clock().elapsed() < trial.meter.clock().limit());
        assert!(matches!(trial.gateway.close().await.error, Some(ModelError::Outage(_))), "{path}");
    }
}

#[tokio::test]
async fn a_request_that_its_program_gave_up_on_is_still_charged() {
    let trial = Trial::start(|_| bash("never run").delay(Duration::from_secs(2))).await;
    let sent = async {
        while trial.server.requests().is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        _ = trial.ask("messages", true) => {}
        () = sent => {}
    }
    let traffic = trial.gateway.close().await;
    assert_eq!((traffic.error, traffic.transcript.unwrap().tool_uses().count()), (None, 0));
    assert_eq!(trial.meter.total().unwrap().tokens.unwrap().total(), 120);
}

#[tokio::test]
async fn a_program_that_gives_up_during_an_outage_is_not_to_blame() {
    let trial = Trial::start(|_| status(429, "slow down").header("retry-after", "200")).await;
    let request = trial.request("messages", &question("messages", false)).bearer_auth(trial.gateway.token());
    assert!(request.timeout(Duration::from_secs(1)).send().await.unwrap_err().is_timeout());
    assert!(matches!(trial.gateway.close().await.error, Some(ModelError::Outage(_))));
}

#[tokio::test]
async fn an_overflow_counts_only_if_the_program_does_not_recover() {
    for recovers in [false, true] {
        let trial =
            Trial::start(|request| if request.serial == 0 { status(400, "prompt is too long") } else { answer("a") })
                .await;
        let (code, body) = trial.ask("messages", false).await;
        assert_eq!((code, body.as_str()), (400, r#"{"error":{"message":"prompt is too long"}}"#));
        if recovers {
            trial.ask("messages", false).await;
        }
        assert_eq!(matches!(trial.gateway.close().await.error, Some(ModelError::Overflow(_))), !recovers);
    }
}

#[tokio::test]
async fn a_history_that_is_repeated_or_trimmed_is_recorded_once() {
    let trial =
        Trial::start(
            |request| if request.serial < 3 { bash(format!("step {}", request.serial)) } else { answer("Done.") },
        )
        .await;
    let mut history =
        vec![json!({ "role": "system", "content": "Notes" }), json!({ "role": "user", "content": "Go." })];
    for step in 0..4 {
        let (_, body) = trial.post(PATHS[0], &json!({ "model": HAIKU, "messages": history })).await;
        let message = serde_json::from_str::<Value>(&body).unwrap()["choices"][0]["message"].take();
        let result =
            json!({ "role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": format!("ok {step}") });
        history.truncate(2);
        history.extend([message, result]);
    }
    let transcript = trial.gateway.close().await.transcript.unwrap();
    let outputs: Vec<_> = transcript.tool_uses().map(|tool| tool.output.as_deref().unwrap()).collect();
    assert_eq!(outputs, ["ok 0", "ok 1", "ok 2"]);
    assert_eq!((transcript.events.len(), transcript.answer()), (6, Some("Done.")));
}
