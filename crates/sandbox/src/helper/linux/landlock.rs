//! The fallback where namespaces are denied: Landlock for files, ports and signals, and seccomp for the rest.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use landlock::{
    ABI, Access as _, AccessFs, AccessNet, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::SeccompRule;

use super::broker::Broker;
use super::privileges::{self, Calls, argument};
use crate::fs_rules::{Access, FsRules};
use crate::pool::lock;
use crate::tree;

/// The newest version whose rights are understood here. An older kernel enforces those that it knows.
const VERSION: ABI = ABI::V9;
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// Gathers the rules, and returns what confines the thread that calls it.
pub fn prepare(
    Broker { fs_rules, trial, ports, loopback, .. }: &Broker,
) -> Result<impl FnOnce() -> Result<()> + use<>> {
    // `/proc` is safe to show, since Landlock itself protects the memory and variables of processes outside.
    let mut readable = vec![PathBuf::from("/proc")];
    let mut writable: Vec<PathBuf> = DEVICES.iter().map(PathBuf::from).chain([trial.clone()]).collect();
    for (path, access) in fs_rules.rules() {
        match access {
            Access::Read => grant(fs_rules, path, access, &mut readable),
            Access::Write => grant(fs_rules, path, access, &mut writable),
            Access::Hidden => {}
        }
    }

    let open_network = ports.is_none();
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(VERSION))?.scope(Scope::from_all(VERSION))?;
    if !open_network {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp | AccessNet::BindTcp)?;
    }
    let mut ruleset = (ruleset.create()?)
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(VERSION)))?
        .add_rules(path_beneath_rules(fs_rules.listed(), AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(VERSION)))?;
    if let Some(gateways) = ports {
        let own =
            lock(loopback).block.clone().map(|port| NetPort::new(port, AccessNet::ConnectTcp | AccessNet::BindTcp));
        for rule in gateways.iter().map(|&port| NetPort::new(port, AccessNet::ConnectTcp)).chain(own) {
            ruleset = ruleset.add_rule(rule)?;
        }
    }
    let refused = refused_calls(open_network)?;

    Ok(move || {
        privileges::withhold_capabilities()?;
        privileges::drop_capabilities()?;
        ensure!(ruleset.restrict_self()?.ruleset != RulesetStatus::NotEnforced, "this system has no Landlock");
        privileges::refuse(refused)
    })
}

/// Landlock can only allow, so a folder that holds something less open is granted entry by entry, around that.
fn grant(fs_rules: &FsRules, path: &Path, access: Access, granted: &mut Vec<PathBuf>) {
    if fs_rules.access(path) < access {
        return;
    }
    if !fs_rules.has_less_within(path, access) {
        return granted.push(path.to_owned());
    }
    for entry in tree::entries(path) {
        // Links are skipped, because a rule on a link would grant its target.
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            grant(fs_rules, &entry.path(), access, granted);
        }
    }
}

fn refused_calls(open_network: bool) -> Result<Calls> {
    let mut calls = privileges::always_refused()?;
    // System V IPC is refused, because its objects are shared by the whole machine and outlive their maker.
    let shared = [libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_semget, libc::SYS_semctl];
    calls.extend(shared.into_iter().chain([libc::SYS_msgget, libc::SYS_msgctl]).map(|call| (call, Vec::new())));
    if open_network {
        return Ok(calls);
    }
    // Landlock knows only TCP, so there must be no other kind of socket that leaves the machine.
    let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let mut sockets =
        vec![SeccompRule::new(families.iter().map(|&family| argument(0, Ne, family)).collect::<Result<_>>()?)?];
    for family in [libc::AF_INET, libc::AF_INET6] {
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW, libc::SOCK_SEQPACKET] {
            sockets.push(SeccompRule::new(vec![argument(0, Eq, family)?, argument(1, MaskedEq(0xf), kind)?])?);
        }
        let not_tcp = [argument(2, Ne, 0)?, argument(2, Ne, libc::IPPROTO_TCP)?];
        sockets.push(SeccompRule::new([argument(0, Eq, family)?].into_iter().chain(not_tcp).collect())?);
    }
    calls.insert(libc::SYS_socket, sockets);
    // TCP Fast Open is refused, because it connects without calling `connect`.
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        let fast_open = argument(flags, MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN)?;
        calls.insert(call, vec![SeccompRule::new(vec![fast_open])?]);
    }
    Ok(calls)
}
