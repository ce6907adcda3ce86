//! `dreamcheck init`.

mod agents;
mod project;
mod sessions;
mod shipped;
mod suite_file;

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dreamcheck_sandbox::FileData;
use itertools::Itertools;

use self::project::{Project, SNAPSHOT};
use self::shipped::Example;
use self::suite_file::Wiring;
use super::{Status, output};
use crate::model::ModelName;
use crate::report::paragraph;
use crate::study::check::PLACEHOLDER_TASK;

const SUITE_FILE: &str = "suite.toml";

const EXAMPLES: &str = "Examples:
  dreamcheck init my-suite                          (a small suite that needs no key)
  dreamcheck init my-suite --from ~/code/orders     (your own notes and past sessions)
  dreamcheck init pitfalls --example pitfalls --model anthropic/claude-haiku-4-5";

/// Files by their path inside a suite.
type SuiteFiles = Vec<(PathBuf, FileData)>;

/// A file that has no mode of its own, as when it is compiled in. One with a shebang is executable.
fn plain_file(bytes: &[u8]) -> FileData {
    FileData::new(bytes, FileData::usual_mode(bytes.starts_with(b"#!")))
}

/// Start a suite: a small one, a shipped one, or one from a project's notes and sessions
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The suite's folder. Nothing in it is overwritten
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Copy this project's notes and sessions: Claude Code, Codex, dreaming-brain or agent-memory
    #[arg(long, value_name = "PATH", conflicts_with = "example")]
    from: Option<PathBuf>,
    /// With --from: how many of the latest sessions to copy [default: 10]
    #[arg(long, value_name = "N", requires = "from")]
    sessions: Option<NonZeroUsize>,
    /// Write one of the suites that ship with dreamcheck
    #[arg(long, value_name = "NAME")]
    example: Option<Example>,
    /// The agent's model, such as anthropic/claude-haiku-4-5
    #[arg(long)]
    model: Option<ModelName>,
}

pub fn execute(args: &Args) -> Result<Status> {
    let (folder, model) = (&args.folder, args.model.as_ref());
    let suite_file = folder.join(SUITE_FILE);
    let check = format!("dreamcheck check {}", output::quoted(folder));
    ensure!(!folder.is_file(), "{} is a file; name a folder", folder.display());
    let Some(from) = &args.from else {
        write(folder, &shipped::files(args.example, model))?;
        output::print(&format!("Wrote {} and the files that it names.\n\nNext: {check}", suite_file.display()))?;
        return Ok(Status::Done);
    };

    let project = Project::read(from, args.sessions.map_or(sessions::DEFAULT_COUNT, usize::from))?;
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let wiring = Wiring::new(&project, &folder.canonicalize()?, model);
    let mut files = project.snapshot();
    files.push((SUITE_FILE.into(), plain_file(wiring.suite_file().as_bytes())));
    write(folder, &files)?;

    let account = project.account.iter().cloned().chain(wiring.account());
    let account: String = account.map(|(label, text)| paragraph(&format!("  {label:11}"), &text)).collect();
    let copies = format!(
        "The notes and sessions are copies, so your further work cannot change a run. Sessions can hold secrets, \
         so git ignores {}, and the runs that quote them. A review sends them to the model, with the usual \
         kinds of secret masked.",
        folder.join(SNAPSHOT).display()
    );
    output::print(&format!(
        "Wrote {suite} from {}\n\n{account}\n{}\nRewrite the task `{PLACEHOLDER_TASK}` in {suite}.\nNext: {check}",
        project.root.display(),
        paragraph("", &copies),
        suite = suite_file.display(),
    ))?;
    Ok(Status::Done)
}

/// Writes all of the files or none, and never into a subfolder that is already there.
fn write(folder: &Path, files: &SuiteFiles) -> Result<()> {
    let entries: BTreeSet<_> = files.iter().filter_map(|(path, _)| Some(folder.join(path.iter().next()?))).collect();
    let taken = entries.iter().filter(|entry| entry.symlink_metadata().is_ok());
    let taken = taken.map(|entry| entry.display()).join(", ");
    ensure!(taken.is_empty(), "init overwrites nothing, and these exist: {taken}; name another folder");
    let written = files.iter().try_for_each(|(path, content)| {
        write_file(folder, path, content).with_context(|| format!("cannot write {}", folder.join(path).display()))
    });
    if written.is_err() {
        for entry in entries {
            let _ = fs::remove_dir_all(&entry).or_else(|_| fs::remove_file(&entry));
        }
    }
    written
}

fn write_file(folder: &Path, path: &Path, content: &FileData) -> io::Result<()> {
    let folder_mode = if path.starts_with(SNAPSHOT) { 0o700 } else { 0o777 };
    let path = folder.join(path);
    DirBuilder::new().recursive(true).mode(folder_mode).create(path.parent().unwrap_or(folder))?;
    File::options().write(true).create_new(true).mode(content.mode).open(path)?.write_all(&content.bytes)
}

/// Text as a TOML string.
fn literal(text: &str) -> String {
    toml::Value::from(text).to_string()
}
