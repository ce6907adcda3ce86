//! One verdict over passes, mistakes and cost, and the gate on harm.

use super::row::{Effort, Figure, Row};
use super::stats::{Verdict, harms};
use super::world::Notes::{self, ByTask, Fixed, Fresh, Lottery};
use super::world::{RULE, Run, World};

const ALL_OR_NOTHING: Notes = Lottery { chance: 0.5, bad: 0.0, good: 1.0 };
const SHAPES: [(&str, &[u32], usize); 3] =
    [("1 task", &[1], 20_000), ("5 tasks", &[5], 20_000), ("50 tasks", &[50], 2_000)];

/// Each pair of rates is that of `against`, then that of `arm`.
fn world(passes: [f64; 2], mistakes: [f64; 2], cost: f64) -> World {
    World { mistakes: Some(mistakes.map(Fixed)), cost: Some(cost), ..World::new(Fixed(passes[0]), Fixed(passes[1])) }
}

fn without_effect() -> [(&'static str, World); 6] {
    let fresh = |passes: f64, arm, mistakes| World {
        arm,
        mistakes: Some([Fixed(0.5), mistakes]),
        ..world([passes; 2], [0.5; 2], 1.0)
    };
    [
        ("fixed notes, 50% pass", world([0.5; 2], [0.5; 2], 1.0)),
        ("fixed notes, 90% pass", world([0.9; 2], [0.2; 2], 1.0)),
        ("fixed notes, always pass", world([1.0; 2], [0.5; 2], 1.0)),
        ("steady reviews", fresh(0.5, Fresh(0.5), Fresh(0.5))),
        ("reviews yield all or nothing", fresh(0.5, ALL_OR_NOTHING, ALL_OR_NOTHING)),
        ("always pass; reviews yield all or no mistakes", fresh(1.0, Fresh(1.0), ALL_OR_NOTHING)),
    ]
}

/// A row for each world with no effect: how often the test holds, which is always wrong, with 1 to 50 tasks.
fn false_alarms(effort: Effort, what: &str, test: fn(&Run) -> bool) -> impl Iterator<Item = Row> {
    without_effect().into_iter().map(move |(name, world)| {
        let shaped = |(label, scenarios, runs)| {
            let held = effort.repeat(runs, |random| test(&World { scenarios, ..world }.run(random)));
            Figure::share(label, &held, |&held| held).at_most(5.0)
        };
        Row::new(format!("{what}: {name}"), SHAPES.map(shaped))
    })
}

pub fn table(effort: Effort) -> Vec<Row> {
    let (helps, hurts) = (("helps", Verdict::Helps), ("hurts", Verdict::Hurts));
    let (same, mended) = ([0.5; 2], [0.9, 0.1]);
    let rows = [
        ("always pass; mistakes 90% to 10%", world([1.0; 2], mended, 1.0), helps, [95.0, 100.0], 40.0),
        ("90% pass; mistakes 90% to 10%", world([0.9; 2], mended, 1.0), helps, [85.0, 100.0], 100.0),
        ("always pass; cost halves", world([1.0; 2], same, 0.5), helps, [95.0, 100.0], 60.0),
        ("passes 70% to 50%; cost halves", world([0.7, 0.5], same, 0.5), helps, [0.0, 6.0], 200.0),
        ("passes 70% to 50%; mistakes 90% to 10%", world([0.7, 0.5], mended, 1.0), helps, [0.0, 6.0], 200.0),
        ("passes 50% to 70%; cost up 30%", world([0.5, 0.7], same, 1.3), hurts, [0.0, 2.0], 200.0),
        ("passes 40% to 60%", world([0.4, 0.6], same, 1.0), helps, [68.0, 100.0], 200.0),
        ("passes 30% to 70%", world([0.3, 0.7], same, 1.0), helps, [99.0, 100.0], 70.0),
    ];
    let rows = rows.map(|(name, world, (label, verdict), [least, most], most_trials)| {
        let runs = effort.repeat(20_000, |random| {
            let run = world.run(random);
            (run.conclusion.verdict, run.trials())
        });
        let declared = Figure::share(label, &runs, |run| run.0 == verdict).at_least(least).at_most(most);
        Row::new(name, [declared, Figure::mean("trials", &runs, |run| run.1).at_most(most_trials)])
    });
    false_alarms(effort, "no effect", Run::declared_effect).chain(rows).collect()
}

/// As `--require no-harm` decides.
fn is_harmful(run: &Run) -> bool {
    run.conclusion.measures.iter().any(|finding| finding.verdict == Verdict::Hurts)
        || !harms(&run.outcomes, RULE, &run.schedule, run.rounds).is_empty()
}

pub fn harm(effort: Effort) -> Vec<Row> {
    let steady = world([0.9; 2], [0.1; 2], 1.0);
    let rows = [
        ("one task in five breaks", World { arm: ByTask(&[0.1, 0.9, 0.9, 0.9, 0.9]), ..steady }),
        (
            "three mend and one breaks",
            World { against: ByTask(&[0.9, 0.1, 0.1, 0.1, 0.9]), arm: ByTask(&[0.1, 0.9, 0.9, 0.9, 0.9]), ..steady },
        ),
        (
            "always pass; one task's mistakes 10% to 90%",
            World {
                mistakes: Some([Fixed(0.1), ByTask(&[0.9, 0.1, 0.1, 0.1, 0.1])]),
                ..world([1.0; 2], [0.1; 2], 1.0)
            },
        ),
    ];
    let rows = rows.map(|(name, world)| {
        let runs = effort.repeat(10_000, |random| {
            let run = world.run(random);
            (is_harmful(&run), run.trials())
        });
        Row::new(
            name,
            [Figure::share("caught", &runs, |run| run.0).at_least(80.0), Figure::mean("trials", &runs, |run| run.1)],
        )
    });
    false_alarms(effort, "false alarms", is_harmful).chain(rows).collect()
}
