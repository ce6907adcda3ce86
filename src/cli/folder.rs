//! A run's folder: where it goes, and the reports that it is left with.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::output;
use crate::record::{LOG_FILE, REPORTS};
use crate::report::{Format, Report};

/// `out` if it is a run or free to become one, and otherwise a new folder under `reports/`.
pub fn claim(out: Option<&Path>, suite: &str) -> Result<PathBuf> {
    out.map_or_else(|| new_folder(suite), named_folder)
}

fn named_folder(out: &Path) -> Result<PathBuf> {
    let would_overwrite =
        Format::SAVED.iter().find(|(_, name)| out.join(name).exists() && !out.join(LOG_FILE).exists());
    if let Some((_, name)) = would_overwrite {
        anyhow::bail!(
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
    let mut folder = Path::new(REPORTS).join(&name);
    for copy in 2.. {
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => folder.set_file_name(format!("{name}-{copy}")),
            made => {
                made.with_context(|| format!("cannot make {}", folder.display()))?;
                break;
            }
        }
    }
    Ok(folder)
}

pub fn save_reports(report: &Report, folder: &Path) -> Result<()> {
    Format::SAVED.iter().try_for_each(|&(format, name)| output::save_report(report, format, &folder.join(name)))
}
