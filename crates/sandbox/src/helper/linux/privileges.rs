//! What no trial may do, root included, whichever way its files are confined.

use std::collections::BTreeMap;

use anyhow::Result;
use nix::errno::Errno;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// System calls by number, each with the rules for its arguments. A call with no rules always matches.
pub type Calls = BTreeMap<i64, Vec<SeccompRule>>;

/// Makes sure that no program which this thread starts has a capability, even when it runs as root: with no new
/// privileges, `execve` grants none that the thread lacks or that the bounding set lacks.
pub fn withhold_capabilities() -> Result<()> {
    nix::sys::prctl::set_no_new_privs()?;
    // The supervisor shares its user with the trial, which could otherwise trace it.
    nix::sys::prctl::set_dumpable(false)?;
    // SAFETY: this `prctl` takes only numbers. It fails past the last capability, and for a user who has none.
    let drop_from_bounds =
        |capability: libc::c_ulong| unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) };
    let dropped = (0..64).take_while(|&capability| drop_from_bounds(capability) == 0).count();
    anyhow::ensure!(dropped > 0 || Errno::last() == Errno::EPERM, "cannot drop capabilities: {}", Errno::last());
    Ok(())
}

/// Gives up this thread's own capabilities.
pub fn drop_capabilities() -> Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (header, sets) = ([VERSION_3, 0], [0_u32; 6]);
    // SAFETY: version 3 reads a header of two words and two sets of three, which is what these are.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_ptr(), sets.as_ptr()) })?;
    Ok(())
}

/// The calls that reach past any confinement of files: to the user's keyrings, to message queues that outlive a
/// trial, to the supervisor's own limits, and to the host of a virtual machine.
pub fn always_refused() -> Result<Calls> {
    let outright =
        [libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key, libc::SYS_mq_open, libc::SYS_io_uring_setup];
    let mut calls: Calls = outright.into_iter().map(|call| (call, Vec::new())).collect();
    let new_limit = SeccompCondition::new(2, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?;
    calls.insert(libc::SYS_prlimit64, vec![SeccompRule::new(vec![argument(0, SeccompCmpOp::Ne, 0)?, new_limit])?]);
    calls.insert(libc::SYS_socket, vec![SeccompRule::new(vec![argument(0, SeccompCmpOp::Eq, libc::AF_VSOCK)?])?]);
    Ok(calls)
}

pub fn argument(index: u8, comparison: SeccompCmpOp, value: i32) -> Result<SeccompCondition> {
    Ok(SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value.cast_unsigned().into())?)
}

/// A filter that does `action` for these calls and allows all others.
pub fn filter(calls: Calls, action: SeccompAction) -> Result<BpfProgram> {
    Ok(SeccompFilter::new(calls, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?.try_into()?)
}

/// Makes these calls fail in this thread and all that it starts.
pub fn refuse(calls: Calls) -> Result<()> {
    Ok(seccompiler::apply_filter(&filter(calls, SeccompAction::Errno(libc::EPERM.cast_unsigned()))?)?)
}
