use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::stats::Schedule;

const RELEASED: &str = include_str!("../../tests/fixtures/format-1/project/stopped/log.jsonl");

#[track_caller]
fn assert_saved_as<T: Serialize + DeserializeOwned>(json: &Value) {
    assert_eq!(&json!(T::deserialize(json).unwrap()), json);
}

#[test]
fn what_the_release_wrote_would_be_written_again() {
    for line in RELEASED.lines().map(|line| line.parse::<Value>().unwrap()) {
        match &line["attachment"] {
            Value::Null => assert_saved_as::<Entry>(&line),
            notes if notes["notes"].is_object() => assert_saved_as::<SnapshotContent>(notes),
            evidence => assert_saved_as::<Evidence>(evidence),
        }
    }
}

#[test]
fn the_spellings_which_that_log_lacks_stay_too() {
    assert_saved_as::<Vec<Ending>>(&json!(["out_of_turns", "out_of_time", { "failed": "x" }]));
    assert_saved_as::<Vec<StopReason>>(&json!(["finished", "interrupted", { "fatal": "x" }]));
    assert_saved_as::<Vec<dreamcheck_sandbox::SandboxKind>>(&json!(["landlock", "seatbelt", "wrapper", "none"]));
    let states = json!(["superseded", "conflict", "both", "lost", "present"]);
    assert_saved_as::<Vec<crate::notes::FactState>>(&states);
    let events = json!([{ "aside": ["subagent", { "text": "x" }] }, { "aside": ["rewound", { "user": "x" }] }]);
    assert_saved_as::<crate::transcript::Transcript>(&json!({ "events": events, "model": "m" }));
}

#[test]
fn a_part_comes_back_from_its_name_whatever_its_owner_is_called() {
    for name in ["a", "v1.2", "s/t.prompt"].map(String::from) {
        let owned = [Part::Arm, Part::Review, Part::Task].map(|part| part(name.clone(), Key::Prompt));
        for part in owned.into_iter().chain([Part::Fact(name), Part::Unknown("tasks.a.later".into())]) {
            let mut identity = Identity::default();
            identity.set(part.clone(), 1);
            assert_eq!(identity.changes(&Identity::default()), [part]);
        }
    }
}

#[test]
fn a_new_optional_key_changes_no_fingerprint_until_it_is_set() {
    let today = fingerprint(&json!([{ "not": { "ran": "x", "program": null } }]));
    let with = |later: Value| fingerprint(&json!([{ "not": { "ran": "x", "program": null, "later": later } }]));
    assert!([json!(null), json!(false), json!([])].map(with) == [today; 3] && with(json!(1)) != today);
}

/// The released run's header, with more rounds.
fn header(rounds: u32, shard: Option<Shard>) -> Header {
    let Ok(Entry::Run(header)) = serde_json::from_str(RELEASED.lines().next().unwrap()) else { unreachable!() };
    Header { schedule: Schedule::new(rounds, false, true), shard, ..*header }
}

/// Logs the rounds that the header asks for. In round `n`, each arm's first try has `luck[n]` for that arm.
fn write_log(folder: &Path, header: &Header, luck: &[[u8; 4]]) {
    let mut entries = vec![Entry::Run(Box::new(header.clone()))];
    for (round, luck) in header.rounds().map(|round| (round, luck[round as usize - 1])) {
        for (arm, luck) in header.arms.iter().zip(luck) {
            let (scenario, task, arm) = (String::new(), "deploy".to_owned(), arm.name.clone());
            let notes = SnapshotKey { round: 0, scenario: scenario.clone(), arm: arm.clone(), night: 0 };
            let key = TrialKey { round, scenario, task, repeat: 1, arm, night: None, purpose: Purpose::Scored };
            // `None` is an attempt that was cut short, and so has a charge and no record.
            let first = [Some(Outcome::Passed), Some(Outcome::Failed), Some(Outcome::Error), None][usize::from(luck)];
            let retry = if luck < 2 { None } else { Some(Some(Outcome::Passed)) };
            for (outcome, attempt) in [first].into_iter().chain(retry).zip(1..) {
                let (work, spend) = (WorkId(entries.len() as u64), Spend::declared(f64::from(round)));
                let trial = Trial { spend, ..Trial::new(key.clone(), notes.clone(), attempt, work) };
                let graded = |outcome| Trial { grades: Grades { outcome, ..trial.grades.clone() }, ..trial };
                entries.push(Entry::Charge(
                    Posting { payer: Payer::worker(work), request: None, charge: spend.into() }.into(),
                ));
                entries.extend(outcome.map(|outcome| Entry::Trial(Box::new(graded(outcome)))));
            }
        }
    }
    let (mut log, _) = Log::open(folder).unwrap();
    for entry in entries {
        log.append(LogLine::new(entry, None::<&()>, |text| text.into())).unwrap();
    }
}

fn summary(state: &RunState) -> impl PartialEq + std::fmt::Debug + use<> {
    let trials = Vec::from_iter(state.trials.values().map(|trial| (trial.key.clone(), trial.grades.outcome)));
    (trials, state.progress(), state.spending(), state.spent)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn merged_shards_equal_one_log(luck in prop::collection::vec([0..4_u8, 0..4, 0..4, 0..4], 4..9), of in 2..5_u32) {
        let (root, rounds) = (tempfile::tempdir().unwrap(), luck.len() as u32);
        let shards = Vec::from_iter((1..=of).rev().map(|index| {
            let folder = root.path().join(index.to_string());
            write_log(&folder, &header(rounds, Some(Shard { index, of })), &luck);
            folder
        }));
        write_log(root.path(), &header(rounds, None), &luck);
        let whole = RunState::read(root.path()).unwrap();
        prop_assert!(whole.is_complete(whole.progress()));
        prop_assert_eq!(whole.spending().total().cost_usd, Some(whole.spent.usd));
        prop_assert_eq!(summary(&RunState::read_all(&shards).unwrap()), summary(&whole));
    }

    #[test]
    fn a_log_cut_anywhere_keeps_every_whole_record(cut in RELEASED.find('\n').unwrap() + 1..RELEASED.len()) {
        let (folder, kept) = (tempfile::tempdir().unwrap(), &RELEASED.as_bytes()[..cut]);
        fs::write(folder.path().join(LOG_FILE), kept).unwrap();
        let lines = kept.split_inclusive(|&byte| byte == b'\n');
        let trials = lines.filter(|line| line.starts_with(b"{\"trial\"") && line.ends_with(b"\n")).count();
        let state = Log::open(folder.path()).unwrap().1.unwrap();
        prop_assert_eq!(state.trials.values().filter(|trial| trial.evidence.load().unwrap().is_some()).count(), trials);
    }
}
