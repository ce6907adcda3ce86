//! dreamcheck's end of one supervisor: the socket to it, and the folders that its trials use in turn.

use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, future, io};

use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::sync::Mutex;

use super::area::Folder;
use super::toolchains::HomeLink;
use super::tree::{self, FILE_TIME, Stamp};
use super::wire::{self, Frame, Hire, Inbox, Layout, Reply, Request};
use super::workspace::{Template, WorkingCopy};
use super::{Area, Kind};

const AREAS: [Area; 4] = [Area::Notes, Area::Sessions, Area::Home, Area::Exchange];

pub struct Slot {
    kind: Kind,
    layout: Layout,
    link: Mutex<Link>,
    workspace: WorkingCopy,
    /// Keeps the path to an overlaid workspace valid.
    _overlay: Option<OwnedFd>,
    single_use: bool,
    /// Each folder but the workspace as it was when fresh, relative to the trial's folder.
    fresh: Vec<(PathBuf, Option<Stamp>)>,
    fresh_trial: Option<Stamp>,
}

impl Slot {
    /// Makes the folders that a supervisor expects to find.
    pub fn prepare(layout: &Layout) -> io::Result<()> {
        fs::create_dir(&layout.base)?;
        fs::create_dir(layout.trial())?;
        [Area::Workspace.name(), Layout::TMP, Layout::SHARED_MEMORY]
            .iter()
            .try_for_each(|name| fs::create_dir(layout.trial().join(name)))
    }

    /// Waits until the supervisor on the other end of `socket` is confined.
    pub async fn connect(hire: Hire, socket: UnixStream, template: &Arc<Template>) -> io::Result<Self> {
        let single_use = hire.overlay.is_some() || hire.view.is_some();
        let Hire { kind, layout, .. } = hire;
        let mut link = Link { socket, inbox: Inbox::default(), outbox: io::Cursor::default(), owed: 1 };
        let overlay = accepted(link.next_reply().await?)?.descriptor;
        let workspace = match &overlay {
            Some(merged) => WorkingCopy::overlaid(tree::through(merged.as_fd()), layout.upper(), Arc::clone(template)),
            None => WorkingCopy::new(layout.trial().join(Area::Workspace.name()), Arc::clone(template)),
        };
        Ok(Self {
            kind,
            layout,
            link: Mutex::new(link),
            workspace,
            _overlay: overlay,
            single_use,
            fresh: Vec::new(),
            fresh_trial: None,
        })
    }

    pub fn folder(&self, area: Area) -> Folder {
        let outside = match area {
            Area::Workspace => self.workspace.root().to_owned(),
            _ => self.layout.trial().join(area.name()),
        };
        Folder { outside, inside: self.layout.inside(self.kind).join(area.name()), read_limit: area.read_limit() }
    }

    /// Something outside, such as a cleaner of temporary files, has removed its folders. No trial could.
    pub fn is_lost(&self) -> bool {
        !self.layout.base.exists()
    }

    pub fn workspace(&self) -> &WorkingCopy {
        &self.workspace
    }

    /// Sends a request and waits for its reply, stopping the cell's processes if `until` comes first.
    pub async fn ask(
        &self,
        request: &Request,
        stdin: &[u8],
        until: impl Future<Output = ()>,
    ) -> io::Result<Frame<Reply>> {
        let mut link = self.link.lock().await;
        link.catch_up().await?;
        link.post(request, stdin)?;
        tokio::select! {
            biased;
            reply = link.next_reply() => return accepted(reply?),
            () = until => link.post(&Request::Stop, &[])?,
        }
        let reply = link.next_reply().await?;
        link.next_reply().await?;
        accepted(reply)
    }

    pub async fn tell(&self, request: &Request) -> io::Result<Frame<Reply>> {
        self.ask(request, &[], future::pending()).await
    }

    /// Whether the next trial can have this slot. The folders that are mounted cannot be made anew, so they must be
    /// untouched.
    pub fn is_reusable(&self) -> bool {
        let trial = self.layout.trial();
        let mounted = |path: &Path| self.kind == Kind::Namespaces && is_temporary(path);
        !self.single_use
            && Stamp::at(&trial) == self.fresh_trial
            && self.fresh.iter().all(|(path, stamp)| !mounted(path) || Stamp::at(&trial.join(path)) == *stamp)
    }

    /// Makes every folder fresh, at the cost of a look for each that no trial has touched.
    pub fn refresh(&mut self, template: Arc<Template>, home: &[HomeLink]) -> io::Result<()> {
        let trial = self.layout.trial();
        if self.fresh.is_empty() {
            for name in [Layout::TMP, Layout::SHARED_MEMORY] {
                self.remember(name.as_ref())?;
            }
            self.fresh.extend(AREAS.map(|area| (area.name().into(), None)));
        }
        let mut stale: Vec<PathBuf> = (self.fresh.iter())
            .filter(|(path, stamp)| stamp.is_none() || Stamp::at(&trial.join(path)) != *stamp)
            .map(|(path, _)| path.iter().take(1).collect())
            .collect();
        stale.sort();
        stale.dedup();
        for name in &stale {
            self.fresh.retain(|(path, _)| !path.starts_with(name));
            tree::make_empty(&trial.join(name))?;
            if name == Path::new(Area::Home.name()) {
                self.link_home(home)?;
            }
            self.remember(name)?;
        }
        self.workspace.refresh(template)?;
        tree::set_time(&trial, *FILE_TIME)?;
        self.fresh_trial = Stamp::at(&trial);
        Ok(())
    }

    fn link_home(&mut self, links: &[HomeLink]) -> io::Result<()> {
        let home = self.folder(Area::Home).outside;
        let mut folders = Vec::new();
        for link in links {
            let parent = link.name.parent().unwrap_or(Path::new(""));
            fs::create_dir_all(home.join(parent))?;
            std::os::unix::fs::symlink(&link.target, home.join(&link.name))?;
            folders.extend(parent.ancestors().filter(|folder| folder.file_name().is_some()));
        }
        folders.sort();
        folders.dedup();
        folders.iter().try_for_each(|folder| self.remember(&Path::new(Area::Home.name()).join(folder)))
    }

    fn remember(&mut self, folder: &Path) -> io::Result<()> {
        let path = self.layout.trial().join(folder);
        tree::set_time(&path, *FILE_TIME)?;
        self.fresh.push((folder.to_owned(), Stamp::at(&path)));
        Ok(())
    }

    /// Lets the supervisor go and removes the folders. What cannot be removed now goes with the scratch folder.
    pub fn retire(self) {
        let base = self.layout.base.clone();
        drop(self);
        tree::remove(&base).ok();
    }

    /// Ends the processes and retires the slot without waiting for either.
    pub fn abandon(self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                self.tell(&Request::Stop).await.ok();
                super::blocking(|| self.retire()).await
            });
        }
    }
}

fn is_temporary(folder: &Path) -> bool {
    [Layout::TMP, Layout::SHARED_MEMORY].map(Path::new).contains(&folder)
}

fn accepted(frame: Frame<Reply>) -> io::Result<Frame<Reply>> {
    match frame.message {
        Reply::Failed(reason) => Err(io::Error::other(reason)),
        _ => Ok(frame),
    }
}

/// All its state is in its fields, so a caller may be dropped at any await without losing the place in the stream.
struct Link {
    socket: UnixStream,
    inbox: Inbox,
    outbox: io::Cursor<Vec<u8>>,
    owed: usize,
}

impl Link {
    fn post(&mut self, request: &Request, stdin: &[u8]) -> io::Result<()> {
        self.outbox.get_mut().extend(wire::encode(request, [stdin, &[]])?);
        self.owed += 1;
        Ok(())
    }

    async fn next_reply(&mut self) -> io::Result<Frame<Reply>> {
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

    /// Ends the command of a caller that was dropped, and passes over the replies that it never read.
    async fn catch_up(&mut self) -> io::Result<()> {
        if self.owed > 0 {
            self.post(&Request::Stop, &[])?;
        }
        while self.owed > 0 {
            self.next_reply().await?;
        }
        Ok(())
    }
}
