//! Keeps credentials out of what is saved, shown, or sent to a reviewer or a trial.
//!
//! [`mask`] hides them for good, by their shape. [`Keys`] hides them so that a run can read its own log back.

mod keys;
mod mask;
mod named;
pub mod placeholders;
mod plain;
mod redact;
#[cfg(test)]
mod tests;

pub use keys::{Keys, holds_a_mask, is_distinctive, without_tags};
pub use mask::mask;
pub use redact::{Folders, KeyIn, hide_key};

pub fn is_secret_variable(name: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASS", "PW", "CREDENTIAL", "CREDENTIALS", "AUTH"];
    name.to_uppercase().split('_').any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

pub fn is_env_file(name: &str) -> bool {
    name == ".env" || name.starts_with(".env.")
}

/// Text as it stands inside a JSON string.
fn escaped(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    json[1..json.len() - 1].to_owned()
}
