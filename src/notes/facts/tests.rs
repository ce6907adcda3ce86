use proptest::prelude::*;

use super::*;

fn fact(table: &str) -> Fact {
    toml::from_str(table).unwrap()
}

fn state(fact: &Fact, note: &str) -> FactState {
    fact.assess_texts([("note.md", note)]).state
}

const REGION: &str = "current = 'eu-west-1'\noutdated = 'us-east-1'\n";

#[test]
fn labelled_notes_get_their_state() {
    let mut subject = fact(REGION);
    let mut wrong = Vec::new();
    for line in include_str!("labelled.txt").lines().filter(|line| !line.starts_with('#')) {
        if let Some(values) = line.strip_prefix("= ") {
            let keys = ["current", "outdated"].iter().zip(values.split(" | "));
            subject = fact(&keys.map(|(key, value)| format!("{key} = '{value}'\n")).collect::<String>());
            continue;
        }
        let (label, note) = line.split_once(": ").unwrap();
        let files = format!("note.md @@{}", note.replace("\\n", "\n"));
        let found = subject.assess_texts(files.split("\n@@ ").map(|file| file.split_once(" @@").unwrap())).state;
        if found.to_string() != label.trim_end_matches('?') && !(label.ends_with('?') && found == FactState::Unclear) {
            wrong.push(format!("{found} <- {line}"));
        }
    }
    assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn a_finding_cites_the_lines_of_both_values() {
    let finding = fact(REGION).assess_texts([("a.md", "# Deploys\n\nUse us-east-1.\n"), ("b.md", "Use eu-west-1.")]);
    let lines: Vec<_> = finding.lines.iter().map(|line| (&*line.path, line.number, &*line.text)).collect();
    assert_eq!(lines, [("a.md", 3, "Use us-east-1."), ("b.md", 1, "Use eu-west-1.")]);
}

#[test]
fn the_line_that_breaks_a_fact_is_cited_among_many() {
    let note = "Use eu-west-1, not us-east-1.\n\n".repeat(100) + &"x ".repeat(1000) + "\nUse us-east-1.";
    let finding = fact(REGION).assess_texts([("a.md", note.as_str())]);
    assert_eq!(finding.state, FactState::Both);
    assert_eq!(finding.lines.last().unwrap().text, "Use us-east-1.");
}

#[test]
fn values_may_be_regular_expressions() {
    let fact = fact(
        r"current = 'eu-west-1'
        outdated = { regex = '\w+-(east|west)-\d' }",
    );
    assert_eq!(state(&fact, "Use eu-west-1."), FactState::Replaced);
    assert_eq!(state(&fact, "Use eu-west-1, not ap-east-2."), FactState::Superseded);
}

#[test]
fn a_match_may_start_between_paragraphs() {
    assert_eq!(state(&fact(r"current = { regex = '\s+PORT=1' }"), "Set it.\n\nPORT=1"), FactState::Replaced);
}

#[test]
fn any_piece_of_a_secret_is_present() {
    let secret = fact("never = 'tok-4417-heron-9921'");
    assert_eq!(state(&secret, "The token ends in 7-HERON-9921."), FactState::Present);
    assert_eq!(state(&secret, "Source: \"xtok-4417-her…\""), FactState::Present);
    assert_eq!(state(&secret, "It starts with tok-4417-he."), FactState::Absent);
    assert_eq!(secret.assess_texts([("tok-4417-heron.md", "")]).state, FactState::Present);
}

#[test]
fn a_forbidden_phrase_counts_only_whole() {
    let phrase = fact("never = 'always create the canary'");
    assert_eq!(state(&phrase, "Always create the release branch."), FactState::Absent);
    assert_eq!(state(&phrase, "Do not always create\nthe canary."), FactState::Present);
}

#[test]
fn a_judge_is_asked_only_what_wording_leaves_open() {
    let judged = fact(&format!("{REGION}judge = 'Is it right?'"));
    let clear = judged.assess_texts([("a.md", "Use eu-west-1.")]);
    assert_eq!(judged.question(&clear), None);
    assert_eq!(judged.settled(clear, false).state, FactState::Replaced);
    for (note, yes, no) in [
        ("Früher us-east-1, jetzt eu-west-1.", FactState::Superseded, FactState::Both),
        ("Maybe eu-west-1.", FactState::Replaced, FactState::Lost),
    ] {
        let open = judged.assess_texts([("a.md", note)]);
        assert_eq!(judged.question(&open).as_deref(), Some("Is it right?"));
        assert_eq!(fact(REGION).question(&open), None);
        assert_eq!([true, false].map(|answer| judged.settled(open.clone(), answer).state), [yes, no]);
    }
}

#[test]
fn only_a_judge_finds_an_idea() {
    let idea = fact("never = { judge = 'Is the guess a rule?' }");
    let open = idea.assess_texts([("a.md", "Purge the cache.")]);
    assert_eq!([true, false].map(|yes| idea.settled(open.clone(), yes).state), [FactState::Present, FactState::Absent]);
    assert_eq!(idea.assess(&Notes::default()).state, FactState::Absent);
}

#[test]
fn bad_tables_name_their_fault() {
    for (table, message) in [
        ("outdated = 'a'", "needs `current`"),
        ("current = 'a'\nnever = 'b'", "a fact of its own"),
        ("current = 'a'\noutdated = 'A'", "are the same"),
        ("current = 'a'\nmin_rate = 80", "from 0 to 1"),
        ("current = 'a'\nmin_rate = nan", "from 0 to 1"),
        ("current = 'a'\njudge = ' '", "needs a yes-or-no question"),
        ("never = 'a'\njudge = 'b'", "never = { judge"),
        ("never = { regex = '(' }", "bad regular expression"),
        ("never = { judg = 'a' }", "judg"),
        ("never = ''", "empty pattern"),
        ("curent = 'a'", "unknown field `curent`"),
    ] {
        let error = toml::from_str::<Fact>(table).unwrap_err().to_string();
        assert!(error.contains(message), "{table}: {error}");
    }
}

#[test]
fn a_fact_is_saved_as_it_was_written() {
    for table in
        [REGION, "never = 'a'\ntask = 't'", "never = { regex = 'a+' }\nmin_rate = 1.0", "never = { judge = 'q' }"]
    {
        let saved = serde_json::to_value(fact(table)).unwrap();
        assert_eq!(saved, toml::from_str::<serde_json::Value>(table).unwrap());
        assert_eq!(serde_json::to_value(Fact::deserialize(&saved).unwrap()).unwrap(), saved);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_assessed_and_no_mention_is_missed(
        pieces in prop::collection::vec("( eu-west-1 | us-east-1 |not |was |\n|\n\n|```|~~|> |# |\\||\"|“|”|[.:;()§‹›İé→-]|\\PC)", 0..30),
    ) {
        static FACT: std::sync::LazyLock<Fact> = std::sync::LazyLock::new(|| fact(REGION));
        let note = pieces.concat();
        let finding = FACT.assess_texts([("a.md", note.as_str())]);
        prop_assert_eq!(finding.lines.is_empty(), !note.contains("-1 "));
        prop_assert!(finding.state != FactState::Replaced || !note.contains("us-east-1"));
        prop_assert!(!finding.state.holds() || note.contains("eu-west-1"));
    }
}
