//! The formats of a report, a file for each.

mod columns;
mod csv;
mod explanation;
mod html;
mod junit;
mod markdown;
mod text;

use std::io::Write;

use anyhow::Result;
use polars::prelude::ParquetWriter;

pub use self::columns::paragraph;
pub use self::explanation::render as explanation;
use super::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For a terminal
    Text,
    /// The same, however many screens it takes
    #[value(skip)]
    WholeText,
    /// report.html: one page, with the trials
    Html,
    /// report.json
    Json,
    /// Markdown, for a pull request
    #[value(alias = "markdown")]
    Md,
    /// One row for each trial
    Csv,
    /// The same rows as csv
    Parquet,
    /// JUnit XML, for a CI system
    Junit,
}

impl Format {
    /// The files that every run leaves beside its log.
    pub const SAVED: &[(Self, &str)] =
        &[(Self::Html, "report.html"), (Self::Json, "report.json"), (Self::Csv, "trials.csv")];

    /// What a command prints, by its flags.
    pub fn printed(json: bool, verbose: bool) -> Self {
        match (json, verbose) {
            (true, _) => Self::Json,
            (false, true) => Self::WholeText,
            (false, false) => Self::Text,
        }
    }

    /// `colour` matters only to text.
    pub fn write(self, report: &Report, colour: bool, out: &mut (dyn Write + Send)) -> Result<()> {
        match self {
            Self::Text => out.write_all(text::brief(report, colour).as_bytes())?,
            Self::WholeText => out.write_all(text::whole(report, colour).as_bytes())?,
            Self::Html => html::write(report, out)?,
            Self::Json => writeln!(out, "{}", serde_json::to_string_pretty(report)?)?,
            Self::Md => out.write_all(markdown::render(report).as_bytes())?,
            Self::Csv => csv::write(&report.appendix.table()?, out)?,
            Self::Parquet => drop(ParquetWriter::new(&mut *out).finish(&mut report.appendix.table()?)?),
            Self::Junit => junit::render(report).serialize(&mut *out)?,
        }
        Ok(out.flush()?)
    }
}
