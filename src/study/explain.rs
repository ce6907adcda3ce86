//! Which of a review's changes made the difference: the tasks that moved, run again with changes taken out.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dreamcheck_sandbox::Digest;
use futures_util::future::join_all;
use serde::Serialize;

use crate::model::Spend;
use crate::notes::{self, Change, Notes};
use crate::record::{Purpose, RunState, SnapshotKey, StopReason, Trial, TrialKey};
use crate::review::SourcedChange;
use crate::run::{Given, Job, Run};
use crate::stats::{Attribution, Count, Probe, Search};

/// A task has moved when its pass rates differ by this much: over the run, or in one round with its one review.
const MOVED: f64 = 0.25;
const MOVED_IN_A_ROUND: f64 = 0.5;

/// What to explain.
pub struct ExplainOptions {
    /// With fresh reviews, whose review. The default is the round in which the tasks moved most.
    pub round: Option<u32>,
    /// These tasks, whether or not they moved.
    pub tasks: Vec<String>,
    pub trials_per_task: u32,
}

#[derive(Serialize)]
pub struct Explanation {
    pub arm: String,
    pub against: String,
    /// Absent when the notes were the same in every round.
    pub round: Option<u32>,
    pub tasks: Vec<TaskExplanation>,
    pub stopped: Option<StopReason>,
    /// All of the run's ablation trials so far.
    pub spend: Spend,
}

#[derive(Serialize)]
pub struct TaskExplanation {
    pub name: String,
    pub arm: Count,
    pub against: Count,
    /// How many changes there are between the two arms' notes.
    pub changes: usize,
    pub trials: u32,
    pub errors: u32,
    /// No other change is likely to matter much. False if the trials ran out first.
    pub complete: bool,
    pub findings: Vec<ChangeEffect>,
}

#[derive(Serialize)]
pub struct ChangeEffect {
    #[serde(flatten)]
    pub finding: Attribution,
    pub diff: SourcedChange,
}

/// One task, with the notes of the two arms.
struct Ablation {
    explanation: TaskExplanation,
    /// The trial under the compared arm that ablations are modelled on.
    model: Trial,
    old: Notes,
    changes: Vec<Change>,
    sourced: Vec<SourcedChange>,
}

/// Ablations of `saved` go into the log of `run`, where asking again finds them.
pub async fn explain(
    run: Arc<Run>,
    saved: &RunState,
    inquiry: &ExplainOptions,
    interrupt: impl Future<Output = ()>,
) -> Result<Explanation> {
    let (round, mut ablations) = ablations(saved, inquiry)?;
    let searches = ablations.iter_mut().map(|ablation| search(&run, ablation, inquiry.trials_per_task));
    let state = run.carry_out(async { drop(join_all(searches).await) }, interrupt).await;
    Ok(Explanation {
        spend: state.spending().total(),
        tasks: ablations.into_iter().map(|ablation| ablation.explanation).collect(),
        stopped: state.stop.filter(|stop| *stop != StopReason::Finished),
        arm: state.header.compare.arm,
        against: state.header.compare.against.unwrap_or_default(),
        round,
    })
}

fn ablations(state: &RunState, inquiry: &ExplainOptions) -> Result<(Option<u32>, Vec<Ablation>)> {
    let (header, compare) = (&state.header, &state.header.compare);
    let against = compare
        .against
        .as_ref()
        .filter(|_| !header.tasks.is_empty())
        .context("only a run of tasks under two arms can be explained")?;
    let rounds: Vec<u32> = header.rounds().take(state.progress().rounds as usize).collect();
    let &first = rounds.first().context("the run has no whole round yet; resume it first")?;
    ensure!(
        inquiry.round.is_none_or(|round| rounds.contains(&round)),
        "--round is not one of the run's {} whole rounds",
        rounds.len()
    );
    let names: Vec<_> = header.tasks.iter().map(|task| task.full_name()).collect();
    if let Some(unknown) = inquiry.tasks.iter().find(|task| !names.contains(task)) {
        anyhow::bail!("--task {unknown} is none of the run's tasks: {}", names.join(", "));
    }

    // Passes by arm, task and the notes that were given, of which fixed notes have only one.
    let mut counts = HashMap::<(&str, String, u32), Count>::new();
    for trial in state.scored(header.last_of(rounds.len() as u32)) {
        *counts.entry((&trial.key.arm, trial.key.task_name(), trial.notes.round)).or_default() += trial.count();
    }
    let is_redrawn = |arm: &str| header.arm(arm).is_some_and(|arm| arm.redrawn);
    let count = |arm: &str, task: &str, round| {
        counts.get(&(arm, task.to_owned(), if is_redrawn(arm) { round } else { 0 })).copied().unwrap_or_default()
    };
    let movement = |task: &str, round| {
        Some((count(&compare.arm, task, round).rate()? - count(against, task, round).rate()?).abs())
    };
    let is_fresh = is_redrawn(&compare.arm) || is_redrawn(against);
    let in_all = |round| names.iter().filter_map(|task| movement(task, round)).sum::<f64>();
    let liveliest =
        || rounds.iter().rev().copied().filter(|_| is_fresh).max_by(|&a, &b| in_all(a).total_cmp(&in_all(b)));
    let round = inquiry.round.filter(|_| is_fresh).or_else(liveliest).unwrap_or(first);

    let is_chosen = |name: &String| match &inquiry.tasks[..] {
        [] => movement(name, round).is_some_and(|moved| moved >= if is_fresh { MOVED_IN_A_ROUND } else { MOVED }),
        chosen => chosen.contains(name),
    };
    let mut ablations = Vec::new();
    for (task, name) in header.tasks.iter().zip(&names).filter(|(_, name)| is_chosen(name)) {
        let [new, old] = [&compare.arm, against].map(|arm| {
            let (scenario, task, arm) = (task.scenario.clone(), task.name.clone(), arm.clone());
            &state.trials[&TrialKey { round, scenario, task, arm, repeat: 1, night: None, purpose: Purpose::Scored }]
        });
        let counts = [&compare.arm, against].map(|arm| count(arm, name, round));
        ablations.push(Ablation::new(state, new, &old.notes, counts)?);
    }
    Ok((is_fresh.then_some(round), ablations))
}

impl Ablation {
    fn new(state: &RunState, model: &Trial, old: &SnapshotKey, [arm, against]: [Count; 2]) -> Result<Self> {
        let nights = model.notes.lineage().map(|key| state.snapshot_content(&key)).collect::<Result<Vec<_>>>()?;
        let (new, old) = (nights[0].notes.clone(), state.snapshot_content(old)?.notes);
        let proposals: Vec<_> = nights.into_iter().flat_map(|night| night.proposals).collect();
        let changes = notes::diff(&old, &new);
        let name = model.key.task_name();
        Ok(Self {
            explanation: TaskExplanation {
                name,
                arm,
                against,
                changes: changes.len(),
                trials: 0,
                errors: 0,
                complete: changes.is_empty(),
                findings: Vec::new(),
            },
            sourced: changes
                .iter()
                .map(|change| SourcedChange::new(change, new.user_name(&change.path), &proposals))
                .collect(),
            model: model.clone(),
            old,
            changes,
        })
    }

    /// The `serial`th trial without these changes. Its slot says which, so a logged one is only ever reused for the same notes.
    fn key(&self, probe: &Probe, serial: u32) -> TrialKey {
        let repeat = Digest::of_value(&(&probe.removed, serial)).seed() as u32;
        TrialKey { repeat, purpose: Purpose::Ablation, ..self.model.key.clone() }
    }

    fn given(&self, probe: &Probe) -> Given {
        let kept = self.changes.iter().enumerate().filter(|(index, _)| probe.removed.binary_search(index).is_err());
        let kept: Vec<_> = kept.map(|(_, change)| change).collect();
        Given { key: self.model.notes.clone(), notes: Ok(notes::apply(&self.old, &kept)) }
    }
}

async fn search(run: &Arc<Run>, ablation: &mut Ablation, budget: u32) -> Option<()> {
    let seed = Digest::of_value(&(run.seed, "explain", &ablation.model.key)).seed();
    let mut search = Search::new(ablation.changes.len(), budget, seed);
    let mut serials = HashMap::<Vec<usize>, u32>::new();
    while !ablation.explanation.complete {
        let probes = search.next_probes();
        ablation.explanation.complete = search.is_complete();
        let effect = |&finding: &Attribution| ChangeEffect { finding, diff: ablation.sourced[finding.change].clone() };
        ablation.explanation.findings = search.findings().iter().map(effect).collect();
        if probes.is_empty() {
            break;
        }
        let trials = probes.iter().map(|probe| {
            let serial = serials.entry(probe.removed.clone()).or_default();
            let keys = (*serial..*serial + probe.trials).map(|serial| ablation.key(probe, serial)).collect();
            *serial += probe.trials;
            passes(run, keys, ablation.given(probe))
        });
        for (probe, count) in probes.iter().zip(join_all(trials).await) {
            let count = count?;
            ablation.explanation.trials += probe.trials;
            ablation.explanation.errors += probe.trials - count.trials;
            search.record(probe, count);
        }
    }
    Some(())
}

/// `None`: the run stopped first.
async fn passes(run: &Arc<Run>, keys: Vec<TrialKey>, given: Given) -> Option<Count> {
    let jobs = keys
        .iter()
        .filter(|key| !run.has_result(key))
        .filter_map(|key| Job::at(&run.lab.suite, key.clone(), given.clone()));
    join_all(jobs.map(|job| run.spawn(Arc::clone(run).trial(job)))).await.into_iter().collect::<Option<()>>()?;
    run.journal.read(|state| {
        keys.iter().try_fold(Count::default(), |mut count, key| {
            count += state.trials.get(key)?.count();
            Some(count)
        })
    })
}
