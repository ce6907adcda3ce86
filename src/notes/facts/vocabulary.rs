//! The only words and marks that are understood.
//!
//! None of them can negate, doubt or date a statement. All else is unknown and makes its line one for a model
//! to read, so a word that is missing here costs a question and never a wrong answer.

use std::collections::HashSet;
use std::sync::LazyLock;

const STATEMENT: &str = r#"
    . , : " ' ( ) [ ] { } = / | - -- --- $
    the our my we i you it is are must to in on at with via by always now currently current default new correct please
    use uses using deploy deploys deployed deployment deployments run runs set pass go goes live lives located based
    prefer prefers preferred listen listens install connect publish export
    region port host url endpoint branch version name city location timezone package manager retention target
    project command timeout python node
    type entity observations content text memory fact value role bin sh bash json toml yaml
"#;

/// What a statement can be about. A line that changes one for another is about something else.
const SUBJECT: &str = "api app server service queue user person database tests";

/// For paths, headings and lead-ins, where they say nothing of how far to trust what is below.
const TITLE: &str = "
    md mdc txt jsonl yml env note notes memories facts index readme claude agents gemini context profile runbook wiki
    docs guide rules instructions conventions preferences config configuration settings setup tooling team ops infra
    infrastructure deploying testing commands regions ports state main
";

/// For a scope, where they name a lasting place and not an occasion.
const SCOPE: &str = "all every this repo repository staging production";

fn set(words: &'static str) -> HashSet<&'static str> {
    words.split_whitespace().collect()
}

pub(super) fn fits_a_statement(token: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| &set(STATEMENT) | &set(SUBJECT));
    WORDS.contains(token)
}

pub(super) fn is_a_subject(token: &str) -> bool {
    SUBJECT.split(' ').any(|subject| subject == token)
}

pub(super) fn fits_a_title(token: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| set(TITLE));
    fits_a_statement(token) || WORDS.contains(token)
}

/// A file or a heading may also be named by one letter.
pub(super) fn fits_a_name(token: &str) -> bool {
    fits_a_title(token) || matches!(token.as_bytes(), [b'a'..=b'z'])
}

pub(super) fn fits_a_scope(token: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| set(SCOPE));
    fits_a_statement(token) || WORDS.contains(token)
}
