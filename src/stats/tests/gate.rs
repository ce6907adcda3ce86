use std::ops::Range;

use itertools::iproduct;

use crate::stats::{Count, History, RoundCount, gate};

fn history(tasks: Range<u32>, rounds: u32, redrawn: bool, passes: impl Fn(u32) -> bool) -> History {
    let entry = |(task, round)| RoundCount { scenario: 0, task, round, count: Count::of(Some(passes(task).into())) };
    History { counts: iproduct!(tasks, 0..rounds).map(entry).collect(), redrawn }
}

#[test]
fn one_collapsed_task_fails_the_gate_though_another_rose() {
    for redrawn in [false, true] {
        let baseline = history(0..20, 10, redrawn, |task| task != 3);
        let gate = gate(&baseline, &history(0..20, 10, redrawn, |task| task != 7)).unwrap();
        let dropped: Vec<_> = gate.tasks.iter().filter(|task| task.dropped).map(|task| task.task).collect();
        assert_eq!((gate.failed(), gate.dropped, dropped, gate.detects_collapse), (true, false, vec![7], true));
    }
}

#[test]
fn an_equal_or_better_run_passes() {
    let baseline = history(0..5, 10, false, |task| task > 1);
    assert!(!gate(&baseline, &baseline).unwrap().failed());
    assert!(!gate(&baseline, &history(0..5, 10, false, |_| true)).unwrap().failed());
}

#[test]
fn a_total_collapse_shows_in_three_rounds() {
    for redrawn in [false, true] {
        let gate = gate(&history(0..5, 3, redrawn, |_| true), &history(0..5, 3, redrawn, |_| false)).unwrap();
        assert_eq!((gate.change, gate.dropped, gate.detects_collapse), (-1.0, true, false));
    }
}

#[test]
fn only_shared_tasks_are_compared() {
    let baseline = history(0..5, 10, false, |_| true);
    let shifted = gate(&baseline, &history(3..9, 10, false, |task| task < 5)).unwrap();
    assert_eq!((shifted.change, shifted.tasks.len()), (0.0, 2));
    assert_eq!(gate(&baseline, &history(5..9, 10, false, |_| true)), None);
}

#[test]
fn a_gate_that_could_see_nothing_says_so() {
    for baseline in [history(0..5, 1, true, |_| true), history(0..5, 10, false, |_| false)] {
        let gate = gate(&baseline, &baseline).unwrap();
        assert_eq!((gate.failed(), gate.detectable_drop), (false, None));
    }
}

#[test]
fn whether_a_collapse_would_show_is_known_beforehand() {
    let mut answers = Vec::new();
    for (tasks, before, after, redrawn) in iproduct!([1, 5], 1..5, [1, 2, 3, 10], [false, true]) {
        let baseline = history(0..tasks, 1, redrawn, |_| true).repeated_to(before);
        let failed = gate(&baseline, &history(0..tasks, after, redrawn, |_| false)).unwrap().failed();
        assert_eq!((baseline.rounds(), baseline.shows_collapse(after, 1, redrawn)), (before, failed));
        answers.push(failed);
    }
    assert!(answers.contains(&true) && answers.contains(&false));
}
