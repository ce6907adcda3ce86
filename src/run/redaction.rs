//! What a run keeps out of its log, and so out of its reports: keys, and the paths of this machine.

use std::borrow::Cow;

use serde::Serialize;

use crate::record::{Entry, LogLine};
use crate::secrets::{Folders, Keys};

#[derive(Default)]
pub struct Redaction {
    pub keys: Keys,
    pub folders: Folders,
}

impl Redaction {
    pub fn line(&self, entry: Entry, attachment: Option<&impl Serialize>) -> LogLine {
        match entry {
            // These hold only figures, and the names of models.
            Entry::Sending(_) | Entry::Charge(_) | Entry::Budget(_) | Entry::Prices(_) | Entry::Version { .. } => {
                LogLine::new(entry, attachment, |json| json.into())
            }
            // These are read back, so their paths stay as their author wrote them.
            Entry::Run(_) | Entry::Compare(_) | Entry::Gates(_) => {
                LogLine::new(entry, attachment, |json| self.keys.mask_known(json))
            }
            Entry::Snapshot(_) | Entry::Judged { .. } => {
                LogLine::new(entry, attachment, |json| self.keys.mask_notes(json))
            }
            _ => LogLine::new(entry, attachment, |json| self.apply(json)),
        }
    }

    pub fn text(&self, text: &str) -> String {
        self.apply(text).into_owned()
    }

    fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.folders.replace(self.keys.mask(text))
    }
}
