//! Files' times. An access time tells whether a file has been read, at no cost to a trial and under any kind of sandbox.

use std::fs::{File, FileTimes};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use crate::tree::FILE_TIME;
use crate::{Area, CellFiles};

/// Some file systems round times, to two seconds at worst.
const ROUNDING: Duration = Duration::from_secs(2);

/// Whether the scratch folder's file system keeps access times, which one that is mounted with `noatime` does not.
pub static IS_KEPT: LazyLock<bool> = LazyLock::new(|| {
    let probe = || {
        let mut file = tempfile::tempfile()?;
        file.write_all(b"probe")?;
        forget(&file)?;
        file.read_exact_at(&mut [0], 0)?;
        was_read(&file)
    };
    probe().unwrap_or(false)
});

pub fn forget(file: &File) -> io::Result<()> {
    file.set_times(FileTimes::new().set_accessed(*FILE_TIME))
}

pub fn was_read(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.accessed()? > *FILE_TIME + ROUNDING)
}

impl CellFiles {
    pub fn modified(&self, area: Area, path: &str) -> Option<SystemTime> {
        File::from(self.folder(area).open(path.as_ref()).ok()?).metadata().ok()?.modified().ok()
    }

    pub fn set_modified(&self, area: Area, path: &str, time: SystemTime) -> io::Result<()> {
        File::from(self.folder(area).open(path.as_ref())?).set_modified(time)
    }
}
