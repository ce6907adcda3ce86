//! Confinement on Linux.
//!
//! Landlock, seccomp, capabilities and mount namespaces all belong to a thread, and pass to what it starts. So a
//! supervisor keeps one confined thread for agents and one for checks, and starts each command from one of those with
//! a plain `posix_spawn`: no command pays for being confined.

mod broker;
mod landlock;
mod loopback;
mod mounts;
pub mod namespaces;
mod notify;
mod overlay;
mod privileges;
mod tracer;

use std::cell::OnceCell;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::{io, thread};

use anyhow::{Context, Result};
use nix::sys::prctl::set_no_new_privs;
use nix::unistd::Pid;

use self::broker::Broker;
use self::loopback::Loopback;
use self::tracer::Tracer;
use super::confinement::Reach;
use crate::pool::lock;
use crate::trace::{Trace, Tracing};
use crate::{Network, SandboxKind};

#[derive(Default)]
pub struct Launchers {
    /// The launcher for commands that cannot read the suite, then the one for those that can.
    threads: [Option<Launcher>; 2],
    /// The ports that those threads were confined to.
    ports: Vec<u16>,
    /// Only Landlock needs one.
    loopback: OnceCell<Arc<Mutex<Loopback>>>,
    tracer: Arc<Tracer>,
    /// Whether to trace even where a program could notice it.
    is_thorough: bool,
}

impl Launchers {
    /// Traces all that this thread starts from now on, and lets the folders of an overlaid `workspace` be renamed.
    pub fn supervise_namespace(&self, workspace: Option<PathBuf>) -> Result<()> {
        let server = self.trace(workspace.clone())?;
        let renames = workspace.iter().flat_map(|_| overlay::CALLS);
        match notify::intercept(renames.chain(&[tracer::CALL]).map(|&call| (call, Vec::new())).collect()) {
            Ok(listener) => Ok(server.send(listener)?),
            // A system that cannot supervise calls runs untraced, and copies its workspaces.
            Err(error) => workspace.map_or(Ok(()), |_| Err(error)),
        }
    }

    pub fn spawn(&mut self, mut command: Command, kind: SandboxKind, reach: &Reach, with_suite: bool) -> Result<Child> {
        if self.is_thorough {
            command.envs([tracer::NOT_FOUND_HANDLER]);
        }
        self.tracer.expect(&command);
        let needs_launcher = match kind {
            SandboxKind::Namespaces => with_suite,
            SandboxKind::Landlock => true,
            _ => self.is_thorough,
        };
        if !needs_launcher {
            return Ok(command.spawn()?);
        }
        if kind == SandboxKind::Landlock && self.ports != reach.ports {
            (self.threads, self.ports) = (Default::default(), reach.ports.clone());
        }
        let launcher = match self.threads[usize::from(with_suite)].take() {
            Some(launcher) => launcher,
            None if kind == SandboxKind::Namespaces => Launcher::start(namespaces::uncover_suite)?.0,
            None if kind == SandboxKind::Landlock => self.under_landlock(reach, with_suite)?,
            None => self.only_traced(kind)?,
        };
        let launcher = self.threads[usize::from(with_suite)].insert(launcher);
        launcher.commands.send(command).ok().context("the launcher has gone")?;
        Ok(launcher.children.recv()??)
    }

    pub fn take_trace(&self) -> Trace {
        self.tracer.take()
    }

    pub fn begin(&mut self, tracing: Tracing, kept: &[Pid]) {
        self.tracer.start_afresh(kept);
        self.is_thorough = tracing == Tracing::Thorough;
    }

    pub fn forget_trial(&mut self) {
        self.begin(Tracing::Unnoticeable, &[]);
        self.loopback.get().inspect(|loopback| lock(loopback).forget());
    }

    fn under_landlock(&self, reach: &Reach, with_suite: bool) -> Result<Launcher> {
        let broker = Broker {
            fs_rules: reach.fs_rules(with_suite),
            trial: reach.trial.clone(),
            ports: (reach.setup.network != Network::All).then(|| reach.ports.clone()),
            loopback: Arc::clone(self.loopback.get_or_init(Arc::default)),
            tracer: Arc::clone(&self.tracer),
        };
        let confine = landlock::prepare(&broker)?;
        let (launcher, listener) = Launcher::start(|| confine().and_then(|()| notify::intercept(Broker::calls()?)))?;
        notify::serve(move |call| broker.decide(call))?.send(listener)?;
        Ok(launcher)
    }

    /// A user other than root must give up new privileges in order to trace. A wrapper keeps them, since container
    /// programs need them, and then goes untraced.
    fn only_traced(&self, kind: SandboxKind) -> Result<Launcher> {
        let intercept = || notify::intercept([(tracer::CALL, Vec::new())].into()).ok();
        let unprivileged = move || (kind == SandboxKind::None && set_no_new_privs().is_ok()).then(intercept)?;
        let (launcher, listener) = Launcher::start(move || Ok(intercept().or_else(unprivileged)))?;
        if let Some(listener) = listener {
            self.trace(None)?.send(listener)?;
        }
        Ok(launcher)
    }

    fn trace(&self, overlaid: Option<PathBuf>) -> io::Result<Sender<OwnedFd>> {
        let tracer = Arc::clone(&self.tracer);
        notify::serve(move |call| {
            match &overlaid {
                Some(workspace) if call.number != tracer::CALL => overlay::before_rename(call, workspace)?,
                _ => tracer.record(call),
            }
            Ok(())
        })
    }
}

/// A confined thread, which ends when this is dropped.
struct Launcher {
    commands: Sender<Command>,
    children: Receiver<io::Result<Child>>,
}

impl Launcher {
    fn start<T: Send + 'static>(confine: impl FnOnce() -> Result<T> + Send + 'static) -> Result<(Self, T)> {
        let (commands, to_start) = channel::<Command>();
        let (started, children) = channel();
        let (report, confined) = channel();
        thread::Builder::new().spawn(move || {
            report.send(confine()).ok();
            for mut command in to_start {
                let child = command.spawn();
                // The command is dropped before the answer is sent, because it holds the writing ends of the pipes.
                drop(command);
                started.send(child).ok();
            }
        })?;
        Ok((Self { commands, children }, confined.recv()??))
    }
}
