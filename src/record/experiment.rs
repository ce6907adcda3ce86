//! Whether the experiment took place: the reviews ran, changed something, and that reached the agent.

use std::collections::BTreeSet;

use super::{Progress, Reception, RunState, Snapshot, Trial};
use crate::stats::{self, Conclusion, Reason, Verdict};

/// Fresh reviews must fail this often, or change nothing this often, before a run gives up on them.
const ENOUGH_FAILURES: u32 = 3;
const ENOUGH_IDLE_REVIEWS: u32 = 5;
/// An agent that reads its notes only now and then gets this many trials to show it.
const ENOUGH_PAIRS: usize = 10;
/// A difference in pass rate of this size suggests that the agent went by something that it was not seen to read.
const TELLING_EFFECT: f64 = 0.25;

/// Why a comparison had no experiment.
struct Void {
    reason: Reason,
    /// Nothing that the agent met differs between the arms, so any difference in results is chance.
    is_total: bool,
    /// More rounds would not change that.
    is_settled: bool,
}

/// Two arms, over so many whole rounds.
pub struct Experiment<'a> {
    pub state: &'a RunState,
    pub arm: &'a str,
    pub against: &'a str,
    pub rounds: u32,
}

impl Experiment<'_> {
    /// What the pass rates show, unless there was no experiment.
    pub fn conclusion(&self) -> Conclusion {
        let measured = self.measured();
        match self.void(&measured) {
            None => measured,
            Some(Void { reason, is_total: false, .. }) => Conclusion { reason: Some(reason), ..measured },
            Some(Void { reason, .. }) => Conclusion {
                verdict: Verdict::Inconclusive,
                reason: Some(reason),
                rounds_to_settle: None,
                drawn_notes: None,
                ..measured
            },
        }
    }

    /// Whether it is known that there is no experiment, so that nothing more should be paid.
    pub(super) fn is_pointless(&self) -> bool {
        self.void(&self.measured()).is_some_and(|void| void.is_total && void.is_settled)
    }

    pub(super) fn measured(&self) -> Conclusion {
        let (header, passes) =
            (&self.state.header, self.state.sample(self.arm, self.against, self.rounds, Trial::score));
        stats::conclude(&passes, &header.schedule, self.rounds, header.compare.margin)
    }

    fn void(&self, measured: &Conclusion) -> Option<Void> {
        let header = &self.state.header;
        let after = |arm, enough| !header.is_redrawn(arm) || self.rounds >= enough;
        let has_failed = |review: &Snapshot| review.review.as_ref().is_some_and(|run| run.failure.is_some());
        if let Some(arm) = [self.arm, self.against].into_iter().find(|arm| self.every_review(arm, has_failed)) {
            return Some(Void {
                reason: Reason::ReviewsFailed,
                is_total: true,
                is_settled: after(arm, ENOUGH_FAILURES),
            });
        }
        let before = |review: &Snapshot| self.state.snapshots.get(&review.key.before()?).map(|before| before.digest);
        let is_idle = |review: &Snapshot| before(review) == Some(review.digest);
        let idle = self.every_review(self.arm, is_idle).then(|| Void {
            reason: Reason::ReviewChangedNothing,
            is_total: self.are_arms_equal(),
            is_settled: after(self.arm, ENOUGH_IDLE_REVIEWS),
        });
        if idle.as_ref().is_some_and(|idle| idle.is_total) { idle } else { self.unread(measured).or(idle) }
    }

    /// The arm's notes in these rounds: as they were at the start, and after each night.
    fn snapshots(&self, arm: &str) -> impl Iterator<Item = &Snapshot> {
        let last_round = if self.rounds == 0 { 0 } else { self.state.header.last_of(self.rounds) };
        let so_far = self.state.snapshots.values().take_while(move |snapshot| snapshot.key.round <= last_round);
        so_far.filter(move |snapshot| snapshot.key.arm == arm)
    }

    /// Whether the arm has had reviews, each of them through to its last night, and the test holds for all.
    fn every_review(&self, arm: &str, test: impl Fn(&Snapshot) -> bool) -> bool {
        let header = &self.state.header;
        let nights = header.arm(arm).map_or(0, |arm| arm.nights);
        let reviews: Vec<_> = self.snapshots(arm).filter(|snapshot| snapshot.key.night > 0).collect();
        let finished = reviews.iter().filter(|review| review.key.night == nights).count();
        finished >= header.scenarios.len().max(1) && reviews.into_iter().all(test)
    }

    fn differ_beyond_notes(&self) -> bool {
        let header = &self.state.header;
        [self.arm, self.against]
            .into_iter()
            .filter_map(|arm| header.arm(arm))
            .any(|arm| arm.own_system || arm.has_sessions)
    }

    fn are_arms_equal(&self) -> bool {
        let is_as_the_arm = |other: &Snapshot| {
            self.snapshots(self.arm).any(|own| own.key.scenario == other.key.scenario && own.digest == other.digest)
        };
        !self.differ_beyond_notes() && self.snapshots(self.against).all(is_as_the_arm)
    }

    /// In every pair of trials the same files reached the agent, though the notes differ or none of them did.
    fn unread(&self, measured: &Conclusion) -> Option<Void> {
        let received = |trial: &Trial| Some((trial.reception?, self.state.snapshots.get(&trial.notes)?.digest));
        let pairs = self.state.pairs(self.arm, self.against, self.rounds);
        let pairs: Vec<_> = pairs.filter_map(|(arm, against)| received(arm).zip(received(against))).collect();
        let any =
            |test: fn(&Reception, &Reception) -> bool| pairs.iter().any(|((one, _), (other, _))| test(one, other));
        let notes_differ = pairs.iter().any(|((_, one), (_, other))| one != other);
        let saw_nothing = !any(|one, _| one.shown.is_some()) && any(|one, _| one.hinted.is_some());
        if self.differ_beyond_notes() || any(|one, other| one.shown != other.shown) || !notes_differ && !saw_nothing {
            return None;
        }
        let could_tell = any(|one, other| one.hinted != other.hinted);
        if could_tell && matches!(measured.verdict, Verdict::Helps | Verdict::Hurts) {
            return None;
        }
        let seems_to_tell = could_tell && measured.effect.is_some_and(|effect| effect.abs() >= TELLING_EFFECT);
        let enough_reviews =
            saw_nothing || !self.state.header.is_redrawn(self.arm) || self.rounds >= ENOUGH_IDLE_REVIEWS;
        let is_settled = pairs.len() >= ENOUGH_PAIRS && enough_reviews;
        (!seems_to_tell).then_some(Void { reason: Reason::NotesUnread, is_total: true, is_settled })
    }
}

impl RunState {
    /// Whether the arm has notes, and no trial could have gone by them or by their names.
    pub fn never_showed_notes(&self, arm: &str) -> bool {
        let Progress { rounds, last_round, .. } = self.progress();
        let against = self.header.against().filter(|against| *against != arm);
        let reason = against.map(|against| Experiment { state: self, arm, against, rounds }.conclusion().reason);
        let received: Vec<_> =
            self.scored(last_round).filter(|trial| trial.key.arm == arm).flat_map(|it| it.reception).collect();
        reason.is_none_or(|reason| reason == Some(Reason::NotesUnread))
            && received.iter().any(|reception| reception.hinted.is_some())
            && received.iter().all(|reception| reception.shown.is_none())
    }

    /// The rounds after which a run may end: its looks, and those at which it asks whether it has an experiment.
    pub fn checkpoints(&self) -> BTreeSet<u32> {
        let header = &self.header;
        let is_one_round_enough = header.tasks.len() * header.repeats as usize >= ENOUGH_PAIRS;
        let (limit, is_redrawn) = (header.schedule.limit(), header.is_redrawn(&header.compare.arm));
        let early =
            [0, u32::from(is_one_round_enough), ENOUGH_FAILURES, if is_redrawn { ENOUGH_IDLE_REVIEWS } else { 0 }];
        // A run of a few rounds is made to see its trials, so it has them all.
        let may_stop = header.stops_without_experiment && limit > ENOUGH_FAILURES;
        early.into_iter().filter(|&round| may_stop && round < limit).chain(header.schedule.looks()).collect()
    }
}
