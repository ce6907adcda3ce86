//! Decides the system calls that Landlock does not cover, or covers only on the newest kernels: changing a file's
//! mode, owner, times or attributes, signalling, and binding or connecting a socket.
//!
//! The kernel pauses each such call and asks here. A program that rewrites an argument from a second thread while it
//! waits can get past a check; Landlock's own rules hold regardless.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};
use seccompiler::{SeccompCmpOp, SeccompRule};

use super::loopback::{self, Loopback};
use super::notify::Syscall;
use super::privileges::{Calls, argument};
use super::tracer::Tracer;
use crate::fs_rules::{Access, FsRules};
use crate::helper::processes;
use crate::pool::lock;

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

/// The folders that a trial has for itself under namespaces, and cannot have here.
const SHARED_FOLDERS: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];

/// Calls that make a file or a folder, with the positions of their path and of any flags that say whether they do.
const MAKING_CALLS: &[(i64, usize, Option<u8>)] = &[
    (libc::SYS_openat, 1, Some(2)),
    (libc::SYS_mkdirat, 1, None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 0, Some(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, 0, None),
];

pub struct Broker {
    pub fs_rules: FsRules,
    pub trial: PathBuf,
    /// The loopback ports that may be reached, unless the whole network may.
    pub ports: Option<Vec<u16>>,
    pub loopback: Arc<Mutex<Loopback>>,
    pub tracer: Arc<Tracer>,
}

impl Broker {
    pub fn calls() -> Result<Calls> {
        let files = FILE_CALLS.iter().map(|(call, _)| call);
        let always = files.chain(SIGNAL_CALLS).chain(&[libc::SYS_bind, libc::SYS_connect]);
        let mut calls: Calls = always.map(|&call| (call, Vec::new())).collect();
        for &(call, _, flags) in MAKING_CALLS {
            let creates = |flags| argument(flags, SeccompCmpOp::MaskedEq(libc::O_CREAT as u64), libc::O_CREAT);
            let rule = flags.map(|flags| anyhow::Ok(SeccompRule::new(vec![creates(flags)?])?));
            calls.insert(call, Vec::from_iter(rule.transpose()?));
        }
        Ok(calls)
    }

    pub fn decide(&self, call: &Syscall) -> io::Result<()> {
        if let Some(&(_, argument)) = FILE_CALLS.iter().find(|(number, _)| *number == call.number) {
            return self.ensure_own(&changed_file(call, argument)?);
        }
        match call.number {
            libc::SYS_bind | libc::SYS_connect => return self.decide_address(call),
            number if SIGNAL_CALLS.contains(&number) => return decide_signal(call),
            _ => {}
        }
        self.tracer.record(call);
        self.notice_shared_folder(call);
        Ok(())
    }

    /// Landlock does the refusing. It is noted so that a failure which it causes is not blamed on the agent.
    fn notice_shared_folder(&self, call: &Syscall) {
        let creates = |flags: u8| call.arguments[usize::from(flags)] as i32 & libc::O_CREAT != 0;
        let making = MAKING_CALLS.iter().find(|(number, _, flags)| *number == call.number && flags.is_none_or(creates));
        let position = making.map(|&(_, path, _)| path);
        let Some(Ok(path)) = position.map(|position| call.string(call.arguments[position])) else { return };
        let path = PathBuf::from(path);
        let is_shared = path.parent().is_some_and(|folder| SHARED_FOLDERS.iter().any(|shared| folder == *shared));
        if is_shared && self.ensure_own(&path).is_err() && !self.trial.starts_with(&path) {
            self.tracer.note_refusal(path);
        }
    }

    /// Refuses a file that the trial may not write. Pipes, sockets and memfds have no real path, and count as its own.
    fn ensure_own(&self, real: &Path) -> io::Result<()> {
        let pathless = real.is_relative() || real.as_os_str().as_bytes().starts_with(b"/memfd:");
        let own = pathless || real.starts_with(&self.trial) || self.fs_rules.access(real) == Access::Write;
        if own { Ok(()) } else { Err(Errno::EPERM.into()) }
    }

    fn decide_address(&self, call: &Syscall) -> io::Result<()> {
        let length = (call.arguments[2] as u32 as usize).min(size_of::<libc::sockaddr_storage>());
        let mut address = call.bytes(call.arguments[1], length)?;
        let is_connect = call.number == libc::SYS_connect;
        if is_connect && let Some(name) = address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes()) {
            let path = OsStr::from_bytes(name.split(|&byte| byte == 0).next().unwrap_or_default());
            // An abstract name, which starts with NUL, is refused because the whole machine shares those.
            if path.is_empty() {
                return Err(Errno::EACCES.into());
            }
            return self.ensure_own(&call.resolve(libc::AT_FDCWD, path.as_ref(), true)?);
        }
        let (Some(gateways), Some(asked)) = (&self.ports, loopback::parse(&address)) else { return Ok(()) };
        // A connection to `AF_UNSPEC` only closes the one that the socket has.
        if is_connect && address.starts_with(&[0, 0]) {
            return Ok(());
        }
        let mut ports = lock(&self.loopback);
        let real = if is_connect { ports.connect(asked, gateways)? } else { ports.bind(asked)? };
        if real != asked {
            loopback::rewrite(&mut address, real);
            call.overwrite(call.arguments[1], &address)?;
        }
        Ok(())
    }
}

/// The real path of the file that the call would change.
fn changed_file(call: &Syscall, argument: FileArg) -> io::Result<PathBuf> {
    let descriptor = call.arguments[0] as i32;
    let (folder, path, follows) = match argument {
        FileArg::Descriptor => (descriptor, 0, true),
        FileArg::Path { follows } => (libc::AT_FDCWD, call.arguments[0], follows),
        FileArg::At(flags) => {
            let flags = flags.map_or(0, |position| call.arguments[position] as i32);
            (descriptor, call.arguments[1], flags & libc::AT_SYMLINK_NOFOLLOW == 0)
        }
    };
    call.resolve(folder, call.string(path)?.as_ref(), follows)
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
