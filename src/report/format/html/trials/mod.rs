//! The trials behind the grid's cells, as data for the script.
//!
//! Tasks take turns at the budget, and a turn takes one round under every arm, so no side of a pair is missing.

mod detail;

use std::collections::HashSet;

use itertools::Itertools;
use minijinja::{Value, context};
use serde::Serialize;

use self::detail::Detail;
use super::address;
use super::fit::{inert_json, share_out};
use crate::record::{Outcome, TaskInfo, Trial};
use crate::report::Report;
use crate::text::printable;

/// The most that is embedded in detail.
const BUDGET_BYTES: usize = 2_000_000;
const MOST_IN_DETAIL: usize = 1_000;
/// The least and the most text that is kept of one trial.
const TRIAL_BYTES: (usize, usize) = (1_000, 24_000);
/// The most that is listed, by name and outcome.
const MOST_LISTED: usize = 12_000;
const MOST_ROUNDS_OF_A_TASK: usize = 100;

#[derive(Serialize)]
struct Trials<'a> {
    arms: Vec<String>,
    /// The arms of the deciding comparison: `against`, then `arm`.
    compared: Option<[usize; 2]>,
    /// One for each row of the grid.
    tasks: Vec<TaskView<'a>>,
}

#[derive(Serialize)]
struct TaskView<'a> {
    name: String,
    prompts: Vec<String>,
    rounds: Vec<Round<'a>>,
    unlisted: usize,
}

/// One repeat of a task in one round.
#[derive(Serialize)]
struct Round<'a> {
    round: u32,
    repeat: u32,
    /// By arm. A run that was cut short has gaps.
    trials: Vec<Option<Listed<'a>>>,
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(skip)]
    trial: &'a Trial,
    /// As it is typed after `dreamcheck show RUN`.
    id: String,
    address: String,
    /// The id of the review that made its notes.
    review: String,
    outcome: Outcome,
    /// By their places among the task's.
    mistakes: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<Box<Detail>>,
}

/// The script's JSON, and how much of the run that covers. `shown` has the index of the task in each row of the grid.
pub fn embedded(report: &Report, shown: &[usize]) -> (String, Value) {
    let header = report.appendix.header();
    let arms: Vec<_> = header.arms.iter().map(|arm| arm.name.as_str()).collect();
    let by_task = report.appendix.trials().into_group_map_by(|trial| (&trial.key.scenario, &trial.key.task));

    let cells = (shown.len() * arms.len()).max(1);
    let most_rounds = (MOST_LISTED / cells).clamp(1, MOST_ROUNDS_OF_A_TASK);
    // Text gets half of a cell's bytes, because the JSON and the notes on what was clipped take room too.
    let allowance = (BUDGET_BYTES / cells / 2).clamp(TRIAL_BYTES.0, TRIAL_BYTES.1);
    let tasks = shown.iter().map(|&task| &header.tasks[task]).map(|task| {
        let trials = by_task.get(&(&task.scenario, &task.name)).map_or(&[][..], Vec::as_slice);
        TaskView::of(task, trials, &arms, most_rounds, allowance / 4)
    });
    let mut tasks: Vec<_> = tasks.collect();
    let in_detail = add_details(&mut tasks, allowance);
    for task in &mut tasks {
        task.rounds.sort_by_key(|round| (round.round, round.repeat));
    }

    let index = |name: &str| arms.iter().position(|&arm| arm == name);
    let compared = report.comparisons.first().and_then(|first| Some([index(&first.against)?, index(&first.arm)?]));
    let trials = Trials { arms: arms.iter().map(|arm| printable(arm).into_owned()).collect(), compared, tasks };
    let total: usize = by_task.values().map(Vec::len).sum();
    (inert_json(&trials), context! { in_detail, total, most => MOST_IN_DETAIL, megabytes => BUDGET_BYTES / 1_000_000 })
}

/// Gives details to the tasks' rounds in turn until the budget is spent, and counts the trials that got them.
fn add_details(tasks: &mut [TaskView], allowance: usize) -> usize {
    let (mut trials, mut bytes) = (0, 0);
    for turn in 0..MOST_ROUNDS_OF_A_TASK {
        for round in tasks.iter_mut().filter_map(|task| task.rounds.get_mut(turn)) {
            let details: Vec<_> =
                round.trials.iter().flatten().map(|listed| Detail::of(listed.trial, allowance)).collect();
            bytes += inert_json(&details).len();
            if bytes > BUDGET_BYTES || trials + details.len() > MOST_IN_DETAIL {
                return trials;
            }
            trials += details.len();
            for (listed, detail) in round.trials.iter_mut().flatten().zip(details) {
                listed.detail = Some(Box::new(detail));
            }
        }
    }
    trials
}

impl<'a> TaskView<'a> {
    /// The rounds start with one for each combination of the arms' outcomes and mistakes, so that a rare failure is kept.
    fn of(task: &TaskInfo, trials: &[&'a Trial], arms: &[&str], most_rounds: usize, prompt_bytes: usize) -> Self {
        let mut seen = HashSet::new();
        let (novel, usual): (Vec<_>, Vec<_>) =
            trials.chunk_by(|a, b| (a.key.round, a.key.repeat) == (b.key.round, b.key.repeat)).partition(|round| {
                seen.insert(
                    round
                        .iter()
                        .map(|trial| (trial.grades.outcome.passed(), trial.grades.mistakes_made().collect_vec()))
                        .collect_vec(),
                )
            });
        let mut prompts = task.prompts.clone();
        share_out(prompt_bytes, prompts.iter_mut());
        Self {
            name: printable(&task.full_name()).into_owned(),
            prompts,
            unlisted: (novel.len() + usual.len()).saturating_sub(most_rounds),
            rounds: novel
                .into_iter()
                .chain(usual)
                .take(most_rounds)
                .map(|round| Round::of(task, round, arms))
                .collect(),
        }
    }
}

impl<'a> Round<'a> {
    fn of(task: &TaskInfo, trials: &[&'a Trial], arms: &[&str]) -> Self {
        let under = |arm: &&str| trials.iter().find(|trial| trial.key.arm == *arm).map(|trial| Listed::of(task, trial));
        Self { round: trials[0].key.round, repeat: trials[0].key.repeat, trials: arms.iter().map(under).collect() }
    }
}

impl<'a> Listed<'a> {
    fn of(task: &TaskInfo, trial: &'a Trial) -> Self {
        let name = printable(&trial.key.to_string()).into_owned();
        let id = shlex::try_quote(&name).unwrap_or_default().into_owned();
        let mistakes =
            task.mistakes.iter().positions(|name| trial.grades.mistakes_made().contains(name.as_str())).collect();
        let (address, review) = (address::trial(&trial.key), address::review(&trial.notes));
        Self { trial, id, address, review, outcome: trial.grades.outcome, mistakes, detail: None }
    }
}
