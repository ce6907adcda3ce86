//! Whether the experiment took place: the reviews ran, changed something, and that reached the agent.

use std::collections::BTreeSet;

use super::{ArmInfo, Progress, Reception, RunState, Snapshot, Trial};
use crate::stats::{self, Conclusion, Reason, Verdict};

/// Fresh reviews must fail this often, or change nothing this often, before a run gives up on them.
const ENOUGH_FAILURES: u32 = 3;
const ENOUGH_IDLE_REVIEWS: u32 = 5;
/// An agent that reads its notes only now and then gets this many trials to show it.
const ENOUGH_PAIRS: usize = 10;
/// A difference in passes or mistakes of this size suggests that the agent went by something that it was not seen to read.
const TELLING_EFFECT: f64 = 0.25;

/// Why a comparison had no experiment.
struct Void {
    reason: Reason,
    /// Nothing that the agent met differs between the arms, so any difference in results is chance.
    is_total: bool,
    /// More rounds would not change that.
    is_settled: bool,
}

/// How far the difference between two arms got in one pair of trials, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exposure {
    /// The agent met the same in both.
    Same,
    /// Its program could have told them apart, by a file's name or by what it kept from its model.
    Hinted,
    Shown,
}

impl Exposure {
    fn of(one: Reception, other: Reception) -> Self {
        let were_sent_the_same = one.sent.is_some() && one.sent == other.sent;
        match (one.shown != other.shown && !were_sent_the_same, one.hinted != other.hinted) {
            (true, _) => Self::Shown,
            (_, true) => Self::Hinted,
            _ => Self::Same,
        }
    }
}

/// Two arms, over so many whole rounds.
pub struct Experiment<'a> {
    pub state: &'a RunState,
    pub arm: &'a str,
    pub against: &'a str,
    pub rounds: u32,
}

impl Experiment<'_> {
    /// What the trials show, unless there was no experiment.
    pub fn conclusion(&self) -> Conclusion {
        self.unless_void(self.measured())
    }

    pub fn unless_void(&self, measured: Conclusion) -> Conclusion {
        match self.void(&measured) {
            None => measured,
            Some(Void { reason, is_total: false, .. }) => Conclusion { reason: Some(reason), ..measured },
            Some(Void { reason, .. }) => Conclusion {
                verdict: Verdict::Inconclusive,
                reason: Some(reason),
                decided_by: None,
                rounds_to_settle: None,
                drawn_notes: None,
                ..measured
            },
        }
    }

    /// Whether it is known that there is no experiment, so that nothing more should be paid.
    pub(super) fn is_pointless(&self, measured: &Conclusion) -> bool {
        self.void(measured).is_some_and(|void| void.is_total && void.is_settled)
    }

    pub(super) fn measured(&self) -> Conclusion {
        let header = &self.state.header;
        stats::decide(&self.outcomes(), header.compare.rule(), &header.schedule, self.rounds)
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
            // A run for a baseline measures one arm, which is worth doing even if its review has nothing to change.
            is_settled: after(self.arm, ENOUGH_IDLE_REVIEWS) && header.schedule.looks().len() > 1,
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

    fn either_arm(&self, test: fn(&ArmInfo) -> bool) -> bool {
        [self.arm, self.against].into_iter().filter_map(|arm| self.state.header.arm(arm)).any(test)
    }

    fn are_arms_equal(&self) -> bool {
        let is_as_the_arm = |other: &Snapshot| {
            self.snapshots(self.arm).any(|own| own.key.scenario == other.key.scenario && own.digest == other.digest)
        };
        !self.either_arm(|arm| arm.own_system || arm.has_sessions) && self.snapshots(self.against).all(is_as_the_arm)
    }

    /// The agent saw nothing that differs between the arms or, if nothing does, nothing of its notes at all.
    fn unread(&self, measured: &Conclusion) -> Option<Void> {
        let digest = |trial: &Trial| self.state.snapshots.get(&trial.notes).map(|snapshot| snapshot.digest);
        let received: Vec<_> = self.pairs().filter_map(|(arm, against)| arm.reception.zip(against.reception)).collect();
        let saw_nothing = is_blank(received.iter().map(|&(arm, _)| arm));
        let differ = self.either_arm(|arm| arm.has_sessions)
            || self.pairs().any(|(arm, against)| digest(arm) != digest(against));
        let is_unread = match received.iter().map(|&(arm, against)| Exposure::of(arm, against)).max()? {
            _ if self.either_arm(|arm| arm.own_system) => false,
            Exposure::Shown => false,
            Exposure::Hinted => !self.results_differ(measured),
            Exposure::Same => differ || saw_nothing,
        };
        // A later review may yet change a note that the agent does read.
        let has_had_its_reviews =
            saw_nothing || !self.state.header.is_redrawn(self.arm) || self.rounds >= ENOUGH_IDLE_REVIEWS;
        let is_settled = received.len() >= ENOUGH_PAIRS && has_had_its_reviews;
        is_unread.then_some(Void { reason: Reason::NotesUnread, is_total: true, is_settled })
    }

    fn results_differ(&self, measured: &Conclusion) -> bool {
        let made_one = |trial: &Trial| f64::from(trial.grades.made_a_mistake() == Some(true));
        let mistakes = stats::mean(self.pairs().map(|(arm, against)| made_one(arm) - made_one(against)));
        let mut effects = measured.effect.into_iter().chain(mistakes);
        measured.verdict.is_an_effect() || effects.any(|effect| effect.abs() >= TELLING_EFFECT)
    }
}

/// Whether these trials had notes, and none was shown any of them.
fn is_blank(received: impl Iterator<Item = Reception> + Clone) -> bool {
    received.clone().any(|trial| trial.hinted.is_some()) && received.into_iter().all(|trial| trial.shown.is_none())
}

impl RunState {
    /// Whether the arm's notes are known to have had no part in its results.
    pub fn never_showed_notes(&self, arm: &str) -> bool {
        let Progress { rounds, last_round, .. } = self.progress();
        let own: Vec<_> =
            self.scored(last_round).filter(|trial| trial.key.arm == arm).filter_map(|trial| trial.reception).collect();
        let is_unread =
            |against| Experiment { state: self, arm, against, rounds }.conclusion().reason == Some(Reason::NotesUnread);
        is_blank(own.into_iter()) && self.header.against().filter(|against| *against != arm).is_none_or(is_unread)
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
