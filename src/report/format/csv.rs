//! Trials as CSV, safe to open in a spreadsheet.

use std::io::Write;

use anyhow::Result;
use polars::prelude::AnyValue;

use crate::report::Table;
use crate::text::printable;

pub fn write(table: &Table, out: &mut dyn Write) -> Result<()> {
    let columns = table.0.columns();
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(columns.iter().map(|column| column.name().as_str()))?;
    for row in 0..table.rows() {
        for column in columns {
            writer.write_field(cell(&column.get(row)?))?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    Ok(writer.flush()?)
}

/// Unknown is an empty cell.
fn cell(value: &AnyValue) -> String {
    match value {
        AnyValue::Null => String::new(),
        AnyValue::String(text) => inert(&printable(text)),
        // Polars would round it for display.
        AnyValue::Float64(number) => number.to_string(),
        other => other.to_string(),
    }
}

/// A spreadsheet runs a cell that starts like a formula, quoted or not.
fn inert(text: &str) -> String {
    let is_live = text.trim_start_matches(' ').starts_with('\t') || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_live { format!("'{text}") } else { text.to_owned() }
}
