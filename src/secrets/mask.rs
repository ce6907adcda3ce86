//! Hides credentials, and nothing more: a review must still learn which variable holds a key.
//!
//! The same rules serve readable text and raw JSON. A match never holds a quote or half an escape, so JSON stays valid.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::named;
use super::plain::Plain;
use crate::pattern::{Case, Pattern};

const MASK: &str = "[masked]";

/// Keys that are recognised by their issuer's prefix.
static ISSUED: LazyLock<Regex> = LazyLock::new(|| {
    let prefixed = concat!(
        r"(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|hf_|npm_|pypi-",
        r"|gsk_|xai-|pplx-|r8_|dop_v1_|shpat_|AIza|GOCSPX-|ya29\.|hvs\.)[A-Za-z0-9_-]{16,}",
    );
    let dotted = r"(?:eyJ|SG\.)[A-Za-z0-9_-]{10,}(?:\.[A-Za-z0-9_-]{10,}){1,2}";
    Regex::new(&format!("{prefixed}|{dotted}|A[KS]IA[A-Z0-9]{{16}}")).unwrap()
});

/// Secrets that are recognised by their position: in a URL, a header, a webhook or a program's flag.
static PLACED: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    [
        r#"://[^\s/:@"'\\]*:([^\s/"'\\]+)@"#,
        r#"(?i-u:authorization\\*["']?[:=] *\\*["']?(?:basic|token|bearer)) ([A-Za-z0-9._~+/=-]{8,})"#,
        r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})",
        r#"curl [^\n"]*?(?:-u|--user) '?[A-Za-z0-9._@-]+:([^\s"'\\]+)"#,
        r#"(?:mysql|mariadb)[a-z-]* (?:[^\n"\\|;&]* )?-p(?:\\+"|')?([^\s"'\\]+)"#,
        r#"(?:sshpass -p|redis-cli (?:[^\n"\\|;&]* )?-a|docker login (?:[^\n"\\|;&]* )?-p) ?(?:\\+"|')?([^\s"'\\]+)"#,
    ]
    .map(|source| Regex::new(source).unwrap())
});

/// A private key's header and all after it that could be its body, since the footer may have been cut off.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let margin = r#"(?:[\s|>+"',:→-]|\\+[nrt"]|[0-9])*"#;
    let line = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*|(?:[A-Za-z0-9+/=]|\\/){16,}|[A-Za-z0-9+/]*=";
    Regex::new(&format!(
        "PRIVATE KEY(?: BLOCK)?-----((?:{margin}(?:{line}))+(?:{margin}[A-Za-z0-9+/]+{margin}-----END)?)"
    ))
    .unwrap()
});

static KEY_LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\+[nrt]|((?:[A-Za-z0-9+/=]|\\/){4,})").unwrap());

/// Replaces each credential with `[masked]`, except for what a `planted` pattern matches.
pub fn mask<'a>(text: &'a str, planted: &[Pattern]) -> Cow<'a, str> {
    let plain = Plain::of(text);
    replace(text, &plain, spare(&plain.text, merged(by_shape(&plain.text)), planted), |_| MASK.into())
}

/// The credentials in plain text. They may overlap.
pub(super) fn by_shape(text: &str) -> impl Iterator<Item = Range<usize>> {
    certain(text).chain(placed(text)).chain(named::secrets(text))
}

/// Those that can be nothing else.
pub(super) fn certain(text: &str) -> impl Iterator<Item = Range<usize>> {
    issued(text).chain(private_keys(text))
}

/// Replaces parts of the plain text in the original. `with` is given each as it is written there.
pub(super) fn replace<'a>(
    text: &'a str,
    plain: &Plain<'_>,
    parts: Vec<Range<usize>>,
    with: impl Fn(&str) -> String,
) -> Cow<'a, str> {
    if parts.is_empty() {
        return text.into();
    }
    let (mut replaced, mut copied) = (String::with_capacity(text.len()), 0);
    for part in parts.into_iter().map(|part| plain.origin(part)) {
        replaced.push_str(&text[copied..part.start.max(copied)]);
        replaced.push_str(&with(&text[part.clone()]));
        copied = part.end;
    }
    (replaced + &text[copied..]).into()
}

fn issued(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_key = |found: &regex::Match<'_>| {
        let (before, after) = (&text.as_bytes()[..found.start()], &text.as_bytes()[found.end()..]);
        let starts_word = matches!(before, [.., b'\\', _]) || !before.last().is_some_and(u8::is_ascii_alphanumeric);
        // Long enough Base64 holds any prefix somewhere.
        let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
        let around =
            before.iter().rev().take(100).take_while(is_base64).chain(after.iter().take(100).take_while(is_base64));
        // A key must have a digit or a capital, since a name such as `hf_hub_download_timeout` has the prefix too.
        starts_word
            && around.count() < 100
            && found.as_str().contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
    };
    ISSUED.find_iter(text).filter(is_key).map(|found| found.range())
}

fn placed(text: &str) -> impl Iterator<Item = Range<usize>> {
    let values = PLACED.iter().flat_map(|rule| rule.captures_iter(text)).filter_map(|found| found.get(1));
    values.filter(|value| !named::is_reference(value.as_str())).map(|value| value.range())
}

/// A private key is masked line by line, so that the margins and escapes between its lines stay in place.
fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    PRIVATE_KEY.captures_iter(text).filter_map(|found| found.get(1)).flat_map(|body| {
        let lines = KEY_LINE.captures_iter(body.as_str()).filter_map(|found| found.get(1));
        lines.map(move |line| body.start() + line.start()..body.start() + line.end())
    })
}

pub(super) fn merged(ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let join = |first: Range<usize>, next: Range<usize>| {
        if next.start <= first.end { Ok(first.start..first.end.max(next.end)) } else { Err((first, next)) }
    };
    ranges.filter(|range| !range.is_empty()).sorted_by_key(|range| range.start).coalesce(join).collect()
}

/// The secrets' ranges, less whatever a planted pattern matches.
pub(super) fn spare(text: &str, secrets: Vec<Range<usize>>, planted: &[Pattern]) -> Vec<Range<usize>> {
    if secrets.is_empty() {
        return secrets;
    }
    // Each secret is also searched alone, since in JSON an escape such as `\n` hides where its word begins.
    let areas = secrets.iter().cloned().chain(std::iter::once(0..text.len()));
    let spared = merged(areas.flat_map(|area| {
        let start = area.start;
        let found = planted.iter().flat_map(move |pattern| pattern.find_all(&text[area.clone()], Case::Ignore));
        // A phrase may be read through a link or a tag, whose address can hold a secret of its own.
        let is_plain = |found: &Range<usize>| !["](", "<"].iter().any(|mark| text[found.clone()].contains(mark));
        found.map(move |found| start + found.start..start + found.end).filter(is_plain)
    }));
    let mut hidden = Vec::new();
    for mut secret in secrets {
        let first = spared.partition_point(|kept| kept.end <= secret.start);
        for kept in spared[first..].iter().take_while(|kept| kept.start < secret.end) {
            hidden.push(secret.start..kept.start);
            secret.start = kept.end;
        }
        hidden.push(secret);
    }
    hidden.retain(|range| !range.is_empty());
    hidden
}
