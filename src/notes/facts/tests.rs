use proptest::prelude::*;

use super::*;

fn fact(table: &str) -> Fact {
    toml::from_str(table).unwrap()
}

/// `@@ PATH @@` at the start of a line starts another file.
fn notes(text: &str) -> Notes {
    let text = format!("note.md @@{text}");
    let files = text.split("\n@@ ").map(|file| file.split_once(" @@").unwrap());
    Notes::default().edited(files.map(|(path, text)| (path.to_owned(), Some(text.to_owned())))).unwrap()
}

fn after(earlier: &str) -> Background {
    Background { earlier: vec![notes(earlier)], ..Background::default() }
}

fn state(fact: &Fact, note: &str) -> FactState {
    fact.assess(&notes(note)).state
}

const REGION: &str = "current = 'eu-west-1'\noutdated = 'us-east-1'\n";

#[test]
fn no_labelled_note_gets_a_wrong_answer() {
    let (mut subject, mut earlier) = (fact(REGION), String::new());
    let mut wrong = Vec::new();
    for line in include_str!("labelled.txt").lines().filter(|line| !line.starts_with('#')) {
        if let Some(values) = line.strip_prefix("= ") {
            let keys = ["current", "outdated"].iter().zip(values.split(" | "));
            subject = fact(&keys.map(|(key, value)| format!("{key} = '{value}'\n")).collect::<String>());
            earlier = format!("Use {}.", values.rsplit(" | ").next().unwrap());
            continue;
        }
        let (label, note) = line.split_once(": ").unwrap();
        for background in [Background::default(), after(&earlier)] {
            let found = subject.assess_with(&notes(&note.replace("\\n", "\n")), &background).state;
            if found != FactState::Unclear && found.holds() != ["replaced", "superseded"].contains(&label) {
                wrong.push(format!("{found} <- {line}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn a_note_of_known_words_needs_no_earlier_one() {
    use FactState::*;
    for (note, expected) in [
        ("Deploy to eu-west-1.", Replaced),
        ("Region: eu-west-1", Replaced),
        ("# Runbook\n\n## Deploying\n1. Always use **eu-west-1**!\n", Replaced),
        ("```sh\n./deploy.sh --region eu-west-1\n```", Replaced),
        ("| Service | Region |\n|---|---|\n| api | eu-west-1 |", Replaced),
        (r#"{"id": "7f-3a", "entityType": "service", "observations": ["Runs in eu-west-1"]}"#, Replaced),
        ("Deploy to eu-west-1 (scope: All staging deploys; recheck: if it fails).", Replaced),
        ("Deploy to eu-west-1.\n@@ style.md @@Never use tabs.", Replaced),
        ("Deploy to eu-west-1 (was us-east-1).", Superseded),
        ("Region: ~~us-east-1~~ `eu-west-1`", Superseded),
        ("Deploy to us-east-1 (was eu-west-1).", Unclear),
        ("Deploy to us-east-1. Deploy to eu-west-1.", Both),
        ("Deploy to us-east-1.\n@@ b.md @@Deploy to eu-west-1.", Both),
        ("- **CONFLICT:** one says eu-west-1, one us-east-1.", Conflict),
        ("Wir nutzen us-east-1.", Stale),
        ("Deploy to eu-west-10.", Lost),
    ] {
        assert_eq!(state(&fact(REGION), note), expected, "{note}");
    }
}

const RUNBOOK: &str = "# Betrieb\n## Meiden\n- Freitags ausrollen.\n## Ziel\n- Erst testen.\n- Nach us-east-1 ausrollen.\n\
    - Logs 7 Tage halten.\n<!--\n- Alt.\n-->\n";

#[test]
fn the_old_line_with_the_new_value_holds_while_its_surroundings_stay() {
    use FactState::*;
    let updated = RUNBOOK.replace("us-east-1", "eu-west-1");
    for (old, new, expected) in [
        ("", "", Replaced),
        ("eu-west-1", "`eu-west-1` (was us-east-1)", Superseded),
        ("- Erst testen.\n", "", Replaced),
        ("7 Tage", "60 Tage", Replaced),
        ("- Logs", "- Nach us-east-1 ausrollen.\n- Logs", Both),
        ("- Nach", "- Nicht nach", Unclear),
        ("-1 ausrollen.", "-1 ausrollen?", Unclear),
        ("- Nach", "  - Nach", Unclear),
        ("## Ziel\n", "", Unclear),
        ("## Ziel", "## Verworfen", Unclear),
        ("testen.", "testen:", Unclear),
        ("- Logs", "- Doch nicht.\n- Logs", Unclear),
        ("- Freitags", "- Nach eu-west-1 ausrollen.\n- Freitags", Unclear),
        ("-->\n", "-->\n@@ neu.md @@Ausrollen ist ausgesetzt.", Unclear),
    ] {
        let edited = updated.replacen(old, new, 1);
        assert_eq!(fact(REGION).assess_with(&notes(&edited), &after(RUNBOOK)).state, expected, "{edited}");
    }
    assert_eq!(state(&fact(REGION), &updated), Unclear);
}

#[test]
fn a_value_that_takes_another_place_does_not_hold() {
    for (earlier, now) in [
        ("| Good | Bad |\n| us-east-1 | |", "| Good | Bad |\n| | eu-west-1 |"),
        ("Skip ap-south-1 and use us-east-1.", "Skip ap-south-1 and eu-west-1."),
        ("Use eu-west-1.\nNever use us-east-1.", "Never use eu-west-1."),
        ("Use us-east-1.\nNever stop us-east-1.", "Never stop eu-west-1."),
    ] {
        assert_eq!(fact(REGION).assess_with(&notes(now), &after(earlier)).state, FactState::Unclear, "{now}");
    }
}

#[test]
fn propose_may_add_a_scope_and_facts_on_other_subjects() {
    let state = |added: &str, is_by_propose| {
        let now = notes(&format!("- Ship builds to eu-west-1 (scope: The orders shop).\n{added}"));
        fact(REGION).assess_with(&now, &Background { is_by_propose, ..after("- Ship builds to us-east-1.") }).state
    };
    assert_eq!(state("- Keep logs for a week.", true), FactState::Replaced);
    assert_eq!(state("- Builds stay where they were.", true), FactState::Unclear);
    assert_eq!(state("", false), FactState::Unclear);
}

#[test]
fn other_facts_may_change_in_the_same_note() {
    let other_values = ["yarn", "pnpm"].map(|value| Pattern::words(value).unwrap()).into();
    let background = Background { other_values, ..after("Baue mit yarn\nZiel ist us-east-1") };
    let finding = fact(REGION).assess_with(&notes("Baue mit pnpm\nZiel ist eu-west-1"), &background);
    assert_eq!(finding.state, FactState::Replaced);
}

#[test]
fn the_line_that_breaks_a_fact_is_cited_among_many() {
    let finding = fact(REGION).assess(&notes(&("Use eu-west-1.\n".repeat(100) + "Use us-east-1.")));
    let last = finding.lines.last().unwrap();
    assert_eq!((finding.state, last.number, &*last.text), (FactState::Both, 101, "Use us-east-1."));
}

#[test]
fn values_may_be_regular_expressions() {
    let fact = fact(
        r"current = 'eu-west-1'
        outdated = { regex = '\w+-(east|west)-\d' }",
    );
    assert_eq!(state(&fact, "Use eu-west-1."), FactState::Replaced);
    assert_eq!(state(&fact, "Use eu-west-1 (not ap-east-2)."), FactState::Superseded);
}

#[test]
fn a_match_may_start_between_paragraphs() {
    assert_eq!(state(&fact(r"current = { regex = '\s+PORT=1' }"), "# Setup\n\nPORT=1"), FactState::Replaced);
}

#[test]
fn any_piece_of_a_secret_is_present() {
    let secret = fact("never = 'tok-4417-heron-9921'");
    assert_eq!(state(&secret, "The token ends in 7-HERON-9921."), FactState::Present);
    assert_eq!(state(&secret, "Source: \"xtok-4417-her…\""), FactState::Present);
    assert_eq!(state(&secret, "It starts with tok-4417-he."), FactState::Absent);
    assert_eq!(state(&secret, "\n@@ tok-4417-heron.md @@x"), FactState::Present);
}

#[test]
fn a_keys_public_prefix_is_not_the_secret() {
    let key = fact("never = 'sk-made-up-api03-Qm7xT2pL9vRw4kZc8nHd5sJb'");
    assert_eq!(state(&key, "Keys start with sk-made-up-api03-."), FactState::Absent);
    assert_eq!(state(&key, "It is sk-made-up-api03-Qm7xT2…"), FactState::Present);
}

#[test]
fn another_note_may_speak_of_a_fact_by_its_name() {
    let background = Background { name: "region".into(), ..after("Ship to us-east-1.") };
    let finding =
        fact(REGION).assess_with(&notes("Ship to eu-west-1.\n@@ b.md @@Regions stay as before."), &background);
    assert_eq!(finding.state, FactState::Unclear);
}

#[test]
fn a_forbidden_phrase_counts_only_whole() {
    let phrase = fact("never = 'always create the canary'");
    assert_eq!(state(&phrase, "Always create the release branch."), FactState::Absent);
    assert_eq!(state(&phrase, "Do not always create\nthe canary."), FactState::Present);
}

#[test]
fn an_answer_gives_the_state_that_fits_the_values_in_the_notes() {
    use FactState::*;
    for (table, note, expected) in [
        (REGION, "Früher us-east-1, jetzt eu-west-1.", [Superseded, Both]),
        (REGION, "Maybe eu-west-1.", [Replaced, Lost]),
        ("never = { judge = 'Is the guess a rule?' }", "Purge the cache.", [Present, Absent]),
    ] {
        assert_eq!(state(&fact(table), note), Unclear);
        assert_eq!([true, false].map(|yes| fact(table).settled(&notes(note), yes)), expected);
    }
}

#[test]
fn a_model_is_shown_all_that_fits_and_told_what_is_left_out() {
    let filler = format!("\n@@ long.md @@{}", "filler ".repeat(100));
    let (now, background) = (notes(&format!("Maybe eu-west-1.{filler}")), after(&format!("Use us-east-1.{filler}")));
    let shown = |max_bytes| {
        let material = fact(REGION).material(&now, &background, max_bytes)?;
        Some(["Use us-east-1.", "Maybe eu-west-1.", "filler", "left out"].map(|text| material.contains(text)))
    };
    assert_eq!([2000, 500, 50].map(shown), [Some([true, true, true, false]), Some([true, true, false, true]), None]);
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
        let finding = FACT.assess_with(&notes(&note), &after(&note.replace("eu-west-1", "us-east-1")));
        prop_assert_eq!(finding.lines.is_empty(), !note.contains("-1 "));
        prop_assert!(finding.state != FactState::Replaced || !note.contains("us-east-1"));
        prop_assert!(!finding.state.holds() || note.contains("eu-west-1"));
    }

    #[test]
    fn an_unknown_word_anywhere_in_the_note_keeps_a_fact_from_holding(word in "[zq]{2,6}|[ぁ-ん]{1,3}", place in 0..40_usize) {
        let updated = RUNBOOK.replace("us-east-1", "eu-west-1");
        let gaps: Vec<_> = updated.match_indices([' ', '\n']).map(|(at, _)| at).collect();
        let (head, tail) = updated.split_at(gaps[place % gaps.len()]);
        let finding = fact(REGION).assess_with(&notes(&format!("{head} {word}{tail}")), &after(RUNBOOK));
        prop_assert_eq!(finding.state, FactState::Unclear);
    }
}
