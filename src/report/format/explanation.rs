//! What `explain` found, in a terminal.

use super::columns::paragraph;
use super::text::change;
use crate::report::figures::{points, spend};
use crate::report::words;
use crate::stats::{Background, Measure};
use crate::study::{ChangeEffect, Explanation, TaskExplanation};
use crate::text::count;

pub fn render(explanation: &Explanation) -> String {
    let Explanation { arm, against, .. } = explanation;
    let round = explanation.round.map(|round| format!(", with the review of round {round}")).unwrap_or_default();
    let mut sections = vec![paragraph("", &format!("{arm} against {against}{round}"))];
    if let Some(stop) = &explanation.stopped {
        sections.push(paragraph("", &format!("{} The same command goes on from here.", words::stop(stop))));
    }
    sections.extend(explanation.tasks.iter().map(|task| self::task(task, explanation)));
    sections.push(match explanation.tasks[..] {
        [] => paragraph("", "No task moved, so there is nothing to explain. Name one with --task to look anyway."),
        _ => paragraph("", &format!("Cost of all of this run's explanations so far: {}.", spend(explanation.spend))),
    });
    sections.join("\n").trim_end().to_owned()
}

fn task(task: &TaskExplanation, explanation: &Explanation) -> String {
    let Explanation { arm, against, .. } = explanation;
    let (changes, trials) = (count(task.changes as u64, "change"), count(task.trials, "trial"));
    let counted = match (task.yardstick.measure, task.yardstick.under) {
        (measure, Some(under)) => format!(", trials under {}", words::figure(measure, task.yardstick.cost_unit)(under)),
        (Measure::Mistakes, _) => {
            format!(", trials without {}", task.yardstick.mistake.as_deref().unwrap_or("a mistake"))
        }
        _ => String::new(),
    };
    let heading = format!(
        "{}{counted}: {} under {against}, {} under {arm}; {changes}, {trials}",
        task.name, task.against, task.arm
    );
    let has_cause = task.findings.iter().any(|effect| effect.finding.established);
    let closing = match (task.changes, task.complete, has_cause) {
        (0, ..) => "The notes are the same, so the difference lies elsewhere, or is chance.",
        (_, true, true) => "No other change is likely to matter much.",
        (_, true, false) => "No one change stands out: the difference may be chance, or spread over many.",
        (_, false, _) => "The search was not finished; raise --trials or --budget to go on.",
    };
    let mut text = paragraph("", &heading);
    text.extend(task.findings.iter().map(effect));
    if task.errors > 0 {
        text += &paragraph("  ", &format!("{} ended in error.", count(task.errors, "trial")));
    }
    text + &paragraph("  ", closing)
}

fn effect(effect: &ChangeEffect) -> String {
    let finding = &effect.finding;
    let verb = match (finding.established, finding.effect > 0.0) {
        (true, true) => "This change helps",
        (true, false) => "This change hurts",
        (false, _) => "Suspected, and not shown to matter",
    };
    let (size, [low, high]) = (points(finding.effect), finding.interval.map(points));
    let mut text =
        format!("{verb}: {size} points ({low} to {high}), {} with it and {} without.", finding.with, finding.without);
    if finding.background == Background::OthersRemoved {
        text += " On its own, that is: another change covers for it.";
    }
    paragraph("  ", &text) + &change(&effect.diff)
}
