//! A run's folder: where it goes, and whether it is free.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::record::{LOG_FILE, REPORTS};
use crate::report::Format;

/// `out` if it is a run or free to become one, and otherwise a new folder under `reports/`.
pub fn claim(out: Option<&Path>, suite: &str) -> Result<PathBuf> {
    let Some(out) = out else { return new_folder(suite) };
    for (_, name) in Format::SAVED {
        ensure!(
            out.join(LOG_FILE).exists() || !out.join(name).exists(),
            "{} is not a run, and has a {name} that a run would overwrite; choose another --out",
            out.display()
        );
    }
    ensure!(!out.is_file(), "--out {} is a file; name a folder", out.display());
    Ok(out.to_owned())
}

fn new_folder(suite: &str) -> Result<PathBuf> {
    fs::create_dir_all(REPORTS).with_context(|| format!("cannot make {REPORTS}/; name a folder with --out"))?;
    let name = format!("{suite}-{}", jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M"));
    let (mut folder, mut copy) = (Path::new(REPORTS).join(&name), 1);
    while let Err(error) = fs::create_dir(&folder) {
        if error.kind() != ErrorKind::AlreadyExists {
            return Err(error).with_context(|| format!("cannot make {}", folder.display()));
        }
        copy += 1;
        folder.set_file_name(format!("{name}-{copy}"));
    }
    Ok(folder)
}
