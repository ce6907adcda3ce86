//! Today's checks applied to a saved run's trials, into a new run. No agent and no review is called.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dreamcheck_sandbox::blocking;
use futures_util::{StreamExt, stream};
use itertools::Itertools;

use crate::halt::Halt;
use crate::model::{Charge, Spend};
use crate::notes::Notes;
use crate::record::{
    Entry, Header, Key, Part, Payer, Posting, RunState, Snapshot, SnapshotContent, SnapshotKey, Trial, WorkId,
    qualified,
};
use crate::run::regrading::{Edits, grade_again};
use crate::run::{Runner, Stopped, snapshot};
use crate::suite::Task;

struct Regrader {
    runner: Arc<Runner>,
    saved: RunState,
    charges: HashMap<Payer, Vec<Charge>>,
    /// The parts of the suite that differ from the saved run's.
    edits: Vec<Part>,
    /// The scored tasks, by their full names.
    tasks: HashMap<String, Arc<Task>>,
}

/// Copies `saved` into the runner's log, which is new, with each edited predicate ruled on afresh.
pub async fn regrade(runner: &Arc<Runner>, saved: RunState, folder: &Path) -> Result<(), Stopped> {
    let journal = &runner.journal;
    let mut charges = HashMap::<_, Vec<_>>::new();
    let keep = |entry: &Entry| match entry {
        Entry::Charge(posting) if posting.charge != Charge::default() => {
            charges.entry(posting.payer).or_default().push(posting.charge.clone());
        }
        _ => {}
    };
    RunState::read_each(folder, Some(&runner.lab.suite.prices), keep)
        .map_err(|error| journal.stop_for(error.into()))?;
    let edits = journal.read(|today| saved.header.identity.changes(&today.header.identity));
    let tasks = runner.lab.suite.scenarios.iter().flat_map(|scenario| {
        scenario.scored_tasks().map(|task| (qualified(&scenario.name, &task.name), Arc::clone(task)))
    });
    let regrader = Arc::new(Regrader { runner: Arc::clone(runner), saved, charges, edits, tasks: tasks.collect() });

    regrader.carry_over(regrader.saved.spend_of_dropped_attempts());
    for (request, charge) in regrader.saved.unanswered.clone() {
        journal.record(Entry::Sending(Posting { payer: Payer::default(), request: Some(request), charge }.into()));
    }
    for (model, version) in regrader.saved.versions.clone() {
        journal.record(Entry::Version { model, version });
    }
    for snapshot in regrader.saved.snapshots.values() {
        regrader.copy_snapshot(snapshot).await?;
    }
    let start = |trial: &Trial| {
        let (regrader, trial) = (Arc::clone(&regrader), trial.clone());
        journal.spawn(async move {
            let journal = &regrader.runner.journal;
            regrader.copy_trial(trial, journal.begin()?).await.map_err(|halt| journal.stop_for(halt))
        })
    };
    stream::iter(regrader.saved.trials.values()).map(start).buffer_unordered(runner.jobs).count().await;
    journal.signal.check()
}

/// The run as it was made, with today's checks, facts and comparison.
pub fn regraded_header(saved: &RunState, today: Header) -> Result<Header> {
    let old = &saved.header;
    let mut seen_by_agent = old.identity.changes(&today.identity);
    seen_by_agent.retain(|part| matches!(part, Part::Task(_, key) if !matches!(key, Key::Checks | Key::CheckFiles)));
    ensure!(
        seen_by_agent.is_empty(),
        "the saved trials no longer fit the suite, because these have changed: {}. Only checks and facts can be regraded; run the suite again",
        seen_by_agent.iter().join(", ")
    );
    let mut identity = old.identity.clone();
    identity.take_from(today.identity, |part| matches!(part, Part::Task(..) | Part::Fact(_) | Part::Judge(_)));

    let progress = saved.progress();
    Ok(Header {
        // A run that has ended keeps only the look at which it did, with that look's alpha. An earlier look could
        // otherwise end it sooner under the new checks, and drop rounds that were paid for.
        schedule: if progress.ended && old.schedule.is_look(progress.last_round) {
            old.schedule.only(progress.last_round)
        } else {
            old.schedule.clone()
        },
        compare: if old.has_arms_of(&today.compare) {
            today.compare.continuing(&old.compare)
        } else {
            old.compare.clone()
        },
        tasks: today.tasks,
        facts: today.facts,
        prices: today.prices,
        regraded: true,
        identity,
        ..old.clone()
    })
}

impl Regrader {
    /// Logs spending of the saved run that belongs to no record that is copied.
    fn carry_over(&self, spend: Spend) {
        let journal = &self.runner.journal;
        let payer = Payer::worker(journal.next_work());
        journal.record(Entry::Charge(Posting { payer, request: None, charge: spend.into() }.into()));
    }

    /// Logs the receipts of copied work, so that the new run can be priced again.
    fn copy_charges(&self, payer: fn(WorkId) -> Payer, from: WorkId, to: WorkId) {
        for charge in self.charges.get(&payer(from)).into_iter().flatten().cloned() {
            self.runner.journal.record(Entry::Charge(Posting { payer: payer(to), request: None, charge }.into()));
        }
    }

    fn is_judge_edited(&self) -> bool {
        self.edits.iter().any(|part| matches!(part, Part::Judge(_)))
    }

    async fn copy_snapshot(&self, saved: &Snapshot) -> Result<(), Stopped> {
        let (runner, name) = (&self.runner, &saved.key.scenario);
        let scenario = runner.lab.suite.scenarios.iter().find(|scenario| scenario.name == *name);
        let scenario = scenario.with_context(|| format!("the suite no longer has the scenario {name}"));
        let content = || anyhow::Ok(SnapshotContent { notes: self.whole_notes(&saved.key)?, ..saved.load()? });
        let loaded = scenario.and_then(|scenario| Ok((scenario, content()?)));
        let (scenario, content) = loaded.map_err(|error| runner.journal.stop_for(error.into()))?;
        let (work, notes) = (runner.journal.next_work(), content.notes.clone());
        self.copy_charges(Payer::worker, saved.work, work);
        if self.is_judge_edited() || self.edits.iter().any(|part| matches!(part, Part::Fact(_))) {
            snapshot::record(runner, scenario, saved.key.clone(), work, content, saved.review.clone()).await;
            // The cost of the judge's old answers is carried over, because they were paid for though they are dropped.
            if let Some(spend) = saved.judge_spend {
                self.carry_over(spend);
            }
        } else {
            runner.journal.record_with(Entry::Snapshot(Box::new(Snapshot { work, ..saved.clone() })), Some(&content));
        }
        snapshot::judge_facts(runner, scenario, &saved.key, &notes).await
    }

    /// The log's own text serves if the user's store has moved on, since no agent is to use these notes.
    fn whole_notes(&self, key: &SnapshotKey) -> Result<Notes> {
        let (saved, keys) = (self.saved.snapshot(key)?, &self.runner.lab.keys);
        let scenarios = self.runner.lab.suite.scenarios.iter().filter(|scenario| scenario.name == key.scenario);
        let arm = scenarios.flat_map(|scenario| &scenario.arms).find(|arm| arm.name == key.arm);
        arm.and_then(|arm| saved.whole_notes(&arm.notes, keys).ok()).map_or_else(|| Ok(saved.load()?.notes), Ok)
    }

    async fn copy_trial(self: &Arc<Self>, mut trial: Trial, work: WorkId) -> Result<(), Halt> {
        let saved_work = std::mem::replace(&mut trial.work, work);
        let (runner, name) = (&self.runner, trial.key.task_name());
        let attached = trial.evidence.clone();
        let mut evidence = blocking(move || attached.load()).await?;
        if let Some(task) = self.tasks.get(&name)
            && let Some(saved) = evidence.take()
        {
            let (regrader, key) = (Arc::clone(self), trial.notes.clone());
            let notes = blocking(move || regrader.whole_notes(&key)).await?;
            let to_scripts = self.edits.contains(&Part::Task(name, Key::CheckFiles));
            let edits = Edits { to_scripts, to_judge: self.is_judge_edited() };
            evidence = Some(grade_again(runner, task, notes, &mut trial, saved, edits).await?);
        }
        self.copy_charges(Payer::worker, saved_work, work);
        self.copy_charges(Payer::judge, saved_work, work);
        runner.journal.record_trial(trial, evidence).await;
        Ok(())
    }
}
