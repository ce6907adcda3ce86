//! Keeps credentials out of what is saved, shown or sent to a reviewer.
//!
//! [`mask`] finds them by their shape, in text from anywhere. [`Redactor`] and [`hide_key`] remove known values.

mod mask;
mod named;
mod redact;
#[cfg(test)]
mod tests;

pub use mask::mask;
pub use redact::{KeyIn, Redactor, hide_key};

pub fn is_secret_variable(name: &str) -> bool {
    const ENDINGS: [&str; 8] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASS", "CREDENTIAL", "CREDENTIALS", "AUTH"];
    name.to_uppercase().split('_').any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

pub fn is_env_file(name: &str) -> bool {
    name == ".env" || name.starts_with(".env.")
}
