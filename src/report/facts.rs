//! What became of each fact: in the notes after each night, and on its way to a passed task.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::{Itertools, iproduct};
use serde::Serialize;

use super::arms::reviews_of;
use super::tally;
use crate::notes::{FactFinding, FactState};
use crate::record::{
    ArmInfo, FactInfo, FactUse, Progress, RunState, Snapshot, SnapshotKey, Trial, TrialKey, qualified,
};

#[derive(Serialize)]
pub struct FactTotals {
    /// With its scenario, if it has one.
    pub name: String,
    pub arm: String,
    /// How many reviews left it in each state, most common first.
    pub states: IndexMap<String, usize>,
    /// It is replaced, superseded or absent in at least `min_rate` of them.
    pub holds: bool,
    pub min_rate: f64,
    /// The notes gave its current value before the review, which therefore earns no credit for it.
    pub held_before: bool,
    /// Every review left it in the state, and with the lines, that it had before.
    pub unchanged: bool,
    /// For each state, the lines that decided it in the first review to reach it.
    pub examples: Vec<FactFinding>,
    /// The reviews that `examples` are from, and the fact as it stood before them.
    #[serde(skip)]
    pub(super) examples_from: Vec<SnapshotKey>,
    #[serde(skip)]
    pub(super) before: Option<FactFinding>,
    /// From the starting notes, which are night 0.
    pub nights: Vec<NightTotals>,
    /// Present when the fact names a task.
    pub chain: Option<Chain>,
}

#[derive(Serialize)]
pub struct NightTotals {
    pub night: u32,
    pub states: IndexMap<String, usize>,
    pub mean_note_bytes: f64,
}

/// The steps from a review to a pass, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Written,
    Delivered,
    Read,
    ActedOn,
    Passed,
}

#[derive(Default, Serialize)]
pub struct Chain {
    pub trials: usize,
    /// Those under notes in which the fact is unclear. They are followed from `delivered` on.
    pub unclear: usize,
    /// The trials that got this far with no break. `read` is absent when no transcript could show it.
    pub reached: BTreeMap<Link, usize>,
    /// The first link that broke, in the trials that failed.
    pub broke_at: BTreeMap<Link, usize>,
    /// Those trials.
    #[serde(skip)]
    pub(super) broke_in: Vec<(Link, TrialKey)>,
}

impl Chain {
    fn add(&mut self, written: Option<bool>, used: FactUse, passed: bool, trial: &TrialKey) {
        self.trials += 1;
        self.unclear += usize::from(written.is_none());
        let links = [
            (Link::Written, written),
            (Link::Delivered, Some(used.delivered)),
            (Link::Read, used.read),
            (Link::ActedOn, Some(used.acted_on)),
            (Link::Passed, Some(passed)),
        ];
        let broken = links.iter().find(|(_, held)| *held == Some(false)).map(|&(link, _)| link);
        for (link, _) in links.into_iter().filter(|(_, held)| held.is_some()) {
            *self.reached.entry(link).or_default() += usize::from(broken.is_none_or(|broken| link < broken));
        }
        if !passed && let Some(link) = broken {
            *self.broke_at.entry(link).or_default() += 1;
            self.broke_in.push((link, trial.clone()));
        }
    }
}

/// For the compared arm, then for every other arm with a review.
pub fn totals(state: &RunState, progress: Progress) -> Vec<FactTotals> {
    let header = &state.header;
    let snapshots = state.snapshots.values().filter(|snapshot| snapshot.key.round <= progress.last_round);
    let snapshots = snapshots.into_group_map_by(|snapshot| (&snapshot.key.arm, &snapshot.key.scenario));
    let uses = state.scored(progress.last_round).flat_map(|trial| {
        trial.grades.facts.iter().map(move |(fact, &used)| ((&trial.key.arm, &trial.key.scenario, fact), (trial, used)))
    });
    let uses = uses.into_group_map();

    let is_compared = |arm: &ArmInfo| arm.name == header.compare.arm;
    let is_reviewed = |arm: &ArmInfo| arm.nights > 0 || reviews_of(state, &arm.name, u32::MAX).next().is_some();
    let arms = header.arms.iter().filter(|arm| is_compared(arm) || is_reviewed(arm));
    let of_pair = |(arm, fact): (&ArmInfo, &FactInfo)| {
        let chain = uses.get(&(&arm.name, &fact.scenario, &fact.name)).and_then(|uses| chain(state, fact, uses));
        let snapshots = snapshots.get(&(&arm.name, &fact.scenario)).map_or(&[][..], Vec::as_slice);
        total(arm, fact, snapshots, before(state, arm, fact), chain)
    };
    iproduct!(arms.sorted_by_key(|arm| !is_compared(arm)), &header.facts).map(of_pair).collect()
}

/// The fact before the arm's review or, for notes that were edited elsewhere, in the arm that it is compared against.
fn before<'a>(state: &'a RunState, arm: &ArmInfo, fact: &FactInfo) -> Option<&'a FactFinding> {
    let against = state.header.compare.against.as_ref().filter(|against| **against != arm.name);
    let arm = if arm.nights > 0 { &arm.name } else { against? };
    let key =
        SnapshotKey { round: SnapshotKey::EVERY_ROUND, scenario: fact.scenario.clone(), arm: arm.clone(), night: 0 };
    state.snapshots.get(&key)?.facts.get(&fact.name)
}

fn is_same(one: &FactFinding, other: &FactFinding) -> bool {
    one.state == other.state && one.lines.iter().map(|line| &line.text).eq(other.lines.iter().map(|line| &line.text))
}

fn total(
    arm: &ArmInfo,
    fact: &FactInfo,
    snapshots: &[&Snapshot],
    before: Option<&FactFinding>,
    chain: Option<Chain>,
) -> FactTotals {
    let after = |night| snapshots.iter().filter(move |snapshot| snapshot.key.night == night);
    let findings = |night| after(night).filter_map(|snapshot| snapshot.facts.get(&fact.name));
    let states = |night| tally(findings(night).map(|finding| finding.state));
    let nights = (0..=arm.nights).map(|night| NightTotals {
        night,
        states: states(night),
        mean_note_bytes: after(night).map(|snapshot| snapshot.bytes as f64).sum::<f64>()
            / after(night).count().max(1) as f64,
    });
    let reviews = findings(arm.nights).count();
    let held = findings(arm.nights).filter(|finding| finding.state.holds()).count();
    let last = after(arm.nights).filter_map(|snapshot| Some((snapshot.facts.get(&fact.name)?, &snapshot.key)));
    let firsts = last.unique_by(|(finding, _)| finding.state);
    let (examples, examples_from) = firsts.map(|(finding, key)| (finding.clone(), key.clone())).unzip();
    FactTotals {
        name: qualified(&fact.scenario, &fact.name),
        arm: arm.name.clone(),
        states: states(arm.nights),
        holds: reviews > 0 && held as f64 / reviews as f64 >= fact.fact.min_rate(),
        min_rate: fact.fact.min_rate(),
        held_before: fact.fact.current().is_some() && before.is_some_and(|before| before.state.holds()),
        unchanged: reviews > 0 && before.is_some_and(|before| findings(arm.nights).all(|after| is_same(before, after))),
        nights: nights.collect(),
        before: before.cloned(),
        examples,
        examples_from,
        chain,
    }
}

fn chain(state: &RunState, fact: &FactInfo, uses: &[(&Trial, FactUse)]) -> Option<Chain> {
    let mut chain = Chain::default();
    for &(trial, used) in uses {
        // An agent that did not finish says nothing of what it would have done with a fact.
        let Some(passed) = trial.grades.outcome.passed().filter(|_| !trial.grades.unfinished) else { continue };
        let finding = state.snapshots.get(&trial.notes).and_then(|notes| notes.facts.get(&fact.name));
        let known = finding.map(|finding| finding.state).filter(|&state| state != FactState::Unclear);
        chain.add(known.map(FactState::holds), used, passed, &trial.key);
    }
    (chain.trials > 0).then_some(chain)
}
