//! A transcript file, as dreamcheck reads it.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::cli::output;
use crate::text::count;
use crate::transcript::{self, Event, Parsed, TranscriptFormat, Usage};

pub fn show(path: &Path) -> Result<()> {
    let parsed = transcript::read(path)?;
    let is_blank = parsed.format == TranscriptFormat::PlainText && parsed.transcript.events.is_empty();
    ensure!(!is_blank, "{} is empty; give a file that holds a session", path.display());
    output::print(parsed.to_string().trim_end())?;
    output::note(&format!("\n{}", summary(&parsed)));
    for warning in &parsed.warnings {
        output::note(&format!("warning: {warning}"));
    }
    Ok(())
}

fn summary(parsed: &Parsed) -> String {
    let transcript = &parsed.transcript;
    let mut facts = vec![parsed.format.to_string()];
    facts.extend(transcript.model.clone());
    if parsed.format.records_tools() {
        let turns = transcript.events.iter().filter(|event| matches!(event, Event::User(_))).count();
        facts.push(count(turns as u64, "user turn"));
        facts.push(count(transcript.tool_uses().count() as u64, "tool call"));
    }
    if parsed.bookkeeping > 0 {
        facts.push(format!("{} left out", count(parsed.bookkeeping as u64, "bookkeeping row")));
    }
    let mut summary = facts.join(" · ");
    if let Some(Usage { input, cache_read, cache_write, output }) = transcript.usage {
        summary +=
            &format!("\ntokens: {input} input, {cache_read} cache read, {cache_write} cache write, {output} output");
    }
    summary
}
