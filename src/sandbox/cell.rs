//! One trial's folders and processes.

use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;

use super::pool::Pool;
use super::slot::Slot;
use super::wire::{Reply, Request};
use super::{Area, Change, ChangeKind, Command, Exit, Form, Network, Output, tree};

/// The longest single argument that Linux passes to a program.
const LONGEST_SCRIPT: usize = (128 << 10) - 1;

const SIGNAL_GRACE: Duration = Duration::from_secs(1);

/// A fresh sandbox for one trial. It runs one command at a time; what a command starts in the background lives on
/// until [`Cell::stop_processes`]. Dropping the cell closes it.
pub struct Cell {
    slot: Option<Slot>,
    pool: Arc<Pool>,
}

impl Cell {
    pub(super) fn new(slot: Slot, pool: Arc<Pool>) -> Self {
        Self { slot: Some(slot), pool }
    }

    fn slot(&self) -> &Slot {
        self.slot.as_ref().expect("a cell has its slot until it closes")
    }

    /// Where a program inside finds the area.
    pub fn path(&self, area: Area) -> PathBuf {
        self.slot().folder(area).inside
    }

    /// Writes a file and the folders above it, all with the same time in every trial.
    pub fn write(&self, area: Area, path: &str, bytes: &[u8]) -> io::Result<()> {
        let path = Path::new(path);
        self.slot().folder(area).write(path, bytes).map_err(|error| tree::naming(path, error))
    }

    /// Reads a regular file. Anything else, such as a pipe or a link that leads out of the area, is `None`.
    pub fn read(&self, area: Area, path: &str) -> io::Result<Option<Vec<u8>>> {
        self.slot().folder(area).read(Path::new(path))
    }

    /// Every regular file in the area, in order of path.
    pub fn files(&self, area: Area) -> io::Result<Vec<(String, Vec<u8>)>> {
        self.slot().folder(area).files()
    }

    /// Every symbolic link in the area, in order of path.
    pub fn links(&self, area: Area) -> Vec<String> {
        let mut links = Vec::new();
        tree::walk_readable(&self.slot().folder(area).outside, |path, metadata| {
            links.extend(metadata.is_symlink().then(|| path.to_string_lossy().into_owned()));
            true
        });
        links.sort();
        links
    }

    /// Runs a command until it ends or `until` does. An error means that it could not be started.
    pub async fn run(&self, mut command: Command, until: impl Future<Output = ()>) -> io::Result<Output> {
        // A model can write such a script, so this is the script's failure and not the sandbox's.
        if command.script.as_ref().is_some_and(|script| script.len() > LONGEST_SCRIPT || script.contains('\0')) {
            let complaint = b"bash: a command must be under 128 KiB and hold no NUL byte\n".to_vec();
            let (stdout, stderr) = if command.merged { (complaint, Vec::new()) } else { (Vec::new(), complaint) };
            return Ok(Output { exit: Exit::Code(126), stdout, stderr });
        }
        let stdin = std::mem::take(&mut command.stdin);
        let request = Request::Run { command, workspace_bytes: self.slot().workspace().bytes() };
        let frame = self.slot().ask(&request, &stdin, until).await?;
        let Reply::Ended(exit) = frame.message else { return Err(out_of_turn()) };
        // A scheduler that stops a job signals all of its processes. Dreamcheck must hear that before it scores this death.
        if [libc::SIGHUP, libc::SIGINT, libc::SIGTERM]
            .iter()
            .any(|&signal| [Exit::Signal(signal), Exit::Code(128 + signal)].contains(&exit))
        {
            tokio::time::sleep(SIGNAL_GRACE).await;
        }
        if self.slot().is_lost() {
            return Err(io::Error::other("its scratch folder was removed from outside"));
        }
        let [stdout, stderr] = frame.streams;
        Ok(Output { exit, stdout, stderr })
    }

    /// A loopback socket that commands started from now on can reach at its own address, unless the network is `None`.
    pub async fn listen(&self) -> io::Result<TcpListener> {
        if self.pool.setup().network == Network::None {
            return TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        }
        let frame = self.slot().tell(&Request::Listen).await?;
        let listener = std::net::TcpListener::from(frame.descriptor.ok_or_else(out_of_turn)?);
        listener.set_nonblocking(true)?;
        TcpListener::from_std(listener)
    }

    /// Ends every process in the cell, which can still run commands afterwards.
    pub async fn stop_processes(&self) -> io::Result<()> {
        self.slot().tell(&Request::Stop).await.map(drop)
    }

    /// Makes the workspace as it is now the state that [`Cell::changes`] compares with.
    pub fn mark(&self) {
        self.slot().workspace().mark();
    }

    /// The workspace's files and links that differ from the marked state, in order of path.
    pub fn changes(&self) -> Vec<Change> {
        self.slot().workspace().changes()
    }

    /// What one of [`Cell::changes`] left in the workspace.
    pub fn form(&self, change: &Change) -> Form {
        // A removed file's folder may have become a link that leads out.
        let is_there = change.kind != ChangeKind::Removed;
        if is_there { Form::at(&self.slot().folder(Area::Workspace).outside.join(&change.path)) } else { Form::Plain }
    }

    /// Ends every process and removes what the trial wrote.
    pub async fn close(mut self) {
        if let Some(slot) = self.slot.take() {
            self.pool.give_back(slot).await;
        }
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        if let Some(slot) = self.slot.take() {
            slot.abandon();
        }
    }
}

fn out_of_turn() -> io::Error {
    io::Error::other("the sandbox's supervisor answered out of turn")
}
