//! Decides the system calls that Landlock does not cover, or covers only on the newest kernels: changing a file's
//! mode, owner, times or attributes, signalling, and connecting to a host or a Unix socket.
//!
//! The kernel pauses each such call and asks here. A program that rewrites an argument from a second thread while it
//! waits can get past a check; Landlock's own rules hold regardless.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{io, mem};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::{Pid, getpgid};
use seccompiler::SeccompAction;

use super::privileges;
use crate::fs_rules::{Access, FsRules};
use crate::helper::processes;

/// How a call names its file, by the positions of its arguments.
#[derive(Clone, Copy)]
enum FileArg {
    Descriptor,
    Path {
        follows: bool,
    },
    /// A folder's descriptor and a path, with `AT_` flags at this position.
    At(Option<usize>),
}

const FOLLOWING: FileArg = FileArg::Path { follows: true };
const NOT_FOLLOWING: FileArg = FileArg::Path { follows: false };
/// Calls so new that `libc` does not name them everywhere. Their numbers are the same on every architecture.
const FCHMODAT2: i64 = 452;
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;

const FILE_CALLS: &[(i64, FileArg)] = &[
    (libc::SYS_fchmod, FileArg::Descriptor),
    (libc::SYS_fchown, FileArg::Descriptor),
    (libc::SYS_fsetxattr, FileArg::Descriptor),
    (libc::SYS_fremovexattr, FileArg::Descriptor),
    (libc::SYS_truncate, FOLLOWING),
    (libc::SYS_setxattr, FOLLOWING),
    (libc::SYS_removexattr, FOLLOWING),
    (libc::SYS_lsetxattr, NOT_FOLLOWING),
    (libc::SYS_lremovexattr, NOT_FOLLOWING),
    (libc::SYS_fchmodat, FileArg::At(None)),
    (libc::SYS_fchownat, FileArg::At(Some(4))),
    (libc::SYS_utimensat, FileArg::At(Some(3))),
    (FCHMODAT2, FileArg::At(Some(3))),
    (SETXATTRAT, FileArg::At(Some(2))),
    (REMOVEXATTRAT, FileArg::At(Some(2))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, FOLLOWING),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, FOLLOWING),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, NOT_FOLLOWING),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utime, FOLLOWING),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utimes, FOLLOWING),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_futimesat, FileArg::At(None)),
];
/// Calls that send a signal. The first argument of each is its target.
const SIGNAL_CALLS: &[i64] =
    &[libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo];

/// Makes the calls above wait for the broker, in this thread and all that it starts. Returns the broker's listener.
pub fn intercept() -> Result<OwnedFd> {
    let calls = FILE_CALLS.iter().map(|&(call, _)| call).chain(SIGNAL_CALLS.iter().copied()).chain([libc::SYS_connect]);
    // `seccompiler` has no user-notification action, so `Trace` stands in for it until the filter is compiled.
    let stand_in = SeccompAction::Trace(0);
    let mut filter = privileges::filter(calls.map(|call| (call, Vec::new())).collect(), stand_in.clone())?;
    let stand_in = ((libc::BPF_RET | libc::BPF_K) as u16, u32::from(stand_in));
    for instruction in filter.iter_mut().filter(|instruction| (instruction.code, instruction.k) == stand_in) {
        instruction.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    let program = libc::sock_fprog { len: filter.len().try_into()?, filter: filter.as_mut_ptr().cast() };
    let install = |flags: libc::c_ulong| {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: the kernel copies the program, whose instructions have the layout of its own and outlive the call.
        Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) })
    };
    // The flag, from Linux 5.19, keeps a signal from interrupting a call that is being decided.
    let listener = install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0));
    let listener = listener.context("this system does not let system calls be supervised")?;
    // SAFETY: the call has just returned this descriptor, and nothing else knows it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener.try_into()?) })
}

pub struct Broker {
    pub fs_rules: FsRules,
    pub trial: PathBuf,
    /// The loopback ports that may be reached, unless the whole network may.
    pub ports: Option<Vec<u16>>,
}

impl Broker {
    /// Answers notifications until no process is left under the filter.
    pub fn serve(&self, listener: &OwnedFd) {
        loop {
            let mut watched = [PollFd::new(listener.as_fd(), PollFlags::POLLIN)];
            while poll(&mut watched, PollTimeout::NONE) == Err(Errno::EINTR) {}
            if watched[0].all() != Some(true) {
                return;
            }
            // SAFETY: all zeros is a valid notification, and what the kernel requires to be handed.
            let mut notification: libc::seccomp_notif = unsafe { mem::zeroed() };
            // SAFETY: this `ioctl` fills one such structure. It fails if the caller has died meanwhile.
            if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification) } != 0 {
                continue;
            }
            let libc::seccomp_notif { id, pid, data, .. } = notification;
            let call = Syscall { thread: pid, number: data.nr.into(), arguments: data.args };
            let (error, flags) = match self.decide(&call) {
                Ok(()) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
                Err(error) => (-error.raw_os_error().unwrap_or(libc::EPERM), 0),
            };
            let answer = libc::seccomp_notif_resp { id, val: 0, error, flags };
            // SAFETY: this `ioctl` reads one such structure.
            unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
        }
    }

    fn decide(&self, call: &Syscall) -> io::Result<()> {
        match FILE_CALLS.iter().find(|(number, _)| *number == call.number) {
            Some(&(_, argument)) => self.ensure_own(&call.file(argument)?),
            None if call.number == libc::SYS_connect => self.decide_connection(call),
            None => decide_signal(call),
        }
    }

    /// Refuses a file that the trial may not write. Pipes, sockets and memfds have no real path, and count as its own.
    fn ensure_own(&self, real: &Path) -> io::Result<()> {
        let pathless = real.is_relative() || real.as_os_str().as_bytes().starts_with(b"/memfd:");
        let own = pathless || real.starts_with(&self.trial) || self.fs_rules.access(real) == Access::Write;
        if own { Ok(()) } else { Err(Errno::EPERM.into()) }
    }

    fn decide_connection(&self, call: &Syscall) -> io::Result<()> {
        let mut address = [0; size_of::<libc::sockaddr_storage>()];
        let length = (call.arguments[2] as u32 as usize).min(address.len() - 1);
        call.memory()?.read_exact_at(&mut address[..length], call.arguments[1])?;
        let is_loopback = match i32::from(u16::from_ne_bytes(field(&address, 0))) {
            libc::AF_UNIX => {
                let path = until_nul(&address[2..])?;
                // An abstract name, which starts with NUL, is refused because the whole machine shares those.
                if path.as_os_str().is_empty() {
                    return Err(Errno::EACCES.into());
                }
                return self.ensure_own(&call.resolve(libc::AT_FDCWD, path, true)?);
            }
            libc::AF_INET => Ipv4Addr::from(field::<4>(&address, 4)) == Ipv4Addr::LOCALHOST,
            libc::AF_INET6 => Ipv6Addr::from(field::<16>(&address, 8)).to_ipv4_mapped() == Some(Ipv4Addr::LOCALHOST),
            _ => return Ok(()),
        };
        let port = u16::from_be_bytes(field(&address, 2));
        let allowed = self.ports.as_ref().is_none_or(|ports| is_loopback && ports.contains(&port));
        if allowed { Ok(()) } else { Err(Errno::EACCES.into()) }
    }
}

/// A trial may signal only its own processes. For any other it gets `ESRCH`, as if that did not exist.
fn decide_signal(call: &Syscall) -> io::Result<()> {
    let target = call.arguments[0] as i32;
    let is_caller = Path::new(&format!("/proc/{}/task/{target}", call.thread)).exists();
    let is_meant = |process: Pid| {
        process.as_raw() == target || getpgid(Some(process)).is_ok_and(|group| target < -1 && -group.as_raw() == target)
    };
    let own = target == 0 || is_caller || processes::descendants().any(is_meant);
    if own { Ok(()) } else { Err(Errno::ESRCH.into()) }
}

/// A system call that is waiting for its answer.
struct Syscall {
    thread: u32,
    number: i64,
    arguments: [u64; 6],
}

impl Syscall {
    fn memory(&self) -> io::Result<File> {
        File::open(format!("/proc/{}/mem", self.thread))
    }

    /// The real path of the file that the call would change.
    fn file(&self, argument: FileArg) -> io::Result<PathBuf> {
        let descriptor = self.arguments[0] as i32;
        let (folder, path, follows) = match argument {
            FileArg::Descriptor => (descriptor, 0, true),
            FileArg::Path { follows } => (libc::AT_FDCWD, self.arguments[0], follows),
            FileArg::At(flags) => {
                let flags = flags.map_or(0, |position| self.arguments[position] as i32);
                (descriptor, self.arguments[1], flags & libc::AT_SYMLINK_NOFOLLOW == 0)
            }
        };
        let mut bytes = [0; libc::PATH_MAX as usize];
        if path != 0 {
            // A read that runs off the end of the caller's memory is merely short.
            let _length = self.memory()?.read_at(&mut bytes, path)?;
        }
        self.resolve(folder, until_nul(&bytes)?, follows)
    }

    /// Resolves a path as the caller would. An empty one means the descriptor itself.
    fn resolve(&self, folder: i32, path: &Path, follows: bool) -> io::Result<PathBuf> {
        let caller = PathBuf::from(format!("/proc/{}", self.thread));
        let start = caller.join(if folder == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{folder}") });
        if path.as_os_str().is_empty() {
            return fs::read_link(start);
        }
        let own = path.strip_prefix("/proc/self").or(path.strip_prefix("/proc/thread-self"));
        let path = own.map_or_else(|_| start.join(path), |rest| caller.join(rest));
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if !follows && path.is_symlink() => Ok(parent.canonicalize()?.join(name)),
            _ => path.canonicalize(),
        }
    }
}

fn field<const SIZE: usize>(bytes: &[u8], offset: usize) -> [u8; SIZE] {
    std::array::from_fn(|index| bytes[offset + index])
}

fn until_nul(bytes: &[u8]) -> io::Result<&Path> {
    let text = CStr::from_bytes_until_nul(bytes).or(Err(Errno::ENAMETOOLONG))?;
    Ok(OsStr::from_bytes(text.to_bytes()).as_ref())
}
