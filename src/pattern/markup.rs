//! The marks of Markdown that a reader passes over: emphasis, code marks and escapes.
//!
//! This is stricter than a Markdown parser, which would find emphasis in `2*3*4`, and none in an indented line.

use std::ops::Range;

use super::edges::in_word;

/// A run of this many backticks opens a block, which goes on past the end of its line.
const FENCE: usize = 3;

/// The marks that a pattern uses as characters, as `*.log` and `__init__` do. They stay in the text that it searches.
#[derive(Clone, Copy, Debug, Default)]
pub struct Literal {
    stars: bool,
    underscores: bool,
    backticks: bool,
}

impl Literal {
    pub fn in_pattern(pattern: &str) -> Self {
        let words = || pattern.split(|c: char| !(c.is_alphanumeric() || "*_/".contains(c)));
        let is_glob = |word: &str| word.replace("**", "").contains('*') || word.contains('*') && word.contains('/');
        Self {
            stars: words().any(is_glob) || pattern.matches("**").count() % 2 == 1,
            underscores: words().any(|word| word.starts_with('_') || word.ends_with('_')),
            backticks: pattern.contains("```") || pattern.matches('`').count() % 2 == 1,
        }
    }
}

/// Where the marks are, in order.
pub fn marks(text: &str, literal: Literal) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut marks = Vec::new();
    // The places of the marks of emphasis that are open, and the length of the run that opened code.
    let (mut stars, mut underscores, mut code) = (Vec::new(), Vec::new(), None);
    let mut end = 0;
    while let Some(skipped) = bytes[end..].iter().position(|byte| matches!(byte, b'*' | b'_' | b'`' | b'\\' | b'\n')) {
        let (start, mark) = (end + skipped, bytes[end + skipped]);
        let length = if mark == b'\\' { 1 } else { bytes[start..].iter().take_while(|&&byte| byte == mark).count() };
        end = start + length;
        let (before, after) = (text[..start].chars().next_back(), text[end..].chars().next());
        match mark {
            b'\n' => {
                code = code.filter(|&opened| opened >= FENCE);
                if length > 1 || after == Some('\r') {
                    stars.clear();
                    underscores.clear();
                }
            }
            b'`' => {
                code = if code == Some(length) { None } else { code.or(Some(length)) };
                // Between two words a mark stays, because it is all that keeps them apart.
                if !(literal.backticks || before.is_some_and(in_word) && after.is_some_and(in_word)) {
                    marks.push(start..end);
                }
            }
            _ if code.is_some() => {}
            b'\\' if after.is_some_and(|c| c.is_ascii_punctuation()) => {
                marks.push(start..end);
                end += 1;
            }
            b'*' if !literal.stars => emphasis(start..end, [before, after], &mut stars, &mut marks),
            b'_' if !literal.underscores => emphasis(start..end, [before, after], &mut underscores, &mut marks),
            _ => {}
        }
    }
    marks.sort_by_key(|mark| mark.start);
    marks
}

/// Emphasis opens at the start of a word and closes at the end of one. A mark with no partner is a character.
fn emphasis(
    run: Range<usize>,
    [before, after]: [Option<char>; 2],
    open: &mut Vec<usize>,
    marks: &mut Vec<Range<usize>>,
) {
    let hugs = |inner: Option<char>, outer: Option<char>| {
        inner.is_some_and(|c| !c.is_whitespace()) && !outer.is_some_and(in_word)
    };
    if hugs(before, after) && !open.is_empty() {
        let openers = open.drain(open.len().saturating_sub(run.len())..);
        marks.extend(openers.zip(run).flat_map(<[usize; 2]>::from).map(|place| place..place + 1));
    } else if hugs(after, before) {
        open.extend(run);
    }
}
