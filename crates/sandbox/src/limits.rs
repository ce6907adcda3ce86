//! How much one trial may use before it is stopped.

use std::env;
use std::path::Path;

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::statvfs::statvfs;
use serde::{Deserialize, Serialize};

pub const MIB: u64 = 1 << 20;
/// What one command may print, on both pipes together.
pub const OUTPUT_BYTES: u64 = 512 * MIB;
/// What is kept of the start of each pipe, and again of its end.
pub const KEPT_BYTES: usize = 4 << 20;
/// The largest file, or set of files, that is read back out of a cell.
pub const READ_BYTES: u64 = 256 * MIB;
/// The same for notes: the largest store that a review command can be given, and room for it to grow.
pub const STORE_BYTES: u64 = 2048 * MIB;

const PROCESSES: u64 = 512;
const DISK_BYTES: u64 = 16 * 1024 * MIB;

/// The limits that depend on the machine, and that its user may therefore set.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub processes: u64,
    pub disk_bytes: u64,
}

impl Limits {
    pub fn for_scratch(folder: &Path) -> Result<Self> {
        let share = free_bytes(folder).map_or(DISK_BYTES, |free| DISK_BYTES.min(free / 4));
        Ok(Self {
            processes: variable("DREAMCHECK_MAX_PROCESSES")?.unwrap_or(PROCESSES),
            disk_bytes: variable("DREAMCHECK_MAX_DISK_MB")?.map_or(share, |megabytes| megabytes * MIB),
        })
    }
}

fn variable(name: &str) -> Result<Option<u64>> {
    let Ok(value) = env::var(name) else { return Ok(None) };
    let number: std::num::NonZeroU32 =
        value.parse().with_context(|| format!("{name} is `{value}`; give a whole number above 0"))?;
    Ok(Some(number.get().into()))
}

/// Raises the limit on open files, since each running trial holds a few sockets and the default is only 256 or 1,024.
pub fn allow_many_open_files() {
    const ENOUGH: u64 = 10_240;
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(ENOUGH)), hard).ok();
    }
}

pub fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = statvfs(folder).ok()?;
    (u128::from(disk.blocks_available()) * u128::from(disk.fragment_size())).try_into().ok()
}
