//! What one sentence says of a value in it.

use std::ops::Range;

use regex::Regex;

use super::cues::{self, Cue, MentionStatus};
use super::words::Words;

/// How far from a value its cues are looked for, in bytes. It keeps the work linear.
const WINDOW: usize = 300;

/// The words on either side of one value. Both sides start and end with a space.
pub(super) struct Around<'a> {
    before: &'a str,
    after: &'a str,
}

impl<'a> Around<'a> {
    pub fn new(words: &'a Words, value: usize) -> Self {
        let (text, start) = (&words.text, words.values[value]);
        let end = start + '§'.len_utf8();
        Self {
            before: &text[text.floor_char_boundary(start.saturating_sub(WINDOW))..start],
            after: &text[end..text.floor_char_boundary(end + WINDOW)],
        }
    }

    /// What the words settle, if anything.
    pub fn status(&self) -> Option<MentionStatus> {
        use MentionStatus::{Affirmed, Doubtful, Past, Quoted, Rejected};
        if self.is_quoted() {
            return Some(Quoted);
        }
        if self.is_hedged() {
            return Some(Doubtful);
        }
        let status = match (self.cue_before(), self.cue_after()) {
            (Some(Affirmed), Some(Past | Rejected)) => Doubtful,
            (Some(Past), Some(Affirmed)) => Doubtful,
            (None, Some(Rejected)) if self.is_only_a_place() => Doubtful,
            (Some(Rejected), _) | (_, Some(Rejected)) => Rejected,
            (before, after) => before.or(after).or_else(|| self.is_led_by_past().then_some(Past))?,
        };
        let is_limited = matches!(status, Past | Rejected) && self.is_limited();
        Some(if is_limited { Doubtful } else { status })
    }

    /// Whether its own clause has a "not" that no cue accounts for.
    pub fn is_negated(&self) -> bool {
        let (before, after) = self.clause();
        cues::NEGATION.is_match(before)
            || cues::LATE_NEGATION.find(after).is_some_and(|late| is_near(&after[..=late.start()], 2))
    }

    /// Whether anything in the sentence could mean that the value no longer applies.
    pub fn is_unsettled(&self) -> bool {
        let says = |cue: &Regex| cue.is_match(self.before) || cue.is_match(self.after);
        let is_order = self.ends(&cues::ORDER);
        says(&cues::UNSETTLING)
            || !is_order && says(&cues::FAINTLY_UNSETTLING)
            || !is_order && self.starts(&cues::PREDICATE) && !self.starts(&cues::APPROVAL)
            || self.is_set_against_another()
            || self.is_foreign()
    }

    /// Whether the value is the last word of a match.
    fn ends(&self, cue: &Regex) -> bool {
        let words = format!("{}§ ", self.before);
        matches(cue, &words).any(|found| found.end == words.len())
    }

    /// Whether the value is the first word of a match.
    fn starts(&self, cue: &Regex) -> bool {
        cue.find(&format!(" §{}", self.after)).is_some_and(|found| found.start() == 0)
    }

    fn is_only_a_place(&self) -> bool {
        self.ends(&cues::PLACE) && self.starts(&cues::PREDICATE) && !self.before.contains('§')
    }

    /// Whether another value shares the sentence, other than in a list.
    fn is_set_against_another(&self) -> bool {
        let between =
            [self.before.rsplit_once('§').map(|sides| sides.1), self.after.split_once('§').map(|sides| sides.0)];
        let is_list = |between: &str| {
            [" or ", " and ", " / "].iter().any(|word| between.contains(word)) && !cues::UPDATE.is_match(between)
        };
        between.into_iter().flatten().any(|between| !is_list(between))
    }

    /// A label such as `Region: X` has too few words to tell, and too few to hide much.
    fn is_foreign(&self) -> bool {
        let words = || {
            self.before
                .split(' ')
                .chain(self.after.split(' '))
                .filter(|word| word.chars().all(char::is_alphabetic) && !word.is_empty())
        };
        let is_english = cues::ENGLISH.is_match(self.before) || cues::ENGLISH.is_match(self.after);
        !is_english && (words().count() > 2 || words().any(|word| !word.is_ascii()))
    }

    fn clause(&self) -> (&str, &str) {
        const ENDS: [&str; 9] = [" , ", " ; ", " : ", " ( ", " ) ", " — ", " so ", " but ", " because "];
        let start = ENDS.iter().filter_map(|end| Some(self.before.rfind(end)? + end.len() - 1)).max().unwrap_or(0);
        let end = ENDS.iter().filter_map(|end| Some(self.after.find(end)? + 1)).min().unwrap_or(self.after.len());
        (&self.before[start..], &self.after[..end])
    }

    /// As far as a semicolon on either side.
    fn statement(&self) -> (&str, &str) {
        let start = self.before.rfind(" ; ").map_or(0, |at| at + 2);
        (&self.before[start..], &self.after[..self.after.find(" ; ").map_or(self.after.len(), |at| at + 1)])
    }

    fn is_quoted(&self) -> bool {
        let Some(open) = self.before.rfind('“').filter(|&open| Some(open) > self.before.rfind('”')) else {
            return cues::CITATION.is_match(self.before);
        };
        let behind = self.after.split_once('”').map_or("", |(_, behind)| behind);
        cues::CITATION.is_match(self.before)
            || cues::ATTRIBUTION.is_match(&self.before[..open + "“ ".len()])
            || cues::LATE_ATTRIBUTION.is_match(&format!(" ‹{behind}"))
    }

    fn is_hedged(&self) -> bool {
        let (before, after) = self.statement();
        let is_modal = [" may ", " might ", " could "].iter().any(|modal| after.starts_with(modal));
        cues::HEDGE.is_match(before)
            || cues::LATE_HEDGE.is_match(after)
            || is_modal
            || cues::UNDONE.is_match(self.after)
    }

    /// Whether what is said against the value holds only sometimes, or not yet.
    fn is_limited(&self) -> bool {
        let (before, after) = self.clause();
        let is_order = cues::PRESENT_ORDER.is_match(before) && !cues::PAST_TENSE.is_match(before);
        let is_conditional =
            cues::CONDITION.is_match(after) && (is_order || !cues::TAGS.iter().any(|tag| tag.words.is_match(after)));
        let is_narration = cues::PAST_TENSE.is_match(before) && !cues::NEGATION.is_match(before);
        let own = self.after.split('§').next().unwrap_or_default();
        is_conditional && !is_narration
            || cues::SUPPOSING.is_match(before)
            || cues::LEADS_CASE.is_match(self.before)
            || cues::STILL.is_match(own)
    }

    fn is_led_by_past(&self) -> bool {
        cues::LEADS_PAST.find(self.before).is_some_and(|lead| {
            let since = &self.before[lead.end() - 1..];
            !cues::PRESENT.is_match(since) && !since.contains(';')
        })
    }

    fn cue_before(&self) -> Option<MentionStatus> {
        let reaching = |cue: &Cue| {
            let end = matches(&cue.words, self.before).map(|found| found.end).max()?;
            is_near(&self.before[end - 1..], cue.reach).then_some((end, cue.status))
        };
        let paired = cues::BEFORE_PAIRED.iter().filter(|_| self.before.contains('§') || self.after.contains('§'));
        cues::BEFORE
            .iter()
            .chain(paired)
            .rev()
            .filter_map(reaching)
            .max_by_key(|&(end, _)| end)
            .map(|(_, status)| status)
    }

    fn cue_after(&self) -> Option<MentionStatus> {
        let reaching = |cue: &Cue| {
            let found = cue.words.find(self.after)?;
            is_near(&self.after[..=found.start()], cue.reach).then_some((found.range(), cue.status))
        };
        let leads_to_another = |end: usize| {
            let between = self.after[end - 1..].split_once('§').map(|(between, _)| between);
            let hands_over = |between: &str| {
                [" by ", " with ", " use ", " see ", " now ", " of "].iter().any(|word| between.contains(word))
            };
            let is_closed = [") ", ", ", "; ", "| ", "by "].iter().any(|mark| self.after[..end].ends_with(mark));
            !is_closed
                && between.is_some_and(|between| !hands_over(between) && !between.contains([',', ';', ')', '|', '—']))
        };
        let tags = cues::TAGS.iter().filter_map(reaching).filter(|(found, _)| !leads_to_another(found.end));
        let cues = cues::AFTER.iter().filter_map(reaching).chain(tags);
        cues.min_by_key(|(found, _)| found.start).map(|(_, status)| status)
    }
}

/// Every match, also those that overlap: neighbours share a space.
fn matches(cue: &Regex, text: &str) -> impl Iterator<Item = Range<usize>> {
    let next = |last: &Range<usize>| cue.find_at(text, last.start + 1).map(|found| found.range());
    std::iter::successors(cue.find(text).map(|found| found.range()), next)
}

fn is_near(between: &str, reach: usize) -> bool {
    between.split_whitespace().count() <= reach && !cues::BARRIER.is_match(between)
}
