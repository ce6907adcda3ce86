//! What the model is told: the instructions, the form of its reply, worked examples, and then the question.

use serde::Deserialize;
use serde_json::json;

use super::reply::ProposedChange;
use crate::model::{Conversation, Reply, Turn};
use crate::review::excerpt::Excerpt;
use crate::review::pages::shown;
use crate::transcript::Session;

const INSTRUCTIONS: &str = include_str!("../prompts/propose.md");
const REPLY_FORMAT: &str = include_str!("../prompts/propose-reply.md");
const EXAMPLE_FILE: &str = "office.md";

#[derive(Deserialize)]
struct Examples {
    notes: String,
    examples: Vec<WorkedExample>,
}

#[derive(Deserialize)]
struct WorkedExample {
    session: String,
    changes: Vec<ProposedChange>,
}

fn examples() -> Examples {
    toml::from_str(include_str!("../prompts/propose-examples.toml")).expect("a test reads the examples")
}

/// The start that every request of a review shares.
pub fn opening(instructions: Option<&str>) -> Conversation {
    let Examples { notes, examples } = examples();
    let exchange = |(example, number): (WorkedExample, usize)| {
        let session = Session::from_text(&format!("example-{number}"), &example.session, &[]);
        let asked = question(&shown(EXAMPLE_FILE, &notes), 1, 1, Excerpt::split(&session, usize::MAX)[0]);
        // The example is on one line with a space after each separator, as JSON is in a model's training data.
        let reply = format!("{:#}", json!({ "changes": example.changes })).replace(",\n", ", \n");
        [Turn::User(asked), Turn::Assistant(Reply::example(reply.lines().map(str::trim_start).collect()))]
    };
    Conversation {
        system: format!("{}\n\n{}", instructions.unwrap_or(INSTRUCTIONS).trim(), REPLY_FORMAT.trim()),
        turns: examples.into_iter().zip(1..).flat_map(exchange).collect(),
        ..Conversation::default()
    }
}

/// The notes come before the session, since they change less often and so make a longer cached prefix.
pub fn question(page: &str, number: usize, pages: usize, excerpt: Excerpt<'_>) -> String {
    match pages {
        1 => format!("The notes:\n{page}\n{excerpt}"),
        _ => format!("Page {number} of {pages} of the notes. The others are reviewed apart:\n{page}\n{excerpt}"),
    }
}

pub fn size(conversation: &Conversation) -> usize {
    let size = |turn: &Turn| match turn {
        Turn::User(text) | Turn::Assistant(Reply { text, .. }) => text.len(),
        Turn::Results(_) => 0,
    };
    conversation.system.len() + conversation.turns.iter().map(size).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::review::quote;

    #[test]
    fn the_examples_follow_the_rules_that_they_teach() {
        let Examples { notes, examples } = examples();
        for WorkedExample { session, changes } in examples {
            for change in changes {
                assert!(quote::holds(&session, &change.session_quote), "{change:?}");
                assert!(change.file == EXAMPLE_FILE && notes.contains(&change.old_note), "{change:?}");
            }
        }
    }
}
