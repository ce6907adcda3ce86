//! Confinement on Linux.
//!
//! Landlock, seccomp, capabilities and mount namespaces all belong to a thread, and pass to what it starts. So a
//! supervisor keeps one confined thread for agents and one for checks, and starts each command from one of those with
//! a plain `posix_spawn`: no command pays for being confined.

mod broker;
mod landlock;
mod mounts;
pub mod namespaces;
mod privileges;

use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::{io, thread};

use anyhow::{Context, Result};

use self::broker::Broker;
use super::confinement::Reach;
use crate::{Network, SandboxKind};

#[derive(Default)]
pub struct Launchers {
    /// The launcher for commands that cannot read the suite, then the one for those that can.
    threads: [Option<Launcher>; 2],
    /// The ports that those threads were confined to.
    ports: Vec<u16>,
}

impl Launchers {
    pub fn spawn(&mut self, mut command: Command, kind: SandboxKind, reach: &Reach, with_suite: bool) -> Result<Child> {
        if kind == SandboxKind::Namespaces && !with_suite {
            return Ok(command.spawn()?);
        }
        if kind == SandboxKind::Landlock && self.ports != reach.ports {
            *self = Self { ports: reach.ports.clone(), ..Self::default() };
        }
        let launcher = match &mut self.threads[usize::from(with_suite)] {
            Some(launcher) => launcher,
            vacant if kind == SandboxKind::Namespaces => vacant.insert(Launcher::start(namespaces::uncover_suite)?.0),
            vacant => vacant.insert(Launcher::under_landlock(reach, with_suite)?),
        };
        launcher.commands.send(command).ok().context("the launcher has gone")?;
        Ok(launcher.children.recv()??)
    }
}

/// A confined thread, which ends when this is dropped.
struct Launcher {
    commands: Sender<Command>,
    children: Receiver<io::Result<Child>>,
}

impl Launcher {
    fn under_landlock(reach: &Reach, with_suite: bool) -> Result<Self> {
        let fs_rules = reach.fs_rules(with_suite);
        let ports = if reach.setup.network == Network::All { None } else { Some(reach.ports.clone()) };
        let broker = Broker { fs_rules, trial: reach.trial.clone(), ports };
        let confine = landlock::prepare(&broker)?;
        let (launcher, listener) = Self::start(|| confine().and_then(|()| broker::intercept()))?;
        thread::Builder::new().spawn(move || broker.serve(&listener))?;
        Ok(launcher)
    }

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
