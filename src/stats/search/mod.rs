//! Finding which of a review's changes made the difference on one task.
//!
//! The search first takes out random halves of the changes, so that every trial says something about every change.
//! Once one stands out, fresh trials with and without it measure its effect, because the trials that singled it
//! out have selection bias. The search then goes on among the others, until none is likely to matter or the budget
//! is spent.

mod measurement;
mod suspects;

use measurement::Measurement;
pub use measurement::{Attribution, Background};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::{Count, Schedule};

/// Each step tries this many random groups.
const GROUPS_PER_STEP: usize = 6;
/// Halves are given up after this many trials if the rarer outcome has under this share of them.
const ONE_SIDED_FROM_TRIALS: usize = 48;
const ONE_SIDED_BELOW: f64 = 0.13;
/// The trials with all changes and with none. A gap this wide in their pass rates means that the halves missed a cause.
const TRIALS_AT_EACH_END: u32 = 8;
const CLEAR_GAP: f64 = 0.5;
/// A suspect is measured once it has this posterior probability, and "some change matters" has this Bayes factor.
const SURE_SHARE: f64 = 0.8;
const SURE_ODDS: f64 = 4.0;
/// These odds on one suspect are enough too, because changes that matter equally split the posterior for ever.
const OVERWHELMING_ODDS: f64 = 200.0;
/// A sweep ends when the odds that any change matters fall to this. The bar is lower at first, since the task did move.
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
    findings: Vec<Attribution>,
    sweep: Sweep,
}

/// How the search looks for its next suspect.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sweep {
    Halves,
    /// Halves found nothing. That also happens when three or more changes need each other, or cover for each other,
    /// so see whether all the changes together matter.
    Ends {
        halves_rate: f64,
    },
    /// All the changes together do matter. Each is now out of this many groups of a step: nearly all, or nearly none.
    Lopsided {
        out_of: usize,
    },
    Over,
}

#[derive(Clone, Debug)]
struct Observation {
    removed: Vec<bool>,
    count: Count,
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
            sweep: Sweep::Halves,
        }
    }

    /// The probes of the next step, which may run at the same time. Empty when the search is over.
    pub fn next_probes(&mut self) -> Vec<Probe> {
        self.review_measurement();
        if self.measuring.is_none() && self.sweep != Sweep::Over {
            self.choose_suspect();
        }
        let probes = match (self.measuring, self.sweep) {
            (Some(measurement), _) => self.measure(measurement),
            (None, Sweep::Halves) => self.groups(GROUPS_PER_STEP / 2),
            (None, Sweep::Ends { .. }) => self.ends(),
            (None, Sweep::Lopsided { out_of }) => self.groups(out_of),
            (None, Sweep::Over) => Vec::new(),
        };
        self.trials_left -= probes.iter().map(|probe| probe.trials).sum::<u32>();
        probes
    }

    /// Takes the outcome of a probe of the current step. Errored trials stay out of `count`, and still use up budget.
    pub fn record(&mut self, probe: &Probe, count: Count) {
        let mut removed = vec![false; self.changes];
        for &change in &probe.removed {
            removed[change] = true;
        }
        match &mut self.measuring {
            Some(measurement) if removed[measurement.change] => measurement.without += count,
            Some(measurement) => measurement.with += count,
            None => self.observations.push(Observation { removed, count }),
        }
    }

    /// Every change that was measured, in that order.
    pub fn findings(&self) -> &[Attribution] {
        &self.findings
    }

    /// No further change is likely to move the pass rate by 30 points or more. False if the budget ran out first.
    pub fn is_complete(&self) -> bool {
        self.sweep == Sweep::Over
    }

    fn choose_suspect(&mut self) {
        if let Sweep::Ends { halves_rate } = self.sweep {
            self.sweep = self.sweep_after_ends(halves_rate);
            self.observations.clear();
            return;
        }
        let unmeasured = |change: &usize| self.findings.iter().all(|finding| finding.change != *change);
        let candidates: Vec<usize> = (0..self.changes).filter(unmeasured).collect();
        let comparable = |seen: &&Observation| self.held().all(|(change, removed)| seen.removed[change] == removed);
        let observations: Vec<_> = self.observations.iter().filter(comparable).collect();
        let hopeless = if self.held().next().is_some() { HOPELESS_ODDS_AFTER_A_FINDING } else { HOPELESS_ODDS };
        let Some(suspect) = suspects::weigh(&candidates, &observations).filter(|suspect| suspect.odds > hopeless)
        else {
            return self.end_sweep();
        };
        let sure = suspect.share >= SURE_SHARE && suspect.odds >= SURE_ODDS;
        let overwhelming = suspect.share * suspect.odds >= OVERWHELMING_ODDS;
        let last_chance = self.trials_left <= MEASURING_RESERVE && suspect.odds >= SURE_ODDS;
        if sure || overwhelming || last_chance || self.changes == 1 {
            self.measuring = Some(Measurement::new(suspect.change, Background::OthersKept));
        } else if self.halves_are_one_sided() {
            self.end_sweep();
        }
    }

    fn halves_are_one_sided(&self) -> bool {
        self.is_first_sweep()
            && self.observations.len() >= ONE_SIDED_FROM_TRIALS
            && self.rate_where(|_| true).is_some_and(|rate| rate.min(1.0 - rate) < ONE_SIDED_BELOW)
    }

    /// Whether other sweeps may follow this one. None does with two changes or fewer: halves try every combination.
    fn is_first_sweep(&self) -> bool {
        self.sweep == Sweep::Halves && self.held().next().is_none() && self.changes > 2
    }

    fn end_sweep(&mut self) {
        self.sweep = match self.rate_where(|_| true) {
            Some(halves_rate) if self.is_first_sweep() => Sweep::Ends { halves_rate },
            _ => Sweep::Over,
        };
        self.observations.clear();
    }

    fn ends(&self) -> Vec<Probe> {
        let ends =
            [Vec::new(), (0..self.changes).collect()].map(|removed| Probe { removed, trials: TRIALS_AT_EACH_END });
        if self.trials_left < 2 * TRIALS_AT_EACH_END { Vec::new() } else { ends.into() }
    }

    /// Leans towards the end that the halves were least like, since the changes start to matter on the way there.
    fn sweep_after_ends(&self, halves_rate: f64) -> Sweep {
        match self.rate_where(|seen| !seen.removed[0]).zip(self.rate_where(|seen| seen.removed[0])) {
            Some((all, none)) if (all - none).abs() >= CLEAR_GAP => {
                let like_all = (halves_rate - all).abs() < (halves_rate - none).abs();
                Sweep::Lopsided { out_of: if like_all { GROUPS_PER_STEP - 1 } else { 1 } }
            }
            Some(_) => Sweep::Over,
            None => self.sweep,
        }
    }

    fn rate_where(&self, wanted: impl Fn(&Observation) -> bool) -> Option<f64> {
        self.observations.iter().filter(|seen| wanted(seen)).map(|seen| seen.count).sum::<Count>().rate()
    }

    /// The changes found so far and whether each stays out, so that they add no noise to the rest of the search.
    fn held(&self) -> impl Iterator<Item = (usize, bool)> {
        let established = self.findings.iter().filter(|finding| finding.established);
        established.map(|finding| (finding.change, finding.background == Background::OthersRemoved))
    }

    /// Random groups, with every change out of exactly `out_of` of them.
    fn groups(&mut self, out_of: usize) -> Vec<Probe> {
        let mut probes = vec![Probe { removed: Vec::new(), trials: 1 }; GROUPS_PER_STEP];
        let mut pattern: [bool; GROUPS_PER_STEP] = std::array::from_fn(|index| index < out_of);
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
