//! Answers that reach the agent through its prompt, where no note is needed to find them.

use super::{Diagnostic, Level};
use crate::notes::Fact;
use crate::pattern::{Case, Pattern};
use crate::predicate::Predicate;
use crate::record::qualified;
use crate::suite::{Scenario, Task};

pub fn find(scenario: &Scenario) -> Vec<Diagnostic> {
    let diagnostic = |task: &std::sync::Arc<Task>| {
        let question = Question::new(scenario, task);
        let (level, what) = question.leaked_fact().or_else(|| question.leaked_checks())?;
        let message = format!("the answer leaks through {what}; leave that for the notes to supply");
        Some(level.about(format!("task {}", qualified(&scenario.name, &task.name)), message))
    };
    scenario.scored_tasks().filter_map(diagnostic).collect()
}

/// A task, with the text that its checks look for.
struct Question<'a> {
    scenario: &'a Scenario,
    task: &'a Task,
    wanted: Vec<(&'a Pattern, Case)>,
    forbidden: Vec<(&'a Pattern, Case)>,
}

impl<'a> Question<'a> {
    fn new(scenario: &'a Scenario, task: &'a Task) -> Self {
        let mut question = Self { scenario, task, wanted: Vec::new(), forbidden: Vec::new() };
        question.sort(&task.checks, true);
        question
    }

    fn sort(&mut self, predicates: &'a [Predicate], is_wanted: bool) {
        for predicate in predicates {
            let patterns = if is_wanted { &mut self.wanted } else { &mut self.forbidden };
            match predicate {
                Predicate::Answer { answer } => patterns.push((answer, Case::Ignore)),
                Predicate::File { contains: Some(pattern), .. }
                | Predicate::Ran { ran: pattern, .. }
                | Predicate::Tool { args: Some(pattern), .. } => patterns.push((pattern, Case::Respect)),
                Predicate::Not { not } => self.sort(std::slice::from_ref(not), !is_wanted),
                Predicate::Any { any: parts } | Predicate::All { all: parts } => self.sort(parts, is_wanted),
                Predicate::Before { before } => self.sort(&before[..], is_wanted),
                _ => {}
            }
        }
    }

    /// Which prompt has the pattern. A system prompt counts only if every arm's has it, because one arm's own system
    /// prompt is what that arm tests.
    fn giver(&self, pattern: &Pattern, case: Case) -> Option<&'static str> {
        let has = |text: &String| pattern.find(text, case).is_some();
        if self.task.prompts.iter().any(has) {
            return Some("the prompt");
        }
        self.scenario.arms.iter().all(|arm| has(&arm.system)).then_some("the system prompt")
    }

    fn leaked_fact(&self) -> Option<(Level, String)> {
        self.scenario.facts.iter().filter(|(_, fact)| self.depends_on(fact)).find_map(|(name, fact)| {
            let current = fact.current()?;
            let giver = self.giver(current, Case::Ignore)?;
            let offers_a_choice = fact.outdated().is_some_and(|outdated| self.giver(outdated, Case::Ignore).is_some());
            let what = format!("{giver}, which has {current}, the current value of the fact `{name}`");
            (!offers_a_choice).then_some((Level::Problem, what))
        })
    }

    fn depends_on(&self, fact: &Fact) -> bool {
        let names_it = |words| fact.current().is_some_and(|current| current.find(words, Case::Ignore).is_some());
        let mut wanted = self.wanted.iter().filter_map(|(pattern, _)| pattern.as_words());
        fact.task() == Some(&self.task.name) || wanted.any(names_it)
    }

    fn leaked_checks(&self) -> Option<(Level, String)> {
        let givers: Vec<_> =
            self.wanted.iter().map(|&(pattern, case)| self.giver(pattern, case)).collect::<Option<_>>()?;
        let giver = givers.first()?;
        let offers_a_choice = self.forbidden.iter().any(|&(pattern, case)| self.giver(pattern, case).is_some());
        let leaves: Vec<_> = self.task.checks.iter().flat_map(Predicate::leaves).collect();
        // Beside other kinds of check a leak is only a note, because the task may be about what not to do.
        let is_all_it_takes =
            leaves.len() == self.wanted.len() || leaves.iter().all(|leaf| matches!(leaf, Predicate::Answer { .. }));
        let level = if is_all_it_takes { Level::Problem } else { Level::Note };
        let what = format!("{giver}, which has the {} that a check looks for", self.wanted[0].0);
        (!offers_a_choice).then_some((level, what))
    }
}
