//! A Brainpack: a gzipped tar of `brainpack.json` and a store's files. It is unpacked in memory.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use dreamcheck_sandbox::FileData;
use flate2::read::MultiGzDecoder;
use tar::EntryType;

use super::ReadSibling;
use crate::notes::folder::Collector;
use crate::notes::{Files, classify, path};

const MANIFEST: &str = "brainpack.json";

/// Counts headers too, which the tar reader holds in memory whatever their size.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

pub fn manifest(files: &Files) -> Vec<String> {
    if files.contains_key(MANIFEST) { vec![MANIFEST.into()] } else { Vec::new() }
}

pub fn open(_: &Path, file: &FileData, _: ReadSibling<'_>) -> Result<Option<Files>> {
    const GZIP: [u8; 2] = [0x1f, 0x8b];
    if file.bytes.starts_with(&GZIP) { unpack(&file.bytes).map(Some) } else { Ok(None) }
}

/// The files beside and below the manifest.
fn unpack(bytes: &[u8]) -> Result<Files> {
    let files = entries(bytes).context("it is not a usable Brainpack archive")?;
    let manifests = files.keys().filter(|name| path::file_name(name) == MANIFEST);
    let manifest = manifests.min_by_key(|name| name.len());
    let manifest = manifest.with_context(|| format!("the archive has no {MANIFEST}; unpack it and name the folder"))?;
    let root = manifest[..manifest.len() - MANIFEST.len()].to_owned();
    let rooted = |(name, bytes): (String, _)| (name.strip_prefix(&root).unwrap_or(&name).to_owned(), bytes);
    Ok(files.into_iter().map(rooted).collect())
}

fn entries(bytes: &[u8]) -> Result<Files> {
    let mut archive = tar::Archive::new(MultiGzDecoder::new(bytes).take(MAX_UNPACKED_BYTES));
    let too_large = || format!("it unpacks to more than {} MiB", MAX_UNPACKED_BYTES >> 20);
    let mut collector = Collector::default();
    for entry in archive.entries()? {
        let entry = entry?;
        let name = String::from_utf8(entry.path_bytes().into_owned()).context("an entry's name is not UTF-8")?;
        ensure!(entry.raw_file_position().saturating_add(entry.size()) < MAX_UNPACKED_BYTES, too_large());
        match entry.header().entry_type() {
            _ if name.split('/').any(classify::is_ignored) => {}
            EntryType::Directory | EntryType::XGlobalHeader => {}
            EntryType::Regular => {
                // Packers write any mode, even none, so only the executable bit is taken.
                let is_executable = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
                collector.add(path::inside(&name)?, entry.size(), FileData::usual_mode(is_executable), entry)?;
            }
            _ => bail!("{name:?} is a link or a device; pack the file itself"),
        }
    }
    // Only at its end does gzip check that nothing was damaged or cut off.
    let mut rest = archive.into_inner();
    std::io::copy(&mut rest, &mut std::io::sink())?;
    ensure!(rest.limit() > 0, too_large());
    Ok(collector.files)
}
