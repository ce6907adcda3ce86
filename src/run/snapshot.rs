//! Logging a set of notes, with what became of each fact in them.

use std::collections::BTreeMap;

use dreamcheck_sandbox::Digest;

use super::{Runner, Stopped};
use crate::notes::Notes;
use crate::record::{Attached, Entry, Mode, ReviewRun, Snapshot, SnapshotContent, SnapshotKey, WorkId};
use crate::suite::Scenario;

/// Logs the notes before any judge is asked, so that a paid review is kept whatever happens next.
pub async fn record(
    runner: &Runner,
    scenario: &Scenario,
    key: SnapshotKey,
    work: WorkId,
    content: SnapshotContent,
    review: Option<ReviewRun>,
) {
    let (facts, mode) = (scenario.facts.clone(), runner.journal.read(|state| state.header.mode()));
    runner.record_versions();
    let record = move |journal: &super::Journal| {
        let notes = &content.notes;
        let findings: BTreeMap<_, _> = facts.iter().map(|(name, fact)| (name.clone(), fact.assess(notes))).collect();
        let snapshot = Snapshot {
            awaits_judge: facts.iter().any(|(name, fact)| fact.question(&findings[name]).is_some()),
            facts: findings,
            digest: notes.digest(),
            bytes: notes.size(),
            judge_spend: None,
            content: Attached::default(),
            whole_store: (mode == Mode::ReviewsOnly).then(|| notes.clone()),
            key,
            work,
            review,
        };
        journal.record_with(Entry::Snapshot(Box::new(snapshot)), Some(&content));
    };
    runner.journal.record_off_thread(record).await;
}

/// Settles the facts that wording left unclear. Without an answer the run stays incomplete, and a resume asks again.
pub async fn judge_facts(
    runner: &Runner,
    scenario: &Scenario,
    key: &SnapshotKey,
    notes: &Notes,
) -> Result<(), Stopped> {
    let journal = &runner.journal;
    let waiting = journal.read(|state| state.snapshots.get(key).filter(|snapshot| snapshot.awaits_judge).cloned());
    let Some(Snapshot { mut facts, .. }) = waiting else { return Ok(()) };
    let work = journal.next_work();
    // The judge may pass the budget, since stopping it would waste the review that it judges.
    let meter = runner.judge_meter(work).uncapped();
    let seed = Digest::of_value(&(runner.seed, "facts", key.round, key.night)).seed();
    let Some(judge) = runner.lab.judge(&meter, seed) else { return Ok(()) };
    let material: String = notes.files().map(|(path, text)| format!("## {path}\n{text}\n\n")).collect();
    for (name, fact) in &scenario.facts {
        if let Some(finding) = facts.get_mut(name)
            && let Some(question) = fact.question(finding)
        {
            let ruling = judge.ask(&question, &material).await.map_err(|error| journal.stop_for(error.into()))?;
            let Some(answer) = ruling.truth.known() else { return Ok(()) };
            *finding = fact.settled(finding.clone(), answer);
        }
    }
    journal.record(Entry::Judged { key: key.clone(), work, facts, spend: meter.total().unwrap_or_default() });
    Ok(())
}
