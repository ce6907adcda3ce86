//! Formats with no error flag wrap a command's output with its exit code.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

/// A failing status. It counts only in the opening lines, since further down the command itself may have printed it.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    let preamble = r"(?:(?:Chunk ID|Wall time|Command):[^\n]*\n)*";
    Regex::new(&format!(
        r"^{preamble}(?:(?:Exit code:? |Process exited with code |<returncode>)-?0*[1-9]|Script (?:failed|error))"
    ))
    .unwrap()
});

/// The output as the command wrote it, and whether the command failed.
pub fn unwrap(output: String) -> (String, bool) {
    if let Some(unwrapped) = unwrap_json(&output) {
        return unwrapped;
    }
    let mut failed = STATUS.is_match(&output);
    if !output.starts_with("Script ") {
        return (output, failed);
    }
    // Codex's JavaScript tool prints one object for each command that it ran.
    let unwrap_line = |line: &str| {
        let (text, line_failed) = unwrap_json(line).unwrap_or_else(|| (line.to_owned(), false));
        failed |= line_failed;
        text
    };
    (output.lines().map(unwrap_line).join("\n"), failed)
}

fn unwrap_json(text: &str) -> Option<(String, bool)> {
    let wrapper: Value = if text.starts_with('{') { serde_json::from_str(text).ok()? } else { return None };
    let codes = [&wrapper["exit_code"], &wrapper["metadata"]["exit_code"], &wrapper["returncode"]];
    let code = codes.into_iter().find_map(Value::as_i64)?;
    let mut text = wrapper["output"].as_str()?.to_owned();
    if let Some(error) = wrapper["error"].as_str() {
        text = format!("{text}\n{error}");
    }
    Some(if code == 0 { (text, false) } else { (format!("Exit code {code}\n{text}"), true) })
}
