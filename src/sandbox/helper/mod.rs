//! The helper processes. The keeper is dreamcheck's own program started again, with no variables and one thread; it
//! forks a supervisor for each slot, and outlives dreamcheck just long enough to clean up.

mod capture;
mod confinement;
#[cfg(target_os = "linux")]
mod linux;
mod processes;
mod seatbelt;
mod supervisor;
mod watchdog;
mod wrapper;

use std::os::fd::{AsFd, RawFd};
use std::os::unix::net::UnixStream;
use std::{env, fs, io, panic, process};

use nix::sys::signal::Signal;
use nix::unistd::{ForkResult, fork};

use super::scratch;
use super::wire::{self, Hire, Setup};

/// What the helpers are called in a list of processes.
pub const NAME: &str = "trial-sandbox";
/// Set for the keeper, and for nothing else.
pub const VARIABLE: &str = "DREAMCHECK_SANDBOX_KEEPER";

/// Turns this process into the sandbox's helper if it was started as that, and then never returns. A program that
/// starts a [`Sandbox`](super::Sandbox) calls this first in `main`, before it has any thread.
pub fn serve_if_helper() {
    if env::var_os(VARIABLE).is_some() {
        process::exit(i32::from(keep().is_err()));
    }
}

/// The test harness has its own `main`, so unit tests become the helper from a constructor.
#[cfg(test)]
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static SERVE_IN_TESTS: extern "C" fn() = {
    extern "C" fn serve() {
        serve_if_helper();
    }
    serve
};

fn keep() -> io::Result<()> {
    close_inherited()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdin(fs::File::open("/dev/null")?)?;
    // A signal meant for dreamcheck must not end the one process that can clean up after it. Unlike an ignored signal,
    // a handled one is back to normal in the programs that trials run.
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGPIPE] {
        processes::on_signal(signal, do_nothing)?;
    }
    processes::adopt_orphans()?;
    // Under its own name it survives `pkill dreamcheck`.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_name(&std::ffi::CString::new(NAME)?)?;

    let mut setup: Setup = wire::receive(&socket)?.message;

    while let Ok(mut frame) = wire::receive::<Hire>(&socket) {
        processes::reap(|_, _| ());
        let Some(theirs) = frame.descriptor else { continue };
        // SAFETY: this process has one thread, so its child may do anything.
        if let Ok(ForkResult::Child) = unsafe { fork() } {
            drop(socket);
            setup.view = frame.message.view.take().unwrap_or(setup.view);
            let served = panic::catch_unwind(|| supervisor::serve(&setup, &frame.message, &theirs.into()));
            processes::end_all();
            process::exit(i32::from(!matches!(served, Ok(Ok(())))));
        }
    }

    processes::end_all();
    for canary in &setup.canaries {
        fs::remove_file(canary).ok();
    }
    scratch::remove(&setup.scratch)
}

extern "C" fn do_nothing(_: libc::c_int) {}

/// Closes whatever dreamcheck's own parent left open, which trials would otherwise inherit.
fn close_inherited() -> io::Result<()> {
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse::<RawFd>().ok();
    let open: Vec<RawFd> = fs::read_dir("/dev/fd")?.flatten().filter_map(number).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: nothing in this process owns a descriptor yet. The listing's own is closed, and closing it fails.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}
