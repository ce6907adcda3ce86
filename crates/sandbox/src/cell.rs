//! One trial's folders and processes.

use std::io;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;

use super::pool::Pool;
use super::trace::{Trace, Tracing};
use super::wire::{Order, Response};
use super::worker::Worker;
use super::{Area, CellFiles, Command, Exit, FileData, Network, Output, blocking};

/// The longest single argument that Linux passes to a program.
const LONGEST_SCRIPT: usize = (128 << 10) - 1;

const PYTHON_PATH: &str = "PYTHONPATH";
const SIGNAL_GRACE: Duration = Duration::from_secs(1);

/// A fresh sandbox for one trial. It runs one command at a time; what a command starts in the background lives on
/// until [`Cell::stop_processes`]. Dropping the cell closes it.
pub struct Cell {
    worker: Option<Worker>,
    pool: Arc<Pool>,
}

impl Cell {
    pub(super) fn new(worker: Worker, pool: Arc<Pool>) -> Self {
        Self { worker: Some(worker), pool }
    }

    fn worker(&self) -> &Worker {
        self.worker.as_ref().expect("a cell has its worker until it closes")
    }

    pub fn files(&self) -> &CellFiles {
        &self.worker().files
    }

    /// Works on the cell's files off the runtime's threads.
    pub async fn with_files<T: Send + 'static>(&self, work: impl FnOnce(&CellFiles) -> T + Send + 'static) -> T {
        let files = Arc::clone(&self.worker().files);
        blocking(move || work(&files)).await
    }

    /// Where a program inside finds the area.
    pub fn path(&self, area: Area) -> PathBuf {
        self.files().path(area)
    }

    /// Writes one small file, as [`CellFiles::write`] does.
    pub fn write(&self, area: Area, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.files().write(area, path, bytes, FileData::usual_mode(false))
    }

    /// Reads one small file, as [`CellFiles::read`] does.
    pub fn read(&self, area: Area, path: &str) -> io::Result<Option<Arc<[u8]>>> {
        Ok(self.files().read(area, path)?.map(|file| file.bytes))
    }

    /// Runs a command until it ends or `until` does. An error means that it could not be started.
    pub async fn run(&self, mut command: Command, until: impl Future<Output = ()>) -> io::Result<Output> {
        // The suite's own scripts may be of any length, so one that fits no argument comes on stdin.
        if let Some(script) =
            command.script.as_mut().filter(|script| command.with_suite && script.len() > LONGEST_SCRIPT)
        {
            command.stdin = std::mem::replace(script, r#"eval "$(cat)""#.into()).into();
        }
        // A script that bash cannot be given counts as the command's failure, since a model may write one.
        if command.script.as_ref().is_some_and(|script| script.len() > LONGEST_SCRIPT || script.contains('\0')) {
            let complaint = b"bash: a command must be under 128 KiB and hold no NUL byte\n".to_vec();
            let (stdout, stderr) = if command.merged { (complaint, Vec::new()) } else { (Vec::new(), complaint) };
            return Ok(Output { exit: Exit::Code(126), stdout, stderr });
        }
        let stdin = std::mem::take(&mut command.stdin);
        if self.pool.setup.env.iter().all(|(name, _)| name != PYTHON_PATH) {
            command.env.extend(self.files().python_path().map(|folders| (PYTHON_PATH.into(), folders)));
        }
        let order = Order::Run { command, workspace_bytes: self.files().workspace.bytes() };
        let frame = self.worker().ask(&order, &stdin, until).await?;
        let Response::Ended(exit) = frame.message else { return Err(out_of_turn()) };
        // A death by one of these signals is reported late. A cluster stops a job by signalling all of its processes,
        // and dreamcheck must hear its own signal before it blames the trial.
        if [libc::SIGHUP, libc::SIGINT, libc::SIGTERM].into_iter().any(|signal| exit.is_by_signal(signal)) {
            tokio::time::sleep(SIGNAL_GRACE).await;
        }
        if self.worker().is_lost() {
            return Err(io::Error::other("its scratch folder was removed from outside"));
        }
        let [stdout, stderr] = frame.streams;
        Ok(Output { exit, stdout, stderr })
    }

    /// A loopback socket that commands started from now on can reach at its own address, unless the network is `None`.
    pub async fn listen(&self) -> io::Result<TcpListener> {
        if self.pool.setup.network == Network::None {
            return TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        }
        let frame = self.worker().tell(&Order::Listen).await?;
        let listener = std::net::TcpListener::from(frame.descriptor.ok_or_else(out_of_turn)?);
        listener.set_nonblocking(true)?;
        TcpListener::from_std(listener)
    }

    /// Ends the cell's setup, and says whether it left a process running. Such a process lives until the cell closes.
    pub async fn begin(&self, tracing: Tracing) -> io::Result<bool> {
        let frame = self.worker().tell(&Order::Begin(tracing)).await?;
        if let Response::Began { has_processes } = frame.message { Ok(has_processes) } else { Err(out_of_turn()) }
    }

    /// As [`Self::stop_processes`], and then [`Self::trace`].
    pub async fn finish(&self) -> io::Result<Trace> {
        self.take_trace(true).await
    }

    /// What has been seen since the setup or the last call.
    pub async fn trace(&self) -> io::Result<Trace> {
        self.take_trace(false).await
    }

    async fn take_trace(&self, stop: bool) -> io::Result<Trace> {
        let frame = self.worker().tell(&Order::Trace { stop }).await?;
        if let Response::Traced(trace) = frame.message { Ok(trace) } else { Err(out_of_turn()) }
    }

    /// Ends every process but the setup's. The cell can still run commands afterwards.
    pub async fn stop_processes(&self) -> io::Result<()> {
        self.worker().tell(&Order::Stop).await.map(drop)
    }

    /// Ends every process and removes what the trial wrote.
    pub async fn close(mut self) {
        if let Some(worker) = self.worker.take() {
            self.pool.give_back(worker).await;
        }
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        if let Some(worker) = self.worker.take() {
            worker.abandon();
        }
    }
}

fn out_of_turn() -> io::Error {
    io::Error::other("the sandbox's supervisor answered out of turn")
}
