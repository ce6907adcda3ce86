//! The strongest kind: the supervisor becomes the first process of its own user, mount, PID, IPC and network
//! namespaces. It keeps its capabilities there, and what it starts has none.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::{mem, process};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::mount::{MntFlags, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::resource::Resource;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::{ForkResult, fork, getegid, geteuid};

use super::{mounts, privileges};
use crate::helper::confinement::FIXED_SUITE;
use crate::helper::watchdog;
use crate::wire::{Setup, SpawnSupervisor};
use crate::{Area, Network, SandboxKind};

/// The kernel's hard limit counts threads too, so it is this many times the watchdog's limit on processes.
const THREADS_PER_PROCESS: u64 = 8;

/// Returns in a new process, with the overlaid workspace if one was asked for.
pub fn enter(setup: &Setup, spawn: &SpawnSupervisor) -> Result<Option<File>> {
    let (user, group) = (geteuid(), getegid());
    let own_network = setup.network != Network::All;
    let mut spaces =
        CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC;
    spaces.set(CloneFlags::CLONE_NEWNET, own_network);
    unshare(spaces).context("this system denies user namespaces")?;
    let maps = [
        ("setgroups", "deny".into()),
        ("uid_map", format!("{user} {user} 1")),
        ("gid_map", format!("{group} {group} 1")),
    ];
    for (file, line) in maps {
        fs::write(format!("/proc/self/{file}"), line).context("this system restricts user namespaces")?;
    }
    // Only a child enters the new PID namespace, so this process forks and exits, and the keeper adopts the child.
    // SAFETY: this process has one thread, so its child may do anything.
    if let ForkResult::Parent { .. } = unsafe { fork() }? {
        process::exit(0);
    }

    if own_network {
        raise_loopback().context("cannot start the loopback interface")?;
        // TIME_WAIT is turned off, or a closed connection would keep its port from the next trial for a minute.
        fs::write("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0").ok();
    }
    limit_tasks(setup.limits.processes * THREADS_PER_PROCESS)?;
    mounts::change_root(setup, spawn)?;
    privileges::withhold_capabilities()?;
    privileges::refuse(privileges::always_refused()?)?;
    let workspace = spawn.paths.inside(SandboxKind::Namespaces).join(Area::Workspace.name());
    Ok(spawn.overlay.as_ref().map(|_| File::open(workspace)).transpose()?)
}

/// Gives the calling thread a copy of the mounts in which the suite can be seen.
pub fn uncover_suite() -> Result<()> {
    unshare(CloneFlags::CLONE_NEWNS)?;
    Ok(umount2(FIXED_SUITE, MntFlags::MNT_DETACH)?)
}

/// Fails if a trial has left shared memory, a semaphore or a message queue.
pub fn ensure_nothing_shared() -> Result<()> {
    for kind in ["shm", "sem", "msg"] {
        let table = fs::read_to_string(format!("/proc/sysvipc/{kind}")).unwrap_or_default();
        ensure!(table.lines().count() <= 1, "the trial left System V IPC objects");
    }
    Ok(())
}

/// Caps processes and threads. Each cap needs a kernel that keeps it per namespace, or it would bind the whole machine.
fn limit_tasks(most: u64) -> Result<()> {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let mut numbers = release.split(['.', '-']).map(|number| number.parse::<u32>().unwrap_or(0));
    let version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    if version >= (5, 14) {
        watchdog::lower(Resource::RLIMIT_NPROC, most)?;
    }
    // `RLIMIT_NPROC` does not bind root, so `pid_max` is set too. The kernel never reuses the first 300 PIDs.
    if version >= (6, 14) && geteuid().is_root() {
        fs::write("/proc/sys/kernel/pid_max", (most + 300).to_string()).ok();
    }
    Ok(())
}

fn raise_loopback() -> nix::Result<()> {
    let socket = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this `ioctl` reads one `ifreq`, which outlives the call.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}
