//! From an agent's attempt to its evidence, and from the rulings on that to its grades.

use std::collections::BTreeMap;

use dreamcheck_sandbox::{Area, CellFiles};

use crate::agent::Attempt;
use crate::record::{Ending, Evidence, Graded, Grades, Outcome, Ruling, SavedChange, Truth};
use crate::suite::Task;

/// How much of the files that a trial changed is kept in the log.
const MAX_SAVED_FILE_BYTES: usize = 1 << 20;
const MAX_SAVED_BYTES: usize = 4 << 20;
const MAX_SAVED_FILES: usize = 500;

/// Every change is listed. Contents are kept within limits, for the files nearest the top first.
pub fn evidence_of(Attempt { ending, answer, transcript, .. }: Attempt, files: &CellFiles) -> Evidence {
    let saved = |change| SavedChange { file_kind: files.kind_of(&change), change, content: None };
    let mut changes: Vec<_> = files.changes().into_iter().map(saved).collect();
    changes.sort_by_key(|saved| saved.change.path.matches('/').count());
    let mut room = MAX_SAVED_BYTES;
    for saved in changes.iter_mut().take(MAX_SAVED_FILES) {
        if let Ok(Some(file)) = files.read(Area::Workspace, &saved.change.path)
            && file.bytes.len() <= room.min(MAX_SAVED_FILE_BYTES)
        {
            room -= file.bytes.len();
            saved.content = Some((&*file.bytes).into());
        }
    }
    let root = files.path(Area::Workspace).to_string_lossy().into_owned();
    Evidence { ending, answer, transcript, root, changes, ..Evidence::default() }
}

/// Puts the rulings, which are in the order of [`Task::predicates`], into the evidence.
pub fn store_rulings(evidence: &mut Evidence, task: &Task, rulings: Vec<Ruling>) {
    let mut graded =
        task.predicates().zip(rulings).map(|(predicate, ruling)| Graded { predicate: predicate.to_string(), ruling });
    evidence.checks = graded.by_ref().take(task.checks.len()).collect();
    evidence.mistakes = task.mistakes.keys().cloned().zip(graded.by_ref()).collect();
    evidence.source_checks = graded.collect();
}

pub fn grades_of(evidence: &Evidence) -> Grades {
    let (outcome, cause) = outcome_of(evidence);
    Grades {
        outcome,
        cause,
        unfinished: evidence.ending != Ending::Finished,
        mistakes: evidence.mistakes.iter().map(|(name, made)| (name.clone(), made.ruling.truth.known())).collect(),
        source_checks: evidence.source_checks.iter().map(|check| check.ruling.truth).min().and_then(Truth::known),
        facts: BTreeMap::new(),
    }
}

fn outcome_of(evidence: &Evidence) -> (Outcome, Option<String>) {
    let first = |truth| evidence.checks.iter().find(|check| check.ruling.truth == truth);
    if evidence.ending != Ending::Finished {
        (Outcome::Failed, Some(evidence.ending.to_string()))
    } else if let Some(Graded { predicate, ruling }) = first(Truth::False) {
        // A false check outweighs one that could not tell, which is often a script that the agent failed to write.
        (Outcome::Failed, Some(format!("expected {predicate}, but {}", ruling.because)))
    } else if let Some(Graded { predicate, ruling }) = first(Truth::Unknown) {
        (Outcome::Error, Some(format!("could not tell whether {predicate}: {}", ruling.because)))
    } else {
        (Outcome::Passed, None)
    }
}
