//! What a report says beside the verdict, always at the round where the run stopped.

use rand::Rng;
use rand::rngs::SmallRng;

use super::row::{Effort, Figure, Row};
use super::stats::{
    self, Costs, Pair, Sample, Scale, Trend, Volume, by_task, difference, review_variation, trend_alpha,
};
use super::world::Notes::{ByTask, Fixed, Fresh, Lottery};
use super::world::{Notes, RULE, Run, World, covers};

const RUNS: usize = 4_000;
const REVIEW_COST: f64 = 30.0;
const VOLUME: Volume = Volume { tasks_per_review: 100.0, relevant_share: 0.3, carrying_cost: 0.05 };

const TRUTHS: [(&str, Notes, Notes); 5] = [
    ("no effect", Fixed(0.5), Fixed(0.5)),
    ("30% to 70%", Fixed(0.3), Fixed(0.7)),
    ("10% to 90%", Fixed(0.1), Fixed(0.9)),
    ("30% to 70%, fresh", Fixed(0.3), Fresh(0.7)),
    ("50% to one review in five yielding 0%", Fixed(0.5), Lottery { chance: 0.2, bad: 0.0, good: 1.0 }),
];

/// Tasks called worse, and reviews said to differ.
pub fn tasks(effort: Effort) -> Vec<Row> {
    let worse = |world: World| {
        let is_any_worse = |run: Run| {
            by_task(&run.outcomes.passed, trend_alpha(RULE, &run.schedule, run.rounds))
                .iter()
                .any(|task| task.trend == Trend::Worse)
        };
        Figure::share("a task is worse", &effort.repeat(RUNS, |random| is_any_worse(world.run(random))), |&any| any)
    };
    let variation = |arm, scenarios| {
        let world = World { scenarios, ..World::new(Fixed(0.5), arm) };
        let found =
            effort.repeat(RUNS, |random| review_variation(&world.run(random).outcomes.passed).expect("fresh reviews"));
        let deviation = Figure::mean("deviation", &found, |found| 100.0 * found.deviation.unwrap_or(0.0));
        (Figure::share("reviews differ", &found, |found| found.established), deviation)
    };
    let even = World::new(Fixed(0.5), Fixed(0.5));
    let lottery = World { repeats: 4, ..World::new(Fixed(0.5), Lottery { chance: 0.5, bad: 0.0, good: 1.0 }) };
    let one_falls = World::new(ByTask(&[0.9, 0.3, 0.3, 0.3, 0.3]), ByTask(&[0.1, 0.8, 0.8, 0.8, 0.8]));
    let (differ, deviation) = variation(Lottery { chance: 0.5, bad: 0.2, good: 0.8 }, &[5]);
    vec![
        Row::new("no effect, 1 task", [worse(World { scenarios: &[1], ..even }).at_most(5.0)]),
        Row::new("no effect, 5 tasks", [worse(even).at_most(5.0)]),
        Row::new("no effect, 20 tasks", [worse(World { scenarios: &[20], ..even }).at_most(5.0)]),
        Row::new("no effect, reviews yield 0% or 100%, 4 repeats", [worse(lottery).at_most(5.0)]),
        Row::new("one task falls from 90% to 10% as four rise", [worse(one_falls).at_least(60.0)]),
        Row::new("equal reviews, 2 tasks", [variation(Fresh(0.7), &[2]).0.at_most(5.0)]),
        Row::new("equal reviews, 5 tasks", [variation(Fresh(0.7), &[5]).0.at_most(5.0)]),
        Row::new("reviews 30 points either side", [differ.at_least(60.0), deviation.at_least(27.0).at_most(33.0)]),
    ]
}

/// Coverage for a skewed cost that is tied to the outcome, and so to the stop.
pub fn amounts(effort: Effort) -> Vec<Row> {
    let row = |(name, against, arm): (_, Notes, Notes)| {
        let truth = mean_cost(arm) - mean_cost(against);
        let shaped = |(label, scenarios, limit)| {
            let world = World { scenarios, limit, ..World::new(against, arm) };
            let intervals = effort.repeat(RUNS, |random| {
                let run = world.run(random);
                let costs = Sample { pairs: costs_of(&run, random), ..run.outcomes.passed };
                difference(&costs, Scale::Amount, &run.schedule, run.rounds).and_then(|estimate| estimate.interval)
            });
            Figure::share(label, &intervals, |&interval| covers(interval, truth)).at_least(95.0)
        };
        Row::new(name, [("1 task", &[1][..], 20), ("5 tasks", &[5], 20), ("3 rounds", &[5], 3)].map(shaped))
    };
    TRUTHS.map(row).into()
}

/// Coverage of break-even and of the net gain, by both formulas.
pub fn worth(effort: Effort) -> Vec<Row> {
    let row = |(name, against, arm): (_, Notes, Notes), failure: Option<f64>| {
        let (old_rate, new_rate) = (against.rate(0), arm.rate(0));
        let saving = match failure {
            Some(failure) => (new_rate - old_rate) * failure + mean_cost(against) - mean_cost(arm),
            None => mean_cost(against) * new_rate / old_rate - mean_cost(arm),
        };
        let break_even = if saving > 0.0 { REVIEW_COST / saving } else { f64::INFINITY };
        let net = 30.0 * saving - 70.0 * VOLUME.carrying_cost - REVIEW_COST;
        let results = effort.repeat(RUNS, |random| {
            let run = World::new(against, arm).run(random);
            let reviews: Vec<f64> = match arm.is_redrawn() {
                true => (0..run.rounds).map(|_| REVIEW_COST * random.random_range(0.7..1.3)).collect(),
                false => vec![REVIEW_COST],
            };
            let costs = Costs { trials: &costs_of(&run, random), reviews: &reviews, failure, volume: Some(VOLUME) };
            stats::worth(&run.outcomes.passed, &costs, &run.schedule, run.rounds).expect("all costs are known")
        });
        let results: Vec<_> = results.iter().filter_map(|worth| Some((worth.break_even, worth.net_gain?))).collect();
        let tasks_covered = Figure::share("break-even covered", &results, |(tasks, _)| {
            covers(Some([tasks.at_best, tasks.at_worst].map(|end| end.unwrap_or(f64::INFINITY))), break_even)
        });
        let net_covered = Figure::share("net gain covered", &results, |(_, gain)| {
            covers(Some([gain.at_worst.unwrap_or(f64::NEG_INFINITY), gain.at_best.unwrap_or(f64::INFINITY)]), net)
        });
        let bounded = Figure::share("sure to pay back", &results, |(tasks, _)| tasks.at_worst.is_some());
        let name = format!("{name}; {}", if failure.is_some() { "failure cost" } else { "per solved task" });
        Row::new(name, [tasks_covered.at_least(95.0), net_covered.at_least(95.0), bounded])
    };
    TRUTHS.into_iter().flat_map(|truth| [row(truth, Some(5.0)), row(truth, None)]).collect()
}

/// A failure costs twice what a pass does, and either has a long tail.
fn costs_of(run: &Run, random: &mut SmallRng) -> Vec<Pair> {
    let mut cost = |passed: f64| (2.0 - passed) * (0.5 - 0.5 * (1.0 - random.random::<f64>()).ln());
    let priced = |pair: &Pair| Pair { arm: pair.arm.map(&mut cost), against: pair.against.map(&mut cost), ..*pair };
    run.outcomes.passed.pairs.iter().map(priced).collect()
}

fn mean_cost(notes: Notes) -> f64 {
    2.0 - notes.rate(0)
}
