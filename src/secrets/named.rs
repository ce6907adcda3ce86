//! Secrets found by their name, as in `DEPLOY_TOKEN=...`. The vaguer the name, the more the value must look like a key.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Match, Regex};

const MAX_NAME: usize = 64;
const MAX_ROW: usize = 200;
const MAX_VALUE: usize = 4096;

/// A backslash that belongs to the value, unlike one that escapes a quote or a line break.
const BACKSLASH: &str = r#"\\+[^\\"'nrt\s]"#;

/// A word that names a secret, up to where a value would begin.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?i-u)(?:secret|token|pass|pw|key|credential|bearer)[a-z0-9_]{0,24}(?:(?:\\*["']?|[`*]+)[ \t]*[:=|](?:\*\* )?[ \t]*| is | )"#,
    )
    .unwrap()
});

static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = format!(r#"\\*"(?:[^"\\\n]|{BACKSLASH})+|'(?:[^"'\\\n]|{BACKSLASH})+"#);
    Regex::new(&format!(r#"^(?:{quoted}|`?(?:[^\s"'`\\;]|{BACKSLASH})+)"#)).unwrap()
});

/// Endings that mark a name as a secret's. Letter case and separators are ignored.
const SECRET_NAMES: &[&str] = &[
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "signingkey",
    "encryptionkey",
    "masterkey",
    "accountkey",
    "keybase",
];
const PASSWORD_NAMES: &[&str] = &["password", "passwd", "passphrase"];

/// Words that are not masked after `password:`, since forms, schemas and reports put them there.
const ABOUT_PASSWORDS: &[&str] =
    &["string", "required", "optional", "password", "changed", "expired", "invalid", "unchanged"];

pub fn secrets(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut scanned = 0;
    NAME.find_iter(text).filter_map(move |found| {
        if found.start() < scanned {
            return None;
        }
        let (name, value) = (Name::around(text, found)?, NamedValue::at(text, found.end())?);
        if !name.hides(&value) {
            return None;
        }
        scanned = value.start + value.text.len();
        Some(value.start..scanned)
    })
}

#[derive(Clone, Copy, PartialEq)]
enum NameKind {
    Password,
    Secret,
    /// The value decides, since the name cannot tell `SORT_KEY` from `STRIPE_KEY`.
    Doubtful,
}

impl NameKind {
    /// The words up to the name's end count too, as in "the API key".
    fn of(name: &str, words: &[u8]) -> Self {
        let is_short_for_password = ["_PASS", "_PWD", "_PW"].iter().any(|ending| name.ends_with(ending));
        if ends_in(words, PASSWORD_NAMES) || is_short_for_password || name.eq_ignore_ascii_case("pw") {
            Self::Password
        } else if ends_in(words, SECRET_NAMES) {
            Self::Secret
        } else {
            Self::Doubtful
        }
    }
}

fn ends_in(words: &[u8], endings: &[&str]) -> bool {
    let letters = || words.iter().rev().filter(|byte| !b"_- ".contains(byte)).map(u8::to_ascii_lowercase);
    endings.iter().any(|ending| letters().take(ending.len()).eq(ending.bytes().rev()))
}

/// Whether a variable's whole value is a secret. Absent if its name does not say.
pub fn is_secret_setting(name: &str, value: &str) -> Option<bool> {
    let is_computed = value.starts_with("${")
        || value.starts_with("$(")
        || value.starts_with('$') && !value.contains(char::is_lowercase);
    let fewest_bytes = match NameKind::of(name, name.as_bytes()) {
        _ if is_computed => return None,
        NameKind::Doubtful => return None,
        NameKind::Password => 4,
        NameKind::Secret => 8,
    };
    Some(value.len() >= fewest_bytes && !is_path(value) && !is_switch(value))
}

fn is_path(value: &str) -> bool {
    ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || value.starts_with('/') && !value.contains(char::is_uppercase)
}

fn is_switch(value: &str) -> bool {
    ["true", "false", "null", "none"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

struct Name<'a> {
    text: &'a str,
    separator: &'a str,
    kind: NameKind,
}

impl<'a> Name<'a> {
    fn around(text: &'a str, found: Match<'a>) -> Option<Self> {
        let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let end = found.start() + found.as_str().bytes().take_while(in_word).count();
        let before = &text.as_bytes()[end.saturating_sub(MAX_NAME)..end];
        let mut start = end - before.iter().rev().take_while(|&byte| in_word(byte) || *byte == b'-').count();
        if text[..start].ends_with('\\') && text[start..].starts_with(['n', 'r', 't']) {
            start += 1;
        }
        let (name, separator) = (&text[start..end], &text[end..found.end()]);

        let name = Self { text: name, separator, kind: NameKind::of(name, before) };
        // A bar follows a name in a row of a table, and also in a pipeline.
        let row = text[text.floor_char_boundary(start.saturating_sub(MAX_ROW))..start].rsplit(['\n', '"']).next()?;
        let is_in_a_row = row.rsplit("\\n").next()?.trim_start().starts_with('|');
        let may_be_secret =
            name.kind != NameKind::Doubtful || !name.text.contains(char::is_lowercase) && separator != " ";
        ((may_be_secret || ends_in(before, &["bearer"])) && (is_in_a_row || !separator.contains('|'))).then_some(name)
    }

    fn is_variable(&self) -> bool {
        self.separator == "=" && !self.text.contains(char::is_lowercase)
    }

    fn hides(&self, value: &NamedValue<'_>) -> bool {
        let text = value.text;
        let json_number = self.separator.contains('"') && !value.quoted;
        let code = !value.quoted && text.contains(['(', '[']) && !self.is_variable();
        let amount = self.kind == NameKind::Secret && text.len() < 8 && text.bytes().all(|byte| byte.is_ascii_digit());
        if text.len() < 4 || is_reference(text) || json_number || code || amount {
            return false;
        }
        let assigned = self.separator.contains([':', '=', '|']) || self.text.starts_with("--");
        let plausible = text.len() >= 6 && is_mixed(text) || value.quoted && text.len() >= 8 && !text.contains(' ');
        let lone_word = value.stands_alone && text.len() >= 6 && !text.contains('.');
        match self.kind {
            NameKind::Password | NameKind::Secret if self.is_variable() || assigned && plausible => true,
            NameKind::Password if assigned => lone_word && !ABOUT_PASSWORDS.contains(&&*text.to_lowercase()),
            NameKind::Password if self.separator == " is " => plausible,
            _ => text.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| run.len() >= 12 && is_mixed(run)),
        }
    }
}

pub fn is_mixed(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit()) && text.contains(char::is_alphabetic)
}

struct NamedValue<'a> {
    start: usize,
    text: &'a str,
    quoted: bool,
    /// Whether a quote or the line's end follows, and so not the rest of a sentence.
    stands_alone: bool,
}

impl<'a> NamedValue<'a> {
    fn at(text: &'a str, place: usize) -> Option<Self> {
        let written = VALUE.find(&text[place..text.floor_char_boundary(place + MAX_VALUE)])?.as_str();
        let in_quotes = written.trim_start_matches('\\').strip_prefix(['"', '\'']);
        let rest = in_quotes.unwrap_or_else(|| written.trim_start_matches('`'));
        let start = place + written.len() - rest.len();
        let value = in_quotes.unwrap_or_else(|| bare_value(rest));
        let stands_alone =
            matches!(text.as_bytes().get(start + value.len()), None | Some(b'\n' | b'\\' | b'"' | b'\''));
        Some(Self { start, text: value, quoted: in_quotes.is_some(), stands_alone })
    }
}

/// An unquoted value, without the query parameters or the punctuation that follow it.
fn bare_value(value: &str) -> &str {
    let next_parameter = value.find('&').filter(|&at| value[at..].contains('=') || value[at..].starts_with("&&"));
    value[..next_parameter.unwrap_or(value.len())].trim_end_matches([',', '.', ')', '}', ']', '\\'])
}

/// Whether a value only stands for a secret, or says where to find it.
pub fn is_reference(value: &str) -> bool {
    let variable_name = value.contains('_') && value.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    let after_dollar = value.strip_prefix('$').and_then(|rest| rest.chars().next());
    variable_name
        || after_dollar.is_some_and(|c| c.is_ascii_alphabetic() || matches!(c, '{' | '(' | '_'))
        || value.starts_with(['<', '{', '[', '*', '~', '=', ',', ':', '}', ']', ' ', '…'])
        || ["...", "placeholder"].iter().any(|prefix| value.starts_with(prefix))
        || is_path(value)
        || value.contains("://")
        || is_switch(value)
}
