use crate::stats::{Count, Search};

/// Searches an agent that passes or fails by which changes are kept, or has only errors. Also gives the trials used.
fn search(
    changes: usize,
    budget: u32,
    seed: u64,
    passes: impl Fn(&dyn Fn(usize) -> bool) -> Option<bool>,
) -> (Search, u32) {
    let mut search = Search::new(changes, budget, seed);
    let mut used = 0;
    while let probes @ [_, ..] = search.next_probes().as_slice() {
        for probe in probes {
            let count = |passed| Count { passed: u32::from(passed) * probe.trials, trials: probe.trials };
            search.record(probe, passes(&|change| !probe.removed.contains(&change)).map(count).unwrap_or_default());
            used += probe.trials;
        }
    }
    (search, used)
}

fn established(search: &Search) -> Vec<(usize, f64)> {
    let found = search.findings().iter().filter(|finding| finding.established);
    let mut found: Vec<_> = found.map(|finding| (finding.change, finding.effect)).collect();
    found.sort_by_key(|(change, _)| *change);
    found
}

#[test]
fn finds_a_helpful_or_a_harmful_change_among_any_number() {
    for changes in [1, 2, 3, 32, 1_000] {
        for (passes_when_kept, effect) in [(true, 1.0), (false, -1.0)] {
            let (search, _) = search(changes, 60, 1, |kept| Some(kept(changes / 2) == passes_when_kept));
            assert_eq!((established(&search), search.is_complete()), (vec![(changes / 2, effect)], true));
        }
    }
}

#[test]
fn finds_changes_that_need_or_cover_for_each_other() {
    let culprits = [4, 9, 17, 30];
    for seed in 0..10 {
        let (needed, _) = search(32, 400, seed, |kept| Some(culprits.into_iter().all(kept)));
        let (covering, _) = search(32, 400, seed, |kept| Some(culprits.into_iter().any(kept)));
        for found in [established(&needed), established(&covering)] {
            assert_eq!(found, culprits.map(|change| (change, 1.0)), "seed {seed}");
        }
    }
}

#[test]
fn blames_nothing_when_nothing_matters() {
    for changes in [0, 1, 32] {
        let (search, used) = search(changes, 400, 1, |_| Some(true));
        assert_eq!((established(&search), search.is_complete()), (vec![], true));
        assert!(used <= 60, "{used}");
    }
}

#[test]
fn keeps_to_any_budget_even_when_every_trial_is_an_error() {
    for budget in 0..70 {
        assert!(search(32, budget, 1, |kept| Some(kept(5))).1 <= budget);
        assert!(search(32, budget, 1, |_| Some(true)).1 <= budget);
        for changes in [1, 32] {
            let (errored, used) = search(changes, budget, 1, |_| None);
            assert!(used <= budget && !errored.is_complete() && errored.findings().is_empty());
        }
    }
}
