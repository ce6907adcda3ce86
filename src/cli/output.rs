//! Results go to stdout, everything else to stderr, and a reader that has gone away is no error.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use miette::{GraphicalReportHandler, GraphicalTheme};

use crate::record::LOG_FILE;
use crate::report::{Format, Report};
use crate::secrets::mask;
use crate::suite::SuiteError;
use crate::text::printable;

/// Stdout that ignores a broken pipe, so that piping into `head` is not an error.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).or_else(|error| unless_closed(error, bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().or_else(|error| unless_closed(error, ()))
    }
}

fn unless_closed<T>(error: io::Error, otherwise: T) -> io::Result<T> {
    if error.kind() == ErrorKind::BrokenPipe { Ok(otherwise) } else { Err(error) }
}

/// Prints untrusted text, with its keys masked and its terminal controls spelt out.
pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(Stdout, "{}", printable(&mask(text, &[])))?)
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(Stdout, "{}", mask(&serde_json::to_string_pretty(value)?, &[]))?)
}

/// Prints an aside, to stderr.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(&mask(text, &[])));
}

pub fn print_report(report: &Report, format: Format) -> Result<()> {
    format.write(report, console::colors_enabled(), &mut BufWriter::new(Stdout))
}

pub fn save_report(report: &Report, format: Format, path: &Path) -> Result<()> {
    let is_a_log = path.canonicalize().is_ok_and(|path| path.ends_with(LOG_FILE));
    ensure!(!is_a_log, "{} is a run's log, which is never overwritten; choose another --output", path.display());
    let save = || format.write(report, false, &mut BufWriter::new(std::fs::File::create(path)?));
    save().with_context(|| format!("cannot write {}", path.display()))
}

pub fn print_error(error: &anyhow::Error) {
    let Some(error) = error.downcast_ref::<SuiteError>() else { return note(&format!("error: {error:#}")) };
    let theme =
        if console::colors_enabled_stderr() { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    let mut text = String::new();
    let _ = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).render_report(&mut text, error);
    let _ = write!(io::stderr(), "{}", mask(&text, &[]));
}

/// A word as it must be typed into a shell.
pub fn quoted(word: impl AsRef<std::ffi::OsStr>) -> String {
    crate::text::shell_word(&word.as_ref().to_string_lossy())
}
