use super::{assert_near, sample};
use crate::stats::tasks::chance_of_drop;
use crate::stats::{
    Costs, Count, NoBreakEven, Pays, Sample, Scale, Schedule, Steadiness, Trend, Volume, Worth, by_task, difference,
    review_variation, worth,
};

/// Ten rounds of five tasks with these many passes in ten and these steady costs, new before old. A review costs 0.41.
fn worth_of(passes: [u32; 2], [new_cost, old_cost]: [f64; 2], failure: Option<f64>, volume: Option<Volume>) -> Worth {
    let passes = sample(5, 10, |task, round| passes.map(|passes| f64::from((round + task) % 10 < passes)).into());
    let trials = sample(5, 10, |_, _| (new_cost, old_cost)).pairs;
    let costs = Costs { trials: &trials, reviews: &[0.41], failure, volume };
    worth(&passes, &costs, &Schedule::new(10, false, false), 10).unwrap()
}

#[test]
fn break_even_follows_both_formulas() {
    let cases = [(None, 0.41 / (0.019 * 0.8 / 0.3 - 0.012)), (Some(2.0), 0.41 / (0.5 * 2.0 + 0.019 - 0.012))];
    for (failure, expected) in cases {
        let break_even = worth_of([8, 3], [0.012, 0.019], failure, None).break_even;
        assert_near(break_even.tasks.unwrap(), expected, 1e-9);
        assert!(break_even.at_best.unwrap() < expected && expected < break_even.at_worst.unwrap());
    }
}

#[test]
fn break_even_without_a_value_says_why() {
    let unsolved = worth_of([8, 0], [0.01, 0.01], None, None).break_even;
    assert_eq!((unsolved.tasks, unsolved.reason), (None, Some(NoBreakEven::NeedsFailureCost)));

    let equal = worth_of([7, 7], [0.1 + 0.2, 0.3], None, None).break_even;
    assert_eq!((equal.reason, equal.at_worst), (Some(NoBreakEven::Never), None));
    assert!(equal.at_best.is_some());

    for worse in [worth_of([2, 9], [0.02, 0.01], None, None), worth_of([9, 2], [0.0, 0.0], None, None)] {
        assert_eq!((worse.break_even.reason, worse.break_even.at_best), (Some(NoBreakEven::Never), None));
    }
}

#[test]
fn other_tasks_only_pay_for_the_longer_notes() {
    let net_gain = |relevant_share| {
        let volume = Volume { tasks_per_review: 100.0, relevant_share, carrying_cost: 0.01 };
        worth_of([8, 3], [0.02, 0.02], Some(1.0), Some(volume)).net_gain.unwrap()
    };
    assert_near(net_gain(0.2).value, 20.0 * 0.5 - 80.0 * 0.01 - 0.41, 1e-9);
    assert_eq!([0.2, 0.03, 0.0].map(|share| net_gain(share).pays), [Pays::Yes, Pays::Unclear, Pays::No]);
}

#[test]
fn an_amount_gets_students_interval() {
    let seconds = |rounds| sample(1, rounds, |_, round| (10.0 + f64::from(round), 10.0));
    let estimate = |rounds| difference(&seconds(rounds), Scale::Amount, &Schedule::new(rounds, false, false), rounds);
    // The differences 0 to 4 have a standard error of 0.7071, and t(4) leaves 1.7% beyond 3.166.
    assert_near(estimate(5).unwrap().interval.unwrap()[1], 2.0 + 3.166 * 0.5_f64.sqrt(), 0.002);
    assert_eq!(estimate(1).unwrap().interval, None);
}

#[test]
fn tasks_that_fell_are_named_while_the_mean_rose() {
    let tasks = by_task(
        &sample(5, 10, |task, round| match task {
            0 => (0.0, 1.0),
            1 => (f64::from(round > 0), 1.0),
            2 => (1.0, 1.0),
            _ => (1.0, 0.0),
        }),
        0.04,
    );
    let trends: Vec<_> = tasks.iter().map(|task| task.trend).collect();
    assert_eq!(trends, [Trend::Worse, Trend::LooksWorse, Trend::Level, Trend::Better, Trend::Better]);
    let steadiness = [0, 1, 2].map(|task| tasks[task].arm.steadiness().unwrap());
    assert_eq!(steadiness, [Steadiness::AlwaysFails, Steadiness::Flaky, Steadiness::AlwaysPasses]);
}

#[test]
fn the_chance_of_a_drop_is_hypergeometric() {
    // Of the 70 ways to place four passes in eight trials, 1 leaves the second four with none and 16 with one.
    let chance = chance_of_drop(Count { passed: 3, trials: 4 }, Count { passed: 1, trials: 4 });
    assert_near(chance, (1.0 + 16.0 / 2.0) / 70.0, 1e-12);
}

#[test]
fn reviews_differ_only_when_whole_rounds_do() {
    let variation = |passes: fn(u32, u32) -> bool| {
        let sample = sample(4, 10, |task, round| (passes(task, round).into(), 0.0));
        review_variation(&Sample { arm_redrawn: true, ..sample })
    };
    let uneven = variation(|_, round| round % 2 == 0).unwrap();
    assert_eq!((uneven.established, uneven.worst_round.passed, uneven.best_round.passed), (true, 0, 4));
    assert_near(uneven.deviation.unwrap(), 0.527, 0.001);
    let even = variation(|task, round| (task + round) % 2 == 0).unwrap();
    assert_eq!((even.established, even.deviation), (false, Some(0.0)));
    assert_eq!(review_variation(&sample(4, 10, |_, _| (1.0, 0.0))), None);
}
