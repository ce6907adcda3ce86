//! Notices a Chat Completions server that dropped part of a prompt and answered anyway.
//!
//! The only trace is a token count that is too low. Some servers make their counts up, so a low one
//! is not enough: it must also look like a full context window, or have lagged as the conversation grew.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;

use serde_json::Value;

use super::wire::chat;

const SMALLEST_WINDOW: u64 = 256;
/// The smallest context window that a server has by default.
const USUAL_WINDOW: u64 = 2048;

/// The token counts of the prompts that one piece of work has sent.
#[derive(Default)]
pub struct PromptSizes {
    hasher: RandomState,
    counts: Mutex<HashMap<u64, u64>>,
}

impl PromptSizes {
    /// Records that `messages` were counted as `tokens`, and says whether some must have been left out.
    pub fn was_cut(&self, messages: &[Value], tokens: u64) -> bool {
        let least = least_tokens(messages);
        let lost_turns = self.record(messages, tokens).is_some_and(|(before, added)| {
            let fell = tokens < before && least > USUAL_WINDOW / 2;
            let lagged = tokens != before && tokens < before.saturating_add(least_tokens(added));
            fell || lagged && before > USUAL_WINDOW && least > SMALLEST_WINDOW
        });
        lost_turns || tokens < least && fills_a_window(tokens)
    }

    /// Saves the count, and returns this conversation's count one tool call ago with the messages added since.
    /// Counts are not compared across a user's turn, because chat templates then drop earlier reasoning.
    fn record<'a>(&self, messages: &'a [Value], tokens: u64) -> Option<(u64, &'a [Value])> {
        let mut counts = self.counts.lock().unwrap();
        counts.insert(self.hasher.hash_one(messages), tokens);
        let (earlier, added) = messages.split_at(messages.iter().rposition(|message| message["role"] != "tool")?);
        if added[0]["role"] == "assistant" { Some((*counts.get(&self.hasher.hash_one(earlier))?, added)) } else { None }
    }
}

/// Whether a cut prompt could have this count. Servers cut to the window or half of it; small ones are powers of two.
fn fills_a_window(tokens: u64) -> bool {
    tokens > USUAL_WINDOW
        || [SMALLEST_WINDOW, 512, 1024, USUAL_WINDOW].iter().any(|&window| tokens.abs_diff(window) <= 5)
}

/// A lower bound on these messages' tokens under any tokenizer. The model's own turns are left out,
/// since a template may drop the reasoning in them.
fn least_tokens(messages: &[Value]) -> u64 {
    let texts = messages.iter().filter(|message| message["role"] != "assistant").flat_map(chat::texts);
    let word_tokens = |word: &str| 1 + word.chars().filter(|c| c.is_alphanumeric()).count() as u64 / 12;
    texts.flat_map(str::split_whitespace).map(word_tokens).sum::<u64>() * 4 / 5
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn message(role: &str, words: usize) -> Value {
        json!({ "role": role, "content": "word ".repeat(words) })
    }

    #[test]
    fn a_long_prompt_counted_as_one_window_was_cut() {
        for (tokens, cut) in [(4096, true), (2050, true), (512, true), (20_000, false), (26_000, false)] {
            assert_eq!(PromptSizes::default().was_cut(&[message("system", 20_000)], tokens), cut, "{tokens}");
        }
    }

    #[test]
    fn a_made_up_count_raises_no_alarm() {
        let messages = [message("system", 20_000), message("assistant", 5), message("tool", 5000)];
        for tokens in [0, 10, 100, 250, 500, 1000, 1300, 2000] {
            let sizes = PromptSizes::default();
            assert!(!sizes.was_cut(&messages[..1], tokens) && !sizes.was_cut(&messages, tokens), "{tokens}");
        }
    }

    #[test]
    fn a_count_must_grow_by_the_new_tool_output_and_may_fall_only_after_a_users_turn() {
        for (role, words, tokens, cut) in [
            ("tool", 1000, 3700, true),
            ("tool", 1000, 4520, false),
            ("tool", 500, 3400, true),
            ("user", 500, 3400, false),
        ] {
            let messages = [message("user", 2500), message("assistant", 5), message(role, words)];
            let sizes = PromptSizes::default();
            assert!(!sizes.was_cut(&messages[..1], 3500));
            assert_eq!(sizes.was_cut(&messages, tokens), cut, "{role} {tokens}");
        }
    }
}
