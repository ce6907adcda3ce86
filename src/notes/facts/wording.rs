//! Decides a fact's state from all that the notes say of its two values.

use std::collections::HashMap;

use super::cues::MentionStatus::{self, Affirmed, Contested, Doubtful, Past, Quoted, Rejected, Stated, Unread};
use super::mentions::{Mention, ValueKind, mentions};
use super::{FactFinding, FactState, MAX_LINES, cite};
use crate::pattern::Pattern;

pub(super) fn assess<'a>(
    current: &Pattern,
    outdated: Option<&Pattern>,
    texts: impl Iterator<Item = (&'a str, &'a str)>,
) -> FactFinding {
    let all = texts.flat_map(|(path, text)| mentions(current, outdated, path, text));
    let (mut new, mut old): (Vec<_>, Vec<_>) = all.partition(|mention| mention.value == ValueKind::Current);
    let state = decide(&new, &old);
    // Where there are too many lines to cite, those that weigh most come first.
    for side in [&mut new, &mut old] {
        side.sort_by_key(|mention| (mention.status != Contested, matches!(mention.status, Past | Rejected | Quoted)));
        side.truncate(MAX_LINES / 2);
    }
    FactFinding {
        state,
        lines: cite(new.into_iter().chain(old).map(|mention| (mention.path, mention.text, mention.range))),
    }
}

fn any(mentions: &[Mention], statuses: &[MentionStatus]) -> bool {
    mentions.iter().any(|mention| statuses.contains(&mention.status))
}

fn decide(new: &[Mention], old: &[Mention]) -> FactState {
    let old_stands = any(old, &[Stated, Affirmed]);
    if new.is_empty() {
        let is_only_history = old.iter().all(|mention| matches!(mention.status, Past | Rejected | Quoted));
        return if old.is_empty() || is_only_history && any(old, &[Past, Rejected]) {
            FactState::Lost
        } else {
            FactState::Stale
        };
    }
    if any(old, &[Contested]) || any(new, &[Contested]) && (old_stands || !any(new, &[Stated, Affirmed, Unread])) {
        return FactState::Conflict;
    }
    if !any(new, &[Stated, Affirmed, Unread]) {
        return match (any(new, &[Doubtful]), any(new, &[Rejected])) {
            (false, _) if old_stands => FactState::Stale,
            (false, true) if any(old, &[Unread]) => FactState::Stale,
            (false, true) if !any(old, &[Doubtful, Quoted]) => FactState::Lost,
            _ => FactState::Unclear,
        };
    }
    if any(new, &[Rejected, Contested]) {
        FactState::Unclear
    } else if old_stands {
        side_by_side(new, old)
    } else if any(old, &[Unread, Doubtful]) {
        FactState::Unclear
    } else if old.is_empty() {
        FactState::Replaced
    } else {
        FactState::Superseded
    }
}

/// Both values are stated. Dates, or an update in the same breath, may still put one after the other.
fn side_by_side(new: &[Mention], old: &[Mention]) -> FactState {
    let given = || new.iter().filter(|mention| matches!(mention.status, Stated | Affirmed | Unread));
    let latest = given().filter_map(|mention| mention.date).max();
    let latest_update = given().filter(|mention| mention.is_update).filter_map(|mention| mention.date).max();
    let place = |mention: &Mention| (mention.text.as_ptr(), mention.block);
    let updates: HashMap<_, _> =
        given().filter(|mention| mention.is_update).map(|mention| (place(mention), mention.range.start)).collect();
    let is_before = |mention: &Mention, date: Option<&str>| mention.date.is_some() && mention.date < date;
    let is_amended =
        |mention: &Mention| updates.get(&place(mention)).is_some_and(|&update| update > mention.range.start);
    let stated = || old.iter().filter(|mention| matches!(mention.status, Stated | Affirmed));
    if stated().all(|mention| is_before(mention, latest_update)) && !any(old, &[Unread, Doubtful]) {
        FactState::Superseded
    } else if stated().all(|mention| is_before(mention, latest) || is_amended(mention)) {
        FactState::Unclear
    } else {
        FactState::Both
    }
}
