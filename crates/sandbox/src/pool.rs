//! What the cells of a run share: the keeper, idle supervisors and the pristine copy of each workspace.

use std::collections::HashMap;
use std::ffi::OsString;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, fs, io, process};

use anyhow::{Context, Result};
use tokio::sync::OnceCell;

use super::fs_rules::FsRules;
use super::limits::{self, Limits};
use super::toolchains::{self, HomeLink};
use super::wire::{self, Order, Setup, SpawnSupervisor, WorkerPaths};
use super::worker::Worker;
use super::workspace::Template;
use super::{Digest, Network, Policy, Program, SandboxKind, Workspace, blocking, helper, probe, program, scratch};

type LazyTemplate = Arc<OnceCell<Arc<Template>>>;

pub struct Pool {
    pub setup: Setup,
    home: Arc<[HomeLink]>,
    keeper: Mutex<Keeper>,
    idle: Mutex<Vec<Worker>>,
    templates: Mutex<HashMap<(Digest, PathBuf), LazyTemplate>>,
    folders_made: AtomicUsize,
    overlays_work: AtomicBool,
    _in_use: fs::File,
}

impl Pool {
    pub fn start(policy: &Policy) -> Result<Self> {
        let temporary = scratch::parent();
        let temporary = (temporary.canonicalize())
            .with_context(|| format!("cannot use {} for trials; set TMPDIR to another folder", temporary.display()))?;
        let run_id = format!("{:012x}", rand::random::<u64>() >> 16);
        let scratch = scratch::path(&temporary, &run_id);
        let suite = policy.suite.canonicalize().with_context(|| format!("cannot find {}", policy.suite.display()))?;
        let mut fs_rules = FsRules::for_policy(policy, &suite, &scratch)?;
        let home = toolchains::expose(&mut fs_rules, policy.network).into();
        let setup = Setup {
            canaries: probe::canaries(&fs_rules, &suite, &scratch, &run_id),
            env: environment(policy),
            shell: which::which("bash").unwrap_or_else(|_| "/bin/bash".into()),
            wrapper: with_absolute_program(&policy.wrapper, &suite).context("cannot use `[sandbox] wrapper`")?,
            network: policy.network,
            limits: Limits::for_scratch(&temporary)?,
            scratch,
            suite,
            fs_rules,
        };
        let keeper = Keeper::start(&setup).context("cannot start the sandbox's helper process")?;
        // The limit is raised after the keeper starts, so that trials keep the one that their programs expect.
        limits::allow_many_open_files();
        // The scratch folder is made after the keeper starts, since the keeper is what removes it.
        let in_use = scratch::create(&setup.scratch)
            .with_context(|| format!("cannot write in {}; set TMPDIR to another folder", temporary.display()))?;
        Ok(Self {
            setup,
            home,
            keeper: Mutex::new(keeper),
            idle: Mutex::default(),
            templates: Mutex::default(),
            folders_made: AtomicUsize::new(0),
            overlays_work: AtomicBool::new(true),
            _in_use: in_use,
        })
    }

    /// The workspace's pristine copy, made when it is first asked for.
    async fn template(&self, workspace: &Workspace) -> Result<Arc<Template>> {
        let once = Arc::clone(lock(&self.templates).entry(workspace.identity()).or_default());
        let make = || async {
            let (workspace, root) = (workspace.clone(), self.new_folder());
            blocking(move || Template::make(&workspace, root).map(Arc::new)).await
        };
        once.get_or_try_init(make).await.cloned()
    }

    /// A worker with fresh folders and this workspace.
    pub async fn take(&self, kind: SandboxKind, workspace: &Workspace) -> Result<Worker> {
        let template = self.template(workspace).await?;
        if kind == SandboxKind::Namespaces && template.is_large() && self.overlays_work.load(Ordering::Relaxed) {
            let overlay = Some(template.root.clone());
            match self.spawn(SpawnSupervisor { overlay, ..self.plain_spawn(kind) }, &template).await {
                Ok(worker) => return Ok(self.refreshed(worker, template).await?),
                // Some kernels and file systems refuse overlays, so a copy is used from now on.
                Err(_) => self.overlays_work.store(false, Ordering::Relaxed),
            }
        }
        if let Some(worker) = self.idle_worker(&template)
            && let Ok(worker) = self.refreshed(worker, Arc::clone(&template)).await
        {
            return Ok(worker);
        }
        let worker = self.spawn(self.plain_spawn(kind), &template).await?;
        self.refreshed(worker, template).await.context("cannot copy the workspace")
    }

    /// A worker that can read the program's files as well. It is never reused, since no trial may read those.
    pub async fn take_for(&self, kind: SandboxKind, program: &Program) -> Result<Worker> {
        let mut fs_rules = self.setup.fs_rules.clone();
        program.expose(&mut fs_rules);
        let template = self.template(&Workspace::empty()).await?;
        let spawn = SpawnSupervisor { fs_rules: Some(fs_rules), ..self.plain_spawn(kind) };
        Ok(self.refreshed(self.spawn(spawn, &template).await?, template).await?)
    }

    /// Prefers a worker that already holds the workspace, since mending a copy is quicker than making one.
    fn idle_worker(&self, template: &Arc<Template>) -> Option<Worker> {
        let mut idle = lock(&self.idle);
        let best = idle.iter().rposition(|worker| worker.files.workspace.is_of(template));
        let index = best.or(idle.len().checked_sub(1))?;
        Some(idle.remove(index))
    }

    async fn refreshed(&self, mut worker: Worker, template: Arc<Template>) -> io::Result<Worker> {
        let home = Arc::clone(&self.home);
        blocking(move || match worker.refresh(template, &home) {
            Ok(()) => Ok(worker),
            Err(error) => {
                worker.retire();
                Err(error)
            }
        })
        .await
    }

    fn plain_spawn(&self, kind: SandboxKind) -> SpawnSupervisor {
        SpawnSupervisor { kind, paths: WorkerPaths { base: self.new_folder() }, overlay: None, fs_rules: None }
    }

    async fn spawn(&self, spawn: SpawnSupervisor, template: &Arc<Template>) -> io::Result<Worker> {
        Worker::prepare(&spawn.paths)?;
        let (ours, theirs) = UnixStream::pair()?;
        wire::send(&lock(&self.keeper).socket, &spawn, Some(theirs.as_fd()))?;
        // macOS can lose a socket that is closed while it is on its way, so there it is held until the supervisor answers.
        let _on_its_way = Some(theirs).filter(|_| cfg!(target_os = "macos"));
        ours.set_nonblocking(true)?;
        Worker::connect(spawn, tokio::net::UnixStream::from_std(ours)?, template).await
    }

    /// Ends the trial's processes. The worker is kept for another trial only if every trace of this one can be removed.
    pub async fn give_back(&self, worker: Worker) {
        if worker.tell(&Order::Reset).await.is_ok() && worker.is_reusable() {
            lock(&self.idle).push(worker);
        } else {
            blocking(|| worker.retire()).await;
        }
    }

    pub fn dismiss_idle(&self) {
        lock(&self.idle).clear();
    }

    /// All names have the same length, so that every trial's paths cost the same number of tokens.
    fn new_folder(&self) -> PathBuf {
        self.setup.scratch.join(format!("{:06}", self.folders_made.fetch_add(1, Ordering::Relaxed)))
    }
}

/// Makes the path of the command's program absolute, since it will start in the workspace.
fn with_absolute_program(command: &[String], suite: &Path) -> Result<Vec<String>> {
    let mut command = command.to_vec();
    if let Some(name) = command.first_mut() {
        *name = program::find(name, suite)?.to_string_lossy().into_owned();
    }
    Ok(command)
}

/// The variables that every trial gets, beside `HOME` and `TMPDIR`.
fn environment(policy: &Policy) -> Vec<(OsString, OsString)> {
    let language = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let mut variables = vec![("PATH".into(), path), ("LANG".into(), language.into())];
    if policy.network != Network::All {
        // Cargo would otherwise fail on the network in every arm, even with all that it needs in its cache.
        variables.push(("CARGO_NET_OFFLINE".into(), "true".into()));
    }
    if nix::unistd::geteuid().is_root() {
        // As root, tar would restore each file's owner, which no trial may do.
        variables.push(("TAR_OPTIONS".into(), "--no-same-owner".into()));
    }
    variables.extend(policy.env.iter().filter_map(|name| Some((name.into(), env::var_os(name)?))));
    variables
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The helper that forks supervisors, and that cleans up when its socket closes for whatever reason.
struct Keeper {
    process: Child,
    socket: UnixStream,
}

impl Keeper {
    fn start(setup: &Setup) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let process = process::Command::new(env::current_exe()?)
            .arg0(helper::NAME)
            .env_clear()
            .env(helper::VARIABLE, "1")
            .current_dir("/")
            // It leaves the terminal's foreground group, so that Ctrl-C reaches dreamcheck alone.
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let keeper = Self { process, socket };
        wire::send(&keeper.socket, setup, None)?;
        Ok(keeper)
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.socket.shutdown(Shutdown::Both).ok();
        self.process.wait().ok();
    }
}
