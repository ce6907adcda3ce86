//! From the rulings on a trial's evidence to its grades.

use std::collections::BTreeMap;

use super::{Lab, doubt, fact_use};
use crate::notes::DeliveredNotes;
use crate::record::{Ending, Evidence, Graded, Grades, Outcome, Ruling, Truth};
use crate::suite::Task;

#[derive(Default)]
pub struct Rulings {
    /// In the order of [`Task::predicates`].
    pub each: Vec<Ruling>,
    pub parts: Vec<Graded>,
    /// What the kind of sandbox put in the way of a script.
    pub obstacle: Option<String>,
}

impl Rulings {
    /// The grades, and the evidence as it is logged.
    pub fn into_grades(
        self,
        mut evidence: Evidence,
        lab: &Lab,
        task: &Task,
        notes: &DeliveredNotes,
    ) -> (Grades, Evidence) {
        let named = task.predicates().zip(self.each);
        let mut graded = named.map(|(predicate, ruling)| Graded { predicate: predicate.to_string(), ruling });
        evidence.checks = graded.by_ref().take(task.checks.len()).collect();
        evidence.mistakes = task.mistakes.keys().cloned().zip(graded.by_ref()).collect();
        evidence.source_checks = graded.collect();
        evidence.parts.retain(|earlier| self.parts.iter().all(|part| part.predicate != earlier.predicate));
        evidence.parts.extend(self.parts);
        evidence.parts.sort_by(|one, other| one.predicate.cmp(&other.predicate));
        evidence.obstacle = evidence.obstacle.or(self.obstacle);

        let mut grades = Grades { facts: fact_use::trace_all(task, notes, &evidence), ..grades_of(&evidence) };
        if let (Outcome::Passed, Some(answer)) = (grades.outcome, &evidence.answer) {
            let mut scenarios = lab.suite.scenarios.iter().filter(|scenario| !scenario.facts.is_empty());
            let own = scenarios.find(|scenario| scenario.tasks.iter().any(|other| std::ptr::eq(&**other, task)));
            grades.doubt = doubt::about(answer, task, own.iter().flat_map(|scenario| scenario.facts.values()));
        }
        (grades, evidence)
    }
}

fn grades_of(evidence: &Evidence) -> Grades {
    let (outcome, cause) = match (outcome_of(evidence), &evidence.obstacle) {
        ((Outcome::Failed, _), Some(obstacle)) => (Outcome::Error, Some(obstacle.clone())),
        (outcome, _) => outcome,
    };
    Grades {
        outcome,
        cause,
        unfinished: outcome == Outcome::Failed && evidence.ending != Ending::Finished,
        mistakes: evidence.mistakes.iter().map(|(name, made)| (name.clone(), made.ruling.truth.known())).collect(),
        source_checks: evidence.source_checks.iter().map(|check| check.ruling.truth).min().and_then(Truth::known),
        facts: BTreeMap::new(),
        doubt: None,
    }
}

fn outcome_of(evidence: &Evidence) -> (Outcome, Option<String>) {
    let first = |truth| evidence.checks.iter().find(|check| check.ruling.as_check() == truth);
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
