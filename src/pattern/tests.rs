use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

const BOTH: &[Case] = &[Case::Respect, Case::Ignore];
const PROSE: &[Case] = &[Case::Ignore];
const EXACT: &[Case] = &[Case::Respect];

fn found<'a>(words: &str, text: &'a str, case: Case) -> Option<&'a str> {
    Pattern::words(words).unwrap().find(text, case).map(|range| &text[range])
}

/// Each row has words, texts that hold them, and texts that do not.
#[track_caller]
fn assert_rows(cases: &[Case], rows: &[(&str, &[&str], &[&str])]) {
    let mut wrong = Vec::new();
    for (&case, &(words, holding, lacking)) in cases.iter().cartesian_product(rows) {
        let missed = holding.iter().filter(|text| found(words, text, case).is_none());
        let imagined = lacking.iter().filter(|text| found(words, text, case).is_some());
        wrong.extend(missed.chain(imagined).map(|text| format!("{words} in {text} ({case:?})")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn strings_match_whole_words() {
    assert_rows(
        BOTH,
        &[
            (
                "eu-west-1",
                &["REGION=eu-west-1\n", "It is eu-west-1.", "_eu-west-1_", "地域はeu-west-1です"],
                &["eu-west-10"],
            ),
            ("eu-west-1", &["eu-west-10 or eu-west-1", "eu-west-1.amazonaws.com"], &["eu-west-1.5"]),
            ("REGION", &["$REGION"], &["AWS_REGION", "REGION_NAME"]),
            ("a a", &["ba a a", "a\n  a"], &["aa"]),
            ("東京", &["地域は東京です"], &[]),
            ("can", &["'can'", "the can's lid"], &["can't", "can’t"]),
            ("deploy", &["./deploy.sh"], &[]),
            ("deploy.sh", &["Run bin/deploy.sh."], &["deploy.sh.bak"]),
        ],
    );
}

#[test]
fn a_hyphen_continues_a_word_and_a_dash_does_not() {
    assert_rows(
        BOTH,
        &[
            ("--force", &["push --force", "--force=yes"], &["--force-with-lease", "brute--force"]),
            ("-f", &["rm -f x"], &["--f", "-force"]),
            (
                "make test",
                &["make test -j4", "make test—then", "make test--then", "make test - then"],
                &["make test-e2e"],
            ),
            ("migrate.sh", &["this–migrate.sh", "- migrate.sh"], &["old-migrate.sh", "old\u{2011}migrate.sh"]),
            ("eu-west-1", &["eu–west–1"], &["eu-west-1-old", "eu-west-1-2"]),
            ("ship-", &["ship-2.0"], &[]),
            ("-cold", &["vq91-cold"], &["vq91-colder"]),
        ],
    );
}

#[test]
fn a_number_is_read_with_its_sign_and_separators() {
    assert_rows(
        BOTH,
        &[
            (
                "5",
                &["It is 5.", "- 5", "5-10", "1-5.", "1–5", "4,5,6", "+5", "$5", "so—5", "5%", "wait...5", "2%-5%"],
                &[],
            ),
            ("5", &[], &["-5", "(−5)", "x=–5", "-$5", "25", "0.5", ".5", "5.2", "5,000", "web-5", "2026-5-1", "5²"]),
            ("-5", &["is -5.", "−5", "–5"], &["5", "1-5", "web-5", "-50", "-5.5"]),
            ("500", &["1, 500", "a,1,500", "1,500,ok", "[1,500]", "f(1,500)", "1000,500"], &["1,500", "1\u{202f}500"]),
            (
                "1500",
                &["1,500", "$1,500, or so", "1_500", "1’500", "１，５００", "1,000-1,500"],
                &["1,500,000", "15,00", "1,500.5"],
            ),
            ("1,500", &["1500", "1,500", "a,1,500"], &["11,500", "-1,500"]),
            ("20", &["$20.00."], &["20.0", "20.001", "20.00.1"]),
            ("1.5", &["1.5-2"], &["1.5.2", "11.5", "1.5-beta"]),
            (".5", &["is .5"], &["1.5"]),
        ],
    );
    assert_rows(PROSE, &[("30", &["a 30-day limit", "limit:30"], &["12:30"]), ("9:30", &["9:30:00"], &[])]);
    assert_rows(EXACT, &[("30", &["-p 80:30"], &["30-migrate"])]);
}

#[test]
fn typesetting_changes_nothing_on_either_side() {
    for (plain, typeset) in [
        ("can't say \"no\"", "can’t say “no”"),
        ("eu-west-1", "eu\u{2011}west\u{2010}1"),
        ("acme:billing", "acme:\u{200b}bil\u{ad}ling"),
        ("45 days", "４５\u{a0}days"),
        ("café 한", "cafe\u{301} \u{1112}\u{1161}\u{11ab}"),
        ("file... ガ", "ﬁle… ｶﾞ"),
    ] {
        assert_rows(BOTH, &[(plain, &[typeset], &[]), (typeset, &[plain], &[])]);
    }
    assert_rows(BOTH, &[("caf", &[], &["café"]), ("cafe", &[], &["cafe\u{301}", "cafe\u{200b}s"])]);
    assert!(Pattern::words("\u{200b}").is_err());
}

#[test]
fn only_prose_is_markdown() {
    let marked = &["**45** days", "_45_ days", "`45` days", "***45*** *days*", "**_45_**\ndays", "__45__ days"];
    assert_rows(EXACT, &[("45 days", &[], marked), ("a_b", &[], &[r"a\_b"])]);
    assert_rows(
        PROSE,
        &[
            ("45 days", marked, &["-**45** days", "45* days", "`*45* days`"]),
            ("**45** `days`", &["45 days", "**45** `days`"], &[]),
            (
                "max_rows",
                &[r"max\_rows", "_max_rows_", "**max_rows**", "use`max_rows`now"],
                &["maxrows", r"old\_max\_rows"],
            ),
            ("__init__.py", &["__init__.py", "`__init__.py`", "**__init__.py**"], &["init.py"]),
            ("*.log", &["*.log and tmp*", "`*.log`", r"\*.log"], &["a.log"]),
            ("**/build/**", &["**/build/**"], &["/build/"]),
            (r"C:\logs\*", &[r"C:\logs\*", r"`C:\logs\*`"], &[]),
            ("234", &[], &["2*3*4"]),
            ("```", &["```sh"], &["sh"]),
        ],
    );
}

#[test]
fn a_name_is_not_in_a_longer_one() {
    assert_rows(
        BOTH,
        &[
            ("C", &["C, not C++", "C+D"], &["C++", "C++17", "use C#."]),
            ("count", &["count++", "count#top"], &[]),
            (".env", &["app/.env", "`.env`"], &["prod.env", ".env.local"]),
            (".csv", &["report.csv"], &[]),
            (".environ", &["os.environ"], &[]),
            ("config.yml", &["./config.yml", ".config.yml", "see...config.yml"], &["old.config.yml"]),
            ("logger.info", &["self.logger.info"], &[]),
            ("response.json", &["self.response.json()"], &[]),
            ("1.2.3", &["v1.2.3", "app-V1.2.3"], &["rev1.2.3", "v1.2.30", "v11.2.3"]),
            ("2", &[], &["/api/v2"]),
            ("2027-01-02", &["2027-01-02T10:00"], &["2027-01-02Tx"]),
        ],
    );
    assert_rows(EXACT, &[("i", &["i++"], &[])]);
}

#[test]
fn prose_spells_an_amount_in_several_ways() {
    assert_rows(
        PROSE,
        &[
            ("10", &["10,5", "10, 5 %", "5,10,15 %", "10/20"], &["10,5 %", "10,50€"]),
            ("5", &["4,5,6", "5/7", "runs/1/5", "10.0.0.1/5"], &["1/5", "10,5 kg"]),
            ("443", &["80/443"], &[]),
            ("500", &["3 500 errors"], &["1\u{a0}500", "1\u{2009}500", "1\u{2007}500"]),
            ("10 MB", &["10MB", "**10** mb"], &["110MB", "10MBit"]),
            ("10MB", &["10 MB"], &["10 MBit"]),
            ("10%", &["10 %", "10\u{202f}%"], &["100%"]),
            ("10 %", &["10%"], &[]),
            ("0.5", &["0.50", "0.500."], &["0.501", "0.50.1", "v0.50", "0.05"]),
            ("$2.5 or 1.5s", &["$2.50 or 1.50 s"], &[]),
            ("3.1", &[], &["3.10"]),
            ("node-1h", &[], &["node-1 h"]),
        ],
    );
    assert_rows(EXACT, &[("10", &["10,5%", "1/10"], &[]), ("10s", &[], &["10 s"]), ("0.5", &[], &["0.50"])]);
}

#[test]
fn prose_is_read_as_a_page_and_as_its_source() {
    let shown = &["[45](http://x) days", "<b>45</b> days", "45&nbsp;days", "45&#32;days", "> > for 45\n> > days"];
    assert_rows(EXACT, &[("45 days", &[], shown), ("2", &["1. a\n2. b"], &[])]);
    assert_rows(
        PROSE,
        &[
            ("45 days", shown, &["<td>45</td> <td>days</td>", "45 > days", "4<br>5 days"]),
            ("wiki.example", &["[here](https://wiki.example/a)"], &[]),
            ("<b>", &["use <b>"], &[]),
            ("2", &["2. That is the limit.", "1. Open it\n2. Wait 2 days"], &["1. Open it\n2. Wait 7 days"]),
            ("1", &[], &["**1.** Open it\n\n**2.** Wait"]),
            ("2. Wait", &["1. Open it\n2. Wait"], &[]),
        ],
    );
}

#[test]
fn struck_out_words_are_found_but_do_not_stand() {
    let pattern = Pattern::words("45 days").unwrap();
    for (text, stands) in [
        ("~~45 days~~ 30 days", false),
        ("<del>for **45** days</del> 30 days", false),
        ("~~30 days~~ 45 days ~~or 60~~", true),
        ("~~45 days~~, no, 45 days", true),
        ("~45 days~", true),
        ("~~~\n45 days\n~~~", true),
    ] {
        assert!(pattern.find(text, Case::Ignore).is_some(), "{text}");
        assert_eq!(pattern.find_standing(text).is_some(), stands, "{text}");
    }
}

#[test]
fn a_range_is_one_of_the_text_as_written() {
    assert_eq!(found("Zürich", "“in” **ZU\u{308}RICH**", Case::Ignore), Some("ZU\u{308}RICH"));
    assert_eq!(found("Zürich", "in ZÜRICH", Case::Respect), None);
    assert_eq!(found("1500 rows", "— `1,500` rows…", Case::Ignore), Some("1,500` rows"));
}

#[test]
fn an_expression_sees_what_is_written_and_in_prose_also_what_is_read() {
    let all = |regex: &str, text: &'static str, case| {
        let pattern = Pattern::deserialize(json!({ "regex": regex })).unwrap();
        pattern.find_all(text, case).map(|range| &text[range]).collect_vec()
    };
    let text = "**45**\u{a0}days, not 14 days";
    assert_eq!(all(r"\d+ days", text, Case::Ignore), ["45**\u{a0}days", "14 days"]);
    assert_eq!(all(r"\d+ days", text, Case::Respect), ["14 days"]);
    assert_eq!(all(r"\*\*\d+", text, Case::Ignore), ["**45"]);
}

#[test]
fn a_long_text_of_near_misses_is_searched_to_its_end() {
    for piece in
        ["5-", "55,", "*5x ", "_", "`", "\\", "\u{301}", "5.", "[a](", "<b ", "&a", "> ", "1/5 ", "4. a\n5. b\n"]
    {
        assert_eq!(found("5", &format!("{}0", piece.repeat(50_000)), Case::Ignore), None, "{piece}");
    }
}

const AWKWARD: &str = "[abv150 \n/%<>&;()\\[\\]*_`\\\\,.:'$’–—é５ﬁ東\u{301}\u{200b}\u{a0}-]";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 300, ..ProptestConfig::default() })]

    #[test]
    fn matches_are_ordered_ranges_of_the_text(words in awkward(1..3), text in awkward(0..40)) {
        let patterns = [Pattern::words(&words).ok(), Pattern::deserialize(json!({ "regex": r"\w*" })).ok()];
        for (pattern, &case) in patterns.iter().flatten().cartesian_product(BOTH) {
            let ranges = pattern.find_all(&text, case).collect_vec();
            prop_assert!(ranges.iter().all(|range| text.get(range.clone()).is_some()));
            prop_assert!(ranges.iter().tuple_windows().all(|(first, next)| first.end <= next.start));
        }
    }

    #[test]
    fn words_are_found_in_themselves(words in awkward(1..12)) {
        if let Ok(pattern) = Pattern::words(&words) {
            prop_assert!(BOTH.iter().all(|&case| pattern.find(&words, case).is_some()));
        }
    }

    #[test]
    fn emphasis_hides_no_word(words in prop::collection::vec(("[a-z]{1,4}([-_][a-z0-9]{1,3})?", r"|\*|\*\*|_|__|`"), 1..5)) {
        let marked = words.iter().map(|(word, mark)| format!("{mark}{word}{mark}")).join(" ");
        let plain = words.iter().map(|(word, _)| word).join(" ");
        prop_assert!(found(&plain, &marked, Case::Ignore).is_some());
    }

    #[test]
    fn a_number_is_found_only_in_an_equal_one(number in -2_000_000..2_000_000_i32, cut in 0..8_usize) {
        let digits = number.unsigned_abs().to_string();
        let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",");
        let text = format!("It is {}{groups}.", if number < 0 { "−" } else { "" });
        let written = number.to_string();
        let (head, tail) = written.split_at(cut.min(written.len()));
        for piece in [head, tail].into_iter().filter(|piece| !["", "-"].contains(piece)) {
            prop_assert_eq!(found(piece, &text, Case::Ignore).is_some(), piece == written);
        }
    }
}

fn awkward(length: Range<usize>) -> impl Strategy<Value = String> {
    prop::collection::vec(AWKWARD, length).prop_map(|characters| characters.concat())
}
