//! Clipping and escaping, so that text of any length and content can be embedded in the page.

use serde::Serialize;

use crate::text::{clip, printable};

/// No text is clipped to less than this, because it would say nothing.
const LEAST_BYTES: usize = 200;

/// Clips the longest texts, all to one length, until together they take about `allowance` bytes.
pub fn share_out<'a>(allowance: usize, texts: impl Iterator<Item = &'a mut String>) {
    let mut texts: Vec<_> = texts.collect();
    texts.sort_by_key(|text| text.len());
    let (mut left, count) = (allowance, texts.len());
    for (done, text) in texts.into_iter().enumerate() {
        let limit = (left / (count - done)).max(LEAST_BYTES);
        left = left.saturating_sub(text.len().min(limit));
        *text = printable(&clip(text, limit)).into_owned();
    }
}

/// Keeps the first `most` items, and says how many went.
pub fn keep<T>(items: &mut Vec<T>, most: usize) -> usize {
    items.drain(most.min(items.len())..).count()
}

/// JSON that cannot end the `<script>` that holds it.
pub fn inert_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the page's data has string keys").replace('<', "\\u003c")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_texts_stay_whole_and_long_ones_share_the_rest() {
        let mut texts = ["a".repeat(9_000), "b".repeat(400), "é".repeat(50_000)];
        share_out(2_400, texts.iter_mut());
        let kept = |text: &String| text.lines().filter(|line| !line.starts_with('[')).map(str::len).sum::<usize>();
        assert_eq!(texts.each_ref().map(kept), [1_000, 400, 1_000]);
    }
}
