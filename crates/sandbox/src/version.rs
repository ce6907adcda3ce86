//! Asking an installed program for its version.

use std::path::Path;
use std::process::{self, Stdio};

use anyhow::{Context, Result, ensure};

use crate::with_last_words;

/// The number that `program --version` prints. `config_variable` keeps the program away from the user's settings.
pub fn version_of(program: &Path, config_variable: &str) -> Result<String> {
    let config = tempfile::tempdir()?;
    // A version manager's shim needs these two to find the program.
    let kept = ["PATH", "HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut command = process::Command::new(program);
    command.arg("--version").env_clear().envs(kept).env(config_variable, config.path());
    let output = command.current_dir(config.path()).stdin(Stdio::null()).output()?;
    ensure!(output.status.success(), with_last_words(&output.status.to_string(), &output.stderr));
    let printed = String::from_utf8_lossy(&output.stdout);
    let number = printed.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    number.map(Into::into).context("it printed no version")
}
