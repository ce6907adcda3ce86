//! Seccomp user notification: the kernel pauses chosen system calls, and asks a thread of the supervisor about each.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::OsString;
use std::fs::{self, File};
use std::num::NonZeroU64;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{io, mem, thread};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use seccompiler::SeccompAction;

use super::privileges::{self, Calls};

/// `SECCOMP_IOCTL_NOTIF_SET_FLAGS`, and its one flag.
const SET_FLAGS: u32 = 0x4008_2104;
const SYNC_WAKE_UP: libc::c_ulong = 1;
/// Memory is read a page at a time, since a read that crosses into an unmapped page is cut short.
const PAGE: u64 = 4096;
/// Linux itself refuses a longer argument, and more than this in all.
const LONGEST_STRING: usize = 128 << 10;
const MOST_BYTES: usize = 6 << 20;

/// Makes these calls wait for an answer, in this thread and all that it starts. Returns the listener to [`serve`].
pub fn intercept(calls: Calls) -> Result<OwnedFd> {
    // `seccompiler` has no user-notification action, so `Trace` stands in for it until the filter is compiled.
    let stand_in = SeccompAction::Trace(0);
    let mut filter = privileges::filter(calls, stand_in.clone())?;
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

/// Starts a thread that lets each call go on or fail, as `decide` says, until no process is under the filter.
///
/// The caller must not be under the filter, or that thread would wait for itself.
pub fn serve(listener: OwnedFd, decide: impl Fn(&Syscall) -> io::Result<()> + Send + 'static) -> io::Result<()> {
    thread::Builder::new().spawn(move || answer_all(&listener, decide)).map(drop)
}

fn answer_all(listener: &OwnedFd, decide: impl Fn(&Syscall) -> io::Result<()>) {
    // SAFETY: this `ioctl` takes only a number. From Linux 6.6 it hands the caller's core straight to the listener.
    unsafe { libc::ioctl(listener.as_raw_fd(), SET_FLAGS as _, SYNC_WAKE_UP) };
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
        let call = Syscall { thread: pid, number: data.nr.into(), arguments: data.args, ..Syscall::default() };
        let (error, flags) = match decide(&call) {
            Ok(()) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Err(error) => (-error.raw_os_error().unwrap_or(libc::EPERM), 0),
        };
        let answer = libc::seccomp_notif_resp { id, val: 0, error, flags };
        // SAFETY: this `ioctl` reads one such structure.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }
}

/// A system call that is waiting for its answer.
#[derive(Default)]
pub struct Syscall {
    pub thread: u32,
    pub number: i64,
    pub arguments: [u64; 6],
    memory: OnceCell<File>,
    pages: RefCell<HashMap<u64, Vec<u8>>>,
}

impl Syscall {
    /// The caller's memory from `address` to the end of its page.
    fn with_page<T>(&self, address: u64, look: impl FnOnce(&[u8]) -> T) -> io::Result<T> {
        let memory = match self.memory.get() {
            Some(memory) => memory,
            None => File::open(self.entry("mem")).map(|memory| self.memory.get_or_init(|| memory))?,
        };
        let (start, mut pages) = (address - address % PAGE, self.pages.borrow_mut());
        let page = match pages.entry(start) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let mut page = vec![0; PAGE as usize];
                memory.read_exact_at(&mut page, start)?;
                unknown.insert(page)
            }
        };
        Ok(look(&page[(address - start) as usize..]))
    }

    pub fn bytes(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            self.with_page(address + bytes.len() as u64, |page| bytes.extend(page.iter().take(length - bytes.len())))?;
        }
        Ok(bytes)
    }

    /// Changes an argument in the caller's memory, before the kernel reads it.
    pub fn overwrite(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        File::options().write(true).open(self.entry("mem"))?.write_all_at(bytes, address)
    }

    /// The C string at an address. A null pointer gives an empty one.
    pub fn string(&self, address: u64) -> io::Result<OsString> {
        let (mut bytes, mut has_ended) = (Vec::new(), address == 0);
        while !has_ended {
            if bytes.len() > LONGEST_STRING {
                return Err(Errno::ENAMETOOLONG.into());
            }
            has_ended = self.with_page(address + bytes.len() as u64, |page| {
                let end = page.iter().position(|&byte| byte == 0);
                bytes.extend(&page[..end.unwrap_or(page.len())]);
                end.is_some()
            })?;
        }
        Ok(OsString::from_vec(bytes))
    }

    /// The strings of an array that ends in a null pointer, as `argv` does, for as far as they can be read.
    pub fn strings(&self, array: u64) -> impl Iterator<Item = String> {
        let mut room = MOST_BYTES;
        (array..).step_by(size_of::<u64>()).map_while(move |slot| {
            let pointer = u64::from_ne_bytes(self.bytes(slot, size_of::<u64>()).ok()?.try_into().ok()?);
            let string = self.string(NonZeroU64::new(pointer)?.get()).ok()?;
            room = room.checked_sub(size_of::<u64>() + string.len())?;
            Some(string.to_string_lossy().into_owned())
        })
    }

    /// One of the caller's entries under `/proc`.
    pub fn entry(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }

    /// Resolves a path as the caller would. An empty one means the descriptor itself.
    pub fn resolve(&self, folder: i32, path: &Path, follows: bool) -> io::Result<PathBuf> {
        let start = if folder == libc::AT_FDCWD { self.entry("cwd") } else { self.entry(&format!("fd/{folder}")) };
        if path.as_os_str().is_empty() {
            return fs::read_link(start);
        }
        let own = path.strip_prefix("/proc/self").or(path.strip_prefix("/proc/thread-self"));
        let path = own.map_or_else(|_| start.join(path), |rest| self.entry("").join(rest));
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if !follows && path.is_symlink() => Ok(parent.canonicalize()?.join(name)),
            _ => path.canonicalize(),
        }
    }
}
