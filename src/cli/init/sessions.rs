//! A project's latest sessions, and the prompts in them that might make tasks.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use indexmap::IndexMap;

use crate::notes::store_sessions;
use crate::text::excerpt;
use crate::transcript::{Session, load_sessions};

/// Few sessions are copied by default, because every round pays for a review of them all.
pub const DEFAULT_COUNT: usize = 10;
const MOST_SUGGESTIONS: usize = 5;
const LONGEST_SUGGESTION: usize = 160;
/// A word this long with a digit in it may be a secret that masking does not know.
const SECRET_LENGTH: usize = 16;

pub fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|about| about.modified()).ok()
}

/// The last `count` sessions in the files, oldest first, and the error of each file that was tried and held none.
pub fn latest(mut files: Vec<PathBuf>, count: usize) -> (Vec<Session>, Vec<String>) {
    files.sort_by_cached_key(|file| Reverse((modified(file), file.clone())));
    let (mut sessions, mut errors) = (Vec::new(), Vec::new());
    for file in &files {
        match load_sessions(file, &[]) {
            Ok(found) => sessions.extend(found),
            Err(error) => errors.push(format!("{error:#}")),
        }
        if sessions.len() >= count {
            break;
        }
    }
    sessions.truncate(count);
    sessions.reverse();
    (sessions, errors)
}

/// The sessions inside a dreaming-brain store. Their ids are not used, because they are unsafe as file names.
pub fn captured(store: &Path) -> anyhow::Result<Vec<Session>> {
    let kept = store_sessions(store)?.unwrap_or_default();
    Ok(kept.iter().map(|(_, text)| Session::from_text("captured", text, &[])).collect())
}

/// What the user asked, with how often: most often first, then what opened a session, then the latest.
pub fn suggestions(sessions: &[Session]) -> Vec<(String, usize)> {
    let mut asked = IndexMap::<String, (String, usize, bool)>::new();
    for session in sessions.iter().rev() {
        let prompts = session.text.lines().filter_map(|line| line.strip_prefix("User: "));
        for (turn, prompt) in prompts.enumerate().filter(|(_, prompt)| could_be_a_task(prompt)) {
            let gist = prompt.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
            let (_, times, opens) = asked.entry(gist).or_insert((excerpt(prompt, LONGEST_SUGGESTION), 0, false));
            *times += 1;
            *opens |= turn == 0;
        }
    }
    asked.sort_by_key(|_, &(_, times, opens)| Reverse((times, opens)));
    asked.into_values().take(MOST_SUGGESTIONS).map(|(prompt, times, _)| (prompt, times)).collect()
}

/// A prompt that may hold a secret is never suggested, because git does not ignore suite.toml.
fn could_be_a_task(prompt: &str) -> bool {
    const SHORTEST: usize = 12;
    let looks_secret = |word: &str| {
        word.contains("[masked]") || word.len() >= SECRET_LENGTH && word.contains(|c: char| c.is_ascii_digit())
    };
    prompt.len() >= SHORTEST && !prompt.split_whitespace().any(looks_secret)
}
