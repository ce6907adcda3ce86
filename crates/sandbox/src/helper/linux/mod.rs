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
use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::{io, thread};

use anyhow::{Context, Result};
use nix::sys::prctl::set_no_new_privs;
use nix::unistd::{Pid, geteuid};

use self::broker::Broker;
use self::loopback::Loopback;
use self::notify::Syscall;
use self::privileges::Calls;
use self::tracer::Tracer;
use super::confinement::Reach;
use crate::pool::lock;
use crate::trace::{Trace, Tracing};
use crate::{Network, SandboxKind};

pub struct Launchers {
    kind: SandboxKind,
    threads: HashMap<Purpose, Launcher>,
    /// The ports that those threads were confined to.
    ports: Vec<u16>,
    /// Only Landlock needs one.
    loopback: OnceCell<Arc<Mutex<Loopback>>>,
    tracer: Arc<Tracer>,
    tracing: Tracing,
    /// The workspace, if it is an overlay.
    overlaid: Option<PathBuf>,
}

/// Which commands a launcher is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Purpose {
    with_suite: bool,
    traces_opens: bool,
}

impl Launchers {
    pub fn new(kind: SandboxKind, workspace: PathBuf, is_overlaid: bool) -> Self {
        Self {
            kind,
            threads: HashMap::new(),
            ports: Vec::new(),
            loopback: OnceCell::new(),
            overlaid: is_overlaid.then(|| workspace.clone()),
            tracer: Arc::new(Tracer::new(workspace)),
            tracing: Tracing::Unnoticeable,
        }
    }

    pub fn spawn(&mut self, mut command: Command, reach: &Reach, with_suite: bool) -> Result<Child> {
        let is_thorough = self.tracing == Tracing::Thorough;
        if is_thorough {
            command.envs([tracer::NOT_FOUND_HANDLER]);
        } else if !SandboxKind::BUILT_IN.contains(&self.kind) {
            return Ok(command.spawn()?);
        }
        if self.kind == SandboxKind::Landlock && self.ports != reach.ports {
            (self.threads, self.ports) = (HashMap::new(), reach.ports.clone());
        }
        let purpose = Purpose { with_suite, traces_opens: is_thorough && !with_suite };
        if !self.threads.contains_key(&purpose) {
            self.threads.insert(purpose, self.start(purpose, reach)?);
        }
        self.tracer.expect(&command);
        if purpose.traces_opens {
            self.tracer.expect_opens();
        }
        let launcher = &self.threads[&purpose];
        launcher.commands.send(command).ok().context("the launcher has gone")?;
        Ok(launcher.children.recv()??)
    }

    pub fn take_trace(&self) -> Trace {
        self.tracer.take()
    }

    pub fn begin(&mut self, tracing: Tracing, kept: &[Pid]) {
        self.tracer.start_afresh(kept);
        self.tracing = tracing;
    }

    pub fn forget_trial(&mut self) {
        self.begin(Tracing::Unnoticeable, &[]);
        self.loopback.get().inspect(|loopback| lock(loopback).forget());
    }

    fn start(&self, purpose: Purpose, reach: &Reach) -> Result<Launcher> {
        let mut calls = match self.kind {
            SandboxKind::Landlock => Broker::calls()?,
            _ => self.overlaid.iter().flat_map(|_| overlay::CALLS).map(|&call| (call, Vec::new())).collect(),
        };
        Tracer::add_calls(&mut calls, purpose.traces_opens)?;
        if self.kind == SandboxKind::Landlock {
            self.under_landlock(purpose, reach, calls)
        } else {
            self.traced(purpose, calls)
        }
    }

    fn under_landlock(&self, purpose: Purpose, reach: &Reach, calls: Calls) -> Result<Launcher> {
        let broker = Broker {
            fs_rules: reach.fs_rules(purpose.with_suite),
            trial: reach.trial.clone(),
            ports: (reach.setup.network != Network::All).then(|| reach.ports.clone()),
            loopback: Arc::clone(self.loopback.get_or_init(Arc::default)),
            tracer: Arc::clone(&self.tracer),
        };
        let confine = landlock::prepare(&broker)?;
        let (launcher, listener) = Launcher::start(|| confine().and_then(|()| notify::intercept(calls)))?;
        notify::serve(listener, move |call| broker.decide(call))?;
        Ok(launcher)
    }

    /// A user other than root must give up new privileges in order to trace. A wrapper keeps them, since container
    /// programs need them. Where calls cannot be intercepted, commands go untraced.
    fn traced(&self, purpose: Purpose, calls: Calls) -> Result<Launcher> {
        let kind = self.kind;
        let (launcher, listener) = Launcher::start(move || {
            if kind == SandboxKind::Namespaces && purpose.with_suite {
                namespaces::uncover_suite()?;
            } else if kind == SandboxKind::None && !geteuid().is_root() {
                set_no_new_privs()?;
            }
            Ok(notify::intercept(calls).ok())
        })?;
        let (tracer, overlaid) = (Arc::clone(&self.tracer), self.overlaid.clone());
        let decide = move |call: &Syscall| {
            tracer.record(call);
            let renamed_in = overlaid.as_ref().filter(|_| overlay::CALLS.contains(&call.number));
            renamed_in.map_or(Ok(()), |workspace| overlay::before_rename(call, workspace))
        };
        listener.map_or(Ok(()), |listener| notify::serve(listener, decide))?;
        Ok(launcher)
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
