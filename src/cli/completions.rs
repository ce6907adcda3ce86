//! `dreamcheck completions`.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::output::Stdout;
use super::{CommandLine, Status};

const EXAMPLES: &str = "Examples:
  dreamcheck completions bash > ~/.local/share/bash-completion/completions/dreamcheck
  dreamcheck completions zsh > ~/.zfunc/_dreamcheck
  dreamcheck completions fish > ~/.config/fish/completions/dreamcheck.fish";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    shell: Shell,
}

pub fn execute(args: &Args) -> Result<Status> {
    // The script goes into a buffer first, because the generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut CommandLine::command(), env!("CARGO_PKG_NAME"), &mut script);
    Stdout.write_all(&script)?;
    Ok(Status::Done)
}
