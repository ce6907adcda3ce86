//! What a page shows otherwise than it is written: links, HTML, block quotes, numbered lists and struck-out text.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

use super::edges::in_word;

/// All of each link but its label, in order. Brackets that follow a word are an index, as in `calls[0](x)`.
pub fn link_marks(text: &str) -> Vec<Range<usize>> {
    static LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[[^\[\]]+\]\([^()\n]*\)").unwrap());
    let links = LINK.find_iter(text).filter(|link| !text[..link.start()].ends_with(in_word));
    let marks = links.flat_map(|link| {
        let label = link.as_str().find(']').expect("a link has one");
        [link.start()..link.start() + 1, link.start() + label..link.end()]
    });
    marks.collect()
}

/// Each entity, inline tag and mark of a block quote, with what it shows. Other tags stay, as they keep words apart.
pub fn shown(text: &str) -> Vec<(Range<usize>, String)> {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let tag = r"</?(?:a|b|i|u|em|strong|code|kbd|mark|span|ins|br)(?: [^<>]*|/)?>";
        Regex::new(&format!(r"&#?[0-9a-zA-Z]+;|{tag}|(?m:^)(?: *>)+")).unwrap()
    });
    let text_of = |event: Event<'_>| if let Event::Text(text) = event { Some(text.into_string()) } else { None };
    let shown = |mark: &str| match mark.as_bytes() {
        [b'&', ..] => Parser::new(mark).filter_map(text_of).collect(),
        [b'<', b'b', b'r', ..] => "\n".to_owned(),
        _ => String::new(),
    };
    MARK.find_iter(text).map(|mark| (mark.range(), shown(mark.as_str()))).collect()
}

/// The numbers of a list's items, in order. It takes two in sequence, since `2. That is the limit.` is an answer.
pub fn item_numbers(text: &str) -> Vec<Range<usize>> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^[ \t>#*]*([0-9]{1,3})[.)]\** ").unwrap());
    let (mut latest, mut numbers) = (HashMap::<i32, Range<usize>>::new(), Vec::new());
    for digits in ITEM.captures_iter(text).filter_map(|item| item.get(1)) {
        let number: i32 = digits.as_str().parse().expect("three digits fit");
        if let Some(previous) = latest.get(&(number - 1)) {
            numbers.extend([previous.clone(), digits.range()]);
        }
        latest.insert(number, digits.range());
    }
    numbers.into_iter().sorted_by_key(|number| number.start).collect()
}

/// What is struck out, in order and without its marks. One tilde strikes nothing, since it means "about" or a home.
pub fn struck_out(text: &str) -> Vec<Range<usize>> {
    if !text.contains("~~") && !text.contains("</") {
        return Vec::new();
    }
    let mut opened = None;
    let spans = Parser::new_ext(text, Options::ENABLE_STRIKETHROUGH).into_offset_iter();
    let spans = spans.filter_map(|(event, span)| match (event, &text[span.clone()]) {
        (Event::Start(Tag::Strikethrough), written) if written.starts_with("~~") => Some(span.start + 2..span.end - 2),
        (Event::InlineHtml(_), "<s>" | "<del>" | "<strike>") => {
            opened = Some(span.end);
            None
        }
        (Event::InlineHtml(_), "</s>" | "</del>" | "</strike>") => Some(opened.take()?..span.start),
        _ => None,
    });
    let mut spans = spans.sorted_by_key(|span| span.start).collect_vec();
    spans.dedup_by(|inner, outer| inner.end <= outer.end);
    spans
}

/// Whether a range lies inside one of the spans, which are in order.
pub fn is_within(spans: &[Range<usize>], range: &Range<usize>) -> bool {
    spans[..spans.partition_point(|span| span.start <= range.start)].last().is_some_and(|span| range.end <= span.end)
}
