//! Checks the changes proposed from one excerpt, and applies those that hold up.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;

use super::reply::{Certainty, ProposedChange};
use crate::notes::Notes;
use crate::record::{Proposal, SnapshotContent};
use crate::review::excerpt::Excerpt;
use crate::review::quote;
use crate::review::writing::{appended, destination, written};

pub struct Batch<'a> {
    excerpt: Excerpt<'a>,
    /// The notes that the model saw. Every change refers to these, whatever the ones before it did.
    seen: Notes,
    edits: BTreeMap<String, FileEdits>,
    /// The page of notes that each applied change was proposed from, and the passage that it cites.
    used: Vec<(usize, String)>,
    reviewed: &'a mut SnapshotContent,
}

/// What is done to one file.
#[derive(Clone, Default)]
struct FileEdits {
    replacements: Vec<(Range<usize>, String)>,
    additions: Vec<String>,
}

impl<'a> Batch<'a> {
    pub fn new(excerpt: Excerpt<'a>, reviewed: &'a mut SnapshotContent) -> Self {
        Self { excerpt, seen: reviewed.notes.clone(), edits: BTreeMap::new(), used: Vec::new(), reviewed }
    }

    /// Each change comes with the number of the page of notes that the model was shown.
    pub fn apply(mut self, mut changes: Vec<(usize, ProposedChange)>) {
        // Replacements go first, because every page but the one with the outdated note offers the same fact as new.
        changes.sort_by_key(|(_, change)| stated(&change.old_note).is_none());
        changes.dedup();
        for (page, change) in changes {
            let mut proposal = Proposal {
                what: change.new_note.trim().to_owned(),
                path: change.file.clone(),
                replaces: stated(&change.old_note),
                scope: stated(&change.scope),
                recheck: stated(&change.recheck),
                sources: self.excerpt.cite(&change.session_quote).into_iter().collect(),
                rejected: None,
            };
            proposal.rejected = self.admit(change.status, page, &mut proposal).err();
            self.reviewed.proposals.push(proposal);
        }
    }

    fn admit(&mut self, status: Certainty, page: usize, proposal: &mut Proposal) -> Result<(), String> {
        let passage = proposal.sources.first().ok_or("its quote is not in the session")?.passage.clone();
        match status {
            Certainty::Confirmed => {}
            Certainty::OneOff => return Err("it held for one occasion only".into()),
            Certainty::Guess => return Err(self.leave_open("it is an untested guess", proposal)),
            Certainty::Conflict => return Err(self.leave_open("it conflicts with the notes", proposal)),
        }
        let edits = match proposal.replaces.clone() {
            Some(outdated) => self.replace(&outdated, proposal)?,
            None if self.used.iter().any(|(other, cited)| *other != page && *cited == passage) => {
                return Err("the same passage has already changed another part of the notes".into());
            }
            None => self.add(proposal)?,
        };
        let text = edits.applied_to(self.seen.get(&proposal.path).unwrap_or_default());
        self.reviewed.notes = written(&self.reviewed.notes, &proposal.path, text)?;
        self.edits.insert(proposal.path.clone(), edits);
        // The line with the new words is cited too, because a model often quotes only the request that began the job.
        let news = &quote::words(&proposal.what) - &quote::words(proposal.replaces.as_deref().unwrap_or_default());
        if news.is_disjoint(&quote::words(&passage)) {
            proposal.sources.extend(self.excerpt.cite_words(&news));
        }
        self.used.push((page, passage));
        Ok(())
    }

    fn add(&self, proposal: &mut Proposal) -> Result<FileEdits, String> {
        stated(&proposal.what).ok_or("it states no fact")?;
        proposal.path = destination(&self.seen, &proposal.path)?;
        let note = self.reviewed.notes.get(&proposal.path).unwrap_or_default();
        if says(note, &proposal.what) || says(note, &wording(proposal)) {
            return Err("the notes already say so".into());
        }
        let mut edits = self.edits.get(&proposal.path).cloned().unwrap_or_default();
        edits.additions.push(format!("- {}", wording(proposal)));
        Ok(edits)
    }

    fn replace(&mut self, outdated: &str, proposal: &mut Proposal) -> Result<FileEdits, String> {
        let (path, range) = locate(&self.seen, &proposal.path, outdated)?;
        let old = self.seen.get(&path).unwrap_or_default()[range.clone()].to_owned();
        let is_same = old.trim_end_matches('.') == bare(&proposal.what);
        (proposal.path, proposal.replaces) = (path, Some(old));
        if is_same {
            return Err("the notes already say so".into());
        }
        let mut edits = self.edits.get(&proposal.path).cloned().unwrap_or_default();
        if edits.replacements.iter().any(|(taken, _)| taken.start < range.end && range.start < taken.end) {
            return Err(self.leave_open("it conflicts with another change to the same note", proposal));
        }
        edits.replacements.push((range, wording(proposal)));
        Ok(edits)
    }

    fn leave_open(&mut self, reason: &str, proposal: &Proposal) -> String {
        let question = format!("Not applied, since {reason} ({}): {}", self.excerpt.name(), proposal.what);
        self.reviewed.open_questions.push(question);
        reason.to_owned()
    }
}

impl FileEdits {
    fn applied_to(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (range, new) in self.replacements.iter().sorted_by_key(|(range, _)| range.start).rev() {
            let line = quote::lines(&text, range.clone());
            let beside = [&text[line.start..range.start], &text[range.end..line.end]];
            // Removing all that a line says removes its bullet too.
            let empties_line = new.is_empty() && !beside.concat().contains(char::is_alphanumeric);
            let replaced = if empties_line { line.start..text.len().min(line.end + 1) } else { range.clone() };
            text.replace_range(replaced, new);
        }
        self.additions.iter().fold(text, |text, addition| appended(&text, addition))
    }
}

/// Whether the note has the fact as whole sentences, since "Never deploy to east" does not say "Deploy to east".
fn says(note: &str, fact: &str) -> bool {
    quote::find_all(note, fact).into_iter().any(|found| quote::holds(fact, &note[quote::sentences(note, found)]))
}

/// The one place where the notes hold `outdated`, looking first in the file that the model named.
fn locate(notes: &Notes, file: &str, outdated: &str) -> Result<(String, Range<usize>), String> {
    let places_in = |(path, text): (&str, &str)| -> Vec<_> {
        let place = |found: Range<usize>| {
            let sentences = quote::sentences(text, found);
            (quote::holds(outdated, &text[sentences.clone()]), path.to_owned(), sentences)
        };
        quote::find_all(text, outdated).into_iter().map(place).collect()
    };
    let mut places = notes.get(file).map(|text| places_in((file, text))).unwrap_or_default();
    if places.is_empty() {
        places = notes.files().flat_map(places_in).collect();
    }
    places.dedup();
    if places.iter().any(|(quoted_whole, ..)| *quoted_whole) {
        places.retain(|(quoted_whole, ..)| *quoted_whole);
    }
    match (places.pop(), places.len()) {
        (Some((_, path, range)), 0) => Ok((path, range)),
        (Some(_), others) => Err(format!("the text that it replaces stands in {} places", others + 1)),
        (None, _) => Err("the text that it replaces is not in the notes".into()),
    }
}

/// The fact as it goes into the note. Its source and the old value stay in the record, where they mislead no agent.
fn wording(proposal: &Proposal) -> String {
    let fact = proposal.what.trim_start_matches("- ");
    let remarks = [("scope", &proposal.scope), ("recheck", &proposal.recheck)]
        .into_iter()
        .filter_map(|(label, remark)| Some((label, remark.as_deref()?)))
        .filter(|(_, remark)| !quote::words(remark).is_subset(&quote::words(fact)))
        .map(|(label, remark)| format!("{label}: {}", bare(remark)))
        .join("; ");
    // The remarks go inside the sentence, so that whatever replaces the fact replaces them too.
    if fact.is_empty() || remarks.is_empty() { fact.to_owned() } else { format!("{} ({remarks}).", bare(fact)) }
}

fn bare(sentence: &str) -> &str {
    sentence.trim_start_matches("- ").trim_end_matches('.')
}

fn stated(field: &str) -> Option<String> {
    field.contains(char::is_alphanumeric).then(|| field.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::review::notes_of;
    use crate::transcript::Session;

    const RUNBOOK: &str = "# Jobs\n- Tag it first. Deploy with `./deploy north`.\n- Reindex next time.\n";

    fn change(old_note: &str, new_note: &str) -> ProposedChange {
        ProposedChange {
            session_quote: "we now deploy to east".into(),
            status: Certainty::Confirmed,
            file: "runbook.md".into(),
            old_note: old_note.into(),
            new_note: new_note.into(),
            scope: String::new(),
            recheck: String::new(),
        }
    }

    fn apply(changes: Vec<(usize, ProposedChange)>) -> SnapshotContent {
        let session = Session::from_text("monday", "Assistant: Hello.\nUser: We now deploy to east.\n", &[]);
        let mut reviewed = SnapshotContent::from(notes_of(&[("runbook.md", RUNBOOK)]));
        Batch::new(Excerpt::split(&session, 1000)[0], &mut reviewed).apply(changes);
        reviewed
    }

    #[test]
    fn changes_replace_remove_and_add_sentences() {
        let scoped =
            ProposedChange { scope: "Staging.".into(), ..change("./deploy north", "Deploy with `./deploy east`.") };
        let reviewed = apply(vec![(1, change("", "East is slow.")), (1, change("Reindex next time", "")), (1, scoped)]);
        assert_eq!(
            reviewed.notes.get("runbook.md").unwrap(),
            "# Jobs\n- Tag it first. Deploy with `./deploy east` (scope: Staging).\n- East is slow.\n"
        );
        assert_eq!(reviewed.proposals[1].replaces.as_deref(), Some("Deploy with `./deploy north`."));
        assert_eq!(reviewed.proposals[1].sources[0].line, 2);
    }

    #[test]
    fn a_change_that_does_not_hold_up_changes_nothing() {
        let east = || change("", "Deploy to east.");
        for (change, reason) in [
            (ProposedChange { session_quote: "we now deploy to west".into(), ..east() }, "not in the session"),
            (ProposedChange { status: Certainty::Guess, ..east() }, "untested guess"),
            (ProposedChange { status: Certainty::OneOff, ..east() }, "one occasion"),
            (ProposedChange { status: Certainty::Conflict, ..east() }, "conflicts"),
            (ProposedChange { file: "../outside.md".into(), ..east() }, "leaves the folder"),
            (ProposedChange { file: "deploy.sh".into(), ..east() }, "not a note"),
            (change("Deploy to the moon", "Deploy to east."), "not in the notes"),
            (change("", "Reindex next time."), "already say so"),
            (change("Tag it first", "Tag it first"), "already say so"),
            (change("", " "), "no fact"),
        ] {
            let reviewed = apply(vec![(1, change)]);
            assert_eq!(reviewed.notes.files().collect::<Vec<_>>(), [("runbook.md", RUNBOOK)]);
            let rejected = reviewed.proposals[0].rejected.as_deref().unwrap();
            assert!(rejected.contains(reason), "{rejected}");
        }
    }

    #[test]
    fn a_fact_that_is_only_part_of_a_sentence_is_new_and_is_added_once() {
        let scoped = || ProposedChange { scope: "Staging.".into(), ..change("", "Go east.") };
        let facts = [change("", "Never deploy to east."), scoped(), change("", "Deploy to east."), scoped()];
        assert_eq!(
            apply(facts.into_iter().map(|fact| (1, fact)).collect()).notes.get("runbook.md").unwrap(),
            format!("{RUNBOOK}- Never deploy to east.\n- Go east (scope: Staging).\n- Deploy to east.\n")
        );
    }

    #[test]
    fn a_quote_that_shows_nothing_new_is_joined_by_the_line_that_does() {
        let vague =
            ProposedChange { session_quote: "Hello".into(), ..change("deploy north", "Deploy with `./deploy east`.") };
        let lines: Vec<_> = apply(vec![(1, vague)]).proposals[0].sources.iter().map(|source| source.line).collect();
        assert_eq!(lines, [1, 2]);
    }

    #[test]
    fn a_second_change_to_one_sentence_is_flagged() {
        let reviewed = apply(vec![(1, change("deploy north", "Use east.")), (1, change("Deploy with", "Use west."))]);
        assert!(reviewed.notes.get("runbook.md").unwrap().contains("first. Use east.\n"));
        assert!(reviewed.open_questions[0].ends_with("Use west."));
    }

    #[test]
    fn a_fact_is_written_once_however_many_pages_the_notes_take() {
        let reviewed = apply(vec![(1, change("", "Deploys go east.")), (2, change("deploy north", "Use east."))]);
        assert_eq!(reviewed.notes.get("runbook.md").unwrap().matches("east").count(), 1);
    }
}
