//! What follows the `#` in a link to a part of the page.

use dreamcheck_sandbox::Digest;

use crate::record::{SnapshotKey, TrialKey};
use crate::text::printable;

/// The script opens it.
pub fn trial(key: &TrialKey) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair("trial", &printable(&key.to_string())).finish()
}

/// The id of a review's fold.
pub fn review(key: &SnapshotKey) -> String {
    format!("review-{}-{:08x}", key.round, Digest::of_value(key).seed() as u32)
}
