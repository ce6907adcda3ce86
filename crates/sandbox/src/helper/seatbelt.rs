//! The macOS sandbox: each command runs under `sandbox-exec` with a profile made from the `FsRules`.

use std::ffi::OsString;
use std::path::Path;

use super::confinement::Reach;
use crate::Network;
use crate::fs_rules::Access;

/// What any program needs in order to start. Names and sizes stay visible everywhere, since programs resolve their
/// own paths through hidden folders; contents do not.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec pseudo-tty ipc-posix-sem file-read-metadata)
(allow system-socket (socket-domain AF_UNIX))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(allow file-read-data (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read-data file-write-data file-ioctl
    (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"#;

/// Another process's variables can be read through either `sysctl-read` or `process-info`, and `(deny default)` does not
/// cover the second. So both are closed, and opened only for facts about the machine and the trial's own processes.
const PROCESSES: &str = r#"(deny process-info*)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read
    (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
    (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
    (sysctl-name-prefix "sysctl.proc_") (sysctl-name-prefix "net.routetable.")
    (sysctl-name "kern.argmax") (sysctl-name "kern.boottime") (sysctl-name "kern.hostname") (sysctl-name "kern.ngroups")
    (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64") (sysctl-name "kern.version")
    (sysctl-name "vm.loadavg"))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
"#;

/// Sockets, names, and the services that check certificates.
const NETWORK: &str = r#"(allow system-socket)
(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
    (global-name "com.apple.trustd.agent") (global-name "com.apple.ocspd") (global-name "com.apple.SecurityServer")
    (global-name "com.apple.networkd") (global-name "com.apple.system.opendirectoryd.membership")
    (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

/// The words to put before a command.
pub fn prefix(reach: &Reach, with_suite: bool) -> Vec<OsString> {
    ["/usr/bin/sandbox-exec", "-p", &profile(reach, with_suite), "--"].map(OsString::from).into()
}

/// Each folder's rule comes before the rules inside it, because in a profile a later rule overrides an earlier one.
fn profile(reach: &Reach, with_suite: bool) -> String {
    let mut profile = [BASE, PROCESSES].concat();
    let fs_rules = reach.fs_rules(with_suite);
    for (path, access) in fs_rules.rules().chain([(reach.trial.as_path(), Access::Write)]) {
        let verdict = |needed| if access >= needed { "allow" } else { "deny" };
        let place = format!("(subpath {})", quoted(path));
        profile += &format!("({} file-read-data file-read-xattr file-map-executable {place})\n", verdict(Access::Read));
        profile += &format!("({} file-write* {place})\n", verdict(Access::Write));
    }
    for folder in fs_rules.listed() {
        profile += &format!("(allow file-read-data (literal {}))\n", quoted(folder));
    }
    profile += &format!("(allow network-bind network-outbound (subpath {}))\n", quoted(&reach.trial));
    for port in &reach.ports {
        profile += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
    }
    if reach.setup.network == Network::All {
        profile += NETWORK;
    }
    profile
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""))
}
