//! Grading a saved trial again, for a resume and for `regrade`. No agent is called.

use std::collections::HashMap;
use std::sync::Arc;

use dreamcheck_sandbox::blocking;
use itertools::{Itertools, chain};

use super::grade::Rulings;
use super::trial_cell::Earlier;
use super::{Runner, TrialCell, trial};
use crate::halt::Halt;
use crate::notes::Notes;
use crate::predicate::Predicate;
use crate::record::{Evidence, Payer, Ruling, Trial, Truth};
use crate::secrets::Keys;
use crate::suite::Task;

/// What has changed since the trial was graded, beyond the predicates' own text.
#[derive(Clone, Copy, Default)]
pub struct Edits {
    pub to_scripts: bool,
    pub to_judge: bool,
}

/// Gives `trial` new grades. A predicate that was settled, and has not been edited, keeps its ruling.
pub async fn grade_again(
    runner: &Runner,
    task: &Arc<Task>,
    notes: Notes,
    trial: &mut Trial,
    saved: Evidence,
    edits: Edits,
) -> Result<Evidence, Halt> {
    let lab = &runner.lab;
    let keys = keys_of(task, lab.keys.clone());
    let saved = keys.unmask(saved);
    let kept = kept_rulings(runner, task, &saved, edits);
    let all_kept: Option<Vec<_>> =
        task.predicates().map(|predicate| kept.get(&predicate.to_string()).cloned()).collect();
    let (grades, evidence) = if let Some(each) = all_kept {
        let query = task.prompts.join("\n");
        let notes = blocking(move || notes.delivery(&query)).await;
        Rulings { each, ..Rulings::default() }.into_grades(saved, lab, task, &notes)
    } else {
        let cell = TrialCell::open(lab, task, notes, Arc::default()).await?;
        let meter = runner.judge_meter(trial.work);
        let graded = async {
            let findings = cell.read_saved(saved, keys, Earlier { kept, as_logged: as_logged(runner, task) }).await?;
            let rulings = cell.settle(&findings, lab.judge(&meter, trial.key.seed(runner.seed))).await?;
            Ok::<_, Halt>(rulings.into_grades(findings.evidence, lab, task, &cell.notes))
        };
        let graded = graded.await;
        trial::close(runner, cell).await;
        graded?
    };
    // The log is asked, and not the meter, since a judgement that an earlier stop cut short was paid for too.
    let judged = runner.journal.read(|state| state.unsettled(Payer::judge(trial.work)));
    trial.judge_spend = chain(trial.judge_spend, judged).sum1();
    trial.grades = grades;
    Ok(evidence)
}

/// A predicate may name a key that was masked for its shape, and then it is one of the predicate's words.
fn keys_of(task: &Task, mut keys: Keys) -> Keys {
    for text in task.texts() {
        let quoted = text.split(['"', '\'', '`']);
        let words = quoted.clone().flat_map(str::split_whitespace);
        let parts = words.clone().flat_map(|word| word.split(['=', ':', '@']));
        chain!(quoted, words, parts).for_each(|value| keys.remember(value));
    }
    keys
}

/// A script is left as it is, since it runs on this machine.
fn as_logged(runner: &Runner, task: &Task) -> HashMap<String, Predicate> {
    let redacted = |predicate: &Predicate| {
        let json = runner.journal.redaction.folders.replace(serde_json::to_string(predicate).ok()?);
        Some((predicate.to_string(), serde_json::from_str(&json).ok()?))
    };
    task.predicates().filter(|predicate| predicate.scripts().next().is_none()).filter_map(redacted).collect()
}

/// By the text of each predicate, and of each script and question inside one.
fn kept_rulings(runner: &Runner, task: &Task, saved: &Evidence, edits: Edits) -> HashMap<String, Ruling> {
    let earlier = || chain!(&saved.checks, saved.mistakes.values(), &saved.source_checks, &saved.parts);
    let is_edited = |predicate: &&Predicate| {
        edits.to_scripts && predicate.scripts().next().is_some() || edits.to_judge && predicate.asks_a_judge()
    };
    let predicates = task.predicates().flat_map(|predicate| chain([predicate], predicate.leaves()));
    let kept = predicates.filter(|predicate| !is_edited(predicate)).filter_map(|predicate| {
        // The log has the predicate with this machine's paths replaced.
        let (text, logged) = (predicate.to_string(), runner.journal.redaction.folders.replace(predicate.to_string()));
        let graded =
            earlier().find(|graded| graded.predicate == logged && graded.ruling.as_check() != Truth::Unknown)?;
        Some((text, graded.ruling.clone()))
    });
    kept.collect()
}
