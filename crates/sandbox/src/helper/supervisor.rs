//! A supervisor: it starts one worker's commands, feeds and drains their pipes, and ends what they leave running.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, IntoRawFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::atomic::{AtomicI32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::capture::{self, Capture};
use super::confinement::Confinement;
use super::processes;
use super::watchdog::{self, Watchdog};
use crate::limits::{MIB, OUTPUT_BYTES};
use crate::wire::{self, Frame, Order, Response, Setup, SpawnSupervisor};
use crate::{Command, Exit};

/// How long a command that is out of time gets to save its work, or to stop its container.
const GRACE: Duration = Duration::from_millis(500);

/// The socket through which `SIGCHLD` wakes the loop.
static ALARM: AtomicI32 = AtomicI32::new(-1);

extern "C" fn raise_alarm(_: libc::c_int) {
    let errno = Errno::last_raw();
    // SAFETY: `write` is safe in a handler, the byte is static, and the descriptor is never closed.
    unsafe { libc::write(ALARM.load(Ordering::Relaxed), c"".as_ptr().cast(), 1) };
    Errno::set_raw(errno);
}

/// Serves orders until dreamcheck closes the socket or dies.
pub fn serve(setup: &Setup, spawn: &SpawnSupervisor, socket: &UnixStream) -> io::Result<()> {
    match Supervisor::start(setup, spawn, socket) {
        Ok(mut supervisor) => loop {
            supervisor.step()?;
        },
        Err(error) => refuse(socket, &error),
    }
}

fn refuse(socket: &UnixStream, error: &anyhow::Error) -> io::Result<()> {
    wire::send(socket, &Response::Failed(format!("{error:#}")), None)
}

struct Running {
    process: Pid,
    /// The pipe, and what has not been written to it yet.
    stdin: Option<(PipeWriter, VecDeque<u8>)>,
    outputs: [Capture; 2],
}

struct Supervisor<'a> {
    socket: &'a UnixStream,
    alarm: UnixStream,
    confinement: Confinement<'a>,
    watchdog: Watchdog,
    running: Option<Running>,
    /// Finished commands' pipes that a background process still holds. They stay open to spare it a `SIGPIPE`.
    lingering: Vec<PipeReader>,
    /// How much has been read from those.
    lingering_bytes: u64,
    /// Held until the next order, since macOS can lose a socket that is closed while it is on its way.
    sent: Option<TcpListener>,
    has_children: bool,
    /// A limit that was passed between commands, for the next command to report.
    passed_limit: Option<String>,
    /// Whether the trial has passed any limit. Its folders are then removed at once, not when next needed.
    overran: bool,
}

impl Drop for Supervisor<'_> {
    fn drop(&mut self) {
        self.end_processes();
    }
}

impl<'a> Supervisor<'a> {
    fn start(setup: &'a Setup, spawn: &'a SpawnSupervisor, socket: &'a UnixStream) -> Result<Self> {
        let watchdog = Watchdog::new(&spawn.paths.base, setup.limits)?;
        let (confinement, overlay) = Confinement::enter(setup, spawn)?;
        // The new session has no controlling terminal, so no trial can type into the user's.
        nix::unistd::setsid()?;
        processes::adopt_orphans()?;
        let (alarm, bell) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        ALARM.store(bell.into_raw_fd(), Ordering::Relaxed);
        // SAFETY: the handler only writes a byte to a socket.
        unsafe { processes::on_signal(Signal::SIGCHLD, raise_alarm) }?;
        wire::send(socket, &Response::Done, overlay.as_ref().map(AsFd::as_fd))?;
        Ok(Self {
            socket,
            alarm,
            confinement,
            watchdog,
            running: None,
            lingering: Vec::new(),
            lingering_bytes: 0,
            sent: None,
            has_children: false,
            passed_limit: None,
            overran: false,
        })
    }

    fn step(&mut self) -> io::Result<()> {
        let (asked, child_ended) = self.wait()?;
        self.move_bytes();
        if child_ended {
            let _rung = self.alarm.read(&mut [0; 256])?;
            if let Some(exit) = self.reap() {
                let exit = self.blame(exit);
                self.finish(exit)?;
            }
        }
        if let Some(limit) = self.check_limits() {
            self.overran = true;
            self.end_processes();
            match self.running {
                Some(_) => self.finish(Exit::OverLimit(limit))?,
                None => self.passed_limit = Some(limit),
            }
        }
        if asked { self.answer(wire::receive(self.socket)?) } else { Ok(()) }
    }

    /// Sleeps until there is something to do, and says whether an order came and whether a child ended.
    fn wait(&self) -> io::Result<(bool, bool)> {
        let outputs =
            self.running.iter().flat_map(|running| &running.outputs).filter_map(|output| output.pipe.as_ref());
        let pipes = outputs.chain(&self.lingering).map(AsFd::as_fd);
        let readable = [self.socket.as_fd(), self.alarm.as_fd()].into_iter().chain(pipes);
        let mut watched: Vec<_> = readable.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
        if let Some(Running { stdin: Some((pipe, _)), .. }) = &self.running {
            watched.push(PollFd::new(pipe.as_fd(), PollFlags::POLLOUT));
        }
        let timeout = if self.has_children { PollTimeout::try_from(watchdog::INTERVAL).ok() } else { None };
        while poll(&mut watched, timeout.unwrap_or(PollTimeout::NONE)) == Err(Errno::EINTR) {}
        Ok((watched[0].any() == Some(true), watched[1].any() == Some(true)))
    }

    fn move_bytes(&mut self) {
        let mut unwanted = Vec::new();
        self.lingering.retain(|pipe| capture::drain(pipe, &mut unwanted));
        self.lingering_bytes += unwanted.len() as u64;
        let Some(running) = &mut self.running else { return };
        running.outputs.iter_mut().for_each(Capture::read);
        let Some((pipe, unwritten)) = &mut running.stdin else { return };
        match pipe.write(unwritten.make_contiguous()) {
            Ok(count) if count < unwritten.len() => drop(unwritten.drain(..count)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            _ => running.stdin = None,
        }
    }

    /// How the running command ended, if it just did.
    fn reap(&mut self) -> Option<Exit> {
        let command = self.running.as_ref().map(|running| running.process);
        let mut exit = None;
        self.has_children = processes::reap(|child, how| {
            if Some(child) == command {
                exit = Some(how);
            }
        });
        exit
    }

    /// Names the limit behind an exit, when there is one.
    fn blame(&mut self, exit: Exit) -> Exit {
        let file_too_large = exit.is_by_signal(libc::SIGXFSZ);
        let limit = if file_too_large { Some(self.watchdog.file_too_large()) } else { self.watchdog.check_disk() };
        let Some(limit) = limit else { return exit };
        self.overran = true;
        self.end_processes();
        Exit::OverLimit(limit)
    }

    fn check_limits(&mut self) -> Option<String> {
        let printed: u64 = self.running.iter().flat_map(|running| &running.outputs).map(|output| output.total).sum();
        if printed + self.lingering_bytes > OUTPUT_BYTES {
            return Some(format!("printed more than {} MiB", OUTPUT_BYTES / MIB));
        }
        if self.has_children { self.watchdog.check() } else { None }
    }

    fn answer(&mut self, frame: Frame<Order>) -> io::Result<()> {
        let [stdin, _] = frame.streams;
        self.sent = None;
        match frame.message {
            Order::Run { command, workspace_bytes } => {
                self.watchdog.workspace_bytes = workspace_bytes;
                if let Some(limit) = self.passed_limit.take() {
                    return wire::send(self.socket, &Response::Ended(Exit::OverLimit(limit)), None);
                }
                self.run(&command, stdin).or_else(|error| refuse(self.socket, &error))
            }
            Order::Listen => match self.listen() {
                Ok(listener) => wire::send(self.socket, &Response::Done, Some(self.sent.insert(listener).as_fd())),
                Err(error) => refuse(self.socket, &error.into()),
            },
            Order::Stop => {
                self.stop()?;
                wire::send(self.socket, &Response::Done, None)
            }
            Order::Begin(tracing) => {
                wire::send(self.socket, &Response::Began { has_processes: self.confinement.begin(tracing) }, None)
            }
            Order::Trace { stop } => {
                if stop {
                    self.stop()?;
                }
                wire::send(self.socket, &Response::Traced(self.confinement.take_trace()), None)
            }
            Order::Reset => {
                self.stop()?;
                self.end_processes();
                match self.confinement.reset() {
                    Ok(()) if self.overran => refuse(self.socket, &anyhow!("the trial passed a limit")),
                    Ok(()) => wire::send(self.socket, &Response::Done, None),
                    Err(error) => refuse(self.socket, &error),
                }
            }
        }
    }

    fn run(&mut self, command: &Command, input: Vec<u8>) -> Result<()> {
        let (stdout, stdout_writer) = Capture::open()?;
        let (stderr, stderr_writer) =
            if command.merged { (Capture::default(), stdout_writer.try_clone()?) } else { Capture::open()? };
        let (stdin_reader, stdin) = if input.is_empty() {
            (Stdio::null(), None)
        } else {
            let (reader, writer) = io::pipe()?;
            capture::never_block(&writer)?;
            (reader.into(), Some((writer, input.into())))
        };
        let process = self.confinement.spawn(command, [stdin_reader, stdout_writer.into(), stderr_writer.into()])?;
        self.running = Some(Running { process, stdin, outputs: [stdout, stderr] });
        if !std::mem::replace(&mut self.has_children, true) {
            self.watchdog.wake();
        }
        Ok(())
    }

    fn listen(&mut self) -> io::Result<TcpListener> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        self.confinement.allow_port(listener.local_addr()?.port());
        Ok(listener)
    }

    fn stop(&mut self) -> io::Result<()> {
        self.passed_limit = None;
        if let Some(Running { process, .. }) = self.running {
            killpg(process, Signal::SIGTERM).ok();
            let deadline = Instant::now() + GRACE;
            while self.reap().is_none() && Instant::now() < deadline {
                self.move_bytes();
                thread::sleep(Duration::from_millis(2));
            }
        }
        if self.confinement.keeps_processes() {
            self.has_children = self.confinement.end_unkept();
        } else {
            self.end_processes();
        }
        self.finish(Exit::TimedOut)
    }

    fn end_processes(&mut self) {
        self.confinement.end_all(self.has_children);
        self.has_children = false;
        self.lingering.clear();
        self.lingering_bytes = 0;
    }

    /// Sends the running command's exit and output, if one is running.
    fn finish(&mut self, exit: Exit) -> io::Result<()> {
        let Some(running) = self.running.take() else { return Ok(()) };
        let [stdout, stderr] = running.outputs.map(|mut output| {
            output.read();
            self.lingering.extend(output.pipe.take());
            output.into_bytes()
        });
        self.socket.write_all(&wire::encode(&Response::Ended(exit), [&stdout, &stderr])?)
    }
}
