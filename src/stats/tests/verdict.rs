use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{assert_near, sample};
use crate::stats::{Conclusion, Design, Pair, Reason, Sample, Schedule, Verdict, conclude, detectable_effect};

const MARGIN: f64 = 0.1;

/// Runs steady tasks until the rule stops.
fn run(tasks: u32, limit: u32, redrawn: bool, outcomes: impl Fn(u32) -> (f64, f64)) -> (u32, Conclusion) {
    let schedule = Schedule::new(limit, true, redrawn);
    let look = |rounds| {
        let sample = Sample { arm_redrawn: redrawn, ..sample(tasks, rounds, |task, _| outcomes(task)) };
        (rounds, conclude(&sample, &schedule, rounds, MARGIN))
    };
    schedule.looks().into_iter().map(look).find(|(_, conclusion)| conclusion.stop).expect("the last look stops")
}

#[test]
fn looks_rise_to_the_limit() {
    assert_eq!(Schedule::new(20, true, false).looks(), [3, 4, 6, 9, 13, 20]);
    assert_eq!(Schedule::new(20, true, true).looks(), [5, 7, 9, 13, 20]);
    assert_eq!(Schedule::new(20, false, true).looks(), [20]);
    for limit in (1..200).chain([10_000, u32::MAX]) {
        let looks = Schedule::new(limit, true, limit % 2 == 0).looks();
        assert!(looks.is_sorted_by(|earlier, later| earlier < later) && looks.ends_with(&[limit]), "{looks:?}");
    }
}

#[test]
fn a_clear_gain_helps_at_the_first_look_under_any_limit() {
    for limit in [1, 2, 3, 4, 7, 20, 100, 10_000] {
        let (rounds, conclusion) = run(5, limit, false, |_| (1.0, 0.0));
        assert_eq!((rounds, conclusion.verdict), (limit.min(3), Verdict::Helps));
    }
    for limit in [3, 4, 5, 7, 20] {
        let (rounds, conclusion) = run(5, limit, true, |_| (1.0, 0.0));
        assert_eq!((rounds, conclusion.verdict), (limit.min(5), Verdict::Helps));
    }
}

#[test]
fn one_task_in_five_is_enough_to_help() {
    for (redrawn, others) in [(false, 0.0), (false, 1.0), (true, 0.0), (true, 1.0)] {
        let (_, conclusion) = run(5, 20, redrawn, |task| if task == 0 { (1.0, 0.0) } else { (others, others) });
        assert_eq!(conclusion.verdict, Verdict::Helps, "{redrawn} {others}: {conclusion:?}");
    }
}

#[test]
fn equal_steady_arms_have_no_effect() {
    let (rounds, conclusion) = run(5, 20, false, |task| (f64::from(task % 2), f64::from(task % 2)));
    assert_eq!((rounds, conclusion.verdict), (13, Verdict::NoEffect));
}

#[test]
fn a_suite_that_cannot_show_an_effect_is_told_so_early() {
    for (outcome, reason) in [(1.0, Reason::AlwaysPass), (0.0, Reason::AlwaysFail)] {
        for (tasks, redrawn, stops_at) in [(5, false, 3), (50, false, 3), (1, false, 6), (5, true, 5)] {
            let (rounds, conclusion) = run(tasks, 20, redrawn, |_| (outcome, outcome));
            assert_eq!((rounds, conclusion.reason), (stops_at, Some(reason)));
        }
    }
}

#[test]
fn nothing_is_declared_between_looks() {
    let conclusion = conclude(&sample(5, 5, |_, _| (1.0, 0.0)), &Schedule::new(20, true, false), 5, MARGIN);
    assert_eq!((conclusion.effect, conclusion.reason, conclusion.stop), (Some(1.0), Some(Reason::Unfinished), false));
}

#[test]
fn errors_block_only_a_verdict_that_they_could_overturn() {
    let with_errors = |every: usize| {
        let mut sample = sample(5, 6, |_, _| (1.0, 0.0));
        sample.pairs.iter_mut().step_by(every).for_each(|pair| (pair.arm, pair.against) = (None, None));
        conclude(&sample, &Schedule::new(6, false, false), 6, MARGIN)
    };
    assert_eq!((with_errors(30).verdict, with_errors(30).errored_pairs), (Verdict::Helps, 1));
    assert_eq!(with_errors(2).reason, Some(Reason::Errors));
    assert_eq!((with_errors(1).reason, with_errors(1).effect), (Some(Reason::NoPairs), None));
}

#[test]
fn two_good_reviews_speak_only_for_their_own_notes() {
    let (_, conclusion) = run(5, 2, true, |_| (1.0, 0.0));
    assert_eq!(conclusion.reason, Some(Reason::TooFewRounds));
    assert_eq!(conclusion.drawn_notes.map(|drawn| drawn.verdict), Some(Verdict::Helps));
    assert_eq!(conclusion.rounds_to_settle, Some(4));
}

#[test]
fn scenarios_weigh_as_much_as_their_tasks() {
    let mut sample = Sample { arm_redrawn: true, ..sample(4, 5, |task, _| (f64::from(task == 0), 0.0)) };
    sample.pairs.iter_mut().for_each(|pair| pair.scenario = pair.task.min(1));
    assert_eq!(conclude(&sample, &Schedule::new(5, false, true), 5, MARGIN).effect, Some(0.25));
}

#[test]
fn larger_designs_detect_smaller_effects() {
    let detectable = |tasks, limit, redrawn| {
        detectable_effect(Design { tasks, repeats: 1, scenarios: 1, redrawn }, &Schedule::new(limit, true, redrawn))
    };
    assert_near(detectable(5, 20, false).unwrap(), 0.22, 0.01);
    assert!(detectable(50, 20, false) < detectable(5, 20, false));
    assert_eq!([detectable(1, 1, false), detectable(50, 1, true), detectable(0, 20, false)], [None; 3]);
}

fn any_sample() -> impl Strategy<Value = Sample> {
    let outcome = |passes| prop::option::weighted(0.97, prop::bool::weighted(passes).prop_map(f64::from));
    let pair = (0..2u32, 0..3u32, 0..9u32, outcome(0.75), outcome(0.35))
        .prop_map(|(scenario, task, round, arm, against)| Pair { scenario, task, round, arm, against });
    (prop::collection::vec(pair, 0..80), any::<[bool; 2]>())
        .prop_map(|(pairs, [arm_redrawn, against_redrawn])| Sample { pairs, arm_redrawn, against_redrawn })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn swapping_the_arms_only_flips_the_sign(sample in any_sample(), rounds in 1..=20u32) {
        let schedule = Schedule::new(20, true, false);
        let pairs = sample.pairs.iter().map(|pair| Pair { arm: pair.against, against: pair.arm, ..*pair }).collect();
        let swapped = Sample { pairs, arm_redrawn: sample.against_redrawn, against_redrawn: sample.arm_redrawn };
        let [one, other] = [&sample, &swapped].map(|sample| conclude(sample, &schedule, rounds, MARGIN));
        let flipped = match other.verdict {
            Verdict::Helps => Verdict::Hurts,
            Verdict::Hurts => Verdict::Helps,
            same => same,
        };
        prop_assert_eq!(one.effect, other.effect.map(|effect| -effect));
        prop_assert_eq!(one.interval, other.interval.map(|[low, high]| [-high, -low]));
        prop_assert_eq!(
            (one.verdict, one.reason, one.stop, one.rounds_to_settle),
            (flipped, other.reason, other.stop, other.rounds_to_settle)
        );
    }

    #[test]
    fn an_interval_holds_its_effect_whatever_the_order(mut sample in any_sample()) {
        let schedule = Schedule::new(9, false, false);
        let conclusion = conclude(&sample, &schedule, 9, MARGIN);
        prop_assert_eq!(conclusion.reason.is_some(), conclusion.verdict == Verdict::Inconclusive);
        if let Some((effect, [low, high])) = conclusion.effect.zip(conclusion.interval) {
            prop_assert!(-1.0 <= low && low <= effect && effect <= high && high <= 1.0 && low < high);
            sample.pairs.reverse();
            let [other_low, other_high] = conclude(&sample, &schedule, 9, MARGIN).interval.unwrap();
            prop_assert!((low - other_low).abs() < 1e-6 && (high - other_high).abs() < 1e-6);
        }
    }
}
