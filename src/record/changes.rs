//! What a trial changed in its workspace, as the log spells it.

use base64::prelude::{BASE64_STANDARD, Engine};
use dreamcheck_sandbox::{ChangeKind, FileChange, FileData, FileKind};
use serde::{Deserialize, Serialize};

use crate::secrets::holds_a_mask;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedChange {
    #[serde(with = "SavedFileChange")]
    pub change: FileChange,
    #[serde(rename = "form", with = "SavedFileKind")]
    pub file_kind: FileKind,
    /// Absent for a file that was removed, or was too large to keep.
    pub content: Option<Content>,
    /// When it was last written, since build tools go by which file is newer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<jiff::Timestamp>,
    /// Absent where it is the usual one for its kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions: Option<u32>,
}

impl SavedChange {
    /// Whether the log has all that is needed to make the change again.
    pub fn is_whole(&self) -> bool {
        match &self.content {
            Some(Content::Text(text)) => !holds_a_mask(text),
            Some(Content::Base64(_)) => true,
            None => self.change.kind == ChangeKind::Removed || matches!(self.file_kind, FileKind::Link(_)),
        }
    }

    pub fn mode(&self) -> u32 {
        self.permissions.unwrap_or(FileData::usual_mode(self.file_kind == FileKind::Executable))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FileChange")]
struct SavedFileChange {
    path: String,
    #[serde(with = "SavedChangeKind")]
    kind: ChangeKind,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ChangeKind", rename_all = "lowercase")]
pub enum SavedChangeKind {
    Added,
    Modified,
    Removed,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FileKind", rename_all = "lowercase")]
enum SavedFileKind {
    Plain,
    Executable,
    Link(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    Base64(String),
}

impl From<&[u8]> for Content {
    fn from(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::Text(text.to_owned()),
            Err(_) => Self::Base64(BASE64_STANDARD.encode(bytes)),
        }
    }
}

impl Content {
    pub fn bytes(&self) -> anyhow::Result<Vec<u8>> {
        Ok(match self {
            Self::Text(text) => text.clone().into_bytes(),
            Self::Base64(encoded) => BASE64_STANDARD.decode(encoded)?,
        })
    }
}
