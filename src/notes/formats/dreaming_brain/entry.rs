//! One note of the store, and its text as that program's `context` command prints it.

use std::sync::LazyLock;

use dreamcheck_sandbox::Digest;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::notes::path;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BrainNote {
    pub id: String,
    text: String,
    scope: String,
    recheck: String,
    #[serde(default)]
    replaces: Vec<String>,
    evidence: Vec<BrainEvidence>,
    accepted_at: String,
}

#[derive(Serialize, Deserialize)]
struct BrainEvidence {
    session: String,
    quote: String,
}

impl BrainNote {
    pub fn printed(&self) -> String {
        let Self { id, text, scope, recheck, accepted_at, .. } = self;
        let sources = self.evidence.iter().map(|source| format!("Source {}: {}", source.session, json!(source.quote)));
        let sources = sources.collect::<Vec<_>>().join("\n");
        format!("## {id}\n{text}\nScope: {scope}\nRecheck: {recheck}\nAccepted: {accepted_at}\n{sources}")
    }

    pub fn searched(&self) -> String {
        format!("{} {}", self.text, self.scope)
    }

    /// Undoes [`printed`](Self::printed). Text of another shape becomes the note's text, whole.
    pub fn parse(path: &str, printed: &str) -> Self {
        let id = id_of(path);
        let body = printed.strip_prefix(&format!("## {id}\n")).unwrap_or(printed);
        let fields = || {
            let (rest, tail) = body.rsplit_once("\nAccepted: ")?;
            let (rest, recheck) = rest.rsplit_once("\nRecheck: ")?;
            let (text, scope) = rest.rsplit_once("\nScope: ")?;
            let (accepted_at, sources) = tail.split_once('\n').unwrap_or((tail, ""));
            let mut text = text.to_owned();
            let mut evidence = Vec::new();
            for line in sources.lines().filter(|line| !line.is_empty()) {
                match BrainEvidence::parse(line) {
                    Some(source) => evidence.push(source),
                    // A review has added a line to the end of the file.
                    None => text.extend(["\n", line]),
                }
            }
            let [scope, recheck, accepted_at] = [scope, recheck, accepted_at].map(String::from);
            Some(Self { text, scope, recheck, accepted_at, evidence, ..Self::default() })
        };
        Self { id, ..fields().unwrap_or_else(|| Self { text: body.trim().to_owned(), ..Self::default() }) }
    }
}

impl BrainEvidence {
    fn parse(line: &str) -> Option<Self> {
        let (session, quote) = line.strip_prefix("Source ")?.split_once(": ")?;
        Some(Self { session: session.to_owned(), quote: serde_json::from_str(quote).ok()? })
    }
}

pub fn path_of(id: &str) -> String {
    format!("notes/{id}.md")
}

/// The id that the store allows for a note at `path`: its name if that will do, and otherwise one made from it.
pub fn id_of(path: &str) -> String {
    static ALLOWED: LazyLock<Regex> = LazyLock::new(|| Regex::new("^[a-z][a-z0-9-]{0,63}$").unwrap());
    let name = path::file_name(path).trim_end_matches(".md");
    if ALLOWED.is_match(name) && path == path_of(name) {
        return name.to_owned();
    }
    let letters = name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' });
    let stem: String = letters.skip_while(|c| !c.is_ascii_lowercase()).take(48).collect();
    format!("{}-{:.6}", if stem.is_empty() { "note" } else { &stem }, Digest::of([path]).to_string())
}
