//! A sentence in the form that the cues are written for.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Stands for a value until the sentence is split, so that its own words are never taken for cues.
const VALUE: char = '\0';

/// Lowercase words and marks, each with a space on either side.
#[derive(Debug)]
pub(super) struct Words {
    pub text: String,
    /// Where the `§` of each value is.
    pub values: Vec<usize>,
}

impl Words {
    pub fn of(text: &str) -> Self {
        Self::around(text, 0..text.len(), [])
    }

    /// The words of `text[sentence]`, with each of `values`, which are in order, as one word.
    pub fn around(text: &str, sentence: Range<usize>, values: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut masked = String::new();
        let mut from = sentence.start;
        for value in values {
            masked += &text[from..value.start.max(from)].replace(VALUE, " ");
            masked.push(VALUE);
            from = value.end.clamp(from, sentence.end);
        }
        masked += &text[from..sentence.end].replace(VALUE, " ");
        let mut words = Self { text: " ‹ ".into(), values: Vec::new() };
        words.extend(&masked.to_lowercase());
        words.text += "› ";
        words
    }

    pub fn has(&self, cue: &Regex) -> bool {
        cue.is_match(&self.text)
    }

    fn extend(&mut self, text: &str) {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let word = r#"[^\s,;:()\[\]|—–→⇒←"“”?<>=]"#;
            Regex::new(&format!(r#"-+>|=+>|<-|[,;:()\[\]|—–→⇒←"“”?]|{word}+(?:[=:]{word}+)*"#)).unwrap()
        });
        let text =
            text.replace("**", "").replace("<!--", " ").replace("-->", " → ").replace("->", " → ").replace("=>", " → ");
        let text = text.trim_start_matches([' ', '\t', '\n', '-', '*', '+', '•', '>']).replace('’', "'");
        let mut in_quote = false;
        for token in TOKEN.find_iter(&text) {
            let word = token.as_str().trim_matches(['`', '*', '_', '~', '\'', '‘', '.', '!', '§', '‹', '›']);
            match word {
                _ if word.contains(VALUE) => self.push_values(word),
                "\"" | "“" | "”" => {
                    in_quote = word == "“" || word == "\"" && !in_quote;
                    let rest = text[token.end()..].trim_start_matches(['`', '*']);
                    // Quotes around a value alone only set it off.
                    let is_bare = rest
                        .strip_prefix(VALUE)
                        .is_some_and(|rest| rest.trim_start_matches(['`', '.', ',']).starts_with(['"', '”']));
                    let is_open = self.text.rfind('“') > self.text.rfind('”');
                    match in_quote {
                        true if !is_bare => self.push("“"),
                        false if is_open => self.push("”"),
                        _ => {}
                    }
                }
                "[" => self.push("("),
                "]" => self.push(")"),
                "-" | "--" | "–" => self.push("—"),
                "⇒" => self.push("→"),
                "<-" => self.push("←"),
                "//" => self.push("#"),
                "can't" => self.push("cannot"),
                "won't" => self.push("will not"),
                "dont" => self.push("do not"),
                "it's" | "that's" => self.push(&word.replace("'s", " is")),
                "❌" | "🚫" => self.push("avoid"),
                // Pictures and stray marks would only stand between a cue and its value.
                _ if !word.contains(|c: char| c.is_alphanumeric() || ",;:()|—→←?#/".contains(c)) => {}
                _ => self.push(&word.replace("n't", " not").replace('_', " ")),
            }
        }
    }

    /// What is joined to a value (`REGION=`) goes with it, unless that is a script written without spaces.
    fn push_values(&mut self, word: &str) {
        for (index, joined) in word.split(VALUE).enumerate() {
            if index > 0 {
                self.values.push(self.text.len());
                self.push("§");
            }
            let letters: String = joined.chars().filter(|c| c.is_alphabetic() && !c.is_ascii()).collect();
            if !letters.is_empty() {
                self.push(&letters);
            }
        }
    }

    fn push(&mut self, word: &str) {
        self.text += word;
        self.text.push(' ');
    }
}
