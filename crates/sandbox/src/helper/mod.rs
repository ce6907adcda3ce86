//! The helper processes. The keeper is dreamcheck's own program started again, with no variables and one thread; it
//! forks a supervisor for each worker, and outlives dreamcheck just long enough to clean up.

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
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, io, panic, process};

use nix::sys::signal::Signal;
use nix::unistd::{ForkResult, fork};

use super::scratch;
use super::wire::{self, Setup, SpawnSupervisor};

/// What the helpers are called in a list of processes.
pub const NAME: &str = "trial-sandbox";
/// Set for the keeper, and for nothing else.
pub const VARIABLE: &str = "DREAMCHECK_SANDBOX_KEEPER";

static IS_INITIALISED: AtomicBool = AtomicBool::new(false);

/// Must be the first call in `main`, before any thread is started.
///
/// The sandbox starts your own executable again as its helper. In that process this call never returns.
pub fn init() {
    if env::var_os(VARIABLE).is_some() {
        process::exit(i32::from(keep().is_err()));
    }
    IS_INITIALISED.store(true, Ordering::Relaxed);
}

/// No helper is started without [`init`], because it would run the caller's `main` a second time.
pub fn ensure_initialised() -> anyhow::Result<()> {
    anyhow::ensure!(
        IS_INITIALISED.load(Ordering::Relaxed),
        "`dreamcheck::init()` was not called; make it the first line of `main`, before any thread is started"
    );
    Ok(())
}

fn keep() -> io::Result<()> {
    close_inherited()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdin(fs::File::open("/dev/null")?)?;
    // The keeper survives signals meant for dreamcheck, since it alone can clean up. They are handled and not ignored,
    // because the programs that trials run would inherit an ignored signal.
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGPIPE] {
        // SAFETY: the handler does nothing.
        unsafe { processes::on_signal(signal, do_nothing) }?;
    }
    processes::adopt_orphans()?;
    // It takes its own name, so that it survives `pkill dreamcheck`.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_name(&std::ffi::CString::new(NAME)?)?;

    let mut setup: Setup = wire::receive(&socket)?.message;

    while let Ok(mut frame) = wire::receive::<SpawnSupervisor>(&socket) {
        processes::reap(|_, _| ());
        let Some(theirs) = frame.descriptor else { continue };
        // SAFETY: this process has one thread, so its child may do anything.
        if let Ok(ForkResult::Child) = unsafe { fork() } {
            drop(socket);
            setup.fs_rules = frame.message.fs_rules.take().unwrap_or(setup.fs_rules);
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
