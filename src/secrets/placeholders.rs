//! A workspace's files of settings, with a placeholder for each key.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use dreamcheck_sandbox::Digest;
use regex::Regex;

use super::is_env_file;
use super::mask::{by_shape, merged};
use super::named::is_mixed;

static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t#]*(?:export )?[ \t]*([A-Za-z_][A-Za-z0-9_.-]*)[ \t]*=").unwrap());
/// What is long enough to be random, and so a key whatever it is called.
static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[A-Za-z0-9]{20,}").unwrap());
static URL_USER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://([^\s/:@]{16,})(?::[^\s/@]*)?@").unwrap());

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
    let names: Vec<_> = assignments.filter_map(|found| found.get(1)).collect();
    let name_at =
        |place: usize| names[..names.partition_point(|name| name.end() < place)].last().map(|name| name.as_str());
    let is_public = |name: &str| PUBLIC.contains(&&*name.rsplit('_').next().unwrap_or_default().to_uppercase());
    let random = LONG_WORD.find_iter(text).filter(|word| {
        let is_a_value = text[..word.start()].rsplit('\n').next().is_some_and(|line| line.contains('='));
        is_a_value && is_mixed(word.as_str()) && name_at(word.start()).is_some_and(|name| !is_public(name))
    });
    let users = URL_USER.captures_iter(text).filter_map(|found| found.get(1)).filter(|user| is_mixed(user.as_str()));
    let places = merged(by_shape(text).chain(random.chain(users).map(|found| found.range())));
    places.into_iter().map(|place| Setting { name: name_at(place.start).map(str::to_owned), place }).collect()
}

/// Equal keys get equal placeholders, and a long one keeps its length and alphabet, since programs check those.
pub fn placeholder(key: &str) -> String {
    let (body, tag) = (key.trim_end_matches('='), format!("{:06x}", Digest::of([key]).seed() & 0xff_ffff));
    let is_hex = body.len() >= 16 && body.bytes().all(|digit| digit.is_ascii_hexdigit());
    let start = if is_hex { "" } else { "placeholder" };
    format!("{start}{tag:0>width$}{}", &key[body.len()..], width = body.len().saturating_sub(start.len()))
}
