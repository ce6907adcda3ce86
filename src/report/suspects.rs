//! The changes to the notes that most likely harmed a task, going by shared words. Only `explain` can show it.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;

use super::{Comparison, Report, TaskHarm};
use crate::record::Trial;
use crate::review::SourcedChange;
use crate::stats::Measure;
use crate::transcript::Event;

/// A word by which the two trials differ says this much more than a word of the prompt.
const WEIGHT_OF_DEEDS: usize = 3;

pub struct Suspects<'a> {
    /// The trial in which the harm shows most.
    pub trial: &'a Trial,
    /// Every change to its notes, the likeliest first.
    pub changes: Vec<SourcedChange>,
}

impl Report {
    pub fn suspects(&self, comparison: &Comparison, harm: &TaskHarm) -> Result<Option<Suspects<'_>>> {
        let loss = |&(arm, against): &(&Trial, &Trial)| {
            let [arm, against] = [arm, against].map(|trial| trial.measured(harm.measure, comparison.cost_unit));
            arm.zip(against).map_or(
                0.0,
                |(arm, against)| if harm.measure == Measure::Passed { against - arm } else { arm - against },
            )
        };
        let pairs =
            self.appendix.pairs(comparison, self.rounds).filter(|(trial, _)| trial.key.task_name() == harm.name);
        let Some((trial, against)) = pairs.min_by(|one, other| loss(other).total_cmp(&loss(one))) else {
            return Ok(None);
        };

        let task = self.appendix.header().tasks.iter().find(|task| task.full_name() == harm.name);
        let asked = words(&task.iter().flat_map(|task| &task.prompts).chain([&harm.name]).join(" "));
        let [now, before] = [deeds(trial)?, deeds(against)?];
        let likelihood = |change: &SourcedChange| {
            let [added, removed] = [&change.added, &change.removed].map(|text| words(text));
            let learnt =
                added.iter().filter(|word| now.contains(*word) && !before.contains(*word) && !removed.contains(*word));
            let lost =
                removed.iter().filter(|word| before.contains(*word) && !now.contains(*word) && !added.contains(*word));
            WEIGHT_OF_DEEDS * learnt.chain(lost).count()
                + added.union(&removed).filter(|word| asked.contains(*word)).count()
        };
        let mut changes = self.appendix.account_of(trial, against)?.changes;
        changes.sort_by_cached_key(|change| Reverse(likelihood(change)));
        Ok(Some(Suspects { trial, changes }))
    }
}

/// The words of what the agent said and did, and not of what it was shown.
fn deeds(trial: &Trial) -> Result<HashSet<String>> {
    let Some(evidence) = trial.evidence.load()? else { return Ok(HashSet::new()) };
    let steps =
        evidence.transcript.into_iter().flat_map(|transcript| transcript.events).filter_map(|event| match event {
            Event::Assistant(text) => Some(text),
            Event::Tool(tool) => Some(tool.arguments()),
            _ => None,
        });
    Ok(words(&steps.chain(evidence.answer).join(" ")))
}

/// Short words are left out, since most of them are in any sentence.
fn words(text: &str) -> HashSet<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
    words.filter(|word| word.len() > 3 || word.contains(char::is_numeric)).map(str::to_lowercase).collect()
}
