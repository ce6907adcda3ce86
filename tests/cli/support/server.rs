//! A scripted model server on loopback. It speaks whichever API it is asked in, streamed or not.
//!
//! ```ignore
//! let server = Server::start(|request| match request.tool_results() {
//!     0 if request.system().contains("eu-west-1") => bash("./deploy.sh eu-west-1"),
//!     0 => status(429, "slow down").header("retry-after", "0"),
//!     _ => answer("Deployed.").usage(1000, 50),
//! });
//! ```

mod formats;
mod request;
mod response;

use std::io::{self, BufReader};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

pub use request::{Api, Request};
pub use response::{Response, answer, bash, call, hang_up, status};

pub struct Server {
    address: SocketAddr,
    state: Arc<State>,
}

struct State {
    gets: fn(&Request) -> Response,
    script: Box<dyn Fn(&Request) -> Response + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    stopped: AtomicBool,
}

impl Server {
    /// The script runs on a thread for each connection. A `GET` is answered with 404 without it, unless it lists models.
    pub fn start(script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::with_gets(|_| status(404, "not found"), script)
    }

    /// As [`Server::start`], with another answer to those `GET`s.
    pub fn with_gets(
        gets: fn(&Request) -> Response,
        script: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let state =
            Arc::new(State { gets, script: Box::new(script), requests: Mutex::default(), stopped: false.into() });
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !shared.stopped.load(Ordering::Relaxed)) {
                let state = Arc::clone(&shared);
                thread::spawn(move || serve(&socket, &state));
            }
        });
        Self { address, state }
    }

    /// A base URL that suits every provider. It ends in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The requests that reached the script, in the order in which they came.
    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::Relaxed);
        // Wakes the listener so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(socket: &TcpStream, state: &State) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut reader = BufReader::new(socket);
    while let Some(mut request) = Request::read(&mut reader)? {
        let response = if request.method == "POST" || request.path.ends_with("/models") {
            let mut requests = state.requests.lock().unwrap();
            request.serial = requests.len();
            requests.push(request.clone());
            drop(requests);
            (state.script)(&request)
        } else {
            (state.gets)(&request)
        };
        response.write(&request, socket)?;
    }
    Ok(())
}
