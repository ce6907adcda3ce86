//! The append-only log: one JSON object to a line.
//!
//! Transcripts and notes go on an `attachment` line just before the record that they belong to. Reading a log
//! skips those lines and keeps their places, so that memory does not grow with them.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::repricing::Repricing;
use super::{Entry, FORMAT, RunState, Snapshot, TaskInfo};
use crate::model::Prices;

/// What makes a folder a run.
pub const LOG_FILE: &str = "log.jsonl";
pub const LOG_START: &[u8] = b"{\"run\":{\"format\"";
const ATTACHMENT: &str = "{\"attachment\":";
const HEADER: &str = "{\"run\":";
const BOM: &[u8] = "\u{feff}".as_bytes();
const MAX_ATTACHMENT_BYTES: u64 = 1 << 30;
const MAX_RECORD_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Attachment<T> {
    attachment: T,
}

/// Where a record's attachment is, if it has one.
#[derive(Clone, Debug)]
pub struct Attached<T>(Option<(Arc<Path>, u64)>, PhantomData<fn() -> T>);

impl<T> Default for Attached<T> {
    fn default() -> Self {
        Self(None, PhantomData)
    }
}

impl<T: DeserializeOwned> Attached<T> {
    pub fn exists(&self) -> bool {
        self.0.is_some()
    }

    pub fn load(&self) -> Result<Option<T>> {
        let Some((path, offset)) = &self.0 else { return Ok(None) };
        let read = || -> Result<Attachment<T>> {
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(*offset))?;
            let mut line = Vec::new();
            BufReader::new(file).take(MAX_ATTACHMENT_BYTES).read_until(b'\n', &mut line)?;
            Ok(serde_json::from_slice(&line)?)
        };
        Ok(Some(read().with_context(|| format!("{} is damaged at byte {offset}", path.display()))?.attachment))
    }
}

impl Entry {
    fn attach(&mut self, place: Option<(Arc<Path>, u64)>) {
        match self {
            Self::Trial(trial) | Self::Ungraded(trial) => trial.evidence = Attached(place, PhantomData),
            Self::Snapshot(snapshot) => snapshot.content = Attached(place, PhantomData),
            _ => {}
        }
    }
}

/// An entry ready to append. Making one is the slow part, and needs no hold on the log.
pub struct LogLine {
    entry: Entry,
    text: String,
}

impl LogLine {
    /// The entry becomes what `redact` leaves of it, so that a run prints nothing that its log does not hold.
    pub fn new(entry: Entry, attachment: Option<&impl Serialize>, redact: impl Fn(&str) -> Cow<'_, str>) -> Self {
        fn json_line(value: &impl Serialize) -> String {
            serde_json::to_string(value).expect("records have string keys") + "\n"
        }
        let mut text = attachment.map(|attachment| json_line(&Attachment { attachment })).unwrap_or_default();
        text += &json_line(&entry);
        let Cow::Owned(text) = redact(&text) else { return Self { entry, text } };
        let redacted = text.trim_end().rsplit('\n').next().and_then(|line| serde_json::from_str(line).ok());
        let entry = match (entry, redacted) {
            (Entry::Snapshot(own), Some(Entry::Snapshot(snapshot))) => {
                Entry::Snapshot(Box::new(Snapshot { whole_store: own.whole_store, ..*snapshot }))
            }
            (entry, redacted) => redacted.unwrap_or(entry),
        };
        Self { entry, text }
    }
}

/// A log held for writing. No other process can hold it meanwhile.
pub struct Log {
    file: File,
    path: Arc<Path>,
    length: u64,
}

impl Log {
    /// Opens or starts the log in `folder`, and gives the state of what it already holds.
    pub fn open(folder: &Path) -> Result<(Self, Option<RunState>)> {
        let path: Arc<Path> = folder.join(LOG_FILE).into();
        let opened =
            fs::create_dir_all(folder).and_then(|()| File::options().read(true).append(true).create(true).open(&path));
        let file = opened.with_context(|| format!("cannot write {}", path.display()))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another run is using {}; wait for it, or choose another --out", folder.display())
            }
            locked => locked.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        let (state, length) = replay_priced(&file, &path, None)?;
        // Whatever lies past the last whole record was cut off by a crash.
        file.set_len(length)?;
        Ok((Self { file, path, length }, state))
    }

    /// The state of all that the log holds now.
    pub fn reread(&self) -> Result<RunState> {
        let (state, _) = replay_priced(&self.file, &self.path, None)?;
        state.with_context(|| never_started(&self.path))
    }

    /// Writes the line whole or not at all, and gives its entry back.
    pub fn append(&mut self, line: LogLine) -> io::Result<Entry> {
        let LogLine { mut entry, text } = line;
        if let Err(error) = self.file.write_all(text.as_bytes()) {
            self.file.set_len(self.length)?;
            return Err(error);
        }
        entry.attach(text.starts_with(ATTACHMENT).then(|| (Arc::clone(&self.path), self.length)));
        self.length += text.len() as u64;
        Ok(entry)
    }

    /// Whether the log's path still leads to the file that is being written.
    pub fn is_in_place(&self) -> bool {
        let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        self.path.metadata().map(identity).ok() == self.file.metadata().map(identity).ok()
    }

    /// Writes out a log that is no longer in place, and says where. Whatever took its place is left alone.
    pub fn rescue(&mut self) -> io::Result<PathBuf> {
        let folder = self.path.parent().unwrap_or(&self.path);
        let folder = if self.path.exists() { folder.join("rescued") } else { folder.to_owned() };
        fs::create_dir_all(&folder)?;
        self.file.rewind()?;
        io::copy(&mut self.file, &mut File::create_new(folder.join(LOG_FILE))?)?;
        Ok(folder)
    }

    /// A handle for forcing the log to disk without holding up those who append.
    pub fn flusher(&self) -> io::Result<File> {
        self.file.try_clone()
    }
}

impl RunState {
    /// Reads the run in a folder, which may still be going on.
    pub fn read(run: &Path) -> Result<Self> {
        Self::read_priced(run, None)
    }

    /// As [`Self::read`], under these prices if they are not the run's own.
    pub fn read_priced(run: &Path, prices: Option<&Prices>) -> Result<Self> {
        let (file, path) = find(run)?;
        let mut state = replay_priced(&file, &path, prices)?.0.with_context(|| never_started(&path))?;
        state.is_going_on = state.stop.is_none() && matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        Ok(state)
    }

    /// As [`Self::read_priced`], showing `on_entry` each entry after the header.
    pub fn read_each(run: &Path, prices: Option<&Prices>, mut on_entry: impl FnMut(&Entry)) -> Result<Self> {
        let (file, path) = find(run)?;
        let mut repricing = replay(&file, &path, |_| ())?.0.and_then(|state| state.repricing(prices));
        let (state, _) = replay(&file, &path, |entry| {
            repricing.iter_mut().for_each(|repricing| repricing.apply(entry));
            on_entry(entry);
        })?;
        state.with_context(|| never_started(&path))
    }

    fn repricing(&self, prices: Option<&Prices>) -> Option<Repricing> {
        let others = prices.filter(|prices| self.header.is_priced_otherwise(prices));
        let prices = others.or(self.header.prices.as_ref().filter(|_| self.is_repriced))?;
        Some(Repricing::new(prices.clone(), &self.header))
    }
}

fn never_started(log: &Path) -> String {
    format!("{} is empty: the run never started", log.display())
}

fn find(run: &Path) -> Result<(File, Arc<Path>)> {
    let folder = if run.is_file() { run.parent().unwrap_or(run) } else { run };
    let path: Arc<Path> = folder.join(LOG_FILE).into();
    let file =
        File::open(&path).with_context(|| format!("{} is not a run: cannot read its {LOG_FILE}", run.display()))?;
    Ok((file, path))
}

/// A log whose prices have changed is read twice, since the last prices apply from its start.
fn replay_priced(file: &File, path: &Arc<Path>, prices: Option<&Prices>) -> Result<(Option<RunState>, u64)> {
    let (state, length) = replay(file, path, |_| ())?;
    match state.as_ref().and_then(|state| state.repricing(prices)) {
        Some(mut repricing) => replay(file, path, |entry| repricing.apply(entry)),
        None => Ok((state, length)),
    }
}

/// The log's state, and the length of its whole records.
fn replay(mut file: &File, path: &Arc<Path>, mut on_entry: impl FnMut(&mut Entry)) -> Result<(Option<RunState>, u64)> {
    file.rewind()?;
    let mut reader = BufReader::with_capacity(1 << 16, file);
    let mut state: Option<RunState> = None;
    let (mut offset, mut whole, mut attachment) = (0, 0, None);
    let (mut line, mut tasks) = (Vec::new(), HashSet::new());
    for number in 1_u64.. {
        let start = offset;
        line.clear();
        offset += reader.by_ref().take(ATTACHMENT.len() as u64).read_until(b'\n', &mut line)? as u64;
        if line == ATTACHMENT.as_bytes() {
            offset += reader.skip_until(b'\n')? as u64;
            attachment = Some((Arc::clone(path), start));
            continue;
        }
        if !line.ends_with(b"\n") {
            offset += reader.by_ref().take(MAX_RECORD_BYTES).read_until(b'\n', &mut line)? as u64;
        }
        let at = || format!("{}:{number}", path.display());
        let json = line.strip_prefix(BOM).unwrap_or(&line).trim_ascii();
        if !line.ends_with(b"\n") {
            let is_ours =
                state.is_some() || json.iter().zip(HEADER.as_bytes()).all(|(found, expected)| found == expected);
            ensure!(is_ours, "{}: this is not a dreamcheck log", at());
            ensure!(reader.fill_buf()?.is_empty(), "{}: the line is over {} MiB", at(), MAX_RECORD_BYTES >> 20);
            break;
        } else if json.is_empty() {
            continue;
        }
        if state.is_none() {
            check_format(json).with_context(at)?;
        }
        let damaged = || format!("{}: the record is damaged; remove that line to keep the rest of the run", at());
        let mut entry: Entry = serde_json::from_slice(json).with_context(damaged)?;
        entry.attach(attachment.take());
        match (&mut state, entry) {
            (None, Entry::Run(header)) => {
                ensure!(header.is_sound(), "{}: the run's settings are damaged; they do not fit each other", at());
                tasks = header.tasks.iter().map(TaskInfo::full_name).collect();
                state = Some(RunState::new(*header));
            }
            (Some(_), Entry::Run(_)) | (None, _) => bail!("{}: a log holds one run; give each its own folder", at()),
            (Some(state), entry) if !state.header.has_place_for(&entry, &tasks) => bail!(damaged()),
            (Some(state), mut entry) => {
                on_entry(&mut entry);
                state.apply(entry);
            }
        }
        whole = offset;
    }
    Ok((state, whole))
}

fn check_format(first_line: &[u8]) -> Result<()> {
    let format =
        serde_json::from_slice::<serde_json::Value>(first_line).ok().and_then(|line| line["run"]["format"].as_u64());
    let format = format.context("this is not a dreamcheck log")?;
    ensure!(format <= FORMAT.into(), "the log has format {format}, from a later dreamcheck; upgrade to read it");
    Ok(())
}
