//! The changes to the notes that most likely harmed a task, going by shared words. Only `explain` can show it.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;

use super::{Comparison, Report, TaskHarm};
use crate::record::Trial;
use crate::review::SourcedChange;
use crate::transcript::Event;

/// What a word counts for if the two trials differ by it, and if the prompt has it.
const WEIGHT_OF_ACTIONS: usize = 5000;
const WEIGHT_OF_PROMPT: usize = 1000;

pub struct Suspects<'a> {
    /// The trial in which the harm shows most.
    pub trial: &'a Trial,
    /// The likeliest of the changes to its notes, with any that tie, and how many there are in all.
    pub changes: Vec<SourcedChange>,
    pub total: usize,
}

impl Report {
    pub fn suspects(&self, comparison: &Comparison, harm: &TaskHarm) -> Result<Option<Suspects<'_>>> {
        let loss = |&(arm, against): &(&Trial, &Trial)| {
            let [arm, against] = [arm, against].map(|trial| trial.measured(harm.measure, comparison.cost_unit));
            arm.zip(against).map_or(0.0, |(arm, against)| harm.measure.merit(against) - harm.measure.merit(arm))
        };
        let pairs =
            self.appendix.pairs(comparison, self.rounds).filter(|(trial, _)| trial.key.task_name() == harm.name);
        let Some((trial, against)) = pairs.min_by(|one, other| loss(other).total_cmp(&loss(one))) else {
            return Ok(None);
        };

        let task = self.appendix.header().tasks.iter().find(|task| task.full_name() == harm.name);
        let asked = words(&task.iter().flat_map(|task| &task.prompts).chain([&harm.name]).join(" "));
        let [now, before] = [actions(trial)?, actions(against)?];
        let all = self.appendix.account_of(trial, against)?.changes;
        let sides = |change: &SourcedChange| [&change.added, &change.removed].map(|text| words(text));
        // A word says less, the more changes have it.
        let spread = all.iter().map(sides).flat_map(|[added, removed]| &added | &removed).counts();
        let likelihood = |change: &SourcedChange| {
            let [added, removed] = sides(change);
            let learnt = added.difference(&removed).filter(|word| now.contains(*word) && !before.contains(*word));
            let lost = removed.difference(&added).filter(|word| before.contains(*word) && !now.contains(*word));
            let acted_on = learnt.chain(lost).map(|word| (word, WEIGHT_OF_ACTIONS));
            let named = added.union(&removed).filter(|word| asked.contains(*word)).map(|word| (word, WEIGHT_OF_PROMPT));
            acted_on.chain(named).map(|(word, weight)| weight / spread[word]).sum::<usize>()
        };
        let total = all.len();
        Ok(Some(Suspects { trial, changes: all.into_iter().max_set_by_key(likelihood), total }))
    }
}

/// The words of what the agent said and did, and not of what it was shown.
fn actions(trial: &Trial) -> Result<HashSet<String>> {
    let Some(evidence) = trial.evidence.load()? else { return Ok(HashSet::new()) };
    let steps =
        evidence.transcript.into_iter().flat_map(|transcript| transcript.events).filter_map(|event| match event {
            Event::Assistant(text) => Some(text),
            Event::Tool(tool) => Some(tool.arguments()),
            _ => None,
        });
    Ok(words(&steps.chain(evidence.answer).join(" ")))
}

/// Each word, and each run of two or three, since a command is known by the order of its words.
fn words(text: &str) -> HashSet<String> {
    let text = text.to_lowercase();
    let words =
        text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).filter(|word| word.len() > 1).collect_vec();
    (1..=3).flat_map(|length| words.windows(length)).map(|run| run.join(" ")).collect()
}
