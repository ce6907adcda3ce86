use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn hunks(old: &str, new: &str) -> Vec<String> {
    diff(&notes(&[("a.md", old)]), &notes(&[("a.md", new)])).iter().map(Change::to_string).collect()
}

#[test]
fn each_statement_is_a_change_of_its_own() {
    assert_eq!(
        hunks("- Region: east\n- Port: 1\n", "- Indent with tabs\n- Region: west\n- Port: 2\n"),
        ["+- Indent with tabs\n", "-- Region: east\n+- Region: west\n", "-- Port: 1\n+- Port: 2\n"]
    );
}

#[test]
fn edits_to_neighbouring_items_stay_apart_whatever_encloses_them() {
    for (open, close) in [("<rules>", "</rules>"), ("```yaml", "```"), ("---", "---")] {
        let note = |value| format!("{open}\n- a {value}\n- b {value}\n{close}\n");
        assert_eq!(hunks(&note(1), &note(2)).len(), 2, "{open}");
    }
}

#[test]
fn what_belongs_together_is_one_change() {
    let first = "---\nname: a\ntags:\n- b\n---\n# Deploys\n\nRun this,\nwrapped:\n\n```\n# a\n\nb\n```\n\n";
    let changes = diff(&Notes::default(), &notes(&[("a.md", &format!("{first}## Tests\n- Run\n  - all\n"))]));
    let added: Vec<_> = changes.iter().map(|change| change.added.as_str()).collect();
    assert_eq!(added, [first, "## Tests\n- Run\n  - all\n"]);
}

#[test]
fn a_change_left_out_leaves_the_old_text() {
    let (old, new) =
        (notes(&[("a.md", "- a 1\n- b 1"), ("gone.md", "x\n\ny\n")]), notes(&[("a.md", "- a 2\n- b 2\n- c\n")]));
    let changes = diff(&old, &new);
    let partly = apply(&old, &[&changes[4], &changes[2], &changes[0]]);
    assert_eq!(partly.files().collect::<Vec<_>>(), [("a.md", "- a 2\n- b 1\n- c\n"), ("gone.md", "x\n\n")]);
}

#[test]
fn a_placebo_has_the_shape_and_none_of_the_content() {
    let real =
        notes(&[("index.md", &"Région eu-west-1. ".repeat(9)), ("ops/use-eu-west-1.md", "eu-west-1"), ("e.md", "")]);
    let placebo = real.placebo(7);
    assert_eq!((placebo.size(), paths(&placebo).len()), (real.size(), 3));
    assert_eq!(placebo.delivery("").index.as_deref(), Some("index.md"));
    assert!(!saved(&placebo).contains("west"));
    assert_eq!(placebo.digest(), real.placebo(7).digest());
    assert_ne!(placebo.digest(), real.placebo(8).digest());
}

fn any_notes() -> impl Strategy<Value = Notes> {
    let text = "((- |# |  |\\| |```|---)?(a|b|é)?\n){0,12}(a|b)?";
    let files = prop::collection::btree_map("(index|a|b|c/d)\\.md", text.prop_map(Some), 0..4);
    files.prop_map(|files| Notes::default().edited(files).unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn all_changes_give_the_new_notes(old in any_notes(), new in any_notes()) {
        let changes = diff(&old, &new);
        prop_assert_eq!(apply(&old, &changes.iter().rev().collect::<Vec<_>>()).delivery(""), new.delivery(""));
        prop_assert_eq!(apply(&old, &[]).digest(), old.digest());
        prop_assert_eq!(changes.is_empty(), old.digest() == new.digest());
    }

    #[test]
    fn any_subset_makes_just_its_changes(old in any_notes(), new in any_notes(), picks in any::<u64>()) {
        let changes = diff(&old, &new);
        let picked: Vec<_> = changes.iter().zip(0..).filter(|(_, at)| picks >> (at % 64) & 1 == 1).map(|(one, _)| one).collect();
        let lines = |notes: &Notes| notes.files().map(|(_, text)| text.lines().count()).sum::<usize>();
        let added: usize = picked.iter().map(|change| change.added.lines().count()).sum();
        let removed: usize = picked.iter().map(|change| change.removed.lines().count()).sum();
        prop_assert_eq!(lines(&apply(&old, &picked)), lines(&old) + added - removed);
    }

    #[test]
    fn a_placebo_is_as_large_as_the_notes(notes in any_notes(), seed in any::<u64>()) {
        let placebo = notes.placebo(seed);
        prop_assert_eq!((placebo.size(), placebo.files().count()), (notes.size(), notes.files().count()));
    }
}
