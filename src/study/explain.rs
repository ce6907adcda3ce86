//! Which of a review's changes made the difference: the tasks that moved, run again with changes taken out.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dreamcheck_sandbox::Digest;
use futures_util::future::join_all;
use serde::Serialize;

use crate::model::Spend;
use crate::notes::{self, Change, Notes};
use crate::record::{Outcomes, Purpose, Slot, SnapshotKey, Stop, Trial};
use crate::review::SourcedChange;
use crate::run::{Given, Job, Run};
use crate::stats::{Count, Finding, Probe, Search};
use crate::suite::qualified;

/// A task has moved when its pass rates differ by this much: over the run, or in one round with its one review.
const MOVED: f64 = 0.25;
const MOVED_IN_A_ROUND: f64 = 0.5;

/// What to explain.
pub struct Inquiry {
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
    pub stopped: Option<Stop>,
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
    pub finding: Finding,
    pub diff: SourcedChange,
}

/// One task, with the notes of the two arms.
struct Case {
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
    saved: &Outcomes,
    inquiry: &Inquiry,
    interrupt: impl Future<Output = ()>,
) -> Result<Explanation> {
    let (round, mut cases) = cases(saved, inquiry)?;
    let searches = cases.iter_mut().map(|case| search(&run, case, inquiry.trials_per_task));
    let outcomes = run.carry_out(async { drop(join_all(searches).await) }, interrupt).await;
    Ok(Explanation {
        spend: outcomes.spending().total(),
        tasks: cases.into_iter().map(|case| case.explanation).collect(),
        stopped: outcomes.stop.filter(|stop| *stop != Stop::Finished),
        arm: outcomes.header.compare.arm,
        against: outcomes.header.compare.against.unwrap_or_default(),
        round,
    })
}

fn cases(outcomes: &Outcomes, inquiry: &Inquiry) -> Result<(Option<u32>, Vec<Case>)> {
    let (header, compare) = (&outcomes.header, &outcomes.header.compare);
    let against = compare
        .against
        .as_ref()
        .filter(|_| !header.tasks.is_empty())
        .context("only a run of tasks under two arms can be explained")?;
    let rounds: Vec<u32> = header.rounds().take(outcomes.standing().rounds as usize).collect();
    let &first = rounds.first().context("the run has no whole round yet; resume it first")?;
    ensure!(
        inquiry.round.is_none_or(|round| rounds.contains(&round)),
        "--round is not one of the run's {} whole rounds",
        rounds.len()
    );
    let names: Vec<_> = header.tasks.iter().map(|task| qualified(&task.scenario, &task.name)).collect();
    if let Some(unknown) = inquiry.tasks.iter().find(|task| !names.contains(task)) {
        anyhow::bail!("--task {unknown} is none of the run's tasks: {}", names.join(", "));
    }

    // Passes by arm, task and the notes that were given, of which fixed notes have only one.
    let mut counts = HashMap::<(&str, String, u32), Count>::new();
    for trial in outcomes.scored(header.last_of(rounds.len() as u32)) {
        *counts.entry((&trial.slot.arm, trial.slot.task_name(), trial.notes.round)).or_default() += trial.count();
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
    let mut cases = Vec::new();
    for (task, name) in header.tasks.iter().zip(&names).filter(|(_, name)| is_chosen(name)) {
        let [new, old] = [&compare.arm, against].map(|arm| {
            let (scenario, task, arm) = (task.scenario.clone(), task.name.clone(), arm.clone());
            &outcomes.trials[&Slot { round, scenario, task, arm, repeat: 1, night: None, purpose: Purpose::Scored }]
        });
        let counts = [&compare.arm, against].map(|arm| count(arm, name, round));
        cases.push(Case::new(outcomes, new, &old.notes, counts)?);
    }
    Ok((is_fresh.then_some(round), cases))
}

impl Case {
    fn new(outcomes: &Outcomes, model: &Trial, old: &SnapshotKey, [arm, against]: [Count; 2]) -> Result<Self> {
        let nights = model.notes.lineage().map(|key| outcomes.memory(&key)).collect::<Result<Vec<_>>>()?;
        let (new, old) = (nights[0].notes.clone(), outcomes.memory(old)?.notes);
        let proposals: Vec<_> = nights.into_iter().flat_map(|night| night.proposals).collect();
        let changes = notes::diff(&old, &new);
        let name = model.slot.task_name();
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
    fn slot(&self, probe: &Probe, serial: u32) -> Slot {
        let repeat = Digest::of_value(&(&probe.removed, serial)).seed() as u32;
        Slot { repeat, purpose: Purpose::Ablation, ..self.model.slot.clone() }
    }

    fn given(&self, probe: &Probe) -> Given {
        let kept = self.changes.iter().enumerate().filter(|(index, _)| probe.removed.binary_search(index).is_err());
        let kept: Vec<_> = kept.map(|(_, change)| change).collect();
        Given { key: self.model.notes.clone(), notes: Ok(notes::apply(&self.old, &kept)) }
    }
}

async fn search(run: &Arc<Run>, case: &mut Case, budget: u32) -> Option<()> {
    let seed = Digest::of_value(&(run.seed, "explain", &case.model.slot)).seed();
    let mut search = Search::new(case.changes.len(), budget, seed);
    let mut serials = HashMap::<Vec<usize>, u32>::new();
    while !case.explanation.complete {
        let probes = search.next_probes();
        case.explanation.complete = search.is_complete();
        let effect = |&finding: &Finding| ChangeEffect { finding, diff: case.sourced[finding.change].clone() };
        case.explanation.findings = search.findings().iter().map(effect).collect();
        if probes.is_empty() {
            break;
        }
        let trials = probes.iter().map(|probe| {
            let serial = serials.entry(probe.removed.clone()).or_default();
            let slots = (*serial..*serial + probe.trials).map(|serial| case.slot(probe, serial)).collect();
            *serial += probe.trials;
            passes(run, slots, case.given(probe))
        });
        for (probe, count) in probes.iter().zip(join_all(trials).await) {
            let count = count?;
            case.explanation.trials += probe.trials;
            case.explanation.errors += probe.trials - count.trials;
            search.record(probe, count);
        }
    }
    Some(())
}

/// `None`: the run stopped first.
async fn passes(run: &Arc<Run>, slots: Vec<Slot>, given: Given) -> Option<Count> {
    let jobs = slots
        .iter()
        .filter(|slot| !run.has_result(slot))
        .filter_map(|slot| Job::at(&run.lab.suite, slot.clone(), given.clone()));
    join_all(jobs.map(|job| run.spawn(Arc::clone(run).trial(job)))).await.into_iter().collect::<Option<()>>()?;
    run.journal.read(|outcomes| {
        slots.iter().try_fold(Count::default(), |mut count, slot| {
            count += outcomes.trials.get(slot)?.count();
            Some(count)
        })
    })
}
