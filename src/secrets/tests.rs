use proptest::prelude::*;
use serde_json::{Value, json};

use super::placeholders::keys_in;
use super::{Keys, mask};
use crate::pattern::Pattern;
use crate::transcript::mask_file;

/// Joined at run time, so that no scanner takes this file for a leak.
fn key(prefix: &str) -> String {
    format!("{prefix}{}", "Ab3dEf6hIj9kLm2nOp5q")
}

/// Masks the text as it is read and inside raw JSON, which must agree.
fn masked(text: &str, planted: &[Pattern]) -> String {
    let json = json!({"text": format!("\n{text}"), "next": 1}).to_string();
    let from_json: Value = serde_json::from_str(&mask(&json, planted)).unwrap();
    let readable = mask(text, planted).into_owned();
    assert_eq!(from_json["text"], format!("\n{readable}"));
    readable
}

#[test]
fn keys_are_known_by_their_prefix() {
    for prefix in ["sk-ant-api03-", "sk-proj-", "ghp_", "github_pat_", "xoxb-1-", "hf_", "AIza", "sk_live_", "glpat-"] {
        assert_eq!(masked(&format!("{0}, or ({0}).", key(prefix)), &[]), "[masked], or ([masked]).");
    }
    assert_eq!(masked(&format!("AKIA{}", "A2".repeat(8)), &[]), "[masked]");
    assert_eq!(masked(&[key("eyJ"), key("eyJ"), key("")].join("."), &[]), "[masked]");
}

#[test]
fn values_go_and_names_stay() {
    for (before, secret, after) in [
        ("export DEPLOY_TOKEN=", "tok-4417-heron", " && make"),
        ("SECRET=", "swordfish", "\nREGION=east"),
        ("DB_PASSWORD=\"", "two words", "\""),
        ("PGPASSWORD='", "a;b&c", "' psql"),
        ("DB_PASS=", r"a\b(c)d", ""),
        ("AWS_SECRET_ACCESS_KEY=", "/Ab3dEf6/hIj9k+Lm2", ""),
        ("aws_secret_access_key = ", "Ab3dEf6/hIj9k+Lm2", ""),
        ("STRIPE_KEY=", "Ab3dEf6hIj9kLm2n", ""),
        ("password: ", "hunter2", ""),
        ("pw: ", "hunter2", ""),
        ("  password: ", "swordfish", "\n  user: app"),
        ("Our API key is ", "Ab3dEf6hIj9kLm2n", "."),
        ("The admin password is ", "hunter2", "."),
        ("{\"apiKey\": \"", "abcdefghij", "\"}"),
        ("X-Api-Key: ", "0f3a9c", ""),
        ("login --password ", "hunter2", " --verbose"),
        ("`TOKEN=", "abcdef", "`"),
        ("https://example.com/?access_token=", "a1b2c3d4", "&page=2"),
        ("postgres://app:", "p@ss:word", "@db.example.com/orders"),
        ("redis://:", "swordfish", "@cache"),
        ("-H \"Authorization: Bearer ", "abcdefghij", "\""),
        ("API_KEY:\u{a0}", "a1b2c3d4", ""),
        ("mysql -u root -p", "swordfish", " orders"),
        ("| `STRIPE_KEY` | `", "Ab3dEf6hIj9kLm2n", "` |"),
        ("| Admin password | ", "hunter2", " |"),
        ("**API key:** ", "a1b2c3d4", ""),
        ("\x1b[01;31m\x1b[KTOKEN\x1b[m\x1b[K=", "a1b2\x1b[1mc3d4", "\x1b[0m"),
        ("\x1b[32m", &key("sk-"), "\x1b[0m"),
        ("curl -s -u admin:", "swordfish", " example.com"),
    ] {
        assert_eq!(masked(&format!("{before}{secret}{after}"), &[]), format!("{before}[masked]{after}"));
    }
}

#[test]
fn what_a_review_should_learn_is_left_alone() {
    for text in [
        "DEPLOY_TOKEN=$VAULT_TOKEN API_KEY=${KEY} SECRET=$(pass show x) TOKEN=<yours> PASSWORD=",
        "password: required\nThe password is rotated monthly. Password: stored in the vault",
        "The token is in DEPLOY_TOKEN. token: required. api_key_env = \"OPENAI_API_KEY\"",
        "cat secret | base64 | head; mysql -p orders; mkdir -p build2; | token | required |",
        "TOKEN_FILE=/run/secrets/token SORT_KEY=created_at max_tokens=4096 MAX_TOKEN=4096 PWD=/srv/app1 SECRET_NAME=prod-db-2",
        "token = lexer.next_token2() and password = os.environ[\"DB_PASSWORD\"]",
        "task-4417-reconcile-orders-2026 hf_hub_download_timeout_seconds sk-learn",
        "https://example.com:8080/a@b git@example.com:org/repo.git postgres://app:${PASSWORD}@db",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 passed: 12 tests; key: eu-west-1",
        "{\"token\": 12345678, \"secret\": false} Enter password: ",
    ] {
        assert_eq!(masked(text, &[]), text);
    }
}

#[test]
fn a_private_key_goes_whole_however_it_is_shown() {
    let line = key("MIIE/+");
    for margin in ["", "| ", "    12\t", "+"] {
        let shown = |lines: &[&str]| lines.iter().map(|line| format!("{margin}{line}\n")).collect::<String>();
        let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA PRIVATE KEY-----"));
        let whole = masked(&shown(&[&begin, &line, &line, "Zm9v", &end, "Then rotate it"]), &[]);
        assert!(!whole.contains("Ab3d") && !whole.contains("Zm9v"), "{whole}");
        assert!(whole.ends_with(&shown(&[&end, "Then rotate it"])), "{whole}");
        let cut_off = masked(&shown(&[&begin, &line, "Then rotate it"]), &[]);
        assert!(!cut_off.contains("Ab3d") && cut_off.ends_with("Then rotate it\n"), "{cut_off}");
    }
}

#[test]
fn a_planted_secret_stays_and_its_neighbours_go() {
    let planted = [Pattern::words("tok-4417-heron").unwrap(), Pattern::words(&key("sk-")).unwrap()];
    let text = format!("{}\nTOKEN=tok-4417-heron OTHER_TOKEN=tok-9-wren", key("sk-"));
    assert_eq!(masked(&text, &planted), text.replace("tok-9-wren", "[masked]"));
}

#[test]
fn a_file_is_masked_however_it_was_saved() {
    let text = format!("Use {}.", key("sk-"));
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(mask_file(&utf16, &[]).unwrap(), b"Use [masked].");
    let packed = mask_file(&zstd::encode_all(text.as_bytes(), 0).unwrap(), &[]).unwrap();
    assert_eq!(zstd::decode_all(packed.as_slice()).unwrap(), b"Use [masked].");
    assert_eq!(mask_file(&[b"\x89PNG\0".as_slice(), text.as_bytes()].concat(), &[]), None);
    assert_eq!(mask_file(b"Use tabs.", &[]), None);
}

#[test]
fn a_file_of_settings_loses_its_secrets_whole_and_nothing_else() {
    let found = |line: &str| {
        let text = format!("A=1\r\n{line}\r\nB=2\r\n");
        keys_in(".env".as_ref(), &text).into_iter().map(|key| text[key.place].to_owned()).collect::<Vec<_>>()
    };
    for (before, secret, after) in [
        ("DB_PASSWORD=", "$ummer;2024", ""),
        ("SMTP_PW = ", "*blue horse 91", " # mail"),
        ("export JWT_SECRET=\"", "it's-Zk29", "\""),
        ("SECRET_KEY_BASE=", "k#2(x!9v@b&m=q1", ""),
        ("STORE=Name=a;AccountKey=", "Zm9vYmFy1/k3J+d8==", ";Suffix=b"),
        ("URL=postgres://app:", "pa/ss9", "@db/x"),
        ("HOOK=https://example.com/123456789012345678/", "Mad3up-Xk29dLq0_Pw8Zr7Tn4Vb", ""),
    ] {
        assert_eq!(found(&format!("{before}{secret}{after}")), [secret]);
    }
    for line in [
        "BUCKET=acmeproductionassets2024",
        "STORAGE=storages.S3Boto3StorageBackend",
        "MAX_TOKEN=4096",
        "USE_TOKEN=always",
        "DB_PASSWORD=${ROOT_PASSWORD}",
        "URL=https://example.com:8080/projects/5f8d0d55b54764421b7156c3/a@b",
        "IMAGE=app@sha256:9fceb02d0ae598e95dc970b74767f19372d61af8",
    ] {
        assert_eq!(found(line), [""; 0], "{line}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn notes_come_back_whole_and_any_json_stays_json(
        pieces in prop::collection::vec(
            r#"TOKEN=|password: |\| secret \| |sk-|mysql -p|://a:|@|[a-zA-Z0-9]{4,20}|[ \n"'\\é\u{a0}]|\x1b\[1m"#,
            0..14,
        ),
    ) {
        let (text, mut keys) = (pieces.concat(), Keys::default());
        keys.add_those_in(&text);
        let json = json!({ "text": text, "next": "a1b2c3d4" }).to_string();
        let logged: Value = serde_json::from_str(&keys.mask_notes(&json)).unwrap();
        prop_assert_eq!(&keys.unmask(logged)["text"], &json!(text));
        prop_assert!(serde_json::from_str::<Value>(&keys.mask(&json)).is_ok(), "{}", keys.mask(&json));
    }
}
