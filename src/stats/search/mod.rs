//! Finding which of a review's changes made the difference on one task.
//!
//! The search first takes out random halves of the changes, so that every trial says something about every change.
//! Once one stands out, fresh trials with and without it measure its effect; the trials that singled it out would
//! flatter it. Then it goes on among the others, until none is likely to matter or the budget is spent.

mod suspects;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::difference::Rate;
use super::sample::Place;
use super::spread::Risk;
use super::{Count, Schedule};

/// Each step tries this many halves, with every change out of exactly half of them.
const HALVES_PER_STEP: usize = 6;
/// A suspect is measured once it has this share of the suspicion, and some change this much better odds than none.
const SURE_SHARE: f64 = 0.8;
const SURE_ODDS: f64 = 4.0;
/// The search ends at these odds that a change matters: long ones at first, since the task did move.
const HOPELESS_ODDS: f64 = 0.05;
const HOPELESS_ODDS_AFTER_A_FINDING: f64 = 0.25;
/// The most trials on each side of one measurement.
const MEASURING_LIMIT: u32 = 40;
/// A measurement with this many trials on each side is dropped if it shows less than this effect.
const DROP_FROM_TRIALS: u32 = 10;
const DROP_BELOW_EFFECT: f64 = 0.15;
/// With this few trials left, the best suspect is measured, sure or not.
const MEASURING_RESERVE: u32 = 20;

/// Trials to run with the reviewed notes, less some of their changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// Indices of the changes to take out, in order.
    pub removed: Vec<usize>,
    pub trials: u32,
}

/// What one change does to the task's pass rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub change: usize,
    /// With the change, less without it: positive if it helps.
    pub effect: f64,
    pub interval: [f64; 2],
    /// The interval leaves out zero. Otherwise this was only a suspect.
    pub established: bool,
    pub background: Background,
    pub with: Count,
    pub without: Count,
}

/// What became of the other changes while one was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Background {
    /// The reviewed notes, less any change that was found to cover for others.
    OthersKept,
    /// The old notes. Tried second: taking this change alone out shows nothing if another covers for it.
    OthersRemoved,
}

/// The state of a search. Use one for each task that moved, since tasks turn on different changes.
///
/// Run every probe of [`Search::next_probes`], [`Search::record`] each, and repeat until there are none. The same
/// seed and outcomes give the same probes, so a search resumes by replaying its log.
#[derive(Clone, Debug)]
pub struct Search {
    changes: usize,
    trials_left: u32,
    random: ChaCha8Rng,
    schedule: Schedule,
    observations: Vec<Observation>,
    measuring: Option<Measurement>,
    findings: Vec<Finding>,
    exhausted: bool,
}

#[derive(Clone, Debug)]
struct Observation {
    removed: Vec<bool>,
    count: Count,
}

#[derive(Clone, Copy, Debug)]
struct Measurement {
    change: usize,
    background: Background,
    /// Trials asked for on each side.
    planned: u32,
    with: Count,
    without: Count,
}

impl Search {
    /// A search among the changes `0..changes` that asks for at most `budget` trials.
    pub fn new(changes: usize, budget: u32, seed: u64) -> Self {
        Self {
            changes,
            trials_left: budget,
            random: ChaCha8Rng::seed_from_u64(seed),
            schedule: Schedule::new(MEASURING_LIMIT, true, true),
            observations: Vec::new(),
            measuring: None,
            findings: Vec::new(),
            exhausted: false,
        }
    }

    /// The probes of the next step, which may run at the same time. Empty when the search is over.
    pub fn next_probes(&mut self) -> Vec<Probe> {
        self.review_measurement();
        if self.measuring.is_none() && !self.exhausted {
            self.choose_suspect();
        }
        let probes = match self.measuring {
            Some(measurement) => self.measure(measurement),
            None if self.exhausted => Vec::new(),
            None => self.halves(),
        };
        self.trials_left -= probes.iter().map(|probe| probe.trials).sum::<u32>();
        probes
    }

    /// Takes the outcome of a probe of the current step. Errored trials stay out of `count`, and still use up budget.
    pub fn record(&mut self, probe: &Probe, count: Count) {
        let mut removed = vec![false; self.changes];
        probe.removed.iter().for_each(|&change| removed[change] = true);
        if let Some(measurement) = &mut self.measuring {
            *if removed[measurement.change] { &mut measurement.without } else { &mut measurement.with } += count;
        }
        self.observations.push(Observation { removed, count });
    }

    /// Every change that was measured, in that order.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// No further change is likely to move the pass rate by 30 points or more. False if the budget ran out first.
    pub fn is_complete(&self) -> bool {
        self.exhausted
    }

    fn choose_suspect(&mut self) {
        let unmeasured = |change: &usize| self.findings.iter().all(|finding| finding.change != *change);
        let candidates: Vec<usize> = (0..self.changes).filter(unmeasured).collect();
        let comparable = |seen: &&Observation| self.held().all(|(change, removed)| seen.removed[change] == removed);
        let observations: Vec<_> = self.observations.iter().filter(comparable).collect();
        let hopeless = if self.held().next().is_some() { HOPELESS_ODDS_AFTER_A_FINDING } else { HOPELESS_ODDS };
        let Some(suspect) = suspects::weigh(&candidates, &observations).filter(|suspect| suspect.odds > hopeless)
        else {
            self.exhausted = true;
            return;
        };
        let sure = suspect.share >= SURE_SHARE && suspect.odds >= SURE_ODDS;
        let last_chance = self.trials_left <= MEASURING_RESERVE && suspect.odds >= SURE_ODDS;
        if sure || last_chance || self.changes == 1 {
            self.measuring = Some(Measurement::new(suspect.change, Background::OthersKept));
        }
    }

    /// The changes found so far and whether each stays out, so that they add no noise to the rest of the search.
    fn held(&self) -> impl Iterator<Item = (usize, bool)> {
        let established = self.findings.iter().filter(|finding| finding.established);
        established.map(|finding| (finding.change, finding.background == Background::OthersRemoved))
    }

    fn halves(&mut self) -> Vec<Probe> {
        let mut probes = vec![Probe { removed: Vec::new(), trials: 1 }; HALVES_PER_STEP];
        let mut pattern: [bool; HALVES_PER_STEP] = std::array::from_fn(|index| index % 2 == 0);
        for change in 0..self.changes {
            pattern.shuffle(&mut self.random);
            let held = self.held_out(change);
            for (probe, removed) in probes.iter_mut().zip(pattern) {
                if held.unwrap_or(removed) {
                    probe.removed.push(change);
                }
            }
        }
        probes.truncate(self.trials_left as usize);
        probes
    }

    fn held_out(&self, change: usize) -> Option<bool> {
        self.held().find_map(|(held, removed)| (held == change).then_some(removed))
    }

    fn measure(&mut self, measurement: Measurement) -> Vec<Probe> {
        let next_look = self.schedule.looks().into_iter().find(|&look| look > measurement.planned);
        let trials = next_look.map_or(0, |look| look - measurement.planned).min(self.trials_left / 2);
        if trials == 0 {
            self.measuring = None;
            return Vec::new();
        }
        self.measuring = Some(Measurement { planned: measurement.planned + trials, ..measurement });
        let in_background = |change: usize| match measurement.background {
            Background::OthersKept => self.held_out(change) == Some(true),
            Background::OthersRemoved => true,
        };
        let probe = |without: bool| {
            let is_out = |&change: &usize| if change == measurement.change { without } else { in_background(change) };
            Probe { removed: (0..self.changes).filter(is_out).collect(), trials }
        };
        vec![probe(false), probe(true)]
    }

    /// Ends the current measurement if it has shown what it can.
    fn review_measurement(&mut self) {
        let Some(measurement) = self.measuring else { return };
        let finding = measurement.finding(&self.schedule);
        let established = finding.is_some_and(|finding| finding.established);
        let faint = finding.is_none_or(|finding| finding.effect.abs() < DROP_BELOW_EFFECT);
        let dropped = faint && measurement.planned >= DROP_FROM_TRIALS;
        let spent = self.trials_left < 2;
        if !(established || dropped || spent || measurement.planned >= MEASURING_LIMIT) {
            return;
        }
        let may_be_covered = measurement.background == Background::OthersKept && self.changes > 1;
        if dropped && may_be_covered && !established && !spent {
            self.measuring = Some(Measurement::new(measurement.change, Background::OthersRemoved));
        } else {
            self.measuring = None;
            self.findings.extend(finding);
        }
    }
}

impl Measurement {
    fn new(change: usize, background: Background) -> Self {
        Self { change, background, planned: 0, with: Count::default(), without: Count::default() }
    }

    fn finding(&self, schedule: &Schedule) -> Option<Finding> {
        let Self { change, background, with, without, .. } = *self;
        let rate = |count: Count| Rate::of(count.outcomes().map(|passed| (Place::ALONE, passed)), false);
        let effect = rate(with)?.minus(&rate(without)?);
        let interval = effect.interval(Risk::two_sided(schedule.alpha(self.planned)));
        let established = interval[0] > 0.0 || interval[1] < 0.0;
        Some(Finding { change, effect: effect.value, interval, established, background, with, without })
    }
}
