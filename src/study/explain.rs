//! Which of a review's changes made the difference: the tasks that moved, run again with changes taken out.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dreamcheck_sandbox::Digest;
use futures_util::future::join_all;
use itertools::{Itertools, chain};
use serde::Serialize;

use super::yardstick::Yardstick;
use crate::model::Spend;
use crate::notes::{self, Change, Notes};
use crate::record::{Experiment, Header, Purpose, RunState, SnapshotKey, StopReason, TaskInfo, Trial, TrialKey};
use crate::review::SourcedChange;
use crate::run::trial::{self, TrialNotes, TrialSpec};
use crate::run::{Lab, Prepared, Runner, Stopped};
use crate::stats::{self, Attribution, Count, Measure, Probe, Search};
use crate::suite::{Arm, Task};

/// A task has moved when its shares of good trials differ by this much: over the run, or in one round with its one review.
const MOVED: f64 = 0.25;
const MOVED_IN_A_ROUND: f64 = 0.5;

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
    /// What the counts are of.
    #[serde(flatten)]
    pub yardstick: Yardstick,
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
    /// The trial under the compared arm that is run again with changes taken out.
    original: Trial,
    task: Arc<Task>,
    arm: Arc<Arm>,
    old: Notes,
    /// The changes, in the groups that are made or left out together.
    changes: Vec<Vec<Change>>,
    sourced: Vec<SourcedChange>,
}

/// Makes the run about to start a continuation of `saved`, if the suite is still as it was.
pub fn continue_from(saved: &RunState, prepared: &mut Prepared) -> Result<()> {
    let changes = saved.header.identity.changes(&prepared.header.identity).iter().join(", ");
    ensure!(
        changes.is_empty(),
        "the suite is no longer the run's, because these have changed: {changes}. Undo that, or run it again"
    );
    prepared.lab.pin_versions(&saved.versions);
    prepared.header = Header {
        is_seed_fixed: prepared.header.is_seed_fixed,
        prices: prepared.header.prices.take(),
        ..saved.header.clone()
    };
    Ok(())
}

/// The ablation trials go into the runner's log, so that asking again reuses them.
pub async fn explain(
    runner: &Arc<Runner>,
    saved: &RunState,
    options: &ExplainOptions,
    interrupt: impl Future<Output = ()>,
) -> Result<Explanation> {
    let (round, mut ablations) = ablations(&runner.lab, saved, options)?;
    let searches = ablations.iter_mut().map(|ablation| search(runner, ablation, options.trials_per_task));
    let state = runner.journal.supervise(async { join_all(searches).await.into_iter().collect() }, interrupt).await;
    Ok(Explanation {
        spend: state.spending().total(),
        tasks: ablations.into_iter().map(|ablation| ablation.explanation).collect(),
        stopped: state.stop.clone().filter(|stop| *stop != StopReason::Finished),
        arm: state.header.compare.arm.clone(),
        against: state.header.compare.against.clone().unwrap_or_default(),
        round,
    })
}

fn ablations(lab: &Lab, state: &RunState, options: &ExplainOptions) -> Result<(Option<u32>, Vec<Ablation>)> {
    let (header, compare) = (&state.header, &state.header.compare);
    let against = header.against().context("only a run of tasks under two arms can be explained")?;
    let rounds: Vec<u32> = header.rounds().take(state.progress().rounds as usize).collect();
    let &first = rounds.first().context("the run has no whole round yet; resume it first")?;
    ensure!(
        options.round.is_none_or(|round| rounds.contains(&round)),
        "--round is not one of the run's {} whole rounds",
        rounds.len()
    );
    let names: Vec<_> = header.tasks.iter().map(|task| task.full_name()).collect();
    if let Some(unknown) = options.tasks.iter().find(|task| !names.contains(task)) {
        anyhow::bail!("--task {unknown} is none of the run's tasks: {}", names.join(", "));
    }

    // Trials by arm, task and the round of the notes. Fixed notes have round 0, so all their rounds are pooled.
    let scored = state.scored(header.last_of(rounds.len() as u32));
    let trials = scored.into_group_map_by(|trial| (&*trial.key.arm, trial.key.task_name(), trial.notes.round));
    let under = |arm, task: &str, round| {
        let round = if header.is_redrawn(arm) { round } else { SnapshotKey::EVERY_ROUND };
        trials.get(&(arm, task.to_owned(), round)).map_or(&[][..], Vec::as_slice)
    };
    let experiment = Experiment { state, arm: &compare.arm, against, rounds: rounds.len() as u32 };
    let (measures, unit) = (measures_to_explain(&experiment), experiment.cost_unit());
    let is_fresh = header.is_redrawn(&compare.arm) || header.is_redrawn(against);
    let enough = if is_fresh { MOVED_IN_A_ROUND } else { MOVED };
    // The first measure in which the task moved or, if it moved in none, the first.
    let reading = |task: &str, round| {
        let arms = [&*compare.arm, against].map(|arm| under(arm, task, round));
        let yardsticks = measures[task].iter().cloned().filter_map(|measure| Yardstick::new(measure, unit, arms));
        let readings = yardsticks.map(|yardstick| (arms.map(|arm| yardstick.count(arm.iter().copied())), yardstick));
        readings.find_or_first(|(counts, _)| gap(*counts) >= enough)
    };
    let movement = |task: &str, round| reading(task, round).map(|(counts, _)| gap(counts));
    let in_all = |round| names.iter().filter_map(|task| movement(task, round)).sum::<f64>();
    let round = match options.round {
        _ if !is_fresh => first,
        Some(round) => round,
        None => rounds.iter().rev().copied().max_by(|&a, &b| in_all(a).total_cmp(&in_all(b))).unwrap_or(first),
    };

    let is_chosen = |name: &String| match &options.tasks[..] {
        [] => movement(name, round).is_some_and(|moved| moved >= enough),
        chosen => chosen.contains(name),
    };
    let mut ablations = Vec::new();
    for (task, name) in header.tasks.iter().zip(&names).filter(|(_, name)| is_chosen(name)) {
        let [new, old] = [&*compare.arm, against].map(|arm| {
            let (scenario, task, arm) = (task.scenario.clone(), task.name.clone(), arm.to_owned());
            &state.trials[&TrialKey { round, scenario, task, arm, repeat: 1, night: None, purpose: Purpose::Scored }]
        });
        let (counts, yardstick) = reading(name, round).with_context(|| format!("the task {name} has no result"))?;
        ablations.push(Ablation::new(lab, state, [new, old], yardstick, counts)?);
    }
    Ok((is_fresh.then_some(round), ablations))
}

/// For each task, in order. An amount counts only where it is shown to differ, since it always differs a little.
fn measures_to_explain(experiment: &Experiment) -> HashMap<String, Vec<(Measure, Option<String>)>> {
    let header = &experiment.state.header;
    let (rule, findings) = (header.compare.rule(), experiment.conclusion().measures);
    let harms = stats::harms(&experiment.outcomes(), rule, &header.schedule, experiment.rounds);
    let harms: HashMap<_, _> = harms.iter().map(|harm| (harm.task, harm)).collect();
    let moved = findings.iter().filter(|it| it.measure.is_a_rate() || it.verdict.is_an_effect()).map(|it| it.measure);
    let of_task = |(task, number): (&TaskInfo, u32)| {
        let harmed =
            harms.get(&number).map(|harm| (harm.measure, harm.mistake.map(|index| task.mistakes[index].clone())));
        let others = moved.clone().chain([Measure::Passed]).map(|measure| (measure, None));
        (task.full_name(), chain(harmed, others).collect())
    };
    header.tasks.iter().zip(0..).map(of_task).collect()
}

fn gap([one, other]: [Count; 2]) -> f64 {
    one.rate().zip(other.rate()).map_or(0.0, |(one, other)| (one - other).abs())
}

impl Ablation {
    /// Both arrays hold the compared arm's, then that of the arm that it is compared against.
    fn new(
        Lab { suite, keys, .. }: &Lab,
        state: &RunState,
        [original, old]: [&Trial; 2],
        yardstick: Yardstick,
        [arm, against]: [Count; 2],
    ) -> Result<Self> {
        let nights = original.notes.lineage().map(|key| state.snapshot(&key)?.load()).collect::<Result<Vec<_>>>()?;
        let (key, name) = (&original.key, original.key.task_name());
        let find = || {
            let scenario = suite.scenarios.iter().find(|scenario| scenario.name == key.scenario)?;
            let task = scenario.tasks.iter().find(|task| task.name == key.task)?;
            let arm_of = |trial: &Trial| scenario.arms.iter().find(|arm| arm.name == trial.key.arm);
            Some((task, arm_of(original)?, arm_of(old)?))
        };
        let (task, reviewed, other) = find().with_context(|| format!("the suite no longer has the trial {key}"))?;
        let new = state.snapshot(&original.notes)?.whole_notes(&reviewed.notes, keys)?;
        let old = state.snapshot(&old.notes)?.whole_notes(&other.notes, keys)?;
        let proposals: Vec<_> = nights.into_iter().flat_map(|night| night.proposals).collect();
        let changes = separable(notes::diff(&old, &new));
        let sourced = |group: &Vec<Change>| {
            // The proposals come from the log, and so are masked too.
            let mut masked = group[0].clone();
            for text in [&mut masked.removed, &mut masked.added] {
                *text = keys.mask_notes(text).into_owned();
            }
            let mut sourced = SourcedChange::new(&masked, new.user_name(&group[0].path), &proposals);
            let others = group[1..].iter().map(|change| new.user_name(&change.path)).dedup();
            sourced.added.extend(others.map(|path| format!("{path}: changed with them\n")));
            sourced
        };
        Ok(Self {
            explanation: TaskExplanation {
                name,
                yardstick,
                arm,
                against,
                changes: changes.len(),
                trials: 0,
                errors: 0,
                complete: changes.is_empty(),
                findings: Vec::new(),
            },
            sourced: changes.iter().map(sourced).collect(),
            original: original.clone(),
            task: Arc::clone(task),
            arm: Arc::clone(reviewed),
            old,
            changes,
        })
    }

    /// Trials without the probe's changes. A key fingerprints the notes, so that a logged trial is reused only for them.
    fn trials(&self, probe: &Probe, serials: Range<u32>) -> Vec<TrialSpec> {
        let kept = self.changes.iter().enumerate().filter(|(index, _)| probe.removed.binary_search(index).is_err());
        let kept: Vec<_> = kept.flat_map(|(_, group)| group).collect();
        let notes = notes::apply(&self.old, &kept);
        let (digest, notes) = (notes.digest(), TrialNotes { key: self.original.notes.clone(), notes: Ok(notes) });
        let spec = |serial| {
            let repeat = Digest::of_value(&(digest, serial)).seed() as u32;
            let key = TrialKey { repeat, purpose: Purpose::Ablation, ..self.original.key.clone() };
            TrialSpec { key, task: Arc::clone(&self.task), arm: Arc::clone(&self.arm), notes: notes.clone() }
        };
        serials.map(spec).collect()
    }
}

/// Where the assets differ, a program's text files go with them: a manifest without its database would break the store,
/// and take the blame.
fn separable(changes: Vec<Change>) -> Vec<Vec<Change>> {
    let assets_differ = changes.iter().any(Change::is_of_assets);
    let (joined, apart): (Vec<_>, Vec<_>) =
        changes.into_iter().partition(|change| assets_differ && !change.is_in_prose());
    assets_differ.then_some(joined).into_iter().chain(apart.into_iter().map(|change| vec![change])).collect()
}

async fn search(runner: &Arc<Runner>, ablation: &mut Ablation, budget: u32) -> Result<(), Stopped> {
    let seed = Digest::of_value(&(runner.seed, "explain", &ablation.original.key)).seed();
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
            let serials = *serial..*serial + probe.trials;
            *serial += probe.trials;
            good_trials(runner, ablation.trials(probe, serials), &ablation.explanation.yardstick)
        });
        for (probe, count) in probes.iter().zip(join_all(trials).await) {
            let count = count?;
            ablation.explanation.trials += probe.trials;
            ablation.explanation.errors += probe.trials - count.trials;
            search.record(probe, count);
        }
    }
    Ok(())
}

async fn good_trials(runner: &Arc<Runner>, trials: Vec<TrialSpec>, yardstick: &Yardstick) -> Result<Count, Stopped> {
    let keys: Vec<_> = trials.iter().map(|trial| trial.key.clone()).collect();
    trial::run_all(runner, trials).await?;
    Ok(runner.journal.read(|state| yardstick.count(keys.iter().filter_map(|key| state.trials.get(key)))))
}
