//! False alarms and power of the regression gate.

use rand::Rng;
use rand::rngs::SmallRng;

use super::row::{Effort, Figure, Row};
use super::stats::{Count, GATE_ROUNDS, Gate, History, RoundAmount, RoundCount, gate, mistakes_gate, rises};
use super::world;
use super::world::Notes::{self, ByTask, Fixed, Fresh, Lottery};

const RARELY_RUINED: Notes = Lottery { chance: 0.2, bad: 0.0, good: 1.0 };
const UNEVEN: Notes = Lottery { chance: 0.5, bad: 0.2, good: 0.8 };
const MIXED: Notes = ByTask(&[0.5, 1.0, 0.9, 0.1, 1.0]);
const ONE_OF_TWENTY_COLLAPSED: [f64; 20] = {
    let mut rates = [0.9; 20];
    rates[0] = 0.0;
    rates
};

#[derive(Clone, Copy)]
struct Shape {
    tasks: u32,
    repeats: u32,
    /// Of the baseline, then of the run.
    rounds: [u32; 2],
}

const FIVE_TASKS: Shape = Shape { tasks: 5, repeats: 1, rounds: [GATE_ROUNDS; 2] };

pub fn table(effort: Effort) -> Vec<Row> {
    false_alarms(effort).into_iter().chain([on_all_measures(effort)]).chain(catches(effort)).collect()
}

fn false_alarms(effort: Effort) -> [Row; 9] {
    let shapes = [
        ("1 task", Shape { tasks: 1, ..FIVE_TASKS }),
        ("5 tasks", FIVE_TASKS),
        ("20 tasks", Shape { tasks: 20, ..FIVE_TASKS }),
        ("4 repeats", Shape { repeats: 4, ..FIVE_TASKS }),
        ("3 rounds", Shape { rounds: [3, 3], ..FIVE_TASKS }),
        ("20 then 5", Shape { rounds: [20, 5], ..FIVE_TASKS }),
        ("5 then 20", Shape { rounds: [5, 20], ..FIVE_TASKS }),
    ];
    let truths = [
        ("50%", Fixed(0.5), Fixed(0.5)),
        ("70%", Fixed(0.7), Fixed(0.7)),
        ("90%", Fixed(0.9), Fixed(0.9)),
        ("97%", Fixed(0.97), Fixed(0.97)),
        ("mixed tasks", MIXED, MIXED),
        ("steady reviews", Fresh(0.7), Fresh(0.7)),
        ("reviews yield 20% or 80%", UNEVEN, UNEVEN),
        ("one review in five yields 0%", RARELY_RUINED, RARELY_RUINED),
        ("the same, then a steady 80%", RARELY_RUINED, Fresh(0.8)),
    ];
    truths.map(|(name, before, after)| {
        let alarms = |(label, shape): (_, Shape)| {
            let runs = if shape.tasks * shape.repeats > 5 { 4_000 } else { 10_000 };
            let failed = effort.repeat(runs, |random| shape.compare(before, after, random).failed());
            Figure::share(label, &failed, |&failed| failed).at_most(5.0)
        };
        Row::new(format!("false alarms: {name}"), shapes.map(alarms))
    })
}

/// Nothing has changed, and any of passes, mistakes and cost can fail the gate.
fn on_all_measures(effort: Effort) -> Row {
    let alarms = |(label, notes): (_, Notes)| {
        let failed = effort.repeat(10_000, |random| {
            let [before, after] = [(); 2].map(|()| FIVE_TASKS.history(notes, GATE_ROUNDS, random));
            let [then, now] = [&before, &after].map(|history| {
                let cost = |&RoundCount { scenario, task, round, .. }| RoundAmount {
                    scenario,
                    task,
                    round,
                    amount: world::cost(random),
                };
                history.counts.iter().map(cost).collect::<Vec<_>>()
            });
            FIVE_TASKS.compare(notes, notes, random).failed()
                || mistakes_gate(&before, &after).is_some_and(|gate| gate.failed())
                || rises((&then, before.redrawn), (&now, after.redrawn), world::MARGIN).is_some_and(|(_, rose)| rose)
        });
        Figure::share(label, &failed, |&failed| failed).at_most(5.0)
    };
    Row::new(
        "false alarms with mistakes and cost",
        [("50%", Fixed(0.5)), ("90%", Fixed(0.9)), ("uneven reviews", UNEVEN)].map(alarms),
    )
}

fn catches(effort: Effort) -> [Row; 5] {
    let twenty_tasks = Shape { tasks: 20, ..FIVE_TASKS };
    let drops = [
        ("90% to 70%, fixed notes", FIVE_TASKS, Fixed(0.9), Fixed(0.7), 75.0),
        ("90% to 70%, fresh reviews", FIVE_TASKS, Fresh(0.9), Fresh(0.7), 0.0),
        ("90% to 70%, fresh reviews, 20 rounds", Shape { rounds: [20; 2], ..FIVE_TASKS }, Fresh(0.9), Fresh(0.7), 75.0),
        ("90% to 60%, fresh reviews", FIVE_TASKS, Fresh(0.9), Fresh(0.6), 0.0),
        ("one task in twenty from 90% to 0%", twenty_tasks, Fixed(0.9), ByTask(&ONE_OF_TWENTY_COLLAPSED), 90.0),
    ];
    drops.map(|(name, shape, before, after, power)| {
        let gates = effort.repeat(10_000, |random| shape.compare(before, after, random));
        let detectable = Figure::mean("detectable drop", &gates, |gate| 100.0 * gate.detectable_drop.unwrap_or(1.0));
        Row::new(name, [Figure::share("caught", &gates, Gate::failed).at_least(power), detectable])
    })
}

impl Shape {
    fn compare(self, before: Notes, after: Notes, random: &mut SmallRng) -> Gate {
        let baseline = self.history(before, self.rounds[0], random);
        gate(&baseline, &self.history(after, self.rounds[1], random)).expect("both have every task")
    }

    fn history(self, notes: Notes, rounds: u32, random: &mut SmallRng) -> History {
        let mut counts = Vec::new();
        for round in 0..rounds {
            let drawn = notes.draw(random);
            counts.extend((0..self.tasks).map(|task| {
                let passed = (0..self.repeats).map(|_| u32::from(random.random_bool(drawn.rate(task)))).sum();
                RoundCount { scenario: 0, task, round, count: Count { passed, trials: self.repeats } }
            }));
        }
        History { counts, redrawn: notes.is_redrawn() }
    }
}
