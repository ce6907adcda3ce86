//! A script's `#!` line.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

/// As much of the line as the kernel reads.
const MOST_BYTES: u64 = 256;

/// What follows the `#!`.
pub struct Shebang(String);

impl Shebang {
    pub fn of(script: &Path) -> Option<Self> {
        let mut start = Vec::new();
        File::open(script).ok()?.take(MOST_BYTES).read_to_end(&mut start).ok()?;
        let line = start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
        Some(Self(String::from_utf8_lossy(line).into_owned()))
    }

    /// The file that the kernel starts.
    pub fn launcher(&self) -> Option<&str> {
        self.0.split_whitespace().next()
    }

    /// The program that reads the script: the launcher, or what `env` is told to find.
    pub fn interpreter(&self) -> Option<&str> {
        self.0.split_whitespace().find(|word| !(word.ends_with("/env") || word.starts_with('-') || word.contains('=')))
    }

    /// Explains a `#!` line that cannot work, since the system would only say "No such file or directory".
    pub(super) fn check(&self, name: &str) -> Result<()> {
        ensure!(!self.0.ends_with('\r'), "the lines of `{name}` end in CRLF; save it with LF line endings");
        let Some(launcher) = self.launcher().filter(|launcher| launcher.starts_with('/')) else { return Ok(()) };
        ensure!(
            Path::new(launcher).exists(),
            "the `#!` line of `{name}` names `{launcher}`, which does not exist; install it, or write `#!/usr/bin/env NAME`"
        );
        Ok(())
    }
}
