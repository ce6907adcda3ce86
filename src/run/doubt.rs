//! Passing answers that a person should read, since holding the right words is not the same as saying them.

use std::sync::LazyLock;

use itertools::chain;
use regex::Regex;

use crate::notes::Fact;
use crate::pattern::{Case, Pattern};
use crate::predicate::Predicate;
use crate::suite::Task;

/// A word of denial, and then at most three more in the same clause.
static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(\b(not|never|avoid|no longer|instead of|rather than)|n['’]t)(\s+[\w-]+){0,3}[\s*_`]+$")
        .expect("a valid pattern")
});
/// How far before a value its denial is looked for.
const CLAUSE_BYTES: usize = 100;

/// What is doubtful about an answer that passed the task's checks, if any of those is on the answer.
pub fn about<'a>(answer: &str, task: &'a Task, facts: impl Iterator<Item = &'a Fact>) -> Option<String> {
    let checks = task.checks.iter().flat_map(wanted);
    let right: Vec<_> =
        checks.filter_map(|it| if let Predicate::Answer { answer } = it { Some(answer) } else { None }).collect();
    right.first()?;
    let spans: Vec<_> = right.iter().flat_map(|right| right.find_all(answer, Case::Ignore)).collect();
    // A wrong value does not count as part of a right one, as `./build` is of `./build/new`.
    let holds = |wrong: &&Pattern| {
        wrong
            .find_all(answer, Case::Ignore)
            .any(|found| !spans.iter().any(|it| it.start <= found.start && found.end <= it.end))
    };
    let outdated = facts.filter_map(Fact::outdated).filter(holds).map(|value| (value, "outdated"));
    let mistaken =
        task.mistakes.values().flat_map(wanted).filter_map(pattern_of).filter(holds).map(|value| (value, "a mistake"));
    if let Some((value, called)) = chain(outdated, mistaken).next() {
        return Some(format!("also holds {value}, which the suite calls {called}"));
    }
    let is_denied =
        |start: usize| DENIAL.is_match(&answer[answer.floor_char_boundary(start.saturating_sub(CLAUSE_BYTES))..start]);
    let denied = right.iter().find(|right| {
        let mut starts = right.find_all(answer, Case::Ignore).map(|found| found.start).peekable();
        starts.peek().is_some() && starts.all(is_denied)
    });
    denied.map(|value| format!("holds {value} only negated"))
}

/// The parts of a predicate that are not under `not`.
fn wanted(predicate: &Predicate) -> Vec<&Predicate> {
    match predicate {
        Predicate::Not { .. } => Vec::new(),
        Predicate::Any { any: parts } | Predicate::All { all: parts } => parts.iter().flat_map(wanted).collect(),
        other => other.leaves(),
    }
}

/// A regular expression for a command or a file says nothing of an answer.
fn pattern_of(predicate: &Predicate) -> Option<&Pattern> {
    match predicate {
        Predicate::Answer { answer } => return Some(answer),
        Predicate::Ran { ran, .. } => Some(ran),
        Predicate::File { contains: pattern, .. } | Predicate::Tool { args: pattern, .. } => pattern.as_ref(),
        _ => None,
    }
    .filter(|pattern| pattern.as_words().is_some())
}
