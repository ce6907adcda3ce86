//! From the bytes of a file to a transcript.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::{Transcript, TranscriptFormat, formats};
use crate::pattern::Pattern;
use crate::{secrets, text};

/// The most that one transcript may hold, on disk and unpacked.
const MAX_BYTES: u64 = 1 << 30;
const TOO_LARGE: &str = "it holds over 1 GiB, the limit for one transcript; split it at a line break";
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// A transcript, and what else its file told.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parsed {
    pub transcript: Transcript,
    pub format: TranscriptFormat,
    /// Rows that could not be read.
    pub skipped: usize,
    /// Rows that add nothing to the conversation: settings, token counts, reasoning and repeats.
    pub bookkeeping: usize,
    /// What a person should know about this reading, skipped rows included.
    pub warnings: Vec<String>,
    /// The id that the agent's program gave the session.
    pub id: Option<String>,
    pub started: Option<Timestamp>,
    /// The notes that the agent's program says it put before the model.
    pub loaded: Vec<LoadedNotes>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadedNotes {
    /// Claude Code names the file. Codex joins its files, and names only the working directory.
    pub path: String,
    /// The text as the model got it, which may be truncated.
    pub text: String,
}

/// Reads a transcript file in any known format.
pub fn read(path: &Path) -> Result<Parsed> {
    load(path).and_then(|bytes| parse(&bytes)).with_context(|| format!("cannot read {}", path.display()))
}

/// Reads a transcript in any known format, which is told from the content alone.
pub fn parse(bytes: &[u8]) -> Result<Parsed> {
    Ok(parse_with_text(&unpack(bytes)?)?.0)
}

/// Parses unpacked bytes, and also gives the text that they decoded to.
pub(super) fn parse_with_text(bytes: &[u8]) -> Result<(Parsed, Cow<'_, str>)> {
    // JSON is read even with bad bytes, since a log that is still being written can end inside a character.
    let (lossy, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let lossy = text::with_line_feeds(lossy);
    if let Some(mut parsed) = formats::read_json(&lossy) {
        if malformed
            && let Some(line) = lossy.lines().position(|line| line.trim_end_matches('\u{fffd}').contains('\u{fffd}'))
        {
            parsed.warnings.push(format!("line {} is not UTF-8 text; its bad bytes are shown as \u{fffd}", line + 1));
        }
        return Ok((parsed, lossy));
    }
    let text = Cow::from(text::decode(bytes)?);
    Ok((formats::read_text(&text), text))
}

pub(super) fn load(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    ensure!(size <= MAX_BYTES, TOO_LARGE);
    read_limited(file, size, MAX_BYTES)
}

/// As [`secrets::mask`], for a file, which stays packed if it was. `None` if it is not text or has nothing to mask.
pub fn mask_file(bytes: &[u8], planted: &[Pattern]) -> Option<Vec<u8>> {
    let unpacked = unpack(bytes).ok()?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&unpacked);
    if malformed && text.contains('\0') {
        return None;
    }
    let Cow::Owned(masked) = secrets::mask(&text, planted) else { return None };
    Some(match &unpacked {
        Cow::Borrowed(_) => masked.into_bytes(),
        Cow::Owned(_) => zstd::encode_all(masked.as_bytes(), 0).expect("packing in memory does not fail"),
    })
}

pub(super) fn unpack(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    if !bytes.starts_with(&ZSTD_MAGIC) {
        ensure!(bytes.len() as u64 <= MAX_BYTES, TOO_LARGE);
        return Ok(bytes.into());
    }
    // The size is measured first, so that a decompression bomb costs no memory.
    let size = io::copy(&mut zstd::Decoder::with_buffer(bytes)?.take(MAX_BYTES + 1), &mut io::sink());
    let size = size.context("cannot unpack it as zstd")?;
    ensure!(size <= MAX_BYTES, TOO_LARGE);
    Ok(read_limited(zstd::Decoder::with_buffer(bytes)?, size, MAX_BYTES)?.into())
}

fn read_limited(source: impl Read, expected: u64, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected as usize);
    source.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, TOO_LARGE);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_source_is_refused_at_the_limit() {
        assert_eq!(read_limited(std::io::repeat(b'a'), 0, 100).unwrap_err().to_string(), TOO_LARGE);
        assert_eq!(read_limited(&b"abc"[..], 0, 3).unwrap(), b"abc");
    }

    #[test]
    fn an_oversized_file_is_refused_unread() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MAX_BYTES + 1).unwrap();
        assert!(format!("{:#}", read(file.path()).unwrap_err()).ends_with(TOO_LARGE));
    }
}
