//! Watches how many processes a trial has and how much disk it takes, for as long as it has any process.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::processes;
use crate::limits::{self, Limits, MIB};
use crate::tree;

pub const INTERVAL: Duration = Duration::from_millis(100);

const MEASURING_INTERVAL: Duration = Duration::from_secs(2);

pub struct Watchdog {
    limits: Limits,
    folder: PathBuf,
    /// Keeps `folder` within reach once the root has changed.
    _handle: File,
    /// The size of the workspace as the trial got it, which does not count towards the limit.
    pub workspace_bytes: u64,
    next_check: Instant,
    next_measure: Instant,
    /// The most that the disk has had free since the folder was last measured.
    free: u64,
    /// What was left of the limit when it was last measured.
    room: u64,
}

impl Watchdog {
    pub fn new(folder: &Path, limits: Limits) -> io::Result<Self> {
        let handle = File::open(folder)?;
        // The kernel caps the size of a file, because one call could reserve the whole disk between two checks.
        lower(Resource::RLIMIT_FSIZE, 2 * limits.disk_bytes)?;
        lower(Resource::RLIMIT_CORE, 0)?;
        let folder = if cfg!(target_os = "linux") { tree::through(handle.as_fd()) } else { folder.to_owned() };
        let free = limits::free_bytes(&folder).unwrap_or_default();
        let next_check = Instant::now();
        Ok(Self {
            limits,
            folder,
            _handle: handle,
            workspace_bytes: 0,
            next_check,
            next_measure: next_check,
            free,
            room: limits.disk_bytes,
        })
    }

    /// Restarts the timers when the trial gets its first process, so that a command that ends at once is never checked.
    pub fn wake(&mut self) {
        self.next_check = Instant::now() + INTERVAL;
        self.next_measure = Instant::now() + MEASURING_INTERVAL;
    }

    /// The limit that the trial has passed, if a check is due and it has.
    pub fn check(&mut self) -> Option<String> {
        if Instant::now() < self.next_check {
            return None;
        }
        self.next_check = Instant::now() + INTERVAL;
        if processes::descendants().nth(self.limits.processes as usize).is_some() {
            return Some(format!("ran more than {} processes at once", self.limits.processes));
        }
        self.check_disk()
    }

    /// Measuring the folder is slow, so it is done when free space has fallen by half of the trial's remaining room.
    /// Space that others free can mask that fall, so it is also done periodically, for at most 1% of the time.
    pub fn check_disk(&mut self) -> Option<String> {
        let free = limits::free_bytes(&self.folder)?;
        self.free = self.free.max(free);
        let started = Instant::now();
        if self.free - free <= self.room / 2 && started < self.next_measure {
            return None;
        }
        let mut used = 0;
        tree::walk_readable(&self.folder, |_, metadata| {
            used += (metadata.blocks() * 512).max(1024);
            true
        });
        self.next_measure = started + MEASURING_INTERVAL.max(started.elapsed() * 100);
        let used = used.saturating_sub(self.workspace_bytes);

        // The limit shrinks with the free space, since several trials within it could still fill the disk together.
        let allowed = self.limits.disk_bytes.min(free.max(64 * MIB));
        (self.free, self.room) = (free, allowed.saturating_sub(used));
        (used > allowed).then(|| too_much_disk(allowed))
    }

    /// The limit that a process has passed when the kernel kills it for the size of one file.
    pub fn file_too_large(&self) -> String {
        too_much_disk(self.limits.disk_bytes)
    }
}

fn too_much_disk(allowed: u64) -> String {
    format!("wrote more than {} MiB to disk", allowed / MIB)
}

/// Lowers a limit for this process and its descendants, for good.
pub fn lower(resource: Resource, limit: u64) -> nix::Result<()> {
    let (soft, hard) = getrlimit(resource)?;
    setrlimit(resource, soft.min(limit), hard.min(limit))
}
