//! Trials as CSV, safe to open in a spreadsheet.

use std::io::Write;

use anyhow::Result;
use polars::prelude::{Column, DataFrame, DataType};

use crate::text::printable;

pub fn write(table: &DataFrame, out: &mut dyn Write) -> Result<()> {
    let columns = table.columns();
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(columns.iter().map(|column| column.name().as_str()))?;
    let mut columns = columns.iter().map(cells).collect::<Result<Vec<_>>>()?;
    for _ in 0..table.height() {
        writer.write_record(columns.iter_mut().map(|cells| cells.next().flatten().unwrap_or_default()))?;
    }
    Ok(writer.flush()?)
}

type Cells<'a> = Box<dyn Iterator<Item = Option<String>> + 'a>;

/// Unknown is an empty cell.
fn cells(column: &Column) -> Result<Cells<'_>> {
    fn written<'a>(values: impl Iterator<Item = Option<impl ToString>> + 'a) -> Cells<'a> {
        Box::new(values.map(|value| Some(value?.to_string())))
    }
    Ok(match column.dtype() {
        DataType::Boolean => written(column.bool()?.iter()),
        DataType::UInt32 => written(column.u32()?.iter()),
        DataType::UInt64 => written(column.u64()?.iter()),
        DataType::Float64 => written(column.f64()?.iter()),
        _ => Box::new(column.str()?.iter().map(|text| Some(inert(&printable(text?))))),
    })
}

/// Text that starts like a formula gets a leading `'`, because a spreadsheet would run it even in quotes.
fn inert(text: &str) -> String {
    let is_live = text.trim_start_matches(' ').starts_with('\t') || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_live { format!("'{text}") } else { text.to_owned() }
}
