//! The file tools of an analyzer or the organizer.
//!
//! No tool overwrites a file. An edit names the text that it replaces and is made under one lock, so editors who work
//! at once cannot undo each other: one whose text has gone is told so.

use std::convert::identity;
use std::sync::{Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::agent::Toolbox;
use crate::halt::Halt;
use crate::model::{Call, Tool, ToolResult};
use crate::notes::Notes;
use crate::record::{Proposal, SnapshotContent};
use crate::review::excerpt::Excerpt;
use crate::review::pages::pieces;
use crate::review::writing::{appended, destination, written};
use crate::text;

/// An editor is stopped after more failures in a row than this, because it is going in circles at the user's cost.
const MAX_FAILURES_IN_A_ROW: usize = 3;
const MAX_MATCH_CHARS: usize = 200;

pub struct Editor<'a> {
    draft: &'a Mutex<SnapshotContent>,
    /// The excerpt that an analyzer must quote from. The organizer has none.
    excerpt: Option<Excerpt<'a>>,
    max_output_bytes: usize,
    failures: Vec<String>,
}

impl<'a> Editor<'a> {
    pub fn new(draft: &'a Mutex<SnapshotContent>, excerpt: Option<Excerpt<'a>>, max_output_bytes: usize) -> Self {
        Self { draft, excerpt, max_output_bytes, failures: Vec::new() }
    }

    pub fn notes(&self) -> Notes {
        self.draft().notes.clone()
    }

    pub fn tools(&self) -> Vec<Tool> {
        const EDIT: &str = "Replace the exact text `old` with `new` in a file. An empty `old` adds `new` at the end, \
            or starts a new .md file. A file left empty is deleted.";
        let edit = match self.excerpt {
            Some(_) => {
                let description = format!("{EDIT} `quote` is the evidence, copied exactly from the session.");
                tool("edit", &description, &["quote", "file", "old", "new"])
            }
            None => tool("edit", EDIT, &["file", "old", "new"]),
        };
        let mut read = tool("read", "Show a file. A long one comes in parts.", &["file"]);
        read.parameters["properties"]["part"] = json!({ "type": "integer" });
        vec![edit, read, tool("search", "Show the lines that hold some text.", &["text"])]
    }

    fn draft(&self) -> MutexGuard<'a, SnapshotContent> {
        self.draft.lock().expect("an edit does not panic")
    }

    fn carry_out(&self, call: &Call) -> Result<String, String> {
        let argument = |name| call.arguments[name].as_str().ok_or_else(|| format!("{} needs `{name}`", call.name));
        match call.name.as_str() {
            "read" => self.read(argument("file")?, call.arguments["part"].as_u64().unwrap_or(1) as usize),
            "search" => Ok(self.search(argument("text")?)),
            "edit" => self.edit(argument("file")?, argument("old")?, argument("new")?, argument("quote").ok()),
            _ => Err("the tools are edit, read and search".into()),
        }
    }

    fn read(&self, file: &str, part: usize) -> Result<String, String> {
        let notes = self.notes();
        let parts = pieces(notes.get(file).ok_or_else(|| format!("there is no file {file}"))?, self.max_output_bytes);
        let part = part.clamp(1, parts.len());
        Ok(match parts[..] {
            [whole] => whole.to_owned(),
            _ => format!("[part {part} of {}]\n{}", parts.len(), parts[part - 1]),
        })
    }

    fn search(&self, wanted: &str) -> String {
        let (notes, wanted) = (self.notes(), wanted.to_lowercase());
        let lines = notes.files().flat_map(|(path, text)| text.lines().map(move |line| format!("{path}: {line}")));
        let matches = lines.filter(|line| line.to_lowercase().contains(&wanted));
        let found: String = matches.map(|line| text::excerpt(&line, MAX_MATCH_CHARS) + "\n").collect();
        if found.is_empty() { "No line holds that.".into() } else { text::clip(&found, self.max_output_bytes).into() }
    }

    fn edit(&self, file: &str, old: &str, new: &str, quote: Option<&str>) -> Result<String, String> {
        let mut proposal = Proposal {
            what: new.trim().to_owned(),
            path: file.to_owned(),
            replaces: Some(old.trim().to_owned()).filter(|old| !old.is_empty()),
            sources: self.excerpt.zip(quote).and_then(|(excerpt, quote)| excerpt.cite(quote)).into_iter().collect(),
            ..Proposal::default()
        };
        let mut draft = self.draft();
        let outcome = if self.excerpt.is_some() && proposal.sources.is_empty() {
            Err("its quote is not in the session".to_owned())
        } else {
            edited(&draft.notes, &mut proposal.path, old, new).map(|notes| draft.notes = notes)
        };
        proposal.rejected = outcome.clone().err();
        draft.proposals.push(proposal);
        outcome.map(|()| "Saved.".into()).map_err(|reason| format!("not saved: {reason}"))
    }
}

impl Toolbox for Editor<'_> {
    async fn call(&mut self, call: &Call) -> Result<ToolResult, Halt> {
        let outcome = self.carry_out(call);
        match &outcome {
            Ok(_) => self.failures.clear(),
            Err(cause) => self.failures.push(cause.clone()),
        }
        Ok(ToolResult { call_id: call.id.clone(), failed: outcome.is_err(), output: outcome.unwrap_or_else(identity) })
    }

    fn broken(&self) -> Option<String> {
        self.failures.get(MAX_FAILURES_IN_A_ROW).map(|cause| format!("its tool calls kept failing ({cause})"))
    }
}

fn edited(notes: &Notes, path: &mut String, old: &str, new: &str) -> Result<Notes, String> {
    *path = destination(notes, path)?;
    let text = notes.get(path).unwrap_or_default();
    if old.trim().is_empty() {
        if new.trim().is_empty() || format!("\n{text}\n").contains(&format!("\n{}\n", new.trim_end())) {
            return Err("the file already says so".into());
        }
        return written(notes, path, appended(text, new));
    }
    match text.matches(old).count() {
        0 => Err("the old text is not in the file, which another editor may have changed; read it again".into()),
        1 if old == new => Err("the file already says so".into()),
        1 => written(notes, path, text.replacen(old, new, 1)),
        places => Err(format!("the old text stands in {places} places; give more of it")),
    }
}

fn tool(name: &str, description: &str, required: &[&str]) -> Tool {
    let properties: Value = required.iter().map(|&key| (key, json!({ "type": "string" }))).collect();
    let parameters = json!({ "type": "object", "properties": properties, "required": required });
    Tool { name: name.into(), description: description.into(), parameters }
}
