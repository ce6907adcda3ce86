//! The formats of a report, a file for each.

mod columns;
mod csv;
mod text;

use std::io::Write;

use anyhow::Result;

use super::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For a terminal
    Text,
    /// report.json
    Json,
    /// One row for each trial
    Csv,
}

impl Format {
    /// The files that every run leaves beside its log.
    pub const SAVED: &[(Self, &str)] = &[(Self::Json, "report.json"), (Self::Csv, "trials.csv")];

    /// `colour` matters only to text.
    pub fn write(self, report: &Report, colour: bool, out: &mut (dyn Write + Send)) -> Result<()> {
        match self {
            Self::Text => out.write_all(text::render(report, colour).as_bytes())?,
            Self::Json => writeln!(out, "{}", serde_json::to_string_pretty(report)?)?,
            Self::Csv => csv::write(&report.trials, out)?,
        }
        Ok(out.flush()?)
    }
}
