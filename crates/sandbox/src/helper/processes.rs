//! Finding, reaping and ending the descendants of this process.

use std::thread;
use std::time::Duration;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction};
use nix::unistd::{Pid, getpgid};

use crate::Exit;

const LONGEST_PAUSE: Duration = Duration::from_millis(10);

/// # Safety
///
/// The handler must be async-signal-safe.
pub unsafe fn on_signal(signal: Signal, handler: extern "C" fn(libc::c_int)) -> nix::Result<()> {
    let action = SigAction::new(SigHandler::Handler(handler), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the caller vouches for the handler.
    unsafe { sigaction(signal, &action) }?;
    SigSet::from(signal).thread_unblock()
}

/// Makes this process the parent of every descendant that loses its own, so that `setsid` hides none.
pub fn adopt_orphans() -> nix::Result<()> {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;
    Ok(())
}

/// Collects the children that have ended, and says whether any is left.
pub fn reap(mut ended: impl FnMut(Pid, Exit)) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: `status` outlives the call. The wrapper in `nix` loses a child that a real-time signal killed.
        let child = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) };
        if child <= 0 {
            return child == 0;
        }
        let exit = if libc::WIFEXITED(status) {
            Exit::Code(libc::WEXITSTATUS(status))
        } else {
            Exit::Signal(libc::WTERMSIG(status))
        };
        ended(Pid::from_raw(child), exit);
    }
}

/// Kills every descendant and waits until none is left.
pub fn end_all() {
    end_all_but(&[]);
}

/// Spares the children in these process groups, with all that descends from them. Says whether any child is left.
pub fn end_all_but(kept: &[Pid]) -> bool {
    let is_kept = |child: &Pid| getpgid(Some(*child)).is_ok_and(|group| kept.contains(&group));
    let doomed = || children(Pid::this()).into_iter().filter(|child| !is_kept(child)).collect::<Vec<_>>();
    let mut pause = Duration::from_micros(200);
    while reap(|_, _| ()) {
        if !kept.is_empty() && doomed().is_empty() {
            return true;
        }
        // All are stopped before any is killed, since each death would make room for the others to fork.
        for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
            with_descendants(doomed()).for_each(|process| kill(process, signal).unwrap_or_default());
        }
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    false
}

/// The process group of every descendant. Its own id counts as one too, since a daemon may be about to start that group.
pub fn groups() -> Vec<Pid> {
    descendants().flat_map(|process| [process, getpgid(Some(process)).unwrap_or(process)]).collect()
}

pub fn descendants() -> impl Iterator<Item = Pid> {
    with_descendants(children(Pid::this()))
}

/// Lists a process's children before it yields the process, since they move to another parent when it dies.
fn with_descendants(mut pending: Vec<Pid>) -> impl Iterator<Item = Pid> {
    std::iter::from_fn(move || {
        let process = pending.pop()?;
        pending.extend(children(process));
        Some(process)
    })
}

/// What `/proc` says of a process.
#[cfg(target_os = "linux")]
#[derive(Clone, Copy)]
pub struct Process {
    pub id: u32,
    pub parent: u32,
    pub group: u32,
    pub started: u64,
}

#[cfg(target_os = "linux")]
impl Process {
    pub fn of(id: u32) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The fields follow the program's name, which may hold anything.
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let [_state, parent, group, ..] = fields[..] else { return None };
        Some(Self {
            id,
            parent: parent.parse().ok()?,
            group: group.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }
}

#[cfg(target_os = "linux")]
fn children(parent: Pid) -> Vec<Pid> {
    use std::fs;

    let entries = |folder: &str| crate::tree::entries(folder.as_ref()).map(|entry| entry.path());
    let numbers: String = if fs::exists("/proc/thread-self/children").unwrap_or(false) {
        entries(&format!("/proc/{parent}/task"))
            .filter_map(|thread| fs::read_to_string(thread.join("children")).ok())
            .collect()
    } else {
        // This kernel has no `children` files, so every process's parent is read instead.
        let if_child = |entry: std::path::PathBuf| {
            let process = Process::of(entry.file_name()?.to_str()?.parse().ok()?)?;
            (process.parent.cast_signed() == parent.as_raw()).then(|| format!("{} ", process.id))
        };
        entries("/proc").filter_map(if_child).collect()
    };
    numbers.split_whitespace().filter_map(|number| number.parse().ok()).map(Pid::from_raw).collect()
}

#[cfg(target_os = "macos")]
fn children(parent: Pid) -> Vec<Pid> {
    let mut found = [0; 4096];
    // SAFETY: the size given is the buffer's own, in bytes.
    unsafe { libc::proc_listchildpids(parent.as_raw(), found.as_mut_ptr().cast(), size_of_val(&found) as i32) };
    found.into_iter().take_while(|&child| child > 0).map(Pid::from_raw).collect()
}
