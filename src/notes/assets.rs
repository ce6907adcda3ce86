//! The files of a store that reach a trial and have no text view: databases, pictures, hidden settings.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use dreamcheck_sandbox::{Digest, FileData};

use super::classify::is_text;
use super::records::is_hidden;
use crate::pattern::Pattern;
use crate::transcript::mask_file;

pub type Assets = BTreeMap<String, Asset>;

#[derive(Clone, derive_more::Debug, PartialEq, Eq)]
pub struct Asset {
    /// Absent in notes from a log that did not keep them, until those are [restored](super::Notes::restored_from).
    #[debug(skip)]
    pub bytes: Option<Arc<[u8]>>,
    pub digest: Digest,
    pub size: usize,
    pub mode: u32,
    /// Whether a run's log keeps its bytes. It keeps what a review wrote, since the user's store has the rest.
    pub is_logged: bool,
    /// Where it goes in the workspace, instead of the notes folder.
    pub place: Option<String>,
    /// The user's name for a file that was given on its own.
    pub kept_as: Option<String>,
}

impl Asset {
    pub(super) fn new(FileData { bytes, mode }: FileData) -> Self {
        let (digest, size) = (Digest::of([&bytes]), bytes.len());
        Self { bytes: Some(bytes), digest, size, mode, is_logged: false, place: None, kept_as: None }
    }

    /// The file as the user keeps it.
    pub(super) fn file(&self) -> Option<FileData> {
        Some(FileData::new(self.bytes.clone()?, self.mode))
    }

    /// The file as a trial or a review command gets it. Hidden text is masked, since settings are where keys are kept.
    pub(super) fn handed_over(&self, path: &str, planted: &[Pattern]) -> Option<FileData> {
        let bytes = self.bytes.as_ref()?;
        let masked = (is_hidden(path) && self.is_text()).then(|| mask_file(bytes, planted)).flatten();
        Some(FileData::new(masked.map_or_else(|| bytes.clone(), Arc::from), self.mode))
    }

    pub(super) fn is_text(&self) -> bool {
        self.bytes.as_ref().is_some_and(|bytes| is_text(bytes))
    }

    /// What tells it from another. Of its mode that is only what git keeps, so that a clone has the same notes.
    pub(super) fn as_given(&self) -> (Digest, bool, Option<&str>) {
        (self.digest, self.mode & 0o100 != 0, self.place.as_deref())
    }

    /// This file, which a review command left where it had been given `old`.
    pub(super) fn succeeding(self, old: Option<&Self>, path: &str, planted: &[Pattern]) -> Self {
        let Some(old) = old else { return Self { is_logged: true, ..self } };
        let mode = if (old.mode ^ self.mode) & 0o100 == 0 { old.mode } else { self.mode };
        if self.digest == old.digest || old.handed_over(path, planted).map(|given| given.bytes) == self.bytes {
            Self { mode, ..old.clone() }
        } else {
            Self { mode, is_logged: true, ..self }
        }
    }
}

/// Takes the bytes that a log left out from the user's own files, where those are still the same.
pub(super) fn restore(assets: &mut Assets, original: &Assets) -> Result<()> {
    let by_digest: HashMap<_, _> = original.values().map(|asset| (asset.digest, &asset.bytes)).collect();
    for (path, asset) in assets.iter_mut().filter(|(_, asset)| asset.bytes.is_none()) {
        let lost = || {
            let name = asset.kept_as.as_ref().unwrap_or(path);
            format!(
                "the run's {name} is neither in its log nor in the arm's notes: it has been changed since, or a review \
                 left it too large to log or with a key in it. Put the file back, or start a new run"
            )
        };
        asset.bytes = Some(by_digest.get(&asset.digest).and_then(|&bytes| bytes.clone()).with_context(lost)?);
    }
    Ok(())
}
