//! Several shards of one run, merged into that run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{Entry, RunState, Shard, StopReason, WorkId};

impl RunState {
    /// Reads one run, or all the shards of one.
    pub fn read_all(runs: &[PathBuf]) -> Result<Self> {
        let [first, others @ ..] = runs else { bail!("name a run's folder") };
        let mut merged = Self::read(first)?;
        let mut unfinished = Vec::from_iter(merged.unfinished_shard());
        if others.is_empty() {
            return Ok(merged);
        }
        let not_a_shard = |run: &Path| format!("{} is a whole run, not a shard; report on it alone", run.display());
        let own = merged.header.shard.take().with_context(|| not_a_shard(first))?;
        let mut seen = BTreeMap::from([(own.index, first)]);
        for run in others {
            let (header, versions, last_work) = (merged.header.clone(), merged.versions.clone(), merged.last_work);
            let other = Self::read_each(run, |entry| merged.apply(renumbered(entry.clone(), last_work)))?;
            let shard = other.header.shard.with_context(|| not_a_shard(run))?;
            let has_drifted = |(model, version)| versions.get(model).is_some_and(|known| known != version);
            let mut changes = header.changes(&other.header);
            if header.compare != other.header.compare && changes.is_empty() {
                changes.push("compare".into());
            }
            if shard.of != own.of {
                changes.push("the number of shards".into());
            }
            if header.version != other.header.version {
                changes.push("the version of dreamcheck".into());
            }
            if other.versions.iter().any(has_drifted) {
                changes.push("the model's version".into());
            }
            let (name, first_name, changes) = (run.display(), first.display(), changes.join(", "));
            ensure!(changes.is_empty(), "{name} is a foreign shard: it differs from {first_name} in {changes}");
            if let Some(twin) = seen.insert(shard.index, run) {
                bail!("shard {shard} is repeated: {} and {name}; give it once", twin.display());
            }
            unfinished.extend(other.unfinished_shard());
        }
        let missing = (1..=own.of).filter(|index| !seen.contains_key(index));
        let missing = missing.take(20).map(|index| Shard { index, ..own }).join(", ");
        ensure!(missing.is_empty(), "missing shard {missing}; a verdict needs every one");
        if !unfinished.is_empty() {
            let advice = format!("shard {} is unfinished; resume it with the same --out", unfinished.join(", "));
            merged.stop = Some(StopReason::Fatal(advice));
        }
        Ok(merged)
    }

    fn unfinished_shard(&self) -> Option<String> {
        let shard = self.header.shard?;
        if self.is_complete(self.progress()) { None } else { Some(shard.to_string()) }
    }
}

/// Every shard numbers its work from 1, so a later shard's numbers are moved past those already taken.
fn renumbered(mut entry: Entry, taken: WorkId) -> Entry {
    let work = match &mut entry {
        Entry::Charge(charge) => &mut charge.work,
        Entry::Snapshot(snapshot) => &mut snapshot.work,
        Entry::Trial(trial) => &mut trial.work,
        Entry::Judged { work, .. } => work,
        _ => return entry,
    };
    work.0 = work.0.saturating_add(taken.0);
    entry
}
