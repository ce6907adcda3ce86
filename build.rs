//! Packs the binary's relocations where the C library can read them so. Unpacked, they take 3 MiB of every process.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("HOST") == env::var_os("TARGET") && glibc_version() >= Some(vec![2, 36]) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Option<Vec<u32>> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    answer.trim().strip_prefix("glibc ")?.split('.').map(|part| part.parse().ok()).collect()
}
