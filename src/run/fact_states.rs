//! Logging a set of notes with what became of each fact in them.

use std::collections::BTreeMap;

use dreamcheck_sandbox::Digest;

use super::Run;
use crate::notes::Notes;
use crate::predicate::Judge;
use crate::record::{Attached, Entry, ReviewRun, Snapshot, SnapshotContent, SnapshotKey, WorkId};
use crate::suite::Scenario;

impl Run {
    /// No judge is asked yet: the review is paid for, and must be in the log whatever happens next.
    pub(crate) fn keep(
        &self,
        scenario: &Scenario,
        key: SnapshotKey,
        work: WorkId,
        memory: &SnapshotContent,
        review: Option<ReviewRun>,
    ) {
        let notes = &memory.notes;
        let facts: BTreeMap<_, _> =
            scenario.facts.iter().map(|(name, fact)| (name.clone(), fact.assess(notes))).collect();
        let snapshot = Snapshot {
            awaits_judge: scenario.facts.iter().any(|(name, fact)| fact.question(&facts[name]).is_some()),
            digest: notes.digest(),
            bytes: notes.size(),
            judge_spend: None,
            content: Attached::default(),
            key,
            work,
            facts,
            review,
        };
        self.note_versions();
        self.journal.record_with(Entry::Snapshot(Box::new(snapshot)), Some(memory));
    }

    /// Settles the facts that wording left unclear. Without an answer the run stays incomplete, and a resume asks again.
    pub(crate) async fn judge_facts(&self, scenario: &Scenario, key: &SnapshotKey, notes: &Notes) -> Option<()> {
        let waiting = |snapshot: &Snapshot| snapshot.awaits_judge.then(|| snapshot.facts.clone());
        let mut facts = self.journal.read(|state| waiting(state.snapshots.get(key)?))?;
        let work = self.journal.next_work();
        let meter = self.journal.judge_meter(work, &self.lab.suite);
        let seed = Digest::of_value(&(self.seed, "facts", key.round, key.night)).seed();
        let judge = Judge { model: self.lab.model(self.lab.suite.judge.as_ref())?, meter: &meter, seed };
        let material: String = notes.files().map(|(path, text)| format!("## {path}\n{text}\n\n")).collect();
        for (name, fact) in &scenario.facts {
            let finding = facts.get_mut(name)?;
            if let Some(question) = fact.question(finding) {
                let ruling = judge.ask(&question, &material).await.map_err(|error| self.journal.triage(error.into()));
                *finding = fact.settled(finding.clone(), ruling.ok()?.truth.known()?);
            }
        }
        self.journal.record(Entry::Judged { key: key.clone(), work, facts, spend: meter.total().unwrap_or_default() });
        Some(())
    }
}
