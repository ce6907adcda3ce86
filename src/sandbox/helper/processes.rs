//! Finding, reaping and ending the descendants of this process.

use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::sandbox::Exit;

/// The handler may only do what is safe in one.
pub fn on_signal(signal: Signal, handler: extern "C" fn(libc::c_int)) -> nix::Result<()> {
    let action = SigAction::new(SigHandler::Handler(handler), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handlers passed here do nothing, or write a byte to a socket.
    unsafe { sigaction(signal, &action) }?;
    SigSet::from(signal).thread_unblock()
}

/// Makes this process the parent of every descendant that loses its own, so that `setsid` hides none.
pub fn adopt_orphans() -> nix::Result<()> {
    #[cfg(target_os = "linux")]
    {
        nix::sys::prctl::set_name(c"trial-sandbox")?;
        nix::sys::prctl::set_child_subreaper(true)?;
    }
    Ok(())
}

/// Collects the children that have ended, and says whether any is left.
pub fn reap(mut ended: impl FnMut(Pid, Exit)) -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::Exited(child, code)) => ended(child, Exit::Code(code)),
            Ok(WaitStatus::Signaled(child, signal, _)) => ended(child, Exit::Signal(signal as i32)),
            Ok(WaitStatus::StillAlive) => return true,
            Err(Errno::ECHILD) => return false,
            Ok(_) | Err(_) => {}
        }
    }
}

/// Kills every descendant and waits until none is left.
pub fn end_all() {
    while reap(|_, _| ()) {
        // Stopped first: a process that is killed makes room for the others to fork into.
        for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
            visit_descendants(|process| kill(process, signal).unwrap_or_default());
        }
        thread::sleep(Duration::from_micros(500));
    }
}

pub fn count() -> u64 {
    let mut count = 0;
    visit_descendants(|_| count += 1);
    count
}

/// Lists a process's children before it is visited, since they move to another parent when it dies.
fn visit_descendants(mut visit: impl FnMut(Pid)) {
    let mut pending = children(Pid::this());
    while let Some(process) = pending.pop() {
        pending.extend(children(process));
        visit(process);
    }
}

#[cfg(target_os = "linux")]
fn children(parent: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|number| number.parse().ok()).map(Pid::from_raw).collect()
}

#[cfg(target_os = "macos")]
fn children(parent: Pid) -> Vec<Pid> {
    let mut found = [0; 4096];
    // SAFETY: the size given is the buffer's own, in bytes.
    unsafe { libc::proc_listchildpids(parent.as_raw(), found.as_mut_ptr().cast(), size_of_val(&found) as i32) };
    found.into_iter().take_while(|&child| child > 0).map(Pid::from_raw).collect()
}
