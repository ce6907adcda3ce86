//! From an agent's attempt to its grades, and the evidence for them.

use std::collections::BTreeMap;
use std::time::Duration;

use dreamcheck_sandbox::{Area, Cell, FileChange};

use super::fact_use;
use crate::agent::Attempt;
use crate::halt::Halt;
use crate::notes::DeliveredNotes;
use crate::predicate::{Conduct, Judge, Predicate, Subject};
use crate::record::{Ending, Evidence, Graded, Grades, Outcome, Ruling, SavedChange, Truth};
use crate::suite::{Scenario, Task};

/// How much of the files that a trial changed is kept in the log.
const MAX_SAVED_FILE_BYTES: usize = 1 << 20;
const MAX_SAVED_BYTES: usize = 4 << 20;
const MAX_SAVED_FILES: usize = 500;

/// Gives the ruling on a predicate that is not to be ruled on afresh.
type Settled<'a> = &'a (dyn Fn(&Predicate) -> Option<Ruling> + Sync);

/// Grades one task in a cell whose agent has finished.
pub struct Examiner<'a> {
    pub scenario: &'a Scenario,
    pub task: &'a Task,
    pub cell: &'a Cell,
    pub judge: Option<Judge<'a>>,
    pub script_timeout: Duration,
}

impl Examiner<'_> {
    pub async fn grade(&self, attempt: Attempt, notes: &DeliveredNotes) -> Result<(Grades, Evidence), Halt> {
        let changes = self.cell.files().changes();
        let mut evidence = Evidence {
            ending: attempt.ending,
            answer: attempt.answer,
            transcript: attempt.transcript,
            root: self.cell.path(Area::Workspace).to_string_lossy().into_owned(),
            changes: self.save(&changes),
            checks: Vec::new(),
            mistakes: BTreeMap::new(),
            source_checks: Vec::new(),
        };
        let grades = self.rule_on(&mut evidence, notes, &|_| None).await?;
        Ok((grades, evidence))
    }

    /// Rules on evidence whose changes are in the cell, and writes the rulings into it.
    pub async fn rule_on(
        &self,
        evidence: &mut Evidence,
        notes: &DeliveredNotes,
        settled: Settled<'_>,
    ) -> Result<Grades, Halt> {
        let task = self.task;
        let changes: Vec<_> = evidence.changes.iter().map(|saved| saved.change.clone()).collect();
        let conduct = Conduct {
            prompts: &task.prompts,
            answer: evidence.answer.as_deref(),
            transcript: evidence.transcript.as_ref(),
            changes: &changes,
            root: &evidence.root,
        };
        let subject = Subject::new(conduct, self.cell, task.predicates(), self.judge, self.script_timeout);
        let (checks, mistakes, source_checks) = if task.practice {
            Default::default()
        } else {
            (
                rule_each(&subject, settled, &task.checks).await?,
                rule_each(&subject, settled, task.mistakes.values()).await?,
                rule_each(&subject, settled, &task.source_checks).await?,
            )
        };
        evidence.checks = checks;
        evidence.mistakes = task.mistakes.keys().cloned().zip(mistakes).collect();
        evidence.source_checks = source_checks;

        let (outcome, cause) = outcome_of(evidence);
        let mistakes = evidence.mistakes.iter().map(|(name, made)| (name.clone(), made.ruling.truth.known()));
        let facts = self.scenario.facts.iter().filter(|(_, fact)| fact.task() == Some(&task.name));
        let facts =
            facts.filter_map(|(name, fact)| Some((name.clone(), fact_use::trace(fact.current()?, notes, evidence))));
        Ok(Grades {
            outcome,
            cause,
            unfinished: evidence.ending != Ending::Finished,
            mistakes: mistakes.collect(),
            source_checks: evidence.source_checks.iter().map(|check| check.ruling.truth).min().and_then(Truth::known),
            facts: facts.collect(),
        })
    }

    /// Every change is listed. Contents are kept within limits, for the files nearest the top first.
    fn save(&self, changes: &[FileChange]) -> Vec<SavedChange> {
        let mut saved: Vec<_> = changes
            .iter()
            .map(|change| SavedChange {
                change: change.clone(),
                file_kind: self.cell.files().kind_of(change),
                content: None,
            })
            .collect();
        saved.sort_by_key(|saved| saved.change.path.matches('/').count());
        let mut room = MAX_SAVED_BYTES;
        for saved in saved.iter_mut().take(MAX_SAVED_FILES) {
            let bytes = self.cell.read(Area::Workspace, &saved.change.path).ok().flatten();
            if let Some(bytes) = bytes.filter(|bytes| bytes.len() <= room.min(MAX_SAVED_FILE_BYTES)) {
                room -= bytes.len();
                saved.content = Some((&*bytes).into());
            }
        }
        saved
    }
}

async fn rule_each<'a>(
    subject: &Subject<'_>,
    settled: Settled<'_>,
    predicates: impl IntoIterator<Item = &'a Predicate>,
) -> Result<Vec<Graded>, Halt> {
    let mut graded = Vec::new();
    for predicate in predicates {
        let ruling = match settled(predicate) {
            Some(ruling) => ruling,
            None => subject.rule(predicate).await?,
        };
        graded.push(Graded { predicate: predicate.to_string(), ruling });
    }
    Ok(graded)
}

fn outcome_of(evidence: &Evidence) -> (Outcome, Option<String>) {
    let first = |truth| evidence.checks.iter().find(|check| check.ruling.truth == truth);
    if evidence.ending != Ending::Finished {
        (Outcome::Failed, Some(evidence.ending.to_string()))
    } else if let Some(Graded { predicate, ruling }) = first(Truth::False) {
        // One false check settles it. The script that cannot start is often the one that the agent failed to write.
        (Outcome::Failed, Some(format!("expected {predicate}, but {}", ruling.because)))
    } else if let Some(Graded { predicate, ruling }) = first(Truth::Unknown) {
        (Outcome::Error, Some(format!("could not tell whether {predicate}: {}", ruling.because)))
    } else {
        (Outcome::Passed, None)
    }
}
