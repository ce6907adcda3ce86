//! What the model sends back.

use serde::{Deserialize, Serialize};

use crate::model::{Finish, Reply};

#[derive(Deserialize)]
struct Changes {
    changes: Vec<ProposedChange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProposedChange {
    #[serde(default)]
    pub scope: String,
    #[serde(default)]
    pub old_note: String,
    pub new_note: String,
    pub session_quote: String,
    pub status: Certainty,
    pub file: String,
    #[serde(default)]
    pub recheck: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Certainty {
    Confirmed,
    Guess,
    OneOff,
    Conflict,
}

/// The changes in a reply, or why it is of no use.
pub fn changes(reply: &Reply) -> Result<Vec<ProposedChange>, String> {
    match reply.finish {
        Finish::Complete => parse(&reply.text).map_err(|error| format!("the reply is not a list of changes: {error}")),
        Finish::CutOff => Err("the reply was cut off at the output limit".into()),
        Finish::Refused => Err("the model refused".into()),
    }
}

/// Text around the JSON is skipped, because a server that ignores the schema lets the model add a fence or a sentence.
fn parse(text: &str) -> serde_json::Result<Vec<ProposedChange>> {
    let json = &text[text.find('{').unwrap_or(0)..];
    Ok(Changes::deserialize(&mut serde_json::Deserializer::from_str(json))?.changes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fence_is_passed_over_and_nonsense_is_not() {
        let change = r#"{"session_quote": "q", "status": "one-off", "file": "a.md", "new_note": "f"}"#;
        let fenced = parse(&format!("Here:\n```json\n{{\"changes\": [{change}]}}\n```")).unwrap();
        assert_eq!(fenced[0].status, Certainty::OneOff);
        assert!(parse(r#"{"changes": []}"#).unwrap().is_empty());
        for nonsense in ["", "no changes", "{}", r#"{"changes": [{"new_note": "f"}]}"#, r#"{"changes": ["#] {
            assert!(parse(nonsense).is_err(), "{nonsense}");
        }
    }
}
