//! Runs programs in fresh, confined folders. It is the only part of dreamcheck that starts or stops a process.
//!
//! A [`Sandbox`] is started once and opens a [`Cell`] for each trial. One small helper process, the keeper, forks a
//! supervisor for each cell that is open at once. A supervisor confines itself once and then serves trial after trial,
//! so a command costs no more than starting it would anywhere else.

mod area;
mod cell;
mod cell_files;
mod command;
mod digest;
mod editable;
mod file;
mod fs_rules;
pub mod git;
mod helper;
mod limits;
mod pool;
mod probe;
mod program;
mod scratch;
mod shebang;
#[cfg(test)]
mod tests;
mod times;
mod toolchains;
mod trace;
mod tree;
mod version;
mod wire;
mod worker;
mod workspace;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use derive_more::Display;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use tokio::task::JoinError;

pub use self::area::Area;
pub use self::cell::Cell;
pub use self::cell_files::CellFiles;
pub use self::command::{Command, Exit, Output, with_last_words};
pub use self::digest::Digest;
pub use self::file::{FileData, FileKind};
pub use self::helper::init;
use self::pool::Pool;
pub use self::program::Program;
pub use self::shebang::Shebang;
pub use self::trace::{Exec, Open, Trace, Tracing};
pub use self::version::version_of;
pub use self::workspace::{ChangeKind, Changes, FileChange, LeaveOut, Workspace};

/// Names the one built-in kind to try, in place of the strongest.
const KIND_VARIABLE: &str = "DREAMCHECK_SANDBOX";

/// What a trial may connect to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    /// Nothing.
    None,
    /// Its model, through the gateway.
    #[default]
    Gateway,
    /// Whatever the user can.
    All,
}

/// What the trials of a run may and may not reach.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub network: Network,
    /// More files and folders to read.
    pub read: Vec<PathBuf>,
    /// More files and folders to read and write.
    pub write: Vec<PathBuf>,
    /// Names of the variables to pass in.
    pub env: Vec<String>,
    /// A command that confines each program, in place of the built-in sandbox.
    pub wrapper: Vec<String>,
    pub suite: PathBuf,
    /// The run folder, notes and sessions. They stay hidden even inside a folder that can be read.
    pub hidden: Vec<PathBuf>,
    /// The agent's commands. Every trial can read the files that they name.
    pub programs: Vec<Program>,
    /// For `--no-sandbox`.
    pub unconfined: bool,
}

impl Policy {
    /// The kinds to try, strongest first.
    fn kinds(&self) -> Result<Vec<SandboxKind>> {
        if !self.wrapper.is_empty() {
            return Ok(vec![SandboxKind::Wrapper]);
        }
        if self.unconfined {
            return Ok(vec![SandboxKind::None]);
        }
        let Some(name) = env::var(KIND_VARIABLE).ok().filter(|name| !name.is_empty()) else {
            return Ok(SandboxKind::BUILT_IN.to_vec());
        };
        let known = SandboxKind::BUILT_IN.iter().join(", ");
        let kind = SandboxKind::BUILT_IN.iter().find(|kind| kind.to_string() == name);
        Ok(vec![*kind.with_context(|| format!("{KIND_VARIABLE} is `{name}`; unset it or use one of: {known}"))?])
    }
}

/// How trials are confined.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, Serialize, Deserialize)]
#[display(rename_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum SandboxKind {
    Namespaces,
    Landlock,
    Seatbelt,
    Wrapper,
    #[default]
    None,
}

impl SandboxKind {
    const BUILT_IN: &[Self] =
        if cfg!(target_os = "linux") { &[Self::Namespaces, Self::Landlock] } else { &[Self::Seatbelt] };
}

/// Opens cells. When the last clone and the last cell are dropped, or this process dies, every process that was
/// started ends and the scratch folder goes.
#[derive(Clone)]
pub struct Sandbox {
    kind: SandboxKind,
    pool: Arc<Pool>,
}

impl Sandbox {
    /// Picks the strongest kind that this system allows and that the probe cannot get out of.
    pub async fn start(policy: Policy) -> Result<Self> {
        helper::ensure_initialised()?;
        let kinds = policy.kinds()?;
        let pool = Arc::new(Pool::start(&policy)?);
        let mut refusals = String::new();
        for kind in kinds {
            let sandbox = Self { kind, pool: Arc::clone(&pool) };
            let probed = if policy.unconfined { Ok(()) } else { probe::try_to_get_out(&sandbox).await };
            // The probe's supervisors are not reused: each hides only the folders that existed when it started.
            pool.dismiss_idle();
            match probed {
                Ok(()) => return Ok(sandbox),
                Err(error) => refusals += &format!("\n  {kind}: {error:#}"),
            }
        }
        let remedy = if policy.wrapper.is_empty() { "Name a container command in" } else { "Mend the command in" };
        bail!(
            "trials cannot be sandboxed here:{refusals}\n{remedy} `[sandbox] wrapper`, or pass --no-sandbox to run them unconfined."
        )
    }

    pub fn kind(&self) -> SandboxKind {
        self.kind
    }

    /// A folder for this run's temporary files, which no trial can read.
    pub fn scratch(&self) -> &Path {
        &self.pool.setup.scratch
    }

    /// Whether the scratch folder's disk is so full that writes in a cell may fail.
    pub fn is_out_of_space(&self) -> bool {
        limits::free_bytes(self.scratch()).is_some_and(|free| free < limits::MIB)
    }

    /// A fresh cell that holds its own copy of the workspace.
    pub async fn open(&self, workspace: &Workspace) -> Result<Cell> {
        let worker = self.pool.take(self.kind, workspace).await?;
        Ok(Cell::new(worker, Arc::clone(&self.pool)))
    }

    /// A fresh cell for a program that is not among the policy's, such as a review. Its files, which may hold the
    /// answers, can be read in this cell alone.
    pub async fn open_for(&self, program: &Program) -> Result<Cell> {
        let worker = self.pool.take_for(self.kind, program).await?;
        Ok(Cell::new(worker, Arc::clone(&self.pool)))
    }
}

/// Runs a walk, a hash or a parse off the runtime's threads, where it would delay every other trial.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    // At most this many run at once, because each thread keeps its memory.
    static THREADS: Semaphore = Semaphore::const_new(8);
    let permit = THREADS.acquire().await;
    let work = move || {
        let _permit = permit;
        work()
    };
    match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future.
        Err(Err(_)) => std::future::pending().await,
    }
}
