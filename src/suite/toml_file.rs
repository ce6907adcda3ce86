//! A TOML file kept beside its text, so that any error can point at its line.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use miette::{Diagnostic, NamedSource, SourceSpan};
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use crate::text;

const MAX_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{}:{line}: {message}", file.name())]
pub struct SuiteError {
    message: String,
    line: usize,
    #[source_code]
    file: NamedSource<String>,
    #[label]
    span: SourceSpan,
    #[help]
    help: Option<String>,
}

pub struct TomlFile {
    path: PathBuf,
    text: String,
    /// Absolute. The file's paths are relative to it.
    pub folder: PathBuf,
}

/// A key in a [`TomlFile`].
#[derive(Clone)]
pub struct TomlKey<'a> {
    source: &'a TomlFile,
    keys: Vec<&'a str>,
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self> {
        let size = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len();
        ensure!(size <= MAX_BYTES, "{} is over 16 MiB; split it into scenarios", path.display());
        let folder = std::path::absolute(path)?.parent().context("a suite lies in a folder")?.canonicalize()?;
        Ok(Self { path: path.to_owned(), text: text::read(path)?, folder })
    }

    /// Absolute.
    pub fn file(&self) -> PathBuf {
        self.folder.join(self.path.file_name().unwrap_or_default())
    }

    /// A file beside this one, named as the user would.
    pub fn sibling(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.path.with_file_name("").join(relative)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let message =
                error.message().replace("unknown field", "unknown key").replace("missing field", "missing key");
            let help = advice_on_unknown_key(&message);
            SuiteError { help, ..self.error(error.span().unwrap_or_default(), message) }.into()
        })
    }

    pub fn top(&self) -> TomlKey<'_> {
        TomlKey { source: self, keys: Vec::new() }
    }

    fn error(&self, span: Range<usize>, message: String) -> SuiteError {
        // Controls are blanked byte for byte, which keeps them off the terminal and the span in its place.
        let blank = |c: char| if c.is_control() && !c.is_whitespace() { "?".repeat(c.len_utf8()) } else { c.into() };
        SuiteError {
            message: text::printable(&message).into_owned(),
            line: self.text.as_bytes()[..span.start].iter().filter(|&&byte| byte == b'\n').count() + 1,
            file: NamedSource::new(self.path.display().to_string(), self.text.chars().map(blank).collect()),
            span: span.into(),
            help: None,
        }
    }
}

impl<'a> TomlKey<'a> {
    pub fn key(&self, key: &'a str) -> Self {
        Self { source: self.source, keys: [&self.keys[..], &[key]].concat() }
    }

    pub fn error(&self, message: impl Display) -> anyhow::Error {
        self.source.error(self.span(), format!("{message:#}")).into()
    }

    /// Blames this key for whatever went wrong with its value.
    pub fn blame<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| if error.is::<SuiteError>() { error } else { self.error(error) })
    }

    pub fn ensure(&self, holds: bool, message: impl Display) -> Result<()> {
        if holds { Ok(()) } else { Err(self.error(message)) }
    }

    /// Refuses the first of `keys` that is set, each paired with whether it is.
    pub fn forbid(&self, keys: &[(&'a str, bool)], why: &str) -> Result<()> {
        keys.iter().try_for_each(|&(key, is_set)| self.key(key).ensure(!is_set, format_args!("`{key}` {why}")))
    }

    /// The absolute path of something that must exist. `~` is the user's home.
    pub fn existing(&self, folder: &Path, path: impl AsRef<Path>) -> Result<PathBuf> {
        let full = expand(folder, path.as_ref());
        full.canonicalize().map_err(|error| self.error(format_args!("cannot find {}: {error}", full.display())))
    }

    /// The deepest of the keys that the file has.
    fn span(&self) -> Range<usize> {
        let Ok(root) = DeTable::parse(&self.source.text) else { return 0..0 };
        let mut table = Some(root.get_ref());
        let mut span = 0..0;
        for wanted in &self.keys {
            let Some((key, value)) = table.and_then(|table| table.iter().find(|(key, _)| key.get_ref() == wanted))
            else {
                break;
            };
            span = key.span();
            table = if let DeValue::Table(inner) = value.get_ref() { Some(inner) } else { None };
        }
        span
    }
}

pub fn expand(folder: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

/// "did you mean `x`?", if one of `known` is near.
pub fn did_you_mean<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&unknown.to_lowercase(), name), name));
    let (score, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.85).then(|| format!("did you mean `{name}`?"))
}

fn advice_on_unknown_key(message: &str) -> Option<String> {
    let mut quoted = message.strip_prefix("unknown key")?.split('`').skip(1).step_by(2);
    let misplaced = || "a key belongs to the last [table] above it; move it or remove it".to_owned();
    Some(did_you_mean(quoted.next()?, quoted).unwrap_or_else(misplaced))
}
