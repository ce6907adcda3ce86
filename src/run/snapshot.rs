//! Logging a set of notes, with what became of each fact in them.

use std::collections::BTreeMap;
use std::sync::Arc;

use dreamcheck_sandbox::Digest;
use tokio::sync::Mutex;

use super::{Runner, Stopped};
use crate::model::{BYTES_PER_TOKEN, Model, ModelError, ModelSpec};
use crate::notes::{Background, Fact, FactFinding, FactState, Notes};
use crate::predicate::Judge;
use crate::record::{
    Attached, Entry, Mode, Payer, ReviewRun, Ruling, RunState, Snapshot, SnapshotContent, SnapshotKey, Truth, WorkId,
};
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
    let (suite, mode) = (&runner.lab.suite, runner.journal.read(|state| state.header.mode()));
    let facts = scenario.facts.iter().map(|(name, fact)| (fact.clone(), suite.background(scenario, name, &key)));
    let facts: Vec<_> = facts.collect();
    runner.record_versions();
    let record = move |journal: &super::Journal| {
        let notes = &content.notes;
        let assess =
            |(fact, background): &(Fact, Background)| (background.name.clone(), fact.assess_with(notes, background));
        let findings: BTreeMap<_, _> = facts.iter().map(assess).collect();
        let snapshot = Snapshot {
            awaits_judge: findings.values().any(is_unasked),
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

/// Has a model settle the facts that are not plain. After an outage the run stays incomplete, and a resume asks again.
pub async fn judge_facts(
    runner: &Runner,
    scenario: &Scenario,
    key: &SnapshotKey,
    notes: &Notes,
) -> Result<(), Stopped> {
    /// Equal notes take turns, so that the later find the answers of the first in the log.
    static TURNS: [Mutex<()>; 64] = [const { Mutex::const_new(()) }; 64];
    let journal = &runner.journal;
    let waiting = journal.read(|state| state.snapshots.get(key).filter(|snapshot| snapshot.awaits_judge).cloned());
    let Some(Snapshot { mut facts, digest, .. }) = waiting else { return Ok(()) };
    let _turn = TURNS[digest.seed() as usize % TURNS.len()].lock().await;
    journal.read(|state| take_answers(&mut facts, state, &key.scenario, &digest));

    let (suite, work) = (&runner.lab.suite, journal.next_work());
    let spec = suite.fact_judge.spec();
    let meter = journal.meter(Payer::judge(work), spec.as_ref().ok().copied(), suite.script_timeout);
    let seed = Digest::of_value(&(runner.seed, "facts", key.round, key.night)).seed();
    for (name, fact) in &scenario.facts {
        let Some(finding) = facts.get_mut(name).filter(|finding| is_unasked(finding)) else { continue };
        let ruling = match &spec {
            Ok(spec) => {
                let Some(model) = connected(runner, spec).await else { return Ok(()) };
                let background = suite.background(scenario, name, key);
                let asked = ask(Judge { model, meter: &meter, seed }, fact, notes, &background).await;
                let Some(ruling) = asked.map_err(|error| journal.stop_for(error.into()))? else { return Ok(()) };
                ruling
            }
            Err(why) => Ruling::new(Truth::Unknown, journal.redaction.text(why)),
        };
        finding.state = ruling.truth.known().map_or(FactState::Unclear, |yes| fact.settled(notes, yes));
        finding.because = Some(ruling.because);
    }
    journal.record(Entry::Judged { key: key.clone(), work, facts, spend: meter.total().unwrap_or_default() });
    Ok(())
}

fn is_unasked(finding: &FactFinding) -> bool {
    finding.state == FactState::Unclear && finding.because.is_none()
}

/// Fills in what a model has already said of equal notes.
fn take_answers(facts: &mut BTreeMap<String, FactFinding>, state: &RunState, scenario: &str, digest: &Digest) {
    let equal = state.snapshots.values().filter(|other| other.digest == *digest && other.key.scenario == scenario);
    for (name, answered) in equal.flat_map(|other| &other.facts).filter(|(_, finding)| finding.because.is_some()) {
        if let Some(finding) = facts.get_mut(name).filter(|finding| is_unasked(finding)) {
            (finding.state, finding.because) = (answered.state, answered.because.clone());
        }
    }
}

/// `None` in an outage.
async fn connected<'a>(runner: &'a Runner, spec: &ModelSpec) -> Option<&'a Arc<Model>> {
    let suite = &runner.lab.suite;
    match runner.lab.model(Some(spec)) {
        None => suite.fact_judge.connect(spec, &suite.prices).await.ok(),
        model => model,
    }
}

/// `None` if it is worth asking again.
async fn ask(
    judge: Judge<'_>,
    fact: &Fact,
    notes: &Notes,
    background: &Background,
) -> Result<Option<Ruling>, ModelError> {
    // A quarter of the window is kept for the question, the reply and the error of this estimate.
    let room = judge.model.context_tokens() * BYTES_PER_TOKEN * 3 / 4;
    let Some(material) = fact.material(notes, background, room) else {
        return Ok(Some(Ruling::new(Truth::Unknown, format!("the notes are too long for {}", judge.model.name()))));
    };
    let ruling = judge.ask(&fact.question(), &material).await?;
    // A model that cannot answer a question which the suite never set must not keep the run from ending.
    let could_not_tell = fact.judge().is_none() && ruling.because.starts_with("the judge said");
    Ok((ruling.truth != Truth::Unknown || could_not_tell).then_some(ruling))
}
