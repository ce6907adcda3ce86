//! What dreamcheck and its helpers say to each other. Each order to a supervisor gets one response, in sequence.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::fs_rules::FsRules;
use super::limits::Limits;
use super::trace::{Trace, Tracing};
use super::{Command, Exit, Network, SandboxKind};

/// The settings of a whole run, sent to the keeper as its first message.
#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    pub scratch: PathBuf,
    pub suite: PathBuf,
    pub fs_rules: FsRules,
    pub network: Network,
    pub env: Vec<(OsString, OsString)>,
    pub shell: PathBuf,
    pub wrapper: Vec<String>,
    pub limits: Limits,
    /// The probe's files, for the keeper to remove if dreamcheck dies before it can.
    pub canaries: Vec<PathBuf>,
}

/// Asks the keeper for a supervisor, which answers [`Response::Done`] on the socket that comes with this message.
#[derive(Debug, Serialize, Deserialize)]
pub struct SpawnSupervisor {
    pub kind: SandboxKind,
    pub paths: WorkerPaths,
    /// The lower layer of an overlaid workspace. The response then carries the merged folder's descriptor.
    pub overlay: Option<PathBuf>,
    /// Rules to use in place of [`Setup::fs_rules`].
    pub fs_rules: Option<FsRules>,
}

/// The folders of one worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerPaths {
    pub base: PathBuf,
}

impl WorkerPaths {
    /// Where every trial finds its folders when it has a mount namespace.
    pub const FIXED_PATH: &str = "/trial";
    pub const TMP: &str = "tmp";
    pub const SHARED_MEMORY: &str = "shm";

    /// The folder that holds all the trial's own files.
    pub fn trial(&self) -> PathBuf {
        self.base.join("trial")
    }

    /// The same folder as the trial sees it.
    pub fn inside(&self, kind: SandboxKind) -> PathBuf {
        if kind == SandboxKind::Namespaces { Self::FIXED_PATH.into() } else { self.trial() }
    }

    /// An overlaid workspace's upper layer, which holds what the trial has changed.
    pub fn upper(&self) -> PathBuf {
        self.base.join("upper")
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Comes with the command's stdin. The disk limit does not count `workspace_bytes`.
    Run { command: Command, workspace_bytes: u64 },
    /// Answered with a listening socket.
    Listen,
    /// Keeps the processes that are running until the reset, and starts the trace afresh.
    Begin(Tracing),
    /// Ends every other process, a running command included.
    Stop,
    /// Answered with the trace so far, which then starts again. With `stop`, as `Stop` first.
    Trace { stop: bool },
    /// Ends every process and forgets the trial; fails if it left something that the next one could find.
    Reset,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Response {
    Done,
    /// Comes with the command's stdout and stderr.
    Ended(Exit),
    Began {
        has_processes: bool,
    },
    Traced(Trace),
    Failed(String),
}

/// A message, with the raw bytes and the descriptor that travel beside it.
pub struct Frame<T> {
    pub message: T,
    pub streams: [Vec<u8>; 2],
    pub descriptor: Option<OwnedFd>,
}

const LENGTH: usize = size_of::<usize>();
const HEADER: usize = 3 * LENGTH;

/// Encodes a frame: three lengths, then the message as JSON and the two streams.
pub fn encode(message: &impl Serialize, streams: [&[u8]; 2]) -> io::Result<Vec<u8>> {
    let json = serde_json::to_vec(message)?;
    let parts = [&json, streams[0], streams[1]];
    let lengths = parts.map(|part| part.len().to_ne_bytes());
    Ok([lengths.as_flattened(), parts[0], parts[1], parts[2]].concat())
}

/// Sends a message with no streams on a blocking socket.
pub fn send(mut socket: &UnixStream, message: &impl Serialize, descriptor: Option<BorrowedFd>) -> io::Result<()> {
    let frame = encode(message, [&[], &[]])?;
    let mut sent = 0;
    if let Some(descriptor) = descriptor {
        let rights = [ControlMessage::ScmRights(&[descriptor.as_raw_fd()])];
        sent = sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&frame)], &rights, MsgFlags::empty(), None)?;
    }
    socket.write_all(&frame[sent..])
}

/// What has arrived on a socket and is not yet a whole frame.
#[derive(Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    descriptor: Option<OwnedFd>,
}

impl Inbox {
    /// Reads once, never past the end of a frame that has begun, so that a descriptor stays with its own frame.
    pub fn fill(&mut self, socket: impl AsFd) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        let flags = MsgFlags::MSG_CMSG_CLOEXEC;
        #[cfg(not(target_os = "linux"))]
        let flags = MsgFlags::empty();

        let had = self.bytes.len();
        let wanted = self.lengths().map_or(HEADER, |lengths| HEADER + lengths.iter().sum::<usize>()) - had;
        let mut chunk = vec![0; wanted.min(256 << 10)];
        let mut control = nix::cmsg_space!(RawFd);
        let mut buffers = [IoSliceMut::new(&mut chunk)];
        let received = recvmsg::<()>(socket.as_fd().as_raw_fd(), &mut buffers, Some(&mut control), flags)?;
        for message in received.cmsgs()? {
            if let ControlMessageOwned::ScmRights(descriptors) = message {
                // SAFETY: the kernel has just opened this descriptor for us, and nothing else knows it.
                let owned = descriptors.first().map(|&raw| unsafe { OwnedFd::from_raw_fd(raw) });
                // Without `MSG_CMSG_CLOEXEC` the descriptor would survive exec, so a close-on-exec duplicate is kept.
                #[cfg(not(target_os = "linux"))]
                let owned = owned.as_ref().map(OwnedFd::try_clone).transpose()?;
                self.descriptor = owned;
            }
        }
        let count = received.bytes;
        if count == 0 {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the sandbox's supervisor has gone"));
        }
        self.bytes.extend_from_slice(&chunk[..count]);
        Ok(())
    }

    fn lengths(&self) -> Option<[usize; 3]> {
        let (lengths, _) = self.bytes.get(..HEADER)?.as_chunks::<LENGTH>();
        Some([0, 1, 2].map(|index| usize::from_ne_bytes(lengths[index])))
    }

    /// The frame, once all of it is here.
    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<Frame<T>>> {
        let Some([json, first, second]) = self.lengths() else { return Ok(None) };
        if self.bytes.len() < HEADER + json + first + second {
            return Ok(None);
        }
        let mut bytes = std::mem::take(&mut self.bytes);
        let second = bytes.split_off(HEADER + json + first);
        let first = bytes.split_off(HEADER + json);
        let message = serde_json::from_slice(&bytes[HEADER..])?;
        Ok(Some(Frame { message, streams: [first, second], descriptor: self.descriptor.take() }))
    }
}

/// Waits on a blocking socket for one frame.
pub fn receive<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<Frame<T>> {
    let mut inbox = Inbox::default();
    loop {
        inbox.fill(socket)?;
        if let Some(frame) = inbox.take()? {
            return Ok(frame);
        }
    }
}
