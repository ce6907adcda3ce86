//! Starts a command under whichever kind of sandbox the run uses.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

#[cfg(target_os = "linux")]
use super::linux;
use super::{processes, seatbelt, wrapper};
use crate::fs_rules::FsRules;
use crate::trace::{Trace, Tracing};
use crate::wire::{Setup, SpawnSupervisor, WorkerPaths};
use crate::{Area, Command, SandboxKind};

/// Where checks find the suite when they have a mount namespace.
pub const FIXED_SUITE: &str = "/suite";

/// What one command may reach.
pub struct Reach<'a> {
    pub setup: &'a Setup,
    /// The trial's own folder, as it sees it.
    pub trial: PathBuf,
    /// The gateway's loopback ports.
    pub ports: Vec<u16>,
}

impl Reach<'_> {
    pub fn fs_rules(&self, with_suite: bool) -> FsRules {
        if with_suite { self.setup.fs_rules.with_suite(&self.setup.suite) } else { self.setup.fs_rules.clone() }
    }
}

pub struct Confinement<'a> {
    kind: SandboxKind,
    reach: Reach<'a>,
    /// The process group of each command since the last kill.
    groups: Vec<Pid>,
    /// The process groups that the setup left running. They end only with the trial.
    kept: Vec<Pid>,
    #[cfg(target_os = "linux")]
    launchers: linux::Launchers,
}

impl<'a> Confinement<'a> {
    /// Confines this process as far as its kind does that once. An overlaid workspace is returned, open.
    pub fn enter(setup: &'a Setup, spawn: &SpawnSupervisor) -> Result<(Self, Option<File>)> {
        let overlay = match spawn.kind {
            #[cfg(target_os = "linux")]
            SandboxKind::Namespaces => linux::namespaces::enter(setup, spawn)?,
            _ => None,
        };
        let confinement = Self {
            kind: spawn.kind,
            reach: Reach { setup, trial: spawn.paths.inside(spawn.kind), ports: Vec::new() },
            groups: Vec::new(),
            kept: Vec::new(),
            #[cfg(target_os = "linux")]
            launchers: linux::Launchers::new(
                spawn.kind,
                spawn.paths.inside(spawn.kind).join(Area::Workspace.name()),
                overlay.is_some(),
            ),
        };
        Ok((confinement, overlay))
    }

    pub fn spawn(&mut self, command: &Command, [stdin, stdout, stderr]: [Stdio; 3]) -> Result<Pid> {
        let environment = self.environment(command);
        let argv = self.argv(command, &environment);
        let workspace = self.reach.trial.join(Area::Workspace.name());
        // A removed workspace is made again, because the checks must still start in order to fail the trial.
        let folder =
            if workspace.is_dir() || fs::create_dir(&workspace).is_ok() { &workspace } else { &self.reach.trial };
        let mut process = process::Command::new(&argv[0]);
        process.args(&argv[1..]).env_clear().envs(environment).current_dir(folder).process_group(0);
        process.stdin(stdin).stdout(stdout).stderr(stderr);
        if command.script.is_some() && argv[0] == self.reach.setup.shell {
            process.arg0("bash");
        }
        #[cfg(target_os = "linux")]
        let child = self.launchers.spawn(process, &self.reach, command.with_suite);
        #[cfg(not(target_os = "linux"))]
        let child = process.spawn();
        let child = child.with_context(|| format!("cannot start {}", Path::new(&argv[0]).display()))?;
        let process = Pid::from_raw(child.id().cast_signed());
        self.groups.push(process);
        Ok(process)
    }

    fn environment(&self, command: &Command) -> Vec<(OsString, OsString)> {
        let Reach { setup, trial, .. } = &self.reach;
        let (temporary, suite) = match self.kind {
            SandboxKind::Namespaces => ("/tmp".into(), FIXED_SUITE.into()),
            _ => (trial.join(WorkerPaths::TMP), setup.suite.clone()),
        };
        // zsh, and the stubs behind Apple's git and cc, do not go by TMPDIR.
        let xcrun = cfg!(target_os = "macos").then(|| ("xcrun_db", temporary.join("xcrun_db")));
        let aside = xcrun
            .into_iter()
            .chain((self.kind != SandboxKind::Namespaces).then(|| ("TMPPREFIX", temporary.join("zsh"))));
        let own = [("HOME", trial.join(Area::Home.name())), ("TMPDIR", temporary)].into_iter().chain(aside);
        let suite = if command.with_suite { Some(("DREAMCHECK_SUITE", suite)) } else { None };
        let own = own.chain(suite).map(|(name, path)| (name.into(), path.into()));
        own.chain(setup.env.iter().chain(&command.env).cloned()).collect()
    }

    fn argv(&self, command: &Command, environment: &[(OsString, OsString)]) -> Vec<OsString> {
        let mut argv = match self.kind {
            SandboxKind::Wrapper => wrapper::prefix(&self.reach, command.with_suite, environment),
            SandboxKind::Seatbelt => seatbelt::prefix(&self.reach, command.with_suite),
            _ => Vec::new(),
        };
        if let Some(script) = &command.script {
            // A container has its own bash.
            let shell =
                if self.kind == SandboxKind::Wrapper { "bash".as_ref() } else { self.reach.setup.shell.as_os_str() };
            argv.extend([shell, "-c".as_ref(), "--".as_ref(), script.as_ref(), "bash".as_ref()].map(OsString::from));
        }
        argv.extend_from_slice(&command.argv);
        argv
    }

    /// Lets commands that start from now on connect to a loopback port.
    pub fn allow_port(&mut self, port: u16) {
        self.reach.ports.push(port);
    }

    /// Ends the setup: its process groups are kept, and the trace starts afresh. Says whether any process is left in them.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn begin(&mut self, tracing: Tracing) -> bool {
        let mut own = std::mem::take(&mut self.groups);
        own.retain(|&group| cfg!(target_os = "macos") && killpg(group, None).is_ok());
        self.kept = [own, processes::groups()].concat();
        #[cfg(target_os = "linux")]
        self.launchers.begin(tracing, &self.kept);
        self.keeps_processes()
    }

    pub fn keeps_processes(&self) -> bool {
        !self.kept.is_empty()
    }

    pub fn take_trace(&self) -> Trace {
        #[cfg(target_os = "linux")]
        return self.launchers.take_trace();
        #[cfg(not(target_os = "linux"))]
        Trace::default()
    }

    /// Ends every process but the setup's, and says whether any child is left.
    pub fn end_unkept(&mut self) -> bool {
        // On macOS the system adopts orphans, so only their process group still ties them to the trial.
        for group in self.groups.drain(..).filter(|_| cfg!(target_os = "macos")) {
            killpg(group, Signal::SIGKILL).ok();
        }
        processes::end_all_but(&self.kept)
    }

    /// A whole namespace is killed with one call, so that no fork can outrun the kill.
    pub fn end_all(&mut self, has_children: bool) {
        // In a PID namespace of which this is the first process, "every process" is the trial's and no other.
        if has_children && self.kind == SandboxKind::Namespaces && Pid::this().as_raw() == 1 {
            nix::sys::signal::kill(Pid::from_raw(-1), Signal::SIGKILL).ok();
        }
        self.groups.append(&mut self.kept);
        self.end_unkept();
    }

    /// Forgets the trial; fails if it has left something that cannot be removed.
    pub fn reset(&mut self) -> Result<()> {
        self.reach.ports.clear();
        #[cfg(target_os = "linux")]
        self.launchers.forget_trial();
        match self.kind {
            #[cfg(target_os = "linux")]
            SandboxKind::Namespaces => linux::namespaces::ensure_nothing_shared(),
            _ => Ok(()),
        }
    }
}
