//! Reasoning that a server with no parser for it leaves in a reply. A check would take it for the answer.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

/// Code is matched too, so that a tag which it quotes is passed over.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(?:\w+:)?(?:think|thinking|thought|reasoning)";
    let opening = format!(
        r"<{name}>|\[THINK\]|◁think▷|<\|(?:begin_of_thought|START_THINKING)\|>|<\|channel\|>analysis|<\|channel>thought"
    );
    let closing = format!(
        r"</{name}>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|END_THINKING)\|>|<\|channel\|>final<\|message\|>|<channel\|>|assistantfinal"
    );
    let quoted = format!(r"```\w*\n[^`]*?(?:{opening})[^`]*```|`[^`\n]+`");
    Regex::new(&format!(r"(?i)(?<quoted>{quoted})|(?<opening>{opening})|{closing}")).unwrap()
});

/// The text outside any reasoning. A closing tag needs no opening one, since a template may put that in the prompt.
pub fn without_reasoning(text: &str) -> String {
    let mut tags = TAG.captures_iter(text).filter(|tag| tag.name("quoted").is_none()).peekable();
    // A tag in a reply that is JSON as a whole is inside one of its strings.
    if tags.peek().is_none() || serde_json::from_str::<IgnoredAny>(text).is_ok() {
        return text.to_owned();
    }
    let (mut answer, mut from, mut opened_at) = (String::new(), 0, None);
    for tag in tags {
        let found = tag.get_match();
        if tag.name("opening").is_some() {
            opened_at.get_or_insert(found.start());
            continue;
        }
        match opened_at.take() {
            Some(start) => answer.push_str(&text[from..start]),
            // Between two spaces, a lone closing tag is only a word.
            None if from == 0 && !(text[..found.start()].ends_with(' ') && text[found.end()..].starts_with(' ')) => {}
            None => continue,
        }
        from = found.end();
    }
    // Reasoning that was cut off has no closing tag. A lone tag in the middle of a line is only a word.
    let starts_a_line =
        |&start: &usize| text[from..start].rsplit('\n').next().is_some_and(|line| line.trim().is_empty());
    answer.push_str(&text[from..opened_at.filter(starts_a_line).unwrap_or(text.len())]);
    answer.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_goes_however_its_tags_arrive() {
        for text in [
            "<think>east?</think>\nWest.",
            "east?\n</think>\n\nWest.",
            "<THINKING>east?</THINKING>West.<think>or east?</think>",
            "<think><think>east?</think>West.",
            "West.\n<think>or east",
            "Run `make east`</think>West.",
            "<|channel>thought\neast?<channel|>West.",
            "<|START_THINKING|>east?<|END_THINKING|>West.",
            "analysiseast?assistantfinalWest.",
            "[THINK]east?[/THINK]West.",
            "<seed:think>east?</seed:think>West.",
            "<|channel|>analysis<|message|>east?<|end|><|start|>assistant<|channel|>final<|message|>West.",
        ] {
            assert_eq!(without_reasoning(text), "West.", "{text}");
        }
        assert_eq!(without_reasoning("<think>east, and then"), "");
    }

    #[test]
    fn an_answer_about_tags_stays_whole() {
        for text in [
            "Strip `</think>` first.",
            "Drop all up to </think> first.",
            "```xml\n<reasoning>a</reasoning>\n```",
            "It starts with <think> and goes on.",
            r#"{"note": "drop </think>"}"#,
        ] {
            assert_eq!(without_reasoning(text), text);
        }
    }
}
