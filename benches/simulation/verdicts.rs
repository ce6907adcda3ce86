//! False verdicts, power, length and coverage of the stopping rule.

use super::row::{Effort, Figure, Row};
use super::stats::{Design, Schedule, Verdict, detectable_effect};
use super::world::Notes::{ByTask, Fixed, Fresh, Lottery};
use super::world::{Notes, Run, World, covers};

const UNEVEN: Notes = Lottery { chance: 0.5, bad: 0.2, good: 0.8 };
const ALL_OR_NOTHING: Notes = Lottery { chance: 0.5, bad: 0.0, good: 1.0 };
const RARELY_RUINED: Notes = Lottery { chance: 0.2, bad: 0.0, good: 1.0 };

/// Truths without an effect: the name, `against` and `arm`.
const NO_EFFECT: [(&str, Notes, Notes); 4] = [
    ("fixed notes, 50%", Fixed(0.5), Fixed(0.5)),
    ("reviews yield 20% or 80%", Fixed(0.5), UNEVEN),
    ("reviews yield 0% or 100%", Fixed(0.5), ALL_OR_NOTHING),
    ("one review in five yields 0%", Fixed(0.8), RARELY_RUINED),
];

const MORE_WITHOUT_EFFECT: [(&str, Notes, Notes); 8] = [
    ("fixed notes, 20%", Fixed(0.2), Fixed(0.2)),
    ("fixed notes, 95%", Fixed(0.95), Fixed(0.95)),
    ("one flaky task in five", ByTask(&[0.5, 1.0, 0.0, 1.0, 1.0]), ByTask(&[0.5, 1.0, 0.0, 1.0, 1.0])),
    ("steady reviews, 50%", Fixed(0.5), Fresh(0.5)),
    ("steady reviews, 10%", Fixed(0.1), Fresh(0.1)),
    ("one review in eight yields 0%", Fixed(0.875), Lottery { chance: 0.125, bad: 0.0, good: 1.0 }),
    ("one review in three yields 0%, else 60%", Fixed(0.4), Lottery { chance: 1.0 / 3.0, bad: 0.0, good: 0.6 }),
    ("both arms yield 0% or 100%", ALL_OR_NOTHING, ALL_OR_NOTHING),
];

/// Five tasks and 20 rounds.
pub fn headline(effort: Effort) -> Vec<Row> {
    let simulate = |against, arm| {
        let world = World::new(against, arm);
        let runs = effort.repeat(20_000, |random| world.run(random));
        let declared = Figure::share("effect declared", &runs, Run::declared_effect);
        (declared, Figure::mean("trials", &runs, Run::trials), covered(&world, &runs))
    };
    let without = NO_EFFECT.map(|(name, against, arm)| {
        let (declared, trials, covered) = simulate(against, arm);
        Row::new(format!("no effect: {name}"), [declared.at_most(5.0), trials.at_most(135.0), covered])
    });
    let with = [
        ("40% to 60%, fixed notes", Fixed(0.4), Fixed(0.6), 70.0, 200.0),
        ("40% to 60%, fresh reviews", Fixed(0.4), Fresh(0.6), 0.0, 200.0),
        ("30% to 70%, fixed notes", Fixed(0.3), Fixed(0.7), 99.0, 70.0),
        ("30% to 70%, fresh reviews", Fixed(0.3), Fresh(0.7), 99.0, 100.0),
        ("20% to 80%, fresh reviews", Fixed(0.2), Fresh(0.8), 99.0, 80.0),
    ];
    let with = with.map(|(name, against, arm, power, most_trials)| {
        let (declared, trials, covered) = simulate(against, arm);
        Row::new(name, [declared.at_least(power), trials.at_most(most_trials), covered])
    });
    without.into_iter().chain(with).collect()
}

/// Other suites, with and without an early stop.
pub fn no_effect(effort: Effort) -> Vec<Row> {
    let shapes: [(&str, &[u32], u32); 6] = [
        ("1 task", &[1], 1),
        ("5 tasks", &[5], 1),
        ("50 tasks", &[50], 1),
        ("2x4 repeats", &[2], 4),
        ("4 scenarios", &[2, 2, 2, 2], 1),
        ("lopsided", &[12, 1, 1, 1], 1),
    ];
    let mut rows = Vec::new();
    for (name, against, arm) in NO_EFFECT.into_iter().chain(MORE_WITHOUT_EFFECT) {
        let shaped = |(label, scenarios, repeats)| {
            false_verdicts(label, World { scenarios, repeats, ..World::new(against, arm) }, effort)
        };
        rows.push(Row::new(name, shapes.map(shaped)));
    }
    for (name, arm) in [("fixed notes", Fixed(0.5)), ("fresh reviews", Fresh(0.5))] {
        let losing = |(label, lost_failures)| {
            false_verdicts(label, World { lost_failures, ..World::new(Fixed(0.5), arm) }, effort)
        };
        let name = format!("{name}; one arm's failures are lost as errors");
        rows.push(Row::new(name, [("1 in 10", 0.1), ("1 in 2", 0.5)].map(losing)));
    }
    rows
}

/// False verdicts under other limits on rounds.
pub fn limits(effort: Effort) -> Vec<Row> {
    let sequential = [("1", 1), ("2", 2), ("3", 3), ("4", 4), ("7", 7), ("12", 12), ("100", 100)];
    let single = [("once at 5", 5), ("at 10", 10), ("at 20", 20)];
    let limits = sequential.map(|limit| (limit, true)).into_iter().chain(single.map(|limit| (limit, false)));
    let mut rows = Vec::new();
    for (name, against, arm) in NO_EFFECT.into_iter().chain([MORE_WITHOUT_EFFECT[3], MORE_WITHOUT_EFFECT[7]]) {
        for scenarios in [&[1], &[5], &[50]] {
            let limited = |((label, limit), early_stop)| {
                false_verdicts(label, World { scenarios, limit, early_stop, ..World::new(against, arm) }, effort)
            };
            rows.push(Row::new(format!("{name}; {} tasks", scenarios[0]), limits.clone().map(limited)));
        }
    }
    for (name, against, arm) in [NO_EFFECT[0], NO_EFFECT[2]] {
        let world = World { scenarios: &[1], limit: 10_000, ..World::new(against, arm) };
        rows.push(Row::new(format!("{name}; 1 task"), [false_verdicts("10,000", world, effort)]));
    }
    rows
}

/// A secondary comparison is judged wherever the deciding one stops, so it has to be safe at every look at once.
pub fn secondary(effort: Effort) -> Vec<Row> {
    let deciding = [("beside fixed notes", false), ("beside fresh reviews", true)];
    let row = |(name, against, arm)| {
        let beside = |(label, redrawn)| {
            let schedule = Schedule::new(20, true, redrawn);
            let declared = effort.repeat(20_000, |random| World::new(against, arm).ever_declares(&schedule, random));
            Figure::share(label, &declared, |&declared| declared).at_most(5.0)
        };
        Row::new(name, deciding.map(beside))
    };
    NO_EFFECT.map(row).into()
}

/// Coverage is hardest where outcomes are nearly certain.
pub fn coverage(effort: Effort) -> Vec<Row> {
    let truths = [
        ("0% to 90%", Fixed(0.0), Fixed(0.9)),
        ("0% to 50%", Fixed(0.0), Fixed(0.5)),
        ("0% to 20%", Fixed(0.0), Fixed(0.2)),
        ("10% to 90%", Fixed(0.1), Fixed(0.9)),
        ("100% to 95%", Fixed(1.0), Fixed(0.95)),
        ("100% to 90%", Fixed(1.0), Fixed(0.9)),
        ("50% to 60%", Fixed(0.5), Fixed(0.6)),
        ("tasks move both ways", ByTask(&[0.1, 0.9, 0.5, 0.0, 1.0]), ByTask(&[0.9, 0.2, 0.5, 1.0, 1.0])),
        ("0% to 90%, fresh", Fixed(0.0), Fresh(0.9)),
        ("30% to 100%, fresh", Fixed(0.3), Fresh(1.0)),
        ("0% to one review in five yielding 0%", Fixed(0.0), RARELY_RUINED),
        ("20% to 0% or 100%", Fixed(0.2), ALL_OR_NOTHING),
    ];
    let shapes: [(&str, &[u32], u32, bool); 6] = [
        ("1 task", &[1], 20, true),
        ("5 tasks", &[5], 20, true),
        ("50 tasks", &[50], 20, true),
        ("2 rounds", &[5], 2, true),
        ("3 rounds", &[5], 3, true),
        ("once at 10", &[5], 10, false),
    ];
    let row = |(name, against, arm)| {
        let shaped = |(label, scenarios, limit, early_stop)| {
            let world = World { scenarios, limit, early_stop, ..World::new(against, arm) };
            let intervals = effort.repeat(runs_for(&world), |random| world.run(random).conclusion.interval);
            Figure::share(label, &intervals, |&interval| covers(interval, world.effect())).at_least(95.0)
        };
        Row::new(name, shapes.map(shaped))
    };
    truths.map(row).into()
}

/// Runs with exactly the effect that was called detectable, and runs of the length that was advised.
pub fn planning(effort: Effort) -> Vec<Row> {
    let designs: [(&[u32], u32, bool); 6] = [
        (&[5], 20, false),
        (&[5], 20, true),
        (&[5], 5, true),
        (&[1], 20, false),
        (&[20], 10, false),
        (&[3, 3, 3], 7, true),
    ];
    let detectable = |(scenarios, limit, redrawn): (&'static [u32], u32, bool)| {
        let world_with = |effect: f64| {
            let arm = if redrawn { Fresh(0.5 + effect / 2.0) } else { Fixed(0.5 + effect / 2.0) };
            World { scenarios, limit, ..World::new(Fixed(0.5 - effect / 2.0), arm) }
        };
        let shape = world_with(0.0);
        let design = Design { tasks: shape.tasks(), repeats: 1, scenarios: scenarios.len() as u32, redrawn };
        let effect = detectable_effect(design, &shape.schedule()).expect("these designs can detect something");
        let runs = effort.repeat(2_000, |random| world_with(effect).run(random).declared_effect());
        let notes = if redrawn { "fresh" } else { "fixed" };
        let name = format!("{scenarios:?} tasks, {limit} rounds, {notes}: {:.0} points", 100.0 * effect);
        Row::new(name, [Figure::share("detected", &runs, |&found| found).at_least(74.0).at_most(90.0)])
    };
    let advised = |(name, arm)| {
        let settled = effort.repeat(1_000, |random| {
            let short = World { limit: 7, ..World::new(Fixed(0.4), arm) };
            let (effect, limit) = loop {
                let conclusion = short.run(random).conclusion;
                if let Some(advice) = conclusion.effect.zip(conclusion.rounds_to_settle) {
                    break advice;
                }
            };
            let as_seen = |rate| if arm.is_redrawn() { Fresh(rate) } else { Fixed(rate) };
            let long = World { limit, ..World::new(Fixed(0.5 - effect / 2.0), as_seen(0.5 + effect / 2.0)) };
            long.run(random).conclusion.verdict != Verdict::Inconclusive
        });
        Row::new(name, [Figure::share("settled", &settled, |&settled| settled).at_least(70.0)])
    };
    let advice = [("the rounds advised, fixed", Fixed(0.6)), ("the rounds advised, fresh", Fresh(0.6))];
    designs.map(detectable).into_iter().chain(advice.map(advised)).collect()
}

fn false_verdicts(label: &'static str, world: World, effort: Effort) -> Figure {
    let declared = effort.repeat(runs_for(&world), |random| world.run(random).declared_effect());
    Figure::share(label, &declared, |&declared| declared).at_most(5.0)
}

fn covered(world: &World, runs: &[Run]) -> Figure {
    Figure::share("covered", runs, |run| covers(run.conclusion.interval, world.effect())).at_least(95.0)
}

/// Fewer runs of large worlds, so that no figure takes long.
fn runs_for(world: &World) -> usize {
    let pairs = world.tasks() * world.repeats * world.limit;
    (1_000_000 / pairs as usize).clamp(2_000, 10_000)
}
