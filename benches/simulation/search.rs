//! The search behind `explain`, beside taking out each change in turn.

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::index;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::row::{Effort, Figure, Row};
use super::stats::{Attribution, Background, Count, Search};
use super::world::covers;

const CHANGES: usize = 32;
const BUDGET: u32 = 400;
const RUNS: usize = 1_000;

/// The pass rate with neither of two changes, with the first, with the second and with both.
#[derive(Clone, Copy)]
struct Rates([f64; 4]);

impl Rates {
    const fn one_change(without: f64, with: f64) -> Self {
        Self([without, with, without, with])
    }

    fn given(self, [first, second]: [bool; 2]) -> f64 {
        self.0[usize::from(first) + 2 * usize::from(second)]
    }

    fn matters(self, which: usize) -> bool {
        [false, true].into_iter().any(|other| self.effect(which, other) != 0.0)
    }

    fn effect(self, which: usize, other_kept: bool) -> f64 {
        let rate = |kept| self.given(if which == 0 { [kept, other_kept] } else { [other_kept, kept] });
        rate(true) - rate(false)
    }
}

struct Outcome {
    trials: u32,
    /// Exactly the changes that matter were established.
    right: bool,
    blamed_another: bool,
    first_covered: bool,
}

pub fn table(effort: Effort) -> Vec<Row> {
    let single =
        [("0% to 100%", 0.0, 1.0), ("10% to 90%", 0.1, 0.9), ("20% to 80%", 0.2, 0.8), ("90% to 30%", 0.9, 0.3)];
    let single = single.map(|(name, without, with)| {
        let (right, trials, others) = simulate(Rates::one_change(without, with), effort);
        let in_turn = trials_in_turn(without, with, right.value.min(99.0) / 100.0);
        // Told that no trial ever goes astray, one for each change is enough. The search has to establish that.
        let most_trials = if in_turn > CHANGES as f64 { in_turn / 3.0 } else { in_turn };
        let figures = [right.at_least(90.0), trials.at_most(most_trials)].into_iter().chain(others);
        Row::new(format!("one of 32, {name}; each in turn takes {in_turn:.0}"), figures)
    });
    let harder = [
        ("one of 32, 30% to 70%", Rates::one_change(0.3, 0.7), 60.0),
        ("two that add up", Rates([0.05, 0.5, 0.5, 0.95]), 50.0),
        ("two that need each other", Rates([0.1, 0.1, 0.1, 0.9]), 80.0),
        ("two that cover for each other", Rates([0.1, 0.9, 0.9, 0.9]), 80.0),
        ("one helps and one harms", Rates([0.5, 0.95, 0.05, 0.5]), 50.0),
        ("none matters, 50%", Rates([0.5; 4]), 95.0),
        ("none matters, 90%", Rates([0.9; 4]), 95.0),
    ];
    let harder = harder.map(|(name, rates, least_right)| {
        let (right, trials, others) = simulate(rates, effort);
        Row::new(name, [right.at_least(least_right), trials].into_iter().chain(others))
    });
    single.into_iter().chain(harder).collect()
}

fn simulate(rates: Rates, effort: Effort) -> (Figure, Figure, [Figure; 2]) {
    let outcomes = effort.repeat(RUNS, |random| search(rates, random));
    (
        Figure::share("right", &outcomes, |outcome| outcome.right),
        Figure::mean("trials", &outcomes, |outcome| outcome.trials.into()),
        [
            Figure::share("blamed another", &outcomes, |outcome| outcome.blamed_another).at_most(5.0),
            Figure::share("covered", &outcomes, |outcome| outcome.first_covered).at_least(95.0),
        ],
    )
}

fn search(rates: Rates, random: &mut SmallRng) -> Outcome {
    let picked = index::sample(random, CHANGES, 2);
    let culprits = [picked.index(0), picked.index(1)];
    let mut search = Search::new(CHANGES, BUDGET, random.random());
    let mut trials = 0;
    while let probes @ [_, ..] = search.next_probes().as_slice() {
        for probe in probes {
            let rate = rates.given(culprits.map(|culprit| !probe.removed.contains(&culprit)));
            let passed = (0..probe.trials).map(|_| u32::from(random.random_bool(rate))).sum();
            search.record(probe, Count { passed, trials: probe.trials });
            trials += probe.trials;
        }
    }
    let which = |finding: &Attribution| (0..2).find(|&which| culprits[which] == finding.change && rates.matters(which));
    let established = search.findings().iter().filter(|finding| finding.established);
    let blamed_another = established.clone().any(|finding| which(finding).is_none());
    let first_covered = search.findings().first().is_none_or(|finding| {
        let other_kept = finding.background == Background::OthersKept;
        covers(Some(finding.interval), which(finding).map_or(0.0, |which| rates.effect(which, other_kept)))
    });
    let right = !blamed_another && established.count() == (0..2).filter(|&which| rates.matters(which)).count();
    Outcome { trials, right, blamed_another, first_covered }
}

/// The fewest trials with which taking out each change in turn is as reliable: it names the right change alone this
/// often, and when none matters it names one at most one time in twenty.
///
/// It is given every advantage: it knows both pass rates, needs no control, and uses the best threshold.
fn trials_in_turn(without: f64, with: f64, reliability: f64) -> f64 {
    // A trial is "odd" when it goes the way that taking out the culprit pushes it.
    let (odd_if_culprit, odd_otherwise) = if with > without { (1.0 - without, 1.0 - with) } else { (without, with) };
    let is_reliable = |each: u32| {
        (1..=each).any(|threshold| {
            let cleared = 1.0 - at_least(threshold, each, odd_otherwise);
            let right = at_least(threshold, each, odd_if_culprit) * cleared.powi(CHANGES as i32 - 1);
            right >= reliability && cleared.powi(CHANGES as i32) >= 0.95
        })
    };
    let each = (1..).find(|&each| is_reliable(each)).expect("enough trials are always reliable");
    f64::from(each) * CHANGES as f64
}

fn at_least(threshold: u32, trials: u32, chance: f64) -> f64 {
    Binomial::new(chance, trials.into()).expect("a chance is from 0 to 1").sf(u64::from(threshold) - 1)
}
