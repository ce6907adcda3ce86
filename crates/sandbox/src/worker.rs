//! dreamcheck's end of one supervisor: the socket to it, and the folders that its trials use in turn.

use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, future, io};

use itertools::Itertools;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::sync::Mutex;

use super::toolchains::HomeLink;
use super::tree::{self, Stamp};
use super::wire::{self, Frame, Inbox, Order, Response, SpawnSupervisor, WorkerPaths};
use super::workspace::{Template, WorkingCopy};
use super::{Area, CellFiles, SandboxKind};

/// Every area but the workspace and the temporary one.
const AREAS: [Area; 4] = [Area::Notes, Area::Sessions, Area::Home, Area::Exchange];
const TEMPORARY: [&str; 2] = [WorkerPaths::TMP, WorkerPaths::SHARED_MEMORY];
/// A trial's home gives git a name, since it could not commit without one.
const GIT_SETTINGS: &str = ".gitconfig";
const GIT_IDENTITY: &str = "[user]\n\tname = Developer\n\temail = developer@example.com\n";

pub struct Worker {
    pub files: Arc<CellFiles>,
    connection: Mutex<Connection>,
    /// Keeps the path to an overlaid workspace valid.
    _overlay: Option<OwnedFd>,
    single_use: bool,
    /// The stamp that each folder but the workspace had when it was fresh, by its path within the trial's folder.
    fresh: Vec<(PathBuf, Option<Stamp>)>,
    fresh_trial: Option<Stamp>,
}

impl Worker {
    /// Makes the folders that a supervisor expects to find.
    pub fn prepare(paths: &WorkerPaths) -> io::Result<()> {
        fs::create_dir(&paths.base)?;
        fs::create_dir(paths.trial())?;
        fs::create_dir(paths.trial().join(Area::Workspace.name()))?;
        TEMPORARY.iter().try_for_each(|name| fs::create_dir(paths.trial().join(name)))
    }

    /// Waits until the supervisor on the other end of `socket` is confined.
    pub async fn connect(spawn: SpawnSupervisor, socket: UnixStream, template: &Arc<Template>) -> io::Result<Self> {
        let single_use = spawn.overlay.is_some() || spawn.fs_rules.is_some();
        let SpawnSupervisor { kind, paths, .. } = spawn;
        let mut connection = Connection { socket, inbox: Inbox::default(), outbox: io::Cursor::default(), owed: 1 };
        let overlay = accepted(connection.next_response().await?)?.descriptor;
        let workspace = match &overlay {
            Some(merged) => WorkingCopy::overlaid(tree::through(merged.as_fd()), paths.upper(), Arc::clone(template)),
            None => WorkingCopy::new(paths.trial().join(Area::Workspace.name()), Arc::clone(template)),
        };
        Ok(Self {
            files: Arc::new(CellFiles { kind, paths, workspace }),
            connection: Mutex::new(connection),
            _overlay: overlay,
            single_use,
            fresh: Vec::new(),
            fresh_trial: None,
        })
    }

    /// Whether its folders are gone. No trial can remove them, so the cause is outside, such as a cleaner of `/tmp`.
    pub fn is_lost(&self) -> bool {
        !self.files.paths.base.exists()
    }

    /// Sends an order and waits for its response, stopping the cell's processes if `until` comes first.
    pub async fn ask(
        &self,
        order: &Order,
        stdin: &[u8],
        until: impl Future<Output = ()>,
    ) -> io::Result<Frame<Response>> {
        let mut connection = self.connection.lock().await;
        connection.catch_up().await?;
        connection.post(order, stdin)?;
        tokio::select! {
            biased;
            response = connection.next_response() => return accepted(response?),
            () = until => connection.post(&Order::Stop, &[])?,
        }
        let response = connection.next_response().await?;
        connection.next_response().await?;
        accepted(response)
    }

    pub async fn tell(&self, order: &Order) -> io::Result<Frame<Response>> {
        self.ask(order, &[], future::pending()).await
    }

    /// Whether the next trial can have this worker. Mounted folders must be untouched, since they cannot be made anew.
    pub fn is_reusable(&self) -> bool {
        let trial = self.files.paths.trial();
        let mounted = |path| self.files.kind == SandboxKind::Namespaces && TEMPORARY.map(Path::new).contains(&path);
        !self.single_use
            && Stamp::at(&trial) == self.fresh_trial
            && self.fresh.iter().all(|(path, stamp)| !mounted(path.as_path()) || Stamp::at(&trial.join(path)) == *stamp)
    }

    /// Resets the folders for the next trial. One whose stamp is unchanged is skipped, so it costs only a `stat`.
    pub fn refresh(&mut self, template: Arc<Template>, home: &[HomeLink]) -> io::Result<()> {
        // This fails while blocking work from the last trial still holds the files, as it could reach the next trial's.
        let files = Arc::get_mut(&mut self.files).ok_or(io::ErrorKind::ResourceBusy)?;
        files.workspace.refresh(template)?;
        let trial = self.files.paths.trial();
        if self.fresh.is_empty() {
            for name in TEMPORARY {
                self.remember(name.as_ref())?;
            }
            self.fresh.extend(AREAS.map(|area| (area.name().into(), None)));
        }
        let stale = self.fresh.iter().filter(|(path, stamp)| stamp.is_none() || Stamp::at(&trial.join(path)) != *stamp);
        let top_folders = stale.map(|(path, _)| path.iter().take(1).collect::<PathBuf>());
        for name in top_folders.sorted().dedup() {
            self.fresh.retain(|(path, _)| !path.starts_with(&name));
            tree::make_empty(&trial.join(&name))?;
            if name == Path::new(Area::Home.name()) {
                self.furnish_home(home)?;
            }
            self.remember(&name)?;
        }
        tree::reset_time(&trial)?;
        self.fresh_trial = Stamp::at(&trial);
        Ok(())
    }

    fn furnish_home(&mut self, links: &[HomeLink]) -> io::Result<()> {
        let home = self.files.folder(Area::Home).outside;
        fs::write(home.join(GIT_SETTINGS), GIT_IDENTITY)?;
        let mut made = vec![Path::new(GIT_SETTINGS)];
        for link in links {
            let parent = link.name.parent().unwrap_or(Path::new(""));
            fs::create_dir_all(home.join(parent))?;
            std::os::unix::fs::symlink(&link.target, home.join(&link.name))?;
            made.extend(parent.ancestors().filter(|folder| folder.file_name().is_some()));
        }
        made.into_iter().unique().try_for_each(|path| self.remember(&Path::new(Area::Home.name()).join(path)))
    }

    fn remember(&mut self, folder: &Path) -> io::Result<()> {
        let path = self.files.paths.trial().join(folder);
        tree::reset_time(&path)?;
        self.fresh.push((folder.to_owned(), Stamp::at(&path)));
        Ok(())
    }

    /// Lets the supervisor go and removes the folders. What cannot be removed now goes with the scratch folder.
    pub fn retire(self) {
        let base = self.files.paths.base.clone();
        drop(self);
        tree::remove(&base).ok();
    }

    /// Ends the processes and retires the worker without waiting for either.
    pub fn abandon(self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                self.tell(&Order::Reset).await.ok();
                super::blocking(|| self.retire()).await
            });
        }
    }
}

fn accepted(frame: Frame<Response>) -> io::Result<Frame<Response>> {
    match frame.message {
        Response::Failed(reason) => Err(io::Error::other(reason)),
        _ => Ok(frame),
    }
}

/// The socket to a supervisor. It is cancel-safe, because all of its state is in its fields.
struct Connection {
    socket: UnixStream,
    inbox: Inbox,
    outbox: io::Cursor<Vec<u8>>,
    /// How many responses are still to come.
    owed: usize,
}

impl Connection {
    fn post(&mut self, order: &Order, stdin: &[u8]) -> io::Result<()> {
        self.outbox.get_mut().extend(wire::encode(order, [stdin, &[]])?);
        self.owed += 1;
        Ok(())
    }

    async fn next_response(&mut self) -> io::Result<Frame<Response>> {
        self.socket.write_all_buf(&mut self.outbox).await?;
        self.outbox = io::Cursor::default();
        loop {
            if let Some(frame) = self.inbox.take()? {
                self.owed -= 1;
                return Ok(frame);
            }
            self.socket.async_io(Interest::READABLE, || self.inbox.fill(&self.socket)).await?;
        }
    }

    /// Ends the command of a caller that was dropped, and passes over the responses that it never read.
    async fn catch_up(&mut self) -> io::Result<()> {
        if self.owed > 0 {
            self.post(&Order::Stop, &[])?;
        }
        while self.owed > 0 {
            self.next_response().await?;
        }
        Ok(())
    }
}
