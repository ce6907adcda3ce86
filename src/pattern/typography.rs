//! Characters that differ only in how they are typeset.

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

pub const EN_DASH: char = '–';
const EM_DASH: char = '—';
/// Each of these matches the others. A reading keeps them apart, because only the hyphen joins words.
pub const STROKES: [char; 3] = ['-', EN_DASH, EM_DASH];
pub const ANY_STROKE: &str = "[-–—]";

/// Each character that has a plainer form, taken together with its accents, and that form.
pub fn plain_characters(text: &str) -> Vec<(Range<usize>, String)> {
    let mut replacements = Vec::new();
    if text.is_ascii() {
        return replacements;
    }
    let ends = text.char_indices().filter(|&(_, c)| !is_attached(c)).map(|(place, _)| place).chain([text.len()]);
    let (mut start, mut plain) = (0, String::new());
    for end in ends {
        let (range, written) = (start..end, &text[start..end]);
        start = end;
        if written.is_ascii() {
            continue;
        }
        plain.clear();
        written.chars().for_each(|c| push_plain(c, &mut plain));
        if is_nfc_quick(plain.chars()) != IsNormalized::Yes {
            plain = plain.nfc().collect();
        }
        if plain != written {
            replacements.push((range, plain.clone()));
        }
    }
    replacements
}

pub fn plain_spaces(text: &str) -> Vec<(Range<usize>, &'static str)> {
    if text.is_ascii() {
        return Vec::new();
    }
    let spaces = text.match_indices(|c: char| !c.is_ascii() && c.is_whitespace());
    spaces.map(|(place, space)| (place..place + space.len(), " ")).collect()
}

/// Whether it is part of the character before it: an accent, the rest of a Hangul syllable, or a kana's voicing.
fn is_attached(c: char) -> bool {
    !c.is_ascii() && (is_combining_mark(c) || matches!(c, '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}'))
}

fn push_plain(c: char, plain: &mut String) {
    match c {
        // These have no width: the soft hyphen, joiners, marks of direction, variation selectors and the byte order mark.
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' => {}
        '\u{2060}'..='\u{2069}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' => {}
        '‘' | '’' | '‚' | '‛' | 'ʼ' | '′' | '‹' | '›' => plain.push('\''),
        '“' | '”' | '„' | '‟' | '″' | '«' | '»' => plain.push('"'),
        // Hyphens, the figure dash and minus signs.
        '\u{2010}'..='\u{2012}' | '\u{2043}' | '\u{2212}' | '\u{2d7}' | '\u{fe63}' => plain.push('-'),
        '\u{2015}' | '\u{fe58}' => plain.push(EM_DASH),
        // Of the compatibility forms only these are taken, since others change the meaning: 5² is not 52.
        '…' | 'µ' | 'ﬀ'..='ﬆ' | '\u{ff01}'..='\u{ffee}' => decompose_compatible(c, |part| plain.push(part)),
        _ => plain.push(c),
    }
}
