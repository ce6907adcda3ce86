//! Recognises a full context window by what a refusal says, since few servers have a code for it.

use std::sync::LazyLock;

use regex::RegexSet;

use crate::text;

/// What the model is given to read, as a quantity.
const SIZE: &str = concat!(
    r"context|n ctx|tokens\b|token (count|limit)|length of the (messages|prompt|input)",
    r"|(prompt|inputs?|conversation|history|messages|sequence|seq|model)( is| was| are)? (too |len\b|length|size|exceed|longer)"
);
/// That there is too much of it.
const EXCESS: &str = concat!(
    r"exceed|too (long|large|big|many)|(long|larg|bigg|great)er than|more than|less than|not enough",
    r"|overflow|maximum|limit|\bfull\b|\bfit\b|reduce|at most|out of|<=| > "
);
/// Limits that pass with time are told in the same words.
const PASSING: &str = r"\brate\b|\bper (sec|min|hour|day)|quota|deadline|time(d )?out|\bwait\b|\blater\b|memory";
/// So is a limit on the reply, which is the request's setting and not the conversation's size.
const REPLY: &str = r"(max|output|completion|new|budget) tokens";
const CONVERSATION: &str = r"context|prompt|input";

pub fn is_told_by(refusal: &str) -> bool {
    static SIGNS: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new([SIZE, EXCESS, PASSING, REPLY, CONVERSATION]).expect("valid patterns"));
    // Only the start is read, because a server may go on to quote the request.
    let found = SIGNS.matches(&text::excerpt(refusal, 400).to_lowercase().replace('_', " "));
    let [size, excess, passing, reply, conversation] = std::array::from_fn(|sign| found.matched(sign));
    size && excess && !passing && (conversation || !reply)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_window_is_told_from_other_limits() {
        for refusal in [
            "prompt is too long: 9 tokens > 8",
            "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
            "The model is loaded with context length of only 8192 tokens, which is not enough.",
            "Input is too long for requested model.",
            "`inputs` tokens + `max_new_tokens` must be <= 4096",
            "Please reduce the length of the messages or completion.",
            "Range of input length should be at most 30720",
            "The input token count (9) exceeds the maximum number of tokens allowed (8).",
            "too many tokens: size limit exceeded",
            "model_context_window_exceeded",
        ] {
            assert!(is_told_by(refusal), "{refusal}");
        }
        for refusal in [
            "context deadline exceeded",
            "Too many tokens, please wait before trying again.",
            "Limit of 6000 tokens per minute exceeded",
            "max_tokens is too large: 16000. This model supports at most 4096 completion tokens",
            "Invalid 'input[3].call_id': string too long.",
            "cannot allocate the context: out of memory",
            "too many requests",
        ] {
            assert!(!is_told_by(refusal), "{refusal}");
        }
    }
}
