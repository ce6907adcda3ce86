//! Fingerprints of content. They are saved in runs and baselines, so how they are made never changes.

use derive_more::Display;
use serde::{Deserialize, Serialize};
use serde_with::SerializeDisplay;
use sha2::{Digest as _, Sha256};

/// The first 64 bits of a SHA-256, written as hex.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, Deserialize)]
#[display("{_0:016x}")]
#[serde(try_from = "String")]
pub struct Digest(u64);

impl Digest {
    /// Fingerprints a sequence; moving a byte from one part to the next changes the result.
    pub fn of(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.as_ref().len() as u64).to_le_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize()[..8].iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// Fingerprints a value through its JSON.
    pub fn of_value(value: &impl Serialize) -> Self {
        Self::of([serde_json::to_vec(value).expect("fingerprinted values have string keys")])
    }

    /// A seed of 31 bits, so that it fits any program that it is passed to.
    pub fn seed(self) -> u64 {
        self.0 >> 33
    }
}

impl TryFrom<String> for Digest {
    type Error = std::num::ParseIntError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&hex, 16).map(Self)
    }
}
