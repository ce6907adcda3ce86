//! Several shards of one run, merged into that run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{Entry, Header, RunState, Shard, Snapshot, SnapshotKey, StopReason, WorkId};

impl RunState {
    /// Reads one run, or all the shards of one. Their order changes nothing.
    pub fn read_all(runs: &[PathBuf]) -> Result<Self> {
        let [first, others @ ..] = runs else { bail!("name a run's folder") };
        let mut merged = Self::read(first)?;
        if others.is_empty() {
            return Ok(merged);
        }
        let not_a_shard = |run: &Path| format!("{} is a whole run, not a shard; report on it alone", run.display());
        let own = merged.header.shard.with_context(|| not_a_shard(first))?;
        let mut unfinished = Vec::from_iter(merged.unfinished_shard());
        let mut seen = BTreeMap::from([(own.index, first)]);
        for run in others {
            let (header, versions, last_work) = (merged.header.clone(), merged.versions.clone(), merged.last_work);
            let shared = merged.snapshots.values().take_while(|notes| notes.key.round == SnapshotKey::EVERY_ROUND);
            let shared = shared.cloned().collect();
            let other = Self::read_each(run, None, |entry| merged.apply(renumbered(entry.clone(), last_work)))?;
            let shard = other.header.shard.with_context(|| not_a_shard(run))?;
            let (name, changes) = (run.display(), differences(&header, &versions, &other).join(", "));
            ensure!(
                changes.is_empty(),
                "{name} is a foreign shard: it differs from {} in {changes}; make them agree, and run one of them again",
                seen.values().map(|run| run.display()).join(", ")
            );
            if let Some(twin) = seen.insert(shard.index, run) {
                bail!("shard {shard} is repeated: {} and {name}; give it once", twin.display());
            }
            unfinished.extend(other.unfinished_shard());
            merged.keep_broken_facts(shared);
            // The first shard gives the run its name, its seed and its date.
            let regraded = header.regraded || other.header.regraded;
            merged.header = Header { regraded, ..if shard.index == 1 { other.header } else { header } };
        }
        merged.header.shard = None;
        let missing = (1..=own.of).filter(|index| !seen.contains_key(index));
        let missing = missing.take(20).map(|index| Shard { index, ..own }).join(", ");
        ensure!(missing.is_empty(), "missing shard {missing}; a verdict needs every one");
        if !unfinished.is_empty() {
            let unfinished = unfinished.iter().sorted_by_key(|shard| shard.index).join(", ");
            merged.stop =
                Some(StopReason::Fatal(format!("shard {unfinished} is unfinished; resume it with the same --out")));
        }
        Ok(merged)
    }

    fn unfinished_shard(&self) -> Option<Shard> {
        self.header.shard.filter(|_| !self.is_complete(self.progress()))
    }

    /// Of notes that all shards share, a fact holds only if it does in each, since each asks its own judge.
    fn keep_broken_facts(&mut self, earlier: Vec<Snapshot>) {
        for Snapshot { key, facts, awaits_judge, .. } in earlier {
            self.snapshots.entry(key).and_modify(|merged| {
                merged.facts.extend(facts.into_iter().filter(|(_, finding)| !finding.state.holds()));
                merged.awaits_judge |= awaits_judge;
            });
        }
    }
}

/// What keeps a shard from being of the same experiment as those before it, by name.
fn differences(header: &Header, versions: &BTreeMap<String, String>, shard: &RunState) -> Vec<String> {
    let other = &shard.header;
    let shards = |header: &Header| header.shard.map(|shard| shard.of);
    let has_drifted = |(model, version)| versions.get(model).is_some_and(|known| known != version);
    let settings = [
        (header.compare != other.compare, "compare"),
        (other.prices.as_ref().is_some_and(|prices| header.is_priced_otherwise(prices)), "prices"),
        (shards(header) != shards(other), "the number of shards"),
        (header.version != other.version, "the version of dreamcheck"),
        (header.sandbox != other.sandbox, "the kind of sandbox"),
        (shard.versions.iter().any(has_drifted), "the model's version"),
    ];
    let settings = settings.into_iter().filter(|(differs, _)| *differs).map(|(_, name)| name.to_owned());
    header.changes(other).into_iter().chain(settings).unique().collect()
}

/// Every shard numbers its work from 1, so a later shard's numbers are moved past those already taken.
fn renumbered(mut entry: Entry, taken: WorkId) -> Entry {
    let work = match &mut entry {
        Entry::Sending(posting) | Entry::Charge(posting) => &mut posting.payer.work,
        Entry::Snapshot(snapshot) => &mut snapshot.work,
        Entry::Trial(trial) | Entry::Ungraded(trial) => &mut trial.work,
        Entry::Judged { work, .. } => work,
        _ => return entry,
    };
    work.0 = work.0.saturating_add(taken.0);
    entry
}
