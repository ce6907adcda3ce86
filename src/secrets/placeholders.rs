//! A workspace's files of settings, with a placeholder for each key.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use dreamcheck_sandbox::Digest;
use itertools::{Itertools, chain};
use regex::Regex;

use super::is_env_file;
use super::mask::{by_shape, merged};
use super::named::{is_mixed, is_secret_setting};

/// A variable and its value: in either kind of quotes, or up to a comment.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#""((?:[^"\\]|\\.)*)"|'([^']*)'|([^\r\n]*?)(?:[ \t]+#.*)?[ \t\r]*$"#;
    Regex::new(&format!(r"(?m)^[ \t#]*(?:export )?[ \t]*([A-Za-z_][A-Za-z0-9_.-]*)[ \t]*=[ \t]*(?:{value})")).unwrap()
});
/// What is long enough to be a key whatever it is called, after what could show that it is a digest.
static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(sha\d+[:-])?[A-Za-z0-9_-]{20,}").unwrap());
/// A token in the place of a URL's user, or a password with a slash in it.
static IN_URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"://([^\s/:@]{16,})(?::[^\s/@]*)?@|://[^\s/:@]*:(\d*[^\s/@\d$][^\s@]*/[^\s@]*)@").unwrap()
});

/// The last words of names whose values look random and are public.
const PUBLIC: &[&str] =
    &["ID", "SHA", "COMMIT", "REV", "REVISION", "VERSION", "DIGEST", "ADDRESS", "HOST", "PATH", "DIR"];
const TEMPLATES: &[&str] = &["example", "sample", "template", "dist"];

/// A key that a file of settings holds.
pub struct Setting {
    /// The variable that is set to it. Absent in git's files.
    pub name: Option<String>,
    pub place: Range<usize>,
}

/// Whether a file of a workspace is one in which people keep keys.
pub fn holds_settings(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_variables = is_env_file(&name) || name == ".envrc" || name.ends_with(".env");
    is_variables && !name.split('.').any(|part| TEMPLATES.contains(&part)) || is_gits(path)
}

fn is_gits(path: &Path) -> bool {
    let is_in_history = path.iter().any(|part| part == ".git");
    path.ends_with(".gitmodules")
        || is_in_history && ["config", "config.worktree", "FETCH_HEAD"].iter().any(|name| path.ends_with(name))
}

/// The keys in such a file, in order.
pub fn keys_in(path: &Path, text: &str) -> Vec<Setting> {
    let assignments = ASSIGNMENT.captures_iter(text).filter(|_| !is_gits(path));
    let settings =
        assignments.filter_map(|found| Some((found.get(1)?.as_str(), found.iter().skip(2).flatten().next()?)));
    let settings: Vec<_> = settings.collect();
    let setting_at = |place: usize| settings[..settings.partition_point(|(_, value)| value.start() <= place)].last();

    let is_public = |name: &str| PUBLIC.contains(&&*name.rsplit('_').next().unwrap_or_default().to_uppercase());
    let by_value = settings.iter().flat_map(|&(name, value)| match is_secret_setting(name, value.as_str()) {
        Some(true) => vec![value.range()],
        None if !is_public(name) => {
            let words = LONG_WORD.captures_iter(value.as_str()).filter(|word| word.get(1).is_none());
            let keys = words.map(|word| word.get_match()).filter(|word| looks_random(word.as_str()));
            keys.map(|key| value.start() + key.start()..value.start() + key.end()).collect()
        }
        _ => Vec::new(),
    });
    let is_plain = |place: usize| {
        setting_at(place)
            .is_some_and(|(name, value)| place < value.end() && is_secret_setting(name, value.as_str()) == Some(false))
    };
    let in_urls = IN_URL
        .captures_iter(text)
        .filter_map(|found| found.get(1).filter(|user| is_mixed(user.as_str())).or(found.get(2)));
    let shaped = by_shape(text).filter(|found| !is_plain(found.start));
    let places = merged(chain!(by_value, shaped, in_urls.map(|found| found.range())));
    let named =
        |place: Range<usize>| Setting { name: setting_at(place.start).map(|&(name, _)| name.to_owned()), place };
    places.into_iter().map(named).collect()
}

/// Random text changes often between digits, capitals and small letters, and a name seldom. Shorter hex and UUIDs are ids.
fn looks_random(word: &str) -> bool {
    let is_id =
        word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') && (word.len() < 32 || word.contains('-'));
    let changes = word.bytes().filter(u8::is_ascii_alphanumeric).tuple_windows().filter(|(one, next)| {
        one.is_ascii_digit() != next.is_ascii_digit() || one.is_ascii_lowercase() && next.is_ascii_uppercase()
    });
    let is_too_long_for_a_name = word.split(['-', '_']).any(|part| part.len() >= 32 && is_mixed(part));
    !is_id && (changes.count() * 4 > word.len() || is_too_long_for_a_name)
}

/// Equal keys get equal placeholders, and a long one keeps its length and alphabet, since programs check those.
pub fn placeholder(key: &str) -> String {
    let (body, tag) = (key.trim_end_matches('='), format!("{:06x}", Digest::of([key]).seed() & 0xff_ffff));
    let is_hex = body.len() >= 16 && body.bytes().all(|digit| digit.is_ascii_hexdigit());
    let start = if is_hex { "" } else { "placeholder" };
    format!("{start}{tag:0>width$}{}", &key[body.len()..], width = body.len().saturating_sub(start.len()))
}
