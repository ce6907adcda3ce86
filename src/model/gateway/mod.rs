//! A loopback endpoint that stands between one trial's program and its model.
//!
//! The program holds only a token. The gateway adds the real key, retries, meters, and writes down what was said.

mod assembly;
mod http;
mod in_process;
mod record;
mod relay;
mod route;
mod stand_in;
mod stream;

use std::convert::Infallible;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use itertools::Itertools;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use self::http::{HttpResponse, Responder};
use self::record::Record;
use self::route::Ask;
use super::price_table::undated;
use super::{Meter, Model, ModelError};
use crate::text::excerpt;
use crate::transcript::Transcript;

/// How long a request in flight may take to finish, and so be charged exactly, once its program has ended.
const GRACE: Duration = Duration::from_secs(30);
/// Connections beyond this many wait, so that one program cannot take every file descriptor of the run.
const MAX_CONNECTIONS: usize = 128;

/// Dropping it abandons the requests in flight; [`Gateway::close`] lets them finish.
pub struct Gateway {
    shared: Arc<Shared>,
    port: u16,
    listening: AbortOnDropHandle<()>,
    _abandon: DropGuard,
}

/// What passed through a gateway.
#[derive(Debug)]
pub struct Traffic {
    /// Absent if the program held no conversation through it.
    pub transcript: Option<Transcript>,
    /// Why the program went without a reply, unless it recovered.
    pub error: Option<ModelError>,
}

struct Shared {
    model: Arc<Model>,
    meter: Meter,
    seed: u64,
    /// How many replies the in-process model has been asked for.
    samples: AtomicU64,
    token: String,
    record: Mutex<Record>,
    /// Requests outlive their connections: the provider bills them whether or not anyone is listening.
    requests: TaskTracker,
    closing: CancellationToken,
    abandoned: CancellationToken,
}

impl Gateway {
    /// Serves on `listener`, which is bound to 127.0.0.1. `seed` drives an in-process model's sampling.
    pub fn open(model: Arc<Model>, listener: TcpListener, meter: Meter, seed: u64) -> Self {
        let shared = Arc::new(Shared {
            model,
            meter,
            seed,
            samples: AtomicU64::new(0),
            token: format!("dreamcheck-{:032x}", rand::random::<u128>()),
            record: Mutex::default(),
            requests: TaskTracker::new(),
            closing: CancellationToken::new(),
            abandoned: CancellationToken::new(),
        });
        let port = listener.local_addr().expect("a bound listener has an address").port();
        let listening = AbortOnDropHandle::new(tokio::spawn(listen(listener, Arc::clone(&shared))));
        Self { _abandon: shared.abandoned.clone().drop_guard(), shared, port, listening }
    }

    /// The variables that point the official SDKs here.
    pub fn env(&self) -> [(&'static str, String); 5] {
        [
            ("ANTHROPIC_BASE_URL", self.url()),
            ("ANTHROPIC_API_KEY", self.token().into()),
            ("OPENAI_BASE_URL", format!("{}/v1", self.url())),
            ("OPENAI_API_KEY", self.token().into()),
            ("DREAMCHECK_MODEL", self.shared.model.name().name().into()),
        ]
    }

    /// The address, without `/v1`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn token(&self) -> &str {
        &self.shared.token
    }

    /// Resolves once no further request will be served, so that a program that keeps trying can be stopped.
    pub async fn halted(&self) {
        let halted = self.shared.record.lock().unwrap().halted.clone();
        halted.cancelled().await;
    }

    /// A warning if the program has used only other models than the one that a report will name.
    pub fn other_models(&self) -> Option<String> {
        let (own, record) = (self.shared.model.name(), self.shared.record.lock().unwrap());
        if record.asked.is_empty() || record.asked.iter().any(|name| undated(name) == undated(own.name())) {
            return None;
        }
        Some(format!("the agent used {}, and never the suite's {own}", excerpt(&record.asked.iter().join(", "), 200)))
    }

    /// Stops listening, and waits for the requests in flight so that they are charged.
    pub async fn close(self) -> Traffic {
        self.listening.abort();
        self.shared.closing.cancel();
        self.shared.requests.close();
        self.shared.requests.wait().await;
        let record = std::mem::take(&mut *self.shared.record.lock().unwrap());
        record.into_traffic(self.shared.meter.total().and_then(|spend| spend.tokens))
    }
}

async fn listen(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((socket, _)) => drop(connections.spawn(serve(socket, Arc::clone(&shared)))),
                // The likely cause is a lack of file descriptors, which passes when some connection ends.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn serve(socket: TcpStream, shared: Arc<Shared>) {
    // Errors are ignored, because they only mean that the program's own connection went away.
    let _ = socket.set_nodelay(true);
    let service = service_fn(|request| async { Ok::<_, Infallible>(respond(request, &shared).await) });
    let _ = http1::Builder::new().half_close(true).serve_connection(TokioIo::new(socket), service).await;
}

async fn respond(request: Request<Incoming>, shared: &Arc<Shared>) -> HttpResponse {
    let ask = match Ask::read(request, &shared.token).await {
        Ok(ask) => ask,
        Err((status, message)) => return http::error(status, &message),
    };
    if let Some(error) = shared.record.lock().unwrap().halt_cause() {
        return http::model_error(error);
    }
    let (sender, response) = oneshot::channel();
    let (work, responder) = (Arc::clone(shared), Responder::new(sender));
    shared.requests.spawn(shared.abandoned.clone().run_until_cancelled_owned(async move {
        match (work.model.upstream(), work.model.stand_in()) {
            // No request starts once closing has begun, because `close` may not wait to count its charge.
            _ if work.closing.is_cancelled() => {}
            (Some(upstream), _) => relay::relay(&work, upstream, ask, responder).await,
            (None, Some(model)) if stand_in::serves(&work, &ask) => stand_in::answer(&work, model, &ask, responder),
            (None, _) => in_process::answer(&work, ask, responder).await,
        }
    }));
    response.await.unwrap_or_else(|_| http::error(StatusCode::SERVICE_UNAVAILABLE, "the trial is over"))
}
